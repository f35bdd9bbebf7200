"""A worse fact never lowers the risk, in any model as served."""

import json

import numpy as np
import pytest

from notepick.bundle.archive import loads
from notepick.ingest import read_listings
from notepick.loans.columns import NEVER
from notepick.scoring.scorer import Scorer
from notepick.training.pipeline import ALL
from tests import madeup
from tests.conftest import ROOT

LOANS, STEPS = 40, 24


@pytest.fixture(scope="module", params=["lendingclub", "prosper"])
def market(request):
    """Made-up listings: old and new, some lacking fields at random, and on Prosper some with its record."""
    scorer = Scorer(loads((ROOT / f"models/{request.param}.notepick").read_bytes()))
    loans = read_listings(json.dumps(madeup.listings(LOANS, platform=request.param)).encode()).loans
    rng, layout = np.random.default_rng(0), loans.layout
    required = [layout.index[layout.roles[role]] for role in ("amount", "term", "rate")]
    absent = rng.random(loans.numbers.shape) < rng.choice([0, 0.3, 1], (LOANS, 1))
    absent[:, required] = False
    loans.numbers[absent] = np.nan
    loans.role("listed")[:] = rng.integers(2010 * 12, 2026 * 12, LOANS)
    loans.role("platform_return")[::2] = 0.05
    return scorer, loans


def risks(scorer, loans, model, name, values):
    """[loan, value]"""
    copies = loans.take(np.repeat(np.arange(LOANS), len(values)))
    copies[name][:] = np.tile(values, LOANS)
    return scorer.assess(copies, model).default_probability.reshape(LOANS, -1)


@pytest.mark.parametrize("model", ALL)
def test_each_directed_field_moves_the_risk_its_own_way(market, model):
    scorer, loans = market
    knots = {one.field: one.knots for one in scorer.bundle.encoding.inputs if not one.over}
    directed = [column for column in loans.layout.columns if column.risk and column.name in knots]
    moved = 0
    for column in directed:
        values = np.quantile(knots[column.name], np.linspace(0, 1, STEPS))
        values = (
            np.arange(len(column.choices))
            if column.choices
            else [*values, min(1.5 * values[-1] + 0.01, max(NEVER, values[-1]))]
        )
        steps = np.diff(risks(scorer, loans, model, column.name, values)) * (
            1 if column.risk == "rises" else -1
        )
        if column.name == loans.layout.roles["rate"]:  # a record of returns is of loans at one rate
            steps = steps[np.isnan(loans.role("platform_return"))]
        assert steps.min() > -1e-7, column.name
        moved += steps.max() > 1e-4
    assert moved > len(directed) / 2 > 8


@pytest.mark.parametrize("model", ALL)
def test_a_longer_term_and_the_riskiest_label_are_never_safer(market, model):
    scorer, loans = market
    layout = loans.layout
    assert np.diff(risks(scorer, loans, model, layout.roles["term"], [36, 60])).min() > 0
    for column in (column for column in layout.columns if column.riskiest):
        by_label = risks(scorer, loans, model, column.name, np.arange(len(column.choices)))
        assert (by_label[:, column.choices.index(column.riskiest)] > by_label.max(axis=1) - 1e-7).all()


@pytest.mark.parametrize("model", ALL)
def test_a_protected_purpose_scores_as_no_purpose(market, model):
    scorer, loans = market
    purpose = loans.layout.column("purpose")
    by_label = risks(
        scorer, loans, model, purpose.name, [np.nan, *map(purpose.choices.index, purpose.protected)]
    )
    assert by_label.shape[1] > 1
    assert (by_label == by_label[:, :1]).all()
