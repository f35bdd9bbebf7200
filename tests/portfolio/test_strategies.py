"""Strategy files, filters on any field, and the commands."""

import json

import pytest

from notepick.errors import InputError
from notepick.schemas.strategy import load_strategy, override
from tests import madeup
from tests.deployed import RELEASE

STRATEGY = """
objective = "max_return"
budget = 500
precision = 0.85

[filters]
sub_grade = { min = "B1", max = "D5" }
dti = { max = 30 }

[limits]
term = { 60 = 0.2 }
"""


@pytest.fixture
def prosper():
    return madeup.listings(80, platform="prosper")["result"]


def test_flags_override_a_strategy_one_filter_at_a_time(notepick, tmp_path):
    (tmp_path / "mine.toml").write_text(STRATEGY.replace("\n", "\r\n"), encoding="utf-8-sig")
    flags = ["--budget", 250, "--filter", "dti=..25", "--beta", 1, "--format", "json"]
    used = json.loads(notepick("portfolio", RELEASE, "--strategy", "mine.toml", *flags).out)["options"]
    assert (used["objective"], used["budget"], used["beta"], used["precision"]) == (
        "max_return",
        250,
        1,
        None,
    )
    assert used["filters"] == {"sub_grade": {"min": "B1", "max": "D5"}, "dti": {"max": "25"}}
    assert used["limits"] == {"term": {"60": 0.2}}


def test_another_objective_drops_the_strategys_cap_on_volatility():
    strategy = {"objective": "max_return", "max_volatility": 0.02}
    assert override(strategy, {"objective": "max_sharpe", "seed": None}) == {"objective": "max_sharpe"}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"min_retrun = 0.05", "no option min_retrun"),
        (b"min_return = 5", "less than 100%"),
        (b"seed = 1\nmin_return = 5%", "not a TOML file.*line 2"),
        (b"\xff\xfe", "not a TOML file"),
        (b"a = " + b"[" * 5000, "not a TOML file"),
        (None, "cannot be read"),
    ],
    ids=range(6),
)
def test_a_faulty_strategy_is_refused_by_name(tmp_path, content, words):
    if content:
        (tmp_path / "mine.toml").write_bytes(content)
    with pytest.raises(InputError, match=f"mine.toml.*{words}"):
        load_strategy(tmp_path / "mine.toml")


@pytest.mark.parametrize(
    ("name", "condition", "passes"),
    [
        ("lender_yield", {"min": 0.12}, lambda value: value >= 0.12),
        ("percent_funded", {"max": "0.3"}, lambda value: value <= 0.3),
        ("listing_monthly_payment", {"min": 100, "max": 400}, lambda value: 100 <= value <= 400),
        ("channel", {"not_in": ["PARTNER"]}, lambda value: value != "partner"),
    ],
)
def test_a_filter_works_on_any_field_that_the_listings_have(order, prosper, name, condition, passes):
    rows = [row | {"channel": ["partner", "direct"][index % 2]} for index, row in enumerate(prosper)]
    response = order({"result": rows}, budget=100, filters={name: condition}, extrapolate=True)
    failing = {str(row["listing_number"]) for row in rows if not passes(row[name])}
    assert {item.id for item in response.skipped if item.code == "filtered_out"} == failing
    assert 0 < len(failing) < len(rows)


def test_a_filter_on_no_field_is_refused_with_the_nearest(order, prosper):
    with pytest.raises(InputError, match=r"'prosper_ratin' names no field.*Did you mean prosper_rating"):
        order({"result": prosper}, budget=100, filters={"prosper_ratin": {"min": "A"}})


def test_a_percentage_typed_into_a_fraction_is_refused(order, prosper):
    def with_most(most):
        return order({"result": prosper}, budget=100, filters={"dti_wprosper_loan": {"max": most}})

    with pytest.raises(InputError, match=r'run from 0 to 10\.01\. For 20%, write 0\.2 or "20%"'):
        with_most(20)
    with pytest.raises(InputError, match=r"has 9, which would be 900%\. For 9%, write 0\.09"):
        with_most(9)
    assert with_most("20%").skipped == with_most(0.2).skipped
    assert with_most("900%").invested == with_most(1.5).invested == 100


def test_a_percentage_for_an_undeclared_fraction_is_pointed_out(order, prosper):
    listings = {"result": [row | {"borrower_apr": 0.17, "offers": 1} for row in prosper]}

    def codes(name, most):
        return order(listings, budget=100, filters={name: {"max": most}}).warning_codes

    assert "filter_unit" in codes("borrower_apr", 20)
    assert "filter_unit" not in codes("borrower_apr", 0.2) + codes("offers", 20)


def test_ids_from_a_float_column_still_name_their_listings(order, prosper):
    chosen = order({"result": prosper}, budget=25).allocations[0].id
    only, others = (
        order({"result": prosper}, budget=25, filters={"id": {relation: [float(chosen)]}}).allocations
        for relation in ("in", "not_in")
    )
    assert only[0].id == chosen != others[0].id


def test_under_stress_the_table_is_stressed_throughout(notepick):
    arguments = "portfolio", RELEASE, "--budget", 500, "--stress", 3
    response = json.loads(notepick(*arguments, "--format", "json").out)
    rows = {line.split("  ")[0]: line for line in notepick(*arguments).out.splitlines()}
    assert f"{response['simulation']['expected_return']:.1%}" in rows["expected return"]
    assert f"{response['expected_return']:.1%}" in rows["return without stress"]
    assert f"{abs(response['simulation']['profit']['expected']):,.2f}" in rows["expected profit"]


def test_written_orders_can_be_given_back_as_pending(notepick):
    arguments = "portfolio", RELEASE, "--budget", 100, "--format", "json"
    first = json.loads(notepick(*arguments, "--orders", "first.json").out)
    second = json.loads(notepick(*arguments, "--pending", "first.json").out)
    assert {loan["id"] for loan in first["allocations"]}.isdisjoint(
        loan["id"] for loan in second["allocations"]
    )
    assert (second["account"]["pending"], second["account"]["after"]["amount"]) == (100, 200)
    assert "Bids pending: 4 ($100.00)" in notepick(*arguments[:4], "--pending", "first.json").out


def test_the_simulate_command_repeats_a_portfolios_figures(notepick):
    built = json.loads(notepick("portfolio", RELEASE, "--budget", 100, "--format", "json").out)
    amounts = [f"--amount={loan['id']}={loan['amount']}" for loan in built["allocations"]]
    simulated = json.loads(notepick("simulate", RELEASE, *amounts, "--format", "json").out)
    assert simulated["simulation"] == built["simulation"]
    assert f"{built['expected_return']:.1%}" in notepick("simulate", RELEASE, *amounts).out
