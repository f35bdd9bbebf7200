"""Keys, versions, drift, an added platform and `/docs`: below a prefix, behind a proxy with a password."""

import json
from datetime import date
from types import SimpleNamespace

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from notepick import Notepick
from notepick.bundle.archive import dumps, loads, named
from notepick.services.keys import create_key
from notepick.settings import Settings
from notepick.storage.database import open_database
from tests import madeup
from tests.deployed import RELEASE, active_version, other_version
from tests.platforms import acme
from tests.servers import Nginx, Server, wait_until
from tests.web.using import (
    both_sizes,
    box,
    build,
    choose,
    column,
    downloaded,
    figure,
    go_to,
    open_limits,
    press,
    rows,
    settled,
    try_example,
)


def without_svm():
    bundle = loads(other_version()[1])
    models, validations = (
        {name: one for name, one in part.items() if name != "svm"}
        for part in (bundle.models, bundle.validation.models)
    )
    report = madeup.with_fields(bundle.validation, models=validations)
    return dumps(named(replace(bundle, models=models, validation=report), date(2030, 2, 1)))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Ten LendingClub versions, of which the newest has no `svm`. `http` has an admin key."""
    home = tmp_path_factory.mktemp("site")
    proxy = Nginx(home)

    def new_key(role="score"):
        with open_database(Settings(home=home)) as database:
            return create_key(database, role, role)[1]

    admin = new_key("admin")
    with Server(home, allowed_hosts=proxy.host, require_keys=True) as server, proxy.serving(server):
        http = server.http
        http.headers["X-API-Key"] = admin
        starter = active_version(http)
        archives = [*(other_version(number)[1] for number in range(1, 9)), without_svm()]
        stored = [http.post("/v1/models", content=archive).json()["version"] for archive in archives]
        yield SimpleNamespace(
            url=proxy.url,
            home=home,
            http=http,
            admin=admin,
            new_key=new_key,
            starter=starter,
            stored=stored,
        )


def enter(page, key):
    box(page, "Key").fill(key)
    press(page, "Use this key")


@pytest.fixture
def page(visit, site):
    """With a scoring key that has sent nothing yet, and the starter active."""
    site.http.post(f"/v1/models/{site.starter}/promote").raise_for_status()
    page = visit(site, http_credentials=dict(zip(("username", "password"), Nginx.auth, strict=True)))
    enter(page, site.new_key())
    expect(page.get_by_role("dialog")).to_have_count(0)
    return page


@both_sizes
def test_a_mistyped_key_replaces_nothing_and_each_change_of_key_refreshes_the_page(page, site, look):
    try_example(page)
    press(page, "Key")
    enter(page, "mistyped")
    expect(page.get_by_role("dialog")).to_contain_text("Your earlier key is still in use")
    look(page, "key")
    press(page, "Cancel")
    go_to(page, "Portfolio")
    build(page)
    expect(page.get_by_role("button", name="Download order")).to_be_visible()

    go_to(page, "Listings")
    press(page, "Key")
    press(page, "Forget my key")
    expect(page.get_by_role("alert")).to_contain_text("needs a key")
    expect(page.locator("#scores")).to_be_empty()
    press(page, "Key")
    enter(page, site.admin)
    expect(figure(page, "Pass the bar")).to_be_visible()
    assert page.evaluate("localStorage.length + document.cookie.length") == 0


@both_sizes
def test_a_promotion_is_confirmed_by_name_with_its_warning_every_time(page, site, look):
    lacking, other, dialog = site.stored[-1], site.stored[-2], page.get_by_role("dialog")
    try_example(page)
    go_to(page, "Models")
    rows(page, "Versions").filter(has_text=lacking).get_by_role("button", name="Promote").click()
    expect(dialog.locator(".notice")).to_contain_text("svm")
    dialog.get_by_role("button", name="Promote").click()
    expect(dialog).to_contain_text(f"Promoting {lacking} needs an admin key")
    press(page, "Cancel")
    press(page, other)
    press(page, "Try again")
    expect(dialog.get_by_role("heading")).to_have_text(f"Promote {lacking}?")
    look(page, "promote")
    assert active_version(site.http) == site.starter
    dialog.get_by_role("button", name="Promote").click()
    enter(page, site.admin)

    expect(rows(page, "Versions").filter(has_text=lacking)).to_contain_text("Active")
    expect(rows(page, "Versions").filter(has_text=site.starter)).to_contain_text("Previous")
    assert active_version(site.http) == lacking
    go_to(page, "Listings")
    expect(page.locator("#source")).to_contain_text(lacking)
    expect(page.get_by_role("option", name="Support vector machine")).to_be_disabled()


def with_an_earlier_month(route):
    report = route.fetch().json()
    report["by_month"].insert(0, report["by_month"][0] | {"month": "2020-01", "default_probability": 0.13})
    route.fulfill(json=report)


@both_sizes
def test_drift_leads_with_the_direction_and_versions_show_no_figures_from_different_loans(page, site, look):
    drift = page.get_by_role("region", name="Are today's loans riskier?")
    try_example(page)
    go_to(page, "Models")
    expect(drift).to_contain_text("This key has sent no listings")
    expect(rows(page, "Versions").filter(has_text=site.starter)).to_contain_text(
        "Active"
    )  # the oldest of ten
    expect(page.get_by_role("table", name="Versions")).not_to_contain_text("AUC")

    go_to(page, "Listings")
    choose(page, sorted(madeup.listings(600)["loans"][100:], key=lambda listing: listing["intRate"])[-150:])
    page.route("**/drift", with_an_earlier_month)
    go_to(page, "Models")
    expect(drift.locator("svg")).to_contain_text("Jan 2020")
    expect(drift.locator(".lead")).to_contain_text("Riskier The 150 newest listings are riskier")
    expect(drift).to_contain_text("notepick evaluate")
    assert 0 < drift.locator(".moved li").count() <= 5
    expect(page.get_by_role("table", name="Drift")).to_be_hidden()
    look(page, "models")

    models = site.http.get(f"/v1/models/{site.starter}").json()["evidence"]["models"]
    assert sorted(column(page, "Models", 2)) == sorted(f"{one['auc']:.3f}" for one in models.values())
    page.get_by_label("Show the curves of").select_option("nb")
    dots = page.get_by_role("region", name="Calibration").locator("path.dots").get_attribute("d")
    assert dots.count("M") == len(models["nb"]["calibration"])


def test_the_version_shown_is_marked_and_follows_the_listings_until_one_is_chosen(page, site):
    marked = page.locator("#versions [aria-current]")
    try_example(page, "Prosper")
    go_to(page, "Models")
    expect(page.locator("#version h2").nth(1)).to_contain_text("Prosper")
    press(page, site.starter)
    settled(page)
    expect(marked).to_have_text(site.starter)
    expect(page.locator("#version h2").nth(1)).to_contain_text(site.starter)


@pytest.fixture(scope="module")
def acme_tape(site):
    """A lender in euros, added and trained while the server runs."""
    with Notepick(site.home) as library:
        library.add_platform(
            acme.DEFINITION.replace('issued = "Start"', 'issued = "Start"\noutstanding = "Owed"')
        )
        library.train(tape := acme.tape(1500), promote=True)
    wait_until(lambda: site.http.post("/v1/score", content=acme.saved(acme.listings(3))).is_success)
    return tape


@both_sizes
def test_an_added_platform_has_its_own_currency_grades_and_plain_order(page, acme_tape, look):
    choose(page, acme.saved(acme.listings()), "acme.csv")
    press(page, "Grade")
    assert column(page, "Listings", 7)[0] == "A+"
    go_to(page, "Portfolio")
    open_limits(page)
    expect(box(page, "one state")).to_be_hidden()
    box(page, "Budget (€)").fill("€ 125")
    page.get_by_label("Worst grade").select_option("B")
    build(page)
    expect(figure(page, "Invested")).to_have_text("€120")
    assert sum(bid["amount"] for bid in json.loads(downloaded(page, "Download order"))) == 120
    look(page, "euros")
    assert "$" not in page.locator("main").inner_text()
    press(page, "I placed it")
    build(page)
    expect(page.get_by_role("region", name="Your whole account")).to_contain_text("pending bids (€120)")

    go_to(page, "Account")
    choose(page, acme.saved(acme_tape.head(300)), "book.csv")
    expect(figure(page, "Value today")).to_contain_text("€")
    assert "$" not in page.locator("main").inner_text()


@both_sizes
def test_the_api_docs_build_a_portfolio_from_a_file(page, site):
    page.get_by_role("link", name="API").click()
    page.get_by_role("button", name="Authorize").click()
    page.locator(".auth-container", has_text="X-API-Key").get_by_role("textbox").fill(site.admin)
    page.keyboard.press("Enter")
    page.locator(".close-modal").click()
    operation = page.locator(".opblock-post", has=page.locator('[data-path="/v1/portfolio"]'))
    operation.locator(".opblock-summary-control").click()
    operation.get_by_role("button", name="Try it out").click()
    operation.get_by_label("Request content type").select_option("multipart/form-data")
    operation.locator('[data-property-name="listings"] [type=file]').set_input_files(RELEASE)
    with page.expect_response("**/v1/portfolio") as sent:
        operation.get_by_role("button", name="Execute").click()
    assert sent.value.url == f"{site.url}/v1/portfolio"
    assert json.loads(sent.value.body())["invested"] == 100
