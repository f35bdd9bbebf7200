"""Acme, a made-up lender in euros. `python -m tests.platforms.acme` writes its files in examples/."""

import io
from pathlib import Path

import numpy as np
import pandas as pd

from tests import madeup

STATES = {"repaid": "Settled", "charged off": "Written off", "late": "Arrears", "current": "Live"}
OUTCOMES = ["Start", "State", "Paid", "Last paid", "Recovered", "Owed", "Score now"]
DEFINITION = """\
name = "acme"
currency = "EUR"
note = 10
fee = { of_payment = 0.01 }

[columns]
id = "Ref"
amount = "Principal"
term = "Months"
rate = { column = "Coupon", unit = "percent" }
grade = { column = "Band", order = ["A+", "A", "B", "C"] }
issued = "Start"
status = "State"
total_paid = "Paid"
last_payment = "Last paid"
recoveries = "Recovered"

[statuses]
repaid = ["Settled"]
defaulted = ["Written off"]
current = ["Live"]
late = ["Arrears"]

[features]
"Income" = { kind = "number", risk = "falls" }
"Purpose" = { kind = "category" }
"Inquiries" = { risk = "rises" }
"""


def tape(n, seed=0, first="2018-01", last="2022-12", as_of="2026-06") -> pd.DataFrame:
    """Issued loans with their outcomes. `Score now` is the borrower's score at the status date: a leak."""

    def day(month, loan):
        return f"{1 + loan.id % 28:02d}/{month % 12 + 1:02d}/{month // 12}"

    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "Ref": f"AC{loan.id}",
            "Principal": loan.amount,
            "Months": loan.term,
            "Coupon": loan.rate,
            "Band": ("A+", "A", "B", "C")[min(loan.step // 6, 3)],
            "Income": int(loan.income),
            "Purpose": {"medical": "wedding"}.get(loan.purpose, loan.purpose.split("_")[-1]),
            "Inquiries": loan.inquiries,
            "Age": int(random.integers(20, 70)),
            "Start": day(loan.issued, loan),
            "State": STATES[loan.state],
            "Paid": round(loan.amount - loan.balance + loan.interest + loan.recovered, 2),
            "Last paid": day(loan.issued + loan.paid, loan) if loan.paid else None,
            "Recovered": loan.recovered,
            "Owed": 0 if loan.state == "charged off" else loan.balance,
            "Score now": int(loan.fico - 110 * (loan.state == "charged off") + random.normal(0, 30)),
        }
        for loan in madeup.issued_loans(n, seed, "lendingclub", first, last, as_of)
    )


def listings(n=60, seed=1) -> pd.DataFrame:
    return tape(n, seed).drop(columns=OUTCOMES)


def saved(frame) -> bytes:
    """As a European spreadsheet saves it."""
    frame.to_csv(text := io.StringIO(), sep=";", decimal=",", index=False, float_format="%.10g")
    return text.getvalue().encode()


if __name__ == "__main__":
    examples = Path(__file__).parents[2] / "examples"
    (examples / "acme_loans.csv").write_bytes(saved(tape(2000)))
    (examples / "acme_listings.csv").write_bytes(saved(listings()))
