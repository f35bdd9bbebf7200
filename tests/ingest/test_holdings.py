import json

import numpy as np
import pytest

from notepick.errors import InputError
from notepick.ingest import read_holdings
from notepick.platforms import PLATFORMS
from tests import madeup

NOTE = {"loanId": 5, "noteAmount": 50, "loanLength": 36, "interestRate": 12.0, "loanStatus": "Current"}


def holdings(value, platform="lendingclub"):
    return read_holdings(json.dumps(value).encode(), PLATFORMS[platform])


@pytest.mark.parametrize("platform", ["lendingclub", "prosper"])
def test_dollars_held_are_the_balances_of_the_running_notes(platform):
    truth = madeup.issued_loans(200, 0, platform, "2012-01", "2013-05", "2013-06")
    running = [loan for loan in truth if loan.state in ("current", "late")]
    held = holdings(madeup.notes(200, platform=platform), platform)
    assert len(running) < 200
    assert held.ids == [str(loan.id) for loan in running]
    np.testing.assert_allclose(held.dollars, [25 * loan.balance / loan.amount for loan in running], atol=0.02)
    assert held.loans.role("grade").tolist() == [loan.step // 5 for loan in running]
    assert held.loans.term_months.tolist() == [loan.term for loan in running]
    assert np.isnan(held.loans.role("state")).all()


def test_the_detailed_reply_states_the_balance_and_puts_the_sub_grade_under_grade():
    held = holdings({"myNotes": [NOTE | {"grade": "C4", "principalPending": 31.5, "purpose": "Business"}]})
    assert held.dollars.tolist() == [31.5]
    assert [held.loans.labels(n)[0] for n in ("grade", "sub_grade", "purpose")] == [
        "C",
        "C4",
        "small_business",
    ]


def test_a_note_in_review_or_of_an_unknown_status_counts_in_full():
    held = holdings([NOTE | {"loanStatus": "In Review"}, NOTE | {"loanStatus": "Paused"}])
    assert held.dollars.tolist() == [50, 50]
    assert len(held.warnings) == 1


@pytest.mark.parametrize("value", [[], {"myNotes": []}, {"myNotes": None}])
def test_no_notes_are_no_holdings(value):
    assert holdings(value).ids == []


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ([NOTE, NOTE | {"noteAmount": "some"}], r"note 2: .*noteAmount"),
        ([NOTE | {"noteAmount": -25}], "note 1: noteAmount"),
        ([NOTE | {"loanId": None}], "note 1: loanId"),
        (madeup.listings(1), "note 1: loanId"),
        (madeup.notes(3, platform="prosper"), "Prosper's field names"),
    ],
)
def test_holdings_that_cannot_be_counted_are_refused(value, cause):
    with pytest.raises(InputError, match=cause):
        holdings(value)
