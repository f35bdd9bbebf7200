from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from joblib import parallel_config
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from notepick.bundle.archive import dumps
from notepick.errors import InputError
from notepick.ingest import read_history
from notepick.loans.history import DEFAULTED, REPAID, RUNNING
from notepick.loans.months import month_number
from notepick.scoring.scorer import Scorer
from notepick.training.leakage import refuse_leaks
from notepick.training.payments import ASSUMED_PREPAYMENT, recovery_rate, with_payoff_months
from notepick.training.pipeline import ALL, reference_terms, train
from tests.conftest import ROOT

TODAY = date(2020, 1, 1)


def test_the_same_seed_gives_the_same_bytes_and_another_seed_another_version(history):
    small = history.take(np.arange(1200))
    first, second, other = (train(small, TODAY, seed, ("blend", "mlr")) for seed in (0, 0, 1))
    assert dumps(first) == dumps(second)
    assert first.version != other.version


def test_every_model_forecasts_lifetime_defaults_before_any_term_has_ended(history):
    month = int(history.issued.min()) + 36
    scorer = Scorer(train(history.known_at(month), TODAY))
    past = history.take((history.issued < month) & (history.observed().window == history.loans.term_months))
    for model in ALL:
        assert scorer.assess(past.loans, model).default_probability.mean() == pytest.approx(
            (past.status == DEFAULTED).mean(), rel=0.2
        )


def test_classifiers_do_not_give_a_long_loan_the_risk_of_the_short_ones_that_have_ended(history):
    known = history.known_at(int(history.issued.min()) + 64)
    long = known.loans.take(known.loans.term_months == 60)
    assert not (known.observed().window == 60).any()
    scorer = Scorer(train(known, TODAY))
    means = [scorer.assess(long, model).default_probability.mean() for model in ALL]
    assert means == pytest.approx([means[0]] * 5, rel=0.03)


def test_a_few_terms_are_learnt_alone_and_many_in_groups():
    assert reference_terms(np.repeat([12, 36, 60], [10, 900, 60])) == ([36, 60], [36, 60])
    groups, accepted = reference_terms(np.tile(np.arange(6, 61), 10))
    assert (len(groups), groups[-1], accepted) == (8, 60, list(range(6, 61)))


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


@pytest.mark.parametrize("model", ALL)
def test_later_real_loans_are_ranked_better_than_by_their_grade_and_without_a_leak(early, model):
    history, scorer = early
    report = scorer.bundle.validation.models[model]
    assert report.grade_auc + (0.005 if model in ("nb", "rf") else 0.01) <= report.auc < 0.75
    assert report.mean_probability != pytest.approx(report.default_rate, rel=1e-3)
    mean = scorer.assess(history.loans, model).default_probability.mean()
    assert mean == pytest.approx((history.status == DEFAULTED).mean(), abs=0.005)


@pytest.mark.parametrize("beta", [0.5, 1.0, 2.0, 3.3])
def test_beta_at_request_time_flags_the_same_loans_as_a_refit(early, beta):
    history, scorer = early
    probability = scorer.assess(history.loans, "mlr").default_probability
    base, x = scorer.bundle.validation.models["mlr"].default_rate, logit(probability)[:, None]
    # Each loan counts as a default for its probability, so the refit sees the outcomes that are forecast.
    weights = np.append(beta * probability / base, (1 - probability) / (1 - base))
    refit = LogisticRegression(C=1e6).fit(np.vstack([x, x]), np.repeat([True, False], len(x)), weights)
    assert (~refit.predict(x) == (probability < scorer.policy("mlr", beta).threshold)).mean() >= 0.99


def test_the_number_of_cores_changes_nothing(real_data):
    # Fewer loans would not be split between threads.
    history = read_history([real_data / "lendingclub/history/loans_2007_2011.csv.gz"]).take(np.arange(12_000))
    versions = set()
    for threads, backend in ((1, "sequential"), (2, "threading")):
        with threadpool_limits(threads), parallel_config(backend):
            versions.add(train(history, date(2020, 1, 1), models=("blend", "svm")).version)
    assert len(versions) == 1


def test_a_long_term_that_was_hardly_observed_does_not_look_safe(real_data):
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


def test_a_column_that_only_the_file_with_the_later_statuses_has_is_no_leak(history):
    early = np.arange(len(history)) % 2 == 0
    running = early & (history.issued + history.end_age > (month := month_number(2012, 12)))
    loans = history.loans.without(())
    loans["fico_range_low"][early] = np.nan
    as_of, status = np.where(early, month, history.as_of), np.where(running, RUNNING, history.status)
    refuse_leaks(replace(history, loans=loans, as_of=as_of, status=status))
    with pytest.raises(InputError, match="fico_range_low predicts"):
        refuse_leaks(replace(history, loans=loans, status=status))


def test_a_word_that_only_young_loans_use_does_not_look_safe(history):
    known = history.known_at(month_number(2013, 1))
    young = known.issued >= month_number(2011, 6)

    def titled(titles):
        return replace(known.loans, texts={**known.loans.texts, "emp_title": list(titles)})

    scorer = Scorer(train(replace(known, loans=titled(np.where(young, "driver", "factory"))), TODAY, 0, ()))
    new, old = (
        scorer.assess(titled([title] * len(known))).default_probability for title in ("driver", "factory")
    )
    assert new.mean() > 0.98 * old.mean()


def test_one_stray_long_loan_does_not_vouch_for_every_term_up_to_its_own():
    groups, accepted = reference_terms(np.append(np.tile(np.arange(6, 49), 20), 120))
    assert groups[-1] == accepted[-1] == 48


@pytest.mark.parametrize("newest", [False, True])
def test_a_history_whose_oldest_or_newest_loans_all_defaulted_is_refused(history, newest):
    kept = (history.status == DEFAULTED) == ((history.issued > np.median(history.issued)) == newest)
    with pytest.raises(InputError, match="all defaulted"):
        train(history.take(kept), TODAY, 0, ("mlr",))


def test_undated_payoffs_of_young_loans_are_spread_over_the_months_that_they_have_had(history):
    zeros = np.zeros(len(history), int)
    young = replace(history, status=zeros + REPAID, last_payment_age=zeros, as_of=history.issued + 10)
    months = with_payoff_months(young, np.random.default_rng(0))[0].end_age
    chances = (1 - ASSUMED_PREPAYMENT) ** np.arange(10)
    assert np.bincount(months)[1:] / len(months) == pytest.approx(chances / chances.sum(), abs=0.02)


def test_recoveries_that_fall_below_their_fees_count_as_none(history):
    recovered = np.where(history.issued < np.quantile(history.issued, 0.3), 0.05, -0.001)
    assert recovery_rate(replace(history, recovered=recovered)) == (0, [])


def test_a_young_history_of_risky_loans_is_expected_to_show_the_defaults_that_it_does(history):
    rng, count = np.random.default_rng(0), len(history)
    grade = history.loans.role("sub_grade")
    month = rng.geometric(0.02 * np.exp(0.8 * (grade - grade.mean()) / grade.std()))
    age = rng.integers(7, 18, count)
    lost = month + 4 <= age
    young = replace(
        history,
        issued=history.as_of - age,
        status=np.where(lost, DEFAULTED, RUNNING),
        end_age=month * lost,
        last_payment_age=(month - 1) * lost,
    )
    young.loans = history.loans.without(())
    young.loans.role("listed")[:] = young.issued
    scorer, observed = Scorer(train(young, TODAY, 0, ("mlr",))), young.observed()
    for model in ("blend", "mlr"):
        default = scorer.assess(young.loans, model).outcomes.default
        expected = default[np.arange(default.shape[1]) < observed.window[:, None]].sum()
        assert expected == pytest.approx(observed.defaulted.sum(), rel=0.1)


def test_the_text_of_a_defaulted_loan_that_was_resampled_is_no_leak(history):
    copies = np.full(40, np.flatnonzero(history.status == DEFAULTED)[0])
    resampled = history.take(np.append(np.arange(len(history)), copies))
    resampled.loans.texts["desc"][-40:] = ["A text of its own."] * 40
    refuse_leaks(resampled)
    for row in np.flatnonzero(history.status == DEFAULTED)[:40]:
        resampled.loans.texts["desc"][row] = "A text of its own."
    with pytest.raises(InputError, match="desc predicts"):
        refuse_leaks(resampled)
