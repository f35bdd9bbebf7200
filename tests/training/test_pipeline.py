from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from notepick.bundle.archive import dumps
from notepick.errors import InputError
from notepick.ingest import read_history
from notepick.loans.history import DEFAULTED
from notepick.loans.months import month_number
from notepick.scoring.scorer import Scorer
from notepick.training.classifiers import classifier_inputs, fit_mlr
from notepick.training.pipeline import train
from notepick.training.sample import Sample
from tests.conftest import ROOT

TODAY = date(2020, 1, 1)


def test_the_same_seed_gives_the_same_bytes_and_another_seed_another_version(history):
    small = history.take(np.arange(1200))
    first, second, other = (train(small, TODAY, seed, ("blend", "mlr")) for seed in (0, 0, 1))
    assert dumps(first) == dumps(second)
    assert first.version != other.version


def test_blend_forecasts_lifetime_defaults_before_any_term_has_ended(history):
    month = int(history.issued.min()) + 36
    scorer = Scorer(train(history.known_at(month), TODAY))
    past = history.take((history.issued < month) & (history.observed().window == history.loans.term_months))
    assert list(scorer.bundle.models) == ["blend"]
    assert scorer.assess(past.loans).default_probability.mean() == pytest.approx(
        (past.status == DEFAULTED).mean(), rel=0.2
    )
    with pytest.raises(InputError, match="no mlr model"):
        scorer.assess(past.loans, "mlr")


def test_classifiers_do_not_give_a_long_loan_the_risk_of_the_short_ones_that_have_ended(history):
    known = history.known_at(int(history.issued.min()) + 64)
    long = known.loans.take(known.loans.term_months == 60)
    assert not (known.observed().window == 60).any()
    scorer = Scorer(train(known, TODAY))
    means = {model: scorer.assess(long, model).default_probability.mean() for model in scorer.bundle.models}
    assert list(means.values()) == pytest.approx([means["blend"]] * 5, rel=0.03)
    assert any("60-month defaults" in note for note in scorer.bundle.evidence.notes)


def test_too_small_a_history_is_refused_with_what_is_needed(history):
    with pytest.raises(InputError, match="needs 500 loans"):
        train(history.take(np.arange(200)), TODAY)


def test_each_starter_is_under_five_megabytes():
    sizes = [path.stat().st_size for path in (ROOT / "models").glob("*.notepick")]
    assert len(sizes) == 2
    assert max(sizes) < 5_000_000


@pytest.fixture(scope="module")
def early(real_data):
    history = read_history([real_data / "lendingclub/history/loans_2007_2011.csv.gz"])
    return history, Scorer(train(history, TODAY))


@pytest.mark.parametrize(
    ("model", "floor"), [("blend", 0.705), ("mlr", 0.70), ("svm", 0.70), ("rf", 0.69), ("nb", 0.68)]
)
def test_real_loans_are_ranked_well_out_of_fold_and_without_a_leak(early, model, floor):
    history, scorer = early
    assert floor <= scorer.bundle.evidence.models[model].auc < 0.75
    mean = scorer.assess(history.loans, model).default_probability.mean()
    assert mean == pytest.approx((history.status == DEFAULTED).mean(), abs=0.005)


@pytest.mark.parametrize("beta", [0.5, 1.0, 2.0, 3.3])
def test_beta_at_request_time_flags_the_same_loans_as_a_refit(early, beta):
    history, scorer = early
    sample = Sample.of(history, scorer.encoder)
    view, x = classifier_inputs(sample)
    refit = ~fit_mlr(x, sample.life.defaulted, beta=beta).estimator.predict(sample.seen_by(view))
    served = scorer.assess(history.loans, "mlr").default_probability < scorer.policy("mlr", beta).threshold
    assert (refit == served).mean() >= 0.96


def test_the_number_of_cores_changes_nothing(real_data):
    # Fewer loans would not be split between threads.
    history = read_history([real_data / "lendingclub/history/loans_2007_2011.csv.gz"]).take(np.arange(12_000))
    versions = set()
    for threads in (1, 2):
        with threadpool_limits(threads):
            versions.add(train(history, date(2020, 1, 1), models=("blend", "svm")).version)
    assert len(versions) == 1


def test_a_long_term_that_was_hardly_watched_does_not_look_safe(real_data):
    history = read_history([real_data / "lendingclub/history/sample_2012_2015.csv.gz"])
    long = history.loans.term_months == 60
    risks = []
    for kept in (~long, ~long | (history.issued >= month_number(2015, 5))):
        scorer = Scorer(train(history.take(kept), date(2020, 1, 1), models=("blend",)))
        risks.append(scorer.assess(history.loans.take(long)).default_probability.mean())
    never_seen, hardly_seen = risks
    assert hardly_seen > 0.93 * never_seen


def test_loans_that_are_all_alike_are_refused(history):
    loans = history.loans.without(column.name for column in history.loans.layout.columns)
    for role, value in {"amount": 5000, "term": 36, "rate": 12}.items():
        loans.role(role)[:] = value
    with pytest.raises(InputError, match="nothing to learn"):
        train(replace(history, loans=loans), date(2020, 1, 1))
