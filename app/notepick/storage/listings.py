"""Each distinct listing that a key has sent: when it was first seen, its fields, and its forecast.

Fields are stored as a row of numbers. `layouts` names their columns and labels once, so that a stored row
outlives changes to the platform's definition.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache, lru_cache
from itertools import islice
from typing import Any, NamedTuple

import msgspec
import numpy as np
import zstandard
from sqlalchemy import ColumnElement, Connection, Executable, Row, case, delete, select, true, tuple_, update
from sqlalchemy.dialects import postgresql, sqlite

from notepick.loans.columns import Layout, Loans
from notepick.storage.records import Record
from notepick.storage.tables import layouts, listings

_KEY = listings.c["platform", "loan_id", "key_id"]
_IDS_PER_QUERY = 5000

NewRow = dict[str, Any]
StoredRow = Row[*tuple[Any, ...]]


class Forecast(NamedTuple):
    """From the latest portfolio that allocated to the loan, which `bought_at` dates; else its first score."""

    default_probability: float
    expected_return: float
    version: str
    first_seen: datetime
    bought_at: datetime | None


def identifiers(loans: Loans) -> list[str]:
    """Name each loan by its id, or by a hash of its fields if it has none that a database can index."""
    return [
        name
        if name and len(name) <= 200 and name.isprintable()
        else f"#{_digest(loans.numbers[row].tobytes())}"
        for row, name in enumerate(loans.ids)
    ]


def new_rows(
    record: Record, loans: Loans, wanted: frozenset[str], forecasts: Mapping[str, tuple[float, float]]
) -> Iterator[NewRow]:
    """Yield the rows of the `wanted` loans. A portfolio's forecasts are those of the loans that it bought."""
    compressor, layout_id = zstandard.ZstdCompressor(level=1), _describe(loans.layout)[0]
    declared = [(column, cells) for column, cells in loans.texts.items() if column in loans.layout.by_name]
    for name, row in {name: row for row, name in enumerate(identifiers(loans)) if name in wanted}.items():
        texts = {column: cells[row] for column, cells in declared if cells[row]}
        fields = msgspec.msgpack.encode((loans.numbers[row].astype("<f8").tobytes(), texts))
        probability, expected_return = forecasts.get(name, (None, None))
        yield {
            "platform": record.platform,
            "loan_id": name,
            "key_id": record.key_id or "",
            "first_seen": record.created_at,
            "layout_id": layout_id,
            "fields": compressor.compress(fields),
            "version": record.version,
            "default_probability": probability,
            "expected_return": expected_return,
            "bought_at": record.created_at if record.kind == "portfolio" and name in forecasts else None,
        }


def add(connection: Connection, rows: Sequence[NewRow], their_layouts: set[Layout]) -> None:
    """Insert rows. One that is there changes only for a first forecast, a purchase or an earlier sighting."""
    add_layout, add_listing = _statements(connection.dialect.name)
    for layout_id, columns in sorted(map(_describe, their_layouts)):
        connection.execute(add_layout, {"id": layout_id, "columns": columns})
    # In one order, so that two replicas with the same listings cannot deadlock.
    connection.execute(
        add_listing, sorted(rows, key=lambda row: (row["platform"], row["loan_id"], row["key_id"]))
    )


def find(
    connection: Connection, platform: str, loan_ids: Sequence[str], owner: str | None
) -> list[StoredRow]:
    """Return one row for each known id. Where several keys sent it, a purchase counts before a score."""
    query = select(listings).where(listings.c.platform == platform, _owned(owner))
    names, rows = iter({name for name in loan_ids if name.isprintable()}), list[StoredRow]()
    while connection.execute(query.limit(1)).first() and (some := list(islice(names, _IDS_PER_QUERY))):
        rows += connection.execute(query.where(listings.c.loan_id.in_(some)))
    rows.sort(
        key=lambda row: (
            bool(row.bought_at),
            row.default_probability is not None,
            row.bought_at or row.first_seen,
        )
    )
    return list({row.loan_id: row for row in rows}.values())


def newest(
    connection: Connection,
    platform: str,
    owner: str | None,
    before: datetime,
    since: datetime | None,
    limit: int,
) -> list[StoredRow]:
    """Return the listings first seen in a period, newest first, once each."""
    query = select(listings).where(
        listings.c.platform == platform, _owned(owner), listings.c.fields.is_not(None)
    )
    query = query.where(listings.c.first_seen < before, listings.c.first_seen >= since if since else true())
    earlier = listings.alias()  # another key's sighting of the same listing
    same = (earlier.c.platform == listings.c.platform) & (earlier.c.loan_id == listings.c.loan_id)
    sooner = tuple_(earlier.c.first_seen, earlier.c.key_id) < tuple_(listings.c.first_seen, listings.c.key_id)
    if owner is None:
        query = query.where(~select(1).where(same, sooner, earlier.c.fields.is_not(None)).exists())
    return list(connection.execute(query.order_by(listings.c.first_seen.desc()).limit(limit)))


def to_loans(connection: Connection, layout: Layout, rows: Sequence[StoredRow]) -> Loans:
    """Rebuild loans in today's layout. A field or a label that it no longer has is unknown."""
    decompressor, by_layout = zstandard.ZstdDecompressor(), defaultdict(list)
    fields = [msgspec.msgpack.decode(decompressor.decompress(row.fields)) for row in rows]
    for index, row in enumerate(rows):
        by_layout[row.layout_id].append(index)
    numbers = np.full((len(rows), len(layout.index)), np.nan)
    for layout_id, indexes in by_layout.items():
        described = connection.execute(
            select(layouts.c["columns"]).where(layouts.c.id == layout_id)
        ).scalar_one()
        stored = np.frombuffer(b"".join(fields[index][0] for index in indexes), "<f8").reshape(
            len(indexes), -1
        )
        for (name, labels), values in zip(msgspec.json.decode(described).items(), stored.T, strict=True):
            if name in layout.index:
                codes = {label: code for code, label in enumerate(layout.by_name[name].choices)}
                if labels or codes:
                    recoded = np.array([*(codes.get(label, np.nan) for label in labels), np.nan])
                    values = recoded[np.nan_to_num(values, nan=-1).astype(int) if labels else -1]
                numbers[indexes, layout.index[name]] = values
    text_names = {name for _, texts in fields for name in texts} & layout.by_name.keys()
    texts = {name: [own.get(name) for _, own in fields] for name in text_names}
    return Loans(layout, [row.loan_id for row in rows], numbers, texts)


def delete_older(connection: Connection, cutoff: datetime, limit: int) -> int:
    """Delete listings first seen before `cutoff`. A bought loan keeps its forecast, and loses its fields."""
    old = select(*_KEY).where(listings.c.first_seen < cutoff, listings.c.fields.is_not(None)).limit(limit)
    bought = listings.c.bought_at.is_not(None)
    deleted = connection.execute(delete(listings).where(tuple_(*_KEY).in_(old.where(~bought))))
    emptied = update(listings).where(tuple_(*_KEY).in_(old.where(bought))).values(fields=None, layout_id=None)
    return deleted.rowcount + connection.execute(emptied).rowcount


@cache
def _statements(dialect: str) -> tuple[Executable, Executable]:
    insert: Any = sqlite.insert if dialect == "sqlite" else postgresql.insert
    upsert, old = insert(listings), listings.c
    new = upsert.excluded
    first_forecast = old.default_probability.is_(None) & new.default_probability.is_not(None)
    earlier = new.first_seen < old.first_seen  # a record from the backlog
    other_purchase = (old.bought_at < new.bought_at) & (old.default_probability != new.default_probability)
    purchase = new.bought_at.is_not(None) & (old.bought_at.is_(None) | other_purchase)
    replace = (
        first_forecast | purchase | (earlier & old.bought_at.is_(None) & new.default_probability.is_not(None))
    )
    names = ("layout_id", "fields", "version", "default_probability", "expected_return", "bought_at")
    changes = {name: case((replace, new[name]), else_=old[name]) for name in names}
    changes["first_seen"] = case((earlier, new.first_seen), else_=old.first_seen)
    return insert(layouts).on_conflict_do_nothing(), upsert.on_conflict_do_update(
        index_elements=list(_KEY), set_=changes, where=replace | earlier
    )


@lru_cache(64)
def _describe(layout: Layout) -> tuple[str, bytes]:
    columns = msgspec.json.encode({name: layout.by_name[name].choices for name in layout.index})
    return _digest(columns), columns


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


def _owned(owner: str | None) -> ColumnElement[bool]:
    return true() if owner is None else listings.c.key_id == owner
