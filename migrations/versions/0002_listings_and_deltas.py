"""Distinct listings, platform definitions, and records stored as the difference from an earlier one."""

from alembic import op
from sqlalchemy import Boolean, Column, DateTime, Double, ForeignKey, LargeBinary, String, Text, false, text

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    # Earlier records stay as they are: each is one without a base.
    op.add_column("records", Column("base_id", String, ForeignKey("records.id")), inline_references=True)
    op.add_column("records", Column("summary", Text))
    _partial_index("ix_records_base_id", "base_id", "base_id IS NOT NULL")
    _partial_index("ix_records_listed", "created_at", "kind IN ('portfolio', 'account')")
    op.create_table("backlog", Column("record_id", String, primary_key=True))
    op.execute("INSERT INTO backlog SELECT id FROM records")
    op.create_table(
        "layouts",
        Column("id", String, primary_key=True),
        Column("columns", LargeBinary, nullable=False),
    )
    op.create_table(
        "listings",
        Column("platform", String, primary_key=True),
        Column("loan_id", String, primary_key=True),
        Column("key_id", String, primary_key=True),
        Column("first_seen", DateTime(timezone=True), nullable=False),
        Column("layout_id", String),
        Column("fields", LargeBinary),
        Column("version", String),
        Column("default_probability", Double),
        Column("expected_return", Double),
        Column("bought_at", DateTime(timezone=True)),
    )
    op.create_index("ix_listings_first_seen", "listings", ["first_seen"])
    op.create_table(
        "platforms",
        Column("name", String, primary_key=True),
        Column("definition", Text, nullable=False),
        Column("updated_at", DateTime(timezone=True), nullable=False),
    )
    op.create_table("write_checks", Column("content", LargeBinary, nullable=False))

    # The first release stored its starters before anyone could promote, so a first row was its own.
    op.add_column("promotions", Column("by_default", Boolean, nullable=False, server_default=false()))
    op.execute(
        "UPDATE promotions SET by_default = true "
        "WHERE id IN (SELECT min(id) FROM promotions GROUP BY platform) "
        "AND version IN (SELECT version FROM bundles WHERE origin = 'starter')"
    )


def _partial_index(name: str, column: str, where: str) -> None:
    op.create_index(name, "records", [column], sqlite_where=text(where), postgresql_where=text(where))
