"""A request and its response as one small blob.

A poll mostly repeats the one before, so it is compressed with an earlier record, its base, as Zstandard's
dictionary. A base may have a base in turn; reading a record decompresses that chain from its start.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

import msgspec
import zstandard
from msgspec import Raw, Struct

MAX_CHAIN = 256
MAX_CHAIN_AGE = timedelta(days=1)  # how long a newer record can keep a pruned one's bytes
MAX_BASE_BYTES = 2**23


class Exchange(Struct, frozen=True, array_like=True, gc=False):
    """`options` and `response` are JSON; the files are in whatever format they came."""

    options: bytes
    listings: bytes | None
    holdings: bytes | None
    response: bytes


@dataclass
class Base:
    """A stored record that later ones may be compressed against."""

    id: str
    created_at: datetime
    plain: bytes
    loan_ids: frozenset[str]
    chain_length: int
    chain_began: datetime

    def may_serve(self, created_at: datetime) -> bool:
        """A base is older than its dependants, so deleting the newest first never strands one."""
        return (
            self.chain_length < MAX_CHAIN and self.created_at < created_at < self.chain_began + MAX_CHAIN_AGE
        )

    @cached_property
    def compressor(self) -> zstandard.ZstdCompressor:
        bits = max(len(self.plain).bit_length(), 18)
        # The window spans both records, and the hash table has a place for every few bytes of the base.
        parameters = zstandard.ZstdCompressionParameters(
            strategy=zstandard.STRATEGY_FAST,
            window_log=bits + 2,
            hash_log=bits - 2,
            min_match=7,
            write_checksum=True,
            write_content_size=True,
        )
        dictionary = zstandard.ZstdCompressionDict(self.plain, zstandard.DICT_TYPE_RAWCONTENT)
        dictionary.precompute_compress(compression_params=parameters)
        return zstandard.ZstdCompressor(compression_params=parameters, dict_data=dictionary)


def serialise(exchange: Exchange) -> bytes:
    return msgspec.msgpack.encode((exchange, False, False))


def decompress(chain: Sequence[bytes]) -> bytes:
    """Return the last blob's content, given its chain of bases from the start."""
    return zstandard.ZstdDecompressor().decompress_content_dict_chain(list(chain))


def deserialise(plain: bytes) -> Exchange:
    """The two flags mark JSON that the first release stored by column."""
    stored, *by_column = msgspec.msgpack.decode(plain, type=tuple[Exchange, bool, bool])
    listings = _by_row(stored.listings) if stored.listings and by_column[0] else stored.listings
    response = _by_row(stored.response) if by_column[1] else stored.response
    return Exchange(stored.options, listings, stored.holdings, response)


class _Columns(Struct, array_like=True):
    envelope: dict[str, Raw] | None  # None for a bare array
    rows_key: str
    runs: list[tuple[list[str], list[list[Raw]]]]  # neighbouring rows with the same keys: (keys, columns)


def _by_row(data: bytes) -> bytes:
    stored = msgspec.json.decode(data, type=_Columns)
    rows = [
        dict(zip(keys, cells, strict=True))
        for keys, columns in stored.runs
        for cells in zip(*columns, strict=True)
    ]
    return msgspec.json.encode(
        rows if stored.envelope is None else {**stored.envelope, stored.rows_key: rows}
    )
