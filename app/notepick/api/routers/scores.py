"""Scoring listings, and fetching a score again."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from notepick.api.dependencies import CallerDep, ServiceDep, read_file, send
from notepick.api.openapi import file_body
from notepick.errors import InputError
from notepick.schemas.records import ScoreRecord
from notepick.schemas.score import ScoreOptions, ScoreResponse
from notepick.services.records import fetch_record
from notepick.services.scoring import example_listings, score_payload

SMALL_BYTES = 2**15

router = APIRouter(prefix="/v1", tags=["Scores"])


@router.post("/score", response_model=ScoreResponse, openapi_extra=file_body({"loans": example_listings()}))
async def score_listings(request: Request, options: Annotated[ScoreOptions, Query()]) -> Response:
    """Each listing's default probability, expected return and recommend flag, in the input's order.

    The body is the platform's response untouched: its JSON envelope, a bare array, one object, or a file
    (CSV, TSV, JSON Lines, xlsx or Parquet; plain, gzipped or zipped). The content type does not matter.
    A bad row gets its own `error`; when every row fails, the 422 lists them.
    """
    if len(request.query_params) != len(request.query_params.multi_items()):
        raise InputError("An option is given twice.")
    body, state, caller = await read_file(request), request.app.state, request.state.caller
    # A few listings of plain JSON take less time to score than to hand to a thread. Anything else may
    # unpack to a great size, or have to load its version.
    if (
        len(body) <= SMALL_BYTES
        and body.startswith((b"{", b"["))
        and not (options.explain or options.version)
    ):
        answer = await state.small_scores.run((body, options, caller))
    else:
        answer = await state.scoring.run(score_payload, state.service, body, options, caller)
    response = await send(request, answer)
    state.metrics.count_rows(answer.response)
    return response


@router.get("/scores/{request_id}", response_model=ScoreRecord)
def fetch_score(request_id: str, service: ServiceDep, caller: CallerDep) -> Response:
    """An earlier response from the audit log, with the request that it answered."""
    record = fetch_record(service.database, request_id, "score", caller.owner)
    return Response(record, media_type="application/json")
