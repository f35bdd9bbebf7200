"""Detect target leakage: a column that alone predicts default too well to have been known at listing."""

import numpy as np
import pandas as pd

from notepick.errors import InputError
from notepick.loans.history import DEFAULTED, History
from notepick.numeric import Bools, Floats, Ints
from notepick.platforms import platform_of

PLAUSIBLE_AUC = 0.75
"""No one fact about a borrower ranks defaults better than this, unless the lender's own price does."""

MARGIN_OVER_PRICE = 0.05
CERTAIN_DEFAULT, FEWEST_IN_GROUP = 0.9, 20
_BINS, _MOST_LOANS = 20, 40_000


class LeakTest:
    """Tests columns against these loans' outcomes.

    Loans are compared within half-year vintages, since older ones have had longer to default.
    """

    def __init__(
        self,
        defaulted: Bools,
        issued: Floats | Ints,
        rate: Floats,
        amount: Floats,
        certain: float = CERTAIN_DEFAULT,
    ) -> None:
        self._amount, self._certain = amount, certain
        self._rows = np.random.default_rng(0).permutation(len(defaulted))[:_MOST_LOANS]
        self._defaulted = defaulted[self._rows]
        self._vintage = np.unique(np.nan_to_num(issued[self._rows]) // 6, return_inverse=True)[1]
        self._usual = pd.Series(self._defaulted).groupby(self._vintage).transform("mean").to_numpy()
        rarer = min(int(self._defaulted.sum()), int((~self._defaulted).sum()))
        noise = 2 * np.sqrt(1 / (12 * max(rarer, 1)))  # about two standard errors of an AUC
        price_auc = self._auc(self._groups(pd.Series(rate), ordered=True))
        self._highest_auc = max(PLAUSIBLE_AUC, price_auc + MARGIN_OVER_PRICE) + noise

    def evidence(self, column: pd.Series, ordered: bool) -> str | None:
        """Say how a column gives the outcome away, if it does. Its values are numbers if `ordered`."""
        groups = self._groups(column, ordered)
        if (auc := self._auc(groups)) > self._highest_auc:
            return f"alone, it ranks defaults with an AUC of {auc:.2f}"
        # What a loan paid says little until it is set against what was lent.
        if ordered and (auc := self._auc(self._groups(column / self._amount, ordered))) > self._highest_auc:
            return f"as a share of the loan's amount, it ranks defaults with an AUC of {auc:.2f}"
        # A rare event, such as a settlement, ranks few loans but is certain about those.
        loans, defaults, usual = (
            np.bincount(groups, weights) for weights in (None, self._defaulted, self._usual)
        )
        certain = (
            (loans >= FEWEST_IN_GROUP)
            & (defaults >= self._certain * loans)
            & (defaults - 3 * np.sqrt(usual) > 2 * usual)
        )
        if certain.any():
            return (
                f"some of its values pick out {loans[certain].sum():,} loans, of which "
                f"{defaults[certain].sum():,.0f} defaulted"
            )
        return None

    def _groups(self, column: pd.Series, ordered: bool) -> Ints:
        """Number each loan's bin or label. Missing values are a group too."""
        values = column.iloc[self._rows]
        if not ordered or values.nunique() <= _BINS:
            return np.asarray(values.where(values.isin(values.value_counts().index[:200])).factorize()[0] + 1)
        # A value that many loans share, such as 0, gets a bin to itself.
        edges = np.unique(values.quantile(np.linspace(0, 1, _BINS + 1)[1:-1], interpolation="lower"))
        shared = edges[values.value_counts(normalize=True)[edges].to_numpy() > 1 / _BINS]
        bins = np.searchsorted(edges, values) + np.searchsorted(shared, values, side="right")
        return np.where(values.isna(), 0, bins + 1)

    def _auc(self, groups: Ints) -> float:
        """Rank each half of the loans by the groups' default rates in the other; pool the vintages' AUCs."""
        size, half = groups.max(initial=0) + 1, np.arange(len(groups)) % 2
        counts = np.zeros((2, 2, self._vintage.max(initial=0) + 1, size))
        np.add.at(counts, (half, self._defaulted.astype(int), self._vintage, groups), 1)
        concordant = pairs = 0.0
        for tested, (good, bad) in enumerate(counts):
            other = half != tested
            excess = np.bincount(groups[other], (self._defaulted - self._usual)[other], size)
            order = np.argsort(excess / (np.bincount(groups[other], minlength=size) + 1))
            good, bad = good[:, order], bad[:, order]
            concordant += np.sum(bad * (good.cumsum(axis=1) - good / 2))
            pairs += good.sum(axis=1) @ bad.sum(axis=1)
        return concordant / pairs if pairs else 0.5


def refuse_leaks(history: History) -> None:
    """Raise InputError, naming each feature that was probably recorded after the loans were issued."""
    loans = history.loans
    platform = platform_of(loans.layout)
    test = LeakTest(history.status == DEFAULTED, history.issued, loans.annual_rate, loans.role("amount"))
    found = []
    for field in platform.fields:
        if field.feature and not field.trusted and (field.kind != "text" or field.name in loans.texts):
            values = loans.texts[field.name] if field.kind == "text" else loans[field.name]
            if evidence := test.evidence(pd.Series(values), ordered=field.kind in ("number", "rank")):
                found.append(
                    f"{field.derived_from or field.name} predicts default implausibly well: {evidence}."
                )
    if found:
        remedy = "Remove it from the file."
        if platform.definition:
            remedy = (
                "Take it out of [features] and add the definition again. If you are sure that every listing "
                "showed it as it stands, give it trusted = true."
            )
        raise InputError(
            f"{' '.join(found)} Such a column was usually recorded after the loan was issued, and a "
            f"model that "
            f"learnt from it would promise far too much. {remedy}",
            code="leaked_feature",
        )
