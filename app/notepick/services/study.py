"""Repeating the papers on a history. The server never imports this module."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from notepick.progress import Progress
from notepick.research.report import render
from notepick.research.study.experiments import run_study
from notepick.services.histories import read_files


def study_report(
    paths: Sequence[Path],
    platform: str | None,
    as_of: str | None,
    seed: int,
    progress: Progress,
) -> str:
    history = read_files(paths, platform, as_of, progress)
    return render("Notepick: the papers, repeated", run_study(history, date.today(), seed, progress))
