"""Reading history files, and evaluating a stored version on them. The server never imports this module."""

from collections.abc import Sequence
from pathlib import Path

from notepick.ingest import read_history
from notepick.loans.history import History
from notepick.loans.months import parse_month
from notepick.progress import Progress
from notepick.schemas.research import Evaluation
from notepick.schemas.score import ModelName
from notepick.services.service import Service


def read_files(paths: Sequence[Path], platform: str | None, as_of: str | None, progress: Progress) -> History:
    return read_history(paths, platform, None if as_of is None else parse_month(as_of), progress)


def evaluate_version(service: Service, history: History, version: str | None, model: ModelName) -> Evaluation:
    """Measure a version, by default the active one, beside the active one."""
    from notepick.research.evaluation import evaluate  # which training need not wait for

    platform = history.loans.layout.platform
    return evaluate(history, service.scorers.find(platform, version), service.scorers.find(platform), model)
