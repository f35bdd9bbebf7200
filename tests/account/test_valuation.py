import json
from contextlib import suppress
from random import Random

import numpy as np
import pytest
from msgspec.structs import replace

from notepick.account.responses import report_account
from notepick.errors import InputError
from notepick.ingest import read_holdings, read_listings
from notepick.loans.cashflows import expected_flows
from notepick.risk.seasoning import forecast_notes
from notepick.schemas.account import AccountOptions
from notepick.scoring.scorer import Scorer
from tests import madeup
from tests.account.notes import account, amortise, holdings, note

LATE = ["In Grace Period", "Late (16-30 days)", "Late (31-120 days)"]


def bought(listings, age=0):
    return [
        note(
            0, age, rate=one["intRate"], term=one["term"], grade=one["subGrade"], loanId=one["id"], noteId=row
        )
        for row, one in enumerate(listings["loans"])
    ]


def test_a_new_note_agrees_with_its_listings_score(scorer):
    listings = madeup.listings(20, month="2014-06")
    loans = read_listings(json.dumps(listings).encode()).loans
    scores = scorer.assess(loans)
    new = holdings(bought(listings)).with_recorded(
        loans, dict(zip(loans.ids, scores.default_probability, strict=True))
    )
    for row in range(len(loans)):
        options = AccountOptions(discount_rate=scores.expected_return[row], paths=100)
        response = report_account(scorer, new.take(np.array([row])), options, "")
        assert response.notes[0].basis == "recorded_listing"
        assert response.notes[0].default_probability == pytest.approx(scores.default_probability[row])
        assert response.notes[0].value == pytest.approx(100, abs=1e-3)
        assert response.totals.expected_return == pytest.approx(scores.expected_return[row])
        assert response.totals.realised_return is None


def test_buying_shows_no_instant_gain(scorer):
    response = account(scorer, bought(madeup.listings(50)))
    assert max(one.value for one in response.notes) == pytest.approx(100, abs=1e-3)


def test_another_loans_listing_under_the_same_id_is_ignored(scorer):
    listings = madeup.listings(2)
    notes = bought(listings)
    notes[1]["interestRate"] += 3
    loans = read_listings(json.dumps(listings).encode()).loans
    joined = holdings(notes).with_recorded(loans, dict.fromkeys(loans.ids, 0.1))
    response = report_account(scorer, joined, AccountOptions(paths=100), "")
    assert [one.basis for one in response.notes] == ["recorded_listing", "grade"]
    assert response.defaults_at_purchase.notes == 1
    assert "valued_by_grade" in response.warning_codes


@pytest.mark.parametrize("age", [1, 7, 20, 35])
def test_a_current_notes_cash_is_the_mean_over_the_endings_that_remain(scorer, age):
    at_issue = scorer.assess(holdings([note(1, age)]).loans).outcomes
    default, payoff = at_issue.default[0, age:36], at_issue.payoff[0, age:36]
    cash = value = 0
    for month, (defaults, repays) in enumerate(zip(default, payoff, strict=True)):
        instalment, balance = amortise(100, 14.0, 36, age + month)
        owed, before = balance * (1 + 0.14 / 12), [(0.99 * instalment, t + 1) for t in range(month)]
        last = owed - 0.01 * (instalment if age + month < 12 else owed), month + 1
        for chance, ending in ((defaults, (at_issue.recovery_rate * balance, month + 13)), (repays, last)):
            cash += chance * sum(amount for amount, _ in [*before, ending])
            value += chance * sum(amount / 1.06 ** (t / 12) for amount, t in [*before, ending])
    reached = default.sum() + payoff.sum()
    (valued,) = account(scorer, [note(1, age)], discount_rate=0.06).notes
    assert valued.default_probability == pytest.approx(default.sum() / reached)
    assert valued.expected_cash == pytest.approx(cash / reached, abs=1e-3)
    assert valued.value == pytest.approx(value / reached, abs=1e-3)


def test_past_and_remaining_cash_add_up_to_the_forecast_at_issue(scorer):
    forecast = forecast_notes(scorer, holdings([note(1, 14)]))
    at_issue = forecast.when_new.outcomes._replace(recovery_rate=0.0)
    reached = at_issue.default[0, 14:].sum() + at_issue.payoff[0, 14:].sum()
    remaining = expected_flows(forecast.remaining._replace(recovery_rate=0.0))[0, :22]
    balance = amortise(1, 14.0, 36, 14)[1]
    np.testing.assert_allclose(reached * balance * remaining, expected_flows(at_issue)[0, 14:36])


def test_the_later_a_note_the_less_it_is_worth(scorer):
    notes = [note(0, 10), *(note(n + 1, 11 + n, status, paid=10) for n, status in enumerate(LATE))]
    response = account(scorer, notes)
    values, chances = zip(*((one.value, one.default_probability) for one in response.notes), strict=True)
    assert (np.diff(values) < 0).all()
    assert (np.diff(chances) > 0).all()
    assert values[-1] < 0.35 * response.notes[-1].outstanding
    assert [(one.id, one.code) for one in response.watchlist[:3]] == [(f"900{n}", "late") for n in (3, 2, 1)]
    assert [group.name for group in response.by_days_late] == ["1-15", "16-30", "31-120"]


def test_a_models_own_roll_rates_replace_the_stated_ones(scorer):
    late = holdings([note(1, 12, LATE[2], paid=9)])
    learnt = Scorer(replace(scorer.bundle, roll_rates=[0.1, 0.2, 0.3, 0.4]))
    first_month = [forecast_notes(one, late).remaining.default[0, 0] for one in (scorer, learnt)]
    assert first_month == pytest.approx([0.78, 0.3], abs=0.03)


def test_a_part_prepaid_note_ends_early_and_an_overdue_one_runs_on(scorer):
    instalment, balance = amortise(100, 14.0, 36, 30)
    ahead = note(1, 6, principalPending=balance, paymentsReceived=90)
    forecast = forecast_notes(scorer, holdings([ahead, note(2, 38, LATE[2], paid=34)]))
    assert forecast.remaining.term_months.tolist() == [6, 2]
    assert forecast.age_months.tolist() == [6, 34]
    np.testing.assert_allclose((forecast.remaining.default + forecast.remaining.payoff).sum(axis=1), 1)
    assert balance < account(scorer, [ahead]).totals.expected_cash < 6 * instalment


def test_a_charged_off_notes_principal_is_not_outstanding_and_only_a_recovery_is_to_come(scorer):
    response = account(scorer, [note(1, 10, "Charged Off", paid=4), note(2, 30, "Charged Off", paid=4)])
    recent, old = response.notes
    assert (response.totals.outstanding, old.expected_cash, old.default_probability) == (0, 0, 1)
    recovery = scorer.bundle.recovery_rate * amortise(100, 14.0, 36, 4)[1]
    assert recent.expected_cash == pytest.approx(recovery, abs=1e-3)
    assert response.cash_by_month.expected == [0] * 6 + [round(recovery, 2)]


def test_the_band_surrounds_the_expected_cash_and_stress_changes_only_the_scenario(scorer):
    notes = madeup.notes(400)["myNotes"]
    held = read_holdings(json.dumps(notes).encode())
    usual, stress = (report_account(scorer, held, AccountOptions(stress=s, paths=500), "") for s in (None, 3))
    for response, total in ((usual, usual.totals.expected_cash), (stress, stress.stress.expected_cash)):
        low, expected, high = (
            np.array(getattr(response.cash_by_month, n)) for n in ("low", "expected", "high")
        )
        assert expected.sum() == pytest.approx(total, abs=0.5)
        assert ((low < expected) & (expected < high))[:24].all()
    assert (stress.totals, stress.notes) == (usual.totals, usual.notes)
    assert stress.stress.value < 0.95 * usual.totals.value
    assert stress.stress.expected_return < usual.totals.expected_return
    assert stress.cash_by_month.high[12] < usual.cash_by_month.high[12]


def test_every_breakdown_adds_up_to_the_account(scorer):
    response = report_account(
        scorer, read_holdings(json.dumps(madeup.notes(300)).encode()), AccountOptions(discount_rate=0), ""
    )
    assert response.totals.value == response.totals.expected_cash
    for groups in (response.by_status, response.by_grade, response.by_vintage):
        for name in (
            "notes",
            "invested",
            "received",
            "outstanding",
            "value",
            "defaults",
            "expected_defaults",
        ):
            assert sum(getattr(group, name) for group in groups) == pytest.approx(
                getattr(response.totals, name), abs=0.05
            )
    assert sum(one.value for one in response.notes) == pytest.approx(response.totals.value, abs=0.05)


@pytest.mark.parametrize(
    ("notes", "code"), [([], "no_notes"), ([note(1, 3, interestRate=None)], "note_without_terms")]
)
def test_what_cannot_be_valued_is_refused(scorer, notes, code):
    with pytest.raises(InputError) as refusal:
        account(scorer, notes)
    assert refusal.value.code == code


def test_any_mix_of_odd_values_gives_sound_figures_or_a_refusal(scorer):
    odd = {
        "noteAmount": [0, 0.01, 1e9, None], "principalPending": [0, 0.01, 150, None],
        "paymentsReceived": [0, 0.01, 250, None], "interestRate": [1, 50], "loanLength": [1, 2, 120],
        "loanStatus": [*LATE, "Fully Paid", "Charged Off", "Issued", "Paused", None], "grade": ["G", None],
        "loanAmount": [25, None], "orderDate": [None], "loanStatusDate": ["1995-01-01", "2060-01-01", None],
        "issueDate": ["1995-01-01", "2014-06-01", None], "lastPaymentDate": ["1995-01-01", None],
    }  # fmt: skip
    random, valued = Random(0), 0
    for _ in range(80):
        notes = [
            note(n, random.randrange(36)) | {k: random.choice(odd[k]) for k in random.sample(list(odd), 4)}
            for n in range(random.randint(1, 4))
        ]
        with suppress(InputError):
            options = AccountOptions(paths=100, stress=random.choice([None, 100]))
            response = report_account(scorer, holdings(notes, as_of=None), options, "")
            json.dumps(response.model_dump(), allow_nan=False)
            for one in response.notes:
                assert 0 <= one.default_probability <= 1
                assert 0 <= one.value <= one.expected_cash
            valued += 1
    assert valued > 40
