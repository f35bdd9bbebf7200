"""Learn the encoder. Of outcomes, it sees only how many loans defaulted where a field is known."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import lsq_linear
from scipy.special import ndtri

from notepick.bundle.encoding import INSTALMENT, REQUIRED_INPUTS, Encoding, Input
from notepick.features.encoder import Encoder, raw_values
from notepick.loans.columns import Column, Layout, Loans
from notepick.numeric import Bools, Floats
from notepick.training.vocabulary import learn_vocabulary

MIN_DEFAULTS_WITH_FIELD = 20

_MIN_LOANS_WITH_VALUE = 30
_QUANTILES = (0, 0.002, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97, 0.99, 0.998, 1)

# Priors are set for inputs of variance 1, where one step is an ordinary difference. A label is more.
_LABEL_STEP = 2.0


def is_usable(known: Bools, defaulted: Bools) -> bool:
    """Say whether enough loans have a field. Its prior keeps a field that few have from doing harm."""
    return bool(known.mean() >= 0.5 or defaulted[known].sum() >= MIN_DEFAULTS_WITH_FIELD)


def fit_encoding(loans: Loans, defaulted: Bools) -> Encoding:
    """Choose the inputs, and learn their scales, their imputation and the vocabulary."""
    layout = loans.layout
    required = [layout.roles[role] for role in ("rate", "term", "amount")]
    inputs = [_normal_scores(Input(name), loans[name]) for name in required]
    grade = layout.by_name.get(layout.roles.get("sub_grade", ""))
    allowed = [column for column in layout.columns if column.feature and column.name not in required]
    if grade in allowed and is_usable(known := ~np.isnan(loans[grade.name]), defaulted):
        inputs.append(_grade_scores(grade, loans[grade.name][known]))
    core = len(inputs)

    candidates = [Input(c.name) for c in allowed if c.kind in ("number", "rank", "category") and c != grade]
    payment = [(INSTALMENT, layout.roles["income"])] if "income" in layout.roles else []
    ratios = [Input(top, bottom) for top, bottom in (*payment, *layout.ratios)]
    # A ratio of two fields whose risks run the same way could not be monotonic in both.
    candidates += [one for one in ratios if _direction(one.field, layout) * _direction(one.over, layout) < 1]
    for one in candidates:
        values = raw_values(loans, one)
        if not is_usable(known := ~np.isnan(values), defaulted):
            continue
        if one.over is None and layout.by_name[one.field].kind == "category":
            inputs += _labels(layout.by_name[one.field], values[known])
        elif (values[known] != np.median(values[known])).sum() >= _MIN_LOANS_WITH_VALUE:
            inputs.append(_normal_scores(one, values[known]))

    ranks = {column.name: list(column.choices) for column in allowed if column.kind == "rank"}
    vocabulary, idf = {}, []
    for name in (column.name for column in allowed if column.kind == "text"):
        counts, written = learn_vocabulary(loans.texts.get(name, ()))
        if counts:
            vocabulary[name] = list(counts)
            idf += [1 + np.log(written / count) for count in counts.values()]
    return Encoding(
        inputs, _imputation(inputs, core, ranks, loans), ranks, vocabulary, np.array(idf, np.float64)
    )


def directions(inputs: Sequence[Input], layout: Layout) -> Floats:
    """Give each input 1 if risk may only rise with it, -1 if it may only fall, and otherwise 0."""

    def direction(one: Input) -> int:
        if one.label is None:
            return _direction(one.field, layout) or -_direction(one.over, layout)
        column = layout.by_name[one.field]
        riskiest = column.riskiest
        if column.risk and len(column.choices) == 2:  # no, then yes
            riskiest = column.choices[column.risk == "rises"]
        return 0 if riskiest is None else 1 if one.label == riskiest else -1

    return np.array([direction(one) for one in inputs], dtype=float)


def _direction(name: str | None, layout: Layout) -> int:
    if name is None:
        return 0
    if name in (INSTALMENT, layout.roles["rate"], layout.roles["term"], layout.roles.get("sub_grade")):
        return 1
    return {"rises": 1, "falls": -1, None: 0}[layout.by_name[name].risk]


def _normal_scores(one: Input, values: Floats) -> Input:
    """Map a value to the normal score of its rank, which tames skew and outliers in any unit."""
    ordered = np.sort(values)
    knots = np.unique(np.quantile(ordered, _QUANTILES, method="nearest"))
    ranks = (np.searchsorted(ordered, knots, "left") + np.searchsorted(ordered, knots, "right")) / 2
    return _standardised(one, knots, ndtri(np.clip(ranks / len(ordered), 0.002, 0.998)), values)


def _grade_scores(grade: Column, codes: Floats) -> Input:
    """Map a grade to the square root of its rank, since each step down a scale adds less to the log-odds."""
    if not grade.choices:
        return _normal_scores(Input(grade.name), codes)
    knots = np.unique(np.linspace(0, 1, 16) ** 2 * (len(grade.choices) - 1) // 1)
    return _standardised(Input(grade.name), knots, 6 * np.sqrt((knots + 1) / (knots[-1] + 1)), codes)


def _standardised(one: Input, knots: Floats, scores: Floats, values: Floats) -> Input:
    mapped = np.interp(values, knots, scores)
    # A nearly constant field is left small, or its few exceptions would dwarf every other input.
    scores = (scores - mapped.mean()) / max(mapped.std(), 0.7)
    return Input(one.field, one.over, None, tuple(knots.tolist()), tuple(scores.tolist()))


def _labels(column: Column, codes: Floats) -> list[Input]:
    counts = np.bincount(codes.astype(np.int64), minlength=len(column.choices)).tolist()
    kept = {
        label: count
        for label, count in zip(column.choices, counts, strict=True)
        if (count >= _MIN_LOANS_WITH_VALUE or label == column.riskiest) and label not in column.protected
    }
    shares = {label: count / max(sum(kept.values()), 1) for label, count in kept.items()}
    return [
        Input(column.name, label=label, scores=(-_LABEL_STEP * share, _LABEL_STEP * (1 - share)))
        for label, share in shares.items()
    ]


def _imputation(inputs: list[Input], core: int, ranks: dict[str, list[str]], loans: Loans) -> Floats:
    """Regress the grade on the rate, and every other input on the grade, with the term and the amount.

    The signs are constrained, so that a worse price or amount never imputes a better fact.
    """
    imputation, signs = np.zeros((len(inputs), core + 1)), directions(inputs, loans.layout)
    encoding = Encoding(inputs, imputation, ranks, {}, np.empty(0))
    for index in range(REQUIRED_INPUTS, len(inputs)):
        if index in (REQUIRED_INPUTS, core):  # the later inputs are regressed on the imputed grade
            features = Encoder(encoding, loans.layout).encode(loans)
            known, values = ~features.missing, features.values
        price = 0 if index < core else encoding.price_input
        sources = [source for source in (price, 1, 2) if signs[index] or not signs[source]]
        given = np.column_stack([values[known[:, index]][:, sources], np.ones(known[:, index].sum())])
        root = np.linalg.cholesky(given.T @ given + np.eye(len(sources) + 1))
        target = np.linalg.solve(root, given.T @ values[known[:, index], index])
        sign = np.append(signs[sources] * signs[index], 0)
        bounds = np.where(sign > 0, 0, -np.inf), np.where(sign < 0, 0, np.inf)
        imputation[index, [*sources, core]] = lsq_linear(root.T, target, bounds, "bvls").x
    return imputation
