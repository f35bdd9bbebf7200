"""Join listings to a file of what became of them: a platform's loans, or an investor's own notes."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from notepick.errors import InputError
from notepick.ingest.parsing import infer_day_first, parse_date
from notepick.ingest.reading import FileOrFrame, concatenate, stream_rows
from notepick.ingest.schema import Kind, Platforms
from notepick.ingest.validation import Rows
from notepick.loans.columns import Loans
from notepick.numeric import Floats, Ints
from notepick.platforms.platform import Payments, Platform
from notepick.progress import Progress

_FEWEST_KEYS = 4  # unless one of them is unique, as a loan's number is


def join_outcomes(
    listing_files: Sequence[FileOrFrame],
    outcome_files: Sequence[FileOrFrame],
    platform: str | Platform | None,
    platforms: Platforms,
    progress: Progress | None,
) -> tuple[Platform, Loans, Payments, Counter[str]]:
    """Pair rows by id, or else by the platform's join keys. Also returns how many were left out, and why."""
    candidates = [*platforms.values(), *([platform] if isinstance(platform, Platform) else [])]
    dates = [name for one in candidates for key in _date_keys(one).values() for name in key]

    def read(sources: Sequence[FileOrFrame], kind: Kind, asked: str | Platform | None) -> Rows:
        parts: list[Rows] = []
        for source in sources:
            parts += stream_rows(
                source, kind, parts[0].platform if parts else asked, platforms, progress, dates
            )
        return concatenate(parts)

    listings = read(listing_files, "listings", platform)
    outcomes = read(outcome_files, "notes", platform := listings.platform)
    left_out = Counter({"unusable listing": len(listings.errors), "unusable outcome": len(outcomes.errors)})
    listing_rows, outcome_rows = _pair(listings, outcomes, left_out)

    # Payments are per unit lent, so the outcomes' own amount comes first: a listing may be only part funded.
    columns = replace(outcomes.columns, values=outcomes.columns.values[:, outcome_rows])
    for name in (*platform.required, *(field.name for field in platform.fields if field.kind == "month")):
        columns.fill_missing(name, listings.columns[name][listing_rows])
    notes, payments = platform.notes(columns, outcomes.spelling), platform.payments(columns)
    if not notes.is_book:
        invested = np.where(notes.invested > 0, notes.invested, np.nan)
        recovered = notes.recovered / invested
        paid = notes.received / invested
        payments = payments._replace(
            paid=paid, interest=paid - 1, recovered=recovered, last_paid=notes.last_paid, seen=notes.seen
        )
    # A note's payments are the loan's only if it was held from the start to the end.
    traded = notes.sold | (notes.bought > notes.issued + 1)
    left_out["note bought or sold second-hand"] = int(traded.sum())
    left_out["no status"] = int((np.isnan(payments.standing) & ~traded).sum())
    kept = ~traded & ~np.isnan(payments.standing)
    loans = listings.loans().take(listing_rows[kept])
    loans.texts = {name: cells for name, cells in loans.texts.items() if name in platform.layout.by_name}
    return platform, loans, Payments(*(column[kept] for column in payments)), left_out


def _date_keys(platform: Platform) -> dict[str, list[str]]:
    """The spellings of each join key that is a date. These are compared by their day, not their month."""
    keys = {name for pair in platform.join_keys for name in pair}
    return {
        field.name: field.names for field in platform.fields if field.name in keys and field.kind == "month"
    }


def _pair(listings: Rows, outcomes: Rows, left_out: Counter[str]) -> tuple[Ints, Ints]:
    """Find the rows that match one to one, and count the others."""
    left, right = pd.DataFrame({"id": listings.ids}), pd.DataFrame({"id": outcomes.ids})
    keys = ["id"]
    if left.id.isna().all() or right.id.isna().all():
        for own, other in listings.platform.join_keys:
            left[own], right[own] = _key(listings, own), _key(outcomes, other)
        keys = [key for key in left.columns[1:] if left[key].notna().any() and right[key].notna().any()]
        numbers = [
            key for key in keys if len(right) > 1 and left[key].dropna().is_unique and right[key].is_unique
        ]
        if len(keys) < _FEWEST_KEYS and not numbers:
            raise InputError(
                "The listings and the outcomes cannot be matched: they share neither ids nor enough of the "
                "platform's join keys. Give both files the listing's id.",
                "cannot_join",
            )
    # Saved polls repeat a listing, and several notes may be of one loan.
    left, right = (side.drop(index=list(rows.errors)) for side, rows in ((left, listings), (right, outcomes)))
    repeats = [side.id.notna() & side.id.duplicated(keep="last") for side in (left, right)]
    left_out["the same loan as another row"] = int(sum(repeat.sum() for repeat in repeats))
    left, right = left[~repeats[0]].dropna(subset=keys[:1]), right[~repeats[1]]
    matched = right.set_index(keys).index.isin(left.set_index(keys).index)
    left, right = (side.drop_duplicates(keys, keep=False).reset_index() for side in (left, right))
    pairs = left.merge(right, on=keys)
    left_out["outcome without a listing"] = int((~matched).sum())
    left_out["ambiguous match"] = int(matched.sum()) - len(pairs)
    return pairs.index_x.to_numpy(), pairs.index_y.to_numpy()


def _key(rows: Rows, name: str) -> Floats:
    spellings = _date_keys(rows.platform).get(name, ())
    if not (texts := next((rows.texts[spelling] for spelling in spellings if spelling in rows.texts), None)):
        return rows.columns[name].round(6)
    distinct, days = [text for text in set(texts) if text], {}
    stated = rows.platform.notation.day_first
    day_first = infer_day_first(distinct) if stated is None else stated
    for text in distinct:
        with suppress(ValueError):  # its row has an error
            days[text] = parse_date(text, day_first).toordinal()
    return np.array([days.get(text or "") for text in texts], dtype=float)
