"""One cell's text to a number or a month, as the platforms write it and as spreadsheets save it again.

Each parser raises ValueError with the end of a sentence that starts with the cell: "is not a number".
"""

import re
from collections.abc import Iterable
from datetime import date, datetime, timedelta
from typing import NamedTuple

from notepick.loans.months import month_number

BLANKS = frozenset({"", "null", "none", "nan", "nat", "na", "n/a", "#n/a", "<na>", "-", "–", "—"})

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: n for n, name in enumerate(_MONTHS.split(), 1) for size in (3, 4, 9)}
_SERIAL_ZERO = date(1899, 12, 30)

_NUMBER = re.compile(r"([-+]?)\$?([-+]?)([0-9.,]*[0-9][.]?)(e[-+]?[0-9]+)?(%?)(?:\$|usd)?")
_EITHER_MARK = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}")
_DECIMAL_POINT = re.compile(r"([0-9]*|[1-9][0-9]{0,2}(,[0-9]{3})+)(\.[0-9]*)?")
_DECIMAL_COMMA = re.compile(r"([0-9]*|[1-9][0-9]{0,2}(\.[0-9]{3})+)(,[0-9]+)?")
_TIME = r"(?:[ t,]+([0-9]{1,2}):[0-9]{2}.*)?"
_YEAR_FIRST = re.compile(r"([0-9]{4})[-/.]([0-9]{1,2})(?:[-/.]([0-9]{1,2}))?" + _TIME)
_YEAR_LAST = re.compile(r"([0-9]{1,2})([-/.])([0-9]{1,2})\2([0-9]{4}|[0-9]{2})" + _TIME)
_MONTH_YEAR = re.compile(r"([0-9]{1,2})[-/]([0-9]{4})")
_NAMED = re.compile(
    r"(?:([0-9]{1,4})[-/. ]+)?([a-z]{3,9})\.?(?:[-/ ]+([0-9]{1,2}),? )?[-/ ']*([0-9]{2,4})?" + _TIME
)


class Style(NamedTuple):
    """How a file writes what could be read in two ways. None: nothing in it tells."""

    decimal_mark: str | None = "."
    day_first: bool | None = None


def parse_number(text: str, style: Style) -> tuple[float, bool]:
    """The number, and whether it carried a percent sign."""
    bare = "".join(text.lower().replace("−", "-").replace("'", "").split()).removeprefix("usd")
    if bare.startswith("(") and bare.endswith(")"):  # an accountant's minus
        bare = "-" + bare[1:-1]
    if not (match := _NUMBER.fullmatch(bare)) or (match[1] and match[2]):
        raise ValueError("is not a number")
    digits = match[3]
    mark = style.decimal_mark if _EITHER_MARK.fullmatch(digits) and not match[4] else _decimal_mark(digits)
    if mark is None:
        if _EITHER_MARK.fullmatch(digits):
            raise ValueError("could be thousands or decimals. Save numbers without thousands separators")
        raise ValueError("is not a number")
    plain = digits.replace("," if mark == "." else ".", "").replace(",", ".")
    return float(match[1] + match[2] + plain + (match[4] or "")), bool(match[5])


def _decimal_mark(digits: str) -> str | None:
    return "." if _DECIMAL_POINT.fullmatch(digits) else "," if _DECIMAL_COMMA.fullmatch(digits) else None


def parse_month(text: str, style: Style) -> float:
    """The month as written, in the file's own time zone."""
    day, _ = _date_and_hour(text, style, century_turns=69)
    return month_number(day.year, day.month)


def parse_credit_month(text: str, style: Style) -> float:
    """The month in which a credit line was opened: `Jan-68` is 1968's.

    LendingClub gives the date as midnight UTC in Pacific time, which is 16:00 or 17:00 of the day before.
    """
    day, hour = _date_and_hour(text, style, century_turns=30)
    if hour in (16, 17) and day < date.max:
        day += timedelta(days=1)
    return month_number(day.year, day.month)


def _date_and_hour(text: str, style: Style, century_turns: int) -> tuple[date, int]:
    text = " ".join(text.lower().split())
    day: str | int
    month: str | int
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day, hour = match[1], match[2], match[3] or 1, match[4]
    elif match := _YEAR_LAST.fullmatch(text):
        first, second, year, hour = int(match[1]), int(match[3]), match[4], match[5]
        day, month = (first, second) if _day_first(first, match[2], second, style) else (second, first)
    elif match := _MONTH_YEAR.fullmatch(text):
        year, month, day, hour = match[2], match[1], 1, None
    elif (match := _NAMED.fullmatch(text)) and match[2] in _MONTH_NUMBERS and (match[1] or match[4]):
        # Excel takes Dec-11 for a day, and shows it as 11-Dec: a lone number is the year.
        year, month, day, hour = match[4] or match[1], _MONTH_NUMBERS[match[2]], 1, match[5]
        if match[4] and (match[1] or match[3]):
            year, day = (match[1], match[4]) if len(match[1] or "") == 4 else (year, match[1] or match[3])
    elif re.fullmatch(r"[0-9]{5}([.,][0-9]*)?", text):
        moment = datetime.fromordinal(_SERIAL_ZERO.toordinal()) + timedelta(float(text.replace(",", ".")))
        return moment.date(), (moment + timedelta(seconds=1)).hour
    else:
        raise ValueError("is not a date. Write it as 2011-12-01 or Dec-2011")
    century = 0 if len(year) > 2 else 1900 if int(year) >= century_turns else 2000
    try:
        found = date(century + int(year), int(month), int(day))
    except ValueError:
        raise ValueError("is not a date. Write it as 2011-12-01 or Dec-2011") from None
    return found, int(hour or 0) + (12 if text.endswith("pm") else 0)


def _day_first(first: int, separator: str, second: int, style: Style) -> bool:
    if max(first, second) > 12 or first == second:
        return first > 12
    if style.day_first is not None:
        return style.day_first
    if separator == "/":
        raise ValueError("could be day or month first, and no other date tells. Write it as 2011-12-01")
    return separator == "."  # LendingClub's own downloads use dashes, month first


def infer_style(numbers: Iterable[str], dates: Iterable[str]) -> Style:
    """What a table's unambiguous cells say about its ambiguous ones."""
    bare = {cell.strip(" \xa0$%") for cell in numbers}
    telling = (cell for cell in bare if not cell.isdigit() and not _EITHER_MARK.fullmatch(cell))
    marks = {_decimal_mark(cell) for cell in telling if cell} - {None}
    found = [match for cell in dates if (match := _YEAR_LAST.fullmatch(cell.strip().lower()))]
    pairs = {(int(match[1]), int(match[3])) for match in found}
    firsts, seconds = {first for first, _ in pairs}, {second for _, second in pairs}
    # A month that a spreadsheet made a date falls on its first day.
    months_only = len(pairs) > 2 and not any(int(match[5] or 0) for match in found)
    day_first = max(firsts, default=0) > 12 or (months_only and firsts == {1})
    month_first = max(seconds, default=0) > 12 or (months_only and seconds == {1})
    return Style(marks.pop() if len(marks) == 1 else None, day_first if day_first != month_first else None)
