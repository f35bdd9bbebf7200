"""One loan reads alike in each of a platform's layouts, and as spreadsheets save them."""

import re
from datetime import date, datetime, timedelta

import numpy as np
import pytest

from notepick.ingest import read_listings
from tests import madeup
from tests.ingest.saving import assert_same_loans, read, to_parquet, to_xlsx

SPAN = {"first": "2013-01", "last": "2014-12"}
API = [madeup.api_listing(loan) for loan in madeup.issued_loans(40, **SPAN)]
LOAN_STATS = madeup.history_rows(40, **SPAN)
OFFER_ONLY = ("available", "application_type")
DATES = ("issue_d", "earliest_cr_line")

API_CSV_NAMES = {
    "id": "LOAN_ID", "intRate": "INTEREST_RATE", "subGrade": "SUBGRADE", "empLength": "EMPLOYMENT_LENGTH",
    "annualInc": "ANNUAL_INCOME", "listD": "LISTING_DATE", "desc": "DESCRIPTION", "addrZip": "ADDRESS_ZIP",
    "addrState": "ADDRESS_STATE", "dti": "DEBT_TO_INCOME_RATIO",
    "earliestCrLine": "EARLIEST_CREDIT_LINE_DATE",
    "mthsSinceRecentInq": "MONTHS_SINCE_LAST_INQUIRY", "numSats": "NUM_STATS", "totCurBal": "TO_CUR_BAL",
}  # fmt: skip


def api_csv_row(listing):
    return {API_CSV_NAMES.get(k) or re.sub("([A-Z])", r"_\1", k).upper(): v for k, v in listing.items()}


def browse_row(listing, row):
    labels = {"credit_card": "Credit card refinancing", "small_business": "Business", "car": "Car financing"}
    dates = {"list_d": listing["listD"], "earliest_cr_line": listing["earliestCrLine"]}
    cells = {name: " " if cell is None else cell for name, cell in row.items() if name != "issue_d"}
    cells |= {name: f"{datetime.fromisoformat(iso):%m-%d-%Y %H:%M:%S}" for name, iso in dates.items()}
    return cells | {
        "term": listing["term"], "int_rate": listing["intRate"], "funded_amnt": listing["fundedAmount"],
        "purpose": labels.get(row["purpose"], row["purpose"].replace("_", " ").capitalize()),
        "mths_since_last_major_derog": "null" if row["mths_since_last_major_derog"] is None
        else row["mths_since_last_major_derog"],
    }  # fmt: skip


BROWSE = [browse_row(*pair) for pair in zip(API, LOAN_STATS, strict=True)]
LAYOUTS = {
    "API as CSV": madeup.to_csv([api_csv_row(listing) for listing in API]),
    "browse notes": madeup.to_csv(BROWSE),
    "browse notes of 2013": madeup.to_csv(BROWSE).replace(b"emp_title", b"emp_name"),
    "LoanStats": madeup.history_csv(40, **SPAN),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_lendingclub_loan_reads_alike_in_every_layout(layout):
    assert_same_loans(read_listings(LAYOUTS[layout]), read(API), apart_from=OFFER_ONLY)


def test_a_loan_scores_alike_in_every_layout(scorer):
    expected = scorer.assess(read(API).loans)
    for listings in [*map(read_listings, LAYOUTS.values()), read(LOAN_STATS)]:
        got = scorer.assess(listings.loans)
        np.testing.assert_allclose(got.default_probability, expected.default_probability, atol=1e-9)
        np.testing.assert_allclose(got.expected_return, expected.expected_return, atol=1e-9)


def test_values_are_those_that_the_loans_were_made_from():
    loans, truth = read(API).loans, madeup.issued_loans(40, **SPAN)
    for name, fact in {"credit_age": "credit_age", "zip_code": "zip", "sub_grade": "step"}.items():
        assert loans[name].tolist() == [getattr(loan, fact) for loan in truth]
    np.testing.assert_array_equal(loans["emp_length"], np.array([loan.years for loan in truth], dtype=float))


def test_a_prosper_loan_reads_alike_live_and_in_the_history():
    rows = madeup.history_rows(40, platform="prosper")
    live = [madeup.prosper_listing(loan) for loan in madeup.issued_loans(40, platform="prosper")]
    assert_same_loans(
        read_listings(madeup.to_csv(rows)),
        read(live),
        ("available", "co_borrower_application", "g095s_months_since_most_recent_public_record"),
    )


def test_prospers_nested_fields_are_found_in_parquet_and_in_a_flattened_table():
    rows = [row for row in madeup.listings(20, platform="prosper")["result"] if "occupation" in row]
    key = "credit_bureau_values_transunion_indexed"
    flat = [row | {f"{key}.{name}": cell for name, cell in row[key].items()} | {key: None} for row in rows]
    assert_same_loans(read_listings(to_parquet(rows)), read(rows))
    assert_same_loans(read_listings(madeup.to_csv(flat)), read(rows))


def changed(names, change):
    return [row | {name: change(row[name]) for name in names} for row in LOAN_STATS]


def dated(write):
    return changed(DATES, lambda cell: write(datetime.strptime(cell, "%b-%Y").date()))


def fractions():
    return changed(["int_rate", "revol_util"], lambda cell: round(float(cell[:-1]) / 100, 6))


def decimal_commas():
    number = re.compile(r" *[0-9.]+%?")
    rows = changed(LOAN_STATS[0], lambda c: str(c).replace(".", ",") if number.fullmatch(str(c)) else c)
    return [row | {"loan_amnt": f"{int(row['loan_amnt']):,}".replace(",", ".")} for row in rows]


SAVED = {
    "decimal commas": madeup.to_csv(decimal_commas(), ";"),
    "dollars": madeup.to_csv(changed(["loan_amnt", "annual_inc"], "${:,.0f}".format)),
    "no-break spaces": madeup.to_csv(changed(["loan_amnt"], lambda c: f"\xa0{c:,} ".replace(",", "\xa0"))),
    "formatted ids": madeup.to_csv(changed(["id"], "{:,.2f}".format)),
    "fractions": madeup.to_csv(fractions()),
    "fractions in a workbook": to_xlsx(fractions()),
    "other case": madeup.to_csv(changed(["sub_grade", "home_ownership", "purpose", "term"], str.swapcase)),
    "spaced names": madeup.to_csv(
        [{f" {k.replace('_', ' ').title()}": v for k, v in r.items()} for r in LOAN_STATS]
    ),
    "Dec-11": madeup.to_csv(dated("{:%b-%y}".format)),
    "11-Dec": madeup.to_csv(dated(lambda day: f"{day.year % 100}-{day:%b}")),
    "ISO": madeup.to_csv(dated(str)),
    "month first": madeup.to_csv(dated(lambda day: f"{day.month}/1/{day.year}")),
    "day first": madeup.to_csv(dated("{:%d/%m/%Y}".format)),
    "day first, late in the month": madeup.to_csv(dated(lambda d: f"{d + timedelta(d.month * 2):%d-%m-%Y}")),
    "serial numbers": madeup.to_csv(dated(lambda day: (day - date(1899, 12, 30)).days)),
    "dates in a workbook": to_xlsx(dated(lambda day: day)),
    "dates in Parquet": to_parquet(dated(lambda day: day)),
}


@pytest.mark.parametrize("saved", SAVED)
def test_a_file_that_went_through_a_spreadsheet_gives_the_clean_result(saved):
    assert_same_loans(read_listings(SAVED[saved]), read(LOAN_STATS))


def test_sums_take_their_decimal_mark_from_other_sums_before_the_rates():
    table = b"loan_amnt;term;int_rate;revol_bal\n1000;36;9.75%;9,5637\n1000;36;9.75%;4,743\n"
    assert read_listings(table).loans["revol_bal"].tolist() == [9.5637, 4.743]


def test_a_small_percentage_is_not_taken_for_a_fraction():
    listings = read_listings(b"loan_amnt,term,int_rate,revol_util,dti\n" + b"1000,36,9.5,0.8,1.2\n" * 30)
    assert (listings.loans["revol_util"][0], listings.loans["dti"][0], listings.warnings) == (0.8, 1.2, [])


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (b"loan_amnt;term;int_rate\n12.000;36;10", "thousands or decimals"),
        (b"loan_amnt,term,int_rate,list_d\n12000,36,10,04/06/2013", "day or month first"),
    ],
)
def test_an_ambiguous_cell_is_refused_with_its_cause(table, cause):
    assert cause in read_listings(table).errors[0].message


@pytest.mark.parametrize("rows", [BROWSE, [api_csv_row(listing) for listing in API]], ids=["browse", "api"])
def test_rows_whose_empty_cells_were_deleted_are_refused(rows):
    kept = [[cell for cell in row.values() if cell not in (None, " ", "null")] for row in rows]
    shifted = [
        dict(zip(row, cells + [None] * len(row), strict=False)) for row, cells in zip(rows, kept, strict=True)
    ]
    moved = [place for place, row in enumerate(rows) if len(kept[place]) < len(row)]
    assert len(moved) > 30
    assert sorted(read_listings(madeup.to_csv(shifted)).errors) == moved


def test_one_value_that_belongs_in_the_next_column_gives_a_shifted_row_away():
    header = b"loan_amnt,term,int_rate,mths_since_last_delinq,open_acc,revol_bal\n"
    listings = read_listings(header + b"1000,36,9,12,8400,\n1000,36,9,12,8400,5\n")
    assert (list(listings.errors), list(listings.row_warnings)) == ([0], [1])


def test_rows_shorter_than_the_header_are_all_refused():
    listings = read_listings(madeup.to_csv(BROWSE).replace(b'"grade",', b'"grade","extra",', 1))
    assert len(listings.errors) == 40
    assert "wrong names" in listings.errors[0].message
