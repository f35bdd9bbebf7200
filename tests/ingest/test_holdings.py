import json

import numpy as np
import pandas as pd
import pytest

from notepick.errors import InputError
from notepick.ingest import read_holdings
from notepick.loans.holdings import BASES, STATUSES
from notepick.loans.months import month_name, parse_month
from notepick.platforms.loading import load_platform
from tests import madeup
from tests.account.notes import NOW, note, prosper_note
from tests.platforms import acme

NOTE = {"loanId": 5, "noteAmount": 50, "loanLength": 36, "interestRate": 12.0, "loanStatus": "Current"}
STATES = {"current": "current", "late": "late", "repaid": "repaid", "charged off": "defaulted"}


def holdings(value, platform="lendingclub", **options):
    return read_holdings(json.dumps(value).encode(), platform, **options)


def statuses(held):
    return [STATUSES[code] for code in held.status]


def codes(held):
    return [warning.code for warning in held.warnings]


def prosper_notes(n=200):
    loans = madeup.issued_loans(n, 0, "prosper", "2012-01", "2013-05", "2013-06")
    return loans, [prosper_note(loan, "2013-06") for loan in loans]


@pytest.mark.parametrize("platform", ["lendingclub", "prosper"])
def test_what_is_held_is_the_balance_of_the_running_notes(platform):
    truth = madeup.issued_loans(200, 0, platform, "2012-01", "2013-05", "2013-06")
    running = [loan for loan in truth if loan.state in ("current", "late")]
    held = holdings(madeup.notes(200, platform=platform), platform).held()
    assert len(running) < 200
    assert held.loans.ids == [str(loan.id) for loan in running]
    np.testing.assert_allclose(
        held.outstanding, [25 * one.balance / one.amount for one in running], atol=0.02
    )
    assert held.loans.role("grade").tolist() == [loan.step // 5 for loan in running]
    assert held.loans.term_months.tolist() == [loan.term for loan in running]
    assert {BASES[code] for code in held.basis} == {"grade"}


@pytest.mark.parametrize("source", ["lendingclub notes", "prosper notes", "lendingclub book", "prosper book"])
def test_statuses_and_dates_are_those_of_the_loans(source):
    platform, kind = source.split()
    span = 300, 0, platform, "2012-01", "2013-05", "2013-06"
    truth = madeup.issued_loans(*span)
    if kind == "book":
        held = read_holdings(madeup.history_csv(*span))
        assert {BASES[code] for code in held.basis} == {"file"}
        assert held.invested.tolist() == [loan.amount for loan in truth]
    else:
        held = holdings(prosper_notes(300)[1] if platform == "prosper" else madeup.notes(300), None)
    assert month_name(held.as_of) == "2013-06"
    assert statuses(held) == [STATES[loan.state] for loan in truth]
    assert held.issued.tolist() == [loan.issued for loan in truth]
    assert (held.paid_to - held.issued).tolist() == [loan.paid for loan in truth]
    assert (held.days_late > 0).tolist() == [loan.state == "late" for loan in truth]
    assert held.warnings == ()


def test_the_detailed_response_states_the_balance_and_puts_the_sub_grade_under_grade():
    held = holdings({"myNotes": [NOTE | {"grade": "C4", "principalPending": 31.5, "purpose": "Business"}]})
    assert held.outstanding.tolist() == [31.5]
    assert [held.loans.labels(n)[0] for n in ("grade", "sub_grade", "purpose")] == [
        "C",
        "C4",
        "small_business",
    ]


def test_the_extended_download_gives_the_notes_own_money_and_the_borrowers_fields():
    row = {
        "LoanId": 7, "NoteId": 70, "Invested": 50, "InterestRate": "12%", "Grade": "B4", "Term": 36,
        "PrincipalRemaining": 47.67, "PaymentsReceivedToDate": 3.32, "Status": "In Grace Period",
        "Loan Issue Date": "03/17/2016", "OrderDate": "02/28/2016", "LoanStatusDate": "06/22/2016",
        "installment": 332.14, "annual_inc": 60_000, "list_d": "2016-02-27", "out_prncp": 9533.4,
        "total_pymnt": 664.28, "last_pymnt_d": "2016-05-20",
    }  # fmt: skip
    for held in (read_holdings(madeup.to_csv([row])), read_holdings(pd.DataFrame([row]))):
        assert (held.ids, held.loans.ids, month_name(held.as_of)) == (["70"], ["7"], "2016-06")
        assert (held.outstanding[0], held.received[0], held.days_late[0]) == (47.67, 3.32, 8)
        assert (held.loans.role("amount")[0], BASES[held.basis[0]]) == (10_000, "file")


def test_a_note_in_review_or_of_an_unknown_status_counts_in_full():
    held = holdings([NOTE | {"loanStatus": "In Review"}, NOTE | {"loanStatus": "Paused"}], as_of=NOW)
    assert held.outstanding.tolist() == [50, 50]
    assert codes(held) == ["note_value_unknown"]


def test_a_note_of_an_unknown_status_is_late_if_its_payments_are():
    held = holdings([note(1, 9, "Paused"), note(2, 9, "Paused", paid=6)])
    assert (statuses(held), held.days_late.tolist()) == (["current", "late"], [0, 75])


def test_a_defined_platforms_notes_are_read_by_its_holdings_table():
    table = """
[holdings]
note_id = "Part"
invested = "My share"
received.sum = ["My principal", "My interest"]
status = "Standing"
"""
    loan = {"Ref": "AC1", "Principal": 8000, "Months": 36, "Coupon": 12, "Band": "B", "Start": "2025-01-20"}
    note = loan | {"Part": "P1", "My share": 100, "My principal": 2.32, "My interest": 1, "Standing": "Live"}
    file = madeup.to_csv([note, note | {"Part": "P2", "Standing": "Written off"}])
    held = read_holdings(file, load_platform(acme.DEFINITION + table))
    assert (held.ids, statuses(held), month_name(held.as_of)) == (
        ["P1", "P2"],
        ["current", "defaulted"],
        "2025-02",
    )
    np.testing.assert_allclose(held.outstanding, [97.68, 0], atol=0.005)
    with pytest.raises(InputError, match="days_late"):
        load_platform(acme.DEFINITION + table + 'days_late = "Days"')


def test_a_sold_note_is_not_held_but_a_sold_debt_is_still_a_default():
    first, second, third = (one | {"note_status": 1} for one in prosper_notes(3)[1])
    sale = {"is_sold": True, "note_sale_gross_amount_received": 20, "note_sale_fees_paid": -0.2}
    debt_sale = {"is_sold": True, "note_status": 3, "debt_sale_proceeds_received_pro_rata_share": 2}
    held = holdings(
        [first | sale | {"ownership_end_date": "2013-06-01"}, second | debt_sale, third], "prosper"
    )
    assert statuses(held)[:2] == ["sold", "defaulted"]
    assert held.proceeds.tolist() == [19.8, 2, 0]
    assert held.held().ids == [third["loan_note_id"]]


def test_a_list_of_pages_is_read_as_it_is_and_a_repeated_note_counts_once():
    notes = prosper_notes(10)[1]
    pages = [
        {"result": page, "result_count": len(page), "total_count": 10} for page in (notes[:6], notes[5:])
    ]
    held = holdings(pages, None)
    assert held.ids == [one["loan_note_id"] for one in notes]
    assert (held.repeated, codes(held)) == (1, ["repeated_notes"])


def test_of_two_copies_of_a_note_the_later_counts_and_two_notes_in_a_loan_are_two():
    held = holdings([note(1, 5), note(1, 5, paid=4), note(1, 5, noteId=2), *[note(3, 5, noteId=None)] * 2])
    assert held.rows.tolist() == [0, 2, 3, 4]


def test_bondoras_export_is_read_by_its_definition_alone():
    loan = {
        "LoanId": "L1", "note_id": "N1", "AppliedAmount": 2000, "Amount": 10, "Interest": 30,
        "LoanDuration": 36, "Rating": "D", "IncomeTotal": 1200, "LoanDate": "2018-01-10",
        "Status": "Current", "DefaultDate": None,
        "CurrentDebtDaysPrimary": 0, "LastPaymentOn": "2019-01-10", "PrincipalBalance": 7.6,
        "PrincipalPaymentsMade": 2.4, "InterestAndPenaltyPaymentsMade": 2.7, "BoughtFromResale_Date": None,
        "PurchasePrice": None, "SoldInResale_Date": None, "SoldInResale_Price": None,
    }  # fmt: skip
    changes = [
        {},
        {"note_id": "N2", "Status": "Late", "DefaultDate": "2018-12-01", "CurrentDebtDaysPrimary": 110},
        {"note_id": "N3", "SoldInResale_Date": "2019-01-20", "SoldInResale_Price": 7.9},
        {"note_id": "N4", "BoughtFromResale_Date": "2018-06-15", "PurchasePrice": 10.3},
    ]
    held = read_holdings(madeup.to_csv([loan | change for change in changes]))
    assert (held.loans.layout.currency, statuses(held)) == (
        "EUR",
        ["current", "defaulted", "sold", "current"],
    )
    np.testing.assert_allclose(held.outstanding, [7.6, 0, 0, 7.6])
    assert (held.price.tolist(), held.term_when_bought.tolist()) == ([10, 10, 10, 10.3], [36, 36, 36, 31])


@pytest.mark.parametrize("value", [[], {"myNotes": []}, {"myNotes": None}])
def test_no_notes_are_no_holdings(value):
    assert holdings(value).ids == []


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ([NOTE, NOTE | {"noteAmount": "some"}], "Note 2 .*noteAmount"),
        ([NOTE, NOTE | {"noteAmount": -25}], "Note 2 .* amount invested"),
        ([NOTE | {"noteAmount": -25, "loanAmount": 9000}], "Note 1 .* amount invested"),
        ([NOTE | {"loanId": None}], "Note 1 .* loan's id"),
        ([NOTE | {"principalPending": 4743}], "Note 1 .* far above"),
        ([NOTE | {"paymentsReceived": 4743}], "Note 1 .* far more"),
        (madeup.listings(1), "not notes that you own"),
        (madeup.notes(3, platform="prosper"), "Prosper's field names"),
    ],
)
def test_holdings_that_cannot_be_counted_are_refused(value, cause):
    with pytest.raises(InputError, match=cause):
        holdings(value)


def test_a_status_month_before_the_files_dates_is_refused():
    with pytest.raises(InputError, match="dates up to 2014-06"):
        holdings([note(1, 3)], as_of=parse_month("2014-04"))


def test_a_status_month_well_after_the_files_is_questioned():
    assert codes(holdings([note(1, 3)], as_of=NOW + 1)) == []
    assert codes(holdings([note(1, 3)], as_of=NOW + 6)) == ["as_of_later"]


@pytest.mark.parametrize(
    ("name", "as_of", "notes", "outstanding", "defaults"),
    [
        ("lendingclub/accounts/detailed_notes_2017.json", "2017-01", 1172, 14_440.68, 41),
        ("lendingclub/accounts/notes_ext_2016.csv", "2016-07", 889, 57_341.73, 0),
        ("lendingclub/accounts/book_2016_with_outcomes.csv.gz", "2016-01", 4673, 46_697_546.83, 31),
        ("bondora/investments_2019.csv.gz", "2019-02", 5285, 12_600.05, 885),
    ],
)
def test_real_accounts(real_data, name, as_of, notes, outstanding, defaults):
    held = read_holdings((real_data / name).read_bytes())
    assert (month_name(held.as_of), len(held), statuses(held).count("defaulted")) == (as_of, notes, defaults)
    assert held.outstanding.sum() == pytest.approx(outstanding, abs=0.01)
