"""Detect target leakage: a column that alone predicts the outcome too well to have been known at listing."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from notepick.errors import InputError
from notepick.loans.history import DEFAULTED, RUNNING, History
from notepick.numeric import Bools, Floats, Ints
from notepick.platforms import platform_of

PLAUSIBLE_AUC = 0.75
"""No one fact about a borrower ranks outcomes better than this, unless the lender's own price does."""

MARGIN_OVER_PRICE = 0.05
CERTAIN_SHARE, FEWEST_IN_GROUP = 0.9, 20
_BINS, _MOST_LABELS, _MOST_LOANS = 20, 200, 40_000


class Facts(NamedTuple):
    """What is known of each loan of a history or a tape. NaN is unknown."""

    defaulted: Bools
    running: Bools
    issued: Floats | Ints  # months
    term: Floats
    rate: Floats  # in any unit
    amount: Floats
    as_of: Ints | None = None  # the month of each status, where files differ in it


class LeakTest:
    """Tests columns against whether loans defaulted, and whether they are still running.

    Loans are compared within one half-year's vintage, one term and one status month, since some have had
    longer to end.
    """

    def __init__(self, facts: Facts, certain_share: float = CERTAIN_SHARE) -> None:
        self._rows = rows = np.random.default_rng(0).permutation(len(facts.rate))[:_MOST_LOANS]
        self._amount, self._certain_share = facts.amount[rows], certain_share
        as_of = np.zeros(len(rows)) if facts.as_of is None else facts.as_of[rows]
        keys = np.nan_to_num([facts.issued[rows] // 6, np.ceil(facts.term[rows] / 6), as_of])
        cohort = np.unique(keys, axis=1, return_inverse=True)[1]
        contracts = np.nan_to_num([facts.issued[rows], facts.rate[rows], self._amount])
        self._contract = np.unique(contracts, axis=1, return_inverse=True)[1]
        price = _groups(pd.Series(facts.rate[rows]), ordered=True)
        self._defaults = _Outcome(facts.defaulted[rows], cohort, price)
        self._outcomes = {
            "defaults": self._defaults,
            "the loans that are still running": _Outcome(facts.running[rows], cohort, price),
        }

    def evidence(self, column: pd.Series, ordered: bool) -> str | None:
        """Say how a column gives the outcome away, if it does. Its values are numbers if `ordered`."""
        values = column.iloc[self._rows]
        views = {"alone": _groups(values, ordered)}
        if ordered:  # what a loan paid says little until it is set against what was lent
            views["as a share of the loan's amount"] = _groups(values / self._amount, ordered)
        for view, groups in views.items():
            for name, outcome in self._outcomes.items():
                if (auc := outcome.auc(groups)) > outcome.highest_plausible_auc:
                    return f"{view}, it picks out {name} with an AUC of {auc:.2f}"
        # A rare event, such as a settlement, ranks few loans but is certain about those.
        weights = None, self._defaults.happened, self._defaults.usual
        loans, defaults, usual = (np.bincount(views["alone"], weight) for weight in weights)
        certain = (loans >= FEWEST_IN_GROUP) & (defaults >= self._certain_share * loans)
        certain &= defaults > 2 * usual + 3 * np.sqrt(usual)
        for group in np.flatnonzero(certain):  # copies of one defaulted loan show nothing
            certain[group] = len(np.unique(self._contract[views["alone"] == group])) >= FEWEST_IN_GROUP / 2
        if certain.any():
            return (
                f"of the {loans[certain].sum():,} loans with some of its values, "
                f"{defaults[certain].sum():,.0f} defaulted"
            )
        return None


class _Outcome:
    def __init__(self, happened: Bools, cohort: Ints, price: Ints) -> None:
        self.happened, self._cohort = happened, cohort
        loans, events = np.bincount(cohort), np.bincount(cohort, happened)
        self.usual = (events / loans)[cohort]
        noise = 3 / np.sqrt(
            12 * max(np.minimum(events, loans - events).sum(), 1)
        )  # standard errors of an AUC
        self.highest_plausible_auc = max(PLAUSIBLE_AUC, self.auc(price) + MARGIN_OVER_PRICE) + noise

    def auc(self, groups: Ints) -> float:
        """Rank each half of the loans by the groups' rates in the other half, and pool the cohorts' AUCs."""
        half, shape = np.arange(len(groups)) % 2, (2, 2, self._cohort.max() + 1, groups.max() + 1)
        cells = np.ravel_multi_index((half, self.happened, self._cohort, groups), shape)
        concordant = pairs = 0.0
        for tested, (without, events) in enumerate(
            np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
        ):
            other = half != tested
            excess = np.bincount(groups[other], (self.happened - self.usual)[other], shape[-1])
            order = np.argsort(excess / (np.bincount(groups[other], minlength=shape[-1]) + 1))
            without, events = without[:, order], events[:, order]
            concordant += np.sum(events * (without.cumsum(axis=1) - without / 2))
            pairs += without.sum(axis=1) @ events.sum(axis=1)
        return concordant / pairs if pairs else 0.5


def _groups(column: pd.Series, ordered: bool) -> Ints:
    """Number each loan's quantile bin or label. Missing values are a group too."""
    if not ordered:
        common = column.value_counts().index[:_MOST_LABELS]
        return np.where(column.isna(), 0, common.get_indexer(column) + 2)
    values = column.to_numpy(float)
    known = np.sort(values[~np.isnan(values)])
    edges, repeats = np.unique(known[:: max(len(known) // _BINS, 1)], return_counts=True)
    # A value that many loans share, such as 0, gets a bin to itself.
    bins = np.searchsorted(edges, values) + np.searchsorted(edges[repeats > 1], values, side="right")
    return np.where(np.isnan(values), 0, bins + 1)


def refuse_leaks(history: History) -> None:
    """Raise InputError, naming each feature that was probably recorded after the loans were issued."""
    loans, status = history.loans, history.status
    platform, found = platform_of(loans.layout), []
    terms = (loans.role("term"), loans.annual_rate, loans.role("amount"))
    test = LeakTest(Facts(status == DEFAULTED, status == RUNNING, history.issued, *terms, history.as_of))
    for field in platform.fields:
        if field.feature and not field.trusted and (field.kind != "text" or field.name in loans.texts):
            values = loans.texts[field.name] if field.kind == "text" else loans[field.name]
            if evidence := test.evidence(pd.Series(values), ordered=field.kind in ("number", "rank")):
                found.append(
                    f"{field.derived_from or field.name} predicts the outcome implausibly well: {evidence}."
                )
    if found:
        remedy = "Remove it from the file."
        if platform.definition:
            remedy = (
                "Take it out of [features], and add the definition again. If you are sure that every "
                "listing showed it as it stands, give it trusted = true."
            )
        raise InputError(
            f"{' '.join(found)} Such a column was usually recorded after the loan was issued, and a model "
            f"that learnt from it would promise far too much. {remedy}",
            code="leaked_feature",
        )
