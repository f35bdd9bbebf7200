"""Back-testing and evaluating. The server never imports this module."""

from collections.abc import Sequence
from pathlib import Path

from notepick.progress import Progress
from notepick.research.backtest.run import backtest
from notepick.research.evaluation import evaluate
from notepick.schemas.research import Backtest, BacktestOptions, Evaluation
from notepick.schemas.score import ModelName
from notepick.services.histories import read_files
from notepick.services.service import Service


def backtest_files(
    paths: Sequence[Path],
    platform: str | None,
    as_of: str | None,
    options: BacktestOptions,
    progress: Progress,
) -> Backtest:
    return backtest(read_files(paths, platform, as_of, progress), options, progress)


def evaluate_files(
    service: Service,
    paths: Sequence[Path],
    platform: str | None,
    as_of: str | None,
    version: str | None,
    model: ModelName,
    progress: Progress,
) -> Evaluation:
    history = read_files(paths, platform, as_of, progress)
    found = history.loans.layout.platform
    return evaluate(history, service.scorers.find(found, version), service.scorers.find(found), model)
