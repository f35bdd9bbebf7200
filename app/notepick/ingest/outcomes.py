"""Histories give lifetime totals. From them: when each loan ended, and the month of the file's statuses."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from notepick.errors import InputError
from notepick.loans.cashflows import instalment, scheduled_balance
from notepick.loans.history import CHARGE_OFF_LAG, DEFAULTED, REPAID, RUNNING, History
from notepick.numeric import Floats, Ints
from notepick.platforms.platform import CHARGED_OFF, CURRENT, LATE, PAID, Payments


class Outcomes(NamedTuple):
    """The fields of `History` that bear the same names."""

    status: Ints
    end_age: Ints
    last_payment_age: Ints
    received: Floats
    recovered: Floats


def status_month(payments: Payments, annual_rate: Floats, term: Ints) -> tuple[int, str | None]:
    """Infer the month of a file's statuses. Also returns what it rests on, where that is not a date.

    It is the month of most current loans' last payment; without those, the latest that the file shows.
    """
    issued, standing = payments.issued, payments.standing
    paid_through = issued + instalments_covered(payments.paid, annual_rate, term)
    last_paid = np.where(np.isnan(payments.last_paid), paid_through, payments.last_paid)
    current, seen = _known(last_paid[standing == CURRENT]), _known(np.fmax(payments.seen, payments.last_paid))
    basis = None
    if len(current) >= 10 or (len(current) and not len(seen)):
        latest = np.quantile(current, 0.6, method="lower")
    elif len(seen):
        latest = np.quantile(seen, 0.9999, method="higher")
    elif (standing == CURRENT).any():
        latest, basis = issued.max(), "the newest loan's issue date"
    else:
        payoffs = _known(
            issued + payoff_age(np.where(standing == PAID, payments.interest, np.nan), annual_rate, term)
        )
        if not len(payoffs):
            raise InputError(
                "This file has no current loans, and no payments or dates that tell when its statuses were "
                "recorded. State that month, as in `--as-of 2016-01`, or add the payments.",
                "status_month_unknown",
            )
        latest, basis = np.quantile(payoffs, 0.99, method="higher"), "the interest paid on repaid loans"
        if np.mean(issued + term > latest + 6) < 0.01:  # every term has run its course
            latest = (issued + term).max() + CHARGE_OFF_LAG
    return int(max(latest, issued.max())), basis


def _known(values: Floats) -> Floats:
    return values[~np.isnan(values)]


def date_outcomes(payments: Payments, annual_rate: Floats, term: Ints, as_of: int) -> Outcomes:
    """Work out how and when each loan ended, from its status, dates and totals."""
    age = as_of - payments.issued
    covered = instalments_covered(payments.paid, annual_rate, term)
    dated = np.maximum(payments.last_paid - payments.issued, 0)
    last_age = np.where(np.isnan(dated), np.minimum(covered, np.maximum(age, 0)), dated)
    # Days past due date the first instalment missed, unless the platform stops counting them at charge-off.
    overdue = payments.days_late[(payments.standing == CHARGED_OFF) & (payments.days_late >= 0)]
    if len(overdue) and np.ptp(np.quantile(overdue, [0.25, 0.75])) > 90:
        by_days = np.where(payments.days_late > 0, np.maximum(age - payments.days_late // 30 - 1, 0), np.nan)
        last_age = np.where(np.isnan(last_age), by_days, last_age)

    # A charge-off is overdue once a late loan has been silent for as long as one takes.
    silent = (payments.standing == LATE) & (age - last_age >= CHARGE_OFF_LAG)
    defaulted, repaid = (payments.standing == CHARGED_OFF) | silent, payments.standing == PAID
    # With neither a date nor a total, a default is put midway through the months that it could fall in.
    default_last = np.where(np.isnan(last_age), np.clip(age - CHARGE_OFF_LAG, 0, term) // 2, last_age)
    # Part payments put off a charge-off. A default dated before the last of them would fall in months that
    # count as observed while the loan still seems to be running, and young loans would look too safe.
    default_end = np.maximum(np.fmin(default_last, covered) + 1, default_last)

    interest = np.where(repaid & np.isnan(dated), payments.interest, np.nan)
    inferred = np.minimum(payoff_age(interest, annual_rate, term), age)
    payoff = np.maximum(np.where(np.isnan(dated), inferred, dated), 1)
    untimed = np.isnan(payoff)

    def by_status(on_default: Floats | int, on_payoff: Floats | int, running: float) -> Floats:
        return np.select([defaulted, repaid], [on_default, on_payoff], running)

    end_age = np.minimum(by_status(default_end, np.where(untimed, term, payoff), 0), term)
    last_payment_age = by_status(default_last, np.where(untimed, 0, payoff), 0)
    return Outcomes(
        status=by_status(DEFAULTED, REPAID, RUNNING).astype(np.int64),
        end_age=end_age.astype(np.int64),
        last_payment_age=last_payment_age.astype(np.int64),
        received=by_status(payments.paid, payments.paid, np.nan),
        recovered=by_status(payments.recovered, 0, np.nan),
    )


def instalments_covered(paid: Floats, annual_rate: Floats, term: Ints) -> Floats:
    """Count whole instalments, allowing for their rounding to the cent and for a short first month."""
    return np.asarray(np.floor(paid / instalment(annual_rate, term) + 0.1))


def payoff_age(interest: Floats, annual_rate: Floats, term: Ints) -> Floats:
    """Find the month in which the scheduled interest reaches what was paid; NaN if that is unknown."""
    ages, unexplained = np.where(np.isnan(interest), np.nan, 0), interest.copy()
    running = np.flatnonzero(~np.isnan(interest))
    for age in range(term.max(initial=0)):
        due = (
            scheduled_balance(annual_rate[running], term[running], ages[running]) * annual_rate[running] / 12
        )
        reached = (unexplained[running] > due / 2) & (age < term[running])
        running = running[reached]
        unexplained[running] -= due[reached]
        ages[running] += 1
    return ages


def assume_payments(history: History) -> tuple[History, list[str]]:
    """Derive the payments that finished loans lack, so that none is left out of a realised return.

    Returns the history and a sentence on each assumption. It draws on every loan, so never train on it.
    """
    rate, term = history.loans.annual_rate, history.loans.term_months
    repaid, defaulted = history.status == REPAID, history.status == DEFAULTED
    last_age, undated = history.last_payment_age.copy(), repaid & (history.last_payment_age == 0)
    for months in np.unique(term[undated]):
        rows, dated = undated & (term == months), last_age[repaid & ~undated & (term == months)]
        last_age[rows] = np.resize(dated if len(dated) else [max(months // 2, 1)], rows.sum())
    paid_months = np.where(repaid, np.minimum(last_age, term), np.maximum(history.end_age - 1, 0))
    balance = scheduled_balance(rate, term, paid_months)
    unpaid = (repaid | defaulted) & np.isnan(history.received)
    unrecovered = defaulted & np.isnan(history.recovered)
    known = defaulted & ~unrecovered
    recovery_rate = history.recovered[known].sum() / balance[known].sum() if known.any() else 0.0
    assumptions = {
        "repaid loans have no payoff date, and were given those of other repaid loans of their term": undated,
        "finished loans have no payments, and are taken to have paid on schedule until they ended": unpaid,
        f"defaulted loans have no recoveries, and are taken to recover {recovery_rate:.0%}": unrecovered,
    }
    derived = replace(
        history,
        end_age=np.where(undated, paid_months, history.end_age),
        last_payment_age=last_age,
        received=np.where(unpaid, paid_months * instalment(rate, term) + repaid * balance, history.received),
        recovered=np.where(unrecovered, recovery_rate * balance, history.recovered),
    )
    return derived, [f"{rows.sum():,} {text}." for text, rows in assumptions.items() if rows.any()]
