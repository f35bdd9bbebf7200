"""Files that could be taken for something else are read rightly, or refused for what they are."""

import json

import pandas as pd
import pytest

from notepick.errors import InputError
from notepick.ingest import read_listings
from tests import madeup
from tests.ingest.saving import FORMATS, assert_same_loans, read, to_lines, to_xlsx, zipped

RELEASE = json.dumps(madeup.listings(4), indent=1).encode()
ROWS = madeup.listings(12)["loans"]
BARE = {"loanAmount": 10000, "term": 36, "intRate": 10.65}
PROSPER = {"listing_amount": 10000, "listing_term": 36, "borrower_rate": 0.14}
EUROS = b"Loan ID,Loan Amount,Interest Rate,Term,Currency\n1,5000,9.5,36,EUR\n"
PAGE = {"result": [PROSPER]}


@pytest.mark.parametrize(
    ("data", "code", "words"),
    [
        (RELEASE[: len(RELEASE) // 2], "file_cut_off", "cut off"),
        (b"", "empty_file", "empty"),
        (b"{}", "empty_file", "empty"),
        (b'{"code": "X1", "message": "token has expired"}', "platform_error", "token has expired"),
        (b'{"errors": [{"field": "aid", "message": "Invalid aid"}]}', "platform_error", "Invalid aid"),
        (json.dumps([PAGE, {"error": "rate limit"}]).encode(), "platform_error", "rate limit"),
        (b"<!DOCTYPE html><html>Sign in</html>", "unsupported_format", "web page"),
        (zipped(b"x", ["word/document.xml", "docProps/app.xml"]), "unsupported_format", "Word document"),
        (b"%PDF-1.7", "unsupported_format", "PDF"),
        (b"id,loan_amnt,term,int_rate", "header_only", "header but no loans"),
        (b"id,loan_amnt,term,int_rate1,1000,36,9", "no_line_breaks", "line breaks"),
        (json.dumps(madeup.notes(3)).encode(), "owned_notes", "notepick account"),
        (b'{"myNotes": []}', "owned_notes", "notepick account"),
        (madeup.to_csv(madeup.notes(3)["myNotes"]), "owned_notes", "notepick account"),
        (json.dumps(madeup.notes(3, platform="prosper")).encode(), "owned_notes", "notepick account"),
        (EUROS, "unrecognised_platform", "platforms init"),
        (EUROS.replace(b"Currency", b"Grade"), "unrecognised_platform", "platforms init"),
        (EUROS.replace(b"Loan ID", b"Employment Length"), "unrecognised_platform", "platforms init"),
        (b'[{"Loan Amount": 5000, "Term": 36, "Interest Rate": 9}]', "unrecognised_platform", "Loan Amount"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_says_what_the_file_is(data, code, words):
    with pytest.raises(InputError, match=words) as refusal:
        read_listings(data)
    assert refusal.value.code == code


def test_a_named_platform_or_its_exact_names_need_no_further_evidence():
    assert (
        len(read_listings(EUROS, "lendingclub").loans)
        == len(read(BARE).loans)
        == len(read(PROSPER).loans)
        == 1
    )


def test_a_header_with_no_rows_is_an_empty_release_that_says_so():
    listings = read_listings(b"id,loan_amnt,term,int_rate\n")
    assert (listings.ids, [warning.code for warning in listings.warnings]) == ([], ["header_only"])


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize("name", ["mthsSinceLastDelinq", "purpose"])
def test_a_spreadsheets_error_cell_is_an_error_and_never_an_empty_one(form, name):
    listings = read_listings(FORMATS[form]([BARE | {name: "#REF!"}]))
    assert "spreadsheet's error" in listings.errors[0].message


def test_prospers_code_for_none_on_file_is_a_count_of_none():
    inquiries, age = "g980s_inquiries_in_the_last_6_months", "at20s_oldest_trade_open_date"
    assert_same_loans(read(PROSPER | {inquiries: -4, age: -4}), read(PROSPER | {inquiries: 0}))


def test_prospers_bureau_names_of_2015_are_read():
    old = {"revolving_balance": 800, "credit_lines_last7_years": 9, "bankcard_utilization": 0.25}
    new = {"re101s_revolving_balance": 800, "at01s_credit_lines": 9, "bc34s_bankcard_utilization": 25}
    assert_same_loans(read(PROSPER | old), read(PROSPER | new))


@pytest.mark.parametrize("space", [" ", "."])
def test_lendingclubs_first_layout_is_read(space):
    old = {
        "Loan ID": 5, "Amount Requested": 10000, "Interest Rate": "10.65%", "Loan Length": "36 months",
        "CREDIT Grade": "B2", "Loan Purpose": "car", "Debt-To-Income Ratio": "14.9%", "State": "OH",
        "Monthly Income": 5000, "FICO Range": "735-739", "Open CREDIT Lines": 7,
        "Employment Length": "3 years",
    }  # fmt: skip
    new = {"id": 5, "subGrade": "B2", "purpose": "car", "dti": 14.9, "addrState": "OH", "annualInc": 60000}
    new |= {"ficoRangeLow": 735, "openAcc": 7, "empLength": 36}
    table = madeup.to_csv([{name.replace(" ", space): cell for name, cell in old.items()}])
    assert_same_loans(read_listings(table), read(BARE | new), apart_from=["desc", "emp_title"])


@pytest.mark.parametrize(
    ("name", "cell", "years"),
    [("Employment Length", "3 years", 3), ("Employment Length", "3", 3), ("Employment Length", "< 1 year", 0),
     ("EMPLOYMENT_LENGTH", "36", 3), ("EMPLOYMENT_LENGTH", "10+ years", 10)],
)  # fmt: skip
def test_employment_is_read_in_years_or_months(name, cell, years):
    table = f"Loan Amount,Term,Interest Rate,{name}\n8000,36,11.5%,{cell}\n"
    assert read_listings(table.encode()).loans["emp_length"].tolist() == [years]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_sum_in_another_currency_is_refused_as_it_was_written(encoding):
    [error] = read_listings("loan_amnt,term,int_rate\n€8900,36,9\n".encode(encoding)).errors.values()
    assert error.message == "The value '€8900' for loan amount (loan_amnt) is not in USD."


def test_prospers_fractions_given_as_percentages_are_converted():
    listings = read(PROSPER | {"borrower_rate": 14, "dti_wprosper_loan": 8.5})
    assert_same_loans(listings, read(PROSPER | {"dti_wprosper_loan": 0.085}))
    assert [warning.code for warning in listings.warnings] == ["unit_converted"]


def table(titles, last=False):
    lines = [
        f"{row},{1000 + row},36,9.5,{title}" + ("" if last else ",x") for row, title in enumerate(titles)
    ]
    return "\n".join(["id,loan_amnt,term,int_rate,emp_title" + ("" if last else ",other"), *lines]).encode()


@pytest.mark.parametrize("later", ["cook", '"cook, head"'])
def test_a_stray_quote_costs_only_its_own_row(later):
    listings = read_listings(table(["cook", '"Big Al', "cook", "cook", later, "cook"]))
    assert listings.ids == list("012345")
    assert {row: error.code for row, error in listings.errors.items()} == {1: "open_quote"}
    assert listings.loans["loan_amnt"].tolist() == [1000, 1002, 1003, 1004, 1005]


@pytest.mark.parametrize("data", [table(['"Al', "a", "b"], last=True), table(['"Al', "a", '"b"'])])
def test_a_stray_quote_that_leaves_the_rows_width_right_is_refused(data):
    with pytest.raises(InputError, match="quote is left open in row 1,"):
        read_listings(data)


@pytest.mark.parametrize("save", [madeup.to_csv, to_lines])
def test_a_broken_row_keeps_an_id_that_is_intact(save):
    rows = [{"id": row["id"]} | row for row in ROWS]
    listings = read_listings(save(rows)[:-200])
    assert (listings.ids, list(listings.errors)) == (read(rows).ids, [11])


def test_a_bad_first_line_costs_only_its_own_row():
    assert list(read_listings(to_lines([BARE | {"dti": float("nan")}, BARE, BARE])).errors) == [0]


def test_an_id_that_is_itself_cut_off_is_not_shown():
    assert read_listings(b"id,loan_amnt,term,int_rate\n8101,1000,36,9\n810").ids == ["8101", "2"]


def test_every_row_of_a_dataframe_keeps_its_place():
    listings = read_listings(pd.DataFrame([BARE, {}, BARE]))
    assert (len(listings.ids), list(listings.errors)) == (3, [1])


def test_a_workbook_with_a_header_alone_has_no_rows():
    assert read_listings(to_xlsx([dict.fromkeys(BARE)])).ids == []
