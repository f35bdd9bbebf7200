"""Sums of money, as a person reads them."""

SIGNS = {"USD": "$", "EUR": "€", "GBP": "£"}


def format_money(amount: float, currency: str, cents: bool = True) -> str:
    """Format a sum with its currency's sign, or else its code: "€1,234.50", "CHF 1,234.50"."""
    digits = f"{abs(amount):,.{2 if cents else 0}f}"
    minus = "-" if amount < 0 and digits.strip("0.") else ""
    return f"{minus}{SIGNS.get(currency, f'{currency} ')}{digits}"
