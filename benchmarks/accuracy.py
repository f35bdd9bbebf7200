"""Measure `blend` on loans that no step of its training saw. Each fold runs the whole pipeline.

python benchmarks/accuracy.py DATA [folds] [forward] [later] [prosper]
"""

import argparse
import json
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from notepick.ingest import read_history
from notepick.loans.cashflows import expected_flows
from notepick.loans.history import DEFAULTED, History
from notepick.loans.months import month_number
from notepick.loans.returns import annual_irr
from notepick.numeric import Floats, Ints
from notepick.platforms import PLATFORMS
from notepick.scoring.scorer import Scorer
from notepick.training.evidence import censored_auc, seen_shares
from notepick.training.pipeline import train

EARLY = "lendingclub/history/loans_2007_2011.csv.gz"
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
    realised = history.realised_flows(PLATFORMS["lendingclub"].fee)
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


def forward(data: Path, year: int = 2011) -> dict[str, object]:
    history = read_history([data / EARLY])
    test = history.take(history.issued // 12 == year)
    probability, defaulted, term = np.empty(len(test)), test.status == DEFAULTED, test.loans.term_months
    for start in range(month_number(year, 1), month_number(year + 1, 1), 3):
        rows = (start <= test.issued) & (test.issued < start + 3)
        probability[rows] = fitted(history.known_at(start)).assess(test.loans.take(rows)).default_probability
    return {
        "auc": {
            "blend": roc_auc_score(defaulted, probability),
            "sub_grade": roc_auc_score(defaulted, test.loans["sub_grade"]),
        },
        "predicted over actual": {
            f"{months} months": probability[term == months].mean() / defaulted[term == months].mean()
            for months in np.unique(term)
        },
    }


def _ranking(history: History, rows: np.ndarray) -> dict[str, object]:
    """Also the calibration of the fullest rows, which are like live listings, with and without bureau."""
    loans, life = history.loans, history.observed()
    bureau = [column.name for column in loans.layout.columns if column.bureau]
    probability, so_far = np.empty(len(history)), np.empty((2, len(history)))
    for scorer, held in held_out(history):
        whole, bare = scorer.assess(loans.take(held)), scorer.assess(loans.take(held).without(bureau))
        probability[held] = whole.default_probability
        for expected, one in zip(so_far, (whole, bare), strict=True):
            expected[held] = one.default_probability * seen_shares(one.outcomes.default, life.window[held])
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
    measures = {measure.__name__: measure for measure in (folds, forward, later, prosper)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds lendingclub/ and prosper/")
    parser.add_argument("measures", nargs="*", help="by default all")
    arguments = parser.parse_args()
    for name in arguments.measures or measures:
        print(json.dumps({name: measures[name](arguments.data)}, indent=1), flush=True)
