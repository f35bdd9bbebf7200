import csv
import gzip
import io

import numpy as np
import pytest

from notepick.ingest import read_history, read_holdings, read_listings
from notepick.loans.history import DEFAULTED, REPAID
from notepick.platforms import PLATFORMS


@pytest.mark.parametrize(
    ("name", "loans", "errors"),
    [
        ("lendingclub/listings/api_2015.json", 155, 0),
        ("lendingclub/listings/api_2019.csv", 10, 0),
        ("lendingclub/listings/browse_2013.csv", 231, 0),
        ("lendingclub/listings/browse_2017.csv", 267, 0),
        ("lendingclub/listings/misaligned_2013.csv", 0, 10),
        ("prosper/listing_2023.json", 1, 0),
        ("prosper/export_first_800.csv", 800, 0),
    ],
)
def test_each_listing_file_reads_in_full_but_the_misaligned_one(real_data, name, loans, errors):
    listings = read_listings((real_data / name).read_bytes())
    assert (len(listings.loans), len(listings.errors)) == (loans, errors)
    assert {one.code for found in listings.row_warnings.values() for one in found} <= {"repeated_listing"}


@pytest.mark.parametrize("name", ["api_2019.csv", "browse_2017.csv"])
def test_the_later_layouts_fill_every_column(real_data, name):
    loans = read_listings((real_data / "lendingclub/listings" / name).read_bytes()).loans
    assert not np.isnan(loans.numbers).all(axis=0).any()


@pytest.mark.parametrize("name", ["api_2019.csv", "browse_2013.csv", "browse_2017.csv"])
def test_deleting_a_rows_empty_cells_gets_it_refused(real_data, name):
    header, *rows = csv.reader((real_data / "lendingclub/listings" / name).read_text("utf-8").splitlines())
    out = io.StringIO()
    shifted = [([cell for cell in row if cell.strip()] + [""] * len(header))[: len(header)] for row in rows]
    csv.writer(out).writerows([header, *shifted])
    assert len(read_listings(out.getvalue().encode()).loans) == 0


def test_the_owned_notes_are_read(real_data):
    payload = (real_data / "lendingclub/listings/owned_notes_2015.json").read_bytes()
    held = read_holdings(payload, PLATFORMS["lendingclub"])
    assert (len(held.ids), held.warnings) == (227, ())


def test_the_histories_give_their_known_counts_and_status_months(real_data):
    history = read_history(sorted((real_data / "lendingclub/history").iterdir()))
    assert [(source.as_of, source.used) for source in history.sources] == [
        ("2018-12", 31_828), ("2016-01", 10_465 - 8), ("2016-01", 36_898), ("2019-03", 1_853),
    ]  # fmt: skip
    prosper = read_history(
        [real_data / "prosper" / n for n in ("loans_2007_2013.csv.gz", "export_first_800.csv")]
    )
    assert prosper.sources[0].left_out["the same loan as another row"] == 208
    assert [source.as_of for source in prosper.sources] == ["2014-03", "2014-03"]


def test_ages_inferred_from_totals_agree_with_the_dates(real_data, tmp_path):
    path = real_data / "lendingclub/history/loans_2007_2011.csv.gz"
    (tmp_path / "undated").write_bytes(
        gzip.decompress(path.read_bytes()).replace(b"last_pymnt_d", b"gone", 1)
    )
    dated, undated = read_history([path]), read_history([tmp_path / "undated"])
    close = np.abs(dated.end_age - undated.end_age) <= 1
    assert close[dated.status == REPAID].mean() > 0.89
    # Only a date shows that part payments put off a default.
    assert close[dated.status == DEFAULTED].mean() > 0.88
    assert abs((dated.end_age - undated.end_age)[dated.status == DEFAULTED].mean()) < 0.6
