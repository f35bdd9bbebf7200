"""Tell a file's format from its first bytes, never from its name, and hand it to that format's reader.

The tabular readers are imported on use: pyarrow takes longer to load than a JSON release takes to score.
"""

import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, cast

import msgspec

from notepick.errors import InputError
from notepick.ingest.documents import Decoder, Document, decode, read_documents
from notepick.ingest.limits import UNLIMITED, Limits
from notepick.ingest.table import Known, Table

_SAMPLE_BYTES = 2**20
_NARROW, _WIDE = ["utf_8", "cp1252"], ["utf_16", "utf_16_le", "utf_16_be"]
_WRAPPERS = 2  # a zip inside a gzip, as when a client compresses its upload
# What gzip and zipfile raise, by the part that is broken.
_DAMAGE = (EOFError, OSError, RuntimeError, ValueError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


def read_payload(
    payload: bytes, known: Known, limits: Limits, decoder: Decoder = msgspec.json.decode
) -> Iterable[Table | Document]:
    limits.check_body(len(payload))
    if payload.startswith((b"{", b"[")):
        try:
            return (Document(decode(payload, limits, decoder)),)
        except ValueError:
            pass  # JSON Lines, another encoding, or a fault that the stream's reader will name
    return read_stream(io.BytesIO(payload), known, limits)


def read_stream(stream: IO[bytes], known: Known, limits: Limits) -> Iterator[Table | Document]:
    """A seekable stream's content, a few thousand rows at a time where the format allows."""
    try:
        yield from _read(stream, known, limits, _WRAPPERS)
    except _DAMAGE as error:
        raise InputError(f"The file is damaged or cut off ({error}). Download it again.") from error


def _read(stream: IO[bytes], known: Known, limits: Limits, wrappers: int) -> Iterator[Table | Document]:
    head = stream.read(_SAMPLE_BYTES)
    stream.seek(0)
    if head.startswith(b"PAR1"):
        from notepick.ingest.parquet import read_parquet

        yield from read_parquet(stream, known, limits)
    elif head.startswith(b"PK") and "xl/workbook.xml" in zipfile.ZipFile(stream).namelist():
        from notepick.ingest.spreadsheets import read_workbook

        yield from read_workbook(stream, known, limits)
    elif head.startswith((b"\x1f\x8b", b"PK")):
        if not wrappers:
            raise InputError("The archive holds archives within archives. Unpack it first.")
        stream.seek(0)
        with (
            _member(stream) if head.startswith(b"PK") else gzip.GzipFile(fileobj=stream, mode="rb") as opened
        ):
            inner = cast(IO[bytes], opened)
            if limits is not UNLIMITED:
                limits.check_unpacked(inner.seek(limits.unpacked_bytes + 1))
                inner.seek(0)
            yield from _read(inner, known, limits, wrappers - 1)
    elif head.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError("This is an old or password-protected Excel file. Save it as xlsx or CSV.")
    else:
        yield from _read_text(stream, head, known, limits)


def _member(stream: IO[bytes]) -> IO[bytes]:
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


def _read_text(stream: IO[bytes], head: bytes, known: Known, limits: Limits) -> Iterator[Table | Document]:
    text = io.TextIOWrapper(stream, _encoding(head), errors="replace", newline="")
    try:
        start = text.read(4096).lstrip()
        text.seek(0)
        if not start and len(head) < 4096:
            raise InputError("The payload is empty.")
        if start.startswith(("{", "[")):
            yield from read_documents(text, limits)
        else:
            from notepick.ingest.delimited import read_delimited

            yield from read_delimited(text, known, limits)
    finally:
        if not stream.closed:
            text.detach()  # the stream is the caller's to close


def _encoding(head: bytes) -> str:
    from charset_normalizer import from_bytes

    sample = head.rstrip(bytes(range(128, 256))) if len(head) == _SAMPLE_BYTES else head  # whole characters
    encodings = _NARROW + _WIDE if b"\0" in sample else _NARROW  # any even run of bytes passes for UTF-16
    match = from_bytes(sample, cp_isolation=encodings, threshold=1.0, preemptive_behaviour=False).best()
    # utf-8-sig is UTF-8 with or without a byte order mark.
    return "utf-8-sig" if match is None or match.encoding == "utf_8" else match.encoding
