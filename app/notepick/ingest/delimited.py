"""CSV and its kin. The standard library finds the header, and pyarrow streams the rows."""

import codecs
import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.csv import ConvertOptions, ParseOptions, ReadOptions, open_csv

from notepick.errors import InputError, Message
from notepick.ingest.limits import Limits
from notepick.ingest.tables import (
    HEADER_WITHIN,
    Known,
    Table,
    filled_width,
    find_header,
    is_remark,
    text_batch,
    wanted_columns,
)

BLOCK_BYTES = 4 * 2**20
"""Read at a time; also the longest row."""

_HEAD_CHARS = 100_000  # under the csv module's limit on one cell
_PIECE_BYTES = 2**15
_LEADING_CELLS = 2  # kept of a broken row: the platforms put the id among them, before any free text
_LINE_END = re.compile(r"\r\n|\r|\n")
_NUMBER = re.compile(r" *[0-9][0-9.,]*%?")
_NULLS = ["", " ", "null", "n/a"]  # the platforms' own; with these out of the way, most columns cast whole


class _Dialect(NamedTuple):
    known_names: int
    delimiter: str
    header: list[str]
    header_lines: int  # with any title rows
    width: int  # cells in a row
    numeric: frozenset[int] = frozenset()  # the columns that start with nothing but numbers


class _Line(NamedTuple):
    cells: list[str]  # of a broken row, only those that are surely intact
    fault: Message | None


class _Utf8(io.RawIOBase):
    """A text file as the UTF-8 that pyarrow wants. Its own `encoding` option would stop at one bad byte."""

    def __init__(self, text: TextIO) -> None:
        self._file, self._decoder = text.buffer, codecs.getincrementaldecoder(text.encoding)("replace")
        self._file.seek(0)

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        block = self._file.read(size)
        # In pieces, since one accent makes Python decode all that is around it the slow way.
        pieces = (block[start : start + _PIECE_BYTES] for start in range(0, len(block), _PIECE_BYTES))
        return b"".join(self._decoder.decode(piece).encode() for piece in pieces)


def read_delimited(text: TextIO, known: Known, limits: Limits) -> Iterator[Table]:
    head = text.read(_HEAD_CHARS)
    dialect = max((_dialect(head, mark, known) for mark in ",;\t|"), key=lambda found: found.known_names)
    names = {str(column): dialect.header[column] for column in wanted_columns(dialect.header, known)}
    if "\n" not in head and "\r" not in head:
        raise _one_line(dialect.header)
    misfits: deque[tuple[int, list[_Line]]] = deque()  # rows of another width, after so many good rows
    good_rows = misfit_count = 0

    def set_aside(row: Any) -> str:
        nonlocal misfit_count
        misfit_count += 1
        misfits.append((row.number - dialect.header_lines - misfit_count, _examine(row.text, dialect)))
        return "skip" if misfit_count <= limits.rows + HEADER_WITHIN else "error"

    def with_misfits(batch: pa.RecordBatch) -> Table:
        """Put the rows that were set aside back where they stood."""
        before, lines = [], []
        while misfits and misfits[0][0] <= good_rows + len(batch):
            good_before, found = misfits.popleft()
            before += [good_before - good_rows] * len(found)
            lines += found
        if lines:
            cells = [
                [line.cells[c] if c < len(line.cells) else None for c in map(int, names)] for line in lines
            ]
            order = np.insert(np.arange(len(batch)), before, len(batch) + np.arange(len(lines)))
            batch = pa.concat_batches([batch, text_batch(cells, list(names))]).take(order)
        broken = {before[n] + n: line.fault for n, line in enumerate(lines) if line.fault}
        return Table(tuple(dialect.header), batch.rename_columns(list(names.values())), broken)

    try:
        for batch in open_csv(
            _Utf8(text),
            # Without threads, pyarrow numbers the rows that it sets aside.
            ReadOptions(
                use_threads=False,
                skip_rows=dialect.header_lines,
                block_size=BLOCK_BYTES,
                column_names=list(map(str, range(dialect.width))),
            ),
            ParseOptions(delimiter=dialect.delimiter, newlines_in_values=True, invalid_row_handler=set_aside),
            ConvertOptions(
                include_columns=list(names),
                column_types=dict.fromkeys(names, pa.string()),
                null_values=_NULLS,
                strings_can_be_null=True,
                check_utf8=False,
            ),
        ):
            _check_quotes(batch, dialect, good_rows)
            yield with_misfits(batch)
            good_rows += len(batch)
    except pa.ArrowInvalid as error:
        limits.check_rows(misfit_count)
        if not re.search("Empty CSV|Could not skip", str(error)):
            message = (
                f"A row after row {good_rows:,} is over {BLOCK_BYTES:,} bytes long. Is a quote left open?"
            )
            raise InputError(message, "open_quote") from error
    if misfits or not good_rows:
        yield with_misfits(text_batch([], list(names)))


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
    columns = enumerate(zip(*(row for row, _ in rows[index + 1 :][:10] if len(row) == width), strict=True))
    numeric = frozenset(c for c, cells in columns if c < width - 1 and all(map(_NUMBER.fullmatch, cells)))
    return _Dialect(known_names, delimiter, header, header_lines, width, numeric)


def _one_line(cells: list[str]) -> InputError:
    if any(_NUMBER.fullmatch(cell) for cell in cells):
        message = "This table has lost its line breaks. Send the file exactly as it was saved."
        return InputError(message, "no_line_breaks")
    return InputError("This file has a header but no loans. Download it again.", "header_only")


def _split(line: str, dialect: _Dialect) -> list[str]:
    line = line[:_HEAD_CHARS].replace("\r", " ").replace("\n", " ")
    return next(csv.reader([line], delimiter=dialect.delimiter), [])


def _holds_rows(text: str, dialect: _Dialect) -> bool:
    """Whether the later lines of a text are rows of the table, which an open quote has swallowed."""
    later = (_split(line, dialect) for line in _LINE_END.split(text, 10)[1:10])
    return any(
        len(row) == dialect.width and sum(bool(_NUMBER.fullmatch(c)) for c in row) > 1 for row in later
    )


def _examine(text: str, dialect: _Dialect) -> list[_Line]:
    """Examine a row of the wrong width. A blank row, a divider or a footer gives nothing."""
    if _holds_rows(text, dialect):
        first, *swallowed = _LINE_END.split(text)
        fault = Message("open_quote", "A quote is left open in this row. Close it, or take it out.")
        lines = [_Line(_split(first, dialect)[:-1][:_LEADING_CELLS], fault)]
        for line in swallowed:
            cells = _split(line, dialect)
            lines += [_Line(cells, None)] if len(cells) == dialect.width else _examine(line, dialect)
        return lines
    cells = _split(text, dialect)
    if filled_width(cells) <= (2 if dialect.width > 4 else 1) and is_remark("".join(cells[:1])):
        return []
    cause = "It was cut off, or cells were deleted"
    if len(cells) > dialect.width:
        cause = f"A value may hold an unquoted {dialect.delimiter!r}"
    if breaks := text.strip().count("\n"):
        cause += f", or a quote is left open (it runs over {breaks + 1} lines)"
    message = (
        f"The row has {len(cells)} cells where {dialect.width} are expected, so its values may sit under "
        f"the wrong names. {cause}. Export the file again."
    )
    return [_Line(cells[:-1][:_LEADING_CELLS], Message("broken_row", message))]


def _check_quotes(batch: pa.RecordBatch, dialect: _Dialect, rows_before: int) -> None:
    """Refuse a cell that holds other rows. An open quote in the last column leaves its row's width right."""
    worded = batch.select([name for name in batch.column_names if int(name) not in dialect.numeric])
    if not (len(batch) and worded.num_columns):
        return
    lengths = pc.binary_length(pa.chunked_array(worded.columns))
    long_cells = pc.indices_nonzero(pc.greater(lengths, dialect.width)).to_numpy()
    for column in worded.select(np.unique(long_cells // len(batch)).tolist()).columns:
        for row in pc.indices_nonzero(pc.match_substring(column, "\n")).to_pylist():
            if _holds_rows(column[row].as_py(), dialect):
                message = (
                    f"A quote is left open in row {rows_before + row + 1:,}, and hides the rows after it."
                )
                raise InputError(f"{message} Close it, or take it out.", "open_quote")
