"""One cell to a number, as the platforms write it and as spreadsheets save it again.

Each parser raises ValueError with the end of a sentence that starts with the cell: "is not a number".
"""

import math
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import cache

from notepick.errors import InputError
from notepick.loans.months import month_number
from notepick.platforms.fields import Field, label_key
from notepick.platforms.platform import Notation

ABSENT, UNREADABLE, UNKNOWN_LABEL = -sys.float_info.max, math.inf, -1.0
"""Stand for cells until they are validated: a key that one JSON record lacks, and two kinds of bad cell."""

BLANKS = frozenset({"", "null", "none", "nan", "nat", "na", "n/a", "#n/a", "<na>", "-", "–", "—"})

_ERROR_CELL = re.compile(r"#(?!N/A)[A-Z/0_]+[!?]|#{3,}")
_CURRENCY = re.compile(r"[$€£]|usd|eur|gbp")
CURRENCIES_BY_SIGN = {
    r"r\$": "BRL", r"\$": "USD AUD CAD HKD MXN NZD SGD", "€": "EUR", "£": "GBP", r"kr\.?": "SEK NOK DKK ISK",
    "zł": "PLN", "kč": "CZK", r"fr\.": "CHF", "₹": "INR", "¥": "CNY JPY", "₩": "KRW", "rp": "IDR",
}  # fmt: skip
_NUMBER = re.compile(r"([-+]?)([0-9.,]*[0-9][.]?)(e[-+]?[0-9]+)?(%?)")
_EITHER_MARK = re.compile(r"[1-9][0-9]{0,2}([.,])[0-9]{3}")
_DECIMAL_POINT = re.compile(r"([0-9]*|[1-9][0-9]{0,2}(,[0-9]{3})+)(\.[0-9]*)?")
_DECIMAL_COMMA = re.compile(r"([0-9]*|[1-9][0-9]{0,2}(\.[0-9]{3})+)(,[0-9]+)?")
_TIME = re.compile(r"[ t,]+([0-9]{1,2}):[0-9]{2}.*")
_YEAR_LAST = re.compile(r"([0-9]{1,2})([-/.])([0-9]{1,2})\2([0-9]{4}|[0-9]{2})")
# Excel takes Dec-11 for a day, and shows it as 11-Dec: a lone number is the year.
_DATE_FORMATS = ("%b %Y", "%Y %m %d", "%b %y", "%y %b", "%Y %m", "%m %Y", "%Y %b", "%Y %b %d", "%d %b %Y",
                 "%d %b %y", "%b %d %Y", "%b %d %y")  # fmt: skip
_NOT_A_DATE = "is not a date. Write it as 2011-12-01 or Dec-2011"


def parse_number(text: str, decimal_mark: str | None = None) -> tuple[float, bool]:
    """Parse a number in any common notation. Returns it, and whether it carried a percent sign.

    `decimal_mark` matters only for text such as 5.000, which is refused without one.
    """
    bare = _CURRENCY.sub("", "".join(text.lower().replace("−", "-").replace("'", "").split()), count=1)
    if bare.startswith("(") and bare.endswith(")"):  # an accountant's minus
        bare = "-" + bare[1:-1]
    if not (match := _NUMBER.fullmatch(bare)):
        raise ValueError("is not a number")
    sign, digits, exponent, percent = match.groups("")
    ambiguous = _EITHER_MARK.fullmatch(digits) and not exponent
    if ambiguous and not decimal_mark:
        raise ValueError("could be thousands or decimals. Write numbers without thousands separators")
    if not (mark := decimal_mark if ambiguous else _decimal_mark(digits)):
        raise ValueError("is not a number")
    plain = digits.replace("," if mark == "." else ".", "").replace(",", ".")
    return float(sign + plain + exponent), bool(percent)


def _decimal_mark(digits: str) -> str | None:
    return "." if _DECIMAL_POINT.fullmatch(digits) else "," if _DECIMAL_COMMA.fullmatch(digits) else None


def parse_date(text: str, day_first: bool | None = None, century_pivot: int = 69) -> datetime:
    """Parse a date to the hour, in its own time zone. Two-digit years from `century_pivot` on are 19xx."""
    with suppress(ValueError):
        return datetime.fromisoformat(text).replace(tzinfo=None)
    text = " ".join(text.lower().split())
    if re.fullmatch(r"[0-9]{5}([.,][0-9]*)?", text):  # a spreadsheet's serial number
        return datetime(1899, 12, 30) + timedelta(float(text.replace(",", ".")), seconds=1)
    time = _TIME.search(text)
    hour = (int(time[1]) % 12 + 12 if text.endswith("pm") else int(time[1]) % 24) if time else 0
    text, formats = _TIME.sub("", text), list(_DATE_FORMATS)
    if match := _YEAR_LAST.fullmatch(text):
        order = "%d %m" if _is_day_first(int(match[1]), match[2], int(match[3]), day_first) else "%m %d"
        formats = [f"{order} %Y", f"{order} %y"]
    words = " ".join(
        word[:3] if word.isalpha() else word.zfill(2) for word in re.findall(r"[a-z]+|[0-9]+", text)
    )
    for pattern in formats:
        with suppress(ValueError):
            date = datetime.strptime(words, pattern).replace(hour=hour)
            too_late = "%y" in pattern and date.year >= 2000 + century_pivot
            return date.replace(year=date.year - 100) if too_late else date
    raise ValueError(_NOT_A_DATE)


def _is_day_first(first: int, separator: str, second: int, stated: bool | None) -> bool:
    if max(first, second) > 12 or first == second:
        return first > 12
    if stated is None and separator == "/":
        raise ValueError("could be day or month first, and no other date tells. Write it as 2011-12-01")
    return separator == "." if stated is None else stated  # LendingClub's downloads use dashes, month first


def infer_decimal_mark(numbers: Iterable[str]) -> str | None:
    """Find the decimal mark that a table's unambiguous numbers agree on."""
    bare = {cell.strip(" \xa0$€£%") for cell in numbers}
    telling = (cell for cell in bare if cell and not cell.isdigit() and not _EITHER_MARK.fullmatch(cell))
    marks = set(map(_decimal_mark, telling)) - {None}
    return marks.pop() if len(marks) == 1 else None


def infer_day_first(dates: list[str]) -> bool | None:
    """Find the order of day and month that a table's unambiguous dates agree on."""
    matches = {cell: match for cell in dates if (match := _YEAR_LAST.match(cell.strip()))}
    pairs = {(int(match[1]), int(match[3])) for match in matches.values()}
    firsts, seconds = {first for first, _ in pairs}, {second for _, second in pairs}
    # A month that a spreadsheet made a date falls on its first day, at midnight.
    months_only = len(pairs) > 2 and not any(int(t[1]) for cell in matches if (t := _TIME.search(cell)))
    day_first = max(firsts, default=0) > 12 or (months_only and firsts == {1})
    month_first = max(seconds, default=0) > 12 or (months_only and seconds == {1})
    return day_first if day_first != month_first else None


def parse_cell(field: Field, notation: Notation, cell: object) -> float:
    """Parse a cell of any format as the number that `Loans` holds. An empty cell is NaN."""
    if cell is None or cell is ABSENT:
        return math.nan if cell is None else ABSENT
    if isinstance(cell, list | dict) or len(text := str(cell)) > 200:
        raise ValueError("is not a single, short value")
    text = text.strip()
    if _ERROR_CELL.fullmatch(text):
        raise ValueError("is a spreadsheet's error. Mend the formula, or empty the cell")
    if field.choices and (code := field.label_codes.get(label_key(text.removesuffix(".0")))) is not None:
        return code
    if text.lower() in BLANKS:
        return math.nan
    if field.choices:
        if re.fullmatch(r"[-+$ ]*[0-9.,]+[ %]*", text) and not any(map(str.isdigit, field.label_codes)):
            raise ValueError("is a number, where a label is expected")
        return UNKNOWN_LABEL
    if not isinstance(cell, str):
        notation = notation._replace(decimal_mark=".")
    return _PARSERS[field.format or field.kind](text, field, notation)


def parse_all(parser: Callable[[object], float], cells: Sequence[object]) -> list[float]:
    """Parse cells without raising: one that cannot be parsed is `UNREADABLE`."""
    try:
        return list(map(parser, cells))
    except (ValueError, TypeError):  # a cache refuses a list or an object with the latter
        return [UNREADABLE] if len(cells) == 1 else [parse_all(parser, [cell])[0] for cell in cells]


def parse_value(field: Field, cell: object) -> float:
    """Parse a value that a user gave for a field, such as "b1" or "60 months". Raises InputError."""
    if field.format in ("term_in_years", "term_in_days"):  # a user's terms are in months, as responses' are
        field = replace(field, format="term")
    try:
        value = parse_cell(field, Notation("."), cell)
    except ValueError as error:
        raise InputError(f"{field.name}: {shown(cell)} {error}.") from None
    if field.choices and value == UNKNOWN_LABEL:
        raise InputError(f"{field.name}: {shown(cell)} is not one of {', '.join(field.choices)}.")
    if not math.isfinite(value):
        raise InputError(f"{field.name} needs a value, not {shown(cell)}.")
    return rate_in_unit(field, value) if field.low > 0 else value


def rate_in_unit(field: Field, rate: float) -> float:
    """Convert an interest rate to its field's unit. Its range leaves no doubt about which one it came in."""
    if field.unit == "percent" and 0 < rate < field.low:
        return round(rate * 100, 10)
    return round(rate / 100, 12) if field.unit == "fraction" and rate > field.high else rate


def shown(cell: object) -> str:
    """Format a cell for a message: short, and quoted if it is text."""
    text = "a list or an object" if isinstance(cell, list | dict) else repr(cell).removesuffix(".0")
    return text if len(text) <= 40 else text[:39] + "…"


def _quantity(text: str, field: Field, notation: Notation) -> float:
    """The unit can settle 10,125: a ratio has no thousands, and dollars have no thousandths."""
    if field.unit == "months" and field.format != "term" and "year" in text.lower():
        return 12 * _employment(text, field, notation)
    is_share, mark = field.unit in ("percent", "fraction"), notation.decimal_mark
    bare = _own_signs(notation.currency).sub("", text, count=1)
    if _CURRENCY.search(bare.lower()):
        raise ValueError(f"is not in {notation.currency}")
    if is_share:
        mark = "," if "," in text else "."
    elif field.unit == "money" and "," in text and (mark is None or text.startswith("$")):
        mark = "."
    number, percent = parse_number(bare, mark)
    if percent and not is_share:
        raise ValueError("is a percentage, which this field is not")
    return round(number / 100, 12) if percent and field.unit == "fraction" else number


@cache
def _own_signs(currency: str) -> re.Pattern[str]:
    signs = [sign for sign, currencies in CURRENCIES_BY_SIGN.items() if currency in currencies]
    return re.compile("|".join([currency, *signs]), re.IGNORECASE)


def _term(text: str, field: Field, notation: Notation) -> float:
    in_years = "y" in text.lower() or (field.format == "term_in_years" and "m" not in text.lower())
    number = re.sub(r"[-\s]*(months?|mo|m|years?|yrs?)$", "", text.lower())
    return _quantity(number, field, notation) * (12 if in_years else 1)


def _term_in_days(text: str, field: Field, notation: Notation) -> float:
    """Round days to months, whether the lender counts 30 to a month or goes by the calendar."""
    days = _quantity(re.sub(r"\s*d(ays)?$", "", text.lower()), field, notation)
    if not 85 <= days < math.inf:
        raise ValueError("is under three months. So short a loan is not repaid in monthly instalments")
    return days / 30 if days % 30 == 0 and days % 365 else round(days * 12 / 365.25)


def _employment(text: str, field: Field, notation: Notation) -> float:
    """Files say "< 1 year" to "10+ years". A bare number over 11 can only be the API's months."""
    if not (match := re.fullmatch(r"(<?)\s*([0-9.,]+)\s*\+?\s*(years?|yrs?|months?|)", text.lower())):
        raise ValueError("is not a length of employment, such as '3 years'")
    number, _ = parse_number(match[2], notation.decimal_mark)
    in_months = match[3].startswith("m") or (not match[3] and number > 11)
    return 0 if match[1] else min(number // (12 if in_months else 1), 10)


def _zip_prefix(text: str, field: Field, notation: Notation) -> float:
    """A spreadsheet drops the leading zeros of a code without its "xx"."""
    if not (match := re.fullmatch(r"([0-9]{3})xx|([0-9]{1,5})(?:-[0-9]{4}|\.0)?", text.lower())):
        raise ValueError("is not a zip code, such as '904xx'")
    return int(match[1] or match[2]) // (100 if len(match[2] or "") > 3 else 1)


def _score_band(text: str, field: Field, notation: Notation) -> float:
    """The bottom of a band: "780-799" is 780, and "<600" is 580."""
    if match := re.fullmatch(r"(<?)([0-9]{3})(?:[-–][0-9]{3}|\+)?", "".join(text.split())):
        return int(match[2]) - (20 if match[1] else 0)
    return _quantity(text, field, notation)


def _month(text: str, field: Field, notation: Notation) -> float:
    is_credit_date = field.format == "credit_date"
    date = parse_date(text, notation.day_first, century_pivot=30 if is_credit_date else 69)
    # LendingClub gives midnight UTC in Pacific time, which is 16:00 or 17:00 of the day before.
    if is_credit_date and date.hour in (16, 17) and date.year < 9999:
        date += timedelta(days=1)
    return month_number(date.year, date.month)


_PARSERS: dict[str, Callable[[str, Field, Notation], float]] = {
    "number": _quantity,
    "term": _term,
    "term_in_years": _term,
    "term_in_days": _term_in_days,
    "employment": _employment,
    "zip": _zip_prefix,
    "score_band": _score_band,
    "month": _month,
    "credit_date": _month,
}
