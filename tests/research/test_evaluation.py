import json
from dataclasses import replace
from datetime import date

import numpy as np
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from notepick.bundle.archive import dumps, loads
from notepick.errors import InputError
from notepick.ingest import read_history
from notepick.loans.history import DEFAULTED
from notepick.loans.months import parse_month
from notepick.research.evaluation import evaluate, judge, split_holdout
from notepick.schemas.research import Comparison
from notepick.scoring.scorer import Scorer
from notepick.training.pipeline import train
from tests import madeup
from tests.madeup import with_fields
from tests.research.backtesting import true_return

TODAY = date(2020, 1, 1)
NEWER = {"seed": 7, "first": "2012-07", "last": "2014-12", "as_of": "2021-01"}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("evaluation") / "newer.csv"
    path.write_bytes(madeup.history_csv(7000, **NEWER))
    return path


@pytest.fixture(scope="module")
def newer(path):
    return read_history([path])


@pytest.fixture(scope="module")
def good(history):
    return Scorer(train(history, TODAY, models=("blend",)))


@pytest.fixture(scope="module")
def poor(history):
    """Trained through 2011, with each loan given another's outcome."""
    old = history.take((history.issued < parse_month("2012-01")) & (history.loans.term_months == 36))
    shuffled = replace(old, loans=old.loans.take(np.random.default_rng(0).permutation(len(old))))
    return Scorer(train(shuffled, TODAY, models=("blend",)))


def test_versions_meet_only_on_loans_newer_than_both(newer, good, poor):
    unseen = newer.take(newer.issued > parse_month("2012-12"))
    defaulted = unseen.status == DEFAULTED
    evaluation = evaluate(newer, poor, good)

    assert (evaluation.loans, evaluation.issued_from) == (len(unseen), "2013-01")
    assert list(evaluation.left_out.values()) == [len(newer) - len(unseen)]
    assert evaluation.grade_auc == pytest.approx(roc_auc_score(defaulted, unseen.loans.role("sub_grade")))
    for one, scorer in zip(evaluation.versions, (poor, good), strict=True):
        probability = scorer.assess(unseen.loans).default_probability
        assert one.auc == pytest.approx(roc_auc_score(defaulted, probability))
        assert one.log_loss == pytest.approx(log_loss(defaulted, probability))
        assert one.predicted_over_actual == pytest.approx(probability.sum() / defaulted.sum())


def test_the_better_version_is_promoted_and_the_worse_is_not(newer, good, poor):
    assert evaluate(newer, good, poor).verdict == "promote"
    assert evaluate(newer, poor, good).verdict != "promote"
    alone = evaluate(newer, poor, poor)
    assert (alone.verdict, alone.comparison, len(alone.versions)) == ("retrain", None, 1)


def test_the_auc_interval_is_as_wide_as_a_bootstraps(newer, good):
    unseen, rng = newer.take(newer.issued > parse_month("2012-12")), np.random.default_rng(0)
    defaulted, probability = unseen.status == DEFAULTED, good.assess(unseen.loans).default_probability
    gains = [
        roc_auc_score(defaulted[rows], probability[rows])
        - roc_auc_score(defaulted[rows], unseen.loans.role("sub_grade")[rows])
        for rows in rng.integers(len(unseen), size=(200, len(unseen)))
    ]
    low, high = evaluate(newer, good, good).versions[0].auc_over_grade_interval
    assert high - low == pytest.approx(2 * 1.96 * np.std(gains), rel=0.4)


def test_running_loans_are_censored_and_not_counted_as_repaid(newer, good):
    young = evaluate(newer.known_at(parse_month("2015-03")), good, good)
    finished = evaluate(newer, good, good)
    assert young.defaults < 0.5 * finished.defaults
    assert young.issued_through == "2014-08"
    assert young.loans + sum(young.left_out.values()) == len(newer)
    low, high = young.versions[0].predicted_over_actual_interval
    assert 0.9 * low < finished.versions[0].predicted_over_actual < 1.1 * high


def test_a_version_is_not_measured_on_what_it_learnt_from(history, good):
    with pytest.raises(InputError, match="through 2012-12, so only later ones"):
        evaluate(history, good, good)


def test_an_active_version_that_saw_the_loans_is_left_out_and_nothing_is_decided(history, good, poor):
    evaluation = evaluate(history, poor, good)
    assert [one.version for one in evaluation.versions] == [poor.bundle.version]
    assert (evaluation.issued_from, evaluation.verdict) == ("2012-01", "undecided")


@pytest.mark.parametrize(
    ("auc", "loss", "ratio", "verdict"),
    [
        ((-0.001, 0.03), (-0.001, 0.01), (0.8, 0.95), "keep"),
        ((0.001, 0.03), (-0.001, 0.01), (0.8, 0.95), "promote"),
        ((0.001, 0.03), (-0.01, -0.001), (0.8, 0.95), "keep"),
        ((-0.001, 0.03), (-0.001, 0.01), (0.7, 0.89), "retrain"),
        ((-0.001, 0.03), (-0.001, 0.01), (1.11, 1.3), "retrain"),
    ],
)
def test_only_a_difference_beyond_noise_decides(newer, good, auc, loss, ratio, verdict):
    one = with_fields(evaluate(newer, good, good).versions[0], predicted_over_actual_interval=ratio)
    assert (
        judge(
            [one, one],
            Comparison(
                auc_gain=np.mean(auc),
                auc_gain_interval=auc,
                log_loss_gain=np.mean(loss),
                log_loss_gain_interval=loss,
            ),
        )[0]
        == verdict
    )


def test_any_two_versions_meet_on_the_same_loans_or_not_at_all(history, newer, good, poor):
    evaluation = evaluate(newer, good, None, against=poor)
    assert evaluation.comparison == evaluate(newer, good, poor).comparison
    assert evaluation.verdict == "undecided"
    assert f"than {poor.bundle.version}" in evaluation.findings[0]
    with pytest.raises(InputError, match="only later ones"):
        evaluate(history, poor, poor, against=good)


def test_returns_are_given_only_for_months_that_have_run_their_course(newer, good, poor):
    loans = [loan for loan in madeup.issued_loans(7000, **NEWER) if loan.issued > parse_month("2012-12")]
    ours, theirs = (
        {r.strategy: r for r in version.returns} for version in evaluate(newer, good, poor).versions
    )
    # The poor version never saw a 60-month loan, so neither buys one.
    earned = true_return([loan for loan in loans if loan.term == 36])
    assert ours["equal_weight"].annual_return == pytest.approx(earned, abs=1e-4)
    assert theirs["equal_weight"].annual_return == ours["equal_weight"].annual_return
    assert ours["max_sharpe"].annual_return != theirs["max_sharpe"].annual_return
    young = evaluate(newer.known_at(parse_month("2015-03")), good, good)
    assert young.versions[0].returns == []
    assert "no realised return" in young.findings[-1]


def test_a_holdout_that_could_show_nothing_is_refused(newer):
    with pytest.raises(InputError, match="covers 30 months of issue"):
        split_holdout(newer, 30)
    with pytest.raises(InputError, match="from 2014-08 on have shown 0 defaults"):
        split_holdout(newer.known_at(parse_month("2015-01")), 5)


def test_training_with_a_holdout_reports_on_the_newest_months_beside_the_active_version(
    good, tmp_path, notepick
):
    path = tmp_path / "loans.csv"
    path.write_bytes(madeup.history_csv(2000, **NEWER))
    (tmp_path / "bundle").write_bytes(dumps(good.bundle))
    notepick("models", "import", tmp_path / "bundle", "--promote")
    printed = notepick("train", path, "--holdout", 12, "--output", tmp_path / "new").out
    assert loads((tmp_path / "new").read_bytes()).validation.issued_through == "2013-12"
    for text in (
        "issued from 2014-01 to 2014-12",
        "grade's AUC",
        f"max_sharpe by {good.bundle.version} (active)",
    ):
        assert text in printed


def test_the_command_compares_a_stored_version_with_the_active_one(path, good, poor, tmp_path, notepick):
    for scorer, flags in ((poor, ["--promote"]), (good, [])):
        (tmp_path / "bundle").write_bytes(dumps(scorer.bundle))
        notepick("models", "import", tmp_path / "bundle", *flags)
    command = ["evaluate", path, "--version", good.bundle.version]

    response = json.loads(notepick(*command, "--format", "json").out)
    assert [(one["version"], one["active"]) for one in response["versions"]] == [
        (good.bundle.version, False),
        (poor.bundle.version, True),
    ]
    assert f"notepick models promote {good.bundle.version}" in notepick(*command).out
