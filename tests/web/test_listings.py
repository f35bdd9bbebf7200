import io
import json
import re
import statistics
import zipfile

from playwright.sync_api import expect

from tests import madeup
from tests.deployed import RELEASE, listings
from tests.web.using import (
    both_sizes,
    box,
    choose,
    column,
    downloaded_csv,
    drop,
    figure,
    hold,
    paste,
    percent,
    press,
    reload,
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


@both_sizes
def test_the_table_is_the_apis_best_first_and_downloads_as_it_is_shown(page, http, look):
    look(page, "welcome")
    try_example(page)
    response = scored(http, explain=True)
    assert_shows(page, response)
    expect(figure(page, "Pass the bar")).to_be_in_viewport()
    expect(page.locator(".figures:visible")).to_contain_text("low risk, not best buy")
    best = sorted(response["results"], key=lambda row: (not row["recommend"], -row["expected_return"]))
    first_page = [row["id"] for row in best[:15]]
    assert column(page, "Listings", 1) == first_page
    assert column(page, "Listings", 4) == [percent(row["default_probability"]) for row in best[:15]]
    reasons = column(page, "Listings", 8)
    for text, row in zip(reasons, best, strict=False):
        supporting = [one["text"] for one in row["reasons"] if (one["effect"] < 0) == row["recommend"]]
        assert text == supporting[0] if supporting else "the bar" in text

    press(page, "Interest rate")
    assert column(page, "Listings", 1) != first_page
    press(page, "Verdict")
    assert column(page, "Listings", 1) == first_page
    press(page, first_page[0])
    look(page, "listings")

    page.get_by_label("Show", exact=True).select_option("Passing")
    saved, passing = downloaded_csv(page), [row for row in best if row["recommend"]]
    assert 0 < len(passing) < len(best)
    assert [(row["id"], float(row["default_probability"])) for row in saved] == [
        (row["id"], row["default_probability"]) for row in passing
    ]
    assert saved[0]["reason"] == reasons[0]
    assert (saved[0]["model"], saved[0]["version"]) == ("blend", response["model"]["version"])
    assert float(saved[0]["threshold"]) == response["policy"]["threshold"]


@both_sizes
def test_a_closed_listing_never_passes(page, look):
    open_listing = min(
        madeup.listings(40, platform="prosper")["result"], key=lambda row: row["borrower_rate"]
    )
    open_listing |= {"listing_term": 36}
    paste(page, [open_listing, open_listing | {"listing_number": 7, "biddable": False, "listing_status": 6}])
    page.get_by_label("Extrapolate").check()
    page.get_by_role("slider").fill("0.5")
    settled(page)
    expect(rows(page, "Listings").first).to_contain_text("Passes")
    expect(rows(page, "Listings").last.locator(".badge")).to_have_text("Closed to bids")
    expect(figure(page, "Pass the bar")).to_have_text("1 of 2")
    look(page, "closed")


@both_sizes
def test_a_precision_out_of_reach_gives_the_best_in_percent_which_the_box_takes(page, look):
    try_example(page)
    page.get_by_label("Set the bar by").select_option("precision")
    box(page, "Precision").fill("99.9")
    expect(page.get_by_role("alert")).to_contain_text("99.9%")
    expect(page.locator("#scores")).to_be_empty()
    look(page, "precision")
    best = re.findall(r"[\d.]+%", page.get_by_role("alert").inner_text())[-1]
    box(page, "Precision").fill(best)
    expect(figure(page, "Pass the bar")).to_be_visible()
    passing = figure(page, "Pass the bar").inner_text()

    reload(page)
    expect(box(page, "Precision")).to_have_value(best)
    expect(figure(page, "Pass the bar")).to_have_text(passing)


def test_a_return_that_rounds_to_zero_has_no_sign(page):
    show = "async () => (await import('./static/lib/format.js')).percent(-0.0004)"
    assert page.evaluate(show) == "0.0%"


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
    paste(page, listings(3))
    expect(rows(page, "Listings")).to_have_count(3)
    drop(page, "footer", madeup.to_csv(listings(5)), "a.csv")
    expect(rows(page, "Listings")).to_have_count(5)
    press(page, "Remove")
    reload(page)
    expect(page.get_by_role("heading", name="Which loans")).to_be_visible()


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
    expect(page.locator("#source .name")).to_have_text(markup)
    expect(page.locator("main img")).to_have_count(0)
    assert f"'{formula}" in [row["id"] for row in downloaded_csv(page)]


def word_document():
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name in ("[Content_Types].xml", "_rels/.rels", "word/document.xml"):
            archive.writestr(name, "<xml/>")
    return packed.getvalue()


@both_sizes
def test_a_file_without_listings_is_named_for_what_it_is(page, look):
    whole = json.dumps(madeup.listings(4), indent=1).encode()
    for content, words in [
        (whole[: len(whole) // 2], "cut off"),
        (b"{}", "empty"),
        ({"errors": [{"field": None, "code": "unauthorized", "message": "Bad key"}]}, "error"),
        (b"", "empty"),
        (madeup.to_csv(listings(1)).splitlines()[0], "no listings|header|column names"),
        (word_document(), "Word"),
    ]:
        choose(page, content)
        message = page.locator("#score-status .notice, #scores .notice")
        expect(message).to_contain_text(re.compile(words))
        expect(message).to_be_in_viewport()
        assert not re.search("payload|curl|--data|NaN|is missing|loanAmount|Unpack", message.inner_text())
    look(page, "wrong-file")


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


def test_many_listings_make_a_small_document_and_reasons_are_fetched_once_on_demand(page):
    urls = []
    page.on("request", lambda request: "explain" in request.url and urls.append(request.url))
    choose(page, madeup.listings(1200))
    expect(figure(page, "Pass the bar")).to_contain_text("of 1,200")
    assert page.locator("*").count() < 1000
    assert not urls
    rows(page, "Listings").first.get_by_role("button").click()
    expect(page.locator(".detail")).to_contain_text("Volatility of this loan")
    page.get_by_role("slider").fill("1")
    settled(page)
    press(page, "Next")
    expect(rows(page, "Listings").first).to_contain_text(re.compile("the risk|the bar"))
    assert len(urls) == 1
