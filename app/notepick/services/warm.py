"""Doing once, before any request, everything that is slow the first time."""

from contextlib import suppress
from importlib import import_module

import msgspec

from notepick.errors import UnavailableError
from notepick.ingest import read_holdings, read_listings
from notepick.portfolio.warm import warm_up
from notepick.schemas.score import ScoreOptions
from notepick.scoring.responses import score
from notepick.services.records import Caller, make_record, new_request_id
from notepick.services.service import Service
from notepick.storage import records

EXAMPLE = [
    {
        "id": id,
        "loanAmount": amount,
        "fundedAmount": 0,
        "term": term,
        "intRate": rate,
        "grade": sub_grade[0],
        "subGrade": sub_grade,
        "annualInc": income,
        "dti": dti,
        "ficoRangeLow": fico,
        "homeOwnership": home,
        "purpose": purpose,
        "addrState": state,
    }
    for id, amount, term, rate, sub_grade, income, dti, fico, home, purpose, state in [
        (1001, 8000, 36, 7.9, "A4", 92000, 9.5, 745, "MORTGAGE", "credit_card", "CO"),
        (1002, 12000, 36, 12.7, "C2", 68000, 16.2, 700, "RENT", "debt_consolidation", "NY"),
        (1003, 24000, 60, 19.2, "E3", 51000, 27.8, 670, "RENT", "small_business", "FL"),
    ]
]
"""Made-up LendingClub listings."""


def warm(service: Service) -> None:
    """Load the active versions, and run the readers, every compiled loop and the audit log's insert."""
    service.scorers.refresh()
    for reader in ("parquet", "spreadsheets"):
        import_module(f"notepick.ingest.{reader}")
    table = "\n".join(",".join(map(str, row)) for row in [EXAMPLE[0], *(one.values() for one in EXAMPLE)])
    read_listings(table.encode())
    listings = read_listings(msgspec.json.encode(EXAMPLE))
    for platform, scorer in service.scorers.active.items():
        read_listings(b"[]", platform)
        read_holdings(b"[]", scorer.platform)
        warm_up(scorer)
        if platform == listings.loans.layout.platform:
            response = score(scorer, listings, ScoreOptions(explain=True), "")
            record = make_record(
                "score", Caller(new_request_id()), response.model, ScoreOptions(), b"{}", b"[]"
            )
            with suppress(UnavailableError), service.database.write() as connection:
                records.add(connection, [record])
                connection.rollback()
