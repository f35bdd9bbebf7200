"""The cash that each note is still expected to pay, and what that is worth."""

from typing import NamedTuple

import numpy as np

from notepick.loans.cashflows import RECOVERY_DELAY, Outcomes, expected_flows
from notepick.loans.holdings import DEFAULTED, Holdings
from notepick.numeric import Floats
from notepick.risk.seasoning import Forecast
from notepick.schemas.score import RISK_FREE_RATE


class Valuation(NamedTuple):
    """A row for each note, in money. Month 0 of `flows` ends a month from now."""

    flows: Floats  # [note, month], expected and net of fees
    expected_cash: Floats
    value: Floats


def discount_rates(forecast: Forecast, stated: float | None) -> Floats:
    """Choose each note's yearly discount rate.

    By default it is the note's expected return when new, so that buying shows no instant gain.
    """
    if stated is None:
        return np.maximum(forecast.when_new.expected_return, RISK_FREE_RATE)
    return np.full(len(forecast.age_months), stated)


def value_notes(holdings: Holdings, forecast: Forecast, remaining: Outcomes, rates: Floats) -> Valuation:
    """Discount the expected cash of `remaining`, the forecast's outcomes or a stressed copy of them."""
    flows = np.zeros((len(holdings), remaining.default.shape[1] + RECOVERY_DELAY))
    outstanding, fee = holdings.outstanding, forecast.when_new.outcomes.fee
    capped_months = np.maximum(fee.capped_months - forecast.age_months, 0)
    for months in np.unique(capped_months).tolist():
        rows = np.flatnonzero((capped_months == months) & (outstanding > 0))
        outcomes = remaining.take(rows)._replace(fee=fee._replace(capped_months=months))
        flows[rows] = outstanding[rows, None] * expected_flows(outcomes)

    # A charged-off note's recovery comes when that of any default does, unless it has come already.
    recovery_month = holdings.paid_to + RECOVERY_DELAY - holdings.as_of
    due = np.flatnonzero((holdings.status == DEFAULTED) & (recovery_month >= 0))
    recoverable = remaining.recovery_rate * holdings.principal[due] - holdings.proceeds[due]
    flows[due, recovery_month[due]] = np.maximum(recoverable, 0)

    discount = np.exp(np.outer(np.log1p(rates), -np.arange(1, flows.shape[1] + 1) / 12))
    return Valuation(flows, flows.sum(axis=1), np.vecdot(flows, discount))
