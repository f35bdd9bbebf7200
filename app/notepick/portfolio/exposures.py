"""Where each loan stands among the risk factors: its cluster, and the model's departure from its price."""

import numpy as np

from notepick.bundle.risk import ZIPS, Risk
from notepick.loans.columns import Loans
from notepick.numeric import Floats, Ints


def clusters_of(risk: Risk, loans: Loans) -> Ints:
    states, homes = risk.cluster_by_state.shape
    home, zips = places(loans.role("home"), homes - 1), places(loans.role("zip"), ZIPS)
    by_state = risk.cluster_by_state[places(loans.role("state"), states - 1), home]
    return np.where(zips < ZIPS, risk.cluster_by_zip[zips % ZIPS, home], by_state).astype(np.int64)


def surprises(price_weights: Floats, loans: Loans, probability: Floats) -> Floats:
    """The model's log-odds less those usual at the price; bounded, so that a shock stays positive."""
    return np.asarray(np.tanh(log_odds(probability) - price_terms(loans) @ price_weights))


def places(codes: Floats, known: int) -> Ints:
    """Codes as indices, with `known` for one that is unknown or out of range."""
    return np.where((codes >= 0) & (codes < known), codes, known).astype(np.int64)


def price_terms(loans: Loans) -> Floats:
    rate = np.maximum(loans.annual_rate, 0.01)
    return np.column_stack([np.ones(len(loans)), np.log(rate / 0.12), np.log(loans.term_months / 36)])


def log_odds(probability: Floats) -> Floats:
    inside = np.clip(probability, 1e-6, 1 - 1e-6)
    return np.asarray(np.log(inside / (1 - inside)), dtype=np.float64)
