"""`notepick platforms`."""

import re
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

from notepick.cli import options
from notepick.cli.output import print_json, print_table, say
from notepick.money import format_money
from notepick.schemas.platforms import PlatformSummary

app = Typer(name="platforms", help="Draft, add, list and show the definitions of lending platforms.")


@app.command()
def init(
    tape: Annotated[Path, Argument(metavar="TAPE", help="Issued loans with their outcomes.")],
    name: Annotated[str | None, Option(help="The platform's name. By default it is the file's.")] = None,
) -> None:
    """Print a draft definition of a lender, guessed from its loan tape."""
    from notepick.drafting import draft_definition
    from notepick.platforms.definition import NAME

    name = name or re.sub(r"^[^a-z]+|[^a-z0-9_-]", "", tape.name.lower().partition(".")[0])[:40] or "lender"
    if not re.fullmatch(NAME, name):
        raise BadParameter(
            "Use lower-case letters, digits, - and _, starting with a letter.", param_hint="--name"
        )
    _print_toml(draft_definition(tape, name))


@app.command()
def add(file: Annotated[Path, Argument(metavar="FILE", help="A definition, in TOML.")]) -> None:
    """Check a definition and store it, in place of any of the same name."""
    from notepick.services.platforms import add_platform

    with options.opened_service() as service:
        added = add_platform(service.database, options.read_file(file, service))
    say(f"Added {added.name}: {_purchase(added)}. Its service fee is {_fee(added)}.")
    if not added.active_version:
        say("Next, train its first version: notepick train TAPE --promote")


@app.command("list")
def list_all(output_format: options.TableOrJson = "table") -> None:
    """List the built-in and the added platforms."""
    from notepick.services.platforms import list_platforms

    with options.opened_service() as service:
        listed = list_platforms(service.database)
    if output_format == "json":
        return print_json(listed)
    rows = [
        [one.name, "built in" if one.built_in else "added", _purchase(one), _fee(one), one.active_version]
        for one in listed.platforms
    ]
    print_table(rows, ["platform", "origin", "bought as", "service fee", "active version"])


@app.command()
def show(
    name: Annotated[str, Argument(metavar="NAME", help="As `notepick platforms list` shows it.")],
) -> None:
    """Print a platform's definition, as TOML."""
    from notepick.services.platforms import describe_platform

    with options.opened_database() as database:
        _print_toml(describe_platform(database, name).definition)


def _print_toml(text: str) -> None:
    """TOML is UTF-8 whatever the terminal's code page, and holds no control characters."""
    sys.stdout.flush()
    sys.stdout.buffer.write(text.encode())


def _purchase(platform: PlatformSummary) -> str:
    if platform.note is None:
        return f"whole loans in {platform.currency}"
    return f"{format_money(platform.note, platform.currency, cents=platform.note % 1 > 0)} notes"


def _fee(platform: PlatformSummary) -> str:
    shares = {"of each payment": platform.fee.of_payment, "a year of the balance": platform.fee.of_balance}
    return " and ".join(f"{100 * share:g}% {basis}" for basis, share in shares.items() if share) or "nothing"
