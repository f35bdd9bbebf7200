"""Training a version. The server never imports this module."""

from collections.abc import Callable, Sequence
from datetime import date
from pathlib import Path

from notepick.bundle.parts import Bundle
from notepick.loans.months import parse_month
from notepick.platforms import read_history
from notepick.training.pipeline import train


def train_bundle(
    paths: Sequence[Path],
    platform: str | None,
    as_of: str | None,
    seed: int,
    progress: Callable[[str, int, int], None],
) -> Bundle:
    history = read_history(paths, platform, None if as_of is None else parse_month(as_of), progress)
    return train(history, date.today(), seed, progress=progress)
