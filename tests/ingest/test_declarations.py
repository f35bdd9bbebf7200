import json
from pathlib import Path

import jsonschema_rs
import pytest

from notepick.errors import InputError
from notepick.ingest import parse_value, read_holdings, read_listings
from notepick.ingest.schema import schema_of
from notepick.platforms import PLATFORMS
from notepick.platforms.reference import listing_schema
from tests import madeup

ROOT = Path(__file__).parents[2]
LENDINGCLUB, PROSPER = PLATFORMS["lendingclub"], PLATFORMS["prosper"]


@pytest.mark.parametrize(
    "name",
    ["verification_status", "isIncV", "funded_amnt", "funded_amnt_inv", "installment", "initial_list_status",
     "expDefaultRate", "zip_code", "addr_state", "title", "list_d", "available", "last_fico_range_high",
     "loan_status", "total_pymnt", "MonthlyLoanPayment", "borrower_state", "PercentFunded", "Investors",
     "LP_CustomerPayments", "ClosedDate", "listing_start_date"],
)  # fmt: skip
def test_no_leak_place_or_date_is_a_feature(name):
    assert not any(field.feature for platform in PLATFORMS.values() if (field := platform.field(name)))


@pytest.mark.parametrize("platform", PLATFORMS.values(), ids=PLATFORMS)
def test_every_name_leads_to_its_own_field(platform):
    schema = schema_of(platform, "history")
    for field in schema.declared:
        names = [] if field.derived_from else field.names
        assert all(schema.find(name) is field for name in names)
        assert {field.companion, field.fills, field.derived_from} - {""} <= schema.index.keys()
    used = {
        *platform.roles.values(),
        *platform.fingerprint,
        *(name for pair in platform.ratios for name in pair),
    }
    assert used <= platform.layout.index.keys()


@pytest.mark.parametrize(
    ("platform", "name", "cell", "value"),
    [
        (LENDINGCLUB, "subGrade", "b1", 5),
        (LENDINGCLUB, "TERM", "60 months", 60),
        (LENDINGCLUB, "empLength", 24, 2),
        (LENDINGCLUB, "int_rate", 0.1, 10),
        (LENDINGCLUB, "dti", 0.5, 0.5),
        (LENDINGCLUB, "purpose", "Business", 4),
        (PROSPER, "BorrowerRate", "12%", 0.12),
        (PROSPER, "listing_category_id", 2, 1),
        (PROSPER, "has_mortgage", True, 1),
    ],
)
def test_a_users_value_is_parsed_as_a_listings_is(platform, name, cell, value):
    assert parse_value(platform.field(name), cell) == value


@pytest.mark.parametrize(("name", "cell"), [("grade", "Z"), ("dti", "low"), ("dti", None), ("term", [36])])
def test_a_users_bad_value_names_the_field(name, cell):
    with pytest.raises(InputError, match=name):
        parse_value(LENDINGCLUB.field(name), cell)


def test_orders_hold_each_listing_once_and_prospers_at_most_100():
    bids = [(str(id_), 25) for id_ in range(1, 251)] + [("1", 50)]
    orders = [body["bid_requests"] for body in PROSPER.order_bodies(bids)]
    assert [len(order) for order in orders] == [100, 100, 50]
    assert orders[0][0] == {"listing_id": 1, "bid_amount": 75}
    assert LENDINGCLUB.order_bodies(bids[:1]) == [{"orders": [{"loanId": 1, "requestedAmount": 25}]}]
    assert LENDINGCLUB.order_bodies([]) == PROSPER.order_bodies([]) == []


@pytest.mark.parametrize("platform", [LENDINGCLUB, PROSPER], ids=lambda platform: platform.name)
def test_the_schema_accepts_the_apis_listings_and_requires_what_the_reader_does(platform):
    schema = listing_schema(platform)
    validator = jsonschema_rs.validator_for(schema)
    rows = madeup.listings(30, platform=platform.name)[platform.envelope]
    assert all(map(validator.is_valid, rows))
    for name in rows[0]:
        row = {key: cell for key, cell in rows[0].items() if key != name}
        assert validator.is_valid(row) == (not read_listings(json.dumps(row).encode()).errors)


def test_the_examples_read_cleanly():
    for platform in ("lendingclub", "prosper"):
        listings = read_listings((ROOT / f"examples/{platform}_listings.json").read_bytes(), platform)
        assert (len(listings.loans), listings.row_warnings) == (60, {})
    assert read_holdings((ROOT / "examples/lendingclub_notes.json").read_bytes(), LENDINGCLUB).ids
