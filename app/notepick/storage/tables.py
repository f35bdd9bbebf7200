"""The tables. A change here needs a migration; a test holds the two equal."""

from datetime import UTC, datetime

from sqlalchemy import (
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    Text,
    TypeDecorator,
    false,
    text,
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
    Column("by_default", Boolean, nullable=False, server_default=false()),  # a starter that nobody chose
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
    Column("content", LargeBinary, nullable=False),  # see `packing`
    Column("base_id", String, ForeignKey("records.id")),
    Column("summary", Text),
)
LISTED, _BASED = "kind IN ('portfolio', 'account')", "base_id IS NOT NULL"
Index("ix_records_listed", records.c.created_at, sqlite_where=text(LISTED), postgresql_where=text(LISTED))
Index("ix_records_base_id", records.c.base_id, sqlite_where=text(_BASED), postgresql_where=text(_BASED))

# Records whose listings are yet to be added to `listings`.
backlog = Table("backlog", metadata, Column("record_id", String, primary_key=True))

listings = Table(
    "listings",
    metadata,
    Column("platform", String, primary_key=True),
    Column("loan_id", String, primary_key=True),
    Column("key_id", String, primary_key=True),  # empty without a key
    Column("first_seen", Moment, nullable=False, index=True),
    Column("layout_id", String),
    Column("fields", LargeBinary),
    Column("version", String),
    Column("default_probability", Double),
    Column("expected_return", Double),
    Column("bought_at", Moment),
)

layouts = Table(
    "layouts",
    metadata,
    Column("id", String, primary_key=True),
    Column("columns", LargeBinary, nullable=False),
)

platforms = Table(
    "platforms",
    metadata,
    Column("name", String, primary_key=True),
    Column("definition", Text, nullable=False),  # TOML
    Column("updated_at", Moment, nullable=False),
)

# Written to only to find out whether writing works.
write_checks = Table("write_checks", metadata, Column("content", LargeBinary, nullable=False))
