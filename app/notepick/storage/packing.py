"""A request and its response as one small blob.

A release's JSON compresses a third better by column than by row, so listings and results are stored so.
Every key and value keeps its place and spelling; only the white space between them is lost.
"""

import threading
from itertools import groupby

import msgspec
import zstandard
from msgspec import Raw, Struct

# A smaller payload has too few rows to gain, and a larger one is no polled release, and is slow to turn.
_TURNED_BYTES = range(2**14, 2**20)
_BLOCK_BYTES = 2**13

_Rows = list[dict[str, Raw]]
_Runs = list[tuple[list[str], list[list[Raw]]]]  # neighbouring rows with the same keys: (keys, columns)


class Exchange(Struct, frozen=True, array_like=True, gc=False):
    """`options` and `response` are JSON; the payloads are in whatever format they came."""

    options: bytes
    listings: bytes
    holdings: bytes | None
    response: bytes


class _Turned(Struct, array_like=True):
    envelope: dict[str, Raw] | None  # None for a bare array
    place: str  # the envelope's key for the rows
    runs: _Runs


class _Compressors(threading.local):
    """Setting one up costs more than compressing a listing, and threads cannot share one."""

    def __init__(self) -> None:
        self.quick = zstandard.ZstdCompressor(level=1, write_checksum=True)
        # Among digits, a short match costs more than the digits would.
        parameters = zstandard.ZstdCompressionParameters.from_level(
            6, strategy=zstandard.STRATEGY_LAZY2, min_match=6, search_log=2, write_checksum=True
        )
        self.tight = zstandard.ZstdCompressor(compression_params=parameters)


_compressors = _Compressors()


def pack(exchange: Exchange) -> bytes:
    listings, response = _turn(exchange.listings), _turn(exchange.response)
    stored = Exchange(
        exchange.options, listings or exchange.listings, exchange.holdings, response or exchange.response
    )
    data = msgspec.msgpack.encode((stored, listings is not None, response is not None))
    if listings is None:
        return _compressors.quick.compress(data)
    # Each block has a code of its own, which then suits the few columns in it.
    stream = _compressors.tight.compressobj(len(data))
    blocks = [
        stream.compress(data[start : start + _BLOCK_BYTES]) + stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)
        for start in range(0, len(data), _BLOCK_BYTES)
    ]
    return b"".join(blocks) + stream.flush()


def unpack(blob: bytes) -> Exchange:
    data = zstandard.decompress(blob)
    stored, listings_turned, reply_turned = msgspec.msgpack.decode(data, type=tuple[Exchange, bool, bool])
    listings = _turn_back(stored.listings) if listings_turned else stored.listings
    response = _turn_back(stored.response) if reply_turned else stored.response
    return Exchange(stored.options, listings, stored.holdings, response)


def _turn(payload: bytes) -> bytes | None:
    """None for anything but a JSON array of objects, bare or in an envelope."""
    if len(payload) not in _TURNED_BYTES:
        return None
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
