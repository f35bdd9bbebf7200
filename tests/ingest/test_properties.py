"""Whatever comes in, the readers give valid loans or a clear error."""

import json
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from notepick.errors import InputError
from notepick.ingest import parse_number, read_history, read_holdings, read_listings
from notepick.platforms import PLATFORMS
from tests import madeup
from tests.ingest.saving import FORMATS, WRAPPERS, read

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)

TRICKY = ["", " ", "-", "1e999", "-inf", "1_0", "٣", "²", "0x1f", "1,234", "1.234", "(5)", "$", "5%",
          "Dec-11", "31/02/2011", "0000-00-00", "9999-12-31 17:00", "99999", "<600", "10+ years",
          "true", "\0", "1e308"]  # fmt: skip
TEXT = st.sampled_from(TRICKY) | st.text("0123456789.,-+e%$ /:<xDec", max_size=12) | st.text(max_size=8)
SCALARS = TEXT | st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False)
CELLS = SCALARS | st.lists(SCALARS, max_size=2) | st.dictionaries(TEXT, SCALARS, max_size=2)
LISTINGS = [madeup.listings(1)["loans"][0], madeup.listings(1, platform="prosper")["result"][0]]
HISTORIES = [madeup.history_rows(4, platform=platform) for platform in ("lendingclub", "prosper")]


def spoilt(row, cells):
    return st.dictionaries(st.sampled_from(list(row)), cells, max_size=4).map(lambda changes: row | changes)


def assert_valid(listings):
    loans = listings.loans
    assert len(loans) + len(listings.errors) == len(listings.ids)
    assert len(loans.ids) == len(loans)
    assert all(len(cells) == len(loans) for cells in loans.texts.values())
    assert loans.numbers.flags.c_contiguous
    assert not np.isinf(loans.numbers).any()
    assert ((loans.annual_rate > 0) & (loans.role("amount") > 0) & (loans.term_months >= 1)).all()
    for name in loans.layout.index:
        if choices := loans.layout.by_name[name].choices:
            assert set(loans[name][~np.isnan(loans[name])]) <= set(range(len(choices)))


@seeded
@given(st.sampled_from(LISTINGS).flatmap(lambda row: st.lists(spoilt(row, CELLS), min_size=1, max_size=4)))
def test_a_json_row_reads_the_same_alone_as_among_others(rows):
    together = read(rows)
    assert_valid(together)
    alone = [read([row]) for row in rows]
    assert together.errors == {place: one.errors[0] for place, one in enumerate(alone) if one.errors}
    np.testing.assert_array_equal(together.loans.numbers, np.vstack([one.loans.numbers for one in alone]))


@seeded
@given(st.sampled_from(HISTORIES).flatmap(lambda rows: st.tuples(*(spoilt(row, TEXT) for row in rows))))
def test_any_cells_give_valid_listings_and_a_consistent_history(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "spoilt.csv"
    path.write_bytes(madeup.to_csv(rows))
    assert_valid(read_listings(path.read_bytes()))
    try:
        history = read_history([path])
    except InputError:
        return
    assert ((history.end_age > 0) == (history.status > 0)).all()
    assert (history.end_age <= history.loans.term_months).all()
    assert (history.issued <= history.as_of).all()
    assert not (history.received < 0).any()


@seeded
@given(st.sampled_from(["lendingclub", "prosper"]), st.data())
def test_any_note_gives_a_finite_balance_or_a_clear_error(name, data):
    [note] = madeup.notes(1, platform=name)[PLATFORMS[name].notes_envelope]
    try:
        held = read_holdings(json.dumps([data.draw(spoilt(note, CELLS))]).encode(), PLATFORMS[name])
    except InputError:
        return
    assert (np.isfinite(held.outstanding) & (held.outstanding >= 0)).all()


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("form", FORMATS)
def test_damaged_bytes_give_valid_listings_or_a_clear_error(form, wrapper):
    whole, rng = WRAPPERS[wrapper](FORMATS[form](HISTORIES[0])), random.Random(0)
    for _ in range(40):
        data, place = bytearray(whole), rng.randrange(len(whole))
        data[place : place + rng.choice([0, 1, 1, 50, len(whole)])] = rng.randbytes(rng.choice([0, 1, 1, 4]))
        try:
            listings = read_listings(bytes(data))
        except InputError:
            continue
        assert_valid(listings)


@seeded
@given(st.integers(-(10**11), 10**11), st.sampled_from([",.", ".,", " ,", "\xa0,", "'."]))
def test_a_sum_with_cents_reads_back_in_any_locale_without_a_hint(cents, marks):
    text = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert parse_number(text) == (cents / 100, False)
