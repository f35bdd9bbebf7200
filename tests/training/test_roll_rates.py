from dataclasses import replace

import numpy as np
import pytest

from notepick.ingest import read_history
from notepick.loans.history import RUNNING
from notepick.training.roll_rates import fit_roll_rates
from tests import madeup


@pytest.fixture(scope="module")
def snapshot(tmp_path_factory):
    """A history in which every late loan goes on to default, with each one's true days late."""
    span = 16_000, 2, "lendingclub", "2010-01", "2012-12", "2013-01"
    path = tmp_path_factory.mktemp("snapshot") / "history.csv"
    path.write_bytes(madeup.history_csv(*span))
    history, loans = read_history([path]), madeup.issued_loans(*span)
    missed = history.as_of - history.issued - [loan.paid for loan in loans]
    days = 30 * missed - np.random.default_rng(0).integers(0, 30, len(loans))
    return replace(
        history, days_late=np.where(history.status == RUNNING, np.maximum(days * (missed > 0), 0), 0)
    )


def test_loans_that_catch_up_lower_the_roll_rate_of_their_bucket(snapshot):
    none_cure = fit_roll_rates(snapshot)
    assert none_cure[2] > 0.88
    late = np.sum((snapshot.days_late > 0) & (snapshot.days_late <= 15))
    days_late = snapshot.days_late.copy()
    days_late[np.flatnonzero((snapshot.status == RUNNING) & (days_late == 0))[: 19 * late]] = 8
    most_cure = fit_roll_rates(replace(snapshot, days_late=days_late))
    assert most_cure[0] == pytest.approx(0.05, abs=0.025)
    assert most_cure[1:] == none_cure[1:]


def test_loans_whose_lateness_is_unknown_are_not_taken_for_current(snapshot):
    unknown = np.arange(len(snapshot)) % 4 == 0
    mixed = replace(snapshot, days_late=np.where(unknown, np.nan, snapshot.days_late))
    assert fit_roll_rates(mixed) == fit_roll_rates(snapshot.take(~unknown)) is not None


def test_a_history_without_late_loans_teaches_none(snapshot, history):
    assert fit_roll_rates(history) is None
    assert fit_roll_rates(snapshot.known_at(snapshot.as_of[0] - 3)) is None
