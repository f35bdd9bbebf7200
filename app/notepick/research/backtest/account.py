"""A strategy run as an account through time: repayments are reinvested, and idle cash earns nothing."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from notepick.account.performance import money_weighted_return
from notepick.loans.cashflows import RECOVERY_DELAY, scheduled_balance
from notepick.loans.history import DEFAULTED, History
from notepick.loans.holdings import CURRENT, FILE, LATE, Holdings
from notepick.loans.months import month_name
from notepick.numeric import Floats, Ints
from notepick.schemas.research import AccountResult, Purchase, Strategy, WorstYear

SMALLEST_SHARE_OF_PEAK = 0.1
"""An account that has nearly run off holds too few notes for its year to mean anything."""


class Account:
    """What has been bought from a history, and what that pays and owes in each month from `first`."""

    def __init__(self, history: History, first: int) -> None:
        self._history, self._first = history, first
        self.rows, self.amounts = np.zeros(0, np.int64), np.zeros(0)
        self._rate, self._term = history.loans.annual_rate, history.loans.term_months
        longest = max(self._term.max(), history.last_payment_age.max()) + RECOVERY_DELAY
        months = history.issued.max() + longest + 1 - first
        self.received, self.current, self.late, self.late_notes = np.zeros((4, months))

    def buy(self, month: int, rows: Ints, amounts: Floats) -> None:
        self.rows, self.amounts = np.append(self.rows, rows), np.append(self.amounts, amounts)
        flows = self._history.take(rows).realised_flows(self._history.loans.layout.fee)
        current, late = self._principal(rows[:, None], np.arange(flows.shape[1]))
        now, then = month - self._first, month - self._first + flows.shape[1]
        self.received[now + 1 : then + 1] += amounts @ flows
        self.current[now:then] += amounts @ current
        self.late[now:then] += amounts @ late
        self.late_notes[now:then] += np.count_nonzero(late, axis=0)

    def holdings(self, month: int) -> Holdings:
        """List the outstanding notes as their owner would see them in a month."""
        current, late = self._principal(self.rows, month - self._history.issued[self.rows])
        held = current + late > 0
        notes, amounts, unknown = (
            self._history.take(self.rows[held]),
            self.amounts[held],
            np.full(held.sum(), np.nan),
        )
        paid_to = np.minimum(month, notes.issued + notes.end_age - 1)
        return Holdings(
            ids=list(map(str, self.rows[held])),
            rows=self.rows[held],
            loans=notes.loans,
            as_of=month,
            status=np.where(paid_to < month, LATE, CURRENT),
            days_late=np.maximum(30.0 * (month - paid_to) - 15, 0),
            issued=notes.issued,
            bought=notes.issued,
            paid_to=paid_to,
            invested=amounts,
            price=amounts,
            principal=amounts * (current + late)[held],
            received=unknown,
            fees=unknown,
            proceeds=unknown,
            basis=np.full(len(notes), FILE),
            recorded_pd=unknown,
        )

    def _principal(self, rows: Ints, age: Ints) -> tuple[Floats, Floats]:
        """The share of a loan that is owed at an age: while it pays, and from then until its charge-off."""
        history, lag = self._history, self._history.loans.layout.charge_off_lag
        end, charge_off = history.end_age[rows], history.last_payment_age[rows] + lag
        owed = scheduled_balance(self._rate[rows], self._term[rows], np.minimum(age, end - 1))
        late = (history.status[rows] == DEFAULTED) & (end <= age) & (age < charge_off)
        return owed * (age < end), owed * late


def run_account(
    name: Strategy,
    history: History,
    offers: Mapping[int, tuple[Ints, Callable[[float, Account], Floats]]],
    starting_sum: float,
    deposit: float,
) -> AccountResult:
    """Invest in each month of `offers`, which gives its loans' rows and how to divide cash among them.

    After the last, cash is taken out as it comes. Every note runs its course, so no valuation is needed.
    """
    first, last = min(offers), max(offers)
    account, cash, months = Account(history, first), 0.0, []
    for index, month in enumerate(range(first, first + len(account.received))):
        # The running total is rounded, so that the months' cents add up and never drift from it.
        received = account.received[: index + 1].sum().round(2) - account.received[:index].sum().round(2)
        deposited = starting_sum if month == first else deposit * (month <= last)
        cash, invested = round(cash + received + deposited, 2), 0.0
        if month in offers:
            rows, choose = offers[month]
            amounts = choose(cash, account)
            if invested := amounts.sum():
                account.buy(month, rows[amounts > 0], amounts[amounts > 0])
        withdrawn = cash * (month > last)
        cash = round(cash - invested - withdrawn, 2)
        months.append((month_name(month), deposited, received, invested, withdrawn, cash))

    frame = pd.DataFrame(months, columns=["month", "deposited", "received", "invested", "withdrawn", "cash"])
    frame = frame.assign(value=frame.cash + account.current, late=account.late, late_notes=account.late_notes)
    frame = frame.round(2).loc[
        : np.flatnonzero(frame.deposited + frame.withdrawn + frame.late).max(initial=0)
    ]
    buying, listed = frame.loc[: last - first], slice(None if name == "yours" else 0)
    return AccountResult(
        strategy=name,
        deposited=round(frame.deposited.sum(), 2),
        withdrawn=round(frame.withdrawn.sum(), 2),
        annual_return=money_weighted_return((frame.withdrawn - frame.deposited).to_numpy()),
        idle_share=buying.cash.sum() / (buying.value.sum() or 1),
        worst_year=_worst_year(frame),
        months=frame.to_dict("records"),
        purchases=purchases(history, account.rows[listed], account.amounts[listed]),
    )


def purchases(history: History, rows: Ints, amounts: Floats) -> list[Purchase]:
    return [
        Purchase(month=month_name(history.issued[row]), id=history.loans.ids[row], amount=amount)
        for row, amount in zip(rows.tolist(), amounts.tolist(), strict=True)
    ]


def _worst_year(months: pd.DataFrame) -> WorstYear | None:
    """Find the twelve months in a row with the lowest time-weighted return."""
    opening = months.value.shift()
    opening = opening.where(opening > SMALLEST_SHARE_OF_PEAK * opening.cummax())
    growth = (months.value + months.withdrawn - months.deposited) / opening
    years = growth.rolling(12).apply(np.prod, raw=True).dropna()
    if years.empty:
        return None
    end = years.idxmin()
    return WorstYear(start=months.month[end - 11], end=months.month[end], annual_return=years[end] - 1)
