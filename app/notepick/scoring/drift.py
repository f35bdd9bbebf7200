"""How far listings have moved from a bundle's training loans, by the population stability index."""

import numpy as np

from notepick.bundle.parts import Histogram
from notepick.loans.columns import NEVER, Column, Layout, Loans
from notepick.money import format_money
from notepick.numeric import Floats
from notepick.schemas.service import DriftReport, MonthlyDrift, MovedField, Shift, TypicalRisk, Verdict
from notepick.scoring.scorer import Scorer

FEWEST_LISTINGS = 100
MODERATE_PSI, MAJOR_PSI = 0.1, 0.25  # credit scoring's customary bounds
MOVED_FIELDS = 5

_SCORE = "default_probability"
_VERDICTS: list[Verdict] = ["too_few", "stable", "moderate", "major"]
_EVALUATE = "check the model on a newer history with `notepick evaluate`, which says whether to retrain it."
_ADVICE = {
    "riskier": f"Scores already allow for the risk that they see, so expect fewer recommendations. "
    f"Keep your bar where it is. Then {_EVALUATE}",
    "safer": f"Do not loosen your limits on this alone, since borrowers can change in ways that no field "
    f"shows. First {_EVALUATE}",
    "moved": f"The borrowers have changed all the same, so {_EVALUATE}",
    "unchanged": "Nothing needs doing.",
    "too_few": f"Score more listings. A comparison needs {FEWEST_LISTINGS}.",
}


def measure_drift(scorer: Scorer, loans: Loans) -> DriftReport:
    """Say whether listings are riskier than the training loans, and which fields have moved."""
    layout, profile = loans.layout, scorer.bundle.profile
    score, scores = _score_shift(scorer, loans)
    columns = [layout.by_name[name] for name in profile if name in layout.index]
    fields = [
        shift(c.name, c.label, loans[c.name], profile[c.name].edges, profile[c.name].shares) for c in columns
    ]
    fields.sort(key=lambda one: -(one.psi or 0))
    moved = [
        MovedField(
            field=one.field,
            label=one.label,
            verdict=one.verdict,
            text=_describe_move(layout, layout.by_name[one.field], loans[one.field], profile[one.field]),
        )
        for one in [one for one in fields if one.verdict in ("moderate", "major")][:MOVED_FIELDS]
    ]
    code, typical = "too_few", None
    summary = f"With {len(loans):,} recorded, there are too few listings to tell whether they are riskier."
    if score.psi is not None:
        code, typical = _compare_risk(scores, profile[_SCORE])
        comparison = "about as risky as" if code == "unchanged" else f"{code} than"
        summary = (
            f"The {len(loans):,} newest listings are {comparison} the loans that this version learnt from. "
            f"A typical chance of default is {typical.recent:.1%}, "
            f"against {typical.training:.1%} then."
        )
    return DriftReport(
        platform=layout.platform,
        version=scorer.bundle.version,
        summary=summary,
        advice=_ADVICE["moved" if code == "unchanged" and (moved or score.verdict != "stable") else code],
        code=code,
        typical_default_probability=typical,
        moved=moved,
        listings=len(loans),
        verdict=max((one.verdict for one in [score, *fields]), key=_VERDICTS.index),
        score=score,
        fields=fields,
    )


def measure_month(scorer: Scorer, month: str, loans: Loans) -> MonthlyDrift:
    """Measure the risk of the listings first seen in one month."""
    score, scores = _score_shift(scorer, loans)
    typical = float(np.median(scores))
    return MonthlyDrift(
        month=month, listings=len(loans), default_probability=typical, psi=score.psi, verdict=score.verdict
    )


def shift(field: str, label: str, values: Floats, edges: Floats, shares: Floats) -> Shift:
    """Compute the population stability index of values against a histogram, and judge it."""
    known = values[~np.isnan(values)]
    count = len(known)
    if count < FEWEST_LISTINGS:
        return Shift(field=field, label=label, known=count, psi=None, verdict="too_few")
    observed = np.bincount(np.searchsorted(edges, known, side="right"), minlength=len(shares)) / count
    # An empty bin would make the index infinite, so both sides count for at least half a listing.
    actual, expected = np.maximum(observed, 0.5 / count), np.maximum(shares, 0.5 / count)
    psi = float(np.sum((actual - expected) * np.log(actual / expected)))
    # With no drift, count × PSI is chi-squared: one release over fifty states passes 0.25 by chance alone.
    freedom = np.count_nonzero(shares) - 1
    if psi < MODERATE_PSI or count * psi < freedom + 4 * np.sqrt(2 * freedom):
        return Shift(field=field, label=label, known=count, psi=psi, verdict="stable")
    return Shift(
        field=field, label=label, known=count, psi=psi, verdict="moderate" if psi < MAJOR_PSI else "major"
    )


def _score_shift(scorer: Scorer, loans: Loans) -> tuple[Shift, Floats]:
    scores = scorer.assess(loans).default_probability if len(loans) else np.empty(0)
    training = scorer.bundle.profile[_SCORE]
    return shift(_SCORE, "default probability", scores, training.edges, training.shares), scores


def _compare_risk(scores: Floats, training: Histogram) -> tuple[str, TypicalRisk]:
    """Compare the medians. A change must be of a tenth, and pass a sign test at three standard errors."""
    median, share_below = _median(training)
    typical = TypicalRisk(training=median, recent=float(np.quantile(scores, share_below)))
    clear = abs(np.mean(scores < median) - share_below) > 1.5 / np.sqrt(len(scores))
    if clear and abs(typical.recent - median) > median / 10:
        return "riskier" if typical.recent > median else "safer", typical
    return "unchanged", typical


def _median(training: Histogram) -> tuple[float, float]:
    """Return the first edge with half of the loans below it, and their exact share."""
    below = np.cumsum(training.shares)[:-1]
    index = min(int(np.searchsorted(below, 0.495)), len(below) - 1)
    return float(training.edges[index]), float(below[index])


def _describe_move(layout: Layout, column: Column, values: Floats, training: Histogram) -> str:
    """Name the label, or the threshold, whose share of the loans changed most."""
    known = values[~np.isnan(values)]
    was = training.shares
    now = np.bincount(np.searchsorted(training.edges, known, side="right"), minlength=len(was)) / len(known)
    if column.kind == "category":
        index = int(np.argmax(np.abs(now - was)))
        group = _show(layout, column, index)
    else:
        was, now = 1 - np.cumsum(was)[:-1], 1 - np.cumsum(now)[:-1]
        index = int(np.argmax(np.abs(now - was)))
        edge = training.edges[index]
        if column.choices:
            group = (
                f"{_show(layout, column, int(edge) + 1)} to {_show(layout, column, len(column.choices) - 1)}"
            )
        elif column.label.startswith("months since"):  # where the highest value means never
            was, now = 1 - was, 1 - now
            group = "any at all" if edge > NEVER - 1 else f"at most {_show(layout, column, edge)}"
        else:
            group = f"above {_show(layout, column, edge)}"
    label = column.label[0].upper() + column.label[1:]
    return (
        f"{label}: {group} in {abs(was[index]):.0%} of the training loans, and in {abs(now[index]):.0%} now."
    )


def _show(layout: Layout, column: Column, value: float) -> str:
    if column.choices:
        return column.choices[min(int(value), len(column.choices) - 1)].replace("_", " ")
    if column.unit == "money":
        return format_money(value, layout.currency, cents=False)
    if column.unit in ("percent", "fraction"):
        return f"{round(value * (100 if column.unit == 'fraction' else 1), 1):g}%"
    return f"{round(value, 1):,g}" + (f" {column.unit}" if column.unit in ("months", "years") else "")
