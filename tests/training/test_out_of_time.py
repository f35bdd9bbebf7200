from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from scipy.special import expit, logit

from notepick.loans.history import DEFAULTED, REPAID
from notepick.loans.months import parse_month
from notepick.scoring.scorer import Scorer
from notepick.training.out_of_time import PRIOR, fit_decay, splits
from notepick.training.pipeline import train
from notepick.training.sample import Sample


def decay_of(count, retention, fade, drift):
    rng = np.random.default_rng(0)
    vintage = rng.integers(200, size=count)
    price, departure, age = rng.normal(-2, 0.5, count), rng.normal(0, 0.8, count), vintage % 5 + 0.5
    defaults = rng.random(count) < expit(price + retention * np.exp(-fade * age) * departure + drift * age)
    return fit_decay(price, price + departure, age, defaults, np.ones(count), np.ones(count), vintage)


def test_many_outcomes_give_the_decay_that_made_them():
    decay = decay_of(600_000, 0.9, 0.15, 0.12)
    assert (decay.retention, decay.fade, decay.drift) == pytest.approx((0.9, 0.15, 0.12), abs=0.025)


def test_few_outcomes_leave_the_prior():
    decay = decay_of(30, 0.2, 0.3, 0)
    assert (decay.retention, decay.fade) == pytest.approx((PRIOR.retention, PRIOR.fade), abs=0.02)


def test_an_improvement_is_never_extrapolated():
    assert decay_of(50_000, 0.8, 0.1, -0.1).drift == PRIOR.drift


def test_no_fit_sees_a_loan_that_it_forecasts_or_a_later_one(history, scorer):
    sample = Sample.of(history, scorer.encoder, [36, 60], np.ones(len(history), bool))
    divisions = list(splits(sample, history))
    assert len(divisions) == 3
    for training, later, _ in divisions:
        assert training.issued.max() <= sample.issued[later].min()
        assert len(training) + len(later) <= len(sample)
    training, later, _ = divisions[-1]
    assert (training.issued + training.observed.window).max() < sample.issued[later].min()


def test_the_report_shows_a_rise_in_defaults_that_no_earlier_loan_foretold(history, bundle):
    later = (history.issued >= parse_month("2011-06")) & (history.status == REPAID)
    struck = later & (np.random.default_rng(0).random(len(history)) < 0.2)
    worse = train(
        replace(history, status=np.where(struck, DEFAULTED, history.status)), date(2020, 1, 1), 0, ()
    )
    report = worse.validation.models["blend"]
    assert report.mean_probability < 0.8 * report.default_rate
    assert worse.models["blend"].decay.drift > bundle.models["blend"].decay.drift + 0.02


def test_no_operating_point_promises_more_than_its_threshold_allows_or_than_happened(bundle):
    report = bundle.validation.models["blend"]
    assert report.cuts[-1].precision == pytest.approx(1 - max(report.default_rate, report.mean_probability))


def test_an_older_model_keeps_closer_to_the_grade_and_expects_more_defaults(history, scorer):
    loans = history.loans.take((history.loans.role("sub_grade") == 12) & (history.loans.term_months == 36))
    by_age = []
    for month in ("2012-01", "2015-01", "2025-01"):
        loans.role("listed")[:] = parse_month(month)
        by_age.append(logit(scorer.assess(loans).default_probability))
    assert (np.diff(np.std(by_age, axis=1)) < 0).all()
    assert np.mean(by_age[1]) > np.mean(by_age[0])


def test_loans_of_one_month_are_validated_with_a_caveat(history):
    month = np.full(len(history), history.issued.min())
    bundle = train(replace(history, issued=month), date(2020, 1, 1), 0, ())
    assert any("too close in time" in note for note in bundle.validation.notes)
    assert np.isfinite(Scorer(bundle).assess(history.loans).expected_return).all()


def test_a_lender_that_keeps_changing_its_terms_is_still_validated_on_its_later_loans(history):
    terms = 36 + 3 * ((history.issued - history.issued.min()) // 8)
    changed = replace(
        history, loans=history.loans.with_terms(terms), end_age=np.minimum(history.end_age, terms)
    )
    assert train(changed, date(2020, 1, 1), 0, ()).validation.models["blend"].loans > len(history) / 2
