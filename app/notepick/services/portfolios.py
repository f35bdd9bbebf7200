"""Building a portfolio, and simulating one that the caller chose."""

import msgspec

from notepick.ingest import read_holdings
from notepick.portfolio.replies import build_portfolio, simulate_allocations
from notepick.schemas.portfolio import PortfolioOptions, PortfolioReply, SimulateOptions, SimulateReply
from notepick.services.records import Caller, make_record
from notepick.services.scoring import Answer, read_payload
from notepick.services.service import Service


def build(
    service: Service, payload: bytes, holdings: bytes | None, options: PortfolioOptions, caller: Caller
) -> Answer[PortfolioReply]:
    """A portfolio is recorded even with the audit log off."""
    listings, scorer = read_payload(service, payload, options)
    held = None if holdings is None else read_holdings(holdings, scorer.platform, service.limits)
    reply = build_portfolio(scorer, listings, held, options, caller.request_id)
    json = msgspec.json.encode(reply)
    return Answer(
        reply, json, make_record("portfolio", caller, reply.model, options, json, payload, holdings)
    )


def simulate(
    service: Service, payload: bytes, options: SimulateOptions, caller: Caller
) -> Answer[SimulateReply]:
    listings, scorer = read_payload(service, payload, options)
    reply = simulate_allocations(scorer, listings, options)
    json = msgspec.json.encode(reply)
    if not service.settings.audit_log:
        return Answer(reply, json, None)
    return Answer(reply, json, make_record("simulation", caller, reply.model, options, json, payload))
