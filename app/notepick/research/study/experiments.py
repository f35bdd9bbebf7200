"""Every experiment, in the papers' order."""

from datetime import date

from notepick.loans.history import History
from notepick.loans.months import month_name
from notepick.progress import Progress
from notepick.research.report import Section
from notepick.research.study import classifiers, comparison, grades, logistic, selection, words
from notepick.research.study.classifiers import Study
from notepick.research.study.data import encode, split_history
from notepick.scoring.scorer import Scorer
from notepick.training.pipeline import train

EXPERIMENTS = {
    "Tabulating grades": grades.grades_section,
    "Selecting features": selection.selection_section,
    "Drawing the learning curve": logistic.learning_section,
    "Sweeping β": logistic.beta_section,
    "Tuning the exact SVM": classifiers.svm_section,
    "Tuning the forest": classifiers.forest_section,
    "Ranking words": words.ranks_section,
    "Projecting on a plane": logistic.plane_section,
    "Comparing models": comparison.models_section,
    "Comparing with grades": grades.equal_precision_section,
    "Timing words": words.months_section,
}


def run_study(history: History, today: date, seed: int, progress: Progress) -> list[Section]:
    """Run every experiment. The same history and seed give the same sections."""
    training, held, notes = split_history(history, seed)
    served = Scorer(train(training, today, seed, models=("blend",), progress=progress))
    study = Study(*encode(training, held), served.assess(held.loans).default_probability, seed)
    sections = [_method(study, history, notes)]
    for step, experiment in EXPERIMENTS.items():
        progress(step, 0, 1)
        sections.append(experiment(study))
        progress(step, 1, 1)
    return sections


def _method(study: Study, history: History, notes: list[str]) -> Section:
    training, held = study.training, study.held
    issued = [*training.history.issued.tolist(), *held.history.issued.tolist()]
    sources = [
        f"{source.name} gave {source.used:,} loans, with statuses as of {source.as_of}."
        + "".join(f" Left out, {why}: {count:,}." for why, count in source.left_out.items())
        for source in history.sources
    ]
    if held.flows is None:
        sources.append("Some loans' payments are unknown or unfinished, so no realised return is given.")
    paragraphs = [
        "This repeats the experiments of Tsai, Ramiah and Singh's “Peer Lending Risk Predictor” (the "
        "paper), and the word effects of Robson and Lucas's “Lending Club Loan Portfolio Optimization” (the "
        "portfolio paper). Its models are the paper's own, without the constraints of those that are served.",
        f"It uses {len(issued):,} loans whose term had ended, issued from {month_name(min(issued))} to "
        f"{month_name(max(issued))}. Every fit and choice is made on a random {len(training.x):,} (seed "
        f"{study.seed}). Results are for the other {len(held.x):,} unless they say otherwise; "
        f"{1 - held.defaulted.mean():.1%} of those were repaid.",
        " ".join([*sources, *notes]),
        "Precision is the share of a group that was repaid, and recall the share of all repaid loans that "
        "are in it. Realised return is the yearly IRR of equal notes in its loans, after fees.",
        "A random split lets a model learn from the same years that it is tested on, which no investor can. "
        "For what could have been earned at the time, run notepick backtest.",
    ]
    return Section("Loans and method", "\n\n".join(filter(None, paragraphs)))
