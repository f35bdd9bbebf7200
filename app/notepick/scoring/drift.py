"""How far listings have moved from a bundle's training loans, by the population stability index."""

from collections.abc import Iterable

import numpy as np

from notepick.loans.columns import Loans
from notepick.numeric import Floats
from notepick.schemas.service import Shift, Verdict
from notepick.scoring.scorer import Scorer

FEWEST_LISTINGS = 100
MODERATE_PSI, MAJOR_PSI = 0.1, 0.25  # credit scoring's customary bounds


def measure_drift(scorer: Scorer, loans: Loans) -> tuple[Shift, list[Shift]]:
    """The score's shift, and the fields' with the largest first."""
    scores = scorer.assess(loans).default_probability if len(loans) else np.empty(0)
    shifts = {}
    for name, histogram in scorer.bundle.profile.items():
        if name == "default_probability":
            label, values = "default probability", scores
        else:
            label, values = loans.layout.by_name[name].label, loans[name]
        shifts[name] = shift(name, label, values, histogram.edges, histogram.shares)
    return shifts.pop("default_probability"), sorted(shifts.values(), key=lambda one: -(one.psi or 0))


def shift(field: str, label: str, values: Floats, edges: Floats, shares: Floats) -> Shift:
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


def worst(shifts: Iterable[Shift]) -> Verdict:
    order: list[Verdict] = ["too_few", "stable", "moderate", "major"]
    return max((one.verdict for one in shifts), key=order.index)
