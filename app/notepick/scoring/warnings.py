"""Warnings about what a listing lacked, or held that the model never saw."""

from collections.abc import Mapping
from functools import lru_cache

from notepick.errors import Message
from notepick.features.encoder import OUTSIDE, UNKNOWN, UNSEEN
from notepick.numeric import Ints
from notepick.scoring.scorer import Scorer

_MOST_NAMED = 6
_NEGLIGIBLE_SHARE = 0.001  # of what its field group tells the model; such a field is not missed
_MESSAGES = {
    UNKNOWN: ("fields_imputed", "Not given, so taken as usual for a loan at this price"),
    UNSEEN: ("label_not_used", "Rare or protected, so treated as not given"),
    OUTSIDE: (
        "outside_training_range",
        "Beyond the range that the model has seen, so taken as its nearest end",
    ),
}


def state_rows(states: Ints) -> list[bytes]:
    """Turn each row of `Features.states` into a key, by which loans that are alike share their warnings."""
    rows: list[bytes] = states.view(f"V{states.shape[1]}").ravel().tolist()
    return rows


def input_warnings(scorer: Scorer, states: bytes, spelling: Mapping[str, str]) -> list[Message]:
    """Name the fields that were missing or out of range in one row of `Features.states`."""
    warnings = []
    for (code, text), names in _fields(scorer, states):
        labels = (
            (scorer.encoder.layout.by_name[name].label, spelling.get(name, name))
            for name in names[:_MOST_NAMED]
        )
        named = ", ".join(label if label == spelt else f"{label} ({spelt})" for label, spelt in labels)
        more = f", and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        warnings.append(Message(code, f"{text}: {named}{more}."))
    return warnings


def extrapolation_warning(scorer: Scorer, term_months: int, accepted: bool) -> Message:
    """Say why a listing lies beyond what the model has seen."""
    code, cause = (
        "unseen_term",
        f"The model never saw a {term_months}-month loan, so it goes by another term.",
    )
    if term_months in scorer.bundle.validation.terms:
        code, cause = (
            "unseen_rate",
            "The rate is far above any that the model saw, so the risk may be higher.",
        )
    return Message(
        code, cause if accepted else f"{cause} It is recommended or bought only with extrapolate on."
    )


@lru_cache(maxsize=4096)
def _fields(scorer: Scorer, states: bytes) -> list[tuple[tuple[str, str], list[str]]]:
    shares = scorer.bundle.missing_weights.max(axis=1)
    # Ratios follow from their fields, and most listings have no text.
    plain = [
        (one.field, state)
        for one, state, share in zip(scorer.bundle.encoding.inputs, states, shares, strict=False)
        if not one.over and (state != UNKNOWN or share >= _NEGLIGIBLE_SHARE)
    ]
    return [
        (message, names)
        for wanted, message in _MESSAGES.items()
        if (names := list(dict.fromkeys(name for name, state in plain if state == wanted)))
    ]
