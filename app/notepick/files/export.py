"""CSV in which no text becomes a spreadsheet formula."""

import csv
from collections.abc import Iterable
from typing import TextIO

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(out: TextIO, rows: Iterable[Iterable[object]]) -> None:
    """Write rows, the header being the first. Call it again to add more. None is an empty cell."""
    csv.writer(out).writerows([_inert(cell) if isinstance(cell, str) else cell for cell in r] for r in rows)


def _inert(text: str) -> str:
    """A leading apostrophe makes a spreadsheet show the cell as text."""
    risky = text.startswith(("\t", "\r", "\n")) or text.lstrip().startswith(_FORMULA_STARTS)
    return "'" + text if risky else text
