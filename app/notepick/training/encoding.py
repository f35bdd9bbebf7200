"""Learn the encoder. Of outcomes, it sees only how many loans defaulted where a field is known."""

import numpy as np
from scipy.special import ndtri

from notepick.bundle.encoding import CORE_INPUTS, INSTALMENT, Encoding, Input
from notepick.features.encoder import KNOWN, Encoder, raw_values
from notepick.loans.columns import Loans
from notepick.numeric import Bools, Floats
from notepick.training.vocabulary import learn_vocabulary

ENOUGH_DEFAULTS = 150
"""A field is used when this many defaulted loans have it, or half of all loans do."""

_FEWEST_WITH_LABEL = 30
_QUANTILES = (0, 0.002, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97, 0.99, 0.998, 1)

# Penalties are set for inputs of variance 1, where one step is an ordinary difference. A label is more.
_LABEL_STEP = 2.0


def fit_encoding(loans: Loans, defaulted: Bools) -> Encoding:
    layout = loans.layout
    core = [layout.roles[role] for role in ("rate", "term", "amount")]
    allowed = [column for column in layout.columns if column.feature]
    candidates = [Input(name) for name in core]
    candidates += [
        Input(c.name) for c in allowed if c.kind in ("number", "rank", "category") and c.name not in core
    ]
    candidates += [
        Input(top, bottom) for top, bottom in ((INSTALMENT, layout.roles["income"]), *layout.ratios)
    ]
    inputs: list[Input] = []
    for one in candidates:
        values = raw_values(loans, one)
        known = ~np.isnan(values)
        if known.mean() < 0.5 and defaulted[known].sum() < ENOUGH_DEFAULTS:
            continue
        if one.over is None and layout.by_name[one.field].kind == "category":
            inputs += _labels(one.field, layout.by_name[one.field].choices, values[known])
        elif (
            len(inputs) < CORE_INPUTS
            or (values[known] != np.median(values[known])).sum() >= _FEWEST_WITH_LABEL
        ):
            inputs.append(_normal_scores(one, values[known]))
    ranks = {c.name: list(c.choices) for c in allowed if c.kind == "rank"}
    vocabulary, idf = {}, []
    for name in (column.name for column in allowed if column.kind == "text"):
        counts, written = learn_vocabulary(loans.texts.get(name, ()))
        if counts:
            vocabulary[name] = list(counts)
            idf += [1 + np.log(written / count) for count in counts.values()]
    return Encoding(inputs, _fill(inputs, ranks, loans), ranks, vocabulary, np.array(idf, dtype=np.float64))


def _normal_scores(one: Input, values: Floats) -> Input:
    """Map a value to the normal score of its rank, which tames skew and outliers in any unit."""
    ordered = np.sort(values)
    knots = np.unique(np.quantile(ordered, _QUANTILES, method="nearest"))
    ranks = (np.searchsorted(ordered, knots, "left") + np.searchsorted(ordered, knots, "right")) / 2
    scores = ndtri(np.clip(ranks / len(ordered), 0.002, 0.998))
    mapped = np.interp(ordered, knots, scores)
    # A nearly constant field is left small, or its few exceptions would dwarf every other input.
    scores = (scores - mapped.mean()) / max(mapped.std(), 0.7)
    return Input(one.field, one.over, None, tuple(knots.tolist()), tuple(scores.tolist()))


def _labels(name: str, choices: tuple[str, ...], codes: Floats) -> list[Input]:
    counts = np.bincount(codes.astype(np.int64), minlength=len(choices))
    shares = {
        label: count / len(codes)
        for label, count in zip(choices, counts.tolist(), strict=True)
        if count >= _FEWEST_WITH_LABEL
    }
    return [
        Input(name, label=label, scores=(-_LABEL_STEP * share, _LABEL_STEP * (1 - share)))
        for label, share in shares.items()
    ]


def _fill(inputs: list[Input], ranks: dict[str, list[str]], loans: Loans) -> Floats:
    """Regress each input on rate, term and amount, so that a gap reads as what such loans usually have."""
    fill = np.zeros((len(inputs), CORE_INPUTS + 1))
    values, states, *_ = Encoder(Encoding(inputs, fill, ranks, {}, np.empty(0)), loans.layout).encode(loans)
    core = np.column_stack([values[:, :CORE_INPUTS], np.ones(len(values))])
    for place in range(CORE_INPUTS, len(inputs)):
        known = states[:, place] == KNOWN
        given = core[known]
        fill[place] = np.linalg.solve(
            given.T @ given + np.eye(CORE_INPUTS + 1), given.T @ values[known, place]
        )
    return fill
