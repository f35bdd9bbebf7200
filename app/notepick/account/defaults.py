"""Defaults so far, against those that were forecast to have shown by now."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from notepick.loans.cashflows import Outcomes
from notepick.loans.history import CHARGE_OFF_LAG
from notepick.loans.holdings import DEFAULTED, SOLD, Holdings
from notepick.numeric import Bools, Floats, Ints
from notepick.schemas.account import Defaults, Verdict

CONFIDENCE = 0.9
FEWEST_EXPECTED = 5
"""With fewer defaults expected, seeing none is no surprise, so agreement would prove nothing."""

_VERDICTS: dict[Verdict, str] = {
    "higher": "Defaults were higher than forecast",
    "lower": "Defaults were lower than forecast",
    "as_forecast": "Defaults were in line with the forecast",
    "too_early": "It is too early to judge the forecast",
}


def chances_by_now(holdings: Holdings, at_issue: Outcomes, recorded_pd: Floats) -> Floats:
    """Compute the chance, as forecast at its purchase, that each note would show as defaulted by now.

    Where a lifetime default probability was recorded at purchase, today's model gives only the timing.
    """
    last = np.where(holdings.status == SOLD, holdings.paid_to, holdings.as_of) - holdings.issued
    first = holdings.bought - holdings.issued
    # A default is dated by its first missed instalment, and shows some months after the last one paid.
    # A platform that calls defaults sooner shows them little sooner: Bondora's first come at age five too.
    lag = max(CHARGE_OFF_LAG, holdings.loans.layout.charge_off_lag)
    by_now = _total_between(at_issue.default, first, last + 1 - lag)
    if (resold := np.flatnonzero(first)).size:
        ended = _total_between(at_issue.default[resold] + at_issue.payoff[resold], 0 * resold, first[resold])
        by_now[resold] /= np.maximum(1 - ended, 1e-12)
    scale = np.where(np.isnan(recorded_pd), 1, recorded_pd / at_issue.default.sum(axis=1))
    return np.asarray(np.minimum(by_now * scale, 1))


def lacks_closed_notes(holdings: Holdings, at_issue: Outcomes) -> bool:
    """Tell whether the closed notes were filtered out of a file, which would flatter its record."""
    if not holdings.is_open.all():
        return False
    first, last = holdings.bought - holdings.issued, holdings.as_of - holdings.issued
    return bool(_total_between(at_issue.payoff, first, last - 1).sum() >= 20)


def compare_defaults(holdings: Holdings, chances: Floats, notes: Bools, representative: bool) -> Defaults:
    """Judge the defaults among `notes` against the range that luck alone would give."""
    actual, expected = int(np.sum(holdings.status[notes] == DEFAULTED)), float(chances[notes].sum())
    # Notes in one loan default together. A note without a loan's id stands alone.
    loan, distinct = pd.factorize(np.array(holdings.loans.ids, dtype=object)[notes])
    loan = np.where(loan < 0, len(distinct) + np.arange(len(loan)), loan)
    low, high = count_interval(chances[notes], np.bincount(loan)[loan])
    verdict: Verdict = "as_forecast"
    if actual > high:
        verdict = "higher"
    elif expected < FEWEST_EXPECTED:
        verdict = "too_early"
    elif actual < low:
        verdict = "lower"
    message = (
        f"{_VERDICTS[verdict]}: {actual:,} so far against {expected:,.1f} expected, "
        f"where luck alone would give {low:,} to {high:,}."
    )
    if not representative:
        verdict, message = "unknown", "The forecast cannot be judged from a file of open notes only."
    return Defaults(
        notes=len(loan),
        actual=actual,
        expected=round(expected, 2),
        low=low,
        high=high,
        verdict=verdict,
        message=message,
    )


def count_interval(chances: Floats, notes_in_loan: Ints) -> tuple[int, int]:
    """Find the central interval of the number of defaulted notes, by the Cornish-Fisher expansion."""
    variances = notes_in_loan * chances * (1 - chances)
    variance, z = variances.sum(), ndtri((1 + CONFIDENCE) / 2)
    if variance == 0:
        return round(chances.sum()), round(chances.sum())
    centre = chances.sum() + (z**2 - 1) / 6 * variances @ (notes_in_loan * (1 - 2 * chances)) / variance
    low, high = np.clip(np.rint(centre + np.array([-z, z]) * np.sqrt(variance)), 0, len(chances))
    return int(low), int(high)


def _total_between(chances: Floats, first_age: Ints, last_age: Ints) -> Floats:
    """Add up each row's chances at ages after `first_age`, up to `last_age`."""
    months = np.arange(chances.shape[1])
    return np.asarray(
        chances.sum(axis=1, where=(months >= first_age[:, None]) & (months < last_age[:, None]))
    )
