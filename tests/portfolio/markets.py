"""Made-up loans with known outcome chances, for tests of the mathematics that need no trained model."""

import numpy as np

from notepick.bundle.risk import ZIPS, Risk
from notepick.loans.cashflows import Fee, Outcomes
from notepick.loans.columns import Column, Layout, Loans
from notepick.portfolio.constraints import Constraints
from notepick.risk.factors import Pool, Position, loan_moments

NAMES = ("term", "rate", "zip", "state", "home")
CHOICES = {"state": ("NY", "TX", "CA"), "home": ("rent", "own")}
LAYOUT = Layout(
    "made-up",
    [Column(name=name, label=name, choices=CHOICES.get(name, ())) for name in NAMES],
    {name: name for name in NAMES},
    rate_unit=1.0,
)
ON_PAYMENTS, ON_BALANCE = Fee(of_payments=0.01, capped_months=12), Fee(of_balance=0.01)


def made_up_risk(seed=0, clusters=12):
    random = np.random.default_rng(seed)
    root = random.normal(0, 0.02, (clusters, clusters))
    covariance = root @ root.T + 0.005 * np.eye(clusters)
    return Risk(
        market_volatility=0.25,
        model_volatility=0.3,
        cluster_covariance=(covariance + covariance.T) / 2,
        cluster_by_zip=random.integers(clusters, size=(ZIPS, 3)),
        cluster_by_state=random.integers(clusters, size=(4, 3)),
        price_weights=np.array([-2.0, 1.2, 0.8]),
        recession=1.7,
    )


def made_up_loans(count, seed=0, fee=ON_PAYMENTS, terms=(36, 60)):
    random = np.random.default_rng(seed)
    term, rate = random.choice(terms, count), random.uniform(0.06, 0.26, count)
    places = [random.integers(size, size=count) for size in (ZIPS, 3, 2)]
    loans = Loans(LAYOUT, [str(row) for row in range(count)], np.column_stack([term, rate, *places]), {})

    age = np.arange(1, max(terms) + 1)
    to_default = (rate * random.lognormal(-3.3, 0.4, count))[:, None] * np.minimum(age / 10, 1)
    to_default *= age <= term[:, None]
    to_payoff = np.where(age >= term[:, None], 1.0, random.uniform(0.005, 0.03, (count, 1)))
    survival = np.cumprod((1 - to_default) * (1 - to_payoff), axis=1)
    running = np.column_stack([np.ones(count), survival[:, :-1]])
    default, payoff = running * to_default, running * (1 - to_default) * to_payoff
    return loans, Outcomes(rate, term, default, payoff, fee, 0.08)


def profitable_moments(count, seed=0):
    moments = loan_moments(Pool.of(*made_up_loans(2 * count + 10, seed), made_up_risk(seed)), 0.03)
    return moments.take(np.flatnonzero(moments.mean > 0)[:count])


def mean_and_volatility(moments, amounts):
    return Position.empty(moments).plus(moments, amounts).per_unit()


def dense_covariance(moments):
    shared = moments.cluster_covariance[np.ix_(moments.cluster, moments.cluster)]
    shared = shared + np.outer(moments.model_risk, moments.model_risk)
    return np.diag(moments.specific_variance) + np.outer(moments.loading, moments.loading) * shared


def random_constraints(count, total, most, seed, fields=3):
    """Caps of up to `most` notes, and limits from loose to so tight that the budget cannot be spent."""
    random = np.random.default_rng(seed)
    sizes = random.integers(2, 8, size=fields)
    groups = random.integers(sizes, size=(count, fields)) + np.cumsum(sizes) - sizes
    shares = np.repeat(random.uniform(0.7, 2.5, fields) / sizes, sizes) * random.uniform(
        0.7, 1.3, sizes.sum()
    )
    caps = random.integers(1, most + 1, size=count)
    return Constraints(total, caps, np.ones_like(caps), groups, np.ceil(shares * total).astype(np.int64))
