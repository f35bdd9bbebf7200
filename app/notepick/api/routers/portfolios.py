"""Building and simulating portfolios, and fetching them again."""

from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response

from notepick.api.dependencies import CallerDep, ServiceDep, Submission, send, submission
from notepick.api.openapi import submission_body
from notepick.schemas.portfolio import PortfolioOptions, PortfolioResponse, SimulateOptions, SimulateResponse
from notepick.schemas.records import PortfolioRecord, SimulationRecord
from notepick.services import portfolios
from notepick.services.records import fetch_record
from notepick.services.scoring import example_listings

_LISTINGS = example_listings()
_PORTFOLIO = {"budget": 100, "max_per_loan": 50, "listings": _LISTINGS}
_SIMULATION = {"allocations": [{"id": str(_LISTINGS[0]["id"]), "amount": 50}], "listings": _LISTINGS}

router = APIRouter(prefix="/v1", tags=["Portfolios"])


@router.post(
    "/portfolio",
    response_model=PortfolioResponse,
    openapi_extra=submission_body(PortfolioOptions, _PORTFOLIO, "listings", "holdings"),
)
async def build_portfolio(
    request: Request,
    body: Annotated[
        Submission[PortfolioOptions], Depends(submission(PortfolioOptions, "listings", "holdings"))
    ],
    service: ServiceDep,
    caller: CallerDep,
) -> Response:
    """What to buy with a budget, what it may earn or lose, and the platform's order bodies.

    Send JSON with `listings` beside the options, or upload files as the parts `listings` and `holdings`,
    with the options as one JSON part named `options`. Notepick never places the order.
    """
    arguments = service, body.files["listings"], body.files.get("holdings"), body.options, caller
    return await send(request, await request.app.state.building.run(portfolios.build, *arguments))


@router.post(
    "/simulate",
    response_model=SimulateResponse,
    openapi_extra=submission_body(SimulateOptions, _SIMULATION, "listings"),
)
async def simulate_portfolio(
    request: Request,
    body: Annotated[Submission[SimulateOptions], Depends(submission(SimulateOptions, "listings"))],
    service: ServiceDep,
    caller: CallerDep,
) -> Response:
    """What amounts of your own choosing may earn or lose."""
    arguments = service, body.files["listings"], body.options, caller
    return await send(request, await request.app.state.building.run(portfolios.simulate, *arguments))


@router.get("/portfolios/{id}", response_model=PortfolioRecord)
def fetch_portfolio(id: str, service: ServiceDep, caller: CallerDep) -> Response:
    """A stored portfolio, with the request that it answered."""
    return Response(
        fetch_record(service.database, id, "portfolio", caller.owner), media_type="application/json"
    )


@router.get("/simulations/{request_id}", response_model=SimulationRecord)
def fetch_simulation(request_id: str, service: ServiceDep, caller: CallerDep) -> Response:
    """An earlier simulation from the audit log, by the `X-Request-ID` header of its response."""
    record = fetch_record(service.database, request_id, "simulation", caller.owner)
    return Response(record, media_type="application/json")
