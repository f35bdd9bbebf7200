"""A platform's owned notes, or a history's rows as a book of whole loans, to `Holdings`."""

from datetime import date

import numpy as np
import pandas as pd

from notepick.errors import InputError, Message, counted
from notepick.ingest.limits import DEFAULT_LIMITS, Limits
from notepick.ingest.outcomes import instalments_covered, payoff_age
from notepick.ingest.reading import read_all
from notepick.ingest.schema import Platforms
from notepick.ingest.validation import Rows
from notepick.loans.cashflows import instalment, scheduled_balance
from notepick.loans.columns import Loans
from notepick.loans.holdings import (
    CURRENT,
    DEFAULTED,
    FILE,
    GRADE,
    LATE,
    REPAID,
    SOLD,
    Holdings,
    has_borrower_fields,
    instalments_left,
)
from notepick.loans.months import month_name, month_number
from notepick.numeric import Bools, Floats, Ints
from notepick.platforms import PLATFORMS, Platform, platform_of
from notepick.platforms.platform import CHARGED_OFF, NOTE_ID, STANDINGS, Notes

_CANCELLED = STANDINGS.index("cancelled")
_ROW_WARNINGS_SHOWN = 5


def read_holdings(
    source: bytes | pd.DataFrame,
    platform: str | Platform | None = None,
    limits: Limits = DEFAULT_LIMITS,
    platforms: Platforms = PLATFORMS,
    as_of: int | None = None,
) -> Holdings:
    """Read each note once. `as_of` states the month of the statuses, otherwise inferred.

    One bad note refuses the whole, since totals and limits that ignored it would be wrong unseen.
    """
    rows = read_all(source, "notes", platform, limits, platforms)
    notes, loans = rows.platform.notes(rows.columns, rows.spelling), rows.loans()
    _check(rows, notes, loans)
    by_instalment = (notes.instalment / instalment(loans.annual_rate, loans.role("term"))).round()
    np.copyto(loans.role("amount"), by_instalment, where=np.isnan(loans.role("amount")))

    note_ids = rows.texts.get(f"holdings {NOTE_ID}") or [None] * len(loans)
    repeated, cancelled = _repeated(note_ids, loans, notes), notes.standing == _CANCELLED
    kept = np.flatnonzero(~repeated & ~cancelled & (notes.invested > 0))
    ids = [note_ids[row] or loans.ids[row] or str(row + 1) for row in kept.tolist()]
    warnings = _reading_warnings(rows)
    if copies := int(repeated.sum()):
        rows_repeat = counted(copies, "row repeats", "rows repeat")
        warnings.append(Message("repeated_notes", f"{rows_repeat} another note, which is counted once."))
    if empty := len(loans) - len(kept) - copies:
        notes_were = counted(empty, "cancelled or empty note was", "cancelled or empty notes were")
        warnings.append(Message("cancelled_notes", f"{notes_were} left out."))
    if len(kept) < len(loans):
        loans, notes = loans.take(kept), Notes._make([notes.is_book, *(column[kept] for column in notes[1:])])

    timeline = _Timeline(notes, loans, _statuses(notes), as_of)
    status, principal = timeline.status, timeline.principal()
    # A defaulted loan that the platform sold on has no further recovery to come.
    principal[(status == DEFAULTED) & notes.sold] = 0
    is_new = (status == CURRENT) & (timeline.paid_to == timeline.bought)
    return Holdings(
        ids=ids,
        rows=kept,
        loans=loans,
        as_of=timeline.as_of,
        status=status,
        days_late=timeline.days_late(),
        issued=timeline.issued,
        bought=timeline.bought,
        paid_to=timeline.paid_to,
        invested=notes.invested,
        price=np.where(notes.price > 0, notes.price, notes.invested),
        principal=principal,
        received=np.where(np.isnan(notes.received) & is_new, 0, notes.received),
        fees=notes.fees,
        proceeds=np.nan_to_num(notes.recovered) + np.where(status == SOLD, notes.sale_proceeds, 0),
        basis=np.where(has_borrower_fields(loans), FILE, GRADE),
        recorded_pd=np.full(len(loans), np.nan),
        repeated=copies,
        warnings=(*warnings, *timeline.warnings),
    )


def _check(rows: Rows, notes: Notes, loans: Loans) -> None:
    for row, error in sorted(rows.errors.items()):
        raise InputError(
            f"Note {row + 1:,} of the holdings cannot be read. {error.message}", "unreadable_note"
        )
    if rows.ids and notes.is_book and np.isnan(notes.standing).all():
        raise InputError(
            "These rows are not notes that you own, since they give no amount invested and no status. "
            "Download your notes from the platform; new listings go to `notepick score`.",
            "not_holdings",
        )
    term = loans.role("term")
    scheduled = notes.invested * term * instalment(loans.annual_rate, term)
    faults = {
        "Its amount invested is missing or impossible.": np.isnan(notes.invested),
        "Its loan's id is missing.": pd.isna(np.array(rows.ids, dtype=object)) & (not notes.is_book),
        "Its principal outstanding is far above the amount invested.": notes.outstanding > 2 * notes.invested,
        "It has received far more than its loan could pay.": notes.received > 3 * scheduled,
    }
    for cause, faulty in faults.items():
        for row in np.flatnonzero(faulty & (notes.invested != 0))[:1]:
            raise InputError(f"Note {row + 1:,} of the holdings cannot be read. {cause}", "unreadable_note")


def _reading_warnings(rows: Rows) -> list[Message]:
    cells = [f"Note {row + 1:,}: {text}" for row, texts in rows.row_warnings.items() for text in texts]
    if (more := len(cells) - _ROW_WARNINGS_SHOWN) > 0:
        cells[_ROW_WARNINGS_SHOWN:] = [
            f"{counted(more, 'more value was', 'more values were')} taken as unknown."
        ]
    return [*rows.warnings, *(Message("note_value_unknown", text) for text in cells)]


def _repeated(note_ids: list[str | None], loans: Loans, notes: Notes) -> Bools:
    """Find each note's other copies, keeping the one with the most paid, or else the last.

    Without their own ids, two notes in one loan are two notes; two rows of one whole loan are not.
    """
    keys = pd.DataFrame({"note": note_ids, "loan": loans.ids, "invested": notes.invested}, dtype=object)
    known = keys.note.notna() | (keys.loan.notna() & notes.is_book)
    order = np.argsort(np.nan_to_num(notes.received), kind="stable")
    return np.asarray(known & keys.iloc[order].duplicated(keep="last").sort_index())


def _statuses(notes: Notes) -> Ints:
    """Settle each note's status. Where the platform's says nothing, a note that owes nothing is closed."""
    lost = (notes.received < 0.99 * notes.invested) | (notes.recovered > 0)
    closed = np.where(lost, DEFAULTED, REPAID)
    status = np.where(notes.standing <= CHARGED_OFF, notes.standing, CURRENT).astype(np.int64)
    not_yet_issued = (notes.standing == CURRENT) & (notes.received == 0)
    status = np.where((status <= LATE) & (notes.outstanding == 0) & ~not_yet_issued, closed, status)
    status[(status == CURRENT) & (notes.days_late > 0)] = LATE
    # A platform also marks as sold the charged-off loans that it sells to a collector.
    status[notes.sold & ((notes.standing != CHARGED_OFF) | (notes.sale_proceeds > 0))] = SOLD
    return status


class _Timeline:
    """When notes were issued, bought and last paid. A date that a file lacks follows from the payments."""

    def __init__(self, notes: Notes, loans: Loans, status: Ints, as_of: int | None) -> None:
        self.notes, self.status, self.warnings = notes, status, list[Message]()
        self.rate, self.lag = loans.annual_rate, loans.layout.charge_off_lag
        resale_age = np.fmax(notes.bought - notes.issued, 0)
        self.term = np.maximum(loans.role("term") - resale_age, 1)
        self.months_paid = self._months_paid(notes.last_paid - notes.issued - resale_age)
        self.as_of = self._status_month(notes.issued + resale_age, loans.role("listed"), as_of)

        least_age = np.nan_to_num(self.months_paid) + np.select(
            [status == DEFAULTED, status == LATE], [self.lag, np.ceil(np.nan_to_num(notes.days_late) / 30)]
        )
        guessed = self.as_of - np.where(np.isnan(notes.age), least_age, notes.age)
        self.issued = np.where(np.isnan(notes.issued), guessed, notes.issued).astype(np.int64)
        self.bought = np.minimum(self.issued + resale_age, self.as_of).astype(np.int64)
        if undated := np.sum(np.isnan(notes.issued) & np.isnan(notes.age) & (least_age > 0)):
            text = f"For {counted(int(undated), 'note', 'notes')} with no issue date, the age is an estimate."
            self.warnings.append(Message("notes_undated", text))

        held = self.as_of - self.bought
        # Where neither a status nor days past due say so, only its payments show that a note is late.
        no_status = platform_of(loans.layout).status is None
        unstated = np.isnan(notes.standing) | (no_status & np.isnan(notes.days_late))
        missed_payments = unstated & (status == CURRENT) & (held - self.months_paid >= 2)
        self.status = status = np.where(missed_payments, LATE, status)
        # With no sign of when a note stopped paying, it is put midway through the months that it could have.
        unknown = np.select(
            [status == CURRENT, status == LATE], [held, held - 2], np.fmin(held, self.term) // 2
        )
        paid_to = self.bought + np.where(np.isnan(self.months_paid), unknown, self.months_paid)
        paid_to = np.where(status == CURRENT, np.maximum(paid_to, self.as_of - 1), paid_to)
        paid_to = np.where((status == SOLD) & ~np.isnan(notes.sale_date), notes.sale_date, paid_to)
        self.paid_to = np.clip(paid_to, self.bought, self.as_of).astype(np.int64)

    def principal(self) -> Floats:
        """Give the principal as stated, or else on schedule. A charge-off's is often stated as nothing."""
        notes = self.notes
        paid = notes.received / notes.invested / instalment(self.rate, self.term)
        paid = np.where(np.isnan(paid), self.paid_to - self.bought, paid)
        scheduled = notes.invested * np.nan_to_num(scheduled_balance(self.rate, self.term, paid), nan=1)
        return np.where(notes.outstanding > 0, notes.outstanding, scheduled.round(6))

    def days_late(self) -> Floats:
        behind = np.maximum(30.0 * (self.as_of - self.paid_to) - 15, 1)
        return np.where(
            self.status == LATE, np.where(self.notes.days_late > 0, self.notes.days_late, behind), 0
        )

    def _months_paid(self, dated: Floats) -> Floats:
        """Count the months from each note's purchase to its last payment; an open note's in instalments."""
        notes, repaid = self.notes, self.status == REPAID
        received = notes.received / notes.invested
        by_balance = self.term - instalments_left(self.rate, self.term, notes.outstanding / notes.invested)
        covered = instalments_covered(received, self.rate, self.term)
        covered = np.where(np.isnan(covered) & (notes.outstanding > 0), by_balance, covered)
        # A payoff cannot have come well before the interest on it was due.
        interest = np.where(repaid, received - 1, np.nan)
        by_interest = payoff_age(interest, self.rate, np.nan_to_num(self.term).astype(np.int64))
        payoff = np.where((dated >= by_interest / 2) | np.isnan(by_interest), dated, by_interest)
        return np.select([repaid, (self.status > LATE) & ~np.isnan(dated)], [payoff, dated], covered)

    def _status_month(self, bought: Floats, listed: Floats, stated: int | None) -> int:
        """Settle the month of the statuses, and say where the file's dates disagree with a stated one."""
        notes = self.notes
        latest = int(np.fmax.reduce([bought, listed, notes.last_paid, notes.sale_date], axis=None, initial=0))
        if not latest:
            if stated is None and len(bought):
                text = "The holdings have no dates, so they were taken as today's."
                self.warnings.append(Message("as_of_today", text))
            today = date.today()
            return stated or month_number(today.year, today.month)
        inferred = max(latest, self._implied_month(bought + self.months_paid))
        if stated is not None and stated < latest:
            raise InputError(
                f"This file has dates up to {month_name(latest)}, so it cannot show the account in "
                f"{month_name(stated)}. Give the month in which it was downloaded.",
                "as_of_too_early",
            )
        if stated is not None and stated > inferred + 1 and (self.status == CURRENT).any():
            text = (
                f"This file seems to date from {month_name(inferred)}, not {month_name(stated)}. It lacks "
                "any payments and defaults since, so the record so far is unreliable. Download it again."
            )
            self.warnings.append(Message("as_of_later", text))
        return stated or inferred

    def _implied_month(self, paid_to: Floats) -> int:
        """Find the month that most current notes are paid to, or by which all closed ones had shown."""
        notes = self.notes
        undated = (self.status == CURRENT) & np.isnan(notes.last_paid) & np.isnan(notes.age) & (paid_to > 0)
        implied = [np.quantile(paid_to[undated], 0.6, method="lower")] if undated.any() else []
        if not (self.status <= LATE).any():
            implied = (paid_to + self.lag * (self.status == DEFAULTED)).tolist()
        return int(np.fmax.reduce([0, *implied, np.fmax.reduce(notes.seen)]))
