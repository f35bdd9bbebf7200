"""`platforms init` guesses a tape's definition, and the leak test keeps outcomes out of the features."""

import tomllib

import numpy as np
import pytest

from notepick.drafting import draft_definition
from notepick.drafting.roles import status_of
from notepick.errors import InputError
from notepick.ingest import parse_value, read_history
from notepick.platforms import added_platform
from notepick.training.leakage import refuse_leaks
from tests.platforms import acme


@pytest.fixture(scope="module")
def tape():
    return acme.tape(2500, as_of="2024-06")


def left_out(draft):
    lines = draft.partition("# Left out:\n")[2].splitlines()
    return {name.strip('# "'): reason for name, _, reason in (line.partition(": ") for line in lines)}


def test_the_draft_reads_a_tape_as_a_written_definition_does(tape, tmp_path):
    (path := tmp_path / "tape.csv").write_bytes(b"Loan book\n\n" + acme.saved(tape))
    draft = draft_definition(path, "acme")
    drafted, written = (read_history([path], added_platform(text)) for text in (draft, acme.DEFINITION))
    for name in ("issued", "status", "end_age", "received", "recovered"):
        np.testing.assert_equal(getattr(drafted, name), getattr(written, name))
    for role in ("amount", "term", "rate", "grade"):
        np.testing.assert_equal(drafted.loans.role(role), written.loans.role(role))
    assert list(tomllib.loads(draft)["features"]) == ["Income", "Purpose", "Inquiries"]
    assert left_out(draft)["Age"].startswith("protected")
    assert left_out(draft)["Score now"].startswith("an outcome")


def test_columns_whose_names_say_nothing_are_known_by_their_values(tape):
    frame = tape.drop(columns="Age").assign(Person=np.resize(["M", "F", "F"], len(tape)))
    names = {name: f"c{index}" for index, name in enumerate(frame)}
    draft = draft_definition(frame.rename(columns=names), "acme")
    platform = added_platform(draft)
    assert platform.required == (names["Principal"], names["Months"], names["Coupon"])
    assert tomllib.loads(draft)["columns"]["total_paid"] == names["Paid"]
    assert left_out(draft).keys() == {names[name] for name in ("Recovered", "Owed", "Score now", "Person")}


@pytest.mark.parametrize(
    ("change", "says"),
    [
        (lambda t: t.assign(Instalment=(t.Principal * t.Coupon / 1200).round(2)), "interest-only"),
        (lambda t: t.rename(columns={"Months": "Term weeks"}), "day or week"),
        (lambda t: t.assign(State=t.State.where(t.index % 20 > 0, "Bought back")), "buyback guarantee"),
        (lambda t: t.assign(**{"Repayment type": "Bullet"}), "equal monthly instalments"),
        (lambda t: t.drop(columns=["Start", "Last paid"]), "columns.issued: This is missing"),
    ],
)
def test_a_draft_of_what_cannot_be_modelled_is_refused(tape, change, says):
    with pytest.raises(InputError, match=says):
        added_platform(draft_definition(change(tape.head(300)), "acme"))


@pytest.mark.parametrize(
    ("label", "status"),
    {
        "Non-performing": "defaulted",
        "Performing": "current",
        "Paid up to date": "current",
        "Redeemed": "repaid",
        "In collections": "late",
        "No default": "",
        "Inactive": "",
        "Repaid late": "",
        "Partially settled": "",
    }.items(),
)
def test_a_status_is_not_taken_for_its_opposite(label, status):
    assert status_of(label) == status


def kronor(sums):
    return sums.map(lambda amount: f"{amount:,.2f} kr".replace(",", "\xa0").replace(".", ","))


def test_a_nordic_tape_is_drafted_whole(tape):
    frame = tape.head(600).assign(
        Kön=np.resize(["Man", "Kvinna"], 600), Title=np.resize(["Mr", "Mrs", "Ms"], 600), Buyback="Nej"
    )
    sums = {name: kronor(frame[name]) for name in ("Principal", "Income", "Paid", "Recovered")}
    draft = draft_definition(local := frame.assign(**sums).rename(columns={"Age": "Ålder"}), "acme")
    platform = added_platform(draft)
    loans = read_history([local], platform).loans
    assert platform.currency == "SEK"
    assert loans["Income"].tolist() == frame.Income.tolist()
    assert loans.role("amount").tolist() == frame.Principal.tolist()
    assert all(left_out(draft)[name].startswith("protected") for name in ("Kön", "Ålder", "Title"))


@pytest.mark.parametrize(
    "written",
    [
        lambda months: months // 12,
        lambda months: (months // 12).astype(str) + " years",
        lambda months: 30 * months,
        lambda months: (months * 365.25 / 12).astype(int) + months.index % 2,
    ],
)
def test_terms_in_years_or_days_become_months(tape, written):
    frame = tape.head(300)
    rate = frame.Coupon / 1200
    other = frame.assign(
        Term=written(frame.Months), Instalment=frame.Principal * rate / (1 - (1 + rate) ** -frame.Months)
    ).drop(columns="Months")
    platform = added_platform(draft_definition(other, "acme"))
    assert read_history([other], platform).loans.term_months.tolist() == frame.Months.tolist()
    assert parse_value(platform.field("Term"), 36) == 36  # as in a filter


def test_loans_in_another_currency_are_refused(tape):
    frame = tape.head(300).assign(Currency=np.resize(["SEK", "SEK", "NOK"], 300))
    history = read_history([frame], added_platform(draft_definition(frame, "acme")))
    assert (history.loans.layout.currency, history.sources[0].left_out) == ("SEK", {"unusable Currency": 100})


def test_a_tapes_text_stays_text_in_the_draft(tape):
    name = 'Job "x"\n[fee]\x7f'
    frame = tape.head(300).assign(**{name: np.resize(["a\nnote = 1", 'b" #', "ä\\"], 300)})
    definition = tomllib.loads(draft_definition(frame, "acme"))
    assert definition["features"][name] == {"kind": "category"}


def with_feature(frame, line):
    return read_history([frame], added_platform(acme.DEFINITION + line))


@pytest.mark.parametrize(
    ("settings", "make"),
    [
        ("", lambda t: t["Score now"]),
        ("", lambda t: t.Paid),
        ("", lambda t: t.Owed),
        ("", lambda t: t.Income.where(t.State != "Written off")),
        ('kind = "flag"', lambda t: (t.State == "Written off") & (t.index % 6 == 0)),
        ('kind = "text"', lambda t: np.where(t.State == "Written off", "sent to an agency", "fine")),
    ],
)
def test_training_refuses_and_names_a_leak(tape, settings, make):
    with pytest.raises(InputError, match=r"^Extra predicts the outcome implausibly well") as refusal:
        refuse_leaks(with_feature(tape.assign(Extra=make(tape)), f'"Extra" = {{ {settings} }}'))
    assert refusal.value.code == "leaked_feature"


def test_honest_and_trusted_features_pass(tape, history):
    refuse_leaks(history)
    refuse_leaks(with_feature(tape, '"Score now" = { trusted = true }'))
    # Only old loans have had time to default, so a column that only they have seems to predict it.
    old = tape.Start.str[-4:] < "2020"
    refuse_leaks(
        with_feature(tape[old | (tape.State == "Live")].assign(Extra=tape.Income.where(old)), '"Extra" = {}')
    )


def test_no_real_history_is_taken_for_a_leak(real_data):
    patterns = ("lendingclub/history/*", "lendingclub/finished/*", "prosper/*.csv*", "bondora/*")
    for path in (path for pattern in patterns for path in real_data.glob(pattern)):
        refuse_leaks(read_history([path]))


def test_a_balance_is_not_taken_for_the_id(tape):
    balance = np.random.default_rng(0).choice(np.arange(100_000, 999_999), 300, replace=False)
    draft = draft_definition(tape.head(300).drop(columns="Ref").assign(c1=balance), "acme")
    assert "id" not in tomllib.loads(draft)["columns"]
