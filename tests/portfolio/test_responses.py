import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from pydantic import ValidationError

from notepick.bundle.archive import dumps
from notepick.errors import InputError
from notepick.ingest import read_holdings, read_listings
from notepick.portfolio.holdings import held_notes
from notepick.portfolio.responses import build_portfolio, simulate_allocations
from notepick.schemas.portfolio import PortfolioOptions, PortfolioResponse, SimulateOptions
from notepick.schemas.score import ScoreOptions
from notepick.scoring.responses import score
from tests import madeup

NAN, INFINITY = float("nan"), float("inf")


def read(rows):
    return read_listings(json.dumps(rows).encode())


def build(scorer, rows, holdings=None, **options):
    """The response, after checking what must hold of any response."""
    options = PortfolioOptions(**{"budget": 1000, "paths": 200, **options})
    listings = read(rows)
    held = holdings and held_notes(
        read_holdings(json.dumps(holdings).encode(), scorer.platform), scorer, options
    )
    response = build_portfolio(scorer, listings, held, options, "p1")
    assert PortfolioResponse.model_validate_json(response.model_dump_json()) == response  # so no NaN
    assert Counter(one.id for one in [*response.allocations, *response.skipped]) == Counter(listings.ids)
    assert all(one.reason and one.code for one in response.skipped)
    assert len(response.warning_codes) == len(response.warnings)
    assert all(listings.ids[one.row] == one.id for one in response.allocations)
    assert all(use.after <= max(use.limit, use.before) + 1e-9 for use in response.limits)
    assert all(
        one.amount % 25 == 0 < one.amount <= response.options.max_per_loan for one in response.allocations
    )
    assert all(one.expected_return > options.risk_free_rate for one in response.allocations)
    assert response.invested == sum(bought(response).values()) == sum(response.mix.values()) <= options.budget
    assert response.cash == pytest.approx(options.budget - response.invested, abs=0.005)
    assert bool(response.cash_reason) == bool(response.cash_reason_code) == (response.cash > 0)
    return response


def simulate(scorer, rows, allocations, **options):
    options = SimulateOptions(**{"allocations": allocations, "paths": 200, **options})
    return simulate_allocations(scorer, read(rows), options)


def bought(response):
    return {one.id: one.amount for one in response.allocations}


def reasons(response):
    return {one.id: one.reason for one in response.skipped}


def dollars_by(key, rows, response):
    totals, amounts = Counter(), bought(response)
    for row in rows:
        totals[row[key]] += amounts.get(str(row["id"]), 0)
    return totals


def note_in(row, dollars):
    return {
        "noteId": row["id"], "issueDate": "2013-06-20", "loanId": row["id"], "noteAmount": dollars,
        "paymentsReceived": 0, "loanStatus": "Current", "grade": row["grade"], "loanLength": row["term"],
        "interestRate": row["intRate"],
    }  # fmt: skip


@pytest.fixture
def scorer(starter):
    return starter


@pytest.fixture
def bundle(starter):
    return starter.bundle


@pytest.fixture
def rows():
    return madeup.listings(300)["loans"]


@pytest.fixture
def good(scorer, rows):
    """Listings that are worth buying, with all of each still on offer."""
    chosen = bought(build(scorer, rows))
    return [row | {"fundedAmount": 0} for row in rows if str(row["id"]) in chosen]


def test_the_order_buys_the_allocations_and_spends_the_budget(scorer, rows):
    response = build(scorer, rows, budget=2500)
    (body,) = response.orders
    assert {str(one["loanId"]): one["requestedAmount"] for one in body["orders"]} == bought(response)
    assert (response.invested, response.options.max_per_loan) == (2500, 62.5)
    assert response.sharpe == pytest.approx(response.excess_return / response.volatility)
    assert response.simulation.mean == pytest.approx(response.expected_return, abs=0.005)
    assert build(scorer, rows, budget=2500) == response


def test_allocations_carry_the_figures_that_scoring_gives(scorer, rows):
    results = {one.id: one for one in score(scorer, read(rows), ScoreOptions(model="mlr"), "s").results}
    for one in build(scorer, rows, model="mlr").allocations:
        for name in ("annual_rate", "term_months", "grade", "default_probability", "expected_return"):
            assert getattr(one, name) == getattr(results[one.id], name)


def test_simulating_a_portfolios_own_allocations_repeats_its_figures(scorer, rows):
    response = build(scorer, rows, seed=9, stress=2)
    again = simulate(scorer, rows, list(map(dict, response.allocations[::-1])), seed=9, stress=2)
    for name in ("allocations", "invested", "expected_return", "volatility", "sharpe", "mix", "simulation"):
        assert getattr(again, name) == getattr(response, name)


def test_stress_changes_the_simulations_alone(scorer, rows):
    calm, stressed = build(scorer, rows), build(scorer, rows, stress=2)
    assert (stressed.allocations, stressed.expected_return) == (calm.allocations, calm.expected_return)
    assert stressed.simulation.mean < calm.simulation.mean - 0.01
    assert stressed.simulation.expected_return == pytest.approx(stressed.simulation.mean, abs=0.005)
    assert stressed.equal_weight.expected_return == pytest.approx(calm.equal_weight.expected_return)
    assert stressed.equal_weight.simulation.mean < calm.equal_weight.simulation.mean - 0.01


def test_equal_weighting_is_the_same_dollars_in_every_listing(scorer, rows):
    rows = [row | {"fundedAmount": 0} for row in rows]
    equal = build(scorer, rows, budget=1500, filters={"term": {"in": [36]}}).equal_weight
    alike = simulate(scorer, rows, [{"id": row["id"], "amount": 5} for row in rows])
    assert (equal.loans, equal.sharpe, equal.simulation) == (300, alike.sharpe, alike.simulation)


def test_equal_weighting_of_a_large_release_is_simulated_on_a_fair_sample(scorer, monkeypatch):
    rows = madeup.listings(3000)["loans"]
    whole = build(scorer, rows, paths=1000).equal_weight
    monkeypatch.setattr("notepick.portfolio.responses.COMPARISON_LOANS", 1000)
    sampled = build(scorer, rows, paths=1000).equal_weight
    assert (sampled.loans, sampled.expected_return) == (whole.loans, pytest.approx(whole.expected_return))
    assert sampled.simulation.expected_return == pytest.approx(whole.expected_return, abs=3e-4)
    assert sampled.simulation.standard_deviation == pytest.approx(
        whole.simulation.standard_deviation, rel=0.1
    )


def test_each_objective_wins_on_its_own_measure_and_the_frontier_joins_them(scorer, rows):
    steady = build(scorer, rows, budget=2000, frontier=True)
    bold = build(scorer, rows, budget=2000, objective="max_return")
    cap = (steady.volatility + bold.volatility) / 2
    capped = build(scorer, rows, budget=2000, objective="max_return", max_volatility=cap)
    assert steady.sharpe > capped.sharpe > bold.sharpe
    assert steady.excess_return < capped.excess_return < bold.excess_return
    assert capped.volatility <= cap
    assert (steady.alternative.allocations, steady.alternative.simulation) == (
        bold.allocations,
        bold.simulation,
    )
    assert steady.frontier[0].volatility < steady.volatility
    assert steady.frontier[-1].excess_return == pytest.approx(bold.excess_return)


@pytest.mark.parametrize("seed", range(30))
def test_no_cap_limit_or_budget_is_ever_broken(scorer, rows, seed):
    random = np.random.default_rng(seed)
    rows = [rows[place] for place in random.permutation(300)[: random.integers(1, 300)]]
    for row in rows[::3]:
        row["fundedAmount"] = row["loanAmount"] - random.choice([0, 10, 25, 60]).item()
    keys = random.permutation(["grade", "term", "addrState", "purpose"])[: seed % 5].tolist()
    limits = {key: random.uniform(0.05, 0.7) for key in keys}
    budget, notes = round(np.exp(random.uniform(3, 11)), 2), [note_in(row, 100) for row in rows[: seed % 4]]
    response = build(
        scorer,
        rows,
        {"myNotes": notes},
        budget=float(budget),
        max_per_loan=random.uniform(25, 500),
        limits=limits,
        objective=["max_sharpe", "max_return"][seed % 2],
    )
    amounts = bought(response)
    assert all(amounts.get(str(row["id"]), 0) <= row["loanAmount"] - row["fundedAmount"] for row in rows)
    assert not amounts.keys() & {str(note["loanId"]) for note in notes}
    for key, share in limits.items():
        for value, dollars in dollars_by(key, rows, response).items():
            held = sum(100 for row in rows[: len(notes)] if row[key] == value and key in ("grade", "term"))
            assert dollars == 0 or dollars + held <= share * (budget + 100 * len(notes))


@pytest.mark.parametrize(
    ("filters", "passes"),
    [
        ({"sub_grade": {"min": "b1", "max": "C2"}}, lambda row: "B1" <= row["subGrade"] <= "C2"),
        ({"intRate": {"min": 10, "max": "15%"}}, lambda row: 10 <= row["intRate"] <= 15),
        ({"int_rate": {"min": 0.12}}, lambda row: row["intRate"] >= 12),
        ({"addr_state": {"not_in": ["NV", "ca"]}}, lambda row: row["addrState"] not in ("NV", "CA")),
        (
            {"purpose": {"in": ["car", "Credit card refinancing"]}},
            lambda r: r["purpose"][:3] in ("car", "cre"),
        ),
        ({"term": {"in": ["60 months"]}, "dti": {"max": 20}}, lambda r: r["term"] == 60 and r["dti"] <= 20),
        ({"emp_title": {"not_in": ["teacher"]}}, lambda row: row["empTitle"] not in ("Teacher", None)),
        ({"mths_since_last_delinq": {"min": 40}}, lambda r: r["mthsSinceLastDelinq"] not in range(40)),
    ],
)
def test_a_filter_rules_out_exactly_the_listings_that_fail_it(scorer, rows, filters, passes):
    rows = [row | {"fundedAmount": 0} for row in rows]
    skipped = reasons(build(scorer, rows, filters=filters))
    failing = {str(row["id"]) for row in rows if not passes(row)}
    assert {name for name, reason in skipped.items() if "filter" in reason} == failing
    assert 0 < len(failing) < len(rows)


@pytest.mark.parametrize(
    "option", [{"filters": {"addr_state": {"not_in": ["WY"]}}}, {"limits": {"addr_state": 1}}]
)
def test_an_unknown_value_passes_no_filter_or_limit(scorer, good, option):
    good[0]["addrState"] = None
    assert "state is unknown" in reasons(build(scorer, good, **option))[str(good[0]["id"])]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"filters": {"grade": {"in": ["Z"]}}}, "filter on the grade.*'Z'"),
        ({"filters": {"grade": {}}}, "filter on the grade has no condition"),
        ({"filters": {"grade": {"in": []}}}, "empty list"),
        ({"filters": {"grade": {"min": "D", "max": "B"}}}, "The order is A to G"),
        ({"filters": {"purpose": {"min": "car"}}}, "no order"),
        ({"filters": {"dti": {"in": [1, True]}}}, "filter on the debt-to-income ratio"),
        ({"filters": {"fico_range_low": {"min": 70}}}, "has 70, but its values run from 300"),
        ({"filters": {"emp_title": {"in": [3]}}}, "in quotes"),
        ({"limits": {"colour": 0.1}}, "limit on 'colour' names no field"),
        ({"limits": {"dti": 0.1}}, "limit on the debt-to-income ratio"),
        ({"limits": {"addr_state": {"ZZ": 0.1}}}, "limit on the state.*'ZZ'"),
        ({"limits": {"term": {"long": 0.1}}}, "limit on the term.*'long'"),
        ({"limits": {"term": {"5": 0.1}}}, "limit on the term has '5', which looks like years"),
        ({"limits": {"term": {}}}, "limit on the term is empty"),
        ({"max_per_loan": 24}, r"at least one note, \$25"),
        ({"max_volatility": 0.02}, "needs the objective max_return"),
        ({"beta": 2, "precision": 0.9}, "not both"),
    ],
)
@pytest.mark.parametrize("count", [0, 5])
def test_an_option_that_cannot_be_applied_is_named(scorer, rows, count, options, words):
    with pytest.raises(InputError, match=words):
        build(scorer, {"loans": rows[:count]}, **options)


@pytest.mark.parametrize("value", [NAN, INFINITY, -INFINITY, -1, 1e30])
@pytest.mark.parametrize(
    "name",
    ["budget", "max_per_loan", "max_volatility", "risk_free_rate", "paths", "seed", "stress", "limits"],
)
def test_a_number_out_of_range_is_refused_by_the_schema(name, value):
    with pytest.raises(ValidationError, match=name):
        PortfolioOptions(**{"budget": 100, name: {"grade": value} if name == "limits" else value})


@pytest.mark.parametrize("condition", [{"over": 3}, {"max": NAN}, {"min": -INFINITY}])
def test_an_unknown_operator_or_an_endless_bound_is_refused_by_the_schema(condition):
    with pytest.raises(ValidationError, match=rf"filters\.dti\.{next(iter(condition))}"):
        PortfolioOptions(budget=100, filters={"dti": condition})


def test_a_policy_admits_only_what_scoring_recommends(scorer, rows):
    scored = score(scorer, read(rows), ScoreOptions(beta=2), "s")
    response = build(scorer, rows, beta=2, objective="max_return")
    assert response.policy == scored.policy
    assert set() < bought(response).keys() <= {one.id for one in scored.results if one.recommend}
    assert bought(response) != bought(build(scorer, rows, objective="max_return"))


def test_a_limit_by_value_binds_that_value_alone(scorer, rows):
    response = build(scorer, rows, objective="max_return", limits={"term": {"36 months": 0.05}})
    assert dollars_by("term", rows, response) == {36: 50, 60: 950}
    assert "Your limit on 36-month loans (5%) has no room for it." in reasons(response).values()
    assert any(
        "No listing has a term of 63" in text
        for text in build(scorer, rows, limits={"term": {"63": 0}}).warnings
    )


def test_limits_that_leave_cash_are_named(scorer, rows):
    response = build(scorer, rows, limits={"term": 0.3, "grade": 0.9})
    assert response.cash == 400
    assert "36-month loans (30%), 60-month loans (30%)." in response.cash_reason
    assert "state CA (1%)" in build(scorer, rows, limits={"addr_state": 0.01}).cash_reason


def test_holdings_are_not_bought_again_and_count_toward_the_limits_that_they_can(scorer, rows, good):
    held = next(row for row in good if row["term"] == 36)
    limits = {"term": {"36": 0.55}, "addr_state": 0.9}
    response = build(scorer, rows, {"myNotes": [note_in(held, 1000)]}, limits=limits)
    assert reasons(response)[str(held["id"])] == "You already hold a note in it."
    assert dollars_by("term", rows, response)[36] == 100
    assert any("The state of $1,000.00 of your notes is unknown" in warning for warning in response.warnings)
    (use,) = (use for use in response.limits if use.field == "term")
    assert (use.value, use.limit, use.before, use.after, use.amount) == ("36", 0.55, 0.5, 0.55, 1100)

    over = build(scorer, rows, {"myNotes": [note_in(held, 3000)]}, limits=limits)
    assert dollars_by("term", rows, over)[36] == 0
    assert any("75.0% in 36-month loans, over your limit of 55%" in text for text in over.warnings)


def test_notes_that_a_limit_cannot_place_do_not_switch_it_off(scorer, rows, good):
    response = build(scorer, rows, {"myNotes": [note_in(good[0], 20_000)]}, limits={"addr_state": 0.1})
    assert 0 < max(dollars_by("addrState", rows, response).values()) <= 100


def test_limits_alone_are_blamed_for_cash_while_loans_that_they_block_would_pay(scorer, rows):
    response = build(scorer, rows, budget=2500, limits={"grade": 0.1, "term": {"60": 0}}, risk_free_rate=0.06)
    assert {"below_risk_free_rate", "limit_full"} <= {one.code for one in response.skipped}
    assert response.cash_reason_code == "limits_full"
    assert "risk-free" not in response.cash_reason


def test_what_was_left_out_is_the_first_warning(scorer, good):
    response = build(scorer, [*good[:3], *(row | {"term": 48} for row in good[3:10])], budget=250)
    assert response.warnings[0].startswith("7 of 10 listings could not be bought")
    assert [(item.listings, item.code) for item in response.left_out] == [(7, "extrapolated")]


def test_a_single_note_shows_what_its_default_would_lose(scorer, rows):
    response = build(scorer, rows, budget=25, paths=10_000)
    simulation = response.simulation
    assert simulation.expected_shortfall < response.expected_return
    assert simulation.profit.expected_shortfall < simulation.profit.expected == response.expected_profit
    assert "loses most of its $25.00" in response.warnings[response.warning_codes.index("few_loans")]
    assert "few_loans" not in build(scorer, rows).warning_codes


@pytest.mark.parametrize(
    ("name", "passes"),
    [
        ("min_return", lambda result, bar: result.expected_return >= bar),
        ("max_default_probability", lambda result, bar: result.default_probability <= bar),
    ],
)
def test_cash_waits_for_loans_that_clear_a_hurdle(scorer, good, name, passes):
    results = score(scorer, read(good), ScoreOptions(), "s").results
    bar = np.median(
        [one.expected_return if name == "min_return" else one.default_probability for one in results]
    )
    response = build(scorer, good, budget=50_000, **{name: float(bar)})
    assert bought(response).keys() == {one.id for one in results if passes(one, bar)}
    assert f"{100 * bar:.4g}%" in response.cash_reason


def test_chosen_ids_become_an_order(scorer, good):
    ids = [good[0]["id"], f"00{good[1]['id']}"]
    assert bought(build(scorer, good, filters={"id": {"in": ids}})).keys() == {
        str(row["id"]) for row in good[:2]
    }


def test_assumptions_change_the_picks(scorer, rows):
    usual = build(scorer, rows, objective="max_return")
    worse = build(scorer, rows, objective="max_return", assumptions={"default_multiplier": 2})
    assert bought(worse) != bought(usual)
    assert worse.expected_return < usual.expected_return - 0.01


def test_no_listings_give_an_empty_order(scorer):
    response = build(scorer, {"loans": []}, frontier=True, limits={"grade": 0.5})
    assert (response.orders, response.frontier, response.simulation, response.sharpe) == ([], [], None, None)
    assert response.cash_reason == "There is no usable listing."


def test_one_listing_gets_its_cap(scorer, good):
    response = build(scorer, good[:1], max_per_loan=110, frontier=True)
    assert response.invested == 100
    assert "cap for one loan" in response.cash_reason
    assert len(response.frontier) == 1


@pytest.mark.parametrize(
    ("budget", "invested"), [(0, 0), (10, 0), (25, 25), (49.99, 25), (74.99999999999, 50)]
)
def test_a_small_budget_buys_the_whole_notes_that_it_covers(scorer, rows, budget, invested):
    response = build(scorer, rows, budget=budget)
    assert response.invested == invested
    assert bool(response.orders) == bool(invested)
    assert not response.cash or "less than one $25 note" in response.cash_reason


def test_nothing_is_bought_when_nothing_beats_the_risk_free_rate(scorer, rows):
    response = build(scorer, rows, risk_free_rate=0.4)
    assert response.orders == []
    assert "No further loan is expected to beat the risk-free rate." in response.cash_reason


def test_a_large_budget_buys_every_loan_that_beats_the_risk_free_rate_and_no_other(scorer, rows):
    rows = [row | {"fundedAmount": 0} for row in rows]
    results = score(scorer, read(rows), ScoreOptions(), "s").results
    rate = float(np.median([one.expected_return for one in results]))
    response = build(scorer, rows, budget=1e8, risk_free_rate=rate)
    assert bought(response).keys() == {one.id for one in results if one.expected_return > rate}


def test_repeated_nameless_broken_and_unfamiliar_listings_are_skipped_for_that(scorer, good):
    first, nameless, broken, long, filled = good[:5]
    rows = [first, first, nameless | {"id": None}, broken | {"intRate": "x"}, long | {"term": 48}]
    rows.append(filled | {"fundedAmount": filled["loanAmount"]})
    response = build(scorer, rows, max_per_loan=50)
    assert bought(response) == {str(first["id"]): 50}
    for skipped, words in zip(
        response.skipped, ["same id", "no id", "cannot be scored", "extrapolate", "bids"], strict=True
    ):
        assert words in skipped.reason
    accepted = build(scorer, rows, extrapolate=True, risk_free_rate=0)
    assert str(long["id"]) in bought(accepted)
    assert any("48-month" in warning for warning in accepted.warnings)


def test_a_field_that_the_model_had_to_do_without_is_reported(scorer, good):
    response = build(scorer, [row | {"dti": None, "empLength": 24} for row in good], risk_free_rate=0)
    count = len(response.allocations)
    assert any(
        text.startswith(f"{count} of the {count} loans chosen have") and "debt-to-income" in text
        for text in response.warnings
    )


def test_ids_that_an_order_would_spell_alike_are_bought_once(scorer, good):
    (body,) = build(scorer, [good[0] | {"id": "7"}, good[0] | {"id": "007"}]).orders
    assert body["orders"] == [{"loanId": 7, "requestedAmount": 25}]


@pytest.mark.parametrize(
    ("ids", "words"),
    [(["9"], "'9' is not among"), (["1", 1], "given twice"), (["2"], "'2' cannot be scored")],
)
def test_an_allocation_that_cannot_be_simulated_is_named(scorer, rows, ids, words):
    rows = [rows[0] | {"id": 1}, rows[1] | {"id": 2, "term": None}]
    with pytest.raises(InputError, match=words):
        simulate(scorer, rows, [{"id": name, "amount": 25} for name in ids])


def test_a_prosper_order_holds_only_biddable_listings_a_hundred_at_a_time(service):
    scorer = service.scorers.find("prosper", None)
    release = madeup.listings(1000, platform="prosper")
    for listing in release["result"][::2]:
        listing["biddable"] = False
    response = build(
        scorer, release, budget=3000, max_per_loan=25, extrapolate=True, limits={"prosper_rating": 0.5}
    )
    assert [len(body["bid_requests"]) for body in response.orders] == [100, 20]
    closed = {str(listing["listing_number"]) for listing in release["result"][::2]}
    assert {reasons(response)[name] for name in closed} == {"This listing is closed to bids."}


def in_a_new_process(script, bundle, folder):
    (folder / "bundle").write_bytes(dumps(bundle))
    start = """
import sys
from pathlib import Path
from notepick.bundle.archive import loads
from notepick.ingest import read_listings
from notepick.portfolio.responses import build_portfolio
from notepick.schemas.portfolio import PortfolioOptions
from notepick.scoring.scorer import Scorer
scorer, release = Scorer(loads(Path("bundle").read_bytes())), read_listings(Path("release").read_bytes())
"""
    return subprocess.check_output([sys.executable, "-c", start + script], cwd=folder).split()


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="needs Linux")
def test_twenty_thousand_listings_on_ten_thousand_paths_fit_in_a_gigabyte(bundle, rows, tmp_path):
    many = [rows[place % 300] | {"id": place + 1} for place in range(20_000)]
    (tmp_path / "release").write_text(json.dumps(many))
    script = """
response = build_portfolio(scorer, release, None, PortfolioOptions(budget=1e7, max_per_loan=100), "p1")
peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
print(len(response.allocations), response.simulation.paths, peak)
"""
    loans, paths, peak_kilobytes = map(int, in_a_new_process(script, bundle, tmp_path))
    assert (loans > 10_000, paths) == (True, 10_000)
    assert peak_kilobytes < 1_000_000


def test_no_loop_is_left_to_compile_after_warming_up(bundle, rows, tmp_path):
    (tmp_path / "release").write_text(json.dumps(rows))
    script = """
from notepick.portfolio.warm import warm_up
def loaded():
    modules = [module for name, module in sys.modules.items() if name.startswith("notepick")]
    return sum(len(getattr(one, "signatures", ())) for module in modules for one in vars(module).values())
warm_up(scorer)
print(loaded())
limits = {"term": 0.4, "grade": 0.3, "purpose": 0.3}
capped = dict(objective="max_return", max_volatility=0.03)
for more in [{}, dict(limits=limits, frontier=True, stress=2.0), capped]:
    build_portfolio(scorer, release, None, PortfolioOptions(budget=5000.0, **more), "p1")
print(loaded())
"""
    before, after = in_a_new_process(script, bundle, tmp_path)
    assert int(after) == int(before) > 0


def test_a_real_release_gives_a_valid_order(starter, real_data):
    folder = real_data / "lendingclub" / "listings"
    release, notes = (
        json.loads((folder / name).read_bytes()) for name in ("api_2015.json", "owned_notes_2015.json")
    )
    left = {row["id"]: row["loanAmount"] - row["fundedAmount"] for row in release["loans"]}
    for response in (
        build(starter, release, budget=2500),
        build(starter, release, notes, limits={"grade": 0.4}),
    ):
        (body,) = response.orders
        assert sum(one["requestedAmount"] for one in body["orders"]) == response.options.budget
        assert all(one["requestedAmount"] <= left[one["loanId"]] for one in body["orders"])
