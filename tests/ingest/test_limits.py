import gzip
import io
import json
import tracemalloc

import openpyxl
import pytest

from notepick.errors import InputError, TooLargeError
from notepick.ingest import Limits, read_listings
from tests import madeup
from tests.ingest.saving import FORMATS, to_parquet, to_xlsx, zipped

ROWS = madeup.listings(12)["loans"]


@pytest.mark.parametrize("form", FORMATS)
def test_the_row_and_body_limits_are_exact(form):
    data = FORMATS[form](ROWS)
    assert len(read_listings(data, limits=Limits(rows=12, body_bytes=len(data))).loans) == 12
    with pytest.raises(TooLargeError, match="more than 11 rows"):
        read_listings(data, limits=Limits(rows=11))
    with pytest.raises(TooLargeError, match="larger than"):
        read_listings(data, limits=Limits(body_bytes=len(data) - 1))


@pytest.mark.parametrize("form", FORMATS)
def test_long_text_is_cut(form):
    data = FORMATS[form]([row | {"desc": "wordy " * 2000} for row in ROWS])
    assert set(read_listings(data).loans.texts["desc"]) == {("wordy " * 2000)[:4000]}


@pytest.mark.parametrize("pack", [gzip.compress, zipped])
def test_an_archive_is_refused_by_its_unpacked_size(pack):
    data = madeup.to_csv(ROWS)
    assert len(read_listings(pack(data), limits=Limits(unpacked_bytes=len(data))).loans) == 12
    with pytest.raises(TooLargeError, match="unpacks to more"):
        read_listings(pack(data), limits=Limits(unpacked_bytes=len(data) - 1))


@pytest.mark.parametrize("save", [to_xlsx, to_parquet])
def test_packed_formats_are_refused_by_their_unpacked_size(save):
    with pytest.raises(TooLargeError, match="unpacks to more"):
        read_listings(save(ROWS), limits=Limits(unpacked_bytes=2000))


@pytest.mark.parametrize("stray", [" ", None], ids=["a space", "formatting"])
def test_a_stray_cell_in_a_sheets_far_corner_costs_no_memory(stray):
    book, out = openpyxl.load_workbook(io.BytesIO(to_xlsx(ROWS))), io.BytesIO()
    book.active["CG150000"], book.active.cell(2, list(ROWS[0]).index("dti") + 1).value = stray, "#REF!"
    book.active["CG150000"].number_format = "0.00"
    book.save(out)
    tracemalloc.start()
    listings = read_listings(out.getvalue())
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (len(listings.ids), len(listings.loans)) == (12, 11)
    assert peak < 50e6


def test_a_text_that_many_cells_share_counts_once_for_each():
    with pytest.raises(TooLargeError):
        read_listings(to_xlsx([{"desc": "x" * 30_000}] * 100), limits=Limits(unpacked_bytes=1_000_000))


@pytest.mark.parametrize("row", [b"1,2\n", b" \n", b",,\n"])
def test_rows_that_hold_no_loan_count_toward_the_limit(row):
    with pytest.raises(TooLargeError):
        read_listings(b"loan_amnt,term,int_rate\n" + row * 5000, limits=Limits(rows=100))


@pytest.mark.parametrize("value", ["[]", "{}", "1.5", '"ab"'])
def test_a_flood_of_tiny_json_values_is_refused_before_it_is_decoded(value):
    unfinished = f'{{"extra": [{(value + ",") * 2_000_000}'.encode()
    with pytest.raises(TooLargeError):
        read_listings(unfinished, limits=Limits(rows=1000))


def test_deep_nesting_is_refused():
    with pytest.raises(InputError, match="nested too deeply"):
        read_listings(b"[" * 100_000 + b"]" * 100_000)


def test_a_row_longer_than_a_block_is_refused():
    with pytest.raises(InputError, match="quote left open"):
        read_listings(b'loan_amnt,term,int_rate\n1000,36,9\n"' + b"x" * 2**24)


def test_a_long_cell_is_not_repeated_in_a_message():
    listings = read_listings(json.dumps(ROWS[0] | {"dti": "9" * 100_000}).encode())
    assert len(listings.errors[0].message) < 130
