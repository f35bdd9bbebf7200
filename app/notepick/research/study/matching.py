"""Each grade beside a model's loans of the same precision."""

from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from notepick.loans.columns import Role
from notepick.numeric import Bools
from notepick.research.report import Section, Table, new_figure
from notepick.research.study.grades import UNGRADED, grade_codes, grade_labels
from notepick.research.study.groups import GROUP_HEADER, Group, group, in_percent, line_style, percent
from notepick.research.study.split import CALIBRATED, Part, Split
from notepick.schemas.score import ModelName
from notepick.schemas.validation import OperatingPoint

_RATE_BAND_PERCENT = 3

Way = Literal[
    "alone",  # a grade against the model's safest loans
    "with better",  # likewise, with all better grades
    "in bands",  # a grade against the loans that follow those matched with the grade before
]


class Match(NamedTuple):
    """A grade's held-out loans, and a model's at the precision that the grade had in training."""

    label: str
    target: float
    platform: Bools
    beta: float  # at the model's last loan; NaN if it has none
    model: Bools


def band_edges(cuts: list[OperatingPoint], targets: list[float]) -> list[float]:
    """Thresholds from 0, such that each band is the longest whose out-of-fold precision meets its target.

    A band that cannot meet it is empty.
    """
    thresholds, shares, repaid = np.array(
        [
            (0, 0, 0),
            *((cut.threshold, cut.share_recommended, cut.share_recommended * cut.precision) for cut in cuts),
        ]
    ).T
    places = [0]
    for target in targets:
        start = places[-1]
        surplus = repaid[start:] - repaid[start] - target * (shares[start:] - shares[start])
        places.append(start + int(np.flatnonzero(surplus >= -1e-12)[-1]))
    return [float(thresholds[place]) for place in places]


def matches(split: Split, model: ModelName, role: Role, way: Way) -> list[Match]:
    labels, evidence = grade_labels(split.training, role), split.scorer.bundle.evidence.models[model]
    within = np.less_equal if way == "with better" else np.equal
    repaid, codes = ~split.training.defaulted, grade_codes(split.training, role)
    targets = [float(repaid[within(codes, code)].mean()) for code in labels.values()]
    if way == "in bands":
        bands = list(pairwise(band_edges(evidence.cuts, targets)))
    else:
        bands = [(0.0, band_edges(evidence.cuts, [target])[1]) for target in targets]
    risk, base = split.risks[model], evidence.default_rate
    return [
        Match(
            label,
            target,
            within(grade_codes(split.held, role), code),
            base * (1 - high) / (high * (1 - base)) if high > low else np.nan,
            (risk >= low) & (risk < high),
        )
        for (label, code), target, (low, high) in zip(labels.items(), targets, bands, strict=True)
    ]


def equal_precision_section(split: Split) -> Section:
    heading, held = "Against the grades, at equal precision", split.held
    if not split.graded:
        return Section(heading, UNGRADED)
    by_grade = matches(split, "mlr", "grade", "in bands")
    alone = matches(split, "mlr", "sub_grade", "alone")
    tables = [_beside(held, "Each grade, and the next band of mlr's ranking (the paper's table 7)", by_grade)]
    best = [match for match in alone[:5] if match.target > 1 - split.training.defaulted.mean()]
    tables.append(_beside(held, "The best sub-grades, and mlr's safest loans (the paper's table 8)", best))
    tables.append(_breakdown(held, [alone[0], *by_grade[:1]]))
    together = {model: matches(split, model, "sub_grade", "with better") for model in CALIBRATED}
    curves = {"grades": [group(held, match.platform) for match in together["mlr"]]}
    curves |= {model: [group(held, match.model) for match in found] for model, found in together.items()}
    header = ["Down to", "Target"]
    header += [f"{name}: {figure}" for name in curves for figure in ("share", "precision", "interest")]
    rows = [
        [match.label, percent(match.target)]
        + [percent(figure) for one in groups for figure in (one.share, one.precision, one.annual_rate)]
        for match, *groups in zip(together["mlr"], *curves.values(), strict=True)
    ]
    tables.append(Table("Each sub-grade together with all better ones", header, rows))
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
        tables,
        [_plot(curves)],
    )


def _beside(held: Part, caption: str, found: list[Match]) -> Table:
    rows = []
    for label, target, platform, beta, model in found:
        beta_cell = "–" if np.isnan(beta) else f"{beta:.2f}"
        rows.append([f"Grade {label}", "", "", *group(held, platform).cells])
        rows.append([f"mlr at {label}'s", percent(target), beta_cell, *group(held, model).cells])
    return Table(caption, ["Loans", "Target", "β", *GROUP_HEADER], rows)


def _breakdown(held: Part, found: list[Match]) -> Table:
    bands = np.round(100 * held.history.loans.annual_rate, 6) // _RATE_BAND_PERCENT * _RATE_BAND_PERCENT
    rows = []
    for label, chosen in {match.label: match.model for match in found}.items():
        for band in np.unique(bands[chosen]):
            one = group(held, chosen & (bands == band))
            rates = f"{band:.0f}% to under {band + _RATE_BAND_PERCENT:.0f}%"
            rows.append([f"mlr at {label}'s", rates, f"{one.loans:,}", *one.cells[1:]])
    header = ["Group", "Interest band", "Loans", *GROUP_HEADER[1:]]
    return Table("Inside the best groups (the paper's table 9)", header, rows)


def _plot(curves: dict[str, list[Group]]) -> Figure:
    figures = {"share": "share of loans", "annual_rate": "interest rate"}
    if not np.isnan(curves["grades"][-1].annual_return):
        figures["annual_return"] = "realised return"
    figure, panels = new_figure(len(figures))
    for axes, (field, label) in zip(panels, figures.items(), strict=True):
        for name, groups in curves.items():
            values = [getattr(one, field) for one in groups]
            axes.plot([one.precision for one in groups], values, marker=".", **line_style(name))
        in_percent(axes.xaxis, "held-out precision")
        in_percent(axes.yaxis, label)
    panels[0].legend(frameon=False)
    return figure
