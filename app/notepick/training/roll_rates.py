"""Learn the chance that a late loan never pays again from the late loans in a history.

A history is a snapshot, so no loan is seen to roll. But every default passes through each delinquency bucket,
so a bucket holds (defaults a month × its width in months) loans that will default: Little's law.
"""

import numpy as np

from notepick.loans.history import CHARGE_OFF_LAG, DEFAULTED, RUNNING, History
from notepick.loans.holdings import BUCKET_ENDS, ROLL_RATES, TYPICAL_DAYS_LATE, delinquency_bucket
from notepick.numeric import Floats, Ints

RECENT_MONTHS = 6  # over which the monthly default rate is measured
MIN_LATE_LOANS, MIN_RECENT_DEFAULTS = 50, 25
PRIOR_LOANS = 50  # the weight of ROLL_RATES in each bucket
MAX_ROLL_RATE = 0.98


def fit_roll_rates(history: History) -> list[float] | None:
    """Estimate a roll rate for each delinquency bucket, or None if too few loans are known to be late."""
    if history.days_late is None:
        return None
    running, age = history.status == RUNNING, history.as_of - history.issued
    late = running & (history.days_late > 0)
    snapshot = ~np.isnan(history.days_late)
    observed = history.observed()
    recent_months = observed.months - np.maximum(age - CHARGE_OFF_LAG - RECENT_MONTHS, 0)
    recent = snapshot & (recent_months > 0)
    if late.sum() < MIN_LATE_LOANS or (defaults := observed.defaulted[recent].sum()) < MIN_RECENT_DEFAULTS:
        return None
    # Each bucket's loans missed their instalment some months ago, when a growing book was smaller.
    ages = age[snapshot, None] - np.array(TYPICAL_DAYS_LATE[:-1]) // 30
    at_risk = (ages > 0) & (running[snapshot, None] | (history.end_age[snapshot, None] >= ages))
    monthly_defaults = defaults / recent_months[recent].sum() * at_risk.sum(axis=0)

    # A loan leaves the buckets when its platform calls it defaulted, which for a bankruptcy is early.
    lag, silent_months = history.loans.layout.charge_off_lag, age - history.last_payment_age
    early = snapshot & (history.status == DEFAULTED) & (silent_months < lag)
    widths = np.diff(np.minimum((0, *BUCKET_ENDS), 30 * lag - 15)) / 30
    in_bucket = _count(history.days_late[late])
    rolling = np.clip(monthly_defaults * widths - _count(30.0 * silent_months[early] - 30), 0, in_bucket)
    rates = (rolling + PRIOR_LOANS * np.array(ROLL_RATES[:-1])) / (in_bucket + PRIOR_LOANS)
    rising = np.maximum.accumulate([*rates, ROLL_RATES[-1]])
    return [round(float(rate), 4) for rate in np.minimum(rising, MAX_ROLL_RATE)]


def _count(days_late: Floats) -> Ints:
    """Count loans in each bucket that has an end."""
    return np.bincount(delinquency_bucket(days_late), minlength=len(ROLL_RATES))[:-1]
