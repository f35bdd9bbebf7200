"""After `add`, everything works for a new lender in its own currency, on every replica."""

import json
import tomllib

import pandas as pd
import pytest

from notepick import Client, Notepick
from notepick.errors import InputError
from tests.deployed import ROOT, problem
from tests.platforms import acme
from tests.servers import Server, wait_until

DEFINITION = "day_first = true\n" + acme.DEFINITION.replace(
    'status = "State"', 'status = "State"\noutstanding = "Owed"'
)
LISTINGS = acme.listings(150)


@pytest.fixture(scope="module")
def tape():
    return acme.tape(2500)


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tape):
    """A home in which Acme has been added and trained."""
    home = tmp_path_factory.mktemp("acme")
    with Notepick(home) as library:
        library.add_platform(DEFINITION)
        with pytest.raises(InputError, match="notepick train"):
            library.score(LISTINGS)
        return home, library.train(tape, promote=True).version


@pytest.fixture(scope="module")
def server(trained):
    with Server(trained[0]) as server:
        yield server


@pytest.fixture(scope="module")
def archive(server, trained):
    return server.http.get(f"/v1/models/{trained[1]}/bundle").content


@pytest.fixture
def client(server):
    with Client(server.url) as client:
        yield client


@pytest.fixture
def imported(notepick, archive, tmp_path):
    """The command, in another home that has only Acme's bundle."""
    (tmp_path / "acme.notepick").write_bytes(archive)
    (tmp_path / "listings.csv").write_bytes(acme.saved(LISTINGS))
    notepick("models", "import", "acme.notepick", "--promote")
    return notepick


def test_scores_follow_the_definition(client):
    scores = client.score(LISTINGS, explain=True)
    assert (scores.model.platform, [one.id for one in scores.results]) == ("acme", LISTINGS.Ref.tolist())
    assert not any("$" in reason.text for one in scores.results for reason in one.reasons)
    poorer = client.score(LISTINGS.assign(Income=LISTINGS.Income / 2)).to_frame()
    assert (poorer.default_probability >= scores.to_frame().default_probability - 1e-9).all()
    # Its labels were learnt from the tape, in which business loans are the riskiest.
    by_purpose = {
        p: client.score(LISTINGS.assign(Purpose=p)).to_frame().default_probability.mean()
        for p in ("business", "card")
    }
    assert by_purpose["business"] > by_purpose["card"]


def test_an_order_is_a_plain_list_in_ten_euro_notes(client):
    options = {"filters": {"Purpose": {"not_in": ["car"]}}, "limits": {"Band": 0.5}, "max_per_loan": 30}
    built = client.portfolio(LISTINGS, 305, paths=200, **options)
    assert (built.currency, built.invested, built.cash) == ("EUR", 300, 5)
    assert built.orders == [{"id": one.id, "amount": one.amount} for one in built.allocations]
    assert {one.amount for one in built.allocations} <= {10, 20, 30}
    assert max(built.mix.values()) <= 305 / 2
    assert "$" not in built.model_dump_json()
    assert client.stored_portfolio(built.id).orders == built.orders

    simulated = client.simulate(LISTINGS, built.allocations, paths=200, stress="recession")
    assert (simulated.currency, simulated.expected_return) == ("EUR", pytest.approx(built.expected_return))
    assert simulated.simulation.mean < built.simulation.mean
    again = client.portfolio(LISTINGS, 300, paths=200, max_per_loan=10, pending=built.orders)
    assert not {one.id for one in again.allocations} & {one.id for one in built.allocations}


def test_a_book_is_valued_and_counts_as_holdings(client):
    book = acme.tape(120, seed=3, first="2025-01", last="2026-03")
    account = client.account(book)
    assert account.currency == "EUR"
    assert account.totals.outstanding == pytest.approx(book.Owed.sum(), abs=0.5)
    assert account.totals.value == pytest.approx(account.totals.outstanding, rel=0.25)
    assert "$" not in account.model_dump_json()
    only_b = book[book.Band == "B"]
    built = client.portfolio(LISTINGS, 200, holdings=only_b, limits={"Band": 0.5}, paths=200)
    assert built.allocations
    assert "B" not in {one.grade for one in built.allocations}


def test_drift_notices_a_shift(client, trained):
    shifted = acme.listings(400, seed=5)
    client.score(shifted.assign(Income=shifted.Income / 3))
    report = client.drift(trained[1], listings=400)
    verdicts = {shift.field: shift.verdict for shift in report.fields}
    assert (verdicts["Income"], verdicts["Purpose"]) == ("major", "stable")


def test_a_bundle_brings_its_platform_to_the_commands(imported, client, tmp_path):
    here = json.loads(imported("score", "listings.csv", "--format", "json").out)["results"]
    assert [one["default_probability"] for one in here] == pytest.approx(
        client.score(LISTINGS).to_frame().default_probability.tolist()
    )
    assert len(imported("score", "listings.csv", "--format", "csv").out.splitlines()) == 1 + len(LISTINGS)
    assert "€10 notes" in imported("platforms", "list").out
    assert tomllib.loads(imported("platforms", "show", "acme").out)["note"] == 10
    (tmp_path / "book.csv").write_bytes(acme.saved(acme.tape(60, seed=3, first="2025-01", last="2026-03")))
    for command in (["portfolio", "listings.csv", "--budget", "€200"], ["account", "book.csv"]):
        printed = imported(*command)
        assert "€" in printed.out
        assert "$" not in printed.out + printed.err


def test_it_can_be_evaluated_and_back_tested(imported, tape, tmp_path):
    (tmp_path / "tape.csv").write_bytes(acme.saved(tape))
    (tmp_path / "newer.csv").write_bytes(acme.saved(acme.tape(1200, 2, "2023-01", "2023-03", "2029-06")))
    evaluation = json.loads(imported("evaluate", "newer.csv", "--format", "json").out)
    assert (evaluation["platform"], evaluation["loans"]) == ("acme", 1200)
    assert evaluation["versions"][0]["auc"] > 0.55
    tested = imported(
        "backtest", "tape.csv", "newer.csv", "--start", "2023-01", "--format", "json", "--report", "r.html"
    )
    returns = {one["strategy"]: one["annual_return"] for one in json.loads(tested.out)["overall"]}
    assert 0.03 < returns["equal_weight"] < returns["max_return"] < 0.2
    assert "$" not in tested.out + (tmp_path / "r.html").read_text("utf-8")


def test_a_new_definition_holds_at_once_unless_it_changes_what_a_version_learnt(imported, tmp_path):
    def add(old, new, status=0):
        (tmp_path / "acme.toml").write_text(DEFINITION.replace(old, new))
        return imported("platforms", "add", "acme.toml", status=status).err

    def portfolio():
        return json.loads(imported("portfolio", "listings.csv", "--budget", 90_000, "--format", "json").out)

    add("note = 10", "whole_loans = true")
    amounts = LISTINGS.set_index("Ref").Principal
    bought = {one["id"]: one["amount"] for one in portfolio()["orders"]}
    assert bought
    assert bought == amounts[list(bought)].to_dict()
    assert "'Inquiries'" in add('"Inquiries" = { risk = "rises" }', "", status=1)
    assert "currency" in add("EUR", "GBP", status=1)
    assert "Line 2, name: prosper is built in" in add('"acme"', '"prosper"', status=1)
    add('"Inquiries" =', '[filters]\n"Inquiries" =')
    assert portfolio()["invested"] > 0


def test_a_tape_needs_no_id_grade_or_features_and_may_have_any_terms(tape, tmp_path):
    definition = "\n".join(
        line
        for line in DEFINITION.partition("[features]")[0].splitlines()
        if not line.startswith(("grade", "id"))
    )
    months = tape.Months + tape.index % 23
    with Notepick(tmp_path) as library:
        library.add_platform(definition)
        library.train(tape.assign(Months=months), promote=True)
        listings = LISTINGS.assign(Months=36 + LISTINGS.index % 40)
        assert library.score(listings, platform="acme").to_frame().grade.isna().all()
        built = library.portfolio(listings, 500, paths=200, platform="acme")
        assert not library.portfolio(listings, 500, pending=built.orders, platform="acme").orders
    assert (built.invested, "ordered_by_row" in built.warning_codes) == (500, True)
    rows = [int(order["id"]) - 1 for order in built.orders]
    assert listings.Months[rows].tolist() == [one.term_months for one in built.allocations]
    assert len({one.term_months for one in built.allocations}) > 10


def test_replicas_share_definitions_and_only_an_admin_adds_them(tmp_path, database_url, archive, trained):
    with Server(tmp_path, database_url=database_url) as replica:
        key = replica.cli("keys", "create").stdout.strip()
        wait_until(
            lambda: replica.http.get("/v1/platforms", headers={"Authorization": f"Bearer {key}"}).is_success
        )
        problem(
            replica.http.post(
                "/v1/platforms", content=DEFINITION, headers={"Authorization": f"Bearer {key}"}
            ),
            403,
        )
        assert "Line 4" in problem(
            replica.http.post("/v1/platforms", content=DEFINITION.replace("10", "ten")), 422
        )
        problem(replica.http.get("/v1/platforms/acme"), 404)
        assert replica.http.post("/v1/platforms", content=DEFINITION).status_code == 201
        replica.http.post("/v1/models", content=archive).raise_for_status()
        replica.http.post(f"/v1/models/{trained[1]}/promote").raise_for_status()

        def mean_return():
            results = replica.http.post("/v1/score", content=acme.saved(LISTINGS)).json()["results"]
            return pd.DataFrame(results).expected_return.mean()

        before = mean_return()
        (tmp_path / "dearer.toml").write_text(
            DEFINITION.replace("of_payment", "of_payment = 0.01, of_balance")
        )
        replica.cli("platforms", "add", tmp_path / "dearer.toml")  # another process
        assert wait_until(lambda: before - mean_return()) == pytest.approx(0.01, abs=0.002)


def test_the_examples_are_what_their_generator_writes():
    assert (ROOT / "examples/acme_loans.csv").read_bytes() == acme.saved(acme.tape(2000))
    assert (ROOT / "examples/acme_listings.csv").read_bytes() == acme.saved(acme.listings())
