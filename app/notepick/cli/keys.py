"""Create, list and revoke the keys that callers send."""

from typing import Annotated

from typer import Argument, Option

from notepick.cli import options
from notepick.cli.output import note, print_json, print_table, say
from notepick.schemas.service import Role


def create(
    name: Annotated[str, Argument(help="Whose key it is.")] = "",
    role: Annotated[
        Role, Option(help="admin may also promote, import, export and read all records.")
    ] = "score",
) -> None:
    """Make a key and print its secret, which cannot be shown again."""
    from notepick.services.keys import create_key

    with options.opened_database() as database:
        key, secret = create_key(database, name, role)
    note(f"Made the {role} key {key.id}. Keep this secret, and send it as `Authorization: Bearer SECRET`:")
    say(secret)


def list_all(output_format: options.TableOrJson = "table") -> None:
    """List the keys, without their secrets."""
    from notepick.services.keys import list_keys

    with options.opened_database() as database:
        keys = list_keys(database)
    if output_format == "json":
        return print_json(keys)
    rows = ([k.id, k.name, k.role, k.created_at.date(), k.revoked_at and k.revoked_at.date()] for k in keys)
    print_table(["id", "name", "role", "created", "revoked"], rows)


def revoke(key_id: Annotated[str, Argument(metavar="ID", help="As `notepick keys list` shows it.")]) -> None:
    """Revoke a key. Running servers refuse it within seconds."""
    from notepick.services.keys import revoke_key

    with options.opened_database() as database:
        revoke_key(database, key_id)
    say(f"Revoked {key_id}.")


COMMANDS: options.Commands = {"create": create, "list": list_all, "revoke": revoke}
