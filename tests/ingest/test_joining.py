"""Listings joined to a file of outcomes give the history that one file of both would."""

import numpy as np
import pandas as pd
import pytest

from notepick.errors import InputError
from notepick.ingest import read_history
from notepick.loans.history import DEFAULTED, RUNNING
from notepick.loans.months import month_name
from tests import madeup

SPAN = {"platform": "prosper", "first": "2010-01", "last": "2014-12", "as_of": "2015-03"}
LOANS = madeup.issued_loans(400, **SPAN)
WHOLE = pd.DataFrame(madeup.history_rows(400, **SPAN))
STATUS = {"current": 1, "late": 1, "charged off": 2, "repaid": 4}


def day(loan):
    return f"{month_name(loan.issued)}-{1 + loan.id % 28:02d}"


def listing(loan):
    issued = {"loan_origination_date": f"{day(loan)} 07:00:00 +0000", "amount_funded": loan.amount}
    return madeup.prosper_listing(loan) | issued


def download(loan):
    """A row of the loans download, which has no listing number."""
    age = 2015 * 12 + 2 - loan.issued
    return {
        "loan_number": loan.id + 9, "amount_borrowed": loan.amount,
        "borrower_rate": round(loan.rate / 100, 4),
        "prosper_rating": listing(loan)["prosper_rating"], "term": loan.term, "age_in_months": age,
        "origination_date": day(loan), "loan_status": STATUS[loan.state], "interest_paid": loan.interest,
        "principal_paid": loan.amount - loan.balance,
    }  # fmt: skip


def joined(listings, outcomes):
    return read_history([pd.DataFrame(listings)], outcomes=[pd.DataFrame(outcomes)])


def assert_same_outcomes(history, whole=WHOLE):
    expected = read_history([whole])
    assert history.loans.ids == expected.loans.ids
    for name in ("issued", "as_of", "status", "end_age"):
        np.testing.assert_array_equal(getattr(history, name), getattr(expected, name))
    np.testing.assert_allclose(history.received, expected.received, atol=1e-3)


def test_prospers_two_downloads_are_joined_by_its_keys():
    history = joined(map(listing, LOANS), map(download, LOANS[::-1]))
    assert_same_outcomes(history)
    assert not np.isnan(history.loans["fico_score"]).any()


def test_ambiguous_and_unmatched_outcomes_are_left_out_and_counted():
    twin = listing(LOANS[0]) | {"listing_number": 5, "stated_monthly_income": 1}
    listings = [twin, *map(listing, LOANS[:-2]), listing(LOANS[3])]
    history = joined(listings, [*map(download, LOANS), download(LOANS[1])])
    assert history.loans.ids[:2] == [str(LOANS[2].id), str(LOANS[4].id)]
    assert history.sources[0].used == 396
    assert history.sources[0].left_out == {
        "the same loan as another row": 1,
        "outcome without a listing": 2,
        "ambiguous match": 3,
    }


def test_the_day_of_issue_tells_apart_loans_of_one_month():
    other_day = {"listing_number": 5, "loan_origination_date": f"{month_name(LOANS[0].issued)}-29"}
    assert len(joined([*map(listing, LOANS), listing(LOANS[0]) | other_day], map(download, LOANS))) == 400


def test_an_id_joins_without_any_other_key(tmp_path):
    rows = pd.DataFrame(madeup.history_rows(300))
    outcomes = ["issue_d", "loan_status", "total_pymnt", "total_rec_int", "recoveries", "last_pymnt_d"]
    rows.drop(columns=outcomes).to_csv(tmp_path / "listings.csv", index=False)
    rows[["id", *outcomes]][::-1].to_csv(tmp_path / "loans.csv", index=False)
    assert_same_outcomes(read_history([tmp_path / "listings.csv"], outcomes=[tmp_path / "loans.csv"]), rows)


def test_an_investors_own_notes_serve_as_outcomes():
    loans = madeup.issued_loans(300, 0, "lendingclub", "2012-01", "2013-05", "2013-06")
    history = joined(map(madeup.api_listing, loans), madeup.notes(300)["myNotes"])
    lost = [loan.state == "charged off" for loan in loans]
    assert (history.status == DEFAULTED).tolist() == lost
    assert history.end_age[lost].tolist() == [loan.paid + 1 for loan in loans if loan.state == "charged off"]
    assert (history.status == RUNNING).sum() == sum(loan.state in ("current", "late") for loan in loans)


def test_files_that_share_too_little_are_refused():
    outcomes = [{name: download(loan)[name] for name in ("term", "loan_status")} for loan in LOANS]
    with pytest.raises(InputError, match="cannot be matched"):
        joined(map(listing, LOANS), outcomes)


def test_the_command_trains_on_two_files(notepick, tmp_path):
    loans = madeup.issued_loans(1500, **SPAN)
    for name, row in (("listings.csv", listing), ("loans.csv", download)):
        pd.json_normalize(list(map(row, loans))).to_csv(tmp_path / name, index=False)
    done = notepick("train", tmp_path / "listings.csv", "--outcomes", tmp_path / "loans.csv")
    assert "listings.csv + loans.csv: 1,500 loans used" in done.out
