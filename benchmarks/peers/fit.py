"""Fit the peers' models to the sizes in `job.json`, save them, and print their sizes and their answers."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
from listings import MODELS, encoder, scikit_learn
from skl2onnx import to_onnx
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def columns(loans, width):
    """The first `width` of: purpose and home flags, every number, grade and state flags."""

    def flags(*fields):
        return [(field, label) for field in fields for label in sorted(loans[field].dropna().unique())]

    first = flags("purpose", "homeOwnership")
    medians = loans.drop(columns=["id", "memberId"]).select_dtypes("number").median()[: width - len(first)]
    labels = (first + flags("subGrade", "addrState"))[: width - len(medians)]
    return {"medians": medians.to_dict(), "labels": labels}


def fitted(model, size, x, y):
    if model == "mlr":
        return make_pipeline(StandardScaler(), LogisticRegression(solver="newton-cholesky")).fit(x, y)
    trees = {"n_estimators": size["trees"], "max_depth": size["depth"], "random_state": 0}
    # HistGradientBoostingClassifier fits sooner, but predicts with a Python call for each tree.
    return GradientBoostingClassifier(**trees, max_features=0.1, subsample=0.5).fit(x, y)


def size_of(estimator, x):
    if not hasattr(estimator, "estimators_"):
        return {"inputs": x.shape[1]}
    trees = [one.tree_ for one in np.ravel(estimator.estimators_)]
    depth, nodes = max(tree.max_depth for tree in trees), sum(tree.node_count for tree in trees)
    return {"inputs": x.shape[1], "trees": len(trees), "depth": depth, "nodes": nodes}


def main():
    job, report = json.loads(Path("job.json").read_text()), {}
    loans = pd.DataFrame(job["loans"])
    texts = {name: any(isinstance(loan[name], str) for loan in job["loans"]) for name in loans}
    Path("fields.json").write_text(json.dumps(texts))
    for model in MODELS:
        size = job["sizes"][model]
        Path(f"{model}.json").write_text(json.dumps(columns(loans, size["inputs"])))
        x = encoder(model)(job["loans"])
        estimator = fitted(model, size, x, job["defaulted"])
        Path(f"{model}.pickle").write_bytes(pickle.dumps(estimator))
        graph = to_onnx(estimator, x[:1], options={"zipmap": False})
        Path(f"{model}.onnx").write_bytes(graph.SerializeToString())
        report[model] = {"size": size_of(estimator, x), "answers": scikit_learn(model)(job["check"]).tolist()}
    print(json.dumps(report))


if __name__ == "__main__":
    main()
