"""The mean and covariance of loans' linear yearly excess returns, in closed form and in factor form."""

from typing import NamedTuple

import numpy as np

from notepick.bundle.risk import Risk
from notepick.loans.cashflows import Outcomes
from notepick.loans.columns import Loans
from notepick.loans.returns import excess_returns
from notepick.numeric import Floats, Ints, compiled
from notepick.portfolio.exposures import clusters_of, surprises


class Moments(NamedTuple):
    """The covariance of loans i and j is `own_variance` where i is j, plus

    loading[i] × loading[j] × (cluster_covariance[cluster[i], cluster[j]] + edge[i] × edge[j]).
    """

    mean: Floats
    own_variance: Floats
    loading: Floats  # what a rise of 1 in the shock does to the loan's expected return
    edge: Floats
    cluster: Ints
    cluster_covariance: Floats  # with the market's variance in every cell

    def take(self, rows: Ints) -> "Moments":
        mean, own_variance, loading, edge, cluster, covariance = self
        return Moments(mean[rows], own_variance[rows], loading[rows], edge[rows], cluster[rows], covariance)


def loan_moments(loans: Loans, outcomes: Outcomes, risk: Risk, risk_free_rate: float) -> Moments:
    on_default, on_payoff = excess_returns(outcomes, risk_free_rate)
    probability, mean, variance, loading = _sums(outcomes.default, outcomes.payoff, on_default, on_payoff)
    # The other factors multiply the market's, so their variances grow by its second moment.
    market = risk.market_volatility**2
    covariance = market + (1 + market) * risk.cluster_covariance
    edge = np.sqrt(1 + market) * risk.edge_volatility * surprises(risk.price_weights, loans, probability)
    cluster = clusters_of(risk, loans)
    shared = loading**2 * (covariance.diagonal()[cluster] + edge**2)
    return Moments(mean, np.maximum(variance - shared, 1e-10), loading, edge, cluster, covariance)


@compiled
def _sums(default: Floats, payoff: Floats, on_default: Floats, on_payoff: Floats) -> Floats:
    sums = np.empty((4, len(default)))
    for loan in range(len(default)):
        chance = lost = repaid = square = 0.0
        for month in range(default.shape[1]):
            bad, good = on_default[loan, month], on_payoff[loan, month]
            chance += default[loan, month]
            lost += default[loan, month] * bad
            repaid += payoff[loan, month] * good
            square += default[loan, month] * bad**2 + payoff[loan, month] * good**2
        # The loading is p(1 - p) times the gap between the mean returns with a default and without.
        mean = lost + repaid
        sums[:, loan] = chance, mean, square - mean**2, (1 - chance) * lost - chance * repaid
    return sums


@compiled
def variances(moments: Moments) -> Floats:
    """Of each loan alone."""
    _, own_variance, loading, edge, cluster, covariance = moments
    result = np.empty(len(loading))
    for i in range(len(result)):
        result[i] = own_variance[i] + loading[i] ** 2 * (covariance[cluster[i], cluster[i]] + edge[i] ** 2)
    return result


@compiled
def covariances(moments: Moments, weights: Floats) -> Floats:
    """Of each loan with the weighted sum of them all: the covariance matrix times the weights."""
    _, own_variance, loading, edge, cluster, covariance = moments
    by_cluster, on_edge = np.zeros(len(covariance)), 0.0
    for i in range(len(weights)):
        by_cluster[cluster[i]] += weights[i] * loading[i]
        on_edge += weights[i] * loading[i] * edge[i]
    pull, result = (covariance * by_cluster).sum(axis=1), np.empty(len(weights))
    for i in range(len(weights)):
        result[i] = own_variance[i] * weights[i] + loading[i] * (pull[cluster[i]] + edge[i] * on_edge)
    return result


def mean_and_volatility(moments: Moments, amounts: Floats | Ints) -> tuple[float, float]:
    """Per dollar of these amounts."""
    weights = amounts / amounts.sum()
    return float(moments.mean @ weights), float(np.sqrt(weights @ covariances(moments, weights)))
