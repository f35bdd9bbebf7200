"""Orders in any currency, note size or whole loans, with many terms, and without a grade or a state."""

import copy
import json
from dataclasses import replace

import pytest

from notepick.ingest import read_listings
from notepick.portfolio.responses import build_portfolio
from notepick.portfolio.warm import warm_up
from notepick.schemas.portfolio import PortfolioOptions
from tests import madeup

ROWS = [
    row | {"fundedAmount": 0, "term": 12 + index % 49}
    for index, row in enumerate(madeup.listings(120)["loans"])
]
SIZES = {str(row["id"]): row["loanAmount"] for row in ROWS}


def build(starter, terms, **options):
    """Build a portfolio on a lender like the starter's, but with these terms of sale."""
    scorer = copy.copy(starter)
    roles = {
        role: name
        for role, name in starter.platform.roles.items()
        if role not in ("grade", "sub_grade", "state")
    }
    scorer.platform = replace(starter.platform, currency="EUR", order=None, **terms)
    listings = read_listings(json.dumps(ROWS).encode(), scorer.platform)
    listings.loans.layout = replace(listings.loans.layout, roles=roles)
    scorer.assess = lambda loans, *more: starter.assess(replace(loans, layout=starter.platform.layout), *more)
    warm_up(scorer)
    response = build_portfolio(
        scorer, listings, None, PortfolioOptions(extrapolate=True, paths=2000, **options), "p"
    )
    assert "$" not in response.model_dump_json()
    return response


@pytest.mark.parametrize(
    ("note", "budget", "invested"), [(10, 1005, 1000), (0.1, 30.3, 30.3), (2.5, 9.99, 7.5)]
)
def test_an_order_is_a_plain_list_in_whole_notes_of_any_size(starter, note, budget, invested):
    response = build(starter, {"note": note}, budget=budget, limits={"term": 0.34})
    assert (response.currency, response.invested, response.mix) == ("EUR", invested, {"unknown": invested})
    assert response.orders == [{"id": loan.id, "amount": loan.amount} for loan in response.allocations]
    assert all(loan.amount == round(round(loan.amount / note) * note, 2) for loan in response.allocations)
    assert response.simulation.profit.expected == response.expected_profit
    assert not response.cash or f"one €{note:g}" in response.cash_reason


@pytest.mark.parametrize("objective", ["max_sharpe", "max_return"])
def test_whole_loans_are_bought_whole_until_no_other_fits(starter, objective):
    response = build(starter, {"whole_loans": True}, budget=150_000, objective=objective, frontier=True)
    assert all(loan.amount == SIZES[loan.id] for loan in response.allocations)
    assert 0 <= response.cash < min(SIZES[item.id] for item in response.skipped if item.code == "outranked")
    assert response.cash_reason_code in (None, "under_one_loan")


def test_a_whole_loan_over_a_cap_or_a_limit_is_not_bought_in_part(starter):
    response = build(
        starter, {"whole_loans": True}, budget=150_000, max_per_loan=9000, limits={"purpose": 0.1}
    )
    assert all(loan.amount == SIZES[loan.id] <= 9000 for loan in response.allocations)
    assert "over_cap" in {item.code for item in response.skipped}
    assert max(use.amount for use in response.limits) <= 15_000
    assert response.cash_reason_code == "limits_full"
