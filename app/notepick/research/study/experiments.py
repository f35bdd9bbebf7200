"""Every experiment, in the papers' order."""

from datetime import date

from notepick.loans.history import History
from notepick.loans.months import month_name
from notepick.progress import Progress
from notepick.research.report import Section
from notepick.research.study import grades, logistic, machines, matching, models, selection, words
from notepick.research.study.split import Split, prepare

EXPERIMENTS = {
    "Tabulating grades": grades.grades_section,
    "Selecting features": selection.selection_section,
    "Drawing the learning curve": logistic.learning_section,
    "Sweeping β": logistic.beta_section,
    "Tuning the exact SVM": machines.svm_section,
    "Tuning the forest": machines.forest_section,
    "Ranking words": words.ranks_section,
    "Projecting on a plane": logistic.plane_section,
    "Comparing models": models.models_section,
    "Comparing with grades": matching.equal_precision_section,
    "Timing words": words.months_section,
}


def run_study(history: History, today: date, seed: int, progress: Progress) -> list[Section]:
    """The same history and seed give the same sections."""
    split = prepare(history, today, seed, progress)
    sections = [_method(split, history)]
    for step, experiment in EXPERIMENTS.items():
        progress(step, 0, 1)
        sections.append(experiment(split))
        progress(step, 1, 1)
    return sections


def _method(split: Split, history: History) -> Section:
    training, held = split.training, split.held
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
        "portfolio paper), with the code that trains and serves Notepick's models.",
        f"It uses {len(issued):,} loans whose term had ended, issued from {month_name(min(issued))} to "
        f"{month_name(max(issued))}. Every fit and choice is made on a random {len(training):,} (seed "
        f"{split.seed}). Results are for the other {len(held):,} unless they say otherwise; "
        f"{1 - held.defaulted.mean():.1%} of those were repaid.",
        " ".join([*sources, *split.notes]),
        "Precision is the share of a group that was repaid, and recall the share of all repaid loans that "
        "are in it. Realised return is the yearly IRR of equal notes in its loans, after fees.",
        "A random split lets a model learn from the same years that it is tested on, which no investor can. "
        "For what could have been earned at the time, run notepick backtest.",
    ]
    return Section("Loans and method", "\n\n".join(filter(None, paragraphs)))
