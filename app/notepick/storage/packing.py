"""A request and its reply as one small blob.

A release's JSON compresses a third better by column than by row, so its listings are turned on their side.
Every key and value keeps its place and spelling; only the white space between them is lost.
"""

import threading
from itertools import groupby

import msgspec
import zstandard
from msgspec import Raw, Struct

# A smaller payload has too few rows to gain, and a larger one would take too much memory as cells.
_TURNED_BYTES = range(2**14, 2**22)

_Rows = list[dict[str, Raw]]
_Runs = list[tuple[list[str], list[list[Raw]]]]  # neighbouring rows with the same keys: (keys, columns)


class Exchange(Struct, frozen=True, gc=False):
    """`options` and `reply` are JSON; the payloads are in whatever format they came."""

    options: bytes
    listings: bytes
    holdings: bytes | None
    reply: bytes


class _Turned(Struct, array_like=True):
    envelope: dict[str, Raw] | None  # None for a bare array
    place: str  # the envelope's key for the rows
    runs: _Runs


class _Compressors(threading.local):
    """Setting one up costs more than compressing a listing, and threads cannot share one."""

    def __init__(self) -> None:
        self.quick = zstandard.ZstdCompressor(level=1, write_checksum=True)
        self.tight = zstandard.ZstdCompressor(level=7, write_checksum=True)


_compressors = _Compressors()
_Packed = tuple[bool, bytes, bytes, bytes | None, bytes]


def pack(exchange: Exchange) -> bytes:
    turned = _turn(exchange.listings) if len(exchange.listings) in _TURNED_BYTES else None
    packed = (bool(turned), exchange.options, turned or exchange.listings, exchange.holdings, exchange.reply)
    return (_compressors.tight if turned else _compressors.quick).compress(msgspec.msgpack.encode(packed))


def unpack(blob: bytes) -> Exchange:
    turned, options, listings, holdings, reply = msgspec.msgpack.decode(
        zstandard.decompress(blob), type=_Packed
    )
    return Exchange(options, _turn_back(listings) if turned else listings, holdings, reply)


def _turn(payload: bytes) -> bytes | None:
    """None for anything but a JSON array of objects, bare or in an envelope."""
    try:
        document = msgspec.json.decode(payload, type=dict[str, Raw] | _Rows)
        if isinstance(document, list):
            envelope, place, rows = None, "", document
        else:
            place = max(document, key=lambda key: len(document[key]))
            envelope, rows = {**document, place: Raw(b"[]")}, msgspec.json.decode(document[place], type=_Rows)
    except (ValueError, RecursionError):
        return None
    if not all(rows):  # an object without keys has no column to be counted in
        return None
    runs = [
        (keys, [list(column) for column in zip(*(row.values() for row in run), strict=True)])
        for keys, run in groupby(rows, key=list)
    ]
    return msgspec.json.encode(_Turned(envelope, place, runs))


def _turn_back(data: bytes) -> bytes:
    turned = msgspec.json.decode(data, type=_Turned)
    rows = [
        dict(zip(keys, cells, strict=True))
        for keys, columns in turned.runs
        for cells in zip(*columns, strict=True)
    ]
    return msgspec.json.encode(rows if turned.envelope is None else {**turned.envelope, turned.place: rows})
