"""xlsx workbooks. pandas' reader would turn an error cell, such as #REF!, into an empty one."""

import re
import warnings
import zipfile
from collections.abc import Sequence
from itertools import islice
from typing import IO

from python_calamine import CalamineWorkbook, CellError

from notepick.errors import InputError
from notepick.ingest.limits import Limits
from notepick.ingest.tables import HEADER_WITHIN, Known, Table, find_header, text_batch, wanted_columns

_CELL_BYTES = 32  # what calamine allocates for each cell of a sheet's rectangle, filled or not
_SHEET_ROWS, _MOST_COLUMNS = 2**20, 1000
_COLUMN = re.compile(rb""" r=["']([A-Za-z]{1,8})[0-9]""")
_ROW = re.compile(rb""" r=["'][A-Za-z]{0,8}([0-9]{1,12})["']""")
_SHARED_TEXT = re.compile(rb"""t=["']s["'][^<]{0,200}<v>([0-9]{1,12})""")

_Sheets = dict[str, Sequence[Sequence[object]]]


def read_workbook(stream: IO[bytes], known: Known, limits: Limits) -> Table:
    """Read the sheet with the most known column names."""
    sparse = _measure(zipfile.ZipFile(stream), limits)
    stream.seek(0)
    sheets = _sparse_sheets(stream) if sparse else _dense_sheets(stream)
    headers = {
        name: find_header([list(map(_text, row)) for row in rows[:HEADER_WITHIN]], known)
        for name, rows in sheets.items()
    }
    name, *others = sorted(headers, key=lambda name: -headers[name][0])
    if others and headers[others[0]][0] == headers[name][0] > 0:
        message = f"Sheets {name!r} and {others[0]!r} both hold loans. Save one of them on its own."
        raise InputError(message, "several_tables")
    top, *rows = sheets[name][headers[name][1] :] or [[]]
    header = tuple(map(_text, top))
    columns = wanted_columns(header, known)
    cells = [
        [_text(row[c])[: limits.text_chars] or None if c < len(row) else None for c in columns]
        for row in rows
    ]
    return Table(header, text_batch(cells, [header[column] for column in columns]), {})


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"  # 15 digits are all that Excel shows
    return "" if cell is None else cell.value if isinstance(cell, CellError) else str(cell)


def _dense_sheets(stream: IO[bytes]) -> _Sheets:
    book = CalamineWorkbook.from_filelike(stream)
    sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names}
    return {name: sheet.to_python(preserve_errors=True) for name, sheet in sheets.items()}


def _sparse_sheets(stream: IO[bytes]) -> _Sheets:
    """openpyxl is several times slower than calamine, but spends nothing on empty rows."""
    from openpyxl import load_workbook

    sheets: _Sheets = {}
    with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it does not keep
        for sheet in load_workbook(stream, read_only=True, data_only=True).worksheets:
            sheet.reset_dimensions()
            rows = (row[:_MOST_COLUMNS] for row in islice(sheet.values, _SHEET_ROWS))
            sheets[sheet.title] = [row for row in rows if any(cell is not None for cell in row)]
    return sheets


def _measure(archive: zipfile.ZipFile, limits: Limits) -> bool:
    """Check what the cells unpack to, counting a shared text for each. Returns whether a sheet is sparse.

    calamine allocates a sheet's whole rectangle, which one stray cell in a far corner makes gigabytes.
    """
    limits.check_unpacked(sum(member.file_size for member in archive.infolist()))
    shared = b"".join(archive.read(name) for name in archive.namelist() if "sharedstrings" in name.lower())
    text_bytes, size, sparse = dict(enumerate(map(len, shared.split(b"</si>")))), 0, False
    for member in archive.infolist():
        xml = archive.read(member)
        width = max(map(_column_number, set(_COLUMN.findall(xml))), default=0)
        height = max(map(int, set(_ROW.findall(xml))), default=0)
        sparse |= width * height * _CELL_BYTES > 2**20 + 4 * len(xml)
        size += sum(text_bytes.get(int(index), 0) for index in _SHARED_TEXT.findall(xml))
        limits.check_unpacked(size)
    return sparse


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(letters.upper()[::-1]))
