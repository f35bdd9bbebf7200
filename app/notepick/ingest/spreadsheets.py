"""xlsx workbooks, through calamine."""

import re
import zipfile
from collections.abc import Iterator
from typing import IO

from python_calamine import CalamineError, CalamineWorkbook

from notepick.errors import InputError
from notepick.ingest.arrow import from_strings
from notepick.ingest.limits import Limits
from notepick.ingest.table import HEADER_WITHIN, Known, Table, find_header, no_header, places_to_read

_CELL_BYTES = 32  # what calamine allocates for each cell of a sheet's rectangle, filled or not
_COLUMN = re.compile(rb""" r=["']([A-Za-z]{1,8})[0-9]""")
_ROW = re.compile(rb""" r=["'][A-Za-z]{0,8}([0-9]{1,12})["']""")
_SHARED_TEXT = re.compile(rb"""t=["']s["'][^<]{0,200}<v>([0-9]{1,12})""")


def read_workbook(stream: IO[bytes], known: Known, limits: Limits) -> Iterator[Table]:
    """The sheet with the most known column names."""
    _check_size(zipfile.ZipFile(stream), limits)
    stream.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(stream)
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python()
            for name in book.sheet_names
        }
    except CalamineError as error:
        raise InputError(f"The workbook cannot be read ({error}). Save it again as xlsx or CSV.") from error
    headers = {
        name: find_header([[str(cell) for cell in row] for row in rows[:HEADER_WITHIN]], known)
        for name, rows in sheets.items()
    }
    most = max((count for count, _ in headers.values()), default=0)
    if not most:
        raise no_header()
    name, *others = (name for name, (count, _) in headers.items() if count == most)
    if others:
        raise InputError(f"Sheets {name!r} and {others[0]!r} both hold loans. Save one of them on its own.")
    top, *rows = sheets[name][headers[name][1] :]
    header = [str(cell) for cell in top]
    places = places_to_read(header, known)
    columns = [from_strings([_text(row[place])[: limits.text_chars] for row in rows]) for place in places]
    yield Table(tuple(header[place] for place in places), columns)


def _text(cell: object) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)  # 15 digits are all that Excel shows


def _check_size(archive: zipfile.ZipFile, limits: Limits) -> None:
    """calamine aborts the process when memory runs out, and a small workbook can ask for any amount:
    by one stray cell in a far corner, or by one long text that every cell shares."""
    limits.check_unpacked(sum(member.file_size for member in archive.infolist()))
    shared = b"".join(archive.read(name) for name in archive.namelist() if "sharedstrings" in name.lower())
    text_bytes, size = dict(enumerate(map(len, shared.split(b"</si>")))), 0
    for member in archive.infolist():
        xml = archive.read(member)
        width = max(map(_column_number, {found[1].upper() for found in _COLUMN.finditer(xml)}), default=0)
        height = max((int(found[1]) for found in _ROW.finditer(xml)), default=0)
        size += width * height * _CELL_BYTES
        size += sum(text_bytes.get(int(found[1]), 0) for found in _SHARED_TEXT.finditer(xml))
        limits.check_unpacked(size)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
