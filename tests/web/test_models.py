from playwright.sync_api import expect

from tests import madeup
from tests.deployed import active_version, other_version
from tests.servers import Server, run_cli
from tests.web.using import build, choose, column, figure, go_to, press, rows, settled


def test_the_active_versions_evidence_and_drift_are_the_apis(page, http):
    choose(page, madeup.listings(300))
    go_to(page, "Models")
    expect(rows(page, "Drift").first).to_be_visible()
    version = active_version(http)
    models = http.get(f"/v1/models/{version}").json()["evidence"]["models"]
    assert sorted(column(page, "Models", 2)) == sorted(f"{one['auc']:.3f}" for one in models.values())
    assert (
        column(page, "Drift", 3)[0] == f"{http.get(f'/v1/models/{version}/drift').json()['score']['psi']:.3f}"
    )
    page.get_by_label("Show the curves of").select_option("nb")
    dots = page.get_by_role("region", name="Calibration").locator("path.dots").get_attribute("d")
    assert dots.count("M") == len(models["nb"]["calibration"])


def test_the_version_shown_is_marked_and_follows_the_listings_until_one_is_chosen(page, http):
    marked, lendingclub = page.locator("#versions [aria-current]"), active_version(http)
    go_to(page, "Models")
    expect(marked).to_have_text(lendingclub)
    go_to(page, "Listings")
    choose(page, madeup.listings(5, platform="prosper"))
    go_to(page, "Models")
    expect(page.locator("#version h2").first).to_contain_text("Prosper")
    press(page, lendingclub)
    expect(marked).to_have_text(lendingclub)
    expect(page.locator("#version h2").first).to_contain_text(lendingclub)


def test_with_keys_on_a_scoring_key_builds_and_only_an_admin_key_promotes(visit, tmp_path):
    def enter(key):
        page.get_by_role("textbox", name="Key").fill(key)
        press(page, "Use this key")

    scoring, admin = (
        run_cli(tmp_path, "keys", "create", "--role", r).stdout.strip() for r in ("score", "admin")
    )
    version, archive = other_version()
    with Server(tmp_path, require_keys=True) as server:
        server.http.headers["Authorization"] = f"Bearer {admin}"
        server.http.post("/v1/models", content=archive).raise_for_status()
        page = visit(server)
        press(page, "Try the example")
        enter("wrong")
        expect(page.get_by_role("dialog")).to_contain_text("refused")
        enter(scoring)
        expect(figure(page, "Expected to be repaid")).to_be_visible()
        go_to(page, "Portfolio")
        build(page)
        expect(page.get_by_role("button", name="Download order")).to_be_visible()

        go_to(page, "Models")
        row = rows(page, "Versions").filter(has_text=version)
        for answer in ("Cancel", "Promote"):
            row.get_by_role("button", name="Promote").click()
            page.get_by_role("dialog").get_by_role("button", name=answer).click()
        expect(page.get_by_role("dialog")).to_contain_text("admin key")
        assert active_version(server.http) != version
        enter(admin)
        expect(row).to_contain_text("Active")
        assert active_version(server.http) == version

        go_to(page, "Portfolio")
        expect(page.locator("#built")).to_contain_text("inputs have changed")
        go_to(page, "Listings")
        settled(page)
        expect(page.get_by_text(f"version {version}, trained").locator("visible=true")).to_be_visible()
        assert page.evaluate("localStorage.length + document.cookie.length") == 0
