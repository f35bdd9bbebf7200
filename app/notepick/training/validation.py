"""The validation report: how well probabilities did, allowing for loans that are still running.

`observed` is the share of a loan's lifetime default chance that falls inside its window. A group's lifetime
default rate is its mean probability times actual over expected defaults so far. When every term has
ended, `observed` is 1 and that is the plain share that defaulted.
"""

from typing import NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score

from notepick.loans.history import History
from notepick.loans.months import month_name
from notepick.numeric import Bools, Floats, Ints
from notepick.schemas.validation import CalibrationBin, GradeOperatingPoint, ModelValidation, OperatingPoint

ONE_SIDED_95 = 1.6448536269514722
_OPERATING_POINTS = 200
_MIN_LOANS = 30


class Forecasts(NamedTuple):
    probability: Floats
    observed: Floats
    defaulted: Bools  # inside the window

    def default_rate(self, rows: Ints | Bools | slice = slice(None)) -> tuple[float, float]:
        """Estimate the lifetime rate, and the number of finished loans that would measure it as well."""
        probability = self.probability[rows]
        loans = len(probability) * float(probability @ self.observed[rows] / probability.sum())
        return min(float(self.defaulted[rows].sum()) / loans, 1.0), loans


def observed_shares(default: Floats, window: Ints) -> Floats:
    """Find the share of each loan's monthly chances of default that falls inside its window."""
    return np.asarray(
        np.where(np.arange(default.shape[1]) < window[:, None], default, 0).sum(axis=1) / default.sum(axis=1)
    )


def lower_bound(share: float, count: float) -> float:
    """Compute Wilson's lower bound, one-sided at 95%."""
    z = ONE_SIDED_95
    spread = z * np.sqrt(share * (1 - share) / count + (z / count) ** 2 / 4)
    return float((share + z**2 / (2 * count) - spread) / (1 + z**2 / count))


def censored_auc(risk: Floats, history: History) -> float | None:
    """Estimate the chance that a defaulted loan ranks riskier than another observed about as long.

    Loans whose term has ended form one group, so for them this is the plain AUC.
    """
    outcomes = history.observed()
    groups = np.where(outcomes.window == history.loans.term_months, -1, outcomes.window // 3)
    won = pairs = 0.0
    for group in np.unique(groups):
        rows = (groups == group) & ~np.isnan(risk)
        defaulted = outcomes.defaulted[rows]
        if count := float(defaulted.sum()) * float((~defaulted).sum()):
            won, pairs = won + count * roc_auc_score(defaulted, risk[rows]), pairs + count
    return float(won / pairs) if pairs else None


def measure(history: History, probability: Floats, observed: Floats) -> ModelValidation:
    """Compare forecasts with outcomes. Every loan must have a window of a month or more."""
    loans, outcomes = history.loans, history.observed()
    forecasts, rate = Forecasts(probability, observed, outcomes.defaulted), loans.annual_rate
    order, ended = np.argsort(probability, kind="stable"), outcomes.window == loans.term_months
    ordered = probability[order]

    points: dict[float, OperatingPoint] = {}
    for size in np.linspace(0, len(order), _OPERATING_POINTS + 1).round().astype(int):
        if size >= min(_MIN_LOANS, len(order)):
            threshold = float(np.nextafter(ordered[size - 1], 1))
            rows = order[: np.searchsorted(ordered, threshold)]
            defaults, count = forecasts.default_rate(rows)
            # Loans that did better than forecast were lucky, and that is not promised again.
            defaults = max(defaults, float(probability[rows].mean()))
            bound = lower_bound(1 - defaults, count)
            points[threshold] = OperatingPoint(
                threshold=threshold,
                share_recommended=len(rows) / len(order),
                precision=1 - defaults,
                precision_lower_bound=bound,
                mean_rate=float(rate[rows].mean()),
            )

    grade = loans.role("sub_grade")
    grades = []
    for code in np.unique(grade[~np.isnan(grade)]):
        better = grade <= code
        precision = 1 - forecasts.default_rate(better)[0]
        grades.append(
            GradeOperatingPoint(
                grade=loans.layout.column("sub_grade").choices[int(code)],
                share_recommended=float(better.mean()),
                precision=precision,
                mean_rate=float(rate[better].mean()),
            )
        )

    return ModelValidation(
        trained_through=month_name(int(history.issued.max())),
        loans=len(order),
        default_rate=forecasts.default_rate()[0],
        mean_probability=float(probability.mean()),
        auc=censored_auc(probability, history) or 0.5,
        grade_auc=censored_auc(grade, history),
        brier=float(np.mean((probability - outcomes.defaulted)[ended] ** 2)) if ended.any() else None,
        calibration=[
            CalibrationBin(
                loans=len(rows),
                predicted=float(probability[rows].mean()),
                actual=forecasts.default_rate(rows)[0],
            )
            for rows in np.array_split(order, min(10, len(order)))
        ],
        cuts=list(points.values()),
        grades=grades,
        settings={},
    )
