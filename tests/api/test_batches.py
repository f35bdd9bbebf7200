import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

from notepick.api.concurrency import Batcher
from notepick.errors import InputError
from notepick.schemas.score import ScoreOptions
from notepick.services.records import Caller
from notepick.services.scoring import score_payload, score_payloads, warm_up
from notepick.services.service import open_service
from notepick.settings import Settings
from notepick.storage.records import newest
from tests import madeup

LOANS = madeup.listings(40)["loans"]
PAYLOADS = [
    *LOANS[:20],
    [LOANS[20], {"id": 1, "term": 36}, LOANS[21] | {"term": 84, "dti": 5000}],
    {"loan_amnt": 5000, "term": 60, "int_rate": 12},
    madeup.listings(2, platform="prosper"),
    {"loans": []},
    {"term": 36},
    LOANS[30:],
]


def outcome_of(service, job):
    try:
        return score_payload(service, *job)
    except InputError as error:
        return error


def test_a_batch_answers_each_request_as_if_it_came_alone(tmp_path):
    choices = [ScoreOptions(), ScoreOptions(model="rf", beta=1), ScoreOptions(precision=0.9999)]
    jobs = [
        (json.dumps(payload).encode(), options, Caller(f"{place}-{number}"))
        for place, payload in enumerate(PAYLOADS)
        for number, options in enumerate(choices)
    ]
    with open_service(Settings(database_url=f"sqlite:///{tmp_path}/test.db")) as service:
        together = score_payloads(service, jobs)
        alone = [outcome_of(service, job) for job in jobs]
    assert sum(isinstance(outcome, InputError) for outcome in together) == len(PAYLOADS) + 2
    for ours, expected, (_, _, caller) in zip(together, alone, jobs, strict=True):
        if isinstance(expected, InputError):
            assert str(ours) == str(expected)
        else:
            assert (ours.json, ours.record.id) == (expected.json, caller.request_id)


def test_callers_at_once_each_get_their_own_answer(http):
    def ask(payload):
        response = http.post("/v1/score", json=payload)
        return response.status_code, response.json().get("results") or response.json().get("detail")

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(ask, PAYLOADS * 10)) == list(map(ask, PAYLOADS)) * 10


def test_warming_up_records_nothing(database_url):
    with open_service(Settings(database_url=database_url)) as service:
        warm_up(service)
        with service.database.read() as connection:
            assert newest(connection, "score", None, None, 1) == []


def test_an_unexpected_error_fails_only_its_own_job():
    async def run():
        batches = Batcher(lambda jobs: [1 / job for job in jobs])
        return await asyncio.gather(*map(batches.run, [2, 0, 4]), return_exceptions=True)

    first, failed, last = asyncio.run(run())
    assert (first, type(failed), last) == (0.5, ZeroDivisionError, 0.25)
