"""The history files that training and research start from."""

from collections.abc import Sequence
from pathlib import Path

from notepick.ingest import read_history
from notepick.loans.history import History
from notepick.loans.months import parse_month
from notepick.progress import Progress


def read_files(paths: Sequence[Path], platform: str | None, as_of: str | None, progress: Progress) -> History:
    return read_history(paths, platform, None if as_of is None else parse_month(as_of), progress)
