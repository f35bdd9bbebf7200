"""CSV and its kin. The standard library looks at the first rows, and pyarrow reads them all."""

import csv
import io
from collections import Counter, deque
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from notepick.errors import InputError
from notepick.ingest.arrow import take
from notepick.ingest.limits import Limits
from notepick.ingest.table import (
    HEADER_WITHIN,
    Known,
    Table,
    find_header,
    is_remark,
    no_header,
    places_to_read,
)

BLOCK_BYTES = 4 * 2**20
"""Read at a time; also the longest row."""

_HEAD_CHARS = 100_000  # under the csv module's limit on one cell
_NULLS = ["", " ", "null", "n/a"]  # the platforms' own; with these out of the way, most columns cast whole


class _Shape(NamedTuple):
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
    shape = max((_shape(head, delimiter, known) for delimiter in ",;\t|"), key=lambda s: s.known_names)
    if not shape.known_names:
        raise no_header()
    if "\n" not in head and "\r" not in head:
        raise InputError("The table has no line breaks. With curl, send it by --data-binary, not -d.")
    places = places_to_read(shape.header, known)
    names = tuple(shape.header[place] for place in places)
    text.seek(0)
    deque(islice(text, shape.header_lines), maxlen=0)
    odd: deque[tuple[int, str | None]] = deque()  # rows of another width: (number from 0, fault)

    def set_aside(row: Any) -> str:
        odd.append((row.number - 1, _fault(row.text, shape)))
        return "skip" if row.number <= limits.rows + HEADER_WITHIN else "error"

    columns = [str(place) for place in places]
    seen = 0
    try:
        for batch in arrow_csv.open_csv(
            _Utf8(text),
            # Without threads, pyarrow numbers the rows that it sets aside.
            arrow_csv.ReadOptions(
                column_names=[str(place) for place in range(shape.width)],
                block_size=BLOCK_BYTES,
                use_threads=False,
            ),
            arrow_csv.ParseOptions(
                delimiter=shape.delimiter, newlines_in_values=True, invalid_row_handler=set_aside
            ),
            arrow_csv.ConvertOptions(
                include_columns=columns,
                column_types=dict.fromkeys(columns, pa.string()),
                null_values=_NULLS,
                strings_can_be_null=True,
                check_utf8=False,
            ),
        ):
            table, seen = _with_faults(names, batch, odd, seen)
            yield table
    except pa.ArrowInvalid as error:
        limits.check_rows(odd[-1][0] if odd else 0)
        if "Empty CSV" not in str(error):
            raise InputError(f"A row is longer than {BLOCK_BYTES:,} bytes. Is a quote left open?") from error
    if odd or not seen:
        empty = pa.record_batch([pa.nulls(0, pa.string())] * len(names), columns)
        yield _with_faults(names, empty, odd, seen)[0]


def _shape(head: str, delimiter: str, known: Known) -> _Shape:
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter)
    lines = [(row, reader.line_num) for row in islice(reader, HEADER_WITHIN)]
    count, place = find_header([row for row, _ in lines], known)
    if not count:
        return _Shape(0, delimiter, [], 0, 0)
    header, header_lines = lines[place]
    # A trailing delimiter may end the header, the rows, or both.
    named = _filled(header)
    widths = Counter(len(row) for row, _ in lines[place + 1 :] if 0 < _filled(row) <= named <= len(row))
    return _Shape(
        count, delimiter, header, header_lines, max(widths, key=widths.__getitem__, default=len(header))
    )


def _filled(row: list[str]) -> int:
    """The row's length without its trailing empty cells."""
    return next((place for place in range(len(row), 0, -1) if row[place - 1].strip()), 0)


def _fault(line: str, shape: _Shape) -> str | None:
    """What is wrong with a row of the wrong width; None for a blank row, a divider or a footer."""
    cells = next(
        csv.reader([line[:_HEAD_CHARS].replace("\r", " ").replace("\n", " ")], delimiter=shape.delimiter), []
    )
    if _filled(cells) <= (2 if shape.width > 4 else 1) and is_remark("".join(cells[:1])):
        return None
    if len(cells) > shape.width:
        cause = f"A value may hold an unquoted {shape.delimiter!r}"
    else:
        cause = "It was cut off, or cells were deleted"
    if lines := line.count("\n"):
        cause += f", or a quote is left open (it runs over {lines + 1} lines)"
    return (
        f"The row has {len(cells)} cells where {shape.width} are expected, so its values may sit under "
        f"the wrong names. {cause}. Export the file again."
    )


def _with_faults(
    names: tuple[str, ...], batch: Any, odd: deque[tuple[int, str | None]], seen: int
) -> tuple[Table, int]:
    """Put the faulty rows back in their places, as nulls. `seen` counts the rows so far, of any width."""
    faults: dict[int, str] = {}
    end, skipped = seen + len(batch), 0
    while odd and odd[0][0] <= end:
        number, fault = odd.popleft()
        end += 1
        if fault is None:
            skipped += 1
        else:
            faults[number - seen - skipped] = fault
    if faults:
        faulty = np.zeros(len(batch) + len(faults), dtype=bool)
        faulty[list(faults)] = True
        batch = take(batch, np.where(faulty, -1, np.cumsum(~faulty) - 1))
    return Table(names, batch.columns, faults), end
