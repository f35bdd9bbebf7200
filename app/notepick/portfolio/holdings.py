"""What an account already holds: its notes, and its bids that are not yet notes."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from notepick.errors import InputError, Message
from notepick.loans.columns import Layout, Loans
from notepick.loans.holdings import SOLD, Holdings
from notepick.loans.listings import Listings
from notepick.numeric import Floats
from notepick.platforms.platform import Platform
from notepick.risk.factors import Pool
from notepick.risk.seasoning import forecast_notes
from notepick.schemas.portfolio import PortfolioOptions
from notepick.scoring.scorer import Scorer

MAX_BIDS = 100_000

# The keys of LendingClub's and Prosper's order bodies and responses, and of a plain order.
_LIST_KEYS = ("orders", "orderConfirmations", "bid_requests", "result")
_ID_KEYS = ("loanId", "listing_id", "id")
_AMOUNT_KEYS = ("requestedAmount", "bid_amount", "amount")
_ORDER_KEYS = ("orderInstructId", "order_id")
_ANSWER_KEYS = frozenset({"investedAmount", "bid_status", "bid_result", "bid_amount_placed"})
# Any other result may have placed money, and to bid again is worse than to miss a loan.
_FAILED = re.compile("FAILED|TOO_HIGH|TOO_LOW|INSUFFICIENT|CANNOT|NOT_ELIGIBLE|NOT_BIDDABLE|NOT_MET", re.I)
_NUMBER = re.compile(r"([0-9]+)\.0*")


@dataclass(frozen=True)
class Held:
    """A row for each outstanding note, and then for each pending bid. The loans' ids are their listings'."""

    loans: Loans  # NaN wherever nothing is known
    amounts: Floats
    forecasts: Sequence[tuple[Pool, Floats]] = ()  # the loans whose outcomes are known, with their amounts
    bids: int = 0
    warnings: Sequence[Message] = ()
    # The notes that were read but are not held. A bid that became one of them is no longer pending.
    former_ids: Sequence[str | None] = ()
    closed: int = 0
    sold: int = 0
    repeated: int = 0

    @classmethod
    def of(cls, loans: Loans, outstanding: Floats, pool: Pool | None = None) -> "Held":
        """Hold notes. Without `pool`, their outcomes from now, they count toward caps and limits alone."""
        return cls(loans, outstanding, [(pool, outstanding)] if pool and outstanding.any() else [])

    @classmethod
    def nothing(cls, layout: Layout) -> "Held":
        return cls(Loans(layout, [], np.zeros((0, len(layout.index))), {}), np.zeros(0))

    @property
    def notes(self) -> int:
        return len(self.amounts) - self.bids

    def with_bids(
        self, bids: Mapping[str, float], sources: Sequence[Loans], scorer: Scorer, options: PortfolioOptions
    ) -> "Held":
        """Add the bids that are not yet notes, each with its listing from the first source that has it."""
        issued = {listing_key(id) for id in (*self.loans.ids, *self.former_ids) if id}
        left, parts, amounts = {key: amount for key, amount in bids.items() if key not in issued}, [], []
        for source in sources if left else ():
            rows = {key: row for row, id in enumerate(source.ids) if (key := listing_key(id or "")) in left}
            parts.append(source.take(np.array(list(rows.values()), dtype=np.int64)))
            amounts += [left.pop(key) for key in rows]
        forecasts, layout = list(self.forecasts), self.loans.layout
        if amounts:
            known = Loans.joined(parts)
            outcomes = scorer.assess(known, options.model, options.assumptions).outcomes
            forecasts.append((Pool.of(known, outcomes, scorer.bundle.risk), np.array(amounts)))
        unknown = Loans(layout, list(left), np.full((len(left), len(layout.index)), np.nan), {})
        return replace(
            self,
            loans=Loans.joined([self.loans, *parts, unknown]),
            amounts=np.concatenate([self.amounts, amounts, list(left.values())]),
            forecasts=forecasts,
            bids=len(amounts) + len(left),
        )


def held_notes(holdings: Holdings, scorer: Scorer, options: PortfolioOptions) -> Held:
    """Keep the notes that are outstanding, and forecast those whose rate and term are known."""
    held, former = holdings.held(), holdings.take(holdings.outstanding <= 0)
    known, forecasts, sold = held.take(held.has_terms), [], int((former.status == SOLD).sum())
    if len(known):
        forecasts.append(
            (forecast_notes(scorer, known, options.model, options.assumptions).pool, known.outstanding)
        )
    return Held(
        held.loans,
        held.outstanding,
        forecasts,
        warnings=holdings.warnings,
        former_ids=former.loans.ids,
        closed=len(former) - sold,
        sold=sold,
        repeated=holdings.repeated,
    )


def unstated_bids(listings: Listings, held: Held, bids: Mapping[str, float]) -> dict[str, float]:
    """Assume one note in each listing that the platform marks as bid on, if no note or bid gives the sum."""
    marked = [listings.ids[row] for row, reason in listings.unbuyable.items() if reason.code == "already_bid"]
    known = {*bids, *(listing_key(id) for id in (*held.loans.ids, *held.former_ids) if id)} if marked else ()
    return {key: listings.loans.layout.note for key in map(listing_key, marked) if key not in known}


def listing_key(id: str) -> str:
    """Normalise an id for comparison, so that 007 and 7.0 are both listing 7."""
    if "." in id and (number := _NUMBER.fullmatch(id)):
        id = number[1]
    return id.lstrip("0") or "0" if id.isdigit() else id


def read_bids(pending: Any, platform: Platform) -> dict[str, float]:
    """Total the money that order bodies and order responses commit to each listing.

    A response replaces the bodies before it, and any earlier response to the same order. A failed or expired
    bid commits nothing, and a partial fill only what was placed.
    """
    own = platform.order
    lists, ids, amounts = list(_LIST_KEYS), list(_ID_KEYS), list(_AMOUNT_KEYS)
    if own is not None:
        lists, ids, amounts = [own.list_key, *lists], [own.id_key, *ids], [own.amount_key, *amounts]
    sent: dict[str, float] = {}
    answered: dict[str, dict[str, float]] = {}
    for count, (order, bid) in enumerate(_bids(pending, lists, ids)):
        if count == MAX_BIDS:
            raise InputError(f"There are more than {MAX_BIDS:,} pending bids.", code="invalid_pending")
        id = _first(bid, ids)
        if type(id) not in (int, str) or not str(id).strip():
            raise InputError(
                f"A pending bid's listing id, {id!r:.40}, is neither a whole number nor text.",
                code="invalid_pending",
            )
        key, amount = listing_key(str(id).strip()), _money(_first(bid, amounts), id)
        if _ANSWER_KEYS.isdisjoint(bid):
            sent[key] = sent.get(key, 0.0) + amount
        else:
            sent[key] = 0.0
            answered.setdefault(key, {})[order] = _placed(bid, amount, id)
    totals = {key: max(amount, sum(answered.get(key, {}).values())) for key, amount in sent.items()}
    return {key: round(amount, 2) for key, amount in totals.items() if amount >= 0.005}


def _bids(
    item: Any, lists: Sequence[str], ids: Sequence[str], order: str = "", depth: int = 0
) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Find each bid, with its order's id, in a body, a response, a page of responses or a list of those."""
    if isinstance(item, list) and depth < 8:
        for part in item:
            yield from _bids(part, lists, ids, order, depth + 1)
    elif isinstance(item, dict) and not item.keys().isdisjoint(lists):
        yield from _bids(_first(item, lists), lists, ids, str(_first(item, _ORDER_KEYS)), depth + 1)
    elif isinstance(item, dict) and not item.keys().isdisjoint(ids):
        yield order, item
    else:
        raise InputError(
            "The pending orders must be order bodies as Notepick gave them, or the platform's responses to "
            "those. One of them is neither.",
            code="invalid_pending",
        )


def _placed(bid: Mapping[str, Any], amount: float, id: object) -> float:
    if bid.get("investedAmount") is not None:
        return _money(bid["investedAmount"], id)
    status, placed = str(bid.get("bid_status")).upper(), _money(bid.get("bid_amount_placed") or 0, id)
    if status == "EXPIRED":
        return 0.0
    failed = status != "INVESTED" and _FAILED.search(str(bid.get("bid_result")))
    return placed or (0.0 if failed else amount)


def _first(item: Mapping[str, Any], keys: Sequence[str]) -> Any:
    return next((item[key] for key in keys if key in item), None)


def _money(value: Any, id: object) -> float:
    try:
        amount = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        amount = math.nan
    if not 0 <= amount <= 1e9:
        raise InputError(
            f"The pending bid on listing {id!s:.40} has no usable amount.", code="invalid_pending"
        )
    return amount
