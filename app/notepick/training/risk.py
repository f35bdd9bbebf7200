"""Estimate the risk factors from out-of-time forecast errors by vintage, and from a whole credit cycle."""

import math

import numpy as np
from sklearn.cluster import KMeans

from notepick.bundle.risk import RECESSION, ZIPS, Risk
from notepick.loans.columns import Loans
from notepick.loans.history import History
from notepick.numeric import Floats, Ints
from notepick.risk.factors import clusters_of, code_indices, log_odds, price_terms, residual_log_odds

CARD_CYCLE_DEVIATION, CARD_CYCLE_PEAK = 0.277, 2.01
"""Three-year means of US credit card charge-off rates, 1985 to 2026 (Federal Reserve, series CORCCACBS): the
standard deviation of their logarithm, and their peak over their geometric mean."""

CYCLE_VOLATILITY = CARD_CYCLE_DEVIATION * math.log(RECESSION) / math.log(CARD_CYCLE_PEAK)
"""The whole credit cycle, scaled so that its peak is `RECESSION`."""

# A history holds few independent years, so each estimate is averaged with a prior that counts as PRIOR_YEARS.
LEVEL_PRIOR = 0.15  # a forecast's error in a year's level, apart from the economy
MODEL_PRIOR = 0.35  # the model's whole advantage over the platform's price is three deviations from nothing
CLUSTER_PRIOR = 0.1
PRIOR_YEARS = 5

CLUSTERS = 12

# A three-digit zip inside each state. Zips run roughly from the north-east to the west, which the
# alphabet does not, so this gives states the same axis.
STATE_ZIPS = {
    "PR": 7, "MA": 20, "RI": 28, "NH": 33, "ME": 43, "VT": 54, "CT": 64, "NJ": 79, "NY": 115,
    "PA": 175, "DE": 198, "DC": 200, "MD": 212, "VA": 230, "WV": 255, "NC": 278, "SC": 294, "GA": 305,
    "FL": 334, "AL": 358, "TN": 377, "MS": 391, "KY": 410, "OH": 443, "IN": 468, "MI": 487, "IA": 510,
    "WI": 538, "MN": 556, "SD": 573, "ND": 584, "MT": 594, "IL": 610, "MO": 643, "KS": 668, "NE": 685,
    "LA": 706, "AR": 722, "OK": 738, "TX": 770, "CO": 805, "WY": 825, "ID": 836, "UT": 843, "AZ": 853,
    "NM": 875, "NV": 891, "CA": 930, "HI": 967, "OR": 973, "WA": 985, "AK": 996,
}  # fmt: skip


def fit_risk(history: History, probability: Floats, observed: Floats, seed: int) -> Risk:
    """Measure the factors on out-of-time forecasts. `observed` is each one's share in its window."""
    loans, defaulted = history.loans, history.observed().defaulted
    year = np.unique(history.issued // 12, return_inverse=True)[1]
    expected = probability * observed
    error, noise, loading = defaulted - expected, expected * (1 - expected), expected * (1 - probability)

    def shocks(group: Ints, error: Floats, tilt: Floats, groups: int) -> tuple[Floats, Floats]:
        """Each group's factor by least squares, and the binomial variance of that estimate."""
        scale = np.bincount(group, loading * tilt**2, groups) + 1e-9
        variance = (np.bincount(group, noise * tilt**2, groups) + 1e-9) / scale**2
        return np.bincount(group, error * tilt, groups) / scale, variance

    years, level = int(year.max()) + 1, np.ones(len(loans))
    market, market_noise = shocks(year, error, level, years)
    error = error - loading * market[year]

    terms = price_terms(loans)
    price_weights = np.linalg.lstsq(terms, log_odds(probability), rcond=1e-6)[0]
    tilt = residual_log_odds(price_weights, loans, probability)
    tilt = tilt - shocks(year, loading * tilt, level, years)[0][year]  # the market has taken each year's mean
    model, model_noise = shocks(year, error, tilt, years)

    by_zip, by_state = _cluster_tables(loans, seed)
    count = int(by_state.max()) + 1
    risk = Risk(
        market_volatility=min(
            math.hypot(CYCLE_VOLATILITY, _volatility(market, market_noise, LEVEL_PRIOR)), 1.0
        ),
        model_volatility=_volatility(model, model_noise, MODEL_PRIOR),
        cluster_covariance=np.eye(count),
        cluster_by_zip=by_zip,
        cluster_by_state=by_state,
        price_weights=price_weights,
        recession=RECESSION,
    )
    local, local_noise = shocks(year * count + clusters_of(risk, loans), error, level, years * count)
    risk.cluster_covariance[:] = _shrunk(
        local.reshape(years, -1), local_noise.reshape(years, -1), CLUSTER_PRIOR
    )
    return risk


def _shrunk(shocks: Floats, noise: Floats, prior: float) -> Floats:
    """The second moments of [year, factor] estimates less their noise, averaged with independent priors.

    They are not centred, since an error that lasts is a risk too. A noisy year counts for less than one.
    """
    weight = prior**2 / (prior**2 + noise)
    moments = (weight * shocks).T @ (weight * shocks) - np.diag((weight**2 * noise).sum(axis=0))
    values, vectors = np.linalg.eigh(moments)
    moments = (vectors * np.maximum(values, 0)) @ vectors.T + PRIOR_YEARS * prior**2 * np.eye(len(values))
    years = np.sqrt((weight**2).sum(axis=0) + PRIOR_YEARS)
    covariance = (moments + moments.T) / 2 / np.outer(years, years)
    return np.asarray(covariance / max(1.0, covariance.max()))


def _volatility(shocks: Floats, noise: Floats, prior: float) -> float:
    return float(np.sqrt(_shrunk(shocks[:, None], noise[:, None], prior)[0, 0]))


def _cluster_tables(loans: Loans, seed: int) -> tuple[Ints, Ints]:
    """k-means on the place's postal order and the kind of home, never on outcomes: clusters chosen for
    their defaults would seem to differ by chance alone. Loans from nowhere known share a last cluster."""
    layout = loans.layout
    states = layout.column("state").choices if "state" in layout.roles else ()
    homes = (len(layout.column("home").choices) or 2) if "home" in layout.roles else 0
    state_zips = np.array([*(STATE_ZIPS.get(state, ZIPS) for state in states), ZIPS])
    zips, home = code_indices(loans.role("zip"), ZIPS), code_indices(loans.role("home"), homes)
    zips = np.where(zips < ZIPS, zips, state_zips[code_indices(loans.role("state"), len(states))])
    counts = np.bincount(zips * (homes + 1) + home, minlength=(ZIPS + 1) * (homes + 1))[: ZIPS * (homes + 1)]

    # Another kind of home is as far away as a third of the country. An unknown one lies between them all.
    kinds = np.vstack([np.eye(homes), np.full(homes, 1 / max(homes, 1))]) / 3 / np.sqrt(2)
    cells = np.column_stack([np.repeat(np.arange(ZIPS) / ZIPS, homes + 1), np.tile(kinds, (ZIPS, 1))])
    by_zip, used = np.zeros((ZIPS, homes + 1), dtype=np.int64), counts > 0
    if used.any():
        means = KMeans(min(CLUSTERS, int(used.sum())), n_init=3, random_state=seed)
        by_zip[:] = means.fit(cells[used], sample_weight=counts[used]).predict(cells).reshape(ZIPS, -1)
    return by_zip, np.vstack([by_zip, np.full(homes + 1, by_zip.max() + 1)])[state_zips]
