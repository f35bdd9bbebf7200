"""Scoring listings."""

from typing import Annotated, cast

from fastapi import APIRouter, Depends, Request, Response

from notepick.api.dependencies import parse_query, read_file, run_job, send
from notepick.api.openapi import file_body, query
from notepick.schemas.score import ScoreOptions, ScoreResponse
from notepick.services.scoring import example_listings

SMALL_BYTES = 2**15
_REQUEST = query(ScoreOptions) | file_body({"loans": example_listings()})

router = APIRouter(prefix="/v1", tags=["Scores"])


async def score_options(request: Request) -> ScoreOptions:
    return cast(ScoreOptions, parse_query(ScoreOptions, request.scope["query_string"]))


@router.post("/score", response_model=ScoreResponse, openapi_extra=_REQUEST)
async def score_listings(
    request: Request, options: Annotated[ScoreOptions, Depends(score_options)]
) -> Response:
    """Each listing's default probability, expected return and recommend flag, in the input's order.

    The body is the platform's response untouched: its JSON envelope, a bare array, one object, or a file
    (CSV, TSV, JSON Lines, xlsx or Parquet; plain, gzipped or zipped). The content type does not matter.
    A bad row gets its own `error`; when every row fails, the 422 lists them.
    """
    body, state, caller = await read_file(request), request.app.state, request.scope["state"]["caller"]
    # A few listings of plain JSON take less time to score than to hand to a thread. Anything else may
    # unpack to a great size, or have to load its version.
    small = len(body) <= SMALL_BYTES and body.startswith((b"{", b"["))
    if small and not (options.explain or options.version):
        answer = await state.small_scores.run((body, options, caller))
    else:
        answer = await run_job(request, state.scoring, lambda: state.polls.score(body, options, caller))
    response = await send(request, answer)
    state.metrics.count_rows(answer.response)
    return response
