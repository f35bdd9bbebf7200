"""Back-testing and evaluating. The server never imports this module."""

from collections.abc import Sequence
from pathlib import Path

from notepick.loans.history import History
from notepick.loans.months import parse_month
from notepick.platforms import read_history
from notepick.research.backtest.run import backtest
from notepick.research.evaluation import evaluate
from notepick.schemas.research import Backtest, BacktestOptions, Evaluation
from notepick.schemas.score import ModelName
from notepick.services.service import Service
from notepick.training.pipeline import Progress


def backtest_files(
    paths: Sequence[Path],
    platform: str | None,
    as_of: str | None,
    options: BacktestOptions,
    progress: Progress,
) -> Backtest:
    return backtest(_read(paths, platform, as_of, progress), options, progress)


def evaluate_files(
    service: Service,
    paths: Sequence[Path],
    platform: str | None,
    as_of: str | None,
    version: str | None,
    model: ModelName,
    progress: Progress,
) -> Evaluation:
    history = _read(paths, platform, as_of, progress)
    found = history.loans.layout.platform
    return evaluate(history, service.scorers.find(found, version), service.scorers.find(found), model)


def _read(paths: Sequence[Path], platform: str | None, as_of: str | None, progress: Progress) -> History:
    return read_history(paths, platform, None if as_of is None else parse_month(as_of), progress)
