"""Building a portfolio, and simulating one that the caller chose."""

from pydantic_core import to_json

from notepick.ingest import read_holdings
from notepick.portfolio.responses import build_portfolio, simulate_allocations
from notepick.schemas.portfolio import PortfolioOptions, PortfolioResponse, SimulateOptions, SimulateResponse
from notepick.services.records import Caller, make_record
from notepick.services.scoring import Answer, read_payload
from notepick.services.service import Service


def build(
    service: Service, payload: bytes, holdings: bytes | None, options: PortfolioOptions, caller: Caller
) -> Answer[PortfolioResponse]:
    """A portfolio is recorded even with the audit log off."""
    listings, scorer = read_payload(service, payload, options)
    held = None if holdings is None else read_holdings(holdings, scorer.platform, service.limits)
    response = build_portfolio(scorer, listings, held, options, caller.request_id)
    json = to_json(response)
    return Answer(
        response, json, make_record("portfolio", caller, response.model, options, json, payload, holdings)
    )


def simulate(
    service: Service, payload: bytes, options: SimulateOptions, caller: Caller
) -> Answer[SimulateResponse]:
    listings, scorer = read_payload(service, payload, options)
    response = simulate_allocations(scorer, listings, options)
    json = to_json(response)
    if not service.settings.audit_log:
        return Answer(response, json, None)
    return Answer(response, json, make_record("simulation", caller, response.model, options, json, payload))
