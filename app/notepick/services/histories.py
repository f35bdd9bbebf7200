"""Reading history files, and training, evaluating and back-testing on them.

The server never imports this module, and each use imports only the libraries that it needs.
"""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path

from notepick.bundle.parts import Bundle
from notepick.ingest import read_history
from notepick.ingest.consistency import check_payments, check_statuses, note_empty_features
from notepick.ingest.tapes import common_labels
from notepick.loans.columns import Layout
from notepick.loans.history import History
from notepick.loans.months import parse_month
from notepick.platforms import Platform, added_platform, platform_of
from notepick.platforms.columns import open_categories
from notepick.platforms.loading import read_definition, with_labels
from notepick.progress import Progress
from notepick.schemas.research import Backtest, BacktestOptions, Evaluation
from notepick.schemas.score import ModelName
from notepick.scoring.scorer import Scorer
from notepick.services.service import Service
from notepick.services.versions import active_versions
from notepick.settings import Settings


def read_files(
    paths: Sequence[Path],
    platform: str | None,
    as_of: str | None,
    progress: Progress,
    platforms: Mapping[str, Platform],
    outcomes: Sequence[Path] | None = None,
) -> History:
    """Read histories. An added platform's are checked against its definition, and give it their labels."""
    month = None if as_of is None else parse_month(as_of)
    history = read_history(paths, platform, month, progress, platforms, outcomes or ())
    if not (text := history.loans.layout.definition):
        return history
    status = platform_of(history.loans.layout).status
    columns = open_categories(read_definition(text)) | ({status.name: (*status.names,)} if status else {})
    labels = common_labels([*paths, *(outcomes or ())], columns)
    if status:
        check_statuses(labels.pop(status.name, ()), status)
    check_payments(history)
    if (completed := with_labels(text, labels)) != text:
        history = read_history(paths, added_platform(completed), month, progress, platforms, outcomes or ())
    return note_empty_features(history)


def train_with_holdout(
    service: Service, history: History, months: int, seed: int, progress: Progress
) -> tuple[Bundle, Evaluation]:
    """Train a version without the newest months, and evaluate it on them. Nothing is stored."""
    from notepick.research.evaluation import evaluate, split_holdout
    from notepick.training.pipeline import train

    training, held = split_holdout(history, months)
    bundle = train(training, date.today(), seed, progress=progress)
    return bundle, evaluate(held, Scorer(bundle), _active(service, history.loans.layout))


def evaluate_version(
    service: Service, history: History, version: str | None, model: ModelName, against: str | None = None
) -> Evaluation:
    """Measure a version, by default the active one, beside `against` or else the active one."""
    from notepick.research.evaluation import evaluate

    layout = history.loans.layout
    other = service.scorers.find(layout, against) if against else None
    return evaluate(history, service.scorers.find(layout, version), _active(service, layout), model, other)


def backtest_history(
    settings: Settings, history: History, options: BacktestOptions, progress: Progress
) -> Backtest:
    """Run a back-test, keeping its models and the count of strategies tried in Notepick's home folder."""
    from notepick.research.backtest.run import backtest

    return backtest(history, options, progress, settings.home / "backtests")


def _active(service: Service, layout: Layout) -> Scorer | None:
    return service.scorers.find(layout) if layout.platform in active_versions(service.database) else None
