"""Stored answers, each with the request that it answered."""

from fastapi import APIRouter, Response

from notepick.api.dependencies import CallerDep, ServiceDep
from notepick.schemas.records import PortfolioRecord, ScoreRecord, SimulationRecord
from notepick.services.records import fetch_record

JSON = "application/json"

router = APIRouter(prefix="/v1", tags=["Records"])


@router.get("/scores/{request_id}", response_model=ScoreRecord)
def fetch_score(request_id: str, service: ServiceDep, caller: CallerDep) -> Response:
    return Response(fetch_record(service.database, request_id, "score", caller.owner), media_type=JSON)


@router.get("/portfolios/{id}", response_model=PortfolioRecord)
def fetch_portfolio(id: str, service: ServiceDep, caller: CallerDep) -> Response:
    return Response(fetch_record(service.database, id, "portfolio", caller.owner), media_type=JSON)


@router.get("/simulations/{request_id}", response_model=SimulationRecord)
def fetch_simulation(request_id: str, service: ServiceDep, caller: CallerDep) -> Response:
    """The id is the `X-Request-ID` header of the simulation's response."""
    return Response(fetch_record(service.database, request_id, "simulation", caller.owner), media_type=JSON)
