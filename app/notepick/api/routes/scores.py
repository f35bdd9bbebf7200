"""Scoring listings, and fetching a score again."""

from starlette.responses import Response

from notepick.api.bodies import only_file
from notepick.api.call import Call
from notepick.api.endpoint import Endpoint
from notepick.schemas.records import ScoreRecord
from notepick.schemas.score import ScoreOptions, ScoreResponse
from notepick.services.scoring import Answer, score_payload

QUICK_BYTES = 2**15


async def score_listings(call: Call) -> Response:
    """Each listing's default probability, expected return and recommend flag, in the input's order.

    The body is the platform's payload untouched: its JSON envelope, a bare array, one object, or a file
    (CSV, TSV, JSON Lines, xlsx or Parquet; plain, gzipped or zipped). The content type does not matter.
    A bad row gets its own `error`; when every row fails, the 422 lists them.
    """
    body, options = await call.body(), call.options
    # A few listings of plain JSON take less time to score than to hand to a thread. Anything else may
    # unpack to a great size, or have to load its version.
    if (
        len(body) <= QUICK_BYTES
        and body.startswith((b"{", b"["))
        and not (options.explain or options.version)
    ):
        answer = await call.worker.quick_scores.run((body, options, call.caller))
    else:
        answer = await call.worker.scoring.run(_score, call, body)
    response = await call.answer(answer)
    call.worker.metrics.count_rows(answer.response)
    return response


async def fetch_score(call: Call) -> Response:
    """An earlier response from the audit log, with the request that it answered."""
    return await call.recorded("score", call.path("request_id"))


def _score(call: Call, body: bytes) -> Answer[ScoreResponse]:
    return score_payload(call.worker.service, only_file(call.headers, body), call.options, call.caller)


ENDPOINTS = [
    Endpoint("POST", "/v1/score", score_listings, ScoreResponse, query=ScoreOptions, body="listings"),
    Endpoint("GET", "/v1/scores/{request_id}", fetch_score, ScoreRecord),
]
