"""Bundles, promotions, keys and records."""

from alembic import op
from sqlalchemy import Column, DateTime, ForeignKey, Integer, LargeBinary, String

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "bundles",
        Column("version", String, primary_key=True),
        Column("platform", String, nullable=False),
        Column("origin", String, nullable=False),
        Column("stored_at", DateTime(timezone=True), nullable=False),
        Column("sha256", String, nullable=False),
        Column("evidence", LargeBinary, nullable=False),
        Column("archive", LargeBinary, nullable=False),
    )
    op.create_table(
        "promotions",
        Column("id", Integer, primary_key=True),
        Column("platform", String, nullable=False),
        Column("version", String, ForeignKey("bundles.version"), nullable=False),
        Column("promoted_at", DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "keys",
        Column("id", String, primary_key=True),
        Column("name", String, nullable=False),
        Column("role", String, nullable=False),
        Column("sha256", String, nullable=False, unique=True),
        Column("created_at", DateTime(timezone=True), nullable=False),
        Column("revoked_at", DateTime(timezone=True)),
    )
    op.create_table(
        "records",
        Column("id", String, primary_key=True),
        Column("kind", String, nullable=False),
        Column("created_at", DateTime(timezone=True), nullable=False, index=True),
        Column("key_id", String),
        Column("platform", String, nullable=False),
        Column("version", String, nullable=False),
        Column("content", LargeBinary, nullable=False),
    )
