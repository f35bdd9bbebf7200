import json
import re
import tomllib

import pytest
from playwright.sync_api import expect

from tests import madeup
from tests.deployed import listings
from tests.web.using import (
    about,
    both_sizes,
    box,
    build,
    cells,
    choose,
    column,
    downloaded,
    downloaded_csv,
    drop,
    figure,
    fill,
    go_to,
    hold,
    open_limits,
    percent,
    press,
    reload,
    rows,
    settled,
    try_example,
)

NOTES = madeup.notes(20)


@pytest.fixture
def form(page):
    try_example(page)
    go_to(page, "Portfolio")
    open_limits(page)
    return page


def built(page, http):
    """Build, and fetch the portfolio that the server stored."""
    with page.expect_response("**/v1/portfolio") as sent:
        build(page)
    return http.get(f"/v1/portfolios/{sent.value.headers['x-request-id']}").json()


def unseen_terms(count, kept):
    """Prosper listings of which all but `kept` have a term that no history has."""
    release = madeup.listings(count, platform="prosper")
    for index, listing in enumerate(release["result"]):
        listing["listing_term"] = 36 if index < kept else 37
        listing.pop("historical_return", None)
    return release


def order_button(page):
    return page.get_by_role("button", name="Download order")


@both_sizes
def test_the_order_and_both_objectives_are_the_apis_for_what_was_typed(form, http, look):
    fill(form, {"Budget": "$600", "Most in one loan": "50", "one state": "14.3", "Risk-free": "0.5%"})
    fill(form, {"36-month": "90", "60-month": "30%", "Least expected": "2", "Most default": "35"})
    form.get_by_label("Worst grade").select_option("D")
    choose(form, NOTES, "notes.json", "Choose notes")
    stored = built(form, http)
    expect(figure(form, "Expected return")).to_be_in_viewport()
    look(form, "portfolio")

    options = {
        "budget": 600,
        "max_per_loan": 50,
        "risk_free_rate": 0.005,
        "min_return": 0.02,
        "max_default_probability": 0.35,
        "limits": {"addr_state": 0.143, "term": {"36": 0.9, "60": 0.3}},
        "filters": {"grade": {"max": "D"}},
        "frontier": True,
    }
    response = http.post("/v1/portfolio", json={"listings": listings(), "holdings": NOTES} | options).json()
    assert stored["options"] == response["options"]
    assert [json.loads(downloaded(form, "Download order"))] == response["orders"]
    assert sum(float(row["amount"]) for row in downloaded_csv(form)) == response["invested"]
    expect(figure(form, "Expected return")).to_have_text(percent(response["expected_return"]))
    account = [about(response["account"][when]["amount"]) for when in ("before", "after")]
    assert cells(form, "Your whole account", "In loans") == [account]
    assert "14.3%" in column(form, "Against your limits", 4)

    def shown(order, stress):
        request = {"allocations": order["allocations"], "risk_free_rate": 0.005, "stress": stress}
        one = http.post("/v1/simulate", json={"listings": listings(), **request}).json()["simulation"]
        return f"{percent(one['expected_return'])}\n{about(one['profit']['expected'], '+')}"

    form.get_by_role("region", name="The two objectives").get_by_label("Stress").select_option("3")
    settled(form)
    expected = [
        [shown(order, stress) for order in (response, response["alternative"])] for stress in (None, 3)
    ]
    assert cells(form, "The two objectives", "Expected return") == expected

    press(form, "Use this one")
    settled(form)
    expect(figure(form, "Expected return")).to_have_text(percent(response["alternative"]["expected_return"]))
    expect(form.get_by_role("region", name="The two objectives").get_by_label("Stress")).to_have_value("3")


@both_sizes
def test_what_was_left_out_and_what_one_default_loses_are_in_view(page, look):
    choose(page, unseen_terms(60, kept=14))
    go_to(page, "Portfolio")
    box(page, "Budget").fill("250")
    build(page)
    expect(page.locator("#built .notice")).to_contain_text("46 of 60 listings could not be bought")
    expect(page.get_by_role("region", name="What to buy")).to_contain_text("the 14 of 60 listings")

    box(page, "Budget").fill("25")
    build(page)
    expect(page.locator("#built .notice")).to_contain_text("default loses most of its $25")
    assert figure(page, "In a bad case").inner_text().startswith("−")
    look(page, "one-note")


@both_sizes
def test_limits_are_named_as_the_cause_of_cash_and_a_low_volatility_gives_the_lowest(form, look):
    fill(form, {"Budget": "2,500", "one grade": "10", "60-month": "0"})
    build(form)
    expect(form.locator("#built .notice")).to_contain_text("These limits have no room")
    expect(form.locator("#built .notice")).not_to_contain_text("risk-free")

    form.get_by_label("Aim for").select_option("max_return")
    box(form, "volatility").fill("0.01%")
    build(form)
    expect(form.get_by_role("alert")).to_be_in_viewport()
    look(form, "volatility")
    box(form, "volatility").fill(re.findall(r"[\d.]+%", form.get_by_role("alert").inner_text())[-1])
    build(form)
    expect(order_button(form)).to_be_visible()


@both_sizes
def test_notes_never_replace_listings_and_another_platforms_file_says_what_changed(form, http, look):
    form.get_by_label("Best grade").select_option("B")
    for place, name in [(".slot b", "beside.json"), ("footer", "elsewhere.json")]:
        drop(form, place, NOTES, name)
        expect(form.locator("#holdings-facts")).to_have_text(f"Counted: {name}")
        expect(form.locator("#source .name")).to_contain_text("Example")
    expect(form.locator("#source-notice")).to_contain_text("notes that you own")
    settled(form)

    choose(form, unseen_terms(30, kept=30))
    notice = form.locator("#source-notice")
    expect(notice).to_contain_text("cleared: Best grade B")
    expect(notice).to_contain_text("elsewhere.json holds LendingClub notes, so it is not counted")
    expect(notice).to_be_in_viewport()
    look(form, "other-platform")
    stored = built(form, http)
    assert stored["invested"]
    assert (stored["account"], stored["options"]["filters"]) == (None, {})


@both_sizes
def test_a_placed_order_is_not_bought_again(page, http, look):
    choose(page, unseen_terms(60, kept=60))
    go_to(page, "Portfolio")
    box(page, "Budget").fill("100")
    first = built(page, http)
    press(page, "I placed it")
    expect(page.locator("#pending-orders")).to_contain_text("$100 in 4 loans")
    second = built(page, http)
    drop(page, "#pending-facts", second["orders"][0], "order.json")
    page.evaluate("sessionStorage.clear()")  # as a new tab
    reload(page)
    choose(page, unseen_terms(60, kept=60))
    box(page, "Budget").fill("100")
    third = built(page, http)
    bought = [row["id"] for one in (first, second, third) for row in one["allocations"]]
    assert len(bought) == len(set(bought)) > 8
    expect(page.get_by_role("region", name="Your whole account")).to_contain_text("8 pending bids ($200)")
    look(page, "pending")
    press(page, "Remove order.json")
    assert built(page, http)["orders"] == second["orders"]


def test_the_example_account_never_shapes_a_real_order(page, http):
    go_to(page, "Account")
    press(page, "Try an example account")
    expect(figure(page, "Value today")).to_be_visible()
    go_to(page, "Portfolio")
    try_example(page, "Prosper")
    assert built(page, http)["account"]["notes"]
    expect(page.get_by_role("button", name="I placed it")).to_have_count(0)
    choose(page, unseen_terms(30, kept=30))
    assert built(page, http)["account"] is None


STRATEGY = b"""
budget = 300
model = "mlr"
beta = 0.8
min_return = 0.005
assumptions = { default_multiplier = 1.2 }
[filters]
grade = { max = "E" }
addr_state = { not_in = ["NV", "FL"] }
[limits]
grade = 0.6
term = { 60 = 0.143 }
"""


@both_sizes
def test_a_strategy_loses_nothing_through_loading_and_saving(form, http, look):
    choose(form, b"min_retrun = 0.05", "slip.toml", "Load strategy")
    expect(form.get_by_role("alert")).to_contain_text("min_retrun")
    choose(form, STRATEGY, "mine.toml", "Load strategy")
    expect(box(form, "60-month")).to_have_value("14.3")
    expect(form.locator("#further")).to_contain_text("filters.addr_state")
    look(form, "strategy")
    strategy = tomllib.loads(STRATEGY.decode())
    saved = tomllib.loads(downloaded(form, "Save strategy"))
    assert saved == strategy | {"objective": "max_sharpe", "extrapolate": False}
    direct = http.post("/v1/portfolio", json={"listings": listings(), "frontier": True} | strategy).json()
    assert built(form, http)["orders"] == direct["orders"] != []
    press(form, "Remove assumptions")
    assert built(form, http)["options"]["assumptions"] is None


@both_sizes
def test_a_reload_keeps_the_work_and_a_stored_portfolio_reopens(page, http, look):
    release = [row | {"id": 2**60 + 1 + 2 * index} for index, row in enumerate(listings())]
    choose(page, release)
    go_to(page, "Portfolio")
    open_limits(page)
    fill(page, {"Budget": "275", "60-month": "20"})
    stored = built(page, http)

    def assert_all_is_back():
        assert [json.loads(downloaded(page, "Download order"))] == stored["orders"]
        expect(box(page, "Budget")).to_have_value("275")
        expect(page.locator("#limits summary")).to_contain_text("60-month loans 20%")
        expect(page.locator("#source")).to_contain_text("60 LendingClub listings")

    reload(page)
    assert_all_is_back()

    box(page, "Budget").fill("50")
    choose(page, unseen_terms(5, kept=5))
    page.get_by_text("Stored portfolios").click()
    expect(rows(page, "Stored portfolios").first).to_contain_text("$275")
    rows(page, "Stored portfolios").first.get_by_role("button").click()
    expect(page.locator("#built")).to_contain_text("This portfolio was stored on")
    look(page, "reopened")
    assert_all_is_back()
    assert built(page, http)["orders"] == stored["orders"]  # ids too long for a float are still exact


def test_a_change_to_any_input_takes_the_order_away(form):
    def on_listings(change):
        go_to(form, "Listings")
        change()
        go_to(form, "Portfolio")

    for change in (
        lambda: form.get_by_label("Budget ($)").fill("300"),
        lambda: choose(form, NOTES, "notes.json", "Choose notes"),
        lambda: press(form, "Remove notes"),
        lambda: on_listings(lambda: form.get_by_role("combobox", name="Model").select_option("rf")),
        lambda: on_listings(lambda: form.get_by_role("slider").fill("0.5")),
        lambda: choose(form, listings(30)),
    ):
        build(form)
        expect(order_button(form)).to_be_visible()
        change()
        assert order_button(form).count() == 0
        expect(form.locator("#built")).to_contain_text("inputs have changed")


def test_a_reply_to_inputs_that_changed_meanwhile_is_never_shown(form, http):
    slow = hold(form, "**/v1/portfolio")
    press(form, "Build the portfolio")
    slow()
    form.get_by_label("Budget ($)").fill("300")
    body = {"listings": listings(), "budget": 1000, "frontier": True}
    slow().fulfill(json=http.post("/v1/portfolio", json=body).json())
    form.evaluate("fetch('healthz').then(response => response.text())")
    assert order_button(form).count() == 0


def test_once_a_bar_is_set_the_order_holds_only_listings_that_pass_it(page):
    try_example(page)
    page.get_by_role("slider").fill("1.5")
    settled(page)
    passing = {row["id"] for row in downloaded_csv(page) if row["verdict"] == "Passes"}
    go_to(page, "Portfolio")
    build(page)
    assert set() < {row["id"] for row in downloaded_csv(page)} <= passing


def test_a_number_that_could_be_misread_is_refused_at_its_box(form):
    for label, text, remedy in [
        ("one grade", "0.3", "write 30 for 30%"),
        ("one grade", "130", "from 0 to 100"),
        ("one state", "1,500", "from 0 to 100"),
        ("Most in one loan", "1.000", "5,000.00"),
        ("Most in one loan", "50,5", "5,000.00"),
        ("Budget", "1e3", "5,000.00"),
        ("Budget", "", "how much"),
    ]:
        box(form, label).fill(text)
        build(form)
        expect(form.get_by_role("alert")).to_contain_text(remedy)
        expect(box(form, label)).to_be_focused()
        box(form, label).fill("100")


def test_when_nothing_can_be_bought_it_says_why(form):
    form.get_by_label("Risk-free").fill("50")
    build(form)
    expect(form.locator("#built")).to_contain_text("$1,000 stays in cash")
    assert len(column(form, "Not bought", 2)) > 1
    assert order_button(form).count() == 0


def test_a_prosper_order_on_extrapolated_terms_has_a_file_for_each_body(page, http):
    release = unseen_terms(400, kept=0)
    choose(page, release)
    expect(figure(page, "Pass the bar")).to_have_text("0 of 400")
    go_to(page, "Portfolio")
    build(page)
    expect(page.locator("#built")).to_contain_text("Nothing to buy")
    page.get_by_label("Extrapolate").check()  # without leaving the view whose message names it
    settled(page)
    open_limits(page)
    fill(page, {"Budget": "3000", "Most in one loan": "25", "one grade": "60"})
    build(page)
    options = {"budget": 3000, "max_per_loan": 25, "limits": {"prosper_rating": 0.6}, "extrapolate": True}
    orders = http.post("/v1/portfolio", json={"listings": release, "frontier": True, **options}).json()[
        "orders"
    ]
    assert [json.loads(downloaded(page, f"Download order {part} of 2")) for part in (1, 2)] == orders
