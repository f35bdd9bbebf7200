"""How a set of notes has done and is expected to do: its totals and its yearly returns."""

import numpy as np
from scipy import sparse
from scipy.optimize import brentq

from notepick.account.valuation import Valuation
from notepick.loans.cashflows import RECOVERY_DELAY, Fee, dated_payments
from notepick.loans.holdings import CURRENT, DEFAULTED, Holdings
from notepick.loans.returns import annual_irr
from notepick.numeric import Bools, Floats, Ints
from notepick.schemas.account import Totals

_LONGEST_HELD = 240  # months; a mistyped date must not widen every note's row
_MONTHLY_LOG_RETURNS = np.sinh(np.linspace(-6, 5, 111)) / 200
"""Where an IRR is sought: densest near zero, and from losing nearly all in a year to gaining 85-fold."""


class Ledger:
    """An account's sums and dated cash, in cells of notes that every breakdown keeps together.

    The notes are added up once, so that each further total costs almost nothing.
    """

    def __init__(
        self,
        holdings: Holdings,
        valuation: Valuation,
        expected_defaults: Floats,
        fee: Fee,
        cell_keys: Ints,
        representative: bool = True,
    ) -> None:
        """Add up the notes. Those of an account that is not `representative` give no realised return."""
        first = int(holdings.bought.min())
        keys = cell_keys * (holdings.as_of - first + 1) + holdings.bought - first
        _, self.first_notes, cell = np.unique(keys, return_index=True, return_inverse=True)
        notes, is_open = np.arange(len(holdings)), holdings.is_open
        add = sparse.csr_array((np.ones(len(notes)), (cell, notes)))
        received = holdings.received + holdings.proceeds
        self._sums = {
            "notes": add.sum(axis=1),
            "invested": add @ holdings.price,
            "received": add @ np.nan_to_num(received),
            "outstanding": add @ holdings.outstanding,
            "expected_cash": add @ valuation.expected_cash,
            "value": add @ valuation.value,
            "defaults": add @ (holdings.status == DEFAULTED),
            "expected_defaults": add @ expected_defaults,
        }
        self._unknown = (add @ np.isnan(received) > 0) | (not representative)
        self._future = (add * is_open).tocsr() @ valuation.flows

        # Each cell's cash by month since its purchase. A current note stands as at its latest due date,
        # where no interest has accrued; before its first, it has no return yet and is left out.
        paid_months = np.minimum(holdings.paid_to - holdings.bought, _LONGEST_HELD)
        held_months = np.minimum(holdings.as_of - holdings.bought, _LONGEST_HELD)
        last_month = np.select(
            [holdings.status == CURRENT, is_open, holdings.status == DEFAULTED],
            [paid_months, held_months, np.minimum(paid_months + 1 + RECOVERY_DELAY, held_months)],
            paid_months,
        )
        last_month = np.maximum(last_month, (holdings.status != CURRENT) | (holdings.received > 0))
        payments = add @ _payments(holdings, np.maximum(paid_months, 1), fee)
        shape = len(payments), max(payments.shape[1], last_month.max()) + 1

        def at_the_end(amounts: Floats) -> Floats:
            dated = sparse.coo_array((amounts * (last_month > 0), (cell, last_month)), shape)
            return np.asarray(dated.toarray())

        cash = at_the_end(np.nan_to_num(holdings.proceeds))
        cash[:, 0] -= add @ (holdings.price * (last_month > 0))
        cash[:, 1 : 1 + payments.shape[1]] += payments
        self._at_value = cash + at_the_end(valuation.value * is_open)
        self._at_par = cash + at_the_end(holdings.outstanding)
        self._months = holdings.bought[self.first_notes, None] - first + np.arange(shape[1])

    def totals(self, cells: Bools | slice = slice(None)) -> Totals:
        """Total some cells. `first_notes` gives a note of each cell to choose them by."""
        sums = {name: round(float(values[cells].sum()), 2) for name, values in self._sums.items()}
        at_value = at_par = None
        if not self._unknown[cells].any():
            at_value, at_par = (
                money_weighted_return(
                    np.bincount(self._months[cells].ravel(), cash[cells].ravel()).astype(float)
                )
                for cash in (self._at_value, self._at_par)
            )
        expected = return_from_here(self._future[cells].sum(axis=0), self._sums["outstanding"][cells].sum())
        returns = {"realised_return": at_value, "realised_return_at_par": at_par, "expected_return": expected}
        return Totals.model_validate(sums | returns)


def return_from_here(flows: Floats, outstanding: float) -> float | None:
    """Compute the yearly IRR of open notes' expected monthly cash, on their principal."""
    return float(annual_irr(flows[None] / outstanding)[0]) if outstanding > 0 else None


def money_weighted_return(cash: Floats) -> float | None:
    """Compute the yearly IRR of monthly cash that goes in and out, or None if nothing went in.

    Such cash can have several IRRs. This is the one nearest zero at which a higher rate lowers the value.
    """
    cash = np.trim_zeros(cash)
    if not (cash < 0).any():
        return None
    months, grid = np.arange(len(cash)), _MONTHLY_LOG_RETURNS

    def net_value(log_return: Floats | float) -> Floats:
        exponents = -np.multiply.outer(log_return, months)
        return np.asarray(np.exp(exponents - exponents.max(axis=-1, keepdims=True)) @ cash)

    gains = net_value(grid) > 0
    crossings = np.flatnonzero(gains[:-1] & ~gains[1:])
    if not len(crossings):
        return None if gains[-1] else -1.0
    low = crossings[np.argmin(abs(grid[crossings]))]
    return float(np.expm1(12 * brentq(net_value, grid[low], grid[low + 1])))


def _payments(holdings: Holdings, last_month: Ints, fee: Fee) -> Floats:
    """Date each note's payments [note, month since its purchase], net of the stated or the usual fees."""
    received = np.nan_to_num(holdings.received)
    # As in a history, no past payoff is given the cap on its fee, which has not always applied.
    flows = dated_payments(
        holdings.loans.annual_rate,
        holdings.term_when_bought,
        received / holdings.invested,
        last_month,
        fee._replace(capped_months=0.0),
    )
    as_stated = (received - holdings.fees) / np.maximum(flows.sum(axis=1), 1e-300)
    flows *= np.where(np.isnan(as_stated) | (received == 0), holdings.invested, as_stated)[:, None]
    return flows
