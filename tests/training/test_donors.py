from dataclasses import replace

import numpy as np
import pytest

from notepick.training.donors import with_donated_values
from notepick.training.sample import Sample


def test_a_gap_gets_a_real_value_that_says_no_more_about_the_rate_than_real_ones_do(history, scorer):
    place = [one.field for one in scorer.bundle.encoding.inputs].index("fico_range_low")
    real = scorer.encoder.encode(history.loans).values
    loans, hidden = history.loans.without(()), np.arange(len(history)) % 4 > 0
    loans["fico_range_low"][hidden] = np.nan
    sample = Sample.of(replace(history, loans=loans), scorer.encoder)
    values = with_donated_values(sample, np.random.default_rng(0))

    assert np.array_equal(values[~hidden, place], real[~hidden, place])
    assert np.isin(values[hidden, place], real[~hidden, place]).all()
    ties = [np.corrcoef(one[hidden, place], one[hidden, 0])[0, 1] for one in (values, real)]
    assert ties[0] == pytest.approx(ties[1], abs=0.07)
