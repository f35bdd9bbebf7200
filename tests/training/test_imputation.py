from dataclasses import replace

import numpy as np
import pytest

from notepick.training.imputation import matched_values
from notepick.training.sample import Sample


def test_a_missing_input_gets_a_real_value_that_says_no_more_about_the_grade_than_real_ones_do(
    history, scorer
):
    index = [one.field for one in scorer.bundle.encoding.inputs].index("fico_range_low")
    real = scorer.encoder.encode(history.loans).values
    loans, hidden = history.loans.without(()), np.arange(len(history)) % 4 > 0
    loans["fico_range_low"][hidden] = np.nan
    sample = Sample.of(replace(history, loans=loans), scorer.encoder, [36, 60], hidden)
    values = matched_values(sample, np.random.default_rng(0))

    assert np.array_equal(values[~hidden, index], real[~hidden, index])
    assert np.isin(values[hidden, index], real[~hidden, index]).all()
    ties = [np.corrcoef(one[hidden, index], one[hidden, 3])[0, 1] for one in (values, real)]
    assert ties[0] == pytest.approx(ties[1], abs=0.07)
