"""Warnings about what a listing lacked, or held that the bundle never saw."""

from collections.abc import Mapping
from functools import lru_cache

from notepick.features.encoder import OUTSIDE, UNKNOWN, UNSEEN, Encoder
from notepick.numeric import Ints
from notepick.scoring.scorer import Scorer

_MESSAGES = {
    UNKNOWN: "Not given, so estimated from the rate, term and amount",
    UNSEEN: "Too rare in training to learn from, so treated as not given",
    OUTSIDE: "Beyond the range seen in training, so treated as its nearest end",
}


def state_rows(states: Ints) -> list[bytes]:
    """Each row of `Features.states`, as a key by which loans that are alike share their warnings."""
    rows: list[bytes] = states.view(f"V{states.shape[1]}").ravel().tolist()
    return rows


def input_warnings(encoder: Encoder, states: bytes, spelling: Mapping[str, str]) -> list[str]:
    """`states` is one row of `Features.states`."""
    return [
        f"{message}: {', '.join({spelling.get(name, name): None for name in names})}."
        for message, names in _fields(encoder, states)
    ]


def extrapolation_warning(scorer: Scorer, term_months: int, accepted: bool) -> str:
    if term_months in scorer.bundle.timing.terms:
        cause = "The rate is far above any that this bundle saw, so the risk is probably understated."
    else:
        cause = (
            f"This bundle never saw a {term_months}-month loan, so the hazard of another term is extended."
        )
    return cause if accepted else f"{cause} It is not recommended or bought unless extrapolate is true."


@lru_cache(maxsize=4096)
def _fields(encoder: Encoder, states: bytes) -> list[tuple[str, list[str]]]:
    # Ratios follow from their fields, and most listings have no text.
    plain = [
        (one.field, state)
        for one, state in zip(encoder.encoding.inputs, states, strict=False)
        if not one.over
    ]
    return [
        (message, names)
        for wanted, message in _MESSAGES.items()
        if (names := list(dict.fromkeys(name for name, state in plain if state == wanted)))
    ]
