"""How defaults move together, in factor form.

On one path, a loan whose default probability is p defaults with chance p + p(1 - p)(shock - 1), where

    shock = market × (1 + its cluster's factor + residual × model factor).

`market` is lognormal with mean 1; the other factors are normal with mean 0. So the chance averages to p, and
the covariance of two loans has a closed form. `residual` is the model's log-odds less those usual at the
loan's price, so the model factor makes the loans that the model favours go wrong together.
"""

import numpy as np
from msgspec import Struct, field

from notepick.bundle.checks import numbers, require

ZIPS = 1000

RECESSION = 1.7
"""The default hazard of LendingClub's loans of 2007-2008, over that of later loans at the same price."""


class Risk(Struct, frozen=True):
    """In the cluster tables, the last column is for an unknown home, and the last state is unknown too."""

    market_volatility: float
    model_volatility: float = field(name="edge_volatility")
    cluster_covariance: np.ndarray  # [cluster, cluster]
    cluster_by_zip: np.ndarray  # [zip, home]
    cluster_by_state: np.ndarray  # [state, home], for loans without a zip
    price_weights: np.ndarray  # from a loan's rate and term to the log-odds of default usual at that price
    recession: float | None  # the hazard multiplier; format 1 may have none, and then `RECESSION` serves

    def __post_init__(self) -> None:
        covariance, by_zip, by_state = self.cluster_covariance, self.cluster_by_zip, self.cluster_by_state
        require(0 < self.market_volatility <= 1 and 0 < self.model_volatility <= 1, "a factor's volatility")
        require(self.recession is None or 1 < self.recession <= 100, "the recession multiplier")
        numbers(self.price_weights, 3)
        numbers(covariance, None, None)
        require(np.array_equal(covariance, covariance.T) and abs(covariance).max() <= 1, "a covariance")
        np.linalg.cholesky(covariance)  # its LinAlgError is a ValueError
        numbers(by_zip, ZIPS, None, dtype=np.int64)
        numbers(by_state, None, by_zip.shape[1], dtype=np.int64)
        for table in (by_zip, by_state):
            require(table.min() >= 0 and table.max() < len(covariance), "a cluster")
