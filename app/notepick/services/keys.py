"""Keys. A secret is shown once; only its hash is kept."""

import hashlib
import secrets
from datetime import UTC, datetime

from notepick.errors import InputError, NotFoundError
from notepick.schemas.service import Key, Role
from notepick.storage import keys
from notepick.storage.database import Database

KEY_PREFIX = "np_"


class ValidKeys:
    """The keys that are not revoked, held in memory so that a request need not ask the database."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.refresh()

    def refresh(self) -> None:
        with self._database.read() as connection:
            self.by_hash = {h: key for h, key in keys.by_hash(connection).items() if key.revoked_at is None}

    def find(self, secret: str, refresh: bool = False) -> Key | None:
        if refresh:
            self.refresh()
        return self.by_hash.get(_digest(secret))


def create_key(database: Database, name: str, role: Role) -> tuple[Key, str]:
    """Make a key, and return it with its secret."""
    if not (name.isprintable() and len(name) <= 100):
        raise InputError("A key's name is at most 100 printable characters.", "invalid_option")
    key = Key(id=secrets.token_hex(4), name=name, role=role, created_at=datetime.now(UTC), revoked_at=None)
    secret = f"{KEY_PREFIX}{key.id}_{secrets.token_hex(32)}"
    with database.write() as connection:
        keys.add(connection, key, _digest(secret))
    return key, secret


def list_keys(database: Database) -> list[Key]:
    with database.read() as connection:
        return list(keys.by_hash(connection).values())


def revoke_key(database: Database, key_id: str) -> None:
    with database.write() as connection:
        if not (key_id.isprintable() and keys.revoke(connection, key_id, datetime.now(UTC))):
            raise NotFoundError(
                "There is no key with that id. `notepick keys list` shows the ids.", "unknown_key"
            )


def _digest(secret: str) -> str:
    """A secret is 256 random bits, so a slow or salted hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()
