"""A platform's owned-notes reply to the dollars held in each loan."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from notepick.errors import InputError
from notepick.ingest.limits import DEFAULT_LIMITS, Limits
from notepick.ingest.reading import read_all
from notepick.loans.columns import Loans
from notepick.numeric import Floats
from notepick.platforms.platform import PAID, Notes, Platform


@dataclass(slots=True)
class Holdings:
    """The notes that are still outstanding. A loan appears once for each note held in it."""

    ids: list[str]  # of the loans' listings
    dollars: Floats  # principal outstanding
    loans: Loans  # NaN wherever the reply says nothing
    warnings: list[str]


def read_holdings(
    source: bytes | pd.DataFrame, platform: Platform, limits: Limits = DEFAULT_LIMITS
) -> Holdings:
    """One bad note refuses the whole, since limits that ignored it would be broken unseen."""
    try:
        rows = read_all(source, "notes", platform, limits)
    except InputError as error:
        raise type(error)(f"holdings: {error}") from error
    for row, fault in sorted(rows.errors.items()):
        raise InputError(f"holdings, note {row + 1}: {fault.message}")
    notes = platform.notes(rows.columns)
    loans = rows.loans()
    dollars = np.where(notes.standing >= PAID, 0, _outstanding(notes, loans))
    for row, id_ in enumerate(rows.ids):
        if id_ is None or np.isnan(dollars[row]):
            name = platform.note_id_names[0] if id_ is None else platform.note_fields[0].name
            raise InputError(f"holdings, note {row + 1}: {name} is missing or impossible.")
    held = loans.take(dollars > 0)
    found = [
        f"holdings, note {row + 1}: {text}" for row, texts in rows.row_warnings.items() for text in texts
    ]
    more = [f"holdings: {len(found) - 5} more values were taken as unknown."] if len(found) > 5 else []
    return Holdings(
        [str(id_) for id_ in held.ids],
        dollars[dollars > 0],
        held,
        [f"holdings: {text}" for text in rows.warnings] + found[:5] + more,
    )


def _outstanding(notes: Notes, loans: Loans) -> Floats:
    """As stated; else the balance on schedule after the payments received; else the price."""
    rate, term = loans.annual_rate / 12, loans.role("term")
    with np.errstate(all="ignore"):
        regular = notes.bought * rate / (1 - (1 + rate) ** -term)
        months_left = np.clip(term - notes.paid / regular, 0, term)
        scheduled = np.round(regular * (1 - (1 + rate) ** -months_left) / rate, 2)
    estimate = np.where(np.isfinite(scheduled), scheduled, notes.bought)
    return np.where(np.isnan(notes.outstanding), estimate, notes.outstanding)
