"""Tell a file's format from its first bytes, never from its name, and read it as tables or JSON records."""

import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, cast

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from charset_normalizer import from_bytes
from python_calamine import CalamineError, CalamineWorkbook

from notepick.errors import InputError
from notepick.ingest.delimited import read_delimited
from notepick.ingest.documents import Records, read_documents
from notepick.ingest.limits import UNLIMITED, Limits
from notepick.ingest.schema import Platforms
from notepick.ingest.tables import HEADER_WITHIN, Known, Table, find_header, table_of, wanted_columns

_SAMPLE_BYTES = 2**20
_NARROW, _WIDE = ["utf_8", "cp1252"], ["utf_16", "utf_16_le", "utf_16_be"]
# What the libraries raise, by the part that is broken.
_DAMAGE = (EOFError, OSError, RuntimeError, ValueError, lzma.LZMAError, zipfile.BadZipFile, zlib.error,
           pa.ArrowException, CalamineError)  # fmt: skip

_CELL_BYTES = 32  # what calamine allocates for each cell of a sheet's rectangle, filled or not
_COLUMN = re.compile(rb""" r=["']([A-Za-z]{1,8})[0-9]""")
_ROW = re.compile(rb""" r=["'][A-Za-z]{0,8}([0-9]{1,12})["']""")
_SHARED_TEXT = re.compile(rb"""t=["']s["'][^<]{0,200}<v>([0-9]{1,12})""")


def read_parts(
    stream: IO[bytes], known: Known, platforms: Platforms, limits: Limits, archives: int = 2
) -> Iterator[Table | Records]:
    """Read a seekable stream, a few thousand rows at a time where the format allows.

    It may be inside two `archives`, as when a client compresses its upload of a zip.
    """
    try:
        head = stream.read(_SAMPLE_BYTES)
        stream.seek(0)
        if head.startswith(b"PAR1"):
            yield from _read_parquet(stream, known, limits)
        elif head.startswith(b"PK") and "xl/workbook.xml" in zipfile.ZipFile(stream).namelist():
            yield _read_workbook(stream, known, limits)
        elif head.startswith((b"\x1f\x8b", b"PK")):
            if not archives:
                raise InputError("The archive holds archives within archives. Unpack it first.")
            with _only_member(stream) if head.startswith(b"PK") else gzip.open(stream) as unpacked:
                if limits is not UNLIMITED:
                    limits.check_unpacked(unpacked.seek(limits.unpacked_bytes + 1))
                    unpacked.seek(0)
                yield from read_parts(cast(IO[bytes], unpacked), known, platforms, limits, archives - 1)
        elif head.startswith(b"\xd0\xcf\x11\xe0"):
            raise InputError("This is an old or password-protected Excel file. Save it as xlsx or CSV.")
        else:
            yield from _read_text(stream, head, known, platforms, limits)
    except _DAMAGE as error:
        raise InputError(f"The file is damaged or cut off ({error}). Download it again.") from error


def _only_member(stream: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(stream)
    # macOS adds hidden files to whatever it zips.
    files = [
        m for m in archive.infolist() if not m.is_dir() and not m.filename.split("/")[-1].startswith(".")
    ]
    if len(files) != 1:
        raise InputError(f"The zip holds {len(files)} files. Unpack it, and give the one with the loans.")
    if files[0].flag_bits & 1:
        raise InputError("The zip needs a password. Unpack it first.")
    return archive.open(files[0])


def _read_text(
    stream: IO[bytes], head: bytes, known: Known, platforms: Platforms, limits: Limits
) -> Iterator[Table | Records]:
    text = io.TextIOWrapper(stream, _encoding(head), errors="replace", newline="")
    try:
        start = text.read(4096).lstrip()
        text.seek(0)
        if not start and len(head) < 4096:
            raise InputError("The payload is empty.")
        is_json = start.startswith(("{", "["))
        yield from read_documents(text, platforms, limits) if is_json else read_delimited(text, known, limits)
    finally:
        if not stream.closed:
            text.detach()  # the stream is the caller's to close


def _encoding(head: bytes) -> str:
    sample = head.rstrip(bytes(range(128, 256))) if len(head) == _SAMPLE_BYTES else head  # whole characters
    encodings = _NARROW + _WIDE if b"\0" in sample else _NARROW  # any even run of bytes passes for UTF-16
    match = from_bytes(sample, cp_isolation=encodings, threshold=1.0, preemptive_behaviour=False).best()
    # utf-8-sig is UTF-8 with or without a byte order mark.
    return "utf-8-sig" if match is None or match.encoding == "utf_8" else match.encoding


def _read_parquet(stream: IO[bytes], known: Known, limits: Limits) -> Iterator[Table]:
    metadata = pq.read_metadata(stream)
    limits.check_rows(metadata.num_rows)
    limits.check_unpacked(sum(metadata.row_group(n).total_byte_size for n in range(metadata.num_row_groups)))
    paths = [leaf.path for leaf in metadata.schema if not leaf.max_repetition_level]
    paths = [paths[column] for column in wanted_columns(paths, known)]
    # As dictionaries, so that a long text repeated in every row is cut before it is copied.
    file = pq.ParquetFile(stream, metadata=metadata, read_dictionary=paths, pre_buffer=False)
    batches = file.iter_batches(batch_size=16_384, columns=paths, use_threads=False)
    for batch in batches if metadata.num_rows else [file.read(paths)]:
        flat = pa.table(batch).flatten()
        flat.validate(full=True)
        frame = flat.to_pandas(ignore_metadata=True, integer_object_nulls=True, use_threads=False)
        for name, column in frame.select_dtypes("category").items():
            frame[name] = column.map(lambda cell: str(cell)[: limits.text_chars], na_action="ignore")
        yield table_of(frame, known)


def _read_workbook(stream: IO[bytes], known: Known, limits: Limits) -> Table:
    """Read the sheet with the most known column names."""
    _check_workbook_size(zipfile.ZipFile(stream), limits)
    stream.seek(0)
    book = CalamineWorkbook.from_filelike(stream)
    sheets = {
        name: book.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in book.sheet_names
    }
    headers = {
        name: find_header([list(map(str, row)) for row in rows[:HEADER_WITHIN]], known)
        for name, rows in sheets.items()
    }
    name, *others = sorted(headers, key=lambda name: -headers[name][0])
    if others and headers[others[0]][0] == headers[name][0] > 0:
        raise InputError(f"Sheets {name!r} and {others[0]!r} both hold loans. Save one of them on its own.")
    header, *rows = sheets[name][headers[name][1] :] or [[]]
    columns = wanted_columns(list(map(str, header)), known)
    cells = [[_cell_text(row[column])[: limits.text_chars] or None for column in columns] for row in rows]
    return Table(pd.DataFrame(cells, columns=[str(header[column]) for column in columns], dtype="str"), {})


def _cell_text(cell: object) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)  # 15 digits are all that Excel shows


def _check_workbook_size(archive: zipfile.ZipFile, limits: Limits) -> None:
    """calamine aborts the process when memory runs out, and a small workbook can ask for any amount:
    by one stray cell in a far corner, or by one long text that every cell shares."""
    limits.check_unpacked(sum(member.file_size for member in archive.infolist()))
    shared = b"".join(archive.read(name) for name in archive.namelist() if "sharedstrings" in name.lower())
    text_bytes, size = dict(enumerate(map(len, shared.split(b"</si>")))), 0
    for member in archive.infolist():
        xml = archive.read(member)
        width = max(map(_column_number, {found[1].upper() for found in _COLUMN.finditer(xml)}), default=0)
        size += width * max((int(found[1]) for found in _ROW.finditer(xml)), default=0) * _CELL_BYTES
        size += sum(text_bytes.get(int(found[1]), 0) for found in _SHARED_TEXT.finditer(xml))
        limits.check_unpacked(size)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
