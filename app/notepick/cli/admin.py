"""`notepick keys` and `notepick records`."""

from typing import Annotated

from typer import Argument, Option, Typer

from notepick.cli import options
from notepick.cli.output import note, print_json, print_table, say
from notepick.schemas.service import Role

keys = Typer(name="keys", help="Create, list and revoke the keys that callers send.")
records = Typer(name="records", help="Show and prune stored scores, portfolios and simulations.")


@keys.command()
def create(
    name: Annotated[str, Argument(help="Whose key it is.")] = "",
    role: Annotated[Role, Option(help="An admin may also manage versions and read all records.")] = "score",
) -> None:
    """Make a key and print its secret, which cannot be shown again."""
    from notepick.services.keys import create_key

    with options.opened_database() as database:
        key, secret = create_key(database, name, role)
    note(f"Made the {role} key {key.id}. Keep this secret, and send it as `Authorization: Bearer SECRET`:")
    say(secret)


@keys.command("list")
def list_all(output_format: options.TableOrJson = "table") -> None:
    """List the keys, without their secrets."""
    from notepick.services.keys import list_keys

    with options.opened_database() as database:
        found = list_keys(database)
    if output_format == "json":
        return print_json(found)
    rows = [[k.id, k.name, k.role, k.created_at.date(), k.revoked_at and k.revoked_at.date()] for k in found]
    print_table(rows, ["id", "name", "role", "created", "revoked"])


@keys.command()
def revoke(key_id: Annotated[str, Argument(metavar="ID", help="As `notepick keys list` shows it.")]) -> None:
    """Revoke a key. Running servers refuse it within seconds."""
    from notepick.services.keys import revoke_key

    with options.opened_database() as database:
        revoke_key(database, key_id)
    say(f"Revoked {key_id}.")


@records.command()
def show(record_id: Annotated[str, Argument(metavar="ID", help="A request's or a portfolio's id.")]) -> None:
    """Print a stored response with its request, as JSON."""
    from notepick.services.records import fetch_record

    with options.opened_database() as database:
        print_json(fetch_record(database, record_id))


@records.command()
def prune(older_than: Annotated[int, Option(metavar="DAYS", min=0, max=36_500)]) -> None:
    """Delete the records, portfolios included, that are older than so many days."""
    from notepick.services.records import prune_records

    with options.opened_database() as database:
        say(f"Deleted {prune_records(database, older_than):,} records.")
