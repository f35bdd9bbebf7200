"""What every tabular format is read into."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from notepick.errors import InputError

Known = Callable[[str], bool]
"""Whether a column's name means anything to the caller. It finds the header, and spares the other columns."""

HEADER_WITHIN = 50
"""Rows in which the header is looked for."""

_SURELY_A_HEADER = 8  # known names in a row


@dataclass(slots=True)
class Table:
    """Some consecutive rows of a file."""

    names: tuple[str, ...]
    columns: Sequence[Any]  # a pyarrow array of strings for each name; an empty cell is null or ""
    faults: dict[int, str] = field(
        default_factory=dict
    )  # rows that could not be split; all their cells are null


def find_header(rows: Sequence[Sequence[str]], known: Known) -> tuple[int, int]:
    """How many known names the best row has, and its place. Title rows may stand above it."""
    counts = [0]
    for row in rows[:HEADER_WITHIN]:
        counts.append(sum(map(known, row)))
        if counts[-1] >= _SURELY_A_HEADER:
            break
    return max(counts), counts.index(max(counts)) - 1


def is_remark(cell: str) -> bool:
    """Whether a row's only cell is a title, a divider or a footer, and not the start of a cut-off loan."""
    words = cell.split()
    return not any(map(str.isalnum, cell)) or (len(words) > 1 and not words[0][0].isdigit())


def no_header() -> InputError:
    return InputError(
        "No header row with a known column name, such as loan_amnt or listing_amount, was found. "
        "Send JSON, JSON Lines, CSV, TSV, xlsx or Parquet, with the platform's own field names."
    )


def places_to_read(header: Sequence[str], known: Known) -> list[int]:
    """The known columns, and the first and last, which give away footers and shifted rows."""
    named = [place for place, name in enumerate(header) if name.strip()]
    return sorted({0, named[-1], *(place for place in named if known(header[place]))})
