"""Arguments and options that several commands share."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, BadParameter, Option

from notepick.cli.output import note
from notepick.errors import InputError, UnavailableError
from notepick.schemas.options import OptionsT, parse_options
from notepick.schemas.score import ModelName
from notepick.settings import read_settings

if TYPE_CHECKING:
    from notepick.platforms import Platform
    from notepick.services.service import Service
    from notepick.storage.database import Database


def _parse_number(text: str, hint: str, option: str | None = None) -> tuple[float, bool]:
    """5,000 is five thousand, and 5.000 is refused as ambiguous."""
    from notepick.ingest import parse_number

    try:
        return parse_number(text, "." if "," in text else None)
    except ValueError:
        raise BadParameter(f"{text!r} is not a clear number. Write {hint}.", param_hint=option) from None


def parse_amount(text: str) -> float:
    value, is_percent = _parse_number(text, "5000 or 5,000.00")
    if is_percent:
        raise BadParameter("Write an amount of money, not a percentage.")
    return value


def parse_share(text: str | float, option: str | None = None) -> float:
    value, is_percent = _parse_number(str(text), "0.15 or 15%", option)
    if value > 1 and not is_percent:
        raise BadParameter(f"Write {value:g}% or {value / 100:g}.", param_hint=option)
    return round(value / 100, 12) if is_percent else value  # 14.3 / 100 is not the float 0.143


def share(help: str) -> Any:
    return Option(parser=parse_share, metavar="SHARE", help=help)


def money(help: str) -> Any:
    return Option(parser=parse_amount, metavar="AMOUNT", help=help)


def file_option(help: str) -> Any:
    return Option(metavar="FILE", dir_okay=False, help=help)


ListingsFile = Annotated[Path, Argument(metavar="FILE", help="The listings, as the platform gave them.")]
HistoryFiles = Annotated[list[Path], Argument(metavar="HISTORY...", help="Issued loans with their outcomes.")]
Format = Annotated[
    Literal["table", "json", "csv"], Option("--format", help="How to print. json is what the API returns.")
]
TableOrJson = Annotated[Literal["table", "json"], Option("--format", help="How to print.")]
Model = Annotated[ModelName, Option(help="The model that scores.")]
VersionName = Annotated[str | None, Option("--version", help="The version to use, if not the active one.")]
PlatformName = Annotated[str | None, Option("--platform", help="The platform, if the file does not show it.")]
Beta = Annotated[
    float | None, Option(help="How much worse a default is than a good loan missed. More is stricter.")
]
Precision = Annotated[float | None, share("The share of chosen loans that should be repaid, such as 95%.")]
Extrapolate = Annotated[
    bool, Option("--extrapolate", help="Accept loan terms that the version never learnt from.")
]
AsOf = Annotated[
    str | None,
    Option(metavar="YYYY-MM", help="The month in which the file was saved. By default it is inferred."),
]
Outcomes = Annotated[
    list[Path] | None, file_option("What became of the loans, if HISTORY holds only their listings.")
]
Seed = Annotated[int, Option(min=0, max=2**31 - 1, help="The same seed gives the same results.")]
Promote = Annotated[bool, Option("--promote", help="Make the version active at once.")]


def checked(schema: type[OptionsT], parameters: Mapping[str, object]) -> OptionsT:
    """Validate those of a command's parameters that are the schema's fields, as the route would."""
    given = {name: value for name, value in parameters.items() if name in schema.model_fields}
    flags = {"limits": "limit", "filters": "filter"}
    return parse_options(schema, given, lambda name: "--" + flags.get(name, name).replace("_", "-"))


def check_output(option: str, path: Path | None, inputs: Iterable[Path | None]) -> None:
    """Refuse an output path before the work, so that a slip costs neither the run nor an input."""
    if path and not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent} for {option}.")
    if path and path.exists() and any(given and path.samefile(given) for given in inputs):
        raise InputError(f"{option} would overwrite the input {path}.")


def read_file(path: Path, service: "Service") -> bytes:
    """Read a file, or just enough of it to show that it is too large."""
    with path.open("rb") as file:
        payload = file.read(service.limits.body_bytes + 1)
    service.limits.check_body(len(payload))
    return payload


def opened_service() -> "AbstractContextManager[Service]":
    from notepick.services.service import open_service

    return open_service(read_settings())


def opened_database() -> "AbstractContextManager[Database]":
    from notepick.storage.database import open_database

    return open_database(read_settings())


def known_platforms() -> "Mapping[str, Platform]":
    """Return the platforms, for a command that needs the database for nothing else."""
    from notepick.platforms import PLATFORMS
    from notepick.services import platforms

    try:
        with opened_database() as database:
            return platforms.known_platforms(database)
    except UnavailableError as error:
        note(f"Warning: only the built-in platforms are known. {error}")
        return PLATFORMS
