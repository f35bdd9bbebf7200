"""Keys. A secret is shown once; only its hash is kept."""

import hashlib
import secrets
from datetime import UTC, datetime

from notepick.errors import InputError, NotFoundError
from notepick.schemas.service import Key, Role
from notepick.storage import keys
from notepick.storage.database import Database


def digest(secret: bytes) -> str:
    """A secret is 256 random bits, so a slow or salted hash would add nothing."""
    return hashlib.sha256(secret).hexdigest()


def create_key(database: Database, name: str, role: Role) -> tuple[Key, str]:
    """The key and its secret."""
    if not (name.isprintable() and len(name) <= 100):
        raise InputError("A key's name is at most 100 printable characters.")
    key = Key(id=secrets.token_hex(4), name=name, role=role, created_at=datetime.now(UTC), revoked_at=None)
    secret = f"np_{key.id}_{secrets.token_hex(32)}"
    with database.write() as connection:
        keys.add(connection, key, digest(secret.encode()))
    return key, secret


def list_keys(database: Database) -> list[Key]:
    with database.read() as connection:
        return list(keys.by_hash(connection).values())


def valid_keys(database: Database) -> dict[str, Key]:
    """By the digest of their secrets."""
    with database.read() as connection:
        return {sha256: key for sha256, key in keys.by_hash(connection).items() if key.revoked_at is None}


def revoke_key(database: Database, key_id: str) -> None:
    with database.write() as connection:
        if not (key_id.isprintable() and keys.revoke(connection, key_id, datetime.now(UTC))):
            raise NotFoundError("There is no key with that id. `notepick keys list` shows the ids.")
