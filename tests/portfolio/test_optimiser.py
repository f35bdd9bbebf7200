import itertools

import cvxpy as cp
import numpy as np
import pytest

from notepick.errors import InputError
from notepick.portfolio.constraints import Constraints
from notepick.portfolio.optimiser import Optimiser
from notepick.risk.factors import Position
from tests.portfolio.markets import (
    dense_covariance,
    mean_and_volatility,
    profitable_moments,
    random_constraints,
)


def sharpe(moments, amounts):
    return amounts @ moments.mean / np.sqrt(amounts @ dense_covariance(moments) @ amounts)


def relaxed_weights(optimiser):
    rows, units = optimiser.relax()
    return np.bincount(rows, units, len(optimiser.problem.moments.mean)) / units.sum()


def members(constraints):
    return (
        (constraints.groups[None] == np.arange(len(constraints.limits))[:, None, None])
        .any(axis=2)
        .astype(int)
    )


def fits(constraints, notes):
    return (
        notes.dtype.kind == "i"
        and (notes >= 0).all()
        and (notes <= constraints.caps).all()
        and not (notes % constraints.lots).any()
        and notes.sum() <= constraints.total
        and (members(constraints) @ notes <= constraints.limits).all()
    )


def unlimited(count, total, most):
    return Constraints(
        total,
        np.full(count, most),
        np.ones(count, dtype=int),
        np.zeros((count, 0), dtype=int),
        np.zeros(0, dtype=int),
    )


def small_problem(seed):
    """With every way to place as many notes as fit, and each way's mean and volatility."""
    count, total, most = [(12, 5, 1), (9, 6, 2), (7, 9, 3), (14, 3, 1)][seed // 4 % 4]
    moments, constraints = (
        profitable_moments(count, seed),
        random_constraints(count, total, most, seed, fields=seed % 4),
    )
    ways = np.array(list(itertools.product(*(range(cap + 1) for cap in constraints.caps))))
    ways = ways[
        (ways.sum(axis=1) <= total) & (ways @ members(constraints).T <= constraints.limits).all(axis=1)
    ]
    ways = ways[ways.sum(axis=1) == ways.sum(axis=1).max()]
    weights = ways / ways[0].sum()
    volatilities = np.sqrt(((weights @ dense_covariance(moments)) * weights).sum(axis=1))
    return moments, constraints, ways[0].sum(), weights @ moments.mean, volatilities


def test_the_factor_form_is_the_dense_matrix():
    moments, weights = profitable_moments(60), np.random.default_rng(0).random(60)
    dense = dense_covariance(moments)
    position = Position.empty(moments).plus(moments, weights)
    assert moments.covariances(weights, position) == pytest.approx(dense @ weights)
    assert position.variance == pytest.approx(weights @ dense @ weights)
    assert moments.variances() == pytest.approx(dense.diagonal())


@pytest.mark.parametrize("seed", range(24))
def test_the_continuous_sharpe_ratio_matches_cvxpy(seed):
    count, total, most = [(30, 20, 3), (300, 100, 4), (1500, 60, 2)][seed % 3]
    moments = profitable_moments(count, seed)
    optimiser = Optimiser(moments, random_constraints(count, total, most, seed, fields=seed % 4))
    constraints, weights = optimiser.problem.constraints, relaxed_weights(optimiser)
    constraints = constraints._replace(total=optimiser.problem.least)

    y, scale = cp.Variable(count, nonneg=True), cp.Variable()
    clusters = np.linalg.cholesky(moments.cluster_covariance)[moments.cluster]
    factors = moments.loading[:, None] * np.column_stack([clusters, moments.model_risk])
    variance = cp.sum_squares(factors.T @ y) + moments.specific_variance @ cp.square(y)
    rules = [moments.mean @ y == 10, cp.sum(y) == scale, y <= scale * constraints.caps / constraints.total]
    if len(constraints.limits):
        rules.append(members(constraints) @ y <= scale * constraints.limits / constraints.total)
    cp.Problem(cp.Minimize(variance), rules).solve(cp.CLARABEL, tol_gap_rel=1e-10, tol_gap_abs=1e-10)

    assert sharpe(moments, weights) == pytest.approx(sharpe(moments, y.value), abs=1e-6)
    assert (weights * constraints.total <= constraints.caps + 1e-6).all()
    assert (members(constraints) @ weights * constraints.total <= constraints.limits + 1e-6).all()


@pytest.mark.parametrize("seed", range(96))
def test_whole_notes_are_within_half_a_percent_of_brute_force(seed):
    moments, constraints, most, means, volatilities = small_problem(seed)
    optimiser = Optimiser(moments, constraints)
    cap = np.median(volatilities) * (1 + 1e-9)
    best, riskiest, capped = optimiser.max_sharpe(), optimiser.max_return(), optimiser.max_return(cap)

    assert all(fits(constraints, notes) and notes.sum() == most for notes in (best, riskiest, capped))
    assert sharpe(moments, best) >= 0.995 * (means / volatilities).max()
    assert mean_and_volatility(moments, riskiest)[0] >= 0.995 * means.max()
    assert mean_and_volatility(moments, capped)[0] >= 0.995 * means[volatilities <= cap].max()
    assert mean_and_volatility(moments, capped)[1] <= cap


@pytest.mark.parametrize(("total", "most"), [(1, 1), (40, 1), (40, 3), (200, 5), (5000, 125)])
def test_whole_notes_lie_between_a_greedy_pick_and_the_continuous_optimum(total, most):
    moments = profitable_moments(2000, seed=total)
    optimiser = Optimiser(moments, unlimited(2000, total, most))
    reached = sharpe(moments, optimiser.max_sharpe())
    order = np.argsort(-moments.mean / np.sqrt(dense_covariance(moments).diagonal()))
    for each in range(1, most + 1, max(1, most // 5)):
        greedy = np.bincount(np.repeat(order, each)[:total], minlength=2000)
        assert greedy.sum() < total or reached >= sharpe(moments, greedy) - 1e-12
    assert reached <= sharpe(moments, relaxed_weights(optimiser)) + 1e-7


@pytest.mark.parametrize("seed", range(40))
def test_every_answer_keeps_the_rules_and_leaves_no_room_for_another_note(seed):
    random = np.random.default_rng(seed)
    count, total = int(np.exp(random.uniform(0, 6.5))), int(np.exp(random.uniform(0, 8)))
    moments = profitable_moments(count, seed)
    moments = moments._replace(mean=moments.mean * 10.0 ** -random.integers(0, 8))
    constraints = random_constraints(count, total, 1 + total // 30, seed, fields=seed % 5)
    optimiser = Optimiser(moments, constraints)
    for notes in (optimiser.max_sharpe(), optimiser.max_return(), *optimiser.frontier()):
        assert fits(constraints, notes)
        blocked = (notes == constraints.caps) | (
            members(constraints).T @ (members(constraints) @ notes == constraints.limits) > 0
        )
        assert notes.sum() == total or blocked.all()


def test_a_loan_that_would_shut_out_two_others_is_passed_over():
    moments = profitable_moments(3)._replace(mean=np.array([0.5, 0.01, 0.01]))
    constraints = Constraints(
        2,
        np.ones(3, dtype=int),
        np.ones(3, dtype=int),
        np.array([[0, 2], [0, 3], [1, 2]]),
        np.ones(4, dtype=int),
    )
    assert Optimiser(moments, constraints).max_sharpe().tolist() == [0, 1, 1]


def test_limits_that_are_all_met_exactly_do_not_stop_the_solver():
    constraints = Constraints(
        100, np.full(60, 2), np.ones(60, dtype=int), np.arange(60)[:, None] % 2, np.array([34, 34])
    )
    notes = Optimiser(profitable_moments(60, seed=205), constraints).max_sharpe()
    assert (members(constraints) @ notes).tolist() == [34, 34]


def test_max_return_under_a_cap_is_near_the_continuous_bound():
    moments, constraints = profitable_moments(200), unlimited(200, 2000, 50)
    optimiser = Optimiser(moments, constraints)
    cap = 0.7 * mean_and_volatility(moments, optimiser.max_return())[1]
    mean, volatility = mean_and_volatility(moments, optimiser.max_return(cap))

    w, root = cp.Variable(200, nonneg=True), np.linalg.cholesky(dense_covariance(moments))
    rules = [cp.sum(w) == 1, w <= 50 / 2000, cp.norm(root.T @ w) <= cap]
    bound = cp.Problem(cp.Maximize(moments.mean @ w), rules).solve(cp.CLARABEL)
    assert volatility <= cap
    assert 0.998 * bound <= mean <= bound + 1e-7


def test_a_volatility_out_of_reach_is_refused_with_one_that_is_in_reach():
    optimiser = Optimiser(profitable_moments(100), unlimited(100, 40, 1))
    with pytest.raises(InputError, match=r"A volatility of 0\.1% is out of reach") as refusal:
        optimiser.max_return(0.001)
    lowest = float(str(refusal.value).split("has ")[1].split("%")[0]) / 100
    assert mean_and_volatility(optimiser.problem.moments, optimiser.max_return(lowest))[1] <= lowest


def test_the_frontier_rises_to_the_greatest_return_and_touches_the_best_ratio():
    moments = profitable_moments(500)
    optimiser = Optimiser(moments, unlimited(500, 200, 5))
    means, volatilities = np.array([mean_and_volatility(moments, notes) for notes in optimiser.frontier()]).T
    assert len(means) >= 12
    assert (np.diff(means) > 0).all()
    assert (np.diff(volatilities) > 0).all()
    assert means[-1] == pytest.approx(np.sort(moments.mean)[-40:].mean())
    assert (means / volatilities).max() == pytest.approx(sharpe(moments, optimiser.max_sharpe()), rel=0.01)


def with_holdings(count, notes_held, seed):
    """New loans' moments, holdings in 30 others, and the moments and amounts of both together."""
    every = profitable_moments(count + 30, seed)
    held = np.append(np.zeros(count), notes_held * np.random.default_rng(seed).dirichlet(np.full(30, 0.5)))
    return every.take(np.arange(count)), Position.empty(every).plus(every, held), every, held


@pytest.mark.parametrize("notes_held", [10, 400, 100_000])
def test_with_holdings_the_relaxation_matches_cvxpy_on_the_whole_account(notes_held):
    moments, position, every, held = with_holdings(500, notes_held, seed=1)
    optimiser = Optimiser(moments, unlimited(500, 60, 2), position)
    ours = held + np.append(60 * relaxed_weights(optimiser), np.zeros(30))

    # The order's own size is the unit, so that the solver's tolerance does not swamp a small order.
    y, scale = cp.Variable(500, nonneg=True), cp.Variable()
    account = cp.hstack([y, scale * held[500:]])
    clusters = np.linalg.cholesky(every.cluster_covariance)[every.cluster]
    factors = every.loading[:, None] * np.column_stack([clusters, every.model_risk])
    variance = cp.sum_squares(factors.T @ account) + every.specific_variance @ cp.square(account)
    rules = [every.mean @ account == 0.05 * (60 + notes_held), cp.sum(y) == 60 * scale, y <= 2 * scale]
    cp.Problem(cp.Minimize(variance / (60 + notes_held)), rules).solve(cp.CLARABEL)
    gain = sharpe(every, account.value) - sharpe(every, held)
    assert sharpe(every, ours) - sharpe(every, held) == pytest.approx(gain, rel=1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_with_holdings_whole_notes_are_near_brute_force_on_the_whole_account(seed):
    moments, position, every, held = with_holdings(12, [3, 20, 800][seed % 3], seed)
    ways = [np.bincount(way, minlength=42) for way in itertools.combinations(range(12), 4)]
    ratios = [sharpe(every, held + way) for way in ways]
    notes = Optimiser(moments, unlimited(12, 4, 1), position).max_sharpe()
    assert max(ratios) - sharpe(every, held + np.append(notes, np.zeros(30))) <= 0.005 * np.ptp(ratios)


def test_an_account_expected_to_lose_does_not_seek_risk():
    moments, position, _, _ = with_holdings(100, 200, seed=2)
    losing, even = (
        Optimiser(moments, unlimited(100, 10, 1), position._replace(mean=mean)).max_sharpe()
        for mean in (-50, 0)
    )
    assert losing.tolist() == even.tolist()


@pytest.mark.parametrize("seed", range(24))
def test_whole_loans_are_bought_whole_and_near_brute_force(seed):
    random, moments = np.random.default_rng(seed), profitable_moments(12, seed)
    sizes = random.integers(50_000, 2_000_000, size=12)
    total = int(sizes.sum() * random.uniform(0.3, 0.7))
    constraints = random_constraints(12, total, 1, seed, fields=seed % 3)._replace(caps=sizes, lots=sizes)
    ways = np.array(list(itertools.product((0, 1), repeat=12))) * sizes
    used, rules = ways @ members(constraints).T, members(constraints)
    feasible = (ways.sum(axis=1) <= total) & (used <= constraints.limits).all(axis=1)
    in_limits = ((constraints.limits - used)[:, :, None] >= rules * sizes).all(axis=1)
    another_fits = ((ways == 0) & (sizes <= total - ways.sum(axis=1)[:, None]) & in_limits).any(axis=1)
    full = ways[feasible & ~another_fits]

    optimiser = Optimiser(moments, constraints)
    steady, bold = optimiser.max_sharpe(), optimiser.max_return()
    assert all((full == order).all(axis=1).any() for order in (steady, bold, *optimiser.frontier()))
    assert moments.mean @ bold >= 0.99 * (full @ moments.mean).max()
    as_large = full[full.sum(axis=1) >= optimiser.problem.least]
    assert sharpe(moments, steady) >= 0.97 * max(sharpe(moments, way) for way in as_large)


def test_a_checkpoint_that_raises_stops_the_search():
    calls = itertools.count()

    def checkpoint():
        if next(calls) == 3:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        Optimiser(profitable_moments(100), unlimited(100, 40, 1), checkpoint=checkpoint).frontier()


@pytest.mark.parametrize("seed", range(3))
def test_a_large_order_is_within_a_thousandth_of_what_tight_limits_allow(seed):
    moments, constraints = (
        profitable_moments(1500, seed),
        random_constraints(1500, 40_000, 40, seed, fields=4),
    )
    notes = cp.Variable(1500, bounds=[0, constraints.caps])
    rules = [members(constraints) @ notes <= constraints.limits, cp.sum(notes) <= constraints.total]
    most = cp.Problem(cp.Maximize(cp.sum(notes)), rules).solve(cp.HIGHS)
    optimiser = Optimiser(moments, constraints)
    for order in (optimiser.max_sharpe(), *optimiser.frontier()):
        assert fits(constraints, order)
        assert 0.999 * most <= order.sum() < constraints.total
