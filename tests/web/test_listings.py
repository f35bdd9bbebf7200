import json
import statistics

import pytest
from playwright.sync_api import expect

from tests import madeup
from tests.deployed import RELEASE, listings
from tests.web.using import (
    choose,
    column,
    downloaded_csv,
    figure,
    hold,
    percent,
    press,
    rows,
    settled,
    try_example,
)


def scored(http, **options):
    return http.post("/v1/score", params=options, content=RELEASE.read_bytes()).json()


def assert_shows(page, response):
    settled(page)
    passing = [row for row in response["results"] if row["recommend"]]
    expect(figure(page, "Pass the bar")).to_have_text(f"{len(passing)} of {len(response['results'])}")
    expect(figure(page, "Expected to be repaid")).to_have_text(percent(response["expected_precision"]))
    median = statistics.median_low(row["expected_return"] for row in passing)
    expect(figure(page, "Expected return")).to_have_text(percent(median))


def test_one_click_shows_the_apis_scores_passing_and_best_first_with_reasons(page, http):
    try_example(page)
    response = scored(http, explain=True)
    assert_shows(page, response)
    best = sorted(response["results"], key=lambda row: (not row["recommend"], -row["expected_return"]))[:15]
    assert column(page, "Listings", 1) == [row["id"] for row in best]
    assert column(page, "Listings", 4) == [percent(row["default_probability"]) for row in best]
    for text, row in zip(column(page, "Listings", 8), best, strict=True):
        supporting = [one["text"] for one in row["reasons"] if (one["effect"] < 0) == row["recommend"]]
        assert text == supporting[0] if supporting else "the bar" in text
    saved = [float(row["default_probability"]) for row in downloaded_csv(page)]
    assert saved == [row["default_probability"] for row in response["results"]]


def test_listings_that_fail_only_for_their_term_say_so(page, http):
    release = madeup.listings(200, platform="prosper")
    strict, loose = (
        sum(
            row["recommend"]
            for row in http.post(f"/v1/score?extrapolate={flag}", json=release).json()["results"]
        )
        for flag in ("false", "true")
    )
    choose(page, release)
    expect(page.locator("#source")).to_contain_text("200 Prosper listings")
    expect(page.locator("#scores .notice")).to_contain_text(f"{loose - strict} listings would pass but for")
    page.get_by_label("Extrapolate").check()
    expect(figure(page, "Pass the bar")).to_have_text(f"{loose} of 200")
    expect(page.locator("#scores")).not_to_contain_text("would pass but for")


def test_the_plot_puts_passing_loans_left_of_the_bar(page, http):
    try_example(page)
    dots = page.locator("#scores path.dots.main").get_attribute("d").split("M")[1:]
    bar = float(page.locator("#scores path.dashed").get_attribute("d")[1:].split(",")[0])
    assert len(dots) == sum(row["recommend"] for row in scored(http)["results"])
    assert max(float(dot.split(",")[0]) for dot in dots) <= bar


def test_the_model_the_slider_and_a_typed_precision_each_give_the_apis_answer(page, http):
    try_example(page)
    page.get_by_role("slider").fill("0.7")
    assert_shows(page, scored(http, beta=0.7))
    page.get_by_role("combobox", name="Model").select_option("mlr")
    assert_shows(page, scored(http, beta=0.7, model="mlr"))
    page.get_by_label("Set the bar by").select_option("precision")
    page.get_by_role("textbox", name="Precision").fill("90,5 %")
    assert_shows(page, scored(http, precision=0.905, model="mlr"))
    page.get_by_role("slider").press("End")
    settled(page)
    expect(figure(page, "Pass the bar")).to_be_visible()  # the slider ends at what the model can promise

    page.get_by_role("textbox", name="Precision").fill("99.999")
    expect(page.get_by_role("alert")).to_contain_text("cannot promise")
    expect(page.locator("#scores")).to_be_empty()


def test_a_late_reply_never_replaces_a_newer_one(page, http):
    try_example(page)
    slow = hold(page, "**/v1/score?*beta=0.1")
    page.get_by_role("slider").fill("0.1")
    slow()
    page.get_by_role("slider").fill("1.5")
    assert_shows(page, scored(http, beta=1.5))
    slow().fulfill(json=scored(http, beta=0.1))
    page.evaluate("fetch('healthz').then(response => response.text())")
    assert_shows(page, scored(http, beta=1.5))


def test_pasted_and_dropped_listings_are_scored(page):
    press(page, "Paste JSON")
    page.get_by_role("textbox").fill(json.dumps(listings(3)))
    press(page, "Score them")
    expect(rows(page, "Listings")).to_have_count(3)
    files = page.evaluate_handle(
        "text => { const d = new DataTransfer(); d.items.add(new File([text], 'a.csv')); return d }",
        madeup.to_csv(listings(5)).decode(),
    )
    page.dispatch_event("footer", "drop", {"dataTransfer": files})
    expect(rows(page, "Listings")).to_have_count(5)


def test_grades_sort_in_the_platforms_order(page):
    choose(page, madeup.listings(200, platform="prosper"))
    press(page, "Grade")
    assert column(page, "Listings", 7)[0] == "AA"


def test_row_errors_and_warnings_are_shown_and_text_stays_text(page, http):
    markup, formula = "<img src=x onerror=alert(1)>", '=HYPERLINK("a","b")'
    release = listings(3)
    release[0] |= {"id": formula, "addrState": markup}
    release[1] |= {"intRate": markup}
    results = http.post("/v1/score", json=release).json()["results"]
    choose(page, release, name=markup)
    expect(page.locator("#scores .notice")).to_contain_text("1 listing could not be scored")
    expect(rows(page, "Listings").last).to_contain_text(results[1]["error"]["message"])
    press(page, formula)
    expect(page.locator(".detail")).to_contain_text(results[0]["warnings"][0])
    expect(page.locator("#source-name")).to_have_text(markup)
    expect(page.locator("main img")).to_have_count(0)
    assert downloaded_csv(page)[0]["id"] == f"'{formula}"


@pytest.mark.parametrize("content", [b"name,age\nAnn,3\n", b'{"loans": [{"id": 1,'])
def test_an_unreadable_file_replaces_the_old_scores_with_the_servers_message(page, http, content):
    try_example(page)
    choose(page, content)
    detail = http.post("/v1/score", content=content).json()["detail"]
    expect(page.get_by_role("alert")).to_have_text(detail.replace("`", ""))
    expect(page.locator("#scores")).to_be_empty()


def test_an_empty_release_says_so(page):
    choose(page, [])
    expect(page.locator("#scores")).to_contain_text("holds no listings")


def test_a_lost_connection_says_what_to_do_and_can_be_tried_again(page):
    page.context.set_offline(True)
    try_example(page)
    expect(page.get_by_role("alert")).to_contain_text("notepick serve")
    page.context.set_offline(False)
    press(page, "Try again")
    expect(figure(page, "Pass the bar")).to_be_visible()


def test_5000_listings_make_a_small_document_and_reasons_are_fetched_once_on_demand(page):
    urls = []
    page.on("request", lambda request: "explain" in request.url and urls.append(request.url))
    choose(page, madeup.listings(5000))
    expect(figure(page, "Pass the bar")).to_contain_text("of 5,000")
    assert page.locator("*").count() < 1000
    assert not urls
    rows(page, "Listings").first.get_by_role("button").click()
    expect(page.locator(".detail li").first).to_contain_text("the risk")
    page.get_by_role("slider").fill("1")
    settled(page)
    press(page, "Next")
    expect(rows(page, "Listings").first).to_contain_text("the risk")
    assert len(urls) == 1
