"""From a saved feed, cash and holdings to the order bodies, one on each line of the output.

    python examples/bot.py examples/lendingclub_listings.json 500 examples/lendingclub_notes.json

NOTEPICK_URL names the server, and NOTEPICK_KEY gives its key. Sending the order is left to you.
"""

import argparse
import json
import os
import sys

from notepick import Client
from notepick.errors import NotepickError

LEAST_RETURN = 0.04


def main() -> None:
    parser = argparse.ArgumentParser(description="Print the order bodies for a saved feed.")
    parser.add_argument("feed", help="the platform's listings response")
    parser.add_argument("cash", type=float, help="dollars to invest")
    parser.add_argument("holdings", nargs="?", help="the platform's owned-notes response")
    given = parser.parse_args()

    url = os.environ.get("NOTEPICK_URL", "http://127.0.0.1:8000")
    with Client(url, key=os.environ.get("NOTEPICK_KEY")) as client:
        portfolio = client.portfolio(given.feed, given.cash, holdings=given.holdings, max_per_loan=25)

    for note in filter(None, [*portfolio.warnings, portfolio.cash_reason]):
        print(note, file=sys.stderr)
    if portfolio.expected_return is None or portfolio.expected_return < LEAST_RETURN:
        print(f"No order: nothing here is expected to earn {LEAST_RETURN:.0%} a year.", file=sys.stderr)
        return
    print(
        f"${portfolio.invested:,.0f} at an expected {portfolio.expected_return:.1%} a year", file=sys.stderr
    )
    for body in portfolio.orders:
        print(json.dumps(body))


if __name__ == "__main__":
    try:
        main()
    except NotepickError as error:
        sys.exit(str(error))
