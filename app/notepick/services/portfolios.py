"""Building a portfolio, and simulating one that the caller chose."""

from notepick.ingest import read_holdings
from notepick.loans.columns import Loans
from notepick.portfolio.holdings import held_notes
from notepick.portfolio.responses import build_portfolio, simulate_allocations
from notepick.schemas.portfolio import PortfolioOptions, PortfolioResponse, SimulateOptions, SimulateResponse
from notepick.services.accounts import with_recorded_listings
from notepick.services.listings import recorded_listings
from notepick.services.records import Answer, Caller, make_record
from notepick.services.scoring import read_payload
from notepick.services.service import Service


def build(
    service: Service, payload: bytes, holdings: bytes | None, options: PortfolioOptions, caller: Caller
) -> Answer[PortfolioResponse]:
    """Build a portfolio. It has a record even with the audit log off."""
    listings, scorer = read_payload(service, payload, options, extra=list(options.filters))
    caller.checkpoint()
    held = None
    if holdings is not None:
        notes = read_holdings(holdings, scorer.platform, service.limits)
        held = held_notes(with_recorded_listings(service, notes, caller), scorer, options)

    def recorded(loan_ids: list[str]) -> Loans:
        return recorded_listings(service, listings.loans.layout, loan_ids, caller.owner).loans

    answer = Answer(
        build_portfolio(scorer, listings, held, options, caller.request_id, recorded, caller.checkpoint)
    )
    answer.record = make_record("portfolio", caller, options, answer, payload, holdings, listings.loans)
    return answer


def simulate(
    service: Service, payload: bytes, options: SimulateOptions, caller: Caller
) -> Answer[SimulateResponse]:
    """Simulate the returns of the amounts in `options`."""
    listings, scorer = read_payload(service, payload, options)
    caller.checkpoint()
    answer = Answer(simulate_allocations(scorer, listings, options))
    if service.settings.audit_log:
        answer.record = make_record("simulation", caller, options, answer, payload, loans=listings.loans)
    return answer
