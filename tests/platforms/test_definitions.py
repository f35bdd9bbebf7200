"""A definition is checked with errors that name the line, and reads a tape as it says."""

import numpy as np
import pandas as pd
import pytest

from notepick.errors import InputError
from notepick.ingest import read_history, read_holdings, read_listings
from notepick.loans.columns import NEVER
from notepick.loans.history import DEFAULTED, REPAID
from notepick.loans.holdings import LATE
from notepick.money import format_money
from notepick.platforms import PLATFORMS, added_platform, builtin_definition
from notepick.platforms.loading import read_definition, with_labels
from tests import madeup
from tests.deployed import ROOT
from tests.platforms import acme

RATE = 'rate = { column = "Coupon", unit = "percent" }'
INCOME = '"Income" = { kind = "number", risk = "falls" }'
STATUSES = acme.DEFINITION[acme.DEFINITION.index("[statuses]") : acme.DEFINITION.index("[features]")]


def edited(*changes):
    text = acme.DEFINITION
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


def history(frame, *changes):
    return read_history([frame], added_platform(edited(*changes)))


def listings(frame, *changes):
    return read_listings(acme.saved(frame), added_platform(edited(*changes)))


@pytest.fixture(scope="module")
def tape():
    return acme.tape(600, as_of="2023-06")


@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        ('name = "acme"', 'name = "Acme Ltd"', "lower-case"),
        ('currency = "EUR"', 'currency = "€"', "three-letter"),
        ("note = 10", "note = 10,", "not valid TOML"),
        ("note = 10", "notes = 10", "Did you mean note?"),
        ("note = 10", "note = 0.015", "whole number of cents"),
        ("note = 10", "whole_loans = true\nnote = 10", "either"),
        ("note = 10", 'repayment = "bullet"\nnote = 10', "bullet repayment cannot be modelled"),
        ("note = 10", "buyback = true\nnote = 10", "buyback guarantee cannot be modelled"),
        ("fee = { of_payment = 0.01 }", "fee = { of_payment = 1 }", "as a fraction"),
        ("fee = { of_payment = 0.01 }", "fee = 0.01", "as a fraction"),
        (RATE, 'rate = "Coupon"', "unit"),
        ('term = "Months"', 'term = { column = "Months", unit = "weeks" }', "by the day or week"),
        ('term = "Months"', 'term = { column = "Months", max = 360 }', "1 to 120 months"),
        ('"A+", "A", "B", "C"]', '"A", "a"]', "twice"),
        ('grade = { column = "Band", order = ["A+", "A", "B", "C"] }', 'grade = "Band"', "in order"),
        ('issued = "Start"', 'issued = "Months"', "already the term"),
        ('issued = "Start"', 'issued = { sum = ["A", "B"] }', "sum"),
        ('defaulted = ["Written off"]', 'defaulted = ["SETTLED"]', "already repaid"),
        ('late = ["Arrears"]', "late = [\n  true,\n]", "string"),
        (INCOME, '"Income" = { risk = "down" }', "'rises' or 'falls'"),
        (INCOME, '"Income" = { knid = "number" }', "Did you mean kind?"),
        (INCOME, '"Income" = "number"', "table"),
        (INCOME, '"Income" = { min = 5, max = 1 }', "min is above"),
        (INCOME, '"Income" = { fills = "Wage" }', "no listing column 'Wage'"),
        (INCOME, '"Income" = { kind = "text", risk = "rises" }', "no direction"),
        (INCOME, '"Paid" = { kind = "number" }', "not known when a loan is listed"),
        (INCOME, '"BorrowerAge" = { kind = "number" }', "borrower's age"),
        (INCOME, '"marital_status" = { kind = "category" }', "family status"),
        (INCOME, '"Ref" = { kind = "number" }', "the id"),
        (INCOME, "whole_loans = true", "above the first"),
        (INCOME, '"Start" = { kind = "date" }', "cannot be a feature"),
        (INCOME, '"Postcode" = { kind = "category" }', "stand for race"),
        ("note = 10", "note = true", "number"),
        ('id = "Ref"', "id = []", "at least 1"),
        (RATE, RATE.replace("percent", "%"), '"percent" where'),
        ('status = "State"', 'status = { column = "State", kind = "number" }', "always category"),
        (STATUSES, STATUSES.replace('repaid = ["Settled"]', ""), "labels of repaid loans"),
    ],
)
def test_a_mistake_is_named_with_its_line(old, new, says):
    line = acme.DEFINITION[: acme.DEFINITION.index(old)].count("\n") + 1
    for text in (edited(old, new), edited(old, new).replace("\n", "\r\n")):
        with pytest.raises(InputError) as refusal:
            added_platform(text)
        assert refusal.value.code == "invalid_definition"
        assert str(refusal.value).startswith((f"Line {line},", f"Line {line} "))
        assert says in str(refusal.value)


def test_what_is_missing_is_named_at_its_table():
    with pytest.raises(
        InputError, match=r"fee: This is missing(.|\n)*Line 5, columns.amount: This is missing"
    ):
        added_platform(edited("fee = { of_payment = 0.01 }\n", "", 'amount = "Principal"', ""))
    with pytest.raises(InputError, match=r"Line 18, statuses: Say how a default is known"):
        added_platform(edited('defaulted = ["Written off"]', ""))


def test_learnt_labels_only_grow_and_leave_the_rest_as_written():
    once = with_labels(acme.DEFINITION, {"Purpose": ["car", 'the "Bär"']}) + '[filters]\n"Job" = {}\n'
    twice = with_labels(once, {"Purpose": ["boat", "CAR"]})
    assert read_definition(twice).learnt_labels == {"Purpose": ("car", 'the "Bär"', "boat")}
    assert twice.startswith(acme.DEFINITION)
    assert "Job" in read_definition(twice).filters
    assert with_labels(twice, {"Purpose": ["car"]}) == twice


def test_a_tape_gives_the_outcomes_that_it_was_made_from(tape):
    read = history(tape)
    truth = pd.DataFrame(
        map(vars, madeup.issued_loans(600, 0, "lendingclub", "2018-01", "2022-12", "2023-06"))
    )
    lost, repaid = (truth.state == "charged off").to_numpy(), (truth.state == "repaid").to_numpy()
    assert (read.status == DEFAULTED).tolist() == lost.tolist()
    assert (read.status == REPAID).tolist() == repaid.tolist()
    assert read.end_age[lost].tolist() == (truth.paid[lost] + 1).tolist()
    assert read.recovered[lost] == pytest.approx((truth.recovered / truth.amount)[lost].to_numpy())
    paid = (truth.amount - truth.balance + truth.interest) / truth.amount
    assert read.received[lost | repaid] == pytest.approx(paid[lost | repaid].to_numpy())


def test_a_default_may_be_known_by_a_date_or_by_days_past_due(tape):
    by_status, lost = history(tape), tape.State == "Written off"
    last_paid = pd.to_datetime(tape["Last paid"].fillna(tape.Start), dayfirst=True)
    dated = tape.assign(
        Defaulted=(last_paid + pd.DateOffset(months=5)).where(lost), Days=np.where(lost, 150, 0)
    )
    for roles in ('default_date = "Defaulted"', 'days_late = "Days"'):
        read = history(dated, 'status = "State"', f'{roles}\noutstanding = "Owed"', STATUSES, "")
        assert read.status.tolist() == by_status.status.tolist()
        assert read.end_age.tolist() == by_status.end_age.tolist()

    # Payments after a dated default neither undo it nor move it.
    cured = dated.assign(
        State=tape.State.mask(lost, "Settled"), **{"Last paid": tape["Last paid"].mask(lost, "15/06/2023")}
    )
    read = history(cured, 'total_paid = "Paid"', 'default_date = "Defaulted"')
    assert read.status.tolist() == by_status.status.tolist()
    assert read.end_age.tolist() == by_status.end_age.tolist()


def test_a_book_without_statuses_is_late_where_its_payments_are(tape):
    book = tape.assign(Defaulted=np.where(tape.State == "Written off", "15/06/2023", None))
    definition = edited('status = "State"', 'default_date = "Defaulted"\noutstanding = "Owed"', STATUSES, "")
    late = read_holdings(acme.saved(book), added_platform(definition)).status == LATE
    assert set(tape.State[late]) == {"Arrears"}


def test_days_past_due_date_a_default_when_nothing_else_does(tape):
    by_status = history(tape)
    lost = by_status.status == DEFAULTED
    days = np.where(lost, 30 * (by_status.as_of - by_status.issued - by_status.end_age) + 10, 0)
    bare = tape.drop(columns=["Paid", "Last paid"]).assign(Days=days, Report="2023-06-30")
    read = history(
        bare, 'status = "State"', 'days_late = "Days"\noutstanding = "Owed"\nupdated = "Report"', STATUSES, ""
    )
    assert read.end_age[lost].tolist() == by_status.end_age[lost].tolist()


def test_a_running_loans_maturity_does_not_date_the_tape(tape):
    frame = tape.assign(End=tape["Last paid"].where(tape.State != "Live", "15/12/2030"))
    assert history(frame, 'last_payment = "Last paid"', 'closed = "End"').sources[0].as_of == "2023-06"


def test_units_and_signed_labels_are_read_as_declared():
    frame = acme.listings(60)
    plain = listings(frame).loans
    assert plain.labels("Band") == frame.Band.tolist()
    assert {"A+", "A"} <= set(frame.Band)
    other = listings(
        frame.assign(Months=frame.Months / 12, Coupon=frame.Coupon / 100),
        *('term = "Months"', 'term = { column = "Months", unit = "years" }', '"percent"', '"fraction"'),
    ).loans
    assert other.term_months.tolist() == frame.Months.tolist()
    assert other.annual_rate == pytest.approx(plain.annual_rate)


def test_a_date_is_a_feature_as_the_months_until_the_listing():
    frame = acme.listings(2).assign(Start="2024-03-10", Customer=["2021-01-20", None])
    loans = listings(frame, INCOME, '"Customer" = { kind = "date" }').loans
    np.testing.assert_equal(loans["months since Customer"], [38, np.nan])


@pytest.mark.parametrize(("currency", "sign"), [("CHF", "CHF "), ("CAD", "$"), ("SEK", "kr "), ("INR", "₹")])
def test_sums_may_carry_their_own_currencys_sign_only(currency, sign):
    read = listings(acme.listings(2).assign(Principal=[f"{sign}5000", "€5000"]), '"EUR"', f'"{currency}"')
    assert (read.loans.role("amount").tolist(), list(read.errors)) == ([5000], [1])


def test_rows_of_a_kind_that_cannot_be_modelled_are_refused_by_name():
    frame = acme.listings(4).assign(
        Plan=["Annuity", "Bullet", "annuity", "Annuity"], Buyback=["no", "no", "Yes", None]
    )
    roles = 'id = "Ref"\nrepayment = { column = "Plan", labels = ["Annuity"] }\nbuyback = "Buyback"'
    errors = listings(frame, 'id = "Ref"', roles).errors
    assert list(errors) == [1, 2]
    assert "Bullet" in errors[1].message
    assert "equal monthly instalments" in errors[1].message
    assert "buyback guarantee" in errors[2].message


def test_protected_purposes_are_hidden_in_every_definition():
    purpose = added_platform(with_labels(acme.DEFINITION, {"Purpose": ["car", "Wedding costs"]})).field(
        "Purpose"
    )
    assert purpose.protected == ("Wedding costs",)
    assert PLATFORMS["lendingclub"].field("purpose").protected == ("wedding",)
    assert {"baby_and_adoption", "wedding_loans"} <= set(
        PLATFORMS["prosper"].layout.column("purpose").protected
    )


def test_without_an_order_format_an_order_is_ids_and_amounts():
    bids = [("007", 10), ("AC2", 0.1), ("AC2", 0.2)]
    assert added_platform(acme.DEFINITION).order_bodies(bids) == [
        {"id": "007", "amount": 10},
        {"id": "AC2", "amount": 0.3},
    ]


@pytest.mark.parametrize("name", PLATFORMS)
def test_a_built_in_definition_can_start_a_users_own(name):
    copy = added_platform(builtin_definition(name).replace(f'name = "{name}"', 'name = "mine"'))
    assert copy.layout.index == PLATFORMS[name].layout.index


def test_money_carries_its_currency():
    shown = [format_money(*given) for given in [(1234.5, "EUR"), (-3, "USD", False), (-0.001, "CHF")]]
    assert shown == ["€1,234.50", "-$3", "CHF 0.00"]


def test_prospers_later_fields_are_features_and_its_code_for_none_means_never():
    bureau = {"g102s_months_since_most_recent_inquiry": -4, "g094s_number_of_public_record_bankruptcies": -4}
    row = {
        "listing_amount": 5000,
        "listing_term": 48,
        "borrower_rate": 0.1,
        "TUFicoRange": "700-719",
    } | bureau
    loans = read_listings(pd.DataFrame([row]), "prosper").loans
    assert [loans[name][0] for name in (*bureau, "fico_score")] == [NEVER, 0, 700]
    assert all(loans.layout.by_name[name].feature for name in bureau)


def test_prospers_examples_carry_its_historical_return():
    loans = read_listings((ROOT / "examples/prosper_listings.json").read_bytes()).loans
    assert (
        (loans.role("platform_return") > 0) & (loans.role("platform_return") < loans["lender_yield"])
    ).all()


def test_a_lender_that_calls_defaults_late_has_its_newest_months_censored(tape):
    usual, slow = history(tape), history(tape, "note = 10", "note = 10\ndefault_days = 180")
    young = (usual.observed().window > 2) & (usual.observed().window < 36)
    assert set((usual.observed().window - slow.observed().window)[young]) == {2}
