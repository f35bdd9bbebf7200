"""Building and simulating portfolios."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response

from notepick.api.dependencies import (
    CallerDep,
    ServiceDep,
    Submission,
    read_file,
    refuse_query,
    respond,
    submission,
)
from notepick.api.openapi import file_body, submission_body
from notepick.schemas.portfolio import PortfolioOptions, PortfolioResponse, SimulateOptions, SimulateResponse
from notepick.schemas.strategy import parse_strategy
from notepick.services import portfolios
from notepick.services.scoring import example_listings

_EXAMPLE = {"listings": example_listings()}
_PORTFOLIO = submission_body(PortfolioOptions, {"budget": 100, **_EXAMPLE}, "listings", "holdings")
_ALLOCATIONS = [{"id": str(listing["id"]), "amount": 25} for listing in _EXAMPLE["listings"]]
_SIMULATION = submission_body(SimulateOptions, {"allocations": _ALLOCATIONS, **_EXAMPLE}, "listings")

PortfolioBody = Annotated[
    Submission[PortfolioOptions], Depends(submission(PortfolioOptions, "listings", "holdings"))
]
SimulateBody = Annotated[Submission[SimulateOptions], Depends(submission(SimulateOptions, "listings"))]

router = APIRouter(prefix="/v1", tags=["Portfolios"])


@router.post("/portfolio", response_model=PortfolioResponse, openapi_extra=_PORTFOLIO)
async def build_portfolio(
    request: Request, body: PortfolioBody, service: ServiceDep, caller: CallerDep
) -> Response:
    """What to buy with a budget, what it may earn or lose, and the platform's order bodies.

    Send JSON with `listings` beside the options, or upload files as the parts `listings` and `holdings`,
    with the options as one JSON part named `options`. Notepick never places the order.
    """
    arguments = service, body.files["listings"], body.files.get("holdings"), body.options, caller
    return await respond(request, portfolios.build, *arguments)


@router.post("/simulate", response_model=SimulateResponse, openapi_extra=_SIMULATION)
async def simulate_portfolio(
    request: Request, body: SimulateBody, service: ServiceDep, caller: CallerDep
) -> Response:
    """What amounts of your own choosing may earn or lose."""
    return await respond(request, portfolios.simulate, service, body.files["listings"], body.options, caller)


@router.post("/strategies/check", dependencies=[Depends(refuse_query)], openapi_extra=file_body())
def check_strategy(strategy: Annotated[bytes, Depends(read_file)]) -> dict[str, Any]:
    """A strategy file's options, checked and ready to send for a portfolio. Nothing is stored."""
    return parse_strategy(strategy, "This file")
