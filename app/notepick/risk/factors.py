"""Loans' exposures to the risk factors, and the mean and covariance of their linear yearly excess returns."""

from typing import NamedTuple

import numpy as np
from scipy.special import logit

from notepick.bundle.risk import ZIPS, Risk
from notepick.loans.cashflows import Outcomes
from notepick.loans.columns import Loans
from notepick.loans.returns import excess_returns
from notepick.numeric import Floats, Ints


class Pool(NamedTuple):
    """How each loan may end, and which of the shared factors move it."""

    outcomes: Outcomes
    cluster: Ints
    residual: Floats  # its exposure to model risk
    risk: Risk

    @classmethod
    def of(cls, loans: Loans, outcomes: Outcomes, risk: Risk, lifetime_pd: Floats | None = None) -> "Pool":
        """Find loans' exposures. Seasoned loans need `lifetime_pd`, their default probability at issue."""
        probability = outcomes.default.sum(axis=1) if lifetime_pd is None else lifetime_pd
        residual = residual_log_odds(risk.price_weights, loans, probability)
        return cls(outcomes, clusters_of(risk, loans), residual, risk)

    def take(self, rows: Ints) -> "Pool":
        return Pool(self.outcomes.take(rows), self.cluster[rows], self.residual[rows], self.risk)


class Moments(NamedTuple):
    """A covariance matrix in factor form. Entry i, j is `specific_variance` where i is j, plus

    loading[i] × loading[j] × (cluster_covariance[cluster[i], cluster[j]] + model_risk[i] × model_risk[j]).
    """

    mean: Floats
    specific_variance: Floats
    loading: Floats  # what a rise of 1 in the shock does to the loan's expected return
    model_risk: Floats
    cluster: Ints
    cluster_covariance: Floats  # with the market's variance in every cell

    def take(self, rows: Ints) -> "Moments":
        mean, specific, loading, model_risk, cluster, covariance = self
        return Moments(mean[rows], specific[rows], loading[rows], model_risk[rows], cluster[rows], covariance)

    def variances(self) -> Floats:
        """Compute the covariance matrix's diagonal."""
        shared = self.cluster_covariance.diagonal()[self.cluster] + self.model_risk**2
        return np.asarray(self.specific_variance + self.loading**2 * shared)

    def covariances(self, amounts: Floats | Ints | float, position: "Position") -> Floats:
        """Compute each loan's covariance with a position, which holds these `amounts` of the loans."""
        by_cluster = self.cluster_covariance @ position.on_clusters
        shared = by_cluster[self.cluster] + self.model_risk * position.on_model
        return np.asarray(self.specific_variance * amounts + self.loading * shared)


class Position(NamedTuple):
    """Amounts in loans, taken together as one asset. The mean and the variances are those of their sum."""

    amount: float
    mean: float
    specific_variance: float
    on_clusters: Floats  # its exposure to each cluster
    on_model: float
    cluster_covariance: Floats

    @classmethod
    def empty(cls, moments: Moments) -> "Position":
        return cls(0.0, 0.0, 0.0, np.zeros(len(moments.cluster_covariance)), 0.0, moments.cluster_covariance)

    def plus(self, moments: Moments, amounts: Floats | Ints) -> "Position":
        """Add amounts in other loans."""
        amounts = amounts.astype(np.float64)
        exposures = amounts * moments.loading
        return Position(
            self.amount + float(amounts.sum()),
            self.mean + float(amounts @ moments.mean),
            self.specific_variance + float(amounts**2 @ moments.specific_variance),
            self.on_clusters + np.bincount(moments.cluster, exposures, len(self.on_clusters)),
            self.on_model + float(exposures @ moments.model_risk),
            self.cluster_covariance,
        )

    def scaled(self, factor: float) -> "Position":
        amount, mean, specific, on_clusters, on_model, covariance = self
        return Position(
            amount * factor,
            mean * factor,
            specific * factor**2,
            on_clusters * factor,
            on_model * factor,
            covariance,
        )

    @property
    def variance(self) -> float:
        systematic = float(self.on_clusters @ self.cluster_covariance @ self.on_clusters) + self.on_model**2
        return self.specific_variance + systematic

    def per_unit(self) -> tuple[float, float]:
        """Compute the mean excess return and its standard deviation, per unit invested."""
        return self.mean / self.amount, self.variance**0.5 / self.amount


def clusters_of(risk: Risk, loans: Loans) -> Ints:
    """Look up each loan's cluster by its zip code, or else its state, and its kind of home."""
    states, homes = risk.cluster_by_state.shape
    home, zips = code_indices(loans.role("home"), homes - 1), code_indices(loans.role("zip"), ZIPS)
    by_state = risk.cluster_by_state[code_indices(loans.role("state"), states - 1), home]
    return np.where(zips < ZIPS, risk.cluster_by_zip[zips % ZIPS, home], by_state).astype(np.int64)


def code_indices(codes: Floats, known: int) -> Ints:
    """Turn category codes into indices, with `known` for one that is missing or out of range."""
    return np.where((codes >= 0) & (codes < known), codes, known).astype(np.int64)


def residual_log_odds(price_weights: Floats, loans: Loans, probability: Floats) -> Floats:
    """Subtract the log-odds usual at a loan's price from the model's; bounded, so a shock stays positive."""
    return np.asarray(np.tanh(log_odds(probability) - price_terms(loans) @ price_weights))


def price_terms(loans: Loans) -> Floats:
    """Build the design matrix of the regression of log-odds on rate and term."""
    rate = np.maximum(loans.annual_rate, 0.01)
    return np.column_stack([np.ones(len(loans)), np.log(rate / 0.12), np.log(loans.term_months / 36)])


def log_odds(probability: Floats) -> Floats:
    return np.asarray(logit(np.clip(probability, 1e-6, 1 - 1e-6)), dtype=np.float64)


def loan_moments(pool: Pool, risk_free_rate: float) -> Moments:
    """Compute the moments of loans' linear yearly excess returns, in closed form."""
    return _moments(pool, *excess_returns(pool.outcomes, risk_free_rate))


def add_holdings(position: Position, pool: Pool, amounts: Floats, risk_free_rate: float) -> Position:
    """Add loans of any age. Together their linear return is their net present value over their money-years.

    Weighted by amount instead, a note about to default would count as losing its balance many times a year.
    """
    on_default, on_payoff = excess_returns(pool.outcomes, risk_free_rate)
    # A default in the first month loses the same in every loan, so its return is inverse to the money-years.
    money_years = amounts / on_default[:, 0]
    return position.plus(
        _moments(pool, on_default, on_payoff), money_years * (amounts.sum() / money_years.sum())
    )


def _moments(pool: Pool, on_default: Floats, on_payoff: Floats) -> Moments:
    outcomes, risk = pool.outcomes, pool.risk
    probability = outcomes.default.sum(axis=1)
    lost, repaid = np.vecdot(outcomes.default, on_default), np.vecdot(outcomes.payoff, on_payoff)
    square = np.einsum("ij,ij,ij->i", outcomes.default, on_default, on_default)
    square += np.einsum("ij,ij,ij->i", outcomes.payoff, on_payoff, on_payoff)
    # The loading is p(1 - p) times the gap between the mean returns with a default and without.
    mean, loading = lost + repaid, (1 - probability) * lost - probability * repaid
    # The other factors multiply the market's, so their variances grow by its second moment.
    market = risk.market_volatility**2
    covariance = market + (1 + market) * risk.cluster_covariance
    model_risk = np.sqrt(1 + market) * risk.model_volatility * pool.residual
    systematic = loading**2 * (covariance.diagonal()[pool.cluster] + model_risk**2)
    specific = np.maximum(square - mean**2 - systematic, 1e-10)
    return Moments(mean, specific, loading, model_risk, pool.cluster, covariance)
