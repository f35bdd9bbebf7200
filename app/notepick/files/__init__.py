"""Bytes to tables or JSON documents, within stated limits; and CSV that is safe to open."""

from notepick.files.export import write_csv
from notepick.files.limits import UNLIMITED, Limits

__all__ = ["UNLIMITED", "Limits", "write_csv"]
