"""Calendar months as integers, so that an age is a subtraction."""

import re

from notepick.errors import InputError


def month_number(year: int, month: int) -> int:
    return year * 12 + month - 1


def parse_month(text: str) -> int:
    if not (match := re.fullmatch(r"([0-9]{4})-(0?[1-9]|1[0-2])", text.strip())):
        raise InputError(f"{text!r} is not a month. Write it as 2016-01.")
    return month_number(int(match[1]), int(match[2]))


def month_name(number: int) -> str:
    return f"{number // 12:04d}-{number % 12 + 1:02d}"
