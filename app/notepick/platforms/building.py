"""A checked definition to a `Platform`: its fields, and the rules that derive values and outcomes."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, get_args

import numpy as np

from notepick.loans.cashflows import Fee
from notepick.loans.columns import Role
from notepick.numeric import Floats
from notepick.platforms.columns import check_references, declared_columns, fields_of, status_meanings
from notepick.platforms.definition import Definition, DefinitionError, RoleColumn
from notepick.platforms.fields import Field, label_key
from notepick.platforms.holdings import holdings_format
from notepick.platforms.platform import (
    CHARGED_OFF,
    CURRENT,
    LATE,
    PAID,
    STANDINGS,
    Columns,
    Notation,
    OrderFormat,
    Payments,
    Platform,
)

GRACE_DAYS = 15
_SIGNS_OF_ISSUE = ("status", "total_paid", "principal_paid", "last_payment", "closed", "default_date")
_SCALES = {("fraction", "percent"): 100, ("percent", "fraction"): 0.01, ("years", "months"): 12}


class Quirks(NamedTuple):
    """What a built-in platform needs that a definition cannot say."""

    derive: Callable[[Columns], None] | None = None
    payments: Callable[[Columns, Payments], Payments] | None = None


def build_platform(definition: Definition, text: str | None, quirks: Quirks) -> Platform:
    """Build the platform that a definition describes. Raises DefinitionError where its keys disagree."""
    _check_terms_of_sale(definition)
    _check_outcomes(definition)
    columns = declared_columns(definition)
    check_references(columns, definition)
    made = [(column.table, field) for column in columns for field in fields_of(column, definition)]
    fields = {field.name: field for table, field in made if table != "outcomes"}

    given = {role: column.names[0] for role, column in definition.columns.given.items()}
    given.setdefault("listed", given["issued"])
    if "grade" in given or "sub_grade" in given:
        grade = given.get("grade") or given["sub_grade"]
        given = {"grade": grade, "sub_grade": grade} | given
    roles: dict[Any, str] = {role: given[role] for role in get_args(Role) if given.get(role) in fields}
    _check_order_rules(definition, fields, roles)
    by_income = [(roles["amount"], roles["income"])] if "income" in roles else []
    numbers = [
        name for name, f in fields.items() if f.feature and f.kind == "number" and name not in given.values()
    ]
    history_fields = tuple(field for table, field in made if table == "outcomes")
    payments = partial(_payments, definition, _status_table(definition), quirks)
    fee, api = definition.fee, definition.api
    return Platform(
        name=definition.name,
        title=definition.title or definition.name,
        definition=text,
        currency=definition.currency,
        note=definition.note or 0.01,
        whole_loans=definition.whole_loans,
        max_loan_share=definition.max_loan_share,
        fee=Fee(fee.of_payment, fee.of_balance, float(fee.capped_months)),
        notation=Notation(definition.decimal_mark, definition.day_first, definition.currency),
        id_names=definition.columns.id,
        orders_by_row=not definition.order and "id" not in definition.columns.model_fields_set,
        fields=tuple(fields.values()),
        roles=roles,
        ratios=definition.ratios or [pair for pair in by_income if fields[pair[1]].feature],
        fingerprint=definition.fingerprint or tuple(numbers[:5]),
        join_keys=definition.join_keys,
        none_on_file=definition.none_on_file,
        rate_ceilings=definition.rate_ceilings,
        unbuyable_if=definition.unbuyable_if,
        note_markers=definition.note_markers,
        issued_if=tuple(given[role] for role in _SIGNS_OF_ISSUE if role in given),
        assumptions=_recovery_assumption(definition),
        derive=partial(_derive, _transfers(fields), roles["listed"], given["issued"], quirks),
        history_fields=history_fields,
        status=next((field for field in history_fields if field.name == given.get("status")), None),
        payments=payments,
        order=OrderFormat(**dict(definition.order)) if definition.order else None,
        charge_off_lag=definition.charge_off_lag,
        **holdings_format(definition, given, {field.name: field for _, field in made}, payments),
        api_keys=api.keys,
        envelope=api.envelope,
        envelope_keys=frozenset(key for key in (*api.other_keys, api.date, api.total) if key),
        envelope_date=api.date,
        envelope_total=api.total,
        nested=api.nested,
    )


def _check_terms_of_sale(definition: Definition) -> None:
    if definition.whole_loans == (definition.note is not None):
        raise DefinitionError(
            "Give either the smallest purchase, as in note = 10, or whole_loans = true.",
            "whole_loans" if definition.whole_loans else "note",
        )
    if definition.whole_loans and definition.max_loan_share < 1:
        raise DefinitionError("A whole loan cannot be bought in part. Remove this line.", "max_loan_share")
    if definition.note and round(definition.note, 2) != definition.note:
        raise DefinitionError("It must be a whole number of cents.", "note")


def _check_outcomes(definition: Definition) -> None:
    roles, statuses = definition.columns, definition.statuses
    if not (roles.default_date or roles.days_late or (roles.status and statuses.defaulted)):
        raise DefinitionError(
            "Say how a default is known: a status column with its labels under [statuses] defaulted, "
            "a default_date column, or a days_late column.",
            "statuses" if roles.status else "columns",
        )
    if not (roles.status or roles.closed or roles.outstanding):
        raise DefinitionError("Say how a payoff is known: a status, closed or outstanding column.", "columns")
    if roles.status and not statuses.repaid:
        raise DefinitionError('List the labels of repaid loans, as in repaid = ["Settled"].', "statuses")
    if not roles.status and statuses.model_fields_set:
        raise DefinitionError("Name the column that holds these, as status under [columns].", "statuses")


def _check_order_rules(definition: Definition, fields: Mapping[str, Field], roles: Mapping[str, str]) -> None:
    grades = fields[roles["grade"]].choices if "grade" in roles else ()
    for grade in definition.rate_ceilings.keys() - set(grades):
        raise DefinitionError(f"{grade!r} is not one of the grades.", "rate_ceilings")
    for name, label in definition.unbuyable_if.values():
        if name not in fields or label not in fields[name].choices:
            raise DefinitionError(
                f"There is no listing column {name!r} with the label {label!r}.", "unbuyable_if"
            )
    for name in {name for pair in definition.join_keys for name in pair}:
        if name not in fields or fields[name].kind == "text":
            raise DefinitionError(f"{name!r} is not a listing's number, label or date.", "join_keys")


def _recovery_assumption(definition: Definition) -> dict[str, str]:
    roles, share = definition.columns, definition.collection_fee_share
    if not (roles.total_paid and roles.total_paid.with_recoveries):
        return {}
    how = "They count as ordinary payments"
    if share:
        how = f"They were taken to be the collection fees divided by {share:.0%}, and none without a fee"
    name = roles.recoveries.names[0] if roles.recoveries else "recoveries"
    return {name: f"Recoveries are not given apart from the total paid. {how}."}


def _transfers(fields: Mapping[str, Field]) -> list[tuple[Field, Field]]:
    """Pair each field that fills or replaces another with its target. Dates come first: ages need them."""
    pairs = [
        (field, fields[name])
        for field in fields.values()
        if (name := field.fills or field.replaces) in fields
    ]
    return sorted(pairs, key=lambda pair: pair[1].kind != "month")


def _derive(
    transfers: Sequence[tuple[Field, Field]],
    listed: str,
    issued: str,
    quirks: Quirks,
    loans: Columns,
    response_month: Floats | float,
) -> None:
    for source, target in transfers:
        if target.name == listed:
            loans.fill_missing(listed, loans[source.name])
    loans.fill_missing(listed, loans[issued])
    loans.fill_missing(listed, response_month)
    for source, target in transfers:
        values = loans[source.name]
        if source.kind == "month" and target.kind != "month":
            values = np.where(values <= loans[listed], loans[listed] - values, np.nan)
        elif scale := _SCALES.get((source.unit, target.unit)):
            values = (values * scale).round(8)
        elif (source.unit, target.unit) == ("months", "years"):
            values = values // 12
        loans.update(
            target.name, values, where=values > 0 if source.replaces else np.isnan(loans[target.name])
        )
    if quirks.derive:
        quirks.derive(loans)


def _status_table(definition: Definition) -> Floats:
    """Tabulate the standing and typical days late of each status. The last row is for none."""
    known = status_meanings(definition)
    late = [(STANDINGS.index(known[label_key(label)]), days) for label, days in definition.days_late.items()]
    return np.array([*((code, np.nan) for code in range(len(STANDINGS))), *late, (np.nan, np.nan)])


def _payments(definition: Definition, status_table: Floats, quirks: Quirks, loans: Columns) -> Payments:
    roles, unknown = definition.columns, np.full(len(loans), np.nan)

    def read(role: RoleColumn | None) -> Floats:
        return unknown if role is None else np.sum([loans[name] for name in role.names], axis=0)

    funded = np.where(read(roles.funded) > 0, read(roles.funded), read(roles.amount))
    recoveries, interest, paid = read(roles.recoveries), read(roles.interest_paid), read(roles.total_paid)
    if roles.total_paid and roles.total_paid.with_recoveries:
        fees = np.abs(np.nan_to_num(read(roles.collection_fees)))
        estimated = np.minimum(fees / (definition.collection_fee_share or np.inf), np.maximum(paid, 0))
        recoveries = np.where(np.isnan(recoveries), estimated, recoveries)
        paid = paid - recoveries
    paid = np.where(np.isnan(paid), read(roles.principal_paid) + interest, np.maximum(paid, 0))
    days_late, outstanding = np.maximum(read(roles.days_late), 0), np.maximum(read(roles.outstanding), 0)
    closed, default_date, last_payment = map(read, (roles.closed, roles.default_date, roles.last_payment))

    standing, typical_days = status_table[np.nan_to_num(read(roles.status), nan=-1).astype(int)].T
    days_late = np.where(np.isnan(days_late), typical_days, days_late)
    if not roles.status:
        # A written-off loan is closed too, and owes nothing; its arrears or payments tell it apart.
        lost = (days_late >= definition.default_days) | (paid < 0.95 * funded)
        ended = ~np.isnan(closed) | (outstanding == 0)
        standing = np.where(ended, np.where(lost, CHARGED_OFF, PAID), float(CURRENT))
    running = np.isin(standing, (CURRENT, LATE))
    closed = np.where(running, np.nan, closed)  # some tapes give a running loan its maturity date
    standing[running & (days_late > GRACE_DAYS)] = LATE
    standing[running & (days_late >= definition.default_days)] = CHARGED_OFF
    # A default stays one even if the loan was repaid in the end: what came after it is a recovery.
    standing[~np.isnan(default_date) & (standing <= PAID)] = CHARGED_OFF

    lag = definition.charge_off_lag
    before_default = np.fmin(last_payment, np.where(np.isnan(default_date), closed, default_date) - lag)
    payments = Payments(
        issued=read(roles.issued),
        standing=standing,
        paid=paid / funded,
        interest=np.where(np.isnan(interest), paid - funded, interest) / funded,
        recovered=np.maximum(recoveries - np.abs(np.nan_to_num(read(roles.collection_fees))), 0) / funded,
        last_paid=np.where(
            standing == CHARGED_OFF, before_default, np.where(np.isnan(last_payment), closed, last_payment)
        ),
        seen=np.fmax.reduce(
            [read(roles.updated), closed, default_date, last_payment, read(roles.issued) + read(roles.age)]
        ),
        funded=funded,
        outstanding=outstanding / funded,
        days_late=days_late,
    )
    return quirks.payments(loans, payments) if quirks.payments else payments
