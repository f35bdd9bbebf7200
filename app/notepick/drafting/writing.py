"""Write the guesses about a tape as a commented definition."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from notepick.drafting.features import FeatureScreen, feature_settings, is_instalment
from notepick.drafting.profiles import Profile, infer_notation, profile
from notepick.drafting.roles import Guess, guess_roles, status_of, term_unit
from notepick.errors import InputError
from notepick.ingest.parsing import CURRENCIES_BY_SIGN
from notepick.ingest.tapes import Tape, sample_tape
from notepick.platforms.definition import Roles, Statuses

FEWEST_ROWS = 20
_NEEDED = {
    "id": "a loan's id; without it, an order names a listing by its row",
    "amount": "the amount asked for",
    "term": "the term in months",
    "rate": 'the yearly interest rate, as { column = "...", unit = "percent" }',
    "issued": "the issue date",
    "status": "the status; or give default_date or days_late, with closed or outstanding",
    "total_paid": "all that the borrower has paid, which a back-test needs",
    "last_payment": "the date of the last payment, which dates defaults and payoffs",
    "recoveries": "what was recovered after a default",
}
_ASK_NOTE = "CHECK: the smallest purchase and its step; or whole_loans = true"
_ASK_FEE = "CHECK: a share of each payment; of_balance is yearly; {} is no fee"
_ASK_DAYS = "CHECK: the days past due at which the lender calls a default"
_MONTHLY = (
    r"(?i)^(?!.*(bullet|balloon|only|partial|non|week|quarter|bi)).*(annuit|amorti|monthly|full|instal)"
)


def draft_definition(tape: Tape, name: str) -> str:
    """Draft the TOML definition of a platform from its loan tape, with comments on what to check."""
    sample = sample_tape(tape)
    if len(sample) < FEWEST_ROWS or sample.shape[1] < 5:
        raise InputError(
            f"This tape has {len(sample):,} rows of {sample.shape[1]} columns. A draft needs {FEWEST_ROWS} "
            "loans or more, each with its amount, term, rate, issue date and outcome.",
            code="tape_too_small",
        )
    notation = infer_notation(sample)
    columns = [profile(str(column), text, notation) for column, text in sample.items()]
    guesses = guess_roles(columns)
    roles = {role: guess.column for role, guess in guesses.items()}
    screen = FeatureScreen(roles, len(sample))
    currency, doubt = _currency(columns, roles, notation.decimal_mark)
    if "currency" in roles and len(roles["currency"].labels) == 1:  # then listings need not repeat it
        del roles["currency"]
    lines = [
        f"# Drafted from {len(sample):,} loans. Settle each CHECK, then run: notepick platforms add FILE",
        _line("name", name),
        _line("currency", currency, doubt),
        _line("note", 25 if currency == "USD" else 10, _ASK_NOTE),
        _line("fee", {"of_payment": 0.01}, _ASK_FEE),
        *([] if "repayment" in roles else [_repayment(columns, screen)]),
        *([] if "buyback" in roles else [_buyback(roles.get("status"))]),
        *([_line("default_days", 121, _ASK_DAYS)] if roles.keys() & {"default_date", "days_late"} else []),
        *(
            _line(key, value)
            for key in ("decimal_mark", "day_first")
            if (value := getattr(notation, key)) is not None
        ),
        "",
        "[columns]",
    ]
    for role in Roles.model_fields:
        if role in roles:
            lines.append(_line(role, _role(role, roles), _doubt(role, guesses[role])))
        elif role in _NEEDED and not (role == "status" and _needs_no_status(roles)):
            lines.append(f'# {role} = ""  # CHECK: not found: {_NEEDED[role]}')
    lines += [*_statuses(roles.get("status")), *_features(columns, roles, screen)]
    return "\n".join(lines) + "\n"


def _needs_no_status(roles: Mapping[str, Profile]) -> bool:
    return bool(roles.keys() & {"default_date", "days_late"} and roles.keys() & {"closed", "outstanding"})


def _doubt(role: str, guess: Guess) -> str:
    """Say what to check about a role's column, if anything."""
    column = guess.column
    if role == "rate" and column.named(r"\b(apr|aer|effective|effektiv\w*|flat|month\w*)\b"):
        return "CHECK: it must be the nominal yearly rate on the balance, without fees"
    if role == "term" and term_unit(column) != "months":
        return "CHECK: the unit, and that instalments are monthly"
    if role in ("repayment", "buyback", "currency"):
        return f"CHECK: it has {', '.join(column.labels[:6])}. Loans of another kind are refused"
    return "" if guess.by_name else "CHECK: guessed from its values alone"


def _role(role: str, roles: Mapping[str, Profile]) -> str | dict[str, Any]:
    column, settings = roles[role], dict[str, Any]()
    if role == "rate":
        percent = 1 if column.share_like("%") or column.values.median() > 1 else 100
        lowest, highest = percent * column.values[column.values > 0].min(), percent * column.values.max()
        settings["unit"] = "percent" if percent == 1 else "fraction"
        settings |= {"min": 0.1 / percent} if lowest < 1 else {}
        settings |= {"max": 10 * math.ceil(highest / 9) / percent} if highest > 45 else {}
    elif role == "term" and term_unit(column) != "months":
        settings["unit"] = term_unit(column)
    elif role == "buyback" and column.kind != "flag":
        settings["labels"] = [label for label in column.labels if re.match(r"(?i)(no|not|without)\b", label)]
    elif role in ("grade", "sub_grade"):
        settings["order"] = _grade_order(column, roles.get("rate"))
    elif role == "repayment":
        settings["labels"] = [label for label in column.labels if re.search(_MONTHLY, label)]
    elif (
        role == "total_paid" and "recoveries" in roles and column.kind == roles["recoveries"].kind == "number"
    ):
        # Subtracting recoveries that it never held would understate returns, which is the safer slip.
        settings["with_recoveries"] = not (roles["recoveries"].values > column.values + 0.01).any()
    elif role in ("purpose", "home") and column.kind == "flag":
        settings["kind"] = "flag"
    return {"column": column.name, **settings} if settings else column.name


def _grade_order(grade: Profile, rate: Profile | None) -> list[str]:
    """Order grades by name where the rates agree with that, since a rare grade's mean rate is noisy."""
    by_name = sorted(
        grade.labels,
        key=lambda label: [(len(p), p) if p.isdigit() else (99, p) for p in re.split(r"(\d+)", label)],
    )
    if rate is None:
        return by_name
    means = rate.values.groupby(grade.text).mean()
    plain = all(re.fullmatch(r"[A-Z]?\d*", label) for label in by_name)
    agreement = means[by_name].rank().corr(pd.Series(range(len(by_name)), by_name)) if len(means) > 1 else 1
    if plain and abs(agreement) > 0.9:
        return by_name if agreement > 0 else by_name[::-1]
    return [str(label) for label in means.sort_values().index]


def _statuses(status: Profile | None) -> Iterator[str]:
    if status is None:
        return
    yield from ("", "[statuses]  # CHECK: guessed from the labels' words")
    for key in Statuses.model_fields:
        labels = [label for label in status.labels if status_of(label) == key]
        if labels or key in ("current", "late", "repaid", "defaulted"):
            yield _line(key, labels)
    if unplaced := [label for label in status.labels if not status_of(label)]:
        yield _comment(f"CHECK: place these too: {_toml(unplaced)}")


def _features(columns: list[Profile], roles: Mapping[str, Profile], screen: FeatureScreen) -> Iterator[str]:
    yield from (
        "",
        "[features]  # The allow-list. CHECK: keep only what a listing shows before the loan is funded.",
    )
    yield (
        '# Amount, term, rate and grade are always used. risk = "rises" or "falls" binds the models to '
        "that direction."
    )
    if not screen.defaulted.any():
        yield (
            "# CHECK: no defaults were recognised, so no column could be tested for giving the outcome away."
        )
    taken = {column.name for role, column in roles.items() if role not in ("income", "purpose", "home")}
    categories = {
        roles[role].name for role in ("purpose", "home") if role in roles and roles[role].kind != "flag"
    }
    left_out = []
    for column in columns:
        if column.name in taken:
            continue
        if reason := screen.reason_to_omit(column):
            left_out.append(_comment(f"{_toml(column.name)}: {reason}"))
            continue
        settings = {"kind": "category"} if column.name in categories else feature_settings(column)
        remarks = {
            "category": ", ".join(column.labels[:4]),
            "date": "used as the months from it to the listing",
        }
        yield _line(_toml(column.name), settings, remarks.get(settings["kind"], ""))
    if left_out:
        yield from ("", "# Left out:", *left_out)


def _repayment(columns: list[Profile], screen: FeatureScreen) -> str:
    for column in filter(is_instalment, columns):
        if (ratio := screen.instalment_ratio(column)) < 0.8:
            remark = f"CHECK: {_toml(column.name)} is only {ratio:.0%} of an equal monthly instalment"
            return _line("repayment", "interest-only, balloon or weekly", remark)
    return _line("repayment", "monthly amortising", "CHECK: no other kind can be modelled")


def _buyback(status: Profile | None) -> str:
    seen = status is not None and status.share_like(r"buy ?back|bought back|repurchase") > 0
    return _line("buyback", seen, "CHECK: loans with a buyback guarantee cannot be modelled")


def _currency(columns: list[Profile], roles: Mapping[str, Profile], mark: str | None) -> tuple[str, str]:
    """Guess the currency from its own column, or from the sums' names and cells. Returns it, and a doubt."""
    if "currency" in roles and re.fullmatch("[A-Z]{3}", commonest := roles["currency"].labels[0]):
        return commonest, ""
    text = " ".join(f"{column.name} {column.labels[0]}" for column in columns if column.kind == "number")
    for sign, currencies in CURRENCIES_BY_SIGN.items():
        codes = currencies.split()
        if code := next((code for code in codes if re.search(rf"(?<![A-Z]){code}(?![A-Z])", text)), None):
            return code, ""
        if re.search(rf"(?i)(?<![a-z]){sign}(?![a-z])", text):
            return codes[0], f"CHECK: or {', '.join(codes[1:])}" if codes[1:] else ""
    return "EUR" if mark == "," else "USD", "CHECK: the tape does not say"


def _line(key: str, value: object, remark: str = "") -> str:
    return f"{key} = {_toml(value)}" + (f"  {_comment(remark)}" if remark else "")


def _comment(text: str) -> str:
    return "# " + "".join(character if character.isprintable() else " " for character in text)


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + " }"
    # JSON's strings, numbers and arrays are TOML's too.
    return json.dumps(value, ensure_ascii=not str(value).isprintable())
