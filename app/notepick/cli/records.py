"""Show and prune stored scores, portfolios and simulations."""

from typing import Annotated

from typer import Argument, Option

from notepick.cli import options
from notepick.cli.output import print_json, say


def show(record_id: Annotated[str, Argument(metavar="ID", help="A request's or a portfolio's id.")]) -> None:
    """Print a stored response with its request, as JSON."""
    from notepick.services.records import fetch_record

    with options.opened_database() as database:
        print_json(fetch_record(database, record_id))


def prune(older_than: Annotated[int, Option(metavar="DAYS", min=0, max=36_500)]) -> None:
    """Delete the records, portfolios included, that are older than so many days."""
    from notepick.services.records import prune_records

    with options.opened_database() as database:
        say(f"Deleted {prune_records(database, older_than):,} records.")


COMMANDS: options.Commands = {"show": show, "prune": prune}
