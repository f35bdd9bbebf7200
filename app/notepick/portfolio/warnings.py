"""What an investor should know before sending an order."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

import numpy as np

from notepick.errors import Message, counted
from notepick.loans.cashflows import Outcomes, expected_flows
from notepick.loans.listings import Listings
from notepick.money import format_money
from notepick.numeric import Floats
from notepick.portfolio.holdings import Held
from notepick.portfolio.selection import because, skipped
from notepick.scoring.scorer import Assessment, Scorer
from notepick.scoring.warnings import extrapolation_warning, input_warnings, state_rows

CONCENTRATED = 0.2  # of an account in one loan, from which a percentile can hide what a default would do


def left_out_warning(left_out: list[tuple[Message, int]], listings: int) -> list[Message]:
    """Say how many listings no strategy could have bought, with the commonest reasons."""
    if not left_out:
        return []
    total, commonest = sum(count for _, count in left_out), sorted(left_out, key=lambda pair: -pair[1])[:3]
    text = f"{total:,} of {counted(listings, 'listing', 'listings')} could not be bought"
    if len(left_out) == 1:
        text += f", {because(total, left_out[0][0])}"
    else:
        text += ". " + " ".join(skipped(count, reason) for reason, count in commonest)
    return [Message("listings_left_out", text)]


def concentration_warning(outcomes: Outcomes, amounts: Floats, held: float, currency: str) -> list[Message]:
    """Warn of a large loan. If its chance of default is under 5%, no 5% quantile shows the loss."""
    if not amounts.any() or (share := amounts.max() / (amounts.sum() + held)) < CONCENTRATED:
        return []
    largest, amount = outcomes.take(np.array([amounts.argmax()])), float(amounts.max())
    if (chance := largest.default.sum()) == 0:
        return []
    loss = (
        1
        - expected_flows(largest._replace(default=largest.default / chance, payoff=0 * largest.payoff)).sum()
    )
    average = f", and an average one {format_money(loss * amount, currency)}" if loss > 0 else ""
    text = (
        f"One loan holds {share:.0%} of the money invested, and its chance of default is {chance:.1%}. "
        f"An early default loses most of its {format_money(amount, currency)}{average}. "
        "More loans spread that risk."
    )
    return [Message("few_loans", text)]


def uncounted_warnings(held: Held, unstated_bids: int) -> Iterator[Message]:
    """Warn of holdings and bids that the figures or the limits could not count in full."""
    if (rest := float(held.amounts.sum() - sum(amounts.sum() for _, amounts in held.forecasts))) >= 0.005:
        yield Message(
            "holdings_not_forecast",
            f"The rate or term of {format_money(rest, held.loans.layout.currency)} of your notes and bids is "
            "unknown. They count toward your caps and limits, but not in the account's return and risk.",
        )
    if unstated_bids:
        yield Message(
            "bids_estimated",
            f"You have bid on {counted(unstated_bids, 'listing', 'listings')} for amounts that are not known "
            "here, so each counts as one note toward your limits. Give the orders as pending to be exact.",
        )


def scoring_warnings(
    scorer: Scorer, listings: Listings, rows: list[int], assessment: Assessment, amounts: Floats
) -> list[str]:
    """List the request's warnings, then a digest of those that scoring gives the loans bought."""
    held = np.flatnonzero(amounts)
    terms = assessment.outcomes.term_months[held[assessment.extrapolated[held]]].tolist()
    extended = Counter(extrapolation_warning(scorer, term, accepted=True) for term in terms)
    found = [
        *scorer.warnings(listings),
        *(Message("extrapolated", f"{n} of {len(held)} loans: {text}") for text, n in extended.items()),
    ]

    states = state_rows(assessment.features.states[held])
    by_state = {state: input_warnings(scorer, state, listings.spelling) for state in set(states)}
    each = [
        [*listings.row_warnings.get(rows[index], ()), *by_state[state]]
        for index, state in zip(held.tolist(), states, strict=True)
    ]
    for text, count in Counter(chain.from_iterable(each)).most_common(1):
        warned = sum(map(bool, each))
        subject = f"{warned:,} of the {len(held):,} loans chosen" if len(held) > 1 else "The loan chosen"
        lead = "has a warning." if warned == 1 else f"have warnings. The commonest is on {count:,}:"
        digest = f"{subject} {lead} {text}"
        found.append(Message("loan_warnings", digest))
    return found
