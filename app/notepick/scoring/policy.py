"""A β or a precision target to a threshold on the default probability."""

import math

import numpy as np

from notepick.errors import InputError
from notepick.schemas.score import Policy
from notepick.schemas.validation import ModelValidation

DEFAULT_BETA = 2.0


def choose_policy(evidence: ModelValidation, beta: float | None, precision: float | None) -> Policy:
    """With base rate π, weighing defaults by β on balanced classes recommends when (1−p)/p > β(1−π)/π."""
    if beta is not None and precision is not None:
        raise InputError("Give beta or precision, not both.")
    base, cuts = evidence.default_rate, evidence.cuts
    if precision is None:
        beta = DEFAULT_BETA if beta is None else beta
        threshold = base / (base + beta * (1 - base))
    else:
        meeting = [cut.threshold for cut in cuts if cut.precision_lower_bound >= precision]
        if not meeting:
            best = math.floor(max(cut.precision_lower_bound for cut in cuts) * 10_000) / 10_000
            raise InputError(f"This model cannot promise a precision of {precision}. Its best is {best}.")
        threshold = max(meeting)
        beta = base * (1 - threshold) / (threshold * (1 - base))
    thresholds = [cut.threshold for cut in cuts]
    if threshold < thresholds[0]:
        return Policy(
            beta=beta, threshold=threshold, precision=None, precision_lower_bound=None, share_recommended=0.0
        )
    columns = zip(
        *((cut.precision, cut.precision_lower_bound, cut.share_recommended) for cut in cuts), strict=True
    )
    reached, bound, share = (float(np.interp(threshold, thresholds, column)) for column in columns)
    return Policy(
        beta=beta,
        threshold=threshold,
        precision=reached,
        precision_lower_bound=bound,
        share_recommended=share,
    )
