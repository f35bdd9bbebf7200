"""What became of a group of loans, and its figures as a table's cells."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axis import Axis
from scipy.stats import binomtest

from notepick.loans.returns import annual_irr
from notepick.numeric import Bools, Ints
from notepick.research.report import COLOURS, INK
from notepick.research.study.split import Part


class Group(NamedTuple):
    """Figures are NaN for an empty group. `low` and `high` are Wilson's 95% interval of the precision."""

    loans: int
    share: float = 0.0
    precision: float = np.nan
    low: float = np.nan
    high: float = np.nan
    recall: float = 0.0  # the share of all repaid loans that are in the group
    annual_rate: float = np.nan
    annual_return: float = np.nan

    @property
    def precision_cell(self) -> str:
        return f"{self.precision:.1%} ({100 * self.low:.1f}–{100 * self.high:.1f})" if self.loans else "–"

    @property
    def cells(self) -> list[str]:
        """Under `GROUP_HEADER`."""
        return [
            percent(self.share),
            self.precision_cell,
            *map(percent, (self.annual_rate, self.annual_return)),
        ]


GROUP_HEADER = ("Share of loans", "Precision (95% interval)", "Interest rate", "Realised return")


def group(part: Part, rows: Ints | Bools) -> Group:
    repaid = ~part.defaulted[rows]
    if not len(repaid):
        return Group(0)
    low, high = binomtest(int(repaid.sum()), len(repaid)).proportion_ci(method="wilson")
    flows = part.flows
    return Group(
        loans=len(repaid),
        share=len(repaid) / len(part),
        precision=float(repaid.mean()),
        low=low,
        high=high,
        recall=float(repaid.sum() / (~part.defaulted).sum()),
        annual_rate=float(part.history.loans.annual_rate[rows].mean()),
        annual_return=np.nan if flows is None else float(annual_irr(flows[rows].mean(axis=0)[None])[0]),
    )


def percent(fraction: float) -> str:
    return "–" if np.isnan(fraction) else f"{fraction:.1%}"


def line_style(name: str) -> dict[str, Any]:
    """A model has one colour in every plot; what it is compared with is dashed."""
    colours = dict(zip(("mlr", "blend", "svm", "rf", "nb"), COLOURS, strict=False))
    return {"label": name, "color": colours.get(name, INK), "linestyle": "-" if name in colours else "--"}


def in_percent(axis: Axis, label: str) -> None:
    axis.set_major_formatter(lambda fraction, _: f"{100 * fraction:.3g}%")
    axis.set_label_text(label)
