"""Which valid listings no order may hold, and why."""

from collections import defaultdict
from itertools import filterfalse

import numpy as np

from notepick.errors import Message
from notepick.ingest.validation import Rows

_DOUBTS = ("rounded_id", "value_in_doubt")  # the warnings that also rule a listing out
_DECLARED = {
    "closed_listing": "This listing is closed to bids.",
    "already_bid": "You have already bid on this listing.",
    "whole_loan_only": "This loan is sold only whole, so it takes no bid for a note.",
}
_CLOSED = Message("closed_listing", _DECLARED["closed_listing"])
_ISSUED = Message(
    "already_issued", "This row has a loan's status or payments, so the loan is no longer for sale."
)
_REPEATED = Message("repeated_listing", "This listing is a repeat of an earlier row with the same id.")


def unbuyable(rows: Rows) -> dict[int, Message]:
    """Give each row that cannot be bought its weightiest reason. An implausible rate is a warning too."""
    platform, reasons = rows.platform, _implausible_rates(rows)
    for row, warning in reasons.items():
        rows.row_warnings.setdefault(row, []).append(warning)
    for row, warnings in rows.row_warnings.items():
        reasons.update((row, warning) for warning in warnings if warning.code in _DOUBTS)
    for code, (name, label) in platform.unbuyable_if.items():
        labelled = next(field for field in platform.fields if field.name == name)
        found = np.nonzero(rows.columns[name] == labelled.choices.index(label))[0]
        reasons.update(dict.fromkeys(found.tolist(), Message(code, _DECLARED[code])))
    if available := platform.roles.get("available"):
        reasons.update(dict.fromkeys(np.nonzero(rows.columns[available] == 0)[0].tolist(), _CLOSED))
    reasons.update(dict.fromkeys(np.nonzero(rows.issued)[0].tolist(), _ISSUED))
    return reasons


def _implausible_rates(rows: Rows) -> dict[int, Message]:
    """A rate far above its grade's is a slip in one of the two, and would look like a bargain."""
    platform, layout = rows.platform, rows.platform.layout
    if not platform.rate_ceilings:
        return {}
    grades, rates = rows.columns[layout.roles["grade"]], rows.columns[layout.roles["rate"]] * layout.rate_unit
    names = layout.column("grade").choices
    ceilings = np.array([*(platform.rate_ceilings.get(name, np.inf) for name in names), np.inf])
    too_high = rates > ceilings[np.fmin(grades, len(names)).astype(int)]  # an unknown grade has none
    return {
        row: Message(
            "implausible_rate",
            f"An interest rate of {rates[row]:.2%} is far above any that {platform.title} charges at grade "
            f"{names[int(grades[row])]}, so this listing is never bought. Check its rate and grade.",
        )
        for row in np.nonzero(too_high)[0].tolist()
    }


def mark_repeats(rows: Rows, reasons: dict[int, Message], earlier: dict[str | None, None]) -> None:
    """Leave only a listing's first row buyable, and only as far as every one of these rows allows.

    `earlier` holds the ids of the file's valid rows before these, and gains theirs.
    """
    ids = (
        [None if row in rows.errors else id_ for row, id_ in enumerate(rows.ids)] if rows.errors else rows.ids
    )
    fresh = dict.fromkeys(filterfalse(earlier.__contains__, ids))
    fresh.pop(None, None)
    earlier.update(fresh)
    if len(fresh) + ids.count(None) == len(ids):
        return
    rows_of = defaultdict(list)
    for row, id_ in enumerate(ids):
        if id_ is not None:
            rows_of[id_].append(row)
    repeats = []
    for id_, copies in rows_of.items():
        first, *later = copies
        repeats += later if id_ in fresh else copies
        if later and (reason := next((reasons[row] for row in copies if row in reasons), None)):
            reasons[first] = reason
        if later and (available := rows.platform.roles.get("available")):
            rows.columns[available][first] = np.fmin.reduce(rows.columns[available][copies])
    for row in repeats:
        reasons[row] = _REPEATED
        rows.row_warnings.setdefault(row, []).append(_REPEATED)
    rows_are = "1 row repeats" if len(repeats) == 1 else f"{len(repeats):,} rows repeat"
    warning = f"{rows_are} an earlier listing. Every row is scored, but no listing is bought twice."
    rows.warnings.append(Message("repeated_listings", warning))
