import math

import numpy as np
import pytest

from notepick.errors import InputError
from notepick.ingest import read_listings
from notepick.loans.columns import NEVER
from tests import madeup
from tests.ingest.saving import assert_same_loans, read

BARE = {"loanAmount": 10000, "term": 36, "intRate": 10.65}
PROSPER = {"listing_amount": 10000, "listing_term": 48, "borrower_rate": 0.1395}
BUREAU = "credit_bureau_values_transunion_indexed"
nan = math.nan


@pytest.mark.parametrize(
    ("listing", "expected"),
    [
        (BARE | {"intRate": "10.65%"}, {"int_rate": 10.65}),
        (BARE | {"intRate": 0.1065}, {"int_rate": 10.65}),
        (BARE | {"intRate": "10,125"}, {"int_rate": 10.125}),
        (BARE | {"loanAmount": "$12,000", "term": "5 years"}, {"loan_amnt": 12000, "term": 60}),
        (BARE | {"term": 120, "dti": ""}, {"term": 120, "dti": nan}),
        (BARE | {"subGrade": "c2", "ficoRangeHigh": 704}, {"grade": 2, "fico_range_low": 700}),
        (BARE | {"fundedAmount": 9925}, {"available": 75}),
        (BARE | {"funded_amnt": 10000, "issue_d": "Dec-2011"}, {"available": nan}),
        (
            BARE | {"annualInc": 1, "annualIncJoint": 9e4, "dti": 99, "dtiJoint": 9},
            {"annual_inc": 9e4, "dti": 9},
        ),
        (BARE | {"empLength": 336}, {"emp_length": 10, "employment_stated": 1}),
        (BARE | {"empLength": 6}, {"emp_length": 0}),
        (BARE | {"emp_length": 6}, {"emp_length": 6}),
        (BARE | {"emp_length": 60}, {"emp_length": 5}),
        (BARE | {"empLength": None}, {"emp_length": nan, "employment_stated": 0}),
        (BARE, {"employment_stated": nan, "mths_since_last_delinq": nan, "available": nan}),
        (BARE | {"mthsSinceLastDelinq": None}, {"mths_since_last_delinq": NEVER}),
        (BARE | {"mthsSinceLastMajorDerog": None, "totCurBal": None}, {"mths_since_last_major_derog": nan}),
        (BARE | {"mthsSinceRecentBc": None, "mortAcc": 0}, {"mths_since_recent_bc": nan}),
        (BARE | {"mths_since_last_record": 0, "issue_d": "Dec-2008"}, {"mths_since_last_record": NEVER}),
        (BARE | {"mths_since_last_record": 0, "issue_d": "Jan-2009"}, {"mths_since_last_record": 0}),
        (BARE | {"earliest_cr_line": "Jan-68", "issue_d": "Jan-08"}, {"credit_age": 480}),
        (BARE | {"earliest_cr_line": "Jan-1968"}, {"credit_age": nan}),
        (
            BARE | {"earliestCrLine": "2004-04-30T17:00:00.000-07:00", "listD": "2005-05-31"},
            {"credit_age": 12},
        ),
        ({"asOfDate": "2015-08-10", "loans": [BARE | {"earliestCrLine": "2005-08-03"}]}, {"credit_age": 120}),
        (BARE | {"addrZip": "01510"}, {"zip_code": 15}),
        (BARE | {"homeOwnership": "NONE"}, {"home_ownership": 3}),
        (PROSPER | {"borrower_rate": "13.95%"}, {"borrower_rate": 0.1395}),
        (PROSPER | {"borrower_rate": 13.95}, {"borrower_rate": 0.1395}),
        (PROSPER | {BUREAU: {"fico_score": "780-799"}}, {"fico_score": 780}),
        (PROSPER | {BUREAU: {"fico_score": "<600"}}, {"fico_score": 580}),
        (PROSPER | {BUREAU: {"at02s_open_accounts": -1.0}}, {"at02s_open_accounts": nan}),
        (PROSPER | {"prosper_rating": "N/A", "listing_category_id": 0}, {"listing_category_id": nan}),
        (PROSPER | {"CreditGrade": "A"}, {"prosper_rating": nan}),
        (PROSPER | {"amount_remaining": 500, "biddable": True}, {"available": 500}),
        (PROSPER | {"amount_remaining": 500, "biddable": False}, {"available": 0}),
        (PROSPER | {"prior_prosper_loans": 0}, {"prior_prosper_loans_cycles_billed": 0}),
        (PROSPER | {"prior_prosper_loans": 1}, {"prior_prosper_loans_cycles_billed": nan}),
    ],
)
def test_what_a_listing_means(listing, expected):
    listings = read(listing)
    assert (listings.errors, listings.row_warnings) == ({}, {})
    np.testing.assert_equal({name: listings.loans[name][0] for name in expected}, expected)


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        *[("loanAmount", cell) for cell in (None, "", "lots", 0, -5, True, [1], {"a": 1}, 10**400, "inf")],
        *[("term", cell) for cell in (0, 36.5, 121, "36%", "soon")],
        *[("intRate", cell) for cell in (0, -1, 0.7, 300, "1.2.3")],
        ("annualInc", "60%"),
        ("addrState", 27.65),
        ("listD", "2015-13-45"),
        ("ANNUAL INC", "much"),
    ],
)
def test_a_bad_row_names_its_field_as_spelt_and_spares_the_others(name, cell):
    listings = read([BARE | {"id": 7}, BARE | {name: cell}, BARE | {"id": "x9", "loanAmount": 500}])
    assert list(listings.errors) == [1]
    assert listings.errors[1].field == name
    assert f"({name})" in listings.errors[1].message
    assert (listings.ids, listings.loans.ids) == (["7", "2", "x9"], ["7", "x9"])
    assert listings.loans["loan_amnt"].tolist() == [10000, 500]


@pytest.mark.parametrize(
    ("listing", "name"),
    [({"loanAmount": 1000, "term": 36}, "intRate"), ({"loan_amnt": 1000, "term": 36}, "int_rate")],
)
def test_an_absent_field_is_named_in_the_payloads_own_layout(listing, name):
    assert read(listing).errors[0].field == name


@pytest.mark.parametrize(
    ("name", "cell", "column"),
    [("ficoRangeLow", 9000, "fico_range_low"), ("annualInc", -1, "annual_inc"), ("openAcc", 2.5, "open_acc"),
     ("purpose", "yacht", "purpose"), ("subGrade", "Z9", "sub_grade"), ("listD", "1850-01-01", "list_d")],
)  # fmt: skip
def test_an_impossible_value_or_unseen_label_warns_and_becomes_unknown(name, cell, column):
    listings = read(BARE | {name: cell})
    [warning] = listings.row_warnings[0]
    assert warning.startswith(f"The value {cell!r} for ")
    assert f"({name})" in warning
    assert math.isnan(listings.loans[column][0])


def test_two_spellings_of_a_field_must_agree():
    assert not read(BARE | {"int_rate": "10.65%"}).errors
    assert read(BARE | {"int_rate": 12}).errors[0].field == "int_rate"


def test_a_row_that_is_no_object_gets_an_error():
    assert sorted(read([1, BARE, None, [BARE], "x", {}]).errors) == [0, 2, 3, 4, 5]


def test_an_id_that_a_spreadsheet_rounded_can_never_be_ordered():
    listings = read_listings(b"id,loan_amnt,term,int_rate\n1.24930E+08,1000,36,9\n")
    assert listings.loans.ids == [None]
    assert listings.row_warnings[0][0].code == "rounded_id"


def test_unknown_fields_and_outcomes_change_nothing():
    rows = madeup.listings(5)["loans"]
    extra = {
        "loan_status": "Charged Off",
        "total_pymnt": "?",
        "available": 1,
        "credit_age": 1,
        "x": {"y": []},
    }
    assert_same_loans(read([row | extra for row in rows]), read(rows))


@pytest.mark.parametrize(
    ("payload", "platform"),
    [
        (b"[]", "lendingclub"),
        (b'{"asOfDate": "2015-08-10"}', "lendingclub"),
        (b'{"loans": null}', "lendingclub"),
        (b'{"result": [], "result_count": 0}', "prosper"),
        (b"listing_number,listing_amount\n", "prosper"),
    ],
)
def test_an_empty_release_has_no_rows_and_keeps_its_platform(payload, platform):
    listings = read_listings(payload)
    assert (listings.ids, len(listings.loans), listings.loans.layout.platform) == ([], 0, platform)


def test_a_payload_is_never_read_as_another_platforms():
    assert read(PROSPER).loans.layout.platform == "prosper"
    with pytest.raises(InputError, match="Prosper's field names"):
        read(PROSPER, platform="lendingclub")
    with pytest.raises(InputError, match="LendingClub's field names"):
        read(BARE, platform="prosper")
    with pytest.raises(InputError, match="lendingclub, prosper"):
        read(BARE, platform="zopa")
    assert len(read([BARE, PROSPER]).errors) == 1
