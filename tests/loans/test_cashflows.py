import numpy as np
import numpy_financial as npf
import pytest

from notepick.loans.cashflows import (
    RECOVERY_DELAY,
    Fee,
    Outcomes,
    expected_flows,
    schedule,
    scheduled_balance,
)
from notepick.loans.history import DEFAULTED, RUNNING
from notepick.loans.returns import annual_irr, excess_returns

FREE = Fee()


def certain(rate, term, fee, recovery_rate=0.0, *, defaults=None, pays_off=None):
    default, payoff = np.zeros((1, term)), np.zeros((1, term))
    (default if defaults else payoff)[0, (defaults or pays_off or term) - 1] = 1
    return Outcomes(np.array([rate]), np.array([term]), default, payoff, fee, recovery_rate)


@pytest.mark.parametrize(("rate", "term"), [(0.0, 12), (0.1065, 36), (0.31, 60)])
def test_amortisation_matches_numpy_financial(rate, term):
    table, payment = schedule(rate, term, FREE), npf.pmt(rate / 12, term, -1)
    assert table.regular == pytest.approx(payment)
    assert table.balance == pytest.approx(scheduled_balance(rate, term, np.arange(term)))
    assert table.final[-1] == pytest.approx(payment)
    assert table.balance[7] == pytest.approx(1 - 7 / term if rate == 0 else npf.fv(rate / 12, 7, payment, -1))


@pytest.mark.parametrize("month", [1, 9, 36])
def test_a_repaid_loan_without_fees_earns_its_own_rate(month):
    flows = expected_flows(certain(0.12, 36, FREE, pays_off=month))
    assert annual_irr(flows)[0] == pytest.approx(1.01**12 - 1)


def test_a_fee_on_the_balance_costs_exactly_that_much_yield():
    flows = expected_flows(certain(0.13, 48, Fee(of_balance=0.01), pays_off=20))
    assert annual_irr(flows)[0] == pytest.approx(1.01**12 - 1)


def test_an_early_payoff_is_charged_as_one_instalment_only_in_the_capped_months():
    gross, net = schedule(0.1, 36, FREE), schedule(0.1, 36, Fee(0.01, 0.0, 12.0))
    fees = gross.final - net.final
    assert fees[11] == pytest.approx(0.01 * gross.regular[0])
    assert fees[12] == pytest.approx(0.01 * gross.final[12])


def test_a_default_pays_the_earlier_instalments_and_a_share_of_the_balance():
    flows = expected_flows(certain(0.12, 36, Fee(), 0.08, defaults=11))[0]
    payment, wanted = npf.pmt(0.01, 36, -1), np.zeros_like(flows)
    wanted[:10] = payment
    wanted[10 + RECOVERY_DELAY] = 0.08 * npf.fv(0.01, 10, payment, -1)
    assert flows == pytest.approx(wanted)


def test_irr_matches_numpy_financial_from_heavy_losses_to_large_gains():
    rng = np.random.default_rng(0)
    flows = rng.random((40, 60)) * (rng.random((40, 60)) < 0.5) * np.geomspace(1e-3, 1, 40)[:, None]
    assert annual_irr(flows) == pytest.approx(
        [(1 + npf.irr([-1, *row])) ** 12 - 1 for row in flows], rel=1e-7
    )
    assert annual_irr(np.zeros((1, 5)))[0] == -1


def test_a_safe_loan_exceeds_the_risk_free_rate_by_the_gap_in_monthly_rates():
    _, on_payoff = excess_returns(certain(0.12, 36, FREE), 0.03)
    assert on_payoff[0, -1] == pytest.approx(0.12 - 12 * (1.03 ** (1 / 12) - 1))


def test_realised_cash_adds_up_to_the_recorded_totals(history):
    ended = history.take(history.status != RUNNING)
    wanted = ended.received + np.where(ended.status == DEFAULTED, ended.recovered, 0)
    assert ended.realised_flows(Fee()).sum(axis=1) == pytest.approx(wanted)
