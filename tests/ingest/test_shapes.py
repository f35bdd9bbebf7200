import json
import random

import numpy as np
import pytest

from notepick.ingest import listings as reader
from notepick.ingest import read_listings
from notepick.ingest.shapes import Record, Shapes
from tests import madeup

RELEASE = madeup.listings(3)
ODD_CELLS = [None, 0, -3, 2000, 7.5, 10**15, "12", "$1,200", "", "junk", True, [], {"a": 1}]
WRAPPERS = {
    "envelope": lambda loans: RELEASE | {"loans": loans},
    "array": list,
    "one": lambda loans: loans[0],
}


def spoilt(rng):
    loans = [dict(loan) for loan in RELEASE["loans"]]
    loan, key = rng.choice(loans), rng.choice(list(loans[0]))
    match rng.randrange(6):
        case 0:
            del loan[key]
        case 1:
            loan["Annual Income Joint"] = 90_000
        case _:
            loan[key] = rng.choice(ODD_CELLS)
    return loans


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_earlier_payloads_change_no_reading(monkeypatch, wrap):
    rng, taught, as_structs = random.Random(0), Shapes(), 0
    for _ in range(300):
        payload, readings = json.dumps(wrap(spoilt(rng))).encode(), []
        for shapes in (Shapes(), taught):
            monkeypatch.setattr(reader, "_SHAPES", shapes)
            readings.append(read_listings(payload))
        read_listings(json.dumps(wrap(RELEASE["loans"])).encode())
        fresh, again = readings
        np.testing.assert_array_equal(again.loans.numbers, fresh.loans.numbers)
        assert again.loans.texts == fresh.loans.texts
        assert (again.ids, again.errors, again.row_warnings) == (fresh.ids, fresh.errors, fresh.row_warnings)
        value = taught.decode(payload)
        as_structs += isinstance((value if isinstance(value, list) else value.get("loans", [0]))[0], Record)
    assert as_structs > 50


def test_a_key_that_cannot_name_a_field_is_still_read():
    payload = json.dumps([RELEASE["loans"][0] | {'odd"\n': 1}]).encode()
    assert [len(read_listings(payload).loans) for _ in range(2)] == [1, 1]


def test_two_spellings_of_a_field_are_read_in_each_payloads_own_order():
    listing = {"id": 1, "LOAN_ID": 2, "loanAmount": 10000, "term": 36, "intRate": 12}
    payloads = [json.dumps(one).encode() for one in (listing, dict(reversed(listing.items())))]
    assert [read_listings(payload).ids for payload in payloads] == [["1"], ["2"]]
