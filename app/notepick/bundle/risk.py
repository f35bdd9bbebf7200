"""How defaults move together, in factor form.

On one path, a loan whose default probability is p defaults with chance p + p(1 - p)(shock - 1), where

    shock = market × (1 + its cluster's factor + surprise × edge).

`market` is lognormal with mean 1; the other factors are normal with mean 0. So the chance averages to p, and
the covariance of two loans has a closed form. `surprise` is how far the model departs from what the loan's
price implies, so `edge` makes the loans that the model favours go wrong together.
"""

import numpy as np
from msgspec import Struct

from notepick.loans.columns import Loans
from notepick.numeric import Floats, Ints

ZIPS = 1000


class Risk(Struct, frozen=True):
    """In the cluster tables, the last column is for an unknown home, and the last state is unknown too."""

    market_volatility: float
    edge_volatility: float
    cluster_covariance: np.ndarray  # [cluster, cluster]
    cluster_by_zip: np.ndarray  # [zip, home]
    cluster_by_state: np.ndarray  # [state, home], for loans without a zip
    price_weights: np.ndarray  # `price_terms` to the log-odds of default that is usual at that price
    recession: float | None  # the hazard multiplier of 2007-2008, if the history showed one

    def __post_init__(self) -> None:
        covariance, by_zip, by_state = self.cluster_covariance, self.cluster_by_zip, self.cluster_by_state
        if not (0 < self.market_volatility <= 1 and 0 < self.edge_volatility <= 1):
            raise ValueError("a risk factor's volatility is out of range")
        if not (self.recession is None or 1 < self.recession <= 100):
            raise ValueError("the recession multiplier is out of range")
        if self.price_weights.shape != (3,) or not np.isfinite(self.price_weights).all():
            raise ValueError("the price weights are not three numbers")
        if covariance.ndim != 2 or not np.array_equal(covariance, covariance.T) or abs(covariance).max() > 1:
            raise ValueError("the cluster covariance is not a symmetric matrix of small numbers")
        np.linalg.cholesky(covariance)  # its LinAlgError is a ValueError
        if by_zip.ndim != 2 or len(by_zip) != ZIPS or by_state.shape[1:] != by_zip.shape[1:]:
            raise ValueError("the cluster tables have the wrong shape")
        for table in (by_zip, by_state):
            if table.dtype.kind != "i" or table.min() < 0 or table.max() >= len(covariance):
                raise ValueError("a cluster is out of range")

    def clusters(self, loans: Loans) -> Ints:
        states, homes = self.cluster_by_state.shape
        home, zips = places(loans.role("home"), homes - 1), places(loans.role("zip"), ZIPS)
        by_state = self.cluster_by_state[places(loans.role("state"), states - 1), home]
        return np.where(zips < ZIPS, self.cluster_by_zip[zips % ZIPS, home], by_state).astype(np.int64)

    def surprise(self, loans: Loans, probability: Floats) -> Floats:
        return surprise(price_terms(loans) @ self.price_weights, probability)


def places(codes: Floats, known: int) -> Ints:
    """Codes as indices, with `known` for one that is unknown or out of range."""
    return np.where((codes >= 0) & (codes < known), codes, known).astype(np.int64)


def price_terms(loans: Loans) -> Floats:
    rate = np.maximum(loans.annual_rate, 0.01)
    return np.column_stack([np.ones(len(loans)), np.log(rate / 0.12), np.log(loans.term_months / 36)])


def log_odds(probability: Floats) -> Floats:
    inside = np.clip(probability, 1e-6, 1 - 1e-6)
    return np.asarray(np.log(inside / (1 - inside)), dtype=np.float64)


def surprise(priced_log_odds: Floats, probability: Floats) -> Floats:
    """Bounded, so that a shock stays positive."""
    return np.asarray(np.tanh(log_odds(probability) - priced_log_odds))
