"""Valuing an account, with what the caller's own records know of its loans."""

from typing import Any

import msgspec
import pandas as pd

from notepick.account.responses import PlainAccountResponse, plain_report
from notepick.ingest import read_holdings
from notepick.loans.holdings import Holdings
from notepick.loans.months import parse_month
from notepick.schemas.account import AccountOptions
from notepick.services.listings import recorded_listings
from notepick.services.records import Answer, Caller, make_record
from notepick.services.service import Service
from notepick.storage.shipped import shipped_folder


def value_account(
    service: Service, payload: bytes | pd.DataFrame, options: AccountOptions, caller: Caller
) -> Answer[PlainAccountResponse]:
    """Value holdings. Those sent as a file have a record even with the audit log off."""
    as_of = None if options.as_of is None else parse_month(options.as_of)
    holdings = read_holdings(payload, options.platform, service.limits, service.scorers.platforms, as_of)
    scorer = service.scorers.find(holdings.loans.layout, options.version)
    holdings = with_recorded_listings(service, holdings, caller)
    caller.checkpoint()
    answer = Answer(plain_report(scorer, holdings, options, caller.request_id))
    if isinstance(payload, bytes):
        answer.record = make_record("account", caller, options, answer, holdings=payload)
    return answer


def with_recorded_listings(service: Service, holdings: Holdings, caller: Caller) -> Holdings:
    """Add the listings and the forecasts that the caller's key recorded for these notes' loans."""
    loan_ids = [id_ for id_ in dict.fromkeys(holdings.loans.ids) if id_]
    listings, forecasts = recorded_listings(service, holdings.loans.layout, loan_ids, caller.owner)
    return holdings.with_recorded(listings, {id_: one.default_probability for id_, one in forecasts.items()})


def example_notes() -> Any:
    """Return five made-up LendingClub notes."""
    notes = msgspec.json.decode((shipped_folder("examples") / "lendingclub_notes.json").read_bytes())
    return {"myNotes": notes["myNotes"][:5]}


def warm_up(service: Service) -> None:
    """Value the example, so that no request has to load a compiled loop."""
    if scorer := service.scorers.active.get("lendingclub"):
        holdings = read_holdings(msgspec.json.encode(example_notes()))
        plain_report(scorer, holdings, AccountOptions(paths=100), "warm-up")
