"""How much one request may hold."""

import sys
from dataclasses import dataclass

from notepick.errors import TooLargeError

_REMEDY = "Send it in parts, or use `notepick score FILE --format csv`, which streams any size."


@dataclass(frozen=True)
class Limits:
    body_bytes: int = 64 * 2**20
    unpacked_bytes: int = 256 * 2**20  # of a gzip, zip, xlsx or Parquet file
    rows: int = 100_000
    text_chars: int = 4_000  # longer text is cut; LendingClub's own form stopped here

    def check_body(self, size: int) -> None:
        if size > self.body_bytes:
            raise TooLargeError(f"This file is larger than {self.body_bytes:,} bytes. {_REMEDY}")

    def check_unpacked(self, size: int) -> None:
        if size > self.unpacked_bytes:
            raise TooLargeError(f"This file unpacks to more than {self.unpacked_bytes:,} bytes. {_REMEDY}")

    def check_json(self, data: bytes) -> None:
        """Refuse a flood of tiny values, which would take thirty times its size once decoded."""
        if len(data) > 2**22:
            self.check_rows((data.count(b"{") + data.count(b"[")) // 4)
            self.check_rows(data.count(b",") // 200)

    def check_rows(self, rows: int) -> None:
        if rows > self.rows:
            raise TooLargeError(f"This file has more than {self.rows:,} rows. {_REMEDY}")


DEFAULT_LIMITS = Limits()
UNLIMITED = Limits(sys.maxsize, sys.maxsize, sys.maxsize)
"""For files on the user's own disk."""
