"""Training a version. The server never imports this module."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from notepick.bundle.parts import Bundle
from notepick.progress import Progress
from notepick.services.histories import read_files
from notepick.training.pipeline import train


def train_bundle(
    paths: Sequence[Path],
    platform: str | None,
    as_of: str | None,
    seed: int,
    progress: Progress,
) -> Bundle:
    history = read_files(paths, platform, as_of, progress)
    return train(history, date.today(), seed, progress=progress)
