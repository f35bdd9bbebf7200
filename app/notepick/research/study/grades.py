"""The platform's grades, and each beside `mlr`'s loans of the same precision."""

from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold

from notepick.loans.columns import Role
from notepick.numeric import Bools, Floats
from notepick.research.report import Section, new_figure, percent_axis
from notepick.research.study.classifiers import Study, fit_mlr
from notepick.research.study.data import Sample
from notepick.research.tables import Table

UNGRADED = "Too few of this history's loans have a grade for this experiment."
_RATE_BAND_PERCENT = 3
_FEWEST_IN_BAND = 30

Matching = Literal[
    "alone",  # a grade against the model's safest loans
    "with better",  # likewise, with all better grades
    "in bands",  # a grade against the loans that follow those matched with the grade before
]


class Match(NamedTuple):
    """A grade's held-out loans, and `mlr`'s at the precision that the grade had in training."""

    label: str
    target: float
    platform: Bools
    beta: float  # at the model's last loan; NaN if it has none
    model: Bools


def outcomes(sample: Sample, role: Role) -> pd.DataFrame:
    """Tabulate each loan's grade, as an ordered category, with its rate and outcome."""
    loans = sample.history.loans
    codes = np.nan_to_num(loans.role(role), nan=-1).astype(int)
    grade = pd.Categorical.from_codes(codes, loans.layout.column(role).choices, ordered=True)
    return pd.DataFrame({"Grade": grade, "defaulted": sample.defaulted, "rate": loans.annual_rate})


def grades_section(study: Study) -> Section:
    heading = "Default and interest rate by grade"
    if not study.graded:
        return Section(heading, UNGRADED)
    loans = pd.concat([outcomes(study.training, "grade"), outcomes(study.held, "grade")])
    figures = {
        "Loans": ("rate", "size"),
        "Defaults": ("defaulted", "sum"),
        "Default rate": ("defaulted", "mean"),
        "Interest rate": ("rate", "mean"),
    }
    grades, overall = (part.groupby("Grade").agg(**figures) for part in (loans, loans.assign(Grade="All")))
    figure, (axes,) = new_figure()
    grades[["Interest rate", "Default rate"]].plot.bar(ax=axes, rot=0)
    percent_axis(axes.yaxis, "interest a year; defaults over the term")
    table = Table("By grade (the paper's table 1)", pd.concat([grades, overall]).reset_index())
    return Section(
        heading, "Training and held-out loans together, since nothing is fitted.", [table], [figure]
    )


def band_edges(scores: Floats, repaid: Bools, targets: list[float]) -> list[float]:
    """Find thresholds such that each band of scores is the longest whose precision meets its target.

    A band that cannot meet it is empty.
    """
    order, ends = np.argsort(scores, kind="stable"), [0]
    for target in targets:
        surplus = np.cumsum(repaid[order[ends[-1] :]] - target)
        length = np.flatnonzero(surplus >= -1e-9).max(initial=-1) + 1
        ends.append(ends[-1] + length * (length >= _FEWEST_IN_BAND))
    return [float(scores[order[end - 1]]) if end else -np.inf for end in ends]


def out_of_fold(sample: Sample) -> Floats:
    """Score each loan with an `mlr` fitted on others."""
    x, y, folds = sample.x, sample.defaulted, KFold(5).split(sample.x)
    return np.concatenate([fit_mlr(x[fit], y[fit]).decision_function(x[rows]) for fit, rows in folds])


def matches(study: Study, scores: Floats, role: Role, matching: Matching) -> list[Match]:
    """Match each grade, by the training loans' out-of-fold `scores`."""
    grade, held_grade = (outcomes(sample, role).Grade for sample in (study.training, study.held))
    within = pd.Series.le if matching == "with better" else pd.Series.eq
    labels, repaid = grade.drop_duplicates().dropna().sort_values().tolist(), ~study.training.defaulted
    targets = [float(repaid[within(grade, label)].mean()) for label in labels]
    if matching == "in bands":
        bands = list(pairwise(band_edges(scores, repaid, targets)))
    else:
        bands = [(-np.inf, band_edges(scores, repaid, [target])[1]) for target in targets]
    found = []
    for label, target, (low, high) in zip(labels, targets, bands, strict=True):
        beta, chosen = np.exp(-high) if high > low else np.nan, (study.mlr > low) & (study.mlr <= high)
        found.append(Match(label, target, within(held_grade, label).to_numpy(), beta, chosen))
    return found


def equal_precision_section(study: Study) -> Section:
    heading, held = "Against the grades, at equal precision", study.held
    if not study.graded:
        return Section(heading, UNGRADED)
    scores = out_of_fold(study.training)
    by_grade = matches(study, scores, "grade", "in bands")
    alone = matches(study, scores, "sub_grade", "alone")
    best = [match for match in alone[:5] if match.target > 1 - study.training.defaulted.mean()]
    together = _beside(held, matches(study, scores, "sub_grade", "with better"))
    tables = {
        "Each grade, and the next band of mlr's ranking (the paper's table 7)": _beside(held, by_grade),
        "The best sub-grades, and mlr's safest loans (the paper's table 8)": _beside(held, best),
        "Inside the best groups (the paper's table 9)": _by_rate(held, [alone[0], by_grade[0]]),
        "Each sub-grade together with all better ones": together,
    }
    columns = together[["Share of loans", "Interest rate", "Realised return"]].dropna(axis=1, how="all")
    figure, panels = new_figure(columns.shape[1])
    for axes, name in zip(panels, columns, strict=True):
        axes.plot("Precision", name, ".--", data=together[::2], label="grades")
        axes.plot("Precision", name, ".-", data=together[1::2], label="mlr")
        percent_axis(axes.xaxis, "held-out precision")
        percent_axis(axes.yaxis, name.lower())
    panels[0].legend(frameon=False)
    return Section(
        heading,
        "A grade's target is the precision that it had among the training loans. The model's loans are taken "
        "safest first for as long as their out-of-fold precision on the training loans meets that target. "
        "Everything else is measured on the held-out loans, so a precision can miss its target.\n\n"
        "A grade worse than the average can only be matched by a band from further down the ranking. Each "
        "band starts where the last ended, so a long one can leave the next empty. β is that of a group's "
        "riskiest loan. The plots and the last table take each sub-grade with all better ones, as an "
        "investor would, and are the fairest comparison.\n\n"
        "Precision belongs to a whole group. Its high-interest part can be less safe than the rest, and a "
        "higher rate is not always a higher return.",
        [Table(caption, frame, {"β": ".2f"}) for caption, frame in tables.items()],
        [figure],
    )


def _beside(held: Sample, found: list[Match]) -> pd.DataFrame:
    rows = []
    for label, target, platform, beta, model in found:
        rows.append({"Loans": f"Grade {label}", "Target": None, "β": None, **held.summary(platform)})
        rows.append({"Loans": f"mlr at {label}'s", "Target": target, "β": beta, **held.summary(model)})
    return pd.DataFrame(rows)


def _by_rate(held: Sample, found: list[Match]) -> pd.DataFrame:
    bands = np.round(100 * held.history.loans.annual_rate, 6) // _RATE_BAND_PERCENT * _RATE_BAND_PERCENT
    figures = ("Loans", "Precision", "95% interval", "Interest rate", "Realised return")
    return pd.DataFrame(
        {"Group": f"mlr at {label}'s", "Interest band": f"{band:g}% to under {band + _RATE_BAND_PERCENT:g}%"}
        | held.summary(chosen & (bands == band), *figures)
        for label, chosen in {match.label: match.model for match in found}.items()
        for band in np.unique(bands[chosen])
    )
