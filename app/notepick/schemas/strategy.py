"""A strategy: a portfolio's options in a TOML file."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from notepick.errors import InputError
from notepick.schemas.options import parse_options
from notepick.schemas.portfolio import PortfolioOptions

MAX_BYTES = 1_000_000


def load_strategy(path: Path | str) -> dict[str, Any]:
    """Read a strategy file, and check its options. It may leave the budget to be given later."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.", code="unreadable_file") from None
    return parse_strategy(content, str(path))


def parse_strategy(content: bytes, name: str) -> dict[str, Any]:
    """Parse a strategy's text, and check its options. Messages call it by `name`."""
    if len(content) > MAX_BYTES:
        raise InputError(f"{name} is too large to be a strategy.", code="invalid_strategy")
    try:
        strategy = tomllib.loads(content.decode("utf-8-sig"))
        parse_options(PortfolioOptions, {"budget": 0} | strategy)
    except InputError as error:
        raise InputError(f"{name}: {error}", code="invalid_strategy") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not a TOML file in UTF-8: {error}.", code="invalid_strategy") from None
    return strategy


def override(strategy: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Any]:
    """Lay options over a strategy's. A filter, limit or assumption replaces only the one of its own name."""
    given = {name: value for name, value in options.items() if value is not None}
    merged = {**strategy, **given}
    for name in ("filters", "limits", "assumptions"):
        if isinstance(given.get(name), Mapping):
            merged[name] = {**strategy.get(name, {}), **given[name]}
    for name, alternative in (("beta", "precision"), ("precision", "beta")):
        if name in given and alternative not in given:
            merged.pop(alternative, None)
    if given.get("objective") == "max_sharpe" and "max_volatility" not in given:
        merged.pop("max_volatility", None)
    return merged
