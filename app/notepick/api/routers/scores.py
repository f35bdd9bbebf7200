"""Scoring listings."""

from typing import Annotated, cast

from fastapi import APIRouter, Depends, Request, Response

from notepick.api.dependencies import parse_query, read_file, run_job, send
from notepick.api.openapi import file_body, query
from notepick.schemas.score import ScoreOptions, ScoreResponse
from notepick.services.scoring import example_listings

SMALL_BYTES = 2**15
RELEASE_BYTES = 2**19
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
    # One release of plain JSON takes a few milliseconds, and a thread would add to them. Anything else may
    # unpack to a great size, or have to load its version.
    plain = body.startswith((b"{", b"[")) and not (options.explain or options.version)
    if plain and len(body) <= SMALL_BYTES:
        answer = await state.small_scores.run((body, options, caller))
    elif plain and len(body) <= RELEASE_BYTES:
        answer = state.polls.score(body, options, caller)
    else:
        answer = await run_job(request, state.scoring, lambda: state.polls.score(body, options, caller))
    response = await send(request, answer)
    state.metrics.count_rows(answer.response)
    return response
