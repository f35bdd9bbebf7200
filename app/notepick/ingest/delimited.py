"""CSV and its kin. The standard library finds the header, and pyarrow streams the rows."""

import csv
import io
from collections import Counter, deque
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, open_csv

from notepick.errors import InputError
from notepick.ingest.limits import Limits
from notepick.ingest.tables import (
    HEADER_WITHIN,
    Known,
    Table,
    filled_width,
    find_header,
    is_remark,
    wanted_columns,
)

BLOCK_BYTES = 4 * 2**20
"""Read at a time; also the longest row."""

_HEAD_CHARS = 100_000  # under the csv module's limit on one cell
_NULLS = ["", " ", "null", "n/a"]  # the platforms' own; with these out of the way, most columns cast whole


class _Dialect(NamedTuple):
    known_names: int
    delimiter: str
    header: list[str]
    header_lines: int  # with any title rows
    width: int  # cells in a row


class _Utf8(io.RawIOBase):
    """Decoded text as the byte stream that pyarrow wants."""

    def __init__(self, text: TextIO) -> None:
        self._text = text

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        return self._text.read(size).encode()


def read_delimited(text: TextIO, known: Known, limits: Limits) -> Iterator[Table]:
    head = text.read(_HEAD_CHARS)
    dialect = max((_dialect(head, mark, known) for mark in ",;\t|"), key=lambda found: found.known_names)
    names = {str(column): dialect.header[column] for column in wanted_columns(dialect.header, known)}
    if "\n" not in head and "\r" not in head:
        raise InputError("The table has no line breaks. With curl, send it by --data-binary, not -d.")
    text.seek(0)
    deque(islice(text, dialect.header_lines), maxlen=0)
    misfits: deque[tuple[int, str | None]] = deque()  # (good rows before it, its fault)
    good_rows = misfit_count = 0

    def set_aside(row: Any) -> str:
        nonlocal misfit_count
        misfit_count += 1
        misfits.append((row.number - misfit_count, _fault(row.text, dialect)))
        return "skip" if misfit_count <= limits.rows + HEADER_WITHIN else "error"

    def with_misfits(frame: pd.DataFrame) -> Table:
        """Put the broken rows back in their places, as empty ones."""
        faults = []
        while misfits and misfits[0][0] <= good_rows + len(frame):
            before, fault = misfits.popleft()
            faults += [(before - good_rows, fault)] if fault else []
        if faults:
            frame = frame.reindex(np.insert(np.arange(len(frame)), [before for before, _ in faults], -1))
        broken = {before + count: fault for count, (before, fault) in enumerate(faults)}
        return Table(frame.set_axis(list(names.values()), axis=1), broken)

    try:
        for batch in open_csv(
            _Utf8(text),
            # Without threads, pyarrow numbers the rows that it sets aside.
            ReadOptions(
                use_threads=False, block_size=BLOCK_BYTES, column_names=list(map(str, range(dialect.width)))
            ),
            ParseOptions(delimiter=dialect.delimiter, newlines_in_values=True, invalid_row_handler=set_aside),
            ConvertOptions(
                include_columns=list(names),
                column_types=dict.fromkeys(names, pa.large_string()),
                null_values=_NULLS,
                strings_can_be_null=True,
                check_utf8=False,
            ),
        ):
            yield with_misfits(batch.to_pandas(use_threads=False))
            good_rows += len(batch)
    except pa.ArrowInvalid as error:
        limits.check_rows(misfit_count)
        if "Empty CSV" not in str(error):
            raise InputError(f"A row is longer than {BLOCK_BYTES:,} bytes. Is a quote left open?") from error
    if misfits or not good_rows:
        yield with_misfits(pd.DataFrame(columns=list(names), dtype="str"))


def _dialect(head: str, delimiter: str, known: Known) -> _Dialect:
    if delimiter not in head and delimiter != ",":
        return _Dialect(0, delimiter, [], 0, 0)
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter)
    rows = [(row, reader.line_num) for row in islice(reader, HEADER_WITHIN)]
    known_names, index = find_header([row for row, _ in rows], known)
    header, header_lines = rows[index]
    # A trailing delimiter may end the header, the rows, or both.
    named = filled_width(header)
    widths = Counter(len(row) for row, _ in rows[index + 1 :] if 0 < filled_width(row) <= named <= len(row))
    width = max(widths, key=widths.__getitem__, default=len(header))
    return _Dialect(known_names, delimiter, header, header_lines, width)


def _fault(text: str, dialect: _Dialect) -> str | None:
    """Say what is wrong with a row of the wrong width; None for a blank row, a divider or a footer."""
    line = text[:_HEAD_CHARS].replace("\r", " ").replace("\n", " ")
    cells = next(csv.reader([line], delimiter=dialect.delimiter), [])
    if filled_width(cells) <= (2 if dialect.width > 4 else 1) and is_remark("".join(cells[:1])):
        return None
    cause = "It was cut off, or cells were deleted"
    if len(cells) > dialect.width:
        cause = f"A value may hold an unquoted {dialect.delimiter!r}"
    if lines := text.count("\n"):
        cause += f", or a quote is left open (it runs over {lines + 1} lines)"
    return (
        f"The row has {len(cells)} cells where {dialect.width} are expected, so its values may sit under "
        f"the wrong names. {cause}. Export the file again."
    )
