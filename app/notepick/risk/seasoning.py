"""Forecast notes that are already held: each loan's outcomes at issue, given its age and its delinquency.

What is left of an amortising loan is itself one, of the balance over the months that remain. So a held note
goes through the same cash flows, moments and simulation as a listing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from notepick.loans.cashflows import Outcomes
from notepick.loans.columns import Loans
from notepick.loans.holdings import LATE, ROLL_RATES, TYPICAL_DAYS_LATE, Holdings, instalments_left
from notepick.numeric import Ints
from notepick.risk.factors import Pool
from notepick.risk.simulation import stressed
from notepick.schemas.score import Assumptions, ModelName
from notepick.scoring.scorer import Assessment, Scorer

CURED_HAZARD = 3.0
"""The default hazard of a late loan that pays again, as a multiple of its usual one. An assumption."""


class Forecast(NamedTuple):
    """A row for each note. Those of closed notes say what would follow if they were still open."""

    loans: Loans
    when_new: Assessment
    remaining: Outcomes  # per unit outstanding, from now; no payoff has its fee capped
    age_months: Ints  # the loan's age at the start of `remaining`
    pool: Pool  # `remaining`, with its exposures to the risk factors


def forecast_notes(
    scorer: Scorer, holdings: Holdings, model: ModelName = "blend", assumptions: Assumptions | None = None
) -> Forecast:
    """Score each note's loan as it was listed, and condition on its life so far. All have `has_terms`."""
    loans = _with_amounts(holdings.loans, scorer)
    when_new = scorer.assess(loans, model, assumptions)
    roll_rates = scorer.bundle.roll_rates or ROLL_RATES
    remaining, age = remaining_outcomes(when_new.outcomes, holdings, roll_rates)
    pool = Pool.of(loans, remaining, scorer.bundle.risk, when_new.default_probability)
    return Forecast(loans, when_new, remaining, age, pool)


def remaining_outcomes(
    at_issue: Outcomes, holdings: Holdings, roll_rates: Sequence[float]
) -> tuple[Outcomes, Ints]:
    """Condition outcomes on the notes' age and delinquency. Returns them, and the ages that they start at."""
    balance = holdings.principal / holdings.invested
    left = instalments_left(at_issue.annual_rate, holdings.term_when_bought, balance).astype(np.int64)
    # A note that is behind its schedule resumes where its balance puts it; one that is ahead ends early.
    age = np.clip(holdings.paid_to - holdings.issued, 0, at_issue.term_months - left)
    remaining = _given_survival(at_issue, age, left)
    late = np.flatnonzero(holdings.status == LATE)
    if len(late):
        rolls = np.interp(holdings.days_late[late], TYPICAL_DAYS_LATE, roll_rates)
        cured = stressed(remaining.take(late), CURED_HAZARD)
        remaining.default[late] = (1 - rolls[:, None]) * cured.default
        remaining.payoff[late] = (1 - rolls[:, None]) * cured.payoff
        remaining.default[late, 0] += rolls
    return remaining, age


def _with_amounts(loans: Loans, scorer: Scorer) -> Loans:
    """Impute the loan's size, which every model needs and some holdings leave out."""
    missing, name = np.isnan(loans.role("amount")), loans.layout.roles["amount"]
    if missing.any():
        loans = loans.without(())
        amount = next(one for one in scorer.bundle.encoding.inputs if one.field == name and not one.over)
        loans[name][missing] = np.median(amount.knots)
    return loans


def _given_survival(outcomes: Outcomes, age: Ints, left: Ints) -> Outcomes:
    """Keep the `left` months that follow `age`, given that the loan reached it."""
    months = left.max(initial=1)
    default, payoff = np.zeros((2, len(age), months))
    reached = np.empty(len(age))
    for start in np.unique(age).tolist():
        rows = np.flatnonzero(age == start)
        defaults, payoffs = outcomes.default[rows, start:], outcomes.payoff[rows, start:]
        reached[rows] = defaults.sum(axis=1) + payoffs.sum(axis=1)
        default[rows, : defaults.shape[1]] = defaults[:, :months]
        payoff[rows, : payoffs.shape[1]] = payoffs[:, :months]
    scale = 1 / np.maximum(reached, 1e-300)[:, None]
    default *= np.where(np.arange(months) < left[:, None], scale, 0)
    payoff *= np.where(np.arange(months) < left[:, None] - 1, scale, 0)
    payoff[np.arange(len(age)), left - 1] = np.maximum(1 - default.sum(axis=1) - payoff.sum(axis=1), 0)
    fee = outcomes.fee._replace(capped_months=0.0)
    return outcomes._replace(term_months=left, default=default, payoff=payoff, fee=fee)
