"""Repeating the papers on a history. The server never imports this module."""

from collections.abc import Callable, Sequence
from datetime import date
from pathlib import Path

from notepick.loans.months import parse_month
from notepick.platforms import read_history
from notepick.research.report import render
from notepick.research.study.experiments import run_study


def study_report(
    paths: Sequence[Path],
    platform: str | None,
    as_of: str | None,
    seed: int,
    progress: Callable[[str, int, int], None],
) -> str:
    history = read_history(paths, platform, None if as_of is None else parse_month(as_of), progress)
    return render("Notepick: the papers, repeated", run_study(history, date.today(), seed, progress))
