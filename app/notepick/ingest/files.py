"""Tell a file's format from its first bytes, never from its name, and read it as tables or JSON records."""

import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, cast

import pyarrow as pa
import pyarrow.parquet as pq
from charset_normalizer import from_bytes
from python_calamine import CalamineError

from notepick.errors import InputError
from notepick.ingest.delimited import read_delimited
from notepick.ingest.documents import Records, read_documents
from notepick.ingest.limits import UNLIMITED, Limits
from notepick.ingest.schema import Platforms
from notepick.ingest.tables import Known, Table, table_of, wanted_columns
from notepick.ingest.workbooks import read_workbook

_SAMPLE_BYTES = 2**20
_NARROW, _WIDE = ["utf_8", "cp1252"], ["utf_16", "utf_16_le", "utf_16_be"]
# What the libraries raise, by the part that is broken.
_DAMAGE = (EOFError, OSError, RuntimeError, ValueError, lzma.LZMAError, zipfile.BadZipFile, zlib.error,
           pa.ArrowException, CalamineError, KeyError, SyntaxError)  # fmt: skip

_OTHER_FILES = {
    b"%PDF": "a PDF document",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
    b"{\\rtf": "a word processor's document",
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel or Word file",
}
_OTHER_ZIPS = {
    "word/document.xml": "a Word document",
    "ppt/presentation.xml": "a PowerPoint presentation",
    "xl/workbook.bin": "a binary Excel workbook",
    "content.xml": "an OpenDocument file",
    "Index/Document.iwa": "a Numbers or Pages document",
}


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
            yield read_workbook(stream, known, limits)
        elif head.startswith((b"\x1f\x8b", b"PK")):
            if not archives:
                raise InputError(
                    "The archive holds archives within archives. Unpack it first.", "unusable_archive"
                )
            with _only_member(stream) if head.startswith(b"PK") else gzip.open(stream) as unpacked:
                content = cast(IO[bytes], unpacked)
                content = content if limits is UNLIMITED else _within_limit(content, limits)
                yield from read_parts(content, known, platforms, limits, archives - 1)
        elif other := [kind for start, kind in _OTHER_FILES.items() if head.startswith(start)]:
            raise _not_a_table(other[0])
        else:
            yield from _read_text(stream, head, known, platforms, limits)
    except _DAMAGE as error:
        raise InputError("This file is damaged or cut off. Download it again.", "file_cut_off") from error


def _within_limit(unpacked: IO[bytes], limits: Limits) -> IO[bytes]:
    """Check what an archive unpacks to. What a plain body could hold is kept, and not unpacked twice."""
    most_kept = min(limits.body_bytes, limits.unpacked_bytes)
    if len(start := unpacked.read(most_kept + 1)) <= most_kept:
        return io.BytesIO(start)
    limits.check_unpacked(unpacked.seek(limits.unpacked_bytes + 1))
    unpacked.seek(0)
    return unpacked


def _not_a_table(kind: str) -> InputError:
    remedy = "Give the platform's own download, or save the loans as xlsx or CSV."
    return InputError(f"This is {kind}, which Notepick cannot read. {remedy}", "unsupported_format")


def _only_member(stream: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(stream)
    if other := _OTHER_ZIPS.keys() & archive.namelist():
        raise _not_a_table(_OTHER_ZIPS[other.pop()])
    # macOS adds hidden files to whatever it zips.
    files = [
        m for m in archive.infolist() if not m.is_dir() and not m.filename.split("/")[-1].startswith(".")
    ]
    if len(files) != 1:
        message = f"The zip holds {len(files)} files. Unpack it, and give the one with the loans."
        raise InputError(message, "unusable_archive")
    if files[0].flag_bits & 1:
        raise InputError("The zip needs a password. Unpack it first.", "unusable_archive")
    return archive.open(files[0])


def _read_text(
    stream: IO[bytes], head: bytes, known: Known, platforms: Platforms, limits: Limits
) -> Iterator[Table | Records]:
    text = io.TextIOWrapper(stream, _encoding(head), errors="replace", newline="")
    try:
        start = text.read(4096).lstrip()
        text.seek(0)
        if not start and len(head) < 4096:
            raise InputError("This file is empty. Download it again.", "empty_file")
        if re.match(r"(?i)<(!doctype|html|\?xml)", start):
            raise _not_a_table("a web page or XML, such as a platform's sign-in page")
        is_json = start.startswith(("{", "["))
        yield from read_documents(text, platforms, limits) if is_json else read_delimited(text, known, limits)
    finally:
        if not stream.closed:
            text.detach()  # the stream is the caller's to close


def _encoding(head: bytes) -> str:
    sample = head.rstrip(bytes(range(128, 256))) if len(head) == _SAMPLE_BYTES else head  # whole characters
    encodings = _NARROW + _WIDE if b"\0" in sample else _NARROW  # any even run of bytes passes for UTF-16
    matches = from_bytes(sample, cp_isolation=encodings, threshold=1.0, preemptive_behaviour=False)
    # Text is hardly ever valid UTF-8 by chance, though a short one may look as likely in cp1252.
    match = min(matches, key=lambda one: one.encoding != "utf_8" or b"\0" in sample, default=None)
    # utf-8-sig is UTF-8 with or without a byte order mark.
    return "utf-8-sig" if match is None or match.encoding == "utf_8" else match.encoding


def _read_parquet(stream: IO[bytes], known: Known, limits: Limits) -> Iterator[Table]:
    metadata = pq.read_metadata(stream)
    limits.check_rows(metadata.num_rows)
    limits.check_unpacked(sum(metadata.row_group(n).total_byte_size for n in range(metadata.num_row_groups)))
    paths = [leaf.path for leaf in metadata.schema if not leaf.max_repetition_level]
    header, paths = tuple(paths), [paths[column] for column in wanted_columns(paths, known)]
    # As dictionaries, so that a long text repeated in every row is cut before it is copied.
    file = pq.ParquetFile(stream, metadata=metadata, read_dictionary=paths, pre_buffer=False)
    batches = file.iter_batches(batch_size=16_384, columns=paths, use_threads=False)
    for batch in batches if metadata.num_rows else [file.read(paths)]:
        flat = pa.table(batch).flatten()
        flat.validate(full=True)
        frame = flat.to_pandas(ignore_metadata=True, integer_object_nulls=True, use_threads=False)
        for name, column in frame.select_dtypes("category").items():
            frame[name] = column.map(lambda cell: str(cell)[: limits.text_chars], na_action="ignore")
        yield table_of(frame, known)._replace(header=header)
