import json
import re

import numpy as np
import numpy_financial as npf
import pytest

from notepick.bundle.archive import loads
from notepick.bundle.encoding import AMOUNT_INPUT, Input
from notepick.errors import InputError
from notepick.ingest import read_listings
from notepick.loans.cashflows import RECOVERY_DELAY
from notepick.schemas.score import Assumptions, ScoreOptions
from notepick.scoring.reasons import _describe
from notepick.scoring.responses import score
from notepick.scoring.scorer import Scorer
from notepick.training.pipeline import ALL
from tests import madeup
from tests.conftest import ROOT

LOANS = madeup.listings(200)["loans"]


def scored(scorer, loans, **options):
    return score(scorer, read_listings(json.dumps(loans).encode()), ScoreOptions(**options), "request")


@pytest.fixture(scope="module")
def prosper():
    return Scorer(loads((ROOT / "models/prosper.notepick").read_bytes()))


@pytest.mark.parametrize("model", ALL)
def test_the_monthly_curve_adds_up_to_the_probability(starter, model):
    for result in scored(starter, LOANS, model=model, explain=True).results:
        assert len(result.default_curve) == result.term_months
        assert sum(result.default_curve) == pytest.approx(result.default_probability, abs=1e-9)


@pytest.mark.parametrize("model", ALL)
def test_a_loan_scores_the_same_alone_as_among_others(starter, model):
    together = scored(starter, LOANS, model=model).results
    assert [scored(starter, [loan], model=model).results[0] for loan in LOANS[:40]] == together[:40]


def test_the_expected_return_matches_an_enumeration_of_outcomes(starter):
    assessment = starter.assess(read_listings(json.dumps(LOANS[:5]).encode()).loans)
    for loan, (rate, term, default, payoff) in enumerate(zip(*assessment.outcomes[:4], strict=True)):
        payment, cash = npf.pmt(rate / 12, term, -1), np.zeros(term + RECOVERY_DELAY)
        assert default.sum() + payoff.sum() == pytest.approx(1)
        for month in range(term):
            balance = npf.fv(rate / 12, month, payment, -1)
            owed = balance * (1 + rate / 12)
            cash[:month] += (default[month] + payoff[month]) * payment * 0.99
            cash[month] += payoff[month] * (owed - 0.01 * (payment if month < 12 else owed))
            cash[month + RECOVERY_DELAY] += default[month] * starter.bundle.recovery_rate * balance
        assert assessment.expected_return[loan] == pytest.approx((1 + npf.irr([-1, *cash])) ** 12 - 1)


def test_a_loan_expected_to_lose_money_is_never_recommended(starter):
    response = scored(starter, [{**loan, "intRate": 2.0} for loan in LOANS], beta=0.01)
    losing = [result for result in response.results if result.expected_return <= 0]
    assert any(result.default_probability < response.policy.threshold for result in losing)
    assert not any(result.recommend for result in losing)


def test_a_precision_target_takes_the_loosest_threshold_whose_bound_meets_it(starter):
    policy = starter.policy("blend", precision=0.93)
    assert policy.precision > policy.precision_lower_bound >= 0.93
    looser = [
        cut for cut in starter.bundle.validation.models["blend"].cuts if cut.threshold > policy.threshold
    ]
    assert max(cut.precision_lower_bound for cut in looser) < 0.93
    assert starter.policy("blend", beta=policy.beta).threshold == pytest.approx(policy.threshold)


def test_an_unreachable_precision_names_one_that_can_be_reached(starter):
    with pytest.raises(InputError) as refusal:
        starter.policy("blend", precision=0.9999)
    best = float(re.findall(r"([\d.]+)%", str(refusal.value))[-1]) / 100
    assert starter.policy("blend", precision=best).precision_lower_bound >= best


@pytest.mark.parametrize("model", ALL)
def test_listings_with_fewer_fields_do_not_look_safer(scorer, history, model):
    loans = history.loans
    bare = loans.without({c.name for c in loans.layout.columns} - {"loan_amnt", "term", "int_rate", "list_d"})
    full, fewer = (scorer.assess(one, model).default_probability.mean() for one in (loans, bare))
    assert fewer == pytest.approx(full, rel=0.04)
    assert scorer.assess(bare.without(["list_d"]), model).default_probability.mean() >= fewer


def test_missing_and_extreme_values_are_named_as_the_caller_spells_them(starter):
    loan = {key: value for key, value in LOANS[0].items() if key != "annualInc"} | {"loanAmount": 900_000}
    missing, extreme = scored(starter, [loan]).results[0].warnings
    assert re.match("Not given.*annualInc", missing)
    assert re.match("Beyond the range.*loanAmount", extreme)


def test_a_rate_far_past_training_is_not_recommended_unless_asked(starter):
    loan = min(LOANS, key=lambda loan: loan["intRate"]) | {"intRate": 45.0, "grade": None, "subGrade": None}
    cautious, bold = (scored(starter, [loan], beta=0.05, extrapolate=e).results[0] for e in (False, True))
    assert (cautious.recommend, bold.recommend) == (False, True)


def test_reasons_name_what_makes_a_loan_risky(starter):
    loan = {key: LOANS[0][key] for key in ("loanAmount", "intRate", "subGrade", "listD")}
    loan |= {"term": 60, "purpose": "small_business", "inqLast6Mths": 6}
    reasons = {reason.field: reason for reason in scored(starter, [loan], explain=True).results[0].reasons}
    assert reasons["term"].text == "The 60-month term raises the risk."
    assert reasons["purpose"].text == "The purpose (small business) raises the risk."
    assert reasons["inq_last_6mths"].effect > 0


@pytest.mark.parametrize("model", ALL)
def test_a_longer_term_is_never_safer_where_the_hazard_is_extended(prosper, model):
    loans = madeup.listings(100, platform="prosper")["result"]
    responses = [
        scored(prosper, [loan | {"listing_term": term} for loan in loans], model=model, beta=0.01)
        for term in (24, 36, 48, 60)
    ]
    risks = [[result.default_probability for result in response.results] for response in responses]
    assert (np.diff(risks, axis=0) > 0).all()
    assert responses[2].warning_codes[-1] == "unseen_terms_left_out"
    assert [any(result.recommend for result in response.results) for response in responses] == [
        False,
        True,
        False,
        False,
    ]
    assert "never saw a 48-month loan" in responses[2].results[0].warnings[-1]


def test_another_platforms_bundle_refuses_the_loans(prosper):
    with pytest.raises(InputError, match="is for prosper"):
        scored(prosper, LOANS)


def test_listings_years_newer_than_the_data_get_a_warning(starter):
    assert not scored(starter, LOANS).warnings
    assert (
        "years newer" in scored(starter, [LOANS[0] | {"listD": "2024-05-01T10:00:00.000-07:00"}]).warnings[0]
    )


def test_assumptions_multiply_each_months_hazards_and_replace_the_fee_and_recovery(starter):
    loans = read_listings(json.dumps(LOANS[:5]).encode()).loans
    view = Assumptions(default_multiplier=1.5, prepayment_multiplier=2, recovery_rate=0.2, fee=0.02)
    usual, assumed = starter.assess(loans), starter.assess(loans, assumptions=view)

    def hazards(outcomes):
        default, payoff = outcomes.default[:, :30], outcomes.payoff[:, :30]
        running = 1 - (default + payoff).cumsum(axis=1) + default + payoff
        return np.array([-np.log1p(-default / running), payoff / (running - default)])

    ratios = hazards(assumed.outcomes) / hazards(usual.outcomes)
    assert ratios[0] == pytest.approx(1.5)
    assert ratios[1] == pytest.approx(2)
    assert assumed.default_probability == pytest.approx(assumed.outcomes.default.sum(axis=1))
    assert (assumed.outcomes.fee.of_payments, assumed.outcomes.recovery_rate) == (0.02, 0.2)


@pytest.mark.parametrize("model", ALL)
def test_a_reason_is_what_the_answering_model_would_say_of_an_average_value(starter, model):
    ratio = next(one for one in starter.bundle.encoding.inputs if one.field == "dti")
    average, checked = float(np.interp(0, ratio.scores, ratio.knots)), 0
    results = scored(starter, LOANS, model=model, explain=True).results
    usual = scored(starter, [loan | {"dti": average} for loan in LOANS], model=model).results
    for result, other in zip(results, usual, strict=True):
        assert {reason.field for reason in result.reasons}.isdisjoint({"int_rate", "grade", "sub_grade"})
        for reason in (reason for reason in result.reasons if reason.field == "dti"):
            assert reason.effect == pytest.approx(
                result.default_probability - other.default_probability, abs=1e-5
            )
            assert reason.text.startswith("High") == (reason.effect > 0)
            checked += 1
    assert checked


def todays_listings(record, **changes):
    loans = madeup.listings(60, platform="prosper", month="2026-06")["result"]
    return [loan | {"historical_return": record} | changes for loan in loans]


@pytest.mark.parametrize("model", ALL)
@pytest.mark.parametrize("term", [24, 36, 48, 60])
def test_a_typical_listing_is_promised_the_platforms_own_record_at_every_term(prosper, model, term):
    amount = prosper.bundle.encoding.inputs[AMOUNT_INPUT]
    average = float(np.interp(0, amount.scores, amount.knots))
    bare = [
        {"listing_amount": average, "listing_term": term, "borrower_rate": rate, "historical_return": 0.045}
        for rate in (0.1, 0.15, 0.2, 0.3)
    ]
    response = scored(prosper, bare, model=model, beta=0.01)
    assert response.warning_codes == ["platform_return_used"]
    for result in response.results:
        assert (result.platform_return, result.uses_platform_return, result.recommend) == (0.045, True, True)
        assert result.expected_return == pytest.approx(0.045, abs=1e-6)


def test_the_record_sets_the_level_and_the_model_ranks_within_it(prosper):
    listings = todays_listings(0.05, borrower_rate=0.18, listing_term=36)
    results = scored(prosper, listings).results
    returns = [result.expected_return for result in results]
    assert 0.04 < np.mean(returns) < 0.05
    assert 0.0005 < np.std(returns) < 0.015
    assert [scored(prosper, [loan]).results[0] for loan in listings[:10]] == results[:10]


def test_the_record_is_shown_but_not_used_where_the_model_is_as_new(prosper):
    result = scored(prosper, todays_listings(0.05, listing_start_date="2013-06-01")).results[0]
    assert (result.platform_return, result.uses_platform_return) == (0.05, False)


def test_an_implausibly_good_record_cannot_make_a_loan_riskless(prosper):
    listings = todays_listings(0.3, listing_term=36)
    risks = [
        np.mean([result.default_probability for result in scored(prosper, loans).results])
        for loans in (listings, [loan | {"historical_return": None} for loan in listings])
    ]
    assert risks[0] > risks[1] / 3


@pytest.mark.parametrize(
    ("fact", "value", "phrase"),
    [
        (Input("open_acc", "total_acc"), 9, "A high ratio of open accounts to total accounts"),
        (Input("home_ownership"), "RENT", "The home ownership (rent)"),
        (Input("inq_last_6mths"), 0, "Having no inquiries in 6 months"),
        (Input("mo_sin_old_rev_tl_op"), 476, "The age of the oldest revolving account (476 months)"),
    ],
)
def test_a_reason_names_its_fact_in_plain_english(starter, fact, value, phrase):
    layout = starter.platform.layout
    choices = layout.by_name[fact.field].choices
    numbers = np.full(len(layout.index), choices.index(value) if choices else value)
    assert _describe(fact, layout, numbers, 1.0) == phrase
