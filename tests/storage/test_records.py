import json
from base64 import b64decode
from datetime import UTC, datetime, timedelta

import pytest

from notepick.errors import NotFoundError
from notepick.services.records import fetch_record, prune_records, save_records
from notepick.storage.packing import Exchange, deserialise, serialise
from notepick.storage.records import Record


def record(id, payload=b"[]", key=None, age_days=0):
    made = datetime.now(UTC) - timedelta(days=age_days)
    exchange = Exchange(b'{"beta":3}', payload, None, b'{"results":[]}')
    return Record(id, "score", made, key, "lendingclub", "v", exchange)


@pytest.mark.parametrize(
    "payload", [b"id,term\n" * 9000, b"[" * 90_000, b'[{"\xff":1}]' + b" " * 90_000, b""]
)
def test_packing_keeps_a_file_byte_for_byte(payload):
    exchange = Exchange(b"{}", payload, b"held", b"{}")
    assert deserialise(serialise(exchange)) == exchange


def test_a_record_comes_back_with_its_request(database):
    save_records(database, [record("a", b'[{"term": 36}]'), record("b", b"term\n\xa336")])
    first, second = (json.loads(fetch_record(database, id))["request"] for id in "ab")
    assert (first["listings"], first["options"]["beta"]) == ([{"term": 36}], 3)
    assert abs(datetime.fromisoformat(first["created_at"]) - datetime.now(UTC)) < timedelta(minutes=10)
    assert b64decode(second["listings_file"]) == b"term\n\xa336"


@pytest.mark.parametrize(
    "asked", [("a", "score", "other"), ("a", "portfolio", None), ("b", None, None), ("a\0", None, None)]
)
def test_a_record_is_found_only_by_its_id_kind_and_owner(database, asked):
    save_records(database, [record("a", key="mine")])
    assert json.loads(fetch_record(database, "a", "score", "mine"))["request"]["key"] == "mine"
    with pytest.raises(NotFoundError):
        fetch_record(database, *asked)


def test_pruning_deletes_all_of_the_old_and_none_of_the_rest(database):
    save_records(
        database, [record(f"old{n}", age_days=31) for n in range(1500)] + [record("new", age_days=29)]
    )
    assert prune_records(database, 30) == 1500
    assert prune_records(database, 30) == 0
    assert json.loads(fetch_record(database, "new"))["results"] == []
