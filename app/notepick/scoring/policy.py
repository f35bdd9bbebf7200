"""A β or a precision target to a threshold on the default probability."""

import math

import numpy as np

from notepick.errors import InputError
from notepick.schemas.score import Policy
from notepick.schemas.validation import ModelValidation

DEFAULT_BETA = 2.0


def choose_policy(report: ModelValidation, beta: float | None, precision: float | None) -> Policy:
    """Find the threshold. With base rate π, weighing defaults by β recommends when (1−p)/p > β(1−π)/π."""
    if beta is not None and precision is not None:
        raise InputError("Give beta or precision, not both.", code="beta_and_precision")
    base, points = report.default_rate, report.cuts
    if precision is None:
        beta = DEFAULT_BETA if beta is None else beta
        threshold = base / (base + beta * (1 - base))
    else:
        meeting = [point.threshold for point in points if point.precision_lower_bound >= precision]
        if not meeting:
            best = math.floor(max(point.precision_lower_bound for point in points) * 1000) / 1000
            raise InputError(
                f"This model cannot promise that {100 * precision:.10g}% of recommended loans are repaid. "
                f"The most that it can promise is {best:.1%}.",
                code="precision_out_of_reach",
            )
        threshold = max(meeting)
        beta = base * (1 - threshold) / (threshold * (1 - base))
    thresholds = [point.threshold for point in points]
    if threshold < thresholds[0]:
        return Policy(
            beta=beta, threshold=threshold, precision=None, precision_lower_bound=None, share_recommended=0.0
        )
    columns = zip(
        *((point.precision, point.precision_lower_bound, point.share_recommended) for point in points),
        strict=True,
    )
    reached, bound, share = (float(np.interp(threshold, thresholds, column)) for column in columns)
    return Policy(
        beta=beta,
        threshold=threshold,
        precision=reached,
        precision_lower_bound=bound,
        share_recommended=share,
    )
