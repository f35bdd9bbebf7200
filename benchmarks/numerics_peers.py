"""The peers' side of `numerics.py`, run by a Python that has cvxpy, skfolio, scikit-learn and pandas.

It reads one JSON line for each job, [name, input file], and answers [seconds, result].
"""

import json
import sys
import time
from functools import cache
from pathlib import Path

import cvxpy as cp
import numpy as np
import pandas as pd
from scipy import sparse
from skfolio import RiskMeasure
from skfolio.optimization import MeanRisk, ObjectiveFunction
from skfolio.prior import BasePrior, FactorModel, ReturnDistribution
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

NUMBERS = ["intRate", "term", "loanAmount", "annualInc", "dti", "ficoRangeLow", "inqLast6Mths", "revolUtil"]
LABELS = ["subGrade", "purpose", "homeOwnership"]
TEXTS = ["desc", "empTitle"]
DELAY = 12


def exposures(problem):
    """Each loan's loadings on its cluster and on model risk, and those factors' covariance."""
    loading, clusters = problem["loading"], len(problem["cluster_covariance"])
    covariance = np.eye(clusters + 1)
    covariance[:-1, :-1] = problem["cluster_covariance"]
    on_cluster = np.eye(clusters)[problem["cluster"]]
    return loading[:, None] * np.column_stack([on_cluster, problem["model_risk"]]), covariance


def with_cvxpy(problem):
    loadings, covariance = exposures(problem)
    y, factors, scale = cp.Variable(len(loadings), nonneg=True), cp.Variable(len(covariance)), cp.Variable()
    variance = cp.quad_form(factors, covariance, assume_PSD=True) + problem["specific_variance"] @ cp.square(
        y
    )
    rules = [factors == sparse.csr_array(loadings.T) @ y, problem["mean"] @ y == 1, cp.sum(y) == scale]
    cp.Problem(cp.Minimize(100 * variance), [*rules, y <= scale * problem["cap"]]).solve(cp.CLARABEL)
    return y.value / scale.value


class Given(BasePrior):
    """Loans have no past returns to estimate from."""

    def __init__(self, make):
        self.make = make

    def fit(self, X, y=None):
        self.return_distribution_ = self.make()
        return self


def with_skfolio(problem):
    """In factor form, which is far quicker than giving it the dense covariance alone."""
    loadings, covariance = exposures(problem)
    mean, (loans, factors) = problem["mean"], loadings.shape
    dense, returns = loadings @ covariance @ loadings.T, np.tile(mean, (2, 1))
    dense[np.diag_indices(loans)] += problem["specific_variance"]
    model = FactorModel(
        observations=np.arange(2), asset_names=np.arange(loans), factor_names=np.arange(factors),
        loading_matrix=loadings, factor_covariance=covariance, factor_mu=np.zeros(factors),
        idio_covariance=problem["specific_variance"], factor_families=None, exposures=None,
        factor_returns=None, idio_mu=None, idio_returns=None, idio_variances=None,
    )  # fmt: skip
    prior = Given(lambda: ReturnDistribution(mean, dense, returns, factor_model=model))
    optimiser = MeanRisk(
        ObjectiveFunction.MAXIMIZE_RATIO,
        RiskMeasure.STANDARD_DEVIATION,
        prior_estimator=prior,
        max_weights=float(problem["cap"]),
    )
    return optimiser.fit(returns).weights_


def payments(rate, term, months, rules):
    """Per dollar, [month, loan]: a regular instalment, a payoff, a recovery and the opening balance."""
    fee, _, capped_months, recovery = rules
    growth, age = 1 + rate / 12, np.arange(months)[:, None]
    regular = (growth - 1) / (1 - growth**-term)
    balance = np.maximum(growth**term - growth**age, 0) / (growth**term - 1)
    final = balance * growth - fee * np.where(age < capped_months, regular, balance * growth)
    return regular * (1 - fee) * (age < term), final, recovery * balance, balance


def monte_carlo(book):
    """Correlated defaults and prepayments, with a draw for each month; then each path's IRR."""
    random, paths, months = np.random.default_rng(1), int(book["paths"]), book["default"].shape[1]
    amounts, p = book["amounts"], book["default"].sum(axis=1).astype(np.float32)
    flows = payments(book["rate"], book["term"], months, book["rules"])[:3]
    regular, final, recovery = ((amounts * part).astype(np.float32) for part in flows)
    if_bad, if_good = (
        (chance / (chance[:, ::-1].cumsum(axis=1)[:, ::-1] + 1e-300)).T.astype(np.float32, order="C")
        for chance in (book["default"], book["payoff"])
    )
    spread = np.sqrt(np.log1p(book["market"] ** 2))
    market = random.lognormal(-(spread**2) / 2, spread, (paths, 1))
    local = random.multivariate_normal(np.zeros(len(book["local"])), book["local"], paths)
    model_risk, cash = random.normal(0, book["model_risk"], (paths, 1)), np.zeros((paths, months + DELAY))

    step = max(1, 50_000 // len(p))  # blocks that fit the processor's cache
    for block in (slice(first, first + step) for first in range(0, paths, step)):
        shock = market[block] * (1 + local[block][:, book["cluster"]] + model_risk[block] * book["residual"])
        bad = (random.random(shock.shape, dtype=np.float32) < p + p * (1 - p) * (shock - 1)).astype(
            np.float32
        )
        running = np.ones_like(bad)
        for month in range(months):
            hazard = if_good[month] + bad * (if_bad[month] - if_good[month])
            ended = running * (random.random(bad.shape, dtype=np.float32) < hazard)
            defaulted = ended * bad
            running -= ended
            cash[block, month] += running @ regular[month] + (ended - defaulted) @ final[month]
            cash[block, month + DELAY] += defaulted @ recovery[month]

    factor, columns = np.ones(paths), cash.T / amounts.sum()
    for _ in range(6):
        value, slope = np.zeros(paths), np.zeros(paths)
        for column in columns[::-1]:
            slope, value = slope * factor + value, value * factor + column
        factor -= (value * factor - 1) / (slope * factor + value)
    returns = factor**-12 - 1
    return {
        "mean": returns.mean(),
        "standard_deviation": returns.std(),
        "quantiles": np.quantile(returns, [0.05, 0.5, 0.95]),
        "histogram": np.histogram(returns, 40)[0],
        "cash_band": np.quantile(cash, [0.05, 0.95], axis=0),
    }


@cache
def classifier(history):
    """Of the default model's families: a logistic regression with TF-IDF words, and boosted trees."""
    frame = pd.read_json(history)
    facts = [
        (make_pipeline(SimpleImputer(), StandardScaler()), NUMBERS),
        (OneHotEncoder(handle_unknown="ignore"), LABELS),
    ]
    words = [(TfidfVectorizer(min_df=10), name) for name in TEXTS]
    linear = make_pipeline(make_column_transformer(*facts, *words), LogisticRegression(max_iter=1000))
    trees = make_pipeline(
        make_column_transformer(("passthrough", NUMBERS)), HistGradientBoostingClassifier(max_depth=3)
    )
    blend = VotingClassifier([("linear", linear), ("trees", trees)], voting="soft")
    return blend.fit(frame.fillna(dict.fromkeys(TEXTS, "")), frame["defaulted"])


def whole_request(job):
    """Bytes to bytes. It reads only the fields that it uses, and takes one monthly curve for each term."""
    frame = pd.DataFrame(
        json.loads(job["payload"].tobytes())["loans"], columns=["id", "addrZip", *NUMBERS, *LABELS, *TEXTS]
    )
    p = classifier(str(job["history"])).predict_proba(frame.fillna(dict.fromkeys(TEXTS, "")))[:, 1]
    rate, term, budget = frame["intRate"].to_numpy() / 100, frame["term"].to_numpy(), float(job["budget"])
    default = p[:, None] * job["default_curves"][(term == 60) * 1]
    payoff = (1 - p[:, None]) * job["payoff_curves"][(term == 60) * 1]

    regular, final, recovery, balance = (part.T for part in payments(rate, term, 60, job["rules"]))
    discount = 1.03 ** (-np.arange(1, 61) / 12)
    before = np.cumsum(regular * discount, axis=1) - regular * discount - 1
    years = ((default + payoff)[:, ::-1].cumsum(axis=1)[:, ::-1] * balance) @ discount / 12
    bad, good = ((before + discount * end) / years[:, None] for end in (recovery / 1.03, final))
    lost, repaid = (default * bad).sum(axis=1), (payoff * good).sum(axis=1)
    mean, loading = lost + repaid, (1 - p) * lost - p * repaid
    variance = (default * bad**2 + payoff * good**2).sum(axis=1) - mean**2

    cluster = job["cluster_by_zip"][frame["addrZip"].str[:3].astype(int)]
    priced = job["price_weights"] @ [np.ones(len(p)), np.log(rate / 0.12), np.log(term / 36)]
    residual, rows = np.tanh(np.log(p / (1 - p)) - priced), np.flatnonzero(mean > 0)
    problem = {
        "mean": mean,
        "specific_variance": variance,
        "loading": loading,
        "model_risk": job["model_risk"] * residual,
        "cluster": cluster,
    }
    problem = {name: values[rows] for name, values in problem.items()}
    problem |= {"cluster_covariance": job["market"] ** 2 + job["local"], "cap": 0.025}
    exact = np.maximum(with_skfolio(problem), 0) * budget / 25
    notes, amounts = exact.astype(int), np.zeros(len(p))
    notes[np.argsort(notes - exact)[: int(budget / 25) - notes.sum()]] += 1
    amounts[rows] = 25 * notes

    def simulated(amounts, paths):
        book = {
            "rate": rate,
            "term": term,
            "default": default,
            "payoff": payoff,
            "cluster": cluster,
            "residual": residual,
        }
        book = {name: values[amounts > 0] for name, values in (book | {"amounts": amounts}).items()}
        return monte_carlo(job | book | {"paths": paths})

    bids = zip(frame["id"][amounts > 0].tolist(), amounts[amounts > 0].tolist(), strict=True)
    response = {
        "allocations": [{"id": name, "amount": amount} for name, amount in bids],
        "simulation": simulated(amounts, 10_000),
        "equal_weight": simulated(np.full(len(p), budget / len(p)), job["equal_weight_paths"]),
    }
    return json.dumps(response, default=np.ndarray.tolist)


JOBS = {"cvxpy": with_cvxpy, "skfolio": with_skfolio, "numpy": monte_carlo, "pipeline": whole_request}

if __name__ == "__main__":
    for line in sys.stdin:
        name, path = json.loads(line)
        inputs = dict(np.load(Path(path)))
        start = time.process_time()
        result = JOBS[name](inputs)
        print(json.dumps([time.process_time() - start, result], default=np.ndarray.tolist), flush=True)
