from playwright.sync_api import expect

from tests import madeup
from tests.web.using import (
    about,
    both_sizes,
    box,
    choose,
    column,
    downloaded_csv,
    figure,
    go_to,
    percent,
    press,
    reload,
    rows,
    settled,
)


@both_sizes
def test_an_account_is_the_apis_and_comes_back_after_a_reload_or_from_the_store(page, http, look):
    go_to(page, "Account")
    look(page, "account-welcome")
    notes = madeup.notes(400)
    choose(page, notes, "notes.json")
    account = http.post("/v1/account", json=notes).json()
    totals, (late,) = account["totals"], (one for one in account["by_status"] if one["name"] == "late")
    expect(figure(page, "Value today")).to_have_text(about(totals["value"]))
    expect(figure(page, "Value today")).to_be_in_viewport()
    expect(figure(page, "Return so far")).to_have_text(percent(totals["realised_return"]))
    expect(figure(page, "Late notes")).to_have_text(str(late["notes"]))
    defaults, cash = (page.get_by_role("region", name=name) for name in ("Defaults against", "Coming cash"))
    expect(defaults).to_contain_text(account["defaults"]["message"])
    expect(cash).to_contain_text(about(totals["expected_cash"]))
    assert column(page, "Notes worth a look", 1) == [note["id"] for note in account["watchlist"][:8]]
    page.get_by_label("Group by").select_option("by_grade")
    # A browser rounds a half up, where Python rounds it to even.
    values = [f"${int(group['value'] + 0.5):,}" for group in account["by_grade"]]
    assert column(page, "Breakdown", 4) == values
    look(page, "account")
    page.get_by_text("Every note (400)").click()
    assert [float(row["value"]) for row in downloaded_csv(page)] == [one["value"] for one in account["notes"]]

    box(page, "Discount rate").fill("12")
    page.get_by_role("combobox", name="Stress").select_option("2")
    box(page, "Discount rate").blur()
    settled(page)
    stressed = http.post("/v1/account?stress=2&discount_rate=0.12", json=notes).json()
    expect(cash).to_contain_text(about(stressed["stress"]["value"]))
    reload(page)
    expect(figure(page, "Value today")).to_have_text(about(stressed["totals"]["value"]))
    expect(box(page, "Discount rate")).to_have_value("12")

    press(page, "Remove")
    expect(page.locator("#valued")).to_be_empty()
    page.get_by_text("Stored valuations").click()
    rows(page, "Stored valuations").first.get_by_role("button").click()
    expect(page.locator("#valued")).to_contain_text("This valuation was stored on")
    expect(figure(page, "Value today")).to_have_text(about(stressed["totals"]["value"]))


@both_sizes
def test_notes_given_as_listings_become_the_account(page, look):
    choose(page, madeup.notes(30, platform="prosper"), "notes.json")
    expect(page.locator("#source-notice")).to_contain_text("notes.json holds notes that you own")
    expect(page.locator("#source-notice")).to_be_in_viewport()
    look(page, "notes-as-listings")
    page.get_by_role("link", name="See what they are worth").click()
    expect(page.locator("#owned")).to_contain_text("30 Prosper notes")


def test_the_example_account_is_valued_and_listings_are_refused(page, look):
    go_to(page, "Account")
    press(page, "Try an example account")
    expect(figure(page, "Value today")).to_be_visible()
    look(page, "account-example")
    choose(page, madeup.listings(3))
    expect(page.get_by_role("alert")).to_contain_text("listings")
    expect(page.locator("#valued")).to_be_empty()
