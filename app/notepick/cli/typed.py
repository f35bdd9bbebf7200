"""Numbers as people type them. Text that could mean two things is refused."""

import re

from typer import BadParameter


def fraction(text: str | float) -> float:
    """0.93 or 93%. The decimal point is moved in the text, since 14.3 / 100 is not the float 0.143."""
    if not (match := re.fullmatch(r"\s*([0-9]*\.?[0-9]+)\s*(%?)\s*", str(text))):
        raise BadParameter(f"{text!r} is neither a fraction, such as 0.15, nor a percentage, such as 15%.")
    digits, sign = match.groups()
    if not sign and float(digits) > 1:
        raise BadParameter(f"Write {digits}% or {float(f'{digits}e-2')}.")
    return float(f"{digits}e-2" if sign else digits)


def dollars(text: str) -> float:
    """5.000 is refused, as it may be five or five thousand."""
    if not re.fullmatch(r"\s*\$?([0-9]+|[1-9][0-9]{0,2}(,[0-9]{3})+)(\.(?![0-9]{3}\b)[0-9]+)?\s*", text):
        raise BadParameter(f"{text!r} is not dollars. Write 5000 or 5,000.00.")
    return float(text.replace("$", "").replace(",", ""))
