"""The quick ways through JSON give what the plain way gives."""

import json
import random
import re
from dataclasses import replace

import numpy as np
import pytest

from notepick.errors import InputError
from notepick.ingest import read_listings, read_many
from notepick.ingest.documents import decode_body
from notepick.ingest.limits import UNLIMITED
from notepick.platforms import PLATFORMS
from tests import madeup

RELEASE = madeup.listings(3)
PROSPER = madeup.listings(3, platform="prosper")
ODD_CELLS = [None, 0, -3, 2000, 7.5, 0.12, 10**15, "12", "$1,200", "", "junk", True, [], {"a": 1}]
WRAPPERS = {
    "envelope": lambda loans: RELEASE | {"loans": loans},
    "array": list,
    "one": lambda loans: loans[0],
}


def spoilt(rng, listings):
    loans = [dict(loan) for loan in listings]
    loan = rng.choice(loans)
    match rng.randrange(6), rng.choice(list(loan)):
        case 0, key:
            del loan[key]
        case 1, _:
            loan["Annual Income Joint"] = 90_000
        case 2, _:
            loan |= {"intRate": 0.12, "dti": 0.2}
        case _, key:
            loan[key] = rng.choice(ODD_CELLS)
    return loans


def assert_same(got, expected):
    np.testing.assert_array_equal(got.loans.numbers, expected.loans.numbers)
    assert got.loans.texts == expected.loans.texts
    assert replace(got, loans=None, spelling=None) == replace(expected, loans=None, spelling=None)


@pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)
def test_typed_decoding_changes_no_reading(wrap):
    rng, typed = random.Random(0), 0
    untyped = {"lendingclub": replace(PLATFORMS["lendingclub"], api_keys=())}
    for _ in range(150):
        body = json.dumps(wrap(spoilt(rng, RELEASE["loans"]))).encode()
        got, expected = read_listings(body), read_listings(body, platforms=untyped)
        for listings in (got, expected):  # a key that is absent throughout leaves no column
            listings.loans.texts = {name: cells for name, cells in listings.loans.texts.items() if any(cells)}
        assert_same(got, expected)
        typed += decode_body(body, PLATFORMS, UNLIMITED).typed
    assert 50 < typed < 150


@pytest.mark.parametrize("platform", [None, "prosper"])
def test_bodies_read_together_get_what_each_gets_alone(platform):
    rng = random.Random(0)
    values = [wrap(spoilt(rng, RELEASE["loans"])) for wrap in WRAPPERS.values() for _ in range(30)]
    values += [PROSPER | {"result": spoilt(rng, PROSPER["result"])} for _ in range(30)]
    values += [[], {}, [1], PROSPER | {"total_count": 9}, RELEASE["loans"] * 2, RELEASE["loans"][:1] * 2]
    bodies = [json.dumps(value).encode() for value in values] + [b"{", b"", madeup.to_csv(RELEASE["loans"])]
    rng.shuffle(bodies)
    for body, got in zip(bodies, read_many(bodies, platform), strict=True):
        if isinstance(got, InputError):
            with pytest.raises(InputError, match=re.escape(str(got))):
                read_listings(body, platform)
        else:
            assert_same(got, read_listings(body, platform))


def test_two_spellings_of_a_field_are_read_in_each_bodys_own_order():
    listing = {"id": 1, "LOAN_ID": 2, "loanAmount": 10000, "term": 36, "intRate": 12}
    bodies = [json.dumps(one).encode() for one in (listing, dict(reversed(listing.items())))]
    assert [listings.ids for listings in read_many(bodies)] == [["1"], ["2"]]
