import re
import subprocess
import sys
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
from notepick.research.study import logistic, machines, matching, models, selection, words
from notepick.research.study.experiments import EXPERIMENTS, run_study
from notepick.research.study.groups import group
from notepick.research.study.split import divide, prepare
from notepick.schemas.validation import OperatingPoint
from tests import madeup

TODAY = date(2020, 1, 1)


def quiet(step, done, total):
    pass


def notepick(*arguments):
    command = [sys.executable, "-W", "error", "-m", "notepick", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def saved(folder, *arguments, **options):
    path = folder / "history.csv"
    path.write_bytes(madeup.history_csv(*arguments, **options))
    return path


@pytest.fixture(scope="module")
def split(history):
    return prepare(history, TODAY, 0, quiet)


def test_the_command_writes_every_experiment_in_one_page(tmp_path):
    report = tmp_path / "study.html"
    result = notepick("study", saved(tmp_path, 2200), "--report", report)
    assert result.returncode == 0, result.stderr
    assert all(step in result.stderr for step in EXPERIMENTS)
    page = report.read_text(encoding="utf-8")
    assert page.count("<h2>") == len(EXPERIMENTS) + 1
    assert set(re.findall(r"s table (\d)", page)) >= set("12346789")
    assert page.count("<svg") >= 9
    assert not re.search(r"\bnan\b", re.sub(r"<svg.*?</svg>", "", page, flags=re.DOTALL))


def test_a_report_that_cannot_be_kept_is_refused_before_any_work(tmp_path):
    path = saved(tmp_path, 10)
    before = path.read_bytes()
    for report, cause in ((tmp_path / "no" / "study.html", "no folder"), (path, "overwrite")):
        result = notepick("study", path, "--report", report)
        assert result.returncode == 1
        assert cause in result.stderr
    assert path.read_bytes() == before


def test_too_few_ended_terms_are_refused_with_the_count(history):
    early = history.known_at(parse_month("2012-01"))
    ended = (early.issued + early.loans.term_months + 5 <= early.as_of).sum()
    with pytest.raises(InputError, match=f"needs 1,500 loans .* has {ended:,},"):
        divide(early, 0)


def test_loans_are_used_once_and_only_when_their_term_has_ended(history):
    learning, testing, notes = divide(history, 0)
    ended = history.take(history.issued + history.loans.term_months + 5 <= history.as_of)
    assert sorted([*learning.loans.ids, *testing.loans.ids]) == sorted(ended.loans.ids)
    assert f"{len(history) - len(ended):,} loans are left out" in notes[0]
    assert divide(history, 1)[1].loans.ids != testing.loans.ids


def test_held_out_outcomes_change_no_score_and_no_choice(history, split):
    held = np.isin(history.loans.ids, split.held.history.loans.ids) & (history.end_age > 0)
    swapped = np.where(history.status == DEFAULTED, REPAID, DEFAULTED)
    other = prepare(replace(history, status=np.where(held, swapped, history.status)), TODAY, 0, quiet)
    assert (other.held.defaulted != split.held.defaulted).all()
    for name, risk in split.risks.items():
        np.testing.assert_allclose(other.risks[name], risk, rtol=1e-9)
    for way in ("alone", "with better", "in bands"):
        ours, theirs = (matching.matches(one, "mlr", "grade", way) for one in (split, other))
        assert [(m.target, m.model.tolist()) for m in ours] == [(m.target, m.model.tolist()) for m in theirs]
    assert selection.selection_section(other).text == selection.selection_section(split).text
    kernels = [[row[:4] for row in machines.svm_section(one).tables[0].rows] for one in (split, other)]
    assert kernels[0] == kernels[1]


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


def test_a_groups_figures_are_its_loans_own(split):
    held = split.held
    rows = held.history.loans.annual_rate < 0.12
    one, repaid = group(held, rows), held.history.status == REPAID
    assert one.precision == pytest.approx(repaid[rows].mean())
    assert one.recall == pytest.approx(rows[repaid].mean())
    assert one.low < one.precision < one.high
    cash = held.flows[rows].sum(axis=0)
    discounts = (1 + one.annual_return) ** (-np.arange(1, len(cash) + 1) / 12)
    assert cash @ discounts == pytest.approx(rows.sum())
    assert group(held, rows & ~rows).cells == ["0.0%", "–", "–", "–"]


def test_the_whole_fee_is_charged_on_early_payoffs(split):
    history = split.held.history
    assert split.held.flows.sum(axis=1) == pytest.approx(0.99 * history.received + history.recovered)


def test_the_beta_sweep_maximises_the_papers_likelihood(split):
    x, held_x = (np.column_stack([part.x, np.ones(len(part))]) for part in (split.training, split.held))
    repaid = ~split.training.defaulted
    refits = logistic.sweep_beta(split)
    for refit in refits[1::3]:
        weights = np.where(repaid, 1 / repaid.sum(), refit.beta / (~repaid).sum())

        def loss(theta, weights=weights):
            z = x @ theta
            return weights @ (np.logaddexp(0, z) - repaid * z), (weights * (expit(z) - repaid)) @ x

        theta = minimize(loss, np.zeros(x.shape[1]), jac=True, method="BFGS").x
        assert refit.recommended.share == pytest.approx((held_x @ theta > 0).mean(), abs=0.005)
    shares = [refit.recommended.share for refit in refits]
    assert shares == sorted(shares, reverse=True)


def test_each_band_is_the_longest_that_meets_its_target():
    # Five equal slices, of which 100%, 90%, 80%, 70% and 60% were repaid.
    cuts = [
        OperatingPoint(
            threshold=0.1 * k,
            share_recommended=0.2 * k,
            precision=1.05 - 0.05 * k,
            precision_lower_bound=0,
            mean_rate=0,
        )
        for k in range(1, 6)
    ]
    assert matching.band_edges(cuts, [0.95, 0.85, 0.72, 0.5]) == pytest.approx([0, 0.2, 0.2, 0.4, 0.5])


def test_a_matched_beta_recommends_the_same_loans_in_the_service(split):
    found = [m for m in matching.matches(split, "blend", "sub_grade", "with better") if m.model.any()]
    assert len(found) > 20
    for match in found:
        threshold = split.scorer.policy("blend", match.beta).threshold
        assert ((split.risks["blend"] < threshold) == match.model).all()


def test_information_gain_and_merit_follow_their_definitions():
    rng = np.random.default_rng(0)
    outcome = rng.integers(2, size=2000)
    codes = [outcome * rng.integers(k + 2, size=2000) + rng.integers(3, size=2000) for k in range(3)]
    assert selection.shared_bits(codes[0], outcome) == pytest.approx(
        mutual_info_score(codes[0], outcome) / np.log(2)
    )

    def uncertainty(a, b):
        return 2 * mutual_info_score(a, b) / (mutual_info_score(a, a) + mutual_info_score(b, b))

    relevance = np.mean([uncertainty(one, outcome) for one in codes[:2]])
    merit = selection.subset_merit(codes, outcome)(np.array([[True, True, False]]))
    assert merit[0] == pytest.approx(2 * relevance / np.sqrt(2 + 2 * uncertainty(*codes[:2])))


def test_the_genetic_search_finds_the_subset_that_enumeration_does(split):
    codes = [one.codes for one in selection.features(split)[:16]]
    merit = selection.subset_merit(codes, split.training.defaulted.astype(int))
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
def test_the_exact_machine_is_libsvms_own(split, kernel, offset):
    rows = machines.balanced_rows(split.training.defaulted, 240)
    x, y = split.training.x[rows], split.training.defaulted[rows]
    assert y.sum() == 120 == (~y).sum()
    log_c, log_gamma = (int(axis[-1 if kernel != "rbf" else 4]) for axis in machines.GRIDS[kernel])
    model = SVC(kernel=kernel, C=2.0**log_c, gamma=2.0**log_gamma, coef0=offset)
    place = (4, 4) if kernel == "rbf" else (-1, -1)
    accuracy = cross_val_score(model, x, y, cv=3).mean()
    assert machines.grid_accuracies(x, y, kernel)[place] == pytest.approx(accuracy, abs=0.005)
    theirs = model.set_params(class_weight={True: 1.5}).fit(x, y).decision_function(split.held.x)
    ours = machines.exact_scores(x, y, split.held.x, kernel, log_c, log_gamma, 1.5)
    np.testing.assert_allclose(ours, theirs, atol=0.02)


def test_a_lead_in_auc_has_the_bootstraps_error(split):
    risk, rival, y = split.risks["mlr"], split.held.history.loans.role("grade"), split.held.defaulted

    def lead(rows):
        return roc_auc_score(y[rows], risk[rows]) - roc_auc_score(y[rows], rival[rows])

    gain, error = models.auc_gain(risk, rival, y)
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
    life = Observed(None, np.where(defaulted, hits.argmax(axis=1) + 1, 24), defaulted, None)
    low, ratio, high = words.hazard_ratios(life, used, costly, (0, 12, 24, 36))
    assert ratio[:2] == pytest.approx([2, 0.5], rel=0.07)
    assert np.isnan(ratio[2])

    # In one stratum, the variance of the log ratio is the sum of the reciprocal counts.
    low, _, high = words.hazard_ratios(life, used, 0 * costly, (0, 24))[:, 0]
    error = np.sqrt(1 / defaulted[used].sum() + 1 / defaulted[~used].sum())
    assert np.log(high / low) == pytest.approx(2 * 1.96 * error)


def test_the_words_planted_in_defaulters_texts_rank_higher_among_them(split):
    ranks = words.word_ranks(split.training.sample)
    stems = [stem for _, stem in split.scorer.bundle.encoding.words]
    bill, lower = stems.index("bill"), stems.index("lower")
    assert ranks.defaulted[bill] < ranks.repaid[bill]
    assert ranks.defaulted[lower] > ranks.repaid[lower]
