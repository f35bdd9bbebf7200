"""The platform's grades, and what became of each."""

import numpy as np

from notepick.loans.columns import Role
from notepick.numeric import Floats
from notepick.research.report import Section, Table, new_figure
from notepick.research.study.groups import in_percent, percent
from notepick.research.study.split import Part, Split

UNGRADED = "Too few of this history's loans have a grade for this experiment."


def grade_codes(part: Part, role: Role) -> Floats:
    return part.history.loans.role(role)


def grade_labels(part: Part, role: Role) -> dict[str, int]:
    """The grades that some loan has, best first."""
    codes, choices = grade_codes(part, role), part.history.loans.layout.column(role).choices
    return {choices[int(code)]: int(code) for code in np.unique(codes[~np.isnan(codes)])}


def grades_section(split: Split) -> Section:
    heading, parts = "Default and interest rate by grade", (split.training, split.held)
    labels = grade_labels(split.training, "grade")
    if not labels:
        return Section(heading, UNGRADED)
    codes = np.concatenate([grade_codes(part, "grade") for part in parts])
    defaulted = np.concatenate([part.defaulted for part in parts])
    rate = np.concatenate([part.history.loans.annual_rate for part in parts])
    groups = {label: codes == code for label, code in labels.items()}
    figure, (axes,) = new_figure()
    for shift, values, name in (
        (-0.2, rate, "interest rate, a year"),
        (0.2, defaulted, "defaulted, over the term"),
    ):
        heights = [values[rows].mean() for rows in groups.values()]
        bars = axes.bar(np.arange(len(groups)) + shift, heights, 0.4, label=name)
        axes.bar_label(bars, fmt="{:.1%}", size=8)
    axes.set_xticks(range(len(groups)), list(groups))
    axes.set_xlabel("grade")
    axes.grid(axis="x", visible=False)
    axes.legend(frameon=False, loc="upper left")
    in_percent(axes.yaxis, "")
    lines = [
        [
            label,
            f"{rows.sum():,}",
            f"{defaulted[rows].sum():,}",
            *(percent(v[rows].mean()) for v in (defaulted, rate)),
        ]
        for label, rows in (groups | {"All": np.ones(len(codes), dtype=bool)}).items()
    ]
    header = ["Grade", "Loans", "Defaults", "Default rate", "Interest rate"]
    text = "Training and held-out loans together, since nothing is fitted."
    return Section(heading, text, [Table("By grade (the paper's table 1)", header, lines)], [figure])
