"""Check that a history behaves as its definition says. Nothing else would notice a wrong column or unit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from notepick.errors import InputError
from notepick.loans.cashflows import instalment, scheduled_balance
from notepick.loans.history import REPAID, History
from notepick.platforms import Field, platform_of
from notepick.platforms.fields import label_key

_FEWEST_LOANS = 20


def check_statuses(labels: Sequence[str], status: Field) -> None:
    """Refuse common labels that the definition lacks. Their loans may well be the defaults."""
    if unlisted := [label for label in labels if label_key(label) not in status.label_codes]:
        raise InputError(
            f"The definition's [statuses] lacks {', '.join(map(repr, unlisted[:10]))}. Leaving those loans "
            "out would bias every probability of default. List each label, under cancelled if such loans "
            "were never paid out, and add the definition again.",
            "unlisted_status",
        )


def check_payments(history: History) -> None:
    """Refuse a history whose repaid loans did not pay what their amount, rate and term imply."""
    rate, term = history.loans.annual_rate, history.loans.term_months
    repaid = (history.status == REPAID) & ~np.isnan(history.received)
    if repaid.sum() >= _FEWEST_LOANS and (short := np.mean(history.received[repaid] < 0.9)) > 0.03:
        raise InputError(
            f"{short:.0%} of the repaid loans paid back under 90% of their amount. If a repaid status also "
            "covers loans that were written off or sold, name a default_date column. Otherwise check the "
            "amount, funded and total_paid columns in the definition.",
            "payments_disagree",
        )
    # An early payoff has too little interest to compare.
    compared = repaid & (2 * history.end_age >= term)
    if compared.sum() < _FEWEST_LOANS:
        return
    rate, term, age = rate[compared], term[compared], history.end_age[compared]
    scheduled = age * instalment(rate, term) + scheduled_balance(rate, term, age) - 1
    median, upper = np.quantile((history.received[compared] - 1) / scheduled, [0.5, 0.75])
    if upper > 1.3:
        raise InputError(
            f"A quarter of the repaid loans paid at least {upper:.1f} times the interest of equal monthly "
            "instalments. If they are bullet or interest-only loans, they cannot be modelled. Otherwise the "
            "rate is monthly or flat, the terms are in years, or total_paid holds the lender's own fees.",
            "payments_disagree",
        )
    if median < 0.75:
        raise InputError(
            f"Repaid loans paid about {median:.0%} of the interest that their rate implies, so expected "
            "returns would be too high. The definition's rate must be the nominal one, not an APR with fees, "
            "and its total_paid must hold principal and interest, before the service fee.",
            "payments_disagree",
        )


def note_empty_features(history: History) -> History:
    """Note the features that no loan has a value for, as happens when a name is misspelt."""
    loans = history.loans
    given = {name for name, cells in loans.texts.items() if any(cells)}
    given |= {name for name in loans.layout.index if not np.isnan(loans[name]).all()}
    fields = platform_of(loans.layout).fields
    empty = [f.derived_from or f.name for f in fields if f.feature and f.name not in given]
    if not empty:
        return history
    first, *others = history.sources
    note = f"No loan has a value for {', '.join(empty[:10])}. Does the definition spell it as the file does?"
    return replace(history, sources=(first.model_copy(update={"notes": [*first.notes, note]}), *others))
