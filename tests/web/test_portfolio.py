import json

import pytest
from playwright.sync_api import expect

from tests import madeup
from tests.deployed import ROOT, listings
from tests.web.using import (
    build,
    choose,
    column,
    downloaded,
    downloaded_csv,
    figure,
    go_to,
    hold,
    percent,
    press,
    settled,
    try_example,
)

NOTES = ROOT / "examples/lendingclub_notes.json"


@pytest.fixture
def form(page):
    try_example(page)
    go_to(page, "Portfolio")
    page.get_by_text("Limits, grades and holdings").click()
    return page


def order_button(page):
    return page.get_by_role("button", name="Download order")


def test_the_order_and_figures_are_the_apis_for_what_was_typed(form, http):
    typed = {
        "Budget": "$1,200",
        "one loan": "50",
        "one state": "14.3",
        "60-month": "30%",
        "Risk-free": "0.5%",
    }
    for label, text in typed.items():
        form.get_by_role("textbox", name=label).fill(text)
    form.get_by_label("Worst grade").select_option("D")
    form.get_by_label("Notes that you hold").set_input_files(NOTES)
    with form.expect_response("**/v1/portfolio") as sent:
        build(form)

    options = {
        "budget": 1200,
        "max_per_loan": 50,
        "risk_free_rate": 0.005,
        "limits": {"addr_state": 0.143, "term": {"60": 0.3}},
        "filters": {"grade": {"max": "D"}},
        "frontier": True,
    }
    body = {"listings": listings(), "holdings": json.loads(NOTES.read_text())}
    response = http.post("/v1/portfolio", json=body | options).json()
    assert (
        http.get(f"/v1/portfolios/{sent.value.headers['x-request-id']}").json()["options"]
        == response["options"]
    )
    assert [json.loads(downloaded(form, "Download order"))] == response["orders"]
    assert sum(float(row["amount"]) for row in downloaded_csv(form)) == response["invested"]
    expect(figure(form, "Expected return")).to_have_text(percent(response["expected_return"]))
    expect(form.locator("#built .notice")).to_contain_text("of holdings have no addr_state")
    expect(form.locator("#built svg")).to_have_count(4)

    stress = {"allocations": response["allocations"], "risk_free_rate": 0.005, "stress": 2}
    stressed = http.post("/v1/simulate", json={"listings": listings(), **stress}).json()
    means = [percent(one["simulation"]["mean"]) for one in (response, response["equal_weight"], stressed)]
    assert column(form, "Simulated returns", 2) == means


def test_a_change_to_any_input_takes_the_order_away(form):
    def on_listings(change):
        go_to(form, "Listings")
        change()
        go_to(form, "Portfolio")

    for change in (
        lambda: form.get_by_label("Budget ($)").fill("300"),
        lambda: form.get_by_label("Notes that you hold").set_input_files(NOTES),
        lambda: press(form, "Remove holdings"),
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
    passing = {row["id"] for row in downloaded_csv(page) if row["recommend"] == "true"}
    go_to(page, "Portfolio")
    build(page)
    assert set() < {row["id"] for row in downloaded_csv(page)} <= passing


def test_a_number_that_could_be_misread_is_refused_at_its_box(form):
    for label, text, remedy in [
        ("one grade", "0.3", "write 30 for 30%"),
        ("one grade", "130", "from 0 to 100"),
        ("one state", "1,500", "from 0 to 100"),
        ("one loan", "1.000", "5,000.00"),
        ("one loan", "50,5", "5,000.00"),
        ("Budget", "1e3", "5,000.00"),
        ("Budget", "", "how much"),
    ]:
        box = form.get_by_role("textbox", name=label)
        box.fill(text)
        build(form)
        expect(form.get_by_role("alert")).to_contain_text(remedy)
        expect(box).to_be_focused()
        box.fill("100")


def test_when_nothing_can_be_bought_it_says_why(form):
    form.get_by_label("Risk-free").fill("50")
    build(form)
    expect(form.locator("#built")).to_contain_text("$1,000 stays in cash")
    assert len(column(form, "Not bought", 2)) > 1
    assert order_button(form).count() == 0


def test_an_id_too_long_for_a_float_is_ordered_exactly(page):
    release = [row | {"id": 2**60 + 1 + 2 * place} for place, row in enumerate(listings())]
    choose(page, release)
    go_to(page, "Portfolio")
    build(page)
    ordered = {order["loanId"] for order in json.loads(downloaded(page, "Download order"))["orders"]}
    assert ordered == {int(row["id"]) for row in downloaded_csv(page)}


def test_a_prosper_order_on_extrapolated_terms_has_a_file_for_each_body(page, http):
    release = madeup.listings(400, platform="prosper")
    for listing in release["result"]:
        listing["listing_term"] = 37  # which no history has
    choose(page, release)
    expect(figure(page, "Pass the bar")).to_have_text("0 of 400")
    go_to(page, "Portfolio")
    build(page)
    expect(page.locator("#built")).to_contain_text("Nothing to buy")
    page.get_by_label("Extrapolate").check()  # without leaving the view whose message names it
    settled(page)
    page.get_by_text("Limits, grades and holdings").click()
    for label, text in {"Budget": "3000", "one loan": "25", "one grade": "60"}.items():
        page.get_by_role("textbox", name=label).fill(text)
    build(page)
    options = {"budget": 3000, "max_per_loan": 25, "limits": {"prosper_rating": 0.6}, "extrapolate": True}
    orders = http.post("/v1/portfolio", json={"listings": release, "frontier": True, **options}).json()[
        "orders"
    ]
    assert [json.loads(downloaded(page, f"Download order {part} of 2")) for part in (1, 2)] == orders
