"""Measure forecasts on loans that no step of training saw.

python -m benchmarks.accuracy DATA [forward] [folds] [later] [prosper]

`forward`, the default, back-tests 2011 and 2013-2015, with LightGBM and an optbinning scorecard in the same
walk-forward. The others run the whole pipeline in five random folds.
"""

import argparse
import json
import subprocess
from collections import Counter
from collections.abc import Iterator
from datetime import date
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold

from benchmarks.environments import ROOT, programs
from benchmarks.tables import print_table
from notepick.ingest import read_history
from notepick.loans.cashflows import expected_flows, instalment
from notepick.loans.columns import Loans
from notepick.loans.history import DEFAULTED, RUNNING, History
from notepick.loans.months import month_name, month_number
from notepick.loans.returns import annual_irr
from notepick.numeric import Floats, Ints
from notepick.research.backtest.run import backtest
from notepick.research.backtest.summary import year_table
from notepick.research.backtest.walk_forward import SIMULATED, cohorts
from notepick.schemas.research import Backtest, BacktestOptions
from notepick.scoring.scorer import Scorer
from notepick.training.pipeline import train
from notepick.training.validation import censored_auc, observed_shares

EARLY = "lendingclub/history/loans_2007_2011.csv.gz"
FINISHED = "lendingclub/finished/finished_2012_2015.csv.gz"
PERIODS = [("2011-01", "2011-12"), ("2013-01", "2015-12")]
FIRST_YEAR = "first-year defaults"
PRECISION = 0.959


def fitted(history: History) -> Scorer:
    return Scorer(train(history, date.today(), models=("blend",)))


def held_out(history: History) -> Iterator[tuple[Scorer, Ints]]:
    splitter = StratifiedKFold(5, shuffle=True, random_state=0)
    for rows, held in splitter.split(history.issued, history.status == DEFAULTED):
        yield fitted(history.take(rows)), held


def safest_share(risk: Floats, history: History) -> dict[str, float]:
    """The largest share of loans, safest first and ties kept together, that reached the precision."""
    order = np.argsort(risk, kind="stable")
    precision = np.cumsum(history.status[order] != DEFAULTED) / np.arange(1, len(order) + 1)
    last = np.flatnonzero((precision >= PRECISION) & (np.diff(risk[order], append=np.inf) > 0))[-1]
    return {
        "share": (last + 1) / len(order),
        "mean_rate": history.loans.annual_rate[order[: last + 1]].mean(),
    }


def folds(data: Path) -> dict[str, object]:
    history = read_history([data / EARLY])
    loans, defaulted, columns = history.loans, history.status == DEFAULTED, history.loans.layout.columns
    removals = {
        "nothing": [],
        "text": [c.name for c in columns if c.kind == "text"],
        "bureau": [c.name for c in columns if c.bureau],
        "all but amount, term and rate": [
            c.name for c in columns if c.name not in ("loan_amnt", "term", "int_rate")
        ],
    }
    probability = {name: np.empty(len(history)) for name in removals}
    realised = history.realised_flows(loans.layout.fee)
    expected = np.zeros(realised.shape)
    for scorer, held in held_out(history):
        for name, fields in removals.items():
            probability[name][held] = scorer.assess(loans.take(held).without(fields)).default_probability
        flows = expected_flows(scorer.assess(loans.take(held)).outcomes)
        expected[held, : flows.shape[1]] = flows
    grades = np.array(loans.labels("grade"))
    groups = {str(grade): grades == grade for grade in np.unique(grades)}
    groups |= {f"{term} months": loans.term_months == term for term in np.unique(loans.term_months)}
    risks = {"blend": probability["nothing"], "sub_grade": loans["sub_grade"]}
    return {
        "auc": {name: roc_auc_score(defaulted, risk) for name, risk in risks.items()},
        f"at precision {PRECISION}": {name: safest_share(risk, history) for name, risk in risks.items()},
        "predicted over actual, removing": {
            name: p.mean() / defaulted.mean() for name, p in probability.items()
        },
        "expected and realised return": {
            name: annual_irr(np.array([expected[rows].mean(axis=0), realised[rows].mean(axis=0)])).tolist()
            for name, rows in groups.items()
            if rows.sum() >= 1000
        },
    }


def forward(data: Path, retrain_months: int, peers: bool) -> None:
    """Print each period's forecasts beside their outcomes, by term and year, and then the peers'."""
    history, inside, tried = read_history([data / EARLY, data / FINISHED]), Counter(), Counter()
    for start, end in PERIODS:
        options = BacktestOptions(start=start, end=end, retrain_months=retrain_months)
        tested = backtest(history, options)
        scores = peer_scores(history, tested) if peers else None
        for term in dict.fromkeys(result.term for result in tested.results):
            table = year_table(tested, term)
            print(f"{table.caption}, {start} to {end}\n")
            print_table(table.header, table.rows + (peer_rows(scores[scores.term == term]) if peers else []))
        for result in tested.overall:
            if result.inside_90 is not None:
                inside[result.strategy] += result.inside_90
                tried[result.strategy] += result.cohorts
    for name in SIMULATED:
        print(f"{name}: {inside[name]} of {tried[name]} cohorts were inside the 90% interval.")


def peer_scores(history: History, tested: Backtest) -> pd.DataFrame:
    """Score the back-test's loans with the peers, trained on what Notepick's model of that month knew."""
    keys, options = {(cohort.month, cohort.term) for cohort in tested.cohorts}, tested.options
    kept = [
        cohort for cohort in cohorts(history, options)[0] if (month_name(cohort.month), cohort.term) in keys
    ]
    with TemporaryDirectory() as folder:
        for month, period in groupby(kept, lambda cohort: cohort.trained_at(options)):
            past, rows = history.known_at(month), np.concatenate([cohort.rows for cohort in period])
            peer_features(past.loans).assign(**peer_labels(past)).to_parquet(
                f"{folder}/{month}.train.parquet"
            )
            peer_features(history.loans.take(rows)).set_axis(rows).to_parquet(
                f"{folder}/{month}.test.parquet"
            )
        subprocess.run(
            [programs("credit") / "python", ROOT / "benchmarks/peers/credit_models.py", folder], check=True
        )
        scores = pd.concat(map(pd.read_parquet, sorted(Path(folder).glob("*.scores.parquet"))))
    loans = history.take(scores.index.to_numpy())
    return scores.assign(
        term=loans.loans.term_months, year=loans.issued // 12, defaulted=loans.status == DEFAULTED
    )


def peer_features(loans: Loans) -> pd.DataFrame:
    """Give the peers the fields and ratios that Notepick's models may use, but no text."""
    layout, columns = loans.layout, {}
    for column in layout.columns:
        if column.feature and column.kind == "category":
            columns[column.name] = pd.Categorical(loans.labels(column.name), column.choices)
        elif column.feature and column.kind in ("number", "rank"):
            columns[column.name] = loans[column.name]
    payment = loans.role("amount") * instalment(loans.annual_rate, loans.term_months)
    columns["payment_over_income"] = payment / (loans.role("income") + 1)
    columns |= {f"{top}_over_{bottom}": loans[top] / (loans[bottom] + 1) for top, bottom in layout.ratios}
    return pd.DataFrame(columns)


def peer_labels(past: History) -> dict[str, Floats]:
    """A classifier needs a yes or no for each loan, so the peers get each usual way round running loans."""
    observed = past.observed()
    return {
        "ended terms": np.where(observed.window == past.loans.term_months, observed.defaulted, np.nan),
        "finished loans": np.where(past.status != RUNNING, past.status == DEFAULTED, np.nan),
        FIRST_YEAR: np.where(observed.window >= 12, observed.defaulted & (observed.months <= 12), np.nan),
    }


def peer_rows(scores: pd.DataFrame) -> list[list[str]]:
    """Tabulate each peer by year and in all. First-year defaults give a ranking, but no level."""
    figures = {
        "AUC": lambda y, p: f"{roc_auc_score(y, p):.3f}",
        "log loss": lambda y, p: f"{log_loss(y, p):.4f}",
        "predicted / actual defaults": lambda y, p: f"{p.sum() / y.sum():.2f}",
    }
    groups = [*(rows for _, rows in scores.groupby("year")), scores]
    return [
        [f"{peer}: {name}"]
        + [measure(rows.defaulted, rows[peer]) if rows[peer].notna().all() else "-" for rows in groups]
        for name, measure in figures.items()
        for peer in scores.columns.difference(["term", "year", "defaulted"])
        if name == "AUC" or FIRST_YEAR not in peer
    ]


def _ranking(history: History, rows: np.ndarray) -> dict[str, object]:
    """Also the calibration of the fullest rows, which are like live listings, with and without bureau."""
    loans, life = history.loans, history.observed()
    bureau = [column.name for column in loans.layout.columns if column.bureau]
    probability, so_far = np.empty(len(history)), np.empty((2, len(history)))
    for scorer, held in held_out(history):
        whole, bare = scorer.assess(loans.take(held)), scorer.assess(loans.take(held).without(bureau))
        probability[held] = whole.default_probability
        for expected, one in zip(so_far, (whole, bare), strict=True):
            expected[held] = one.default_probability * observed_shares(
                one.outcomes.default, life.window[held]
            )
    given = (~np.isnan(loans.numbers)).sum(axis=1)
    test, full = history.take(rows), rows & (given >= 0.7 * given.max())
    return {
        "loans": len(test),
        "blend": censored_auc(probability[rows], test),
        "grade": censored_auc(test.loans.role("sub_grade"), test),
        "defaults in the fullest rows": int(life.defaulted[full].sum()),
        "predicted over actual there, with and without the bureau": (
            so_far[:, full].sum(axis=1) / life.defaulted[full].sum()
        ).tolist(),
    }


def later(data: Path) -> dict[str, object]:
    history = read_history(sorted((data / EARLY).parent.glob("*.gz")))
    return _ranking(history, history.issued >= month_number(2012, 1))


def prosper(data: Path) -> dict[str, object]:
    history = read_history([data / "prosper/loans_2007_2013.csv.gz"])
    return _ranking(history, ~np.isnan(history.loans.role("sub_grade")))


if __name__ == "__main__":
    in_folds = {measure.__name__: measure for measure in (folds, later, prosper)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the folder that holds lendingclub/ and prosper/")
    parser.add_argument("measures", nargs="*", default=["forward"])
    parser.add_argument("--retrain-months", type=int, default=12)
    parser.add_argument("--no-peers", action="store_true")
    arguments = parser.parse_args()
    for name in arguments.measures:
        if name == "forward":
            forward(arguments.data, arguments.retrain_months, not arguments.no_peers)
        else:
            print(json.dumps({name: in_folds[name](arguments.data)}, indent=1), flush=True)
