"""`notepick keys`, `notepick records` and `notepick backup`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option, Typer

from notepick.cli import options
from notepick.cli.output import note, print_json, print_table, say
from notepick.money import format_money
from notepick.schemas.service import Kind, RecordListOptions, Role
from notepick.settings import read_settings

keys = Typer(name="keys", help="Create, list and revoke the keys that callers send.")
records = Typer(name="records", help="List, show and prune stored answers.")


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


@records.command("list")
def list_stored(
    context: Context,
    kind: Annotated[Kind | None, Option(help="List only this kind.")] = None,
    limit: Annotated[int, Option(help="How many to list.")] = 50,
    before: Annotated[str | None, Option(metavar="ID", help="List those older than this one.")] = None,
    output_format: options.TableOrJson = "table",
) -> None:
    """List the stored portfolios and accounts, newest first."""
    from notepick.services.listings import index_backlog
    from notepick.services.records import list_records

    with options.opened_service() as service:
        index_backlog(service)
        found = list_records(service.database, options.checked(RecordListOptions, context.params))
    if output_format == "json":
        return print_json(found)
    rows = [
        [r.id, r.kind, f"{r.created_at:%Y-%m-%d %H:%M}", r.platform, _describe(r.summary)]
        for r in found.records
    ]
    print_table(rows, ["id", "kind", "made (UTC)", "platform", "summary"])


def _describe(summary: dict[str, Any]) -> str:
    def money(name: str) -> str:
        return format_money(summary[name], summary["currency"])

    if "invested" in summary:
        return f"{money('invested')} of {money('budget')} in {summary['loans']:,} loans"
    return f"{summary['notes']:,} notes worth {money('value')}" if summary else ""


@records.command()
def show(record_id: Annotated[str, Argument(metavar="ID", help="A request's or a portfolio's id.")]) -> None:
    """Print a stored response with its request, as JSON."""
    from notepick.services.records import fetch_record

    with options.opened_database() as database:
        print_json(fetch_record(database, record_id))


@records.command()
def prune(
    older_than: Annotated[int, Option(metavar="DAYS", min=0, max=36_500, help="Newer records stay.")],
) -> None:
    """Delete the records, portfolios included, that are older than so many days."""
    from notepick.services.records import prune_records
    from notepick.storage.database import open_database

    with open_database(read_settings(), to_prune=True) as database:
        say(f"Deleted {prune_records(database, older_than):,} records.")


def backup(file: Annotated[Path, Argument(dir_okay=False, help="The new file to write.")]) -> None:
    """Copy the SQLite database, even while a server is using it."""
    from notepick.storage.database import back_up

    back_up(read_settings(), file)
    say(f"Wrote {file}. To restore it, put it in an empty data folder as notepick.db.")
