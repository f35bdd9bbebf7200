"""Histories give lifetime totals. From them: when each loan ended, and the month of the file's statuses."""

from typing import NamedTuple

import numpy as np

from notepick.loans.cashflows import instalment
from notepick.loans.history import CHARGE_OFF_LAG, DEFAULTED, REPAID, RUNNING
from notepick.numeric import Floats, Ints, compiled
from notepick.platforms.platform import CHARGED_OFF, CURRENT, LATE, PAID, Payments


class Endings(NamedTuple):
    """The fields of `History` that bear the same names."""

    status: Ints
    end_age: Ints
    last_payment_age: Ints
    received: Floats
    recovered: Floats


def status_month(payments: Payments, annual_rate: Floats, term: Ints) -> int:
    """No file states it. Most current loans paid in that month; failing those, it is the latest date."""
    paid_through = payments.issued + instalments_covered(payments.paid, annual_rate, term)
    last_paid = np.where(np.isnan(payments.last_paid), paid_through, payments.last_paid)
    current = last_paid[(payments.standing == CURRENT) & ~np.isnan(last_paid)]
    seen = np.fmax(payments.seen, payments.last_paid)
    seen = seen[~np.isnan(seen)]
    if len(current) >= 10 or (len(current) and not len(seen)):
        latest = np.quantile(current, 0.6, method="lower")
    elif len(seen):
        latest = np.quantile(seen, 0.9999, method="higher")
    elif np.isin(payments.standing, (CURRENT, LATE)).any():
        latest = payments.issued.max()
    else:
        latest = (payments.issued + term).max() + CHARGE_OFF_LAG
    return int(max(latest, payments.issued.max()))


def endings(payments: Payments, annual_rate: Floats, term: Ints, as_of: int) -> Endings:
    age = as_of - payments.issued
    covered = instalments_covered(payments.paid, annual_rate, term)
    dated = np.maximum(payments.last_paid - payments.issued, 0)
    last_age = np.where(np.isnan(dated), np.minimum(covered, np.maximum(age, 0)), dated)

    # A charge-off is overdue once a late loan has been silent for as long as one takes.
    silent = (payments.standing == LATE) & (age - last_age >= CHARGE_OFF_LAG)
    defaulted, repaid = (payments.standing == CHARGED_OFF) | silent, payments.standing == PAID
    # With neither a date nor a total, a default is put midway through the months that it could fall in.
    default_last = np.where(np.isnan(last_age), np.clip(age - CHARGE_OFF_LAG, 0, term) // 2, last_age)
    default_end = np.fmin(default_last, covered) + 1

    inferred = np.minimum(payoff_age(payments.interest, annual_rate, term), age)
    payoff = np.maximum(np.where(np.isnan(dated), inferred, dated), 1)
    untimed = np.isnan(payoff)

    def by_status(on_default: Floats | int, on_payoff: Floats | int, running: float) -> Floats:
        return np.select([defaulted, repaid], [on_default, on_payoff], running)

    end_age = np.minimum(by_status(default_end, np.where(untimed, term, payoff), 0), term)
    last_payment_age = by_status(default_last, np.where(untimed, 0, payoff), 0)
    return Endings(
        status=by_status(DEFAULTED, REPAID, RUNNING).astype(np.int64),
        end_age=end_age.astype(np.int64),
        last_payment_age=last_payment_age.astype(np.int64),
        received=by_status(payments.paid, payments.paid, np.nan),
        recovered=by_status(payments.recovered, 0, np.nan),
    )


@compiled
def instalments_covered(paid: Floats, annual_rate: Floats, term: Ints) -> Floats:
    """Whole instalments, allowing for their rounding to the cent and for a short first month."""
    covered = np.empty(len(paid))
    for loan in range(len(paid)):
        covered[loan] = np.floor(paid[loan] / instalment(annual_rate[loan], term[loan]) + 0.1)
    return covered


@compiled
def payoff_age(interest: Floats, annual_rate: Floats, term: Ints) -> Floats:
    """The month in which the scheduled interest reaches what was paid; NaN if that is unknown."""
    ages = np.full(len(interest), np.nan)
    for loan in np.flatnonzero(~np.isnan(interest)):
        rate, regular = annual_rate[loan] / 12, instalment(annual_rate[loan], term[loan])
        balance, left, age = 1.0, interest[loan], 0
        while age < term[loan] and left > 0.5 * balance * rate:
            left -= balance * rate
            balance += balance * rate - regular
            age += 1
        ages[loan] = age
    return ages
