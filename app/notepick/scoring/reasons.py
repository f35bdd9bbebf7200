"""The main reasons for a loan's score, each measured by scoring the loan again with one fact made average."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import expit, logit

from notepick.bundle.encoding import INSTALMENT, TERM_INPUT, Input
from notepick.loans.columns import NEVER, Layout, Loans
from notepick.money import format_money
from notepick.numeric import Floats
from notepick.schemas.score import Reason
from notepick.scoring.scorer import Assessment, Scorer

MAX_REASONS = 4


def main_reasons(scorer: Scorer, loans: Loans, assessment: Assessment) -> list[list[Reason]]:
    """List the facts that move each loan's default probability most, in the model that gave it."""
    facts, effects, high = zip(*_effects(scorer, loans, assessment), strict=True)
    by_loan = np.column_stack(effects)
    largest = np.argsort(-np.abs(by_loan), axis=1, kind="stable")[:, :MAX_REASONS]
    return [
        [
            Reason(
                field=facts[index].field,
                text=_describe(facts[index], loans.layout, loans.numbers[row], high[index][row])
                + (" raises the risk." if effect > 0 else " lowers the risk."),
                effect=effect,
            )
            for index, effect in zip(indices.tolist(), by_loan[row, indices].tolist(), strict=True)
            if abs(effect) > 1e-6
        ]
        for row, indices in enumerate(largest)
    ]


def _effects(scorer: Scorer, loans: Loans, assessment: Assessment) -> Iterator[tuple[Input, Floats, Floats]]:
    """Yield each fact, what it adds to each loan's probability, and how far its value is above average."""
    encoding, roles = scorer.bundle.encoding, loans.layout.roles
    probability, inputs, model = assessment.default_probability, assessment.inputs, assessment.model
    features, log_odds = inputs.features, scorer.log_odds(inputs, model)

    def effect(**changes: Any) -> Floats:
        changed = scorer.log_odds(inputs._replace(features=features._replace(**changes)), model)
        return np.asarray(probability - expit(logit(probability) + changed - log_odds))

    # The term is set against the most typical one. Rate and grade only restate the risk, so are no reasons.
    term = encoding.inputs[TERM_INPUT]
    typical, at_typical = term.knots[np.abs(term.scores).argmin()], probability.copy()
    if (other := loans.term_months != typical).any():
        changed = loans.take(other).with_terms(np.full(other.sum(), typical))
        at_typical[other] = scorer.assess(changed, model).default_probability
    yield term, probability - at_typical, loans.role("term")
    columns: dict[Input, list[int]] = {}
    for index, one in enumerate(encoding.inputs):
        if one.field not in (roles["term"], roles["rate"], roles.get("grade"), roles.get("sub_grade")):
            columns.setdefault(Input(one.field, one.over), []).append(index)
    values, missing = features.values.copy(), features.missing
    for fact, indices in columns.items():
        if (given := ~missing[:, indices[0]]).any():
            values[:, indices] = 0
            yield fact, effect(values=values) * given, features.values[:, indices[0]]
            values[:, indices] = features.values[:, indices]
    for text, name in enumerate(encoding.vocabulary):
        if not (kept := scorer.encoder.word_texts[features.words] != text).all():
            starts = np.append(0, kept.cumsum())[features.starts]
            yield (
                Input(name),
                effect(starts=starts, words=features.words[kept], tfidf=features.tfidf[kept]),
                probability,
            )


def _describe(fact: Input, layout: Layout, numbers: Floats, excess: float) -> str:
    size = "High" if excess > 0 else "Low"
    if fact.over:
        top = "monthly payment" if fact.field == INSTALMENT else layout.by_name[fact.field].label
        return f"A {size.lower()} ratio of {top} to {layout.by_name[fact.over].label}"
    column = layout.by_name[fact.field]
    if column.kind == "text":
        return f"The wording of the {column.label}"
    value = float(numbers[layout.index[fact.field]])
    if column.choices == ("no", "yes"):
        return f"{'Having' if value else 'Not having'} {column.label}"
    if column.choices:
        label = column.choices[int(value)].replace("_", " ")
        return f"The {column.label} ({label.lower() if label.isupper() and len(label) > 2 else label})"
    if fact.field == layout.roles["term"]:
        return f"The {value:.0f}-month term"
    if column.label.startswith("months since"):
        shown = "never" if value == NEVER else f"{value:g} month{'s' * (value != 1)}"
        return f"The time{column.label.removeprefix('months')} ({shown})"
    if column.unit == "count":
        if not value:
            return f"Having no {column.label}"
        return f"A {size.lower()} number of {column.label} ({value:,.10g})"
    if column.unit == "money":
        return f"{size} {column.label} ({format_money(value, layout.currency, cents=False)})"
    if column.unit in ("percent", "fraction"):
        return f"{size} {column.label} ({round(value * (100 if column.unit == 'fraction' else 1), 1):g}%)"
    unit = f" {column.unit}".removesuffix("s" * (value == 1)) if column.unit in ("months", "years") else ""
    size = "The" if column.label.startswith("age of") else size
    return f"{size} {column.label} ({round(value, 2):,.12g}{unit})"
