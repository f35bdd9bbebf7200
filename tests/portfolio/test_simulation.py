import numpy as np
import numpy_financial
import pytest
from msgspec.structs import replace
from scipy.stats import chisquare, ks_2samp

from notepick.errors import TooLargeError
from notepick.loans.cashflows import RECOVERY_DELAY, expected_flows, schedule
from notepick.loans.returns import annual_irr
from notepick.risk.factors import Pool, Position, add_holdings, clusters_of, loan_moments, residual_log_odds
from notepick.risk.simulation import simulate, simulate_paths, summarise
from notepick.schemas.portfolio import PathOptions
from tests.portfolio.markets import ON_BALANCE, ON_PAYMENTS, made_up_loans, made_up_risk, mean_and_volatility

RISK = made_up_risk()
MANY = PathOptions(paths=100_000)
FEES = pytest.mark.parametrize("fee", [ON_PAYMENTS, ON_BALANCE], ids=["on payments", "on the balance"])


def cash_of_each_ending(outcomes, loan):
    """[ending, month] per dollar: a default in each month, then a payoff in each."""
    term, width = outcomes.term_months[loan], outcomes.default.shape[1]
    certain, never = np.eye(term, width), np.zeros((term, width))
    one = outcomes.take(np.full(2 * term, loan))
    return expected_flows(
        one._replace(default=np.vstack([certain, never]), payoff=np.vstack([never, certain]))
    )


def endings_drawn(loans, outcomes, options):
    cash = simulate_paths(Pool.of(loans, outcomes, RISK), np.ones(1), options).cash
    endings = cash_of_each_ending(outcomes, 0)[:, : cash.shape[1]]
    drawn = np.argmax(cash @ endings.T - (endings**2).sum(axis=1) / 2, axis=1)
    assert np.abs(cash - endings[drawn]).max() < 1e-6
    return drawn


@FEES
@pytest.mark.parametrize("seed", range(3))
def test_a_loan_ends_in_each_way_and_month_as_often_as_its_chances_say(fee, seed):
    loans, outcomes = made_up_loans(1, seed, fee, terms=(36,))
    counts = np.bincount(endings_drawn(loans, outcomes, MANY), minlength=72)
    assert chisquare(counts, np.append(outcomes.default, outcomes.payoff) * MANY.paths).pvalue > 0.001


@pytest.mark.parametrize("probability", [0.0, 0.01, 0.15, 0.5, 0.85])
def test_the_default_chance_averaged_over_the_factors_is_the_default_probability(probability):
    loans, outcomes = made_up_loans(1, terms=(12,))
    outcomes = outcomes._replace(
        default=outcomes.default * probability / outcomes.default.sum(),
        payoff=outcomes.payoff * (1 - probability) / outcomes.payoff.sum(),
    )
    drawn = np.concatenate(
        [endings_drawn(loans, outcomes, MANY.model_copy(update={"seed": seed})) for seed in range(5)]
    )
    noise = np.sqrt(probability * (1 - probability) / len(drawn))
    assert abs(np.mean(drawn < 12) - probability) <= 4 * noise


@FEES
@pytest.mark.parametrize("count", [3, 40, 600])
def test_the_simulated_mean_and_variance_are_the_closed_form_of_the_optimiser(fee, count):
    loans, outcomes = made_up_loans(count, count, fee)
    weights = np.random.default_rng(0).dirichlet(np.full(count, 5))
    mean, volatility = mean_and_volatility(loan_moments(Pool.of(loans, outcomes, RISK), 0.03), weights)

    # A loan's linear return is its present value over its dollar-years. So with each weight divided by
    # those, the present value of a path's cash is the portfolio's linear return.
    discount = 1.03 ** (-np.arange(1, 61 + RECOVERY_DELAY) / 12)
    ending = outcomes.default + outcomes.payoff
    running = (1 - ending.cumsum(axis=1) + ending) * discount[:60]
    dollar_years = [
        running[loan, :term] @ schedule(outcomes.annual_rate[loan], term, outcomes.fee).balance / 12
        for loan, term in enumerate(outcomes.term_months)
    ]
    amounts = weights / dollar_years
    cash = simulate_paths(Pool.of(loans, outcomes, RISK), amounts, MANY).cash * amounts.sum()
    linear = cash @ discount[: cash.shape[1]] - amounts.sum()

    assert linear.mean() == pytest.approx(mean, abs=4 * volatility / np.sqrt(MANY.paths))
    squares = (linear - mean) ** 2
    assert squares.mean() == pytest.approx(volatility**2, abs=4 * squares.std() / np.sqrt(MANY.paths))


@FEES
def test_returns_are_distributed_as_in_a_plain_simulation(fee):
    (loans, outcomes), paths, random = made_up_loans(60, 1, fee), 4000, np.random.default_rng(5)
    spread = np.sqrt(np.log1p(RISK.market_volatility**2))
    market = random.lognormal(-(spread**2) / 2, spread, paths)
    clusters = random.multivariate_normal(np.zeros(12), RISK.cluster_covariance, paths)
    model_risk, cash = random.normal(0, RISK.model_volatility, paths), 0
    probability = outcomes.default.sum(axis=1)
    exposures = zip(
        probability,
        clusters_of(RISK, loans),
        residual_log_odds(RISK.price_weights, loans, probability),
        strict=True,
    )
    for loan, (p, cluster, residual) in enumerate(exposures):
        term, shock = outcomes.term_months[loan], market * (1 + clusters[:, cluster] + residual * model_risk)
        default = random.choice(term, paths, p=outcomes.default[loan, :term] / p)
        payoff = term + random.choice(term, paths, p=outcomes.payoff[loan, :term] / (1 - p))
        defaulted = random.random(paths) < p + p * (1 - p) * (shock - 1)
        cash = cash + cash_of_each_ending(outcomes, loan)[np.where(defaulted, default, payoff)]
    plain = [(1 + numpy_financial.irr([-60, *np.trim_zeros(row, "b")])) ** 12 - 1 for row in cash[:1000]]

    drawn = simulate_paths(Pool.of(loans, outcomes, RISK), np.ones(60), PathOptions())
    assert ks_2samp(annual_irr(drawn.cash), plain).pvalue > 0.001
    assert ks_2samp(drawn.cash[:, 20], cash[:, 20] / 60).pvalue > 0.001
    assert annual_irr(drawn.cash)[0] == pytest.approx(
        (1 + numpy_financial.irr([-1.0, *drawn.cash[0].tolist()])) ** 12 - 1
    )


def test_sharing_the_shape_of_a_balance_fee_moves_a_return_by_under_a_basis_point():
    loans, outcomes = made_up_loans(12, 3, ON_BALANCE)
    random, certain = np.random.default_rng(0), np.eye(60)
    for _ in range(20):
        ends, defaults = certain[random.integers(outcomes.term_months)], random.random((12, 1)) < 0.2
        known = outcomes._replace(default=ends * defaults, payoff=ends * ~defaults)
        drawn = simulate_paths(Pool.of(loans, known, RISK), np.ones(12), PathOptions(paths=100))
        exact = numpy_financial.irr([-1, *np.trim_zeros(drawn.expected_cash.round(12), "b")])
        assert annual_irr(drawn.cash) == pytest.approx((1 + exact) ** 12 - 1, abs=1e-4)


def test_risk_levels_off_above_zero_as_notes_are_added():
    loans, outcomes = made_up_loans(8000)
    moments, options = loan_moments(Pool.of(loans, outcomes, RISK), 0.03), PathOptions(paths=2000)
    portfolios = [(np.arange(8000) < count) * 25.0 for count in (20, 2000, 8000)]
    for few, many, most in (
        [mean_and_volatility(moments, amounts)[1] for amounts in portfolios],
        [
            simulate(Pool.of(loans, outcomes, RISK), amounts, options).standard_deviation
            for amounts in portfolios
        ],
    ):
        assert few > 2 * many
        assert most > 0.9 * many  # independent loans would give half


def test_the_seed_fixes_the_answer_and_the_standard_error_is_the_spread_between_seeds():
    (loans, outcomes), amounts = made_up_loans(300), np.full(300, 25.0)
    runs = [
        simulate(Pool.of(loans, outcomes, RISK), amounts, PathOptions(paths=500, seed=seed))
        for seed in range(200)
    ]
    assert runs[7] == simulate(Pool.of(loans, outcomes, RISK), amounts, PathOptions(paths=500, seed=7))
    stated = np.mean([run.standard_error for run in runs])
    assert np.std([run.mean for run in runs]) == pytest.approx(stated, rel=0.15)


def test_the_summary_describes_the_paths():
    (loans, outcomes), amounts, options = made_up_loans(10), np.full(10, 50.0), PathOptions()
    cash = simulate_paths(Pool.of(loans, outcomes, RISK), amounts, options).cash
    returns, cash = annual_irr(cash), 500 * cash.astype(float)
    summary = simulate(Pool.of(loans, outcomes, RISK), amounts, options)
    for level, value in summary.quantiles.items():
        assert value == pytest.approx(np.quantile(returns, float(level)))
    assert 0 < summary.loss_probability == np.mean(returns < 0)
    assert summary.expected_shortfall == pytest.approx(returns[returns <= summary.quantiles["0.05"]].mean())
    profits = cash.sum(axis=1) - 500
    assert (summary.profit.low, summary.profit.high) == pytest.approx(
        np.quantile(profits, [0.05, 0.95]), abs=0.2
    )
    assert summary.profit.expected == pytest.approx(profits.mean(), abs=4 * profits.std() / 100)
    assert summary.profit.expected_shortfall == pytest.approx(np.sort(profits)[:500].mean(), abs=0.01)
    edges, months = summary.histogram.edges, summary.cash_by_month
    counts = np.histogram(returns.clip(edges[0], edges[-1]), edges)[0]
    assert summary.histogram.shares == pytest.approx(counts / 10_000, abs=3e-4)
    assert sum(summary.histogram.shares) == pytest.approx(1)
    assert (np.abs(months.expected - cash.mean(axis=0)) <= 0.01 + 5 * cash.std(axis=0) / 100).all()
    assert months.low == pytest.approx(np.quantile(cash, 0.05, axis=0, method="higher"), abs=0.006)
    assert months.high == pytest.approx(np.quantile(cash, 0.95, axis=0, method="lower"), abs=0.006)


@pytest.mark.parametrize("multiplier", [0.5, 1.0, 3.0, 100.0])
def test_stress_multiplies_the_default_hazard(multiplier):
    loans, outcomes = made_up_loans(1, terms=(36,))

    def with_hazard(hazard):
        to_default, to_payoff = 1 - np.exp(-hazard), np.append(np.full(35, 0.02), 1.0)
        running = ((1 - to_default) * 0.98) ** np.arange(36)[None]
        return outcomes._replace(default=running * to_default, payoff=running * (1 - to_default) * to_payoff)

    stressed = simulate_paths(
        Pool.of(loans, with_hazard(0.004), RISK), np.ones(1), PathOptions(stress=multiplier)
    )
    assert stressed.expected_cash == pytest.approx(expected_flows(with_hazard(0.004 * multiplier))[0])


def test_the_recession_is_a_multiplier_of_hazards_for_every_version():
    (loans, outcomes), amounts = made_up_loans(50), np.ones(50)
    calm, named, numbered = (
        simulate(Pool.of(loans, outcomes, RISK), amounts, PathOptions(stress=stress))
        for stress in (None, "recession", 1.7)
    )
    assert named == numbered
    assert named.mean < calm.mean - 0.01
    older = Pool.of(loans, outcomes, replace(RISK, recession=None))
    assert simulate(older, amounts, PathOptions(stress="recession")) == named


def test_too_many_draws_are_refused_with_the_paths_that_would_do():
    with pytest.raises(TooLargeError, match="Set paths to 83,333 or fewer"):
        simulate(Pool.of(*made_up_loans(6000), RISK), np.ones(6000), MANY)


def test_parts_drawn_on_their_own_streams_add_up_to_the_whole():
    pool, options = Pool.of(*made_up_loans(20, terms=(12, 36)), RISK), PathOptions(paths=40_000)
    twice = simulate(pool.take(np.tile(np.arange(20), 2)), np.repeat([25.0, 50.0], 20), options)
    parts = [(simulate_paths(pool, np.ones(20), options, stream), 500.0 * (1 + stream)) for stream in (0, 1)]
    added = summarise(parts, RISK, options)
    assert added.standard_deviation == pytest.approx(twice.standard_deviation, rel=0.03)
    assert added.cash_by_month.expected == pytest.approx(twice.cash_by_month.expected, abs=0.011)


def test_holdings_return_their_present_value_over_their_money_years():
    loans, outcomes = made_up_loans(30, terms=(3, 12, 60))
    outcomes.default[0], outcomes.payoff[0] = 0.1 * outcomes.default[0], 0.1 * outcomes.payoff[0]
    outcomes.default[0, 0] += 0.9  # a note that is months late
    pool, amounts = Pool.of(loans, outcomes, RISK), np.linspace(5, 50, 30)
    discount, ending = 1.03 ** (-np.arange(1, 73) / 12), outcomes.default + outcomes.payoff
    running = (1 - ending.cumsum(axis=1) + ending) * discount[:60]
    money_years = amounts @ [
        running[loan, :term] @ schedule(outcomes.annual_rate[loan], term, outcomes.fee).balance / 12
        for loan, term in enumerate(outcomes.term_months)
    ]
    linear = (simulate_paths(pool, amounts, MANY).cash @ discount - 1) * amounts.sum() / money_years
    held = add_holdings(Position.empty(loan_moments(pool, 0.03)), pool, amounts, 0.03)
    assert held.amount == pytest.approx(amounts.sum())
    assert held.per_unit() == pytest.approx((linear.mean(), linear.std()), abs=3e-4)
