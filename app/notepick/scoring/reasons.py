"""The main reasons for a loan's risk, from the additive terms of the default hazard."""

import numpy as np

from notepick.bundle.encoding import INSTALMENT, Input
from notepick.bundle.parts import Blend
from notepick.loans.columns import NEVER, Layout, Loans
from notepick.schemas.score import Reason
from notepick.scoring.predictors import text_effects
from notepick.scoring.scorer import Assessment, Scorer

MOST_REASONS = 4


def main_reasons(scorer: Scorer, loans: Loans, assessment: Assessment) -> list[list[Reason]]:
    """For each loan, the facts that move its risk furthest from that of an average loan in training."""
    bundle, features, layout = scorer.bundle, assessment.features, loans.layout
    blend = bundle.models["blend"].core
    assert isinstance(blend, Blend)
    inputs = [*bundle.encoding.inputs, *map(Input, bundle.encoding.vocabulary)]
    effects = np.hstack([features.values * bundle.effects, text_effects(blend, features)])
    effects[features.lacking] = 0
    # A category's labels are separate inputs, and speak as one.
    first: dict[tuple[str, str | None], int] = {}
    for place, one in enumerate(inputs):
        if (home := first.setdefault((one.field, one.over), place)) != place:
            effects[:, home] += effects[:, place]
            effects[:, place] = 0
    places = np.argsort(-np.abs(effects), axis=1)[:, :MOST_REASONS]
    # On the hazard's scale, 1 - p is raised to the power exp(effect).
    repaid = 1 - assessment.default_probability[:, None]
    changes = repaid ** np.exp(-np.take_along_axis(effects, places, axis=1)) - repaid
    high = np.take_along_axis(features.values, np.minimum(places, features.values.shape[1] - 1), axis=1) > 0
    return [
        [
            Reason(
                field=inputs[place].field,
                text=_fact(inputs[place], layout, numbers, above)
                + (" raises the risk." if change > 0 else " lowers the risk."),
                effect=change,
            )
            for place, change, above in zip(*row, strict=True)
            if abs(change) > 1e-9
        ]
        for numbers, *row in zip(loans.numbers, places.tolist(), changes.tolist(), high.tolist(), strict=True)
    ]


def _fact(one: Input, layout: Layout, numbers: np.ndarray, high: bool) -> str:
    size = "High" if high else "Low"
    if one.over:
        top = "monthly payment" if one.field == INSTALMENT else layout.by_name[one.field].label
        return f"{size} {top} relative to {layout.by_name[one.over].label}"
    column = layout.by_name[one.field]
    if column.kind == "text":
        return f"The wording of the {column.label}"
    value = float(numbers[layout.index[one.field]])
    if column.choices:
        return f"The {column.label} ({column.choices[int(value)].replace('_', ' ')})"
    if one.field == layout.roles["term"]:
        return f"The {value:.0f}-month term"
    if one.field == layout.roles["rate"]:
        return f"{size} {column.label} ({value * layout.rate_unit:.2%})"
    if column.label.startswith("months since"):
        shown = "never" if value == NEVER else f"{value:g} month{'s' * (value != 1)}"
        return f"The time{column.label.removeprefix('months')} ({shown})"
    if column.unit == "count":
        return f"A {size.lower()} number of {column.label} ({value:g})"
    shown = f"${value:,.0f}" if column.unit == "money" else f"{round(value, 2):,g}"
    return f"{size} {column.label} ({shown}{'%' * (column.unit == 'percent')})"
