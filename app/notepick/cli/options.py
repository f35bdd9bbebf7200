"""Arguments and options that several commands share."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ValidationError
from typer import Argument, Option

from notepick.cli.typed import dollars, fraction
from notepick.errors import InputError
from notepick.schemas.score import ModelName
from notepick.settings import read_settings

if TYPE_CHECKING:
    from notepick.services.service import Service
    from notepick.storage.database import Database

_Options = TypeVar("_Options", bound=BaseModel)

Commands = dict[str, Callable[..., None]]


def share(help: str) -> Any:
    return Option(parser=fraction, metavar="SHARE", help=help)


def money(help: str) -> Any:
    return Option(parser=dollars, metavar="DOLLARS", help=help)


ListingsFile = Annotated[
    Path, Argument(metavar="FILE", help="Listings, as the platform or a spreadsheet saved them.")
]
HistoryFiles = Annotated[list[Path], Argument(metavar="HISTORY...", help="Issued loans with their outcomes.")]
Format = Annotated[
    Literal["table", "json", "csv"], Option("--format", help="json is what the HTTP route returns.")
]
TableOrJson = Annotated[Literal["table", "json"], Option("--format")]
Model = Annotated[ModelName, Option(help="The model that scores.")]
VersionName = Annotated[str | None, Option("--version", help="By default the active one.")]
PlatformName = Annotated[str | None, Option("--platform", help="By default known from the field names.")]
Beta = Annotated[float | None, Option(help="The weight of a default against a repaid loan.")]
Precision = Annotated[float | None, share("The share of chosen loans to be repaid, such as 0.95 or 95%.")]
Extrapolate = Annotated[bool, Option("--extrapolate", help="Accept terms that the version never saw.")]
AsOf = Annotated[
    str | None, Option(metavar="YYYY-MM", help="The month of the statuses; by default inferred.")
]


def checked(kind: type[_Options], **given: object) -> _Options:
    """The route's own schema checks a command's options. None leaves one at its default."""
    try:
        return kind.model_validate({k: v for k, v in given.items() if v is not None})
    except ValidationError as error:
        problem, place = error.errors()[0]["msg"], str(error.errors()[0]["loc"][0])
        option = place.replace("_", "-")
        option = {"limits": "limit", "filters": "filter"}.get(option, option)
        raise InputError(f"--{option}: {problem}." if place else problem) from None


def check_output(option: str, path: Path | None, inputs: Iterable[Path | None]) -> None:
    """Called before the work, so that a slip costs neither the run nor one of its inputs."""
    if path is None:
        return
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent} for {option}.")
    if path.exists() and any(given and path.samefile(given) for given in inputs):
        raise InputError(f"{option} would overwrite the input {path}.")


def read_file(path: Path, service: "Service") -> bytes:
    """No more is read than shows the file to be too large."""
    with path.open("rb") as file:
        payload = file.read(service.limits.body_bytes + 1)
    service.limits.check_body(len(payload))
    return payload


def opened_service() -> "AbstractContextManager[Service]":
    from notepick.services.service import open_service

    return open_service(read_settings())


def opened_database() -> "AbstractContextManager[Database]":
    from notepick.services.database import open_database

    return open_database(read_settings())
