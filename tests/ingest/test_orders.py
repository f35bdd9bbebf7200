"""Which listings can be bought."""

import io

import pandas as pd
import pytest

from notepick.ingest import read_listings, stream_listings
from tests import madeup
from tests.ingest.saving import FORMATS, read

LOAN = {"id": 7, "loanAmount": 9000, "term": 36, "intRate": 8.5, "subGrade": "A4"}
PROSPER = {"listing_number": 7, "listing_amount": 9000, "listing_term": 36, "borrower_rate": 0.12}
IDS = [81_000_003 + 37 * step for step in range(12)]


def reasons(listings):
    return {row: reason.code for row, reason in listings.unbuyable.items()}


@pytest.mark.parametrize("form", FORMATS)
@pytest.mark.parametrize(
    ("listing", "code"),
    [
        (PROSPER | {"invested": False, "biddable": True, "investment_typeid": 1}, None),
        (PROSPER | {"invested": True}, "already_bid"),
        (PROSPER | {"investment_typeid": 2}, "whole_loan_only"),
        (PROSPER | {"investment_type_description": "Whole"}, "whole_loan_only"),
        (PROSPER | {"invested": True, "biddable": False}, "closed_listing"),
        (PROSPER | {"LoanStatus": "Completed"}, "already_issued"),
        (PROSPER | {"prosper_rating": "AA", "borrower_rate": 0.3}, "implausible_rate"),
        (LOAN | {"fundedAmount": 9000}, "closed_listing"),
        (LOAN | {"loan_status": "Charged Off"}, "already_issued"),
        (LOAN | {"total_pymnt": 310.5}, "already_issued"),
        (LOAN | {"loan_status": "In Funding", "total_pymnt": 0.0}, None),
        (LOAN | {"intRate": 27}, "implausible_rate"),
        (LOAN | {"intRate": 27, "subGrade": "G2"}, None),
        (LOAN | {"intRate": 27, "subGrade": None}, None),
    ],
)
def test_why_a_listing_cannot_be_bought(listing, code, form):
    listings = read_listings(FORMATS[form]([listing]))
    assert len(listings.loans) == 1
    assert reasons(listings) == ({0: code} if code else {})


def test_an_implausible_rate_is_a_warning_too():
    [warning] = read(LOAN | {"intRate": 27}).row_warnings[0]
    assert "27.00%" in warning
    assert "grade A" in warning


def saved(frame, form):
    if form == "frame":
        return frame
    if form == "xlsx":
        frame.to_excel(out := io.BytesIO(), index=False)
        return out.getvalue()
    if form == "parquet":
        return frame.to_parquet()
    return (frame.to_csv(index=False) if form == "csv" else frame.to_json(orient="records")).encode()


@pytest.mark.parametrize("form", ["frame", "csv", "json", "parquet", "xlsx"])
@pytest.mark.parametrize(
    "dtypes", [["float32"], ["float32", "float64"], ["float32", "int64"], ["float64"], []]
)
def test_no_id_that_a_float32_rounded_is_kept_and_every_other_is(form, dtypes):
    frame = pd.DataFrame([LOAN | {"id": id_} for id_ in IDS])
    for dtype in dtypes:
        frame["id"] = frame["id"].astype(dtype)
    listings = read_listings(saved(frame, form))
    if "float32" in dtypes:
        assert listings.loans.ids == [None] * 12
        assert set(reasons(listings).values()) == {"rounded_id"}
    else:
        assert (listings.loans.ids, listings.unbuyable) == (list(map(str, IDS)), {})


@pytest.mark.parametrize("id_", [81000000.0, "8.1E+07", "1e+16", 2.0**60, "123456789012345000"])
def test_a_lone_id_that_may_have_lost_digits_is_not_kept(id_):
    assert reasons(read(LOAN | {"id": id_})) == {0: "rounded_id"}


@pytest.mark.parametrize("id_", [81000000, 1077504.0, 81000003.0, 2**60 + 1, "1e5", "AB-7"])
def test_an_id_that_is_whole_is_kept(id_):
    assert read(LOAN | {"id": id_}).loans.ids == [str(id_).removesuffix(".0")]


def test_a_repeated_listing_is_buyable_once_and_only_as_its_every_row_allows():
    other = PROSPER | {"listing_number": 8, "amount_remaining": 900}
    listings = read([PROSPER, other, PROSPER | {"invested": True}, other | {"amount_remaining": 50}])
    assert reasons(listings) == {0: "already_bid", 2: "repeated_listing", 3: "repeated_listing"}
    assert listings.loans.role("available")[1] == 50
    assert [warning.code for warning in listings.warnings] == ["repeated_listings"]
    assert list(listings.row_warnings) == [2, 3]


def test_listings_without_ids_are_not_repeats():
    assert read([LOAN | {"id": None}] * 2).unbuyable == {}


@pytest.mark.parametrize("form", ["json", "json lines"])
def test_a_list_of_pages_is_one_release(form):
    rows = madeup.listings(5, platform="prosper")["result"]
    pages = [{"result": rows[start : start + 2], "total_count": 5} for start in (0, 2, 4)]
    whole, part = (read_listings(FORMATS[form](some)) for some in (pages, pages[:2]))
    assert (whole.ids, whole.warnings) == (read(rows).ids, [])
    assert [warning.code for warning in part.warnings] == ["pages_missing"]


@pytest.mark.parametrize("form", FORMATS)
def test_a_column_that_is_no_field_can_be_asked_for(form):
    rows = [LOAN | {"id": id_, "expDefaultRate": 1.5, "fundedAmount": 25} for id_ in (1, 2)]
    texts = read_listings(FORMATS[form](rows), extra=["exp_default_rate", "term", "absent"]).loans.texts
    assert {name: cells for name, cells in texts.items() if any(cells)} == {"exp_default_rate": ["1.5"] * 2}


def test_a_streamed_file_marks_the_same_repeats_as_a_whole_one(tmp_path, monkeypatch):
    monkeypatch.setattr("notepick.ingest.delimited.BLOCK_BYTES", 256)
    rows = [LOAN | {"id": id_} for id_ in [*range(1, 60), 1, 2, 2, None, None, 3, 59]]
    rows[2]["term"] = "junk"  # a row with an error is no first copy
    (path := tmp_path / "listings.csv").write_bytes(madeup.to_csv(rows))
    chunks = list(stream_listings(path))
    streamed = [reasons(chunk).get(row) for chunk in chunks for row in range(len(chunk.ids))]
    assert len(chunks) > 3
    expected = dict.fromkeys([59, 60, 61, 65], "repeated_listing")
    assert {row: code for row, code in enumerate(streamed) if code} == expected
    assert reasons(read_listings(path.read_bytes())) == expected
