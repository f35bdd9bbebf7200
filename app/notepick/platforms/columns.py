"""A definition's columns as `Field`s, with the defaults that follow from each one's role, table and unit."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

from notepick.loans.columns import NEVER
from notepick.platforms.definition import ColumnSettings, Definition, DefinitionError, RoleColumn
from notepick.platforms.fields import FLAG_SYNONYMS, Field, label_key, normalise
from notepick.platforms.platform import STANDINGS
from notepick.platforms.protected import is_postcode, protected_trait

_TABLES = ("features", "bureau", "filters", "inputs", "outcomes")
_GRADE = {"kind": "rank", "risk": "rises"}
# Each role's table, unless the definition lists its column in one, and its settings.
_ROLES: dict[str, tuple[str, dict[str, Any]]] = {
    "amount": ("features", {"label": "loan amount", "unit": "money", "min": 1, "risk": "rises"}),
    "term": ("features", {"label": "term", "unit": "months", "min": 1, "max": 120, "format": "term"}),
    "rate": ("features", {"label": "interest rate", "risk": "rises"}),
    "grade": ("features", {"label": "grade", **_GRADE}),
    "sub_grade": ("features", {"label": "sub-grade", **_GRADE}),
    "income": ("filters", {"label": "income", "unit": "money", "risk": "falls"}),
    "purpose": ("filters", {"label": "purpose", "kind": "category"}),
    "state": ("filters", {"label": "region", "kind": "category"}),
    "zip": ("filters", {"label": "zip code", "min": 0, "max": 999, "format": "zip"}),
    "home": ("filters", {"label": "home ownership", "kind": "category"}),
    "listed": ("filters", {"label": "listing date", "kind": "date"}),
    "issued": ("inputs", {"label": "issue date", "kind": "date"}),
    "available": ("filters", {"label": "amount still on offer", "unit": "money"}),
    "platform_return": ("filters", {"label": "platform's record of returns"}),
    "repayment": ("inputs", {"label": "repayment type", "kind": "category"}),
    "buyback": ("inputs", {"label": "buyback guarantee", "kind": "flag", "empty": 0}),
    "currency": ("inputs", {"label": "currency", "kind": "category"}),
    "status": ("outcomes", {"label": "status", "kind": "category"}),
    "default_date": ("outcomes", {"label": "date of default", "kind": "date"}),
    "days_late": ("outcomes", {"label": "days past due", "min": -1000, "max": 100_000}),
    "closed": ("outcomes", {"label": "date of payoff or charge-off", "kind": "date"}),
    "last_payment": ("outcomes", {"label": "date of the last payment", "kind": "date"}),
    "updated": ("outcomes", {"label": "date of the last update", "kind": "date"}),
    "age": ("outcomes", {"label": "age at the status date", "unit": "months", "max": 600}),
    "funded": ("outcomes", {"label": "amount funded", "unit": "money"}),
    "outstanding": ("outcomes", {"label": "principal outstanding", "unit": "money", "min": -1e4}),
    "total_paid": ("outcomes", {"label": "total paid", "unit": "money", "min": -1e4}),
    "principal_paid": ("outcomes", {"label": "principal paid", "unit": "money"}),
    "interest_paid": ("outcomes", {"label": "interest paid", "unit": "money"}),
    "recoveries": ("outcomes", {"label": "recoveries", "unit": "money"}),
    "collection_fees": ("outcomes", {"label": "collection fees", "unit": "money", "min": -1e12}),
}  # fmt: skip
_RANGES = {"count": (0, 1e9), "money": (0, 1e12), "months": (0, 1200), "years": (0, 100)}
_BUREAU_RANGES = {"count": (0, 300), "money": (0, 1e8), "percent": (0, 2000), "months": (0, NEVER)}
_RATE_RANGES: dict[str, dict[str, Any]] = {
    "percent": {"min": 1, "max": 50},
    "fraction": {"min": 0.01, "max": 0.5},
}
_MONTHS_IN: dict[str | None, float] = {"years": 12, "days": 12 / 365.25}
_REFUSALS = {
    "repayment": "is not repayment in equal monthly instalments, the only kind that Notepick models",
    "buyback": "marks a buyback guarantee, whose risk Notepick does not model",
    "currency": "is not the platform's. Give each currency a definition of its own",
}


class Declared(NamedTuple):
    """A column, with what `[columns]` and its own table say of it together."""

    name: str
    table: str
    role: str | None
    settings: ColumnSettings
    path: tuple[str, str]

    def error(self, message: str, *keys: str) -> DefinitionError:
        return DefinitionError(message, *self.path, *keys)


def declared_columns(definition: Definition) -> list[Declared]:
    """List every column once: first those with a role, then each table's others."""
    listed: dict[str, Declared] = {}
    for table in _TABLES:
        for name, settings in getattr(definition, table).items():
            if name in listed:
                raise DefinitionError(
                    f"It is also in [{listed[name].table}]. Keep one of the two.", table, name
                )
            listed[name] = Declared(name, table, None, settings, (table, name))
    with_roles: dict[str, Declared] = {}
    for role, column in definition.columns.given.items():
        for name in column.names:
            if name not in with_roles:
                with_roles[name] = _with_role(definition, name, role, column, listed.pop(name, None))
            elif not _ROLES[role][0] == with_roles[name].table == "outcomes":
                raise DefinitionError(f"{name!r} is already the {with_roles[name].role}.", "columns", role)
    return [*with_roles.values(), *listed.values()]


def _with_role(
    definition: Definition, name: str, role: str, column: RoleColumn, own: Declared | None
) -> Declared:
    table, defaults = _ROLES[role]
    given = column.model_dump(exclude_unset=True, include=set(ColumnSettings.model_fields))
    given |= own.settings.model_dump(exclude_unset=True) if own else {}
    if column.sum and (table != "outcomes" or defaults.get("unit") != "money"):
        raise DefinitionError("Only an outcome in money can be a sum of columns.", "columns", role)
    if own and table == "outcomes" and own.table not in ("inputs", "outcomes"):
        raise own.error(
            f"It is the {defaults['label']}, which is not known when a loan is listed. Remove it here."
        )
    if own and table in ("features", "filters") and own.table in ("inputs", "outcomes"):
        raise own.error(f"It is the {defaults['label']}, so it belongs in [features] or [filters].")
    if own and role in ("issued", "listed", *_REFUSALS) and own.table in ("features", "bureau"):
        raise own.error(f"It is the {defaults['label']}, which cannot be a feature. Remove it here.")
    if role not in ("purpose", "home") and given.get("kind") not in (None, defaults.get("kind", "number")):
        raise DefinitionError(f"Its kind is always {defaults.get('kind', 'number')}.", "columns", role)
    if role == "currency":
        defaults = defaults | {"labels": (definition.currency,)}
    elif role == "rate":
        if given.get("unit") not in _RATE_RANGES:
            raise DefinitionError(
                f'Give the yearly rate\'s unit: {{ column = "{name}", unit = "percent" }} where 12.5 is '
                '12.5%, or unit = "fraction" where 0.125 is.',
                *("columns", role),
            )
        defaults = defaults | _RATE_RANGES[given["unit"]]
    elif role == "platform_return":
        defaults = defaults | {"unit": definition.columns.rate.unit}
    elif role == "term" and (unit := given.get("unit")) in _MONTHS_IN:
        given |= {"unit": "months", "format": f"term_in_{unit}"}
        given |= {end: round(_MONTHS_IN[unit] * given[end]) for end in ("min", "max") if end in given}
    elif (role == "grade" and definition.columns.sub_grade) or (
        role == "issued" and not definition.columns.listed
    ):
        table = "filters"
    settings = ColumnSettings(**defaults | given)
    if role == "term" and (
        settings.unit != "months" or not 1 <= (settings.min or 0) <= (settings.max or 0) <= 120
    ):
        raise DefinitionError("Terms must be from 1 to 120 months long.", "columns", role)
    if role == "repayment" and not settings.labels:
        raise DefinitionError(
            'List the labels that mean equal monthly instalments, as in labels = ["Annuity"].',
            *("columns", role),
        )
    return Declared(name, own.table if own else table, role, settings, own.path if own else ("columns", role))


def open_categories(definition: Definition) -> dict[str, tuple[str, ...]]:
    """Find the categories whose labels are to be learnt from a history, each with its spellings."""
    return {
        name: (name, settings.api or name, *settings.aliases)
        for name, table, _, settings, _ in declared_columns(definition)
        if settings.kind == "category" and not settings.labels and table != "outcomes"
    }


def fields_of(column: Declared, definition: Definition) -> list[Field]:
    """Make a column's fields: none for a category without labels yet, two for a date that is a feature."""
    settings, is_feature = column.settings, column.table in ("features", "bureau")
    kind = settings.kind or ("rank" if settings.order else "category" if settings.labels else "number")
    if is_feature and (trait := protected_trait(column.name)):
        raise column.error(f"It reveals a borrower's {trait}, which no model may use. Remove it.")
    if settings.unit == "days":
        raise column.error("Only the term can be in days. Leave this column's unit out.")
    if is_feature and is_postcode(column.name):
        raise column.error("A place this exact can stand for race, so no model may use it. Use [filters].")
    choices, synonyms = _labels(column, kind, definition)
    if kind == "category" and not choices:
        return []
    ranges = _RANGES | (_BUREAU_RANGES if column.table == "bureau" else {})
    low, high = ranges.get(settings.unit or "", (-1e12, 1e12))
    if kind == "date":
        low, high = 12 * (1920 if is_feature or settings.format == "credit_date" else 1990), 12 * 2100
    elif choices:
        low, high = 0, len(choices)
    field = Field(
        name=column.name,
        label=settings.label or column.name,
        kind={"flag": "category", "date": "month"}.get(kind, kind),  # type: ignore[arg-type]
        unit=settings.unit or "",
        choices=choices,
        synonyms=synonyms,
        low=low if settings.min is None else settings.min,
        high=high if settings.max is None else settings.max,
        feature=is_feature,
        bureau=column.table == "bureau",
        kept=column.table not in ("inputs", "outcomes"),
        risk=settings.risk,
        riskiest=settings.riskiest if settings.riskiest in choices else None,
        protected=tuple(c for c in choices if is_feature and (c in settings.protected or protected_trait(c))),
        trusted=settings.trusted,
        api=settings.api or "",
        aliases=settings.aliases,
        format=settings.format or "",
        required=column.role in ("status", *_REFUSALS),
        refusal=_REFUSALS.get(column.role or "", ""),
        empty=NEVER if settings.empty == "never" else math.nan if settings.empty is None else settings.empty,
        companion=settings.companion or "",
        codes=column.table == "bureau" if settings.codes is None else settings.codes,
        fills=settings.fills or "",
        replaces=settings.replaces or "",
        derived_from=settings.derived_from or "",
    )
    if field.low > field.high:
        raise column.error("Its min is above its max.")
    if field.risk and (kind == "text" or (kind == "category" and len(choices) != 2)):
        raise column.error(f'A {kind} has no direction of risk. For labels in order, use kind = "rank".')
    if not (kind == "date" and is_feature):
        return [field]
    # A date itself would not carry over to later loans; the time from it to the listing does.
    age = f"months since {column.name}"
    label = f"months since the {field.label}"
    return [
        replace(field, feature=False, kept=False, risk=None, format="credit_date", fills=age),
        replace(field, name=age, label=label, kind="number", unit="months", low=0, high=1200,
                aliases=(), api="", format="", derived_from=column.name),
    ]  # fmt: skip


def _labels(
    column: Declared, kind: str, definition: Definition
) -> tuple[tuple[str, ...], dict[str, str | None]]:
    """Find a column's labels, and the other spellings that mean one of them or nothing."""
    settings = column.settings
    synonyms: dict[str, str | None] = {
        spelling: label or None for spelling, label in settings.synonyms.items()
    }
    if column.role == "buyback":
        return ("no",), dict.fromkeys(
            (*(w for w, flag in FLAG_SYNONYMS.items() if flag == "no"), *settings.labels), "no"
        )
    if column.role == "status":
        # A status that says how late a loan is keeps its own label.
        spellings = status_meanings(definition).items()
        own = {label_key(label) for label in definition.days_late}
        return (*STANDINGS, *definition.days_late), {key: to for key, to in spellings if key not in own}
    if kind == "flag":
        choices: tuple[str, ...] = ("no", "yes")
        synonyms = FLAG_SYNONYMS | synonyms
    elif kind == "rank":
        if len(choices := settings.order) < 2:
            raise column.error('List its labels in order, a grade\'s safest first: order = ["A", "B", "C"].')
    elif kind == "category":
        choices = settings.labels or definition.learnt_labels.get(column.name, ())
    elif settings.order or settings.labels or synonyms:
        raise column.error(f"A {kind} has no labels.")
    else:
        return (), {}
    if settings.first_code is not None:
        synonyms |= {str(code): label for code, label in enumerate(choices, settings.first_code)}
    keys = [label_key(choice) for choice in choices]
    if repeated := [choice for index, choice in enumerate(choices) if keys.index(keys[index]) != index]:
        raise column.error(f"The label {repeated[0]!r} is there twice; case and punctuation are ignored.")
    for label in (*synonyms.values(), *settings.protected, settings.riskiest):
        if label is not None and label not in choices and (settings.labels or kind != "category"):
            raise column.error(f"{label!r} is not one of its labels.")
    return choices, {spelling: label for spelling, label in synonyms.items() if label in (*choices, None)}


def status_meanings(definition: Definition) -> dict[str, str]:
    """Map the key of each status label to its entry in `STANDINGS`."""
    found: dict[str, str] = {}
    for (key, labels), standing in zip(definition.statuses, STANDINGS, strict=True):
        for label in labels:
            if found.setdefault(label_key(label), standing) != standing:
                raise DefinitionError(f"{label!r} is already {found[label_key(label)]}.", "statuses", key)
    for label in definition.days_late:
        if label_key(label) not in found:
            raise DefinitionError("This status is not under [statuses].", "days_late", label)
    return found


def check_references(columns: list[Declared], definition: Definition) -> None:
    """Check that no two columns share a name, and that every column that is referred to exists."""
    owners = {normalise(name): "the id" for name in definition.columns.id}
    for column in columns:
        for name in {column.name, *column.settings.aliases, column.settings.api or column.name}:
            # An exact spelling still tells two columns apart, as it does emp_length and empLength.
            if owners.setdefault(name, column.name) != column.name or owners.get(normalise(name)) == "the id":
                raise column.error(
                    f"The name {name!r} already belongs to {owners.get(normalise(name), owners[name])}."
                )
    known = {column.name for column in columns if column.table != "outcomes"}
    for column in columns:
        for key in ("fills", "replaces", "companion", "derived_from"):
            if (name := getattr(column.settings, key)) and name not in known:
                raise column.error(f"There is no listing column {name!r}.", key)
    numbers = {
        column.name
        for column in columns
        if column.table not in ("inputs", "outcomes") and column.settings.kind != "text"
    }
    pairs = {
        "ratios": [name for pair in definition.ratios or () for name in pair],
        "fingerprint": definition.fingerprint,
    }
    for key, names in pairs.items():
        if unknown := [name for name in names or () if name not in numbers]:
            raise DefinitionError(f"{unknown[0]!r} is not a number in [features] or [filters].", key)
