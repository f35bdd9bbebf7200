"""Ids as the platform knows them. One that may have lost digits is another loan's, so it is dropped."""

import re

import numpy as np

from notepick.errors import Message
from notepick.ingest.validation import Rows

_FORMATTED = re.compile(r"([0-9]+|[0-9]{1,3}([,.\s][0-9]{3})+)([.,]0{1,2})?")
_SCIENTIFIC = re.compile(r"[0-9]([.,][0-9]*)?[eE]\+[0-9]+")
_FLOAT32_EXACT, _FLOAT64_EXACT = 2**24, 2**53  # up to which every whole number fits
_SPREADSHEET_DIGITS = 15
_CONVINCING_BITS = 20  # a coincidence of one in a million


def is_plain(id_: str | None) -> bool:
    """Whether an id needs no cleaning, and says nothing of rounding by itself."""
    return id_ is None or (id_.isdigit() and len(id_) <= _SPREADSHEET_DIGITS)


def clean_ids(rows: Rows) -> None:
    """Remove what a spreadsheet added, as in 1,077,501 and 1077501.0, and drop rounded ids with a warning."""
    given, ids, rounded, floats = rows.ids, list(rows.ids), [], []
    for row, id_ in enumerate(given):
        if id_ is None or id_.isdigit():
            continue
        ids[row] = text = id_[:200].strip()
        if match := _FORMATTED.fullmatch(text):
            ids[row] = re.sub(r"\D", "", match[1])
            floats += [row] if match[3] else []
        elif _SCIENTIFIC.fullmatch(text):
            rounded.append(row)
        elif text in ("True", "False"):
            ids[row] = None
    for row in {*rounded, *_rounded_floats(ids, floats), *_rounded_integers(ids)}:
        warning = (
            f"The id {str(given[row])[:40]} may have lost digits in a spreadsheet or a floating-point "
            "column, so this listing is never ordered. Keep ids as text or whole numbers."
        )
        rows.row_warnings.setdefault(row, []).append(Message("rounded_id", warning))
        ids[row] = None
    rows.ids = ids


def _rounded_floats(ids: list[str | None], rows: list[int]) -> list[int]:
    """Of ids written with decimals, those too long for a float64; or all, if each is a float32's value."""
    large = {row: number for row in rows if (number := int(ids[row] or 0)) >= _FLOAT32_EXACT}
    too_long = [row for row, number in large.items() if number >= _FLOAT64_EXACT]
    singles = ((number, np.float32(number)) for number in large.values() if number < _FLOAT64_EXACT)
    # A float32 is written either exactly or with the fewest digits that identify it.
    was_float32 = all(number in (float(single), float(str(single))) for number, single in singles)
    return list(large) if was_float32 else too_long


def _rounded_integers(ids: list[str | None]) -> list[int]:
    """Whole ids that all end as if a float32, or a spreadsheet's 15 digits, had rounded them."""
    large = {}
    for row, id_ in enumerate(ids):
        if id_ and 7 < len(id_) < 30 and id_.isdecimal() and int(id_) >= _FLOAT32_EXACT:
            if int(id_) % 2:
                return []
            large[row] = int(id_)
    numbers = set(large.values())
    tails = [str(number)[_SPREADSHEET_DIGITS:] for number in numbers]
    if all(tail and int(tail) == 0 for tail in tails) and len("".join(tails)) > 1:
        return list(large)
    lost_bits = sum(number.bit_length() - 24 for number in numbers)
    was_float32 = all(number == float(np.float32(number)) for number in numbers)
    return list(large) if was_float32 and len(numbers) > 4 and lost_bits >= _CONVINCING_BITS else []
