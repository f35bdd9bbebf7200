import re
from dataclasses import replace
from datetime import date
from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.metrics import mutual_info_score, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

from notepick.errors import InputError
from notepick.ingest import read_history
from notepick.loans.history import DEFAULTED, REPAID, Observed
from notepick.loans.months import parse_month
from notepick.research.report import render
from notepick.research.study import classifiers, comparison, grades, logistic, selection, words
from notepick.research.study.data import encode, split_history, word_ranks
from notepick.research.study.experiments import EXPERIMENTS, run_study
from notepick.research.tables import Table
from tests import madeup

TODAY = date(2020, 1, 1)


def quiet(step, done, total):
    pass


def saved(folder, *arguments, **options):
    path = folder / "history.csv"
    path.write_bytes(madeup.history_csv(*arguments, **options))
    return path


@pytest.fixture(autouse=True)
def small_search(monkeypatch):
    monkeypatch.setattr(classifiers, "SVM_SEARCH_LOANS", 150)
    monkeypatch.setitem(classifiers.GRIDS, "rbf", (range(-5, 6, 2), range(-15, -4, 2)))


@pytest.fixture(scope="module")
def study(history):
    return prepared(history)


def prepared(history):
    training, held, _ = split_history(history, 0)
    return classifiers.Study(*encode(training, held), held.loans.annual_rate, 0)


def test_the_command_writes_every_experiment_in_one_page(tmp_path, notepick):
    report = tmp_path / "study.html"
    result = notepick("study", saved(tmp_path, 2200), "--report", report)
    assert all(step in result.err for step in EXPERIMENTS)
    page = report.read_text(encoding="utf-8")
    assert page.count("<h2>") == len(EXPERIMENTS) + 1
    assert set(re.findall(r"s table (\d)", page)) >= set("12346789")
    assert page.count("<svg") >= 9
    assert not re.search(r"\bnan\b", re.sub(r"<svg.*?</svg>", "", page, flags=re.DOTALL))


def test_a_report_that_cannot_be_kept_is_refused_before_any_work(tmp_path, notepick):
    path = saved(tmp_path, 10)
    before = path.read_bytes()
    for report, cause in ((tmp_path / "no" / "study.html", "no folder"), (path, "overwrite")):
        result = notepick("study", path, "--report", report, status=1)
        assert cause in result.err
    assert path.read_bytes() == before


def test_too_few_ended_terms_are_refused_with_the_count(history):
    early = history.known_at(parse_month("2012-01"))
    ended = (early.issued + early.loans.term_months + 5 <= early.as_of).sum()
    with pytest.raises(InputError, match=f"needs 1,500 loans .* has {ended:,},"):
        split_history(early, 0)


def test_loans_are_used_once_and_only_when_their_term_has_ended(history):
    learning, testing, notes = split_history(history, 0)
    ended = history.take(history.issued + history.loans.term_months + 5 <= history.as_of)
    assert sorted([*learning.loans.ids, *testing.loans.ids]) == sorted(ended.loans.ids)
    assert f"{len(history) - len(ended):,} loans are left out" in notes[0]
    assert split_history(history, 1)[1].loans.ids != testing.loans.ids


def test_held_out_outcomes_change_no_score_and_no_choice(history, study):
    held = np.isin(history.loans.ids, study.held.history.loans.ids) & (history.end_age > 0)
    swapped = np.where(history.status == DEFAULTED, REPAID, DEFAULTED)
    other = prepared(replace(history, status=np.where(held, swapped, history.status)))
    assert (other.held.defaulted != study.held.defaulted).all()

    def choices(study):
        scores = grades.out_of_fold(study.training)
        matched = [
            grades.matches(study, scores, "grade", how) for how in ("alone", "with better", "in bands")
        ]
        models = study.mlr, study.svm(), study.forest(), study.naive_bayes()
        return matched, models, selection.selection_section(study).text

    np.testing.assert_equal(choices(other), choices(study))


def test_a_history_without_text_grades_or_payments_says_what_it_lacks(history):
    loans = history.loans.without(["desc", "emp_title", "grade", "sub_grade"])
    bare = replace(history, loans=loans, received=np.where(history.issued % 2, history.received, np.nan))
    sections = run_study(bare, TODAY, 0, quiet)
    assert sum("have a grade" in section.text for section in sections) == 2
    assert sum("too little text" in section.text for section in sections) == 2
    page = render("", sections)
    assert "no realised return" in page
    assert "Lead over the interest rate" in page


def test_prosper_is_compared_by_its_own_ratings(tmp_path):
    history = read_history([saved(tmp_path, 2500, platform="prosper")])
    page = render("", run_study(history, TODAY, 0, quiet))
    assert "Grade AA" in page
    assert "Grade HR" in page


def test_a_groups_figures_are_its_loans_own(study):
    held = study.held
    rows, repaid = held.history.loans.annual_rate < 0.12, held.history.status == REPAID
    group = held.summary(rows) | held.summary(rows, "Recall", "Accuracy")
    assert group["Precision"] == pytest.approx(repaid[rows].mean())
    assert group["Recall"] == pytest.approx(rows[repaid].mean())
    assert group["Accuracy"] == pytest.approx((rows == repaid).mean())
    assert group["95% interval"][0] < group["Precision"] < group["95% interval"][1]
    cash = held.flows[rows].sum(axis=0)
    discounts = (1 + group["Realised return"]) ** (-np.arange(1, len(cash) + 1) / 12)
    assert cash @ discounts == pytest.approx(rows.sum())
    assert Table("", [held.summary(rows & ~rows)]).rows == [["0.0%", "-", "-", "-", "-"]]


def test_the_whole_fee_is_charged_on_early_payoffs(study):
    history = study.held.history
    assert study.held.flows.sum(axis=1) == pytest.approx(0.99 * history.received + history.recovered)


def test_the_beta_sweep_maximises_the_papers_likelihood(study):
    x, held_x = (np.column_stack([part.x, np.ones(len(part.x))]) for part in (study.training, study.held))
    repaid = ~study.training.defaulted
    refits = logistic.sweep_beta(study)
    for beta, share in refits[["β", "Share of loans"]][1::3].to_numpy():
        weights = np.where(repaid, 1 / repaid.sum(), beta / (~repaid).sum())

        def loss(theta, weights=weights):
            z = x @ theta
            return weights @ (np.logaddexp(0, z) - repaid * z), (weights * (expit(z) - repaid)) @ x

        theta = minimize(loss, np.zeros(x.shape[1]), jac=True, method="BFGS").x
        assert share == pytest.approx((held_x @ theta > 0).mean(), abs=0.005)
    assert refits["Share of loans"].is_monotonic_decreasing


def test_each_band_is_the_longest_that_meets_its_target():
    # Slices of 100 loans, of which the first 0, 10, 20 and 30 defaulted.
    repaid = np.concatenate([np.arange(100) >= defaults for defaults in (0, 10, 20, 30)])
    assert grades.band_edges(np.arange(400), repaid, [0.95, 0.85, 0.8, 0.5]) == [-np.inf, 199, 199, 299, 399]


def test_a_matched_beta_is_the_odds_of_the_riskiest_loan_taken(study):
    scores = grades.out_of_fold(study.training)
    found = [
        match for match in grades.matches(study, scores, "sub_grade", "with better") if match.model.any()
    ]
    assert len(found) > 20
    for match in found:
        assert ((expit(-study.mlr) / expit(study.mlr) > match.beta) == match.model).all()


def test_information_gain_and_merit_follow_their_definitions():
    rng = np.random.default_rng(0)
    outcome = rng.integers(2, size=2000)
    codes = [outcome * rng.integers(k + 2, size=2000) + rng.integers(3, size=2000) for k in range(3)]
    assert selection.mutual_information(codes[0], outcome) == pytest.approx(
        mutual_info_score(codes[0], outcome) / np.log(2)
    )

    def uncertainty(a, b):
        return 2 * mutual_info_score(a, b) / (mutual_info_score(a, a) + mutual_info_score(b, b))

    relevance = np.mean([uncertainty(one, outcome) for one in codes[:2]])
    merit = selection.subset_merit(codes, outcome)(np.array([[True, True, False]]))
    assert merit[0] == pytest.approx(2 * relevance / np.sqrt(2 + 2 * uncertainty(*codes[:2])))


def test_the_genetic_search_finds_the_subset_that_enumeration_does(study):
    codes = selection.features(study.training).codes[:16].tolist()
    merit = selection.subset_merit(codes, study.training.defaulted.astype(int))
    subsets = np.array(list(product((False, True), repeat=16)))
    found = selection.genetic_search(merit, 16, np.random.default_rng(0))
    assert found.tolist() == np.flatnonzero(subsets[merit(subsets).argmax()]).tolist()


def test_the_forward_search_takes_the_signals_and_skips_noise_and_copies():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(8000, 5))
    x[:, 4] = x[:, 2] + 0.5 * x[:, 4]
    y = rng.random(8000) < expit(1.5 * x[:, 2] + 0.7 * x[:, 0] - 2)
    assert selection.forward_search(x, y, [[k] for k in range(5)]) == [2, 0]


@pytest.mark.parametrize(("kernel", "offset"), [("rbf", 0), ("linear", 0), ("poly", 1), ("sigmoid", 0)])
def test_the_search_on_precomputed_kernels_is_libsvms_own(study, kernel, offset):
    x, y = classifiers.balanced(study.training, 240)
    assert y.sum() == 120 == (~y).sum()
    log_c, log_gamma = (axis[-1 if kernel != "rbf" else 4] for axis in classifiers.GRIDS[kernel])
    model = SVC(kernel=kernel, C=2.0**log_c, gamma=2.0**log_gamma, coef0=offset)
    accuracy = cross_val_score(model, x, y, cv=3).mean()
    assert classifiers.grid_accuracies(x, y, kernel)[log_gamma, log_c] == pytest.approx(accuracy, abs=0.005)


def test_a_lead_in_auc_has_the_bootstraps_error(study):
    risk, rival, y = study.mlr, study.held.history.loans.role("grade"), study.held.defaulted

    def lead(rows):
        return roc_auc_score(y[rows], risk[rows]) - roc_auc_score(y[rows], rival[rows])

    gain, error = comparison.auc_gain(risk, rival, y)
    assert gain == pytest.approx(lead(slice(None)))
    draws = np.random.default_rng(0).integers(len(y), size=(300, len(y)))
    assert error == pytest.approx(np.std([lead(rows) for rows in draws]), rel=0.15)


def test_a_words_effect_is_found_in_its_months_apart_from_the_rate():
    rng = np.random.default_rng(0)
    costly = rng.integers(2, size=100_000)
    used = rng.random(100_000) < 0.1 + 0.5 * costly
    hazard = 0.003 * (1 + 2 * costly[:, None]) * np.where(used[:, None], np.repeat([2.0, 0.5], 12), 1)
    hits = rng.random(hazard.shape) < hazard
    defaulted = hits.any(axis=1)
    observed = Observed(None, np.where(defaulted, hits.argmax(axis=1) + 1, 24), defaulted, None)
    low, ratio, high = words.hazard_ratios(observed, used, costly, (0, 12, 24, 36))
    assert ratio[:2] == pytest.approx([2, 0.5], rel=0.07)
    assert np.isnan(ratio[2])

    # In one stratum, the variance of the log ratio is the sum of the reciprocal counts.
    low, _, high = words.hazard_ratios(observed, used, 0 * costly, (0, 24))[:, 0]
    error = np.sqrt(1 / defaulted[used].sum() + 1 / defaulted[~used].sum())
    assert np.log(high / low) == pytest.approx(2 * 1.96 * error)


def test_the_words_planted_in_defaulters_texts_rank_higher_among_them(study):
    ranks = word_ranks(study.training.tfidf, study.training.defaulted).set_axis(study.training.words)
    assert ranks.defaulted["bill"] < ranks.repaid["bill"]
    assert ranks.defaulted["lower"] > ranks.repaid["lower"]
