"""Fit LightGBM and an optbinning scorecard in each period of a walk-forward, and score its test loans.

Run by `benchmarks.accuracy` in the peers' own environment: python credit_models.py FOLDER
FOLDER holds MONTH.train.parquet and MONTH.test.parquet, and gains MONTH.scores.parquet.
"""

import sys
from pathlib import Path

import lightgbm
import pandas as pd
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

FEWEST_DEFAULTS = 30


def boosted(x, y, test):
    """Small, regularised trees, as suits a weak signal, stopped early on a fifth of the loans."""
    x, held_x, y, held_y = train_test_split(x, y, test_size=0.2, stratify=y, random_state=0)
    settings = {
        "objective": "binary",
        "learning_rate": 0.03,
        "num_leaves": 8,
        "min_data_in_leaf": 50,
        "feature_fraction": 0.5,
        "lambda_l2": 10,
        "seed": 0,
        "deterministic": True,
        "num_threads": 1,
        "verbose": -1,
    }
    stop = lightgbm.early_stopping(100, verbose=False)
    held = lightgbm.Dataset(held_x, held_y)
    return lightgbm.train(settings, lightgbm.Dataset(x, y), 2000, [held], callbacks=[stop]).predict(test)


def scorecard(x, y, test):
    """Monotonic bins, weights of evidence and a logistic regression, on the fields with some information."""
    labels = list(x.select_dtypes("category"))
    x, test = (frame.astype(dict.fromkeys(labels, object)) for frame in (x, test))
    binning = BinningProcess(
        list(x),
        categorical_variables=labels,
        selection_criteria={"iv": {"min": 0.02}},
        binning_fit_params={name: {"monotonic_trend": "auto_asc_desc"} for name in x if name not in labels},
    )
    return Scorecard(binning, LogisticRegression(max_iter=1000)).fit(x, y).predict_proba(test)[:, 1]


for path in sorted(Path(sys.argv[1]).glob("*.train.parquet")):
    train, test = (pd.read_parquet(str(path).replace(".train.", part)) for part in (".train.", ".test."))
    scores = {}
    for label in train.columns.difference(test.columns):
        known = train.dropna(subset=label)
        x, y = known[test.columns], known[label].astype(int)
        x = x.loc[:, x.nunique() > 1]
        if min(y.sum(), len(y) - y.sum()) >= FEWEST_DEFAULTS:
            scores[f"LightGBM, {label}"] = boosted(x, y, test[x.columns])
            scores[f"scorecard, {label}"] = scorecard(x, y, test[x.columns])
    pd.DataFrame(scores, index=test.index).to_parquet(str(path).replace(".train.", ".scores."))
