"""A history's loans by issue month and term, and which of those groups can be judged."""

from typing import NamedTuple

import numpy as np

from notepick.errors import InputError
from notepick.loans.history import RUNNING, History
from notepick.loans.months import month_name, parse_month
from notepick.numeric import Ints
from notepick.schemas.research import BacktestOptions, LeftOut


class Cohort(NamedTuple):
    month: int
    term: int
    rows: Ints  # in the history
    notes: int  # the budget

    def left_out(self, reason: str) -> LeftOut:
        return LeftOut(month=month_name(self.month), term=self.term, loans=len(self.rows), reason=reason)


def cohorts(history: History, options: BacktestOptions) -> list[Cohort]:
    """In order of month."""
    issued, term = history.issued, history.loans.term_months
    start = int(issued.min()) if options.start is None else parse_month(options.start)
    end = int(issued.max()) if options.end is None else parse_month(options.end)
    rows = np.flatnonzero((start <= issued) & (issued <= end))
    if not len(rows):
        raise InputError(
            f"No loan was issued from {month_name(start)} to {month_name(end)}. This history runs from "
            f"{month_name(int(issued.min()))} to {month_name(int(issued.max()))}."
        )
    rows = rows[np.lexsort((term[rows], issued[rows]))]
    groups = np.split(rows, 1 + np.flatnonzero(np.diff(issued[rows]) | np.diff(term[rows])))
    return [
        Cohort(int(issued[group[0]]), int(term[group[0]]), group, round(options.share * len(group)))
        for group in groups
    ]


def flaw(history: History, cohort: Cohort) -> str | None:
    """Why a cohort cannot be judged. It goes whole: the loans that finish first, or whose payments are on
    record, are no fair sample of the rest."""
    rows = cohort.rows
    if (history.as_of[rows] < cohort.month + cohort.term).any():
        return "The term had not ended when the statuses were recorded."
    if (history.status[rows] == RUNNING).any():
        return "Some loans are unfinished."
    if np.isnan(history.received[rows] + history.recovered[rows]).any():
        return "Some loans' payments or recoveries are missing."
    if cohort.notes == 0:
        return "There are too few loans for the share to come to one note."
    return None
