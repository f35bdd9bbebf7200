"""The tables. A change here needs a migration; a test holds the two equal."""

from datetime import UTC, datetime

from sqlalchemy import (
    Column,
    DateTime,
    Dialect,
    ForeignKey,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    TypeDecorator,
)


class Moment(TypeDecorator[datetime]):
    """A time in UTC. SQLite forgets the zone, and PostgreSQL answers in the session's."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


metadata = MetaData()

bundles = Table(
    "bundles",
    metadata,
    Column("version", String, primary_key=True),
    Column("platform", String, nullable=False),
    Column("origin", String, nullable=False),
    Column("stored_at", Moment, nullable=False),
    Column("sha256", String, nullable=False),
    Column("evidence", LargeBinary, nullable=False),  # a copy, so that a listing opens no archive
    Column("archive", LargeBinary, nullable=False),
)

# Only ever added to. A platform's newest row names its active version.
promotions = Table(
    "promotions",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("platform", String, nullable=False),
    Column("version", String, ForeignKey("bundles.version"), nullable=False),
    Column("promoted_at", Moment, nullable=False),
)

keys = Table(
    "keys",
    metadata,
    Column("id", String, primary_key=True),
    Column("name", String, nullable=False),
    Column("role", String, nullable=False),
    Column("sha256", String, nullable=False, unique=True),
    Column("created_at", Moment, nullable=False),
    Column("revoked_at", Moment),
)

records = Table(
    "records",
    metadata,
    Column("id", String, primary_key=True),
    Column("kind", String, nullable=False),
    Column("created_at", Moment, nullable=False, index=True),
    Column("key_id", String),
    Column("platform", String, nullable=False),
    Column("version", String, nullable=False),
    Column("content", LargeBinary, nullable=False),
)
