"""Stored answers, each with the request that it answered."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from notepick.api.dependencies import CallerDep, ServiceDep
from notepick.schemas.records import AccountRecord, PortfolioRecord, ScoreRecord, SimulationRecord
from notepick.schemas.service import RecordList, RecordListOptions
from notepick.services.records import fetch_record, list_records

JSON = "application/json"

router = APIRouter(prefix="/v1", tags=["Records"])


@router.get("/records")
def list_stored(
    options: Annotated[RecordListOptions, Query()], service: ServiceDep, caller: CallerDep
) -> RecordList:
    """The stored portfolios and accounts, newest first. A scoring key sees only its own."""
    return list_records(service.database, options, caller.owner)


@router.get("/scores/{request_id}", response_model=ScoreRecord)
def fetch_score(request_id: str, service: ServiceDep, caller: CallerDep) -> Response:
    return Response(fetch_record(service.database, request_id, "score", caller.owner), media_type=JSON)


@router.get("/portfolios/{id}", response_model=PortfolioRecord)
def fetch_portfolio(id: str, service: ServiceDep, caller: CallerDep) -> Response:
    return Response(fetch_record(service.database, id, "portfolio", caller.owner), media_type=JSON)


@router.get("/accounts/{id}", response_model=AccountRecord)
def fetch_account(id: str, service: ServiceDep, caller: CallerDep) -> Response:
    return Response(fetch_record(service.database, id, "account", caller.owner), media_type=JSON)


@router.get("/simulations/{request_id}", response_model=SimulationRecord)
def fetch_simulation(request_id: str, service: ServiceDep, caller: CallerDep) -> Response:
    """The id is the `X-Request-ID` header of the simulation's response."""
    return Response(fetch_record(service.database, request_id, "simulation", caller.owner), media_type=JSON)
