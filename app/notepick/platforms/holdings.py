"""A definition's `[holdings]` table to the fields of its owned notes, and the rule that reads them.

Holdings are a history seen from one investor: the same statuses and dates, often under other names, with the
note's own share of the money. Whatever a file lacks of that is taken from the columns of a history.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from notepick.numeric import Floats
from notepick.platforms.definition import Definition, DefinitionError, HoldingsTable, Sum
from notepick.platforms.fields import FLAG_SYNONYMS, Field
from notepick.platforms.platform import NOTE_ID, PAID, Columns, Notes, Payments

_RENAMED = ("amount", "term", "rate", "issued", "listed", "status", "days_late", "last_payment")
"""Roles of `[columns]` that holdings may give under other names."""

_MONEY: dict[str, Any] = {"unit": "money", "high": 1e12}
_FEES = _MONEY | {"low": -1e12}
_DATE: dict[str, Any] = {"kind": "month", "low": 12 * 1990, "high": 12 * 2100}
_OWN: dict[str, dict[str, Any]] = {
    NOTE_ID: {"label": "note's id", "kind": "text"},
    "invested": {"label": "amount invested", **_MONEY},
    "outstanding": {"label": "principal outstanding", **_MONEY},
    "received": {"label": "payments received", **_MONEY},
    "fees": {"label": "fees paid", **_FEES},
    "recovered": {"label": "recoveries", **_MONEY},
    "status_date": {"label": "date of the status", **_DATE},
    "bought": {"label": "date of the purchase", **_DATE},
    "price": {"label": "purchase price", **_MONEY},
    "sold": {"label": "sold", "kind": "category", "choices": ("no", "yes"), "synonyms": FLAG_SYNONYMS},
    "sale_date": {"label": "date of the sale", **_DATE},
    "sale_price": {"label": "sale price", **_MONEY},
    "sale_fees": {"label": "fees on the sale", **_FEES},
    "instalment": {"label": "loan's instalment", **_MONEY},
}


def holdings_format(
    definition: Definition,
    roles: Mapping[str, str],
    fields: Mapping[str, Field],
    payments: Callable[[Columns], Payments],
) -> dict[str, Any]:
    """Build `Platform`'s attributes for holdings. `roles` names the field of each role in `[columns]`."""
    table, declared = definition.holdings, []
    for role in (*_OWN, *_RENAMED, "grade"):
        for name, spellings in _parts(table, role).items():
            if role not in _OWN and role not in roles:
                raise DefinitionError(f"It renames {role}, which [columns] does not have.", "holdings", role)
            field = Field(name=name, **_OWN[role]) if role in _OWN else fields[roles[role]]
            if role == "grade":
                either = dict.fromkeys((*fields[roles["sub_grade"]].choices, *field.choices))
                field = replace(field, choices=tuple(either), high=len(either))
            field = replace(field, kept=False, feature=False, required=False, fills="", replaces="")
            declared.append(replace(field, name=name, aliases=spellings, api=""))
    return {
        "notes_envelope": table.envelope or definition.api.envelope,
        "note_id_names": (*table.loan_id, *definition.columns.id),
        "note_fields": declared,
        "notes": partial(_notes, table, roles, fields, payments),
    }


def _parts(table: HoldingsTable, role: str) -> dict[str, tuple[str, ...]]:
    """Name the fields that add up to a role, each with its spellings."""
    columns = getattr(table, role)
    if isinstance(columns, Sum):
        return {f"holdings {role} {name}": (name,) for name in columns.sum}
    return {f"holdings {role}": columns} if columns else {}


def _notes(
    table: HoldingsTable,
    roles: Mapping[str, str],
    fields: Mapping[str, Field],
    payments: Callable[[Columns], Payments],
    columns: Columns,
    spelling: Mapping[str, str],
) -> Notes:
    def read(role: str) -> Floats:
        total = np.full(len(columns), np.nan)
        for name in _parts(table, role):
            total = np.where(np.isnan(total), columns[name], total + np.nan_to_num(columns[name]))
        return total

    for role in _RENAMED:
        if getattr(table, role):
            columns.fill_missing(roles[role], read(role))
    columns.fill_missing(roles["listed"], columns[roles["issued"]])
    if table.grade:
        _fill_grades(columns, fields[roles["grade"]], fields[roles["sub_grade"]], read("grade"))
    loan = payments(columns)

    # In a file of notes, a history's sums are the whole loan's. A column that a file lacks keeps its name.
    own_money = [name for role in ("invested", "outstanding", "received") for name in _parts(table, role)]
    is_book = all(spelling[name] == name for name in own_money)
    funded = loan.funded if is_book else np.full(len(columns), np.nan)
    return Notes(
        is_book=is_book,
        standing=loan.standing,
        days_late=loan.days_late,
        issued=loan.issued,
        age=columns[roles["age"]] if "age" in roles else np.full(len(columns), np.nan),
        last_paid=np.where(
            np.isnan(loan.last_paid) & (loan.standing == PAID), read("status_date"), loan.last_paid
        ),
        seen=np.fmax(loan.seen, read("status_date")),
        invested=np.fmax(read("invested"), funded),
        outstanding=np.fmax(read("outstanding"), funded * loan.outstanding),
        received=np.fmax(read("received"), funded * loan.paid),
        fees=abs(read("fees")),
        recovered=np.fmax(read("recovered"), funded * loan.recovered),
        bought=read("bought"),
        price=read("price"),
        sold=np.where(np.isnan(read("sold")), ~np.isnan(read("sale_date")), read("sold") == 1),
        sale_date=read("sale_date"),
        sale_proceeds=read("sale_price") - abs(np.nan_to_num(read("sale_fees"))),
        instalment=read("instalment"),
    )


def _fill_grades(columns: Columns, grade: Field, sub_grade: Field, either: Floats) -> None:
    """Split a column that holds sub-grades in some files and grades in others. B4 is of grade B."""
    labels = [*dict.fromkeys((*sub_grade.choices, *grade.choices)), ""]
    rows = np.nan_to_num(either, nan=-1).astype(int)
    fine = [sub_grade.choices.index(label) if label in sub_grade.choices else np.nan for label in labels]
    starts = (
        [(len(one), i) for i, one in enumerate(grade.choices) if label.startswith(one)] for label in labels
    )
    coarse = [max(found)[1] if found else np.nan for found in starts]
    columns.fill_missing(sub_grade.name, np.array(fine)[rows])
    columns.fill_missing(grade.name, np.array(coarse)[rows])
