"""Guess which column of a tape plays each role, by its name or else by its values."""

import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from notepick.drafting.profiles import Profile
from notepick.loans.cashflows import instalment
from notepick.platforms.protected import protected_trait, words_of

# The first pattern that fits a label wins, so "non-performing" and "not paid" come before their opposites.
_STATUS_WORDS = [
    ("outside_policy", r"credit policy"),
    ("defaulted", r"non ?performing|\bnpl\b|\b(un|ir)(collect|recover)"),
    ("", r"\b(no|not|non|never|un\w+|part\w*|inactive|incomplete|buy ?back|bought|sold)\b"),
    ("cancelled", r"cancel|withdrawn|rejected|declined|storniert"),
    ("defaulted", r"default|charge ?d? ?off|writ\w+ ?off|bad|\bloss|lost|bankrupt|insolv"),
    ("defaulted", r"ausgefallen|abgeschrieben|avskriv|avskrev|afskrev"),
    ("current", r"(up )?to date|paid (ahead|out)"),
    ("", r"\b(re)?paid\b.*\blate\b|\blate\b.*paid"),
    ("late", r"\blate\b|arrears|overdue|past due|delinq|grace|collection|inkasso|verzug|retard|f.rsenad"),
    (
        "repaid",
        r"paid|settled|redeemed|complete|finished|matured|getilgt|rembours|ckgezahlt|terbetal|slutbetal",
    ),
    ("current", r"current|active|live|performing|issued|open|on time|repaying|laufend|aktiv|en cours"),
]
_NOT_THIS_LOAN = r"\b(previous|prior|other|earlier|max|min|avg|average|joint|sec|inv)\b"


class Guess(NamedTuple):
    column: Profile
    by_name: bool


@cache
def status_of(label: str) -> str:
    """Guess the key of `[statuses]` that a label belongs under; "" if there is no telling."""
    words = " ".join(words_of(label))
    return next((key for key, pattern in _STATUS_WORDS if re.search(pattern, words)), "")


def _number(low: float, high: float) -> Callable[[Profile], bool]:
    return lambda column: column.kind == "number" and low <= column.values.median() <= high


def _money(column: Profile) -> bool:
    return column.kind == "number" or column.labels == ["0"]


def _date(column: Profile) -> bool:
    return column.kind == "date"


def _labels(column: Profile) -> bool:
    return column.kind in ("category", "flag") or (column.kind == "number" and len(column.labels) <= 40)


def _unique(column: Profile) -> bool:
    return len(column.labels) > 0.9 * len(column.text) and column.share_like(r"[.,]\d*[1-9]|\s") < 0.02


# Each role, what its values must be like, and patterns of its name from the most telling down.
_BY_NAME: dict[str, tuple[Callable[[Profile], bool], list[str]]] = {
    "id": (
        _unique,
        [r"^(loan |listing |contract |agreement )?(id|ref|reference|number|no|nr)$", r"\b(id|ref|nummer)\b"],
    ),
    "issued": (
        _date,
        [
            r"issu|originat|disburs|draw ?down|utbetal|auszahl|^loan date",
            r"^(loan )?start|opened|funded|granted|beginn",
        ],
    ),
    "default_date": (_date, [r"default|charge ?d? ?off|writ\w+ ?off|ausfall"]),
    "last_payment": (_date, [r"\b(last|latest|letzte) (pay|pymnt|paid|repay|zahlung)"]),
    "closed": (_date, [r"clos(ed|ing|ure)|pay ?off|repaid|settled"]),
    "updated": (_date, [r"as of|report|snapshot|updated|status date"]),
    "listed": (_date, [r"\blist(ed|ing)?\b", r"appli(ed|cation)"]),
    "status": (_labels, [r"^(loan )?status$", r"^loan (state|status)"]),
    "days_late": (
        _money,
        [r"days? (late|past due|overdue|in arrears|delinquent)|^(current )?dpd$|(overdue|debt) days"],
    ),
    "collection_fees": (_money, [r"(collection|recovery) (fee|cost)|inkasso"]),
    "recoveries": (_money, [r"^(total )?recover(y|ies|ed)( amount)?$"]),
    "principal_paid": (
        _money,
        [r"principal (paid|repaid|received|payments made)|(paid|rec) (principal|prncp)"],
    ),
    "interest_paid": (
        _money,
        [r"interest (paid|received)|(paid|rec) int(erest)?$|^interest .* payments made"],
    ),
    "total_paid": (
        _money,
        [
            r"^(total |amount )?(paid|repaid|received|gezahlt)( back| total| to date)?$",
            r"^total (pymnt|payments?)$|^payments received",
        ],
    ),
    "outstanding": (
        _money,
        [
            r"^(principal |capital |amount |balance )?(outstanding|owed)|^out prncp$",
            r"(principal|capital|remaining|loan|current) balance|restschuld|restskuld",
        ],
    ),
    "funded": (_money, [r"^(funded|amount funded|funded (amnt|amount))$"]),
    "rate": (
        _number(0.005, 300),
        [
            r"^(int|interest|borrower|nominal|annual) ?rate|^(coupon|interest|rate)\b",
            r"\brate\b|zins|taux|ränta|rente",
            r"\bapr\b",
        ],
    ),
    "term": (
        _number(1, 4000),
        [r"^(loan |listing )?(term|duration|tenor|maturity|months)\b|laufzeit|dur.e|l.pe?tid"],
    ),
    "amount": (
        _number(20, 1e12),
        [
            r"^(loan|applied|requested|listing|(loan )?original) (amount|amnt|size|principal)",
            r"^(amount|principal|advance)\b|betrag|montant|belopp|bel.[pb]$",
        ],
    ),
    "sub_grade": (_labels, [r"^sub ?(grade|rating|band|class)"]),
    "grade": (_labels, [r"^(credit |risk )?(grade|rating|band|class|tier)$", r"\b(grade|rating|band)\b"]),
    "income": (
        _number(1, 1e12),
        [
            r"^(annual |monthly |total |net |gross |stated )*(income|inc|salary)( total)?$",
            r"einkommen|revenu|inkomst|inntekt|indkomst",
        ],
    ),
    "purpose": (_labels, [r"purpose|use of loan|zweck"]),
    "home": (_labels, [r"home ?owner|housing|^home$"]),
    "state": (lambda column: column.kind == "category", [r"\b(state|region|province|country|county|land)$"]),
    "currency": (lambda column: column.kind == "category", [r"currency|w.hrung|devise|valuta"]),
    "buyback": (_labels, [r"buy ?back|repurchase"]),
    "repayment": (
        _labels,
        [
            r"(repayment|amorti[sz]ation|schedule) (type|method|frequency)|^(payment )?frequency$",
            r"^(repayment|amorti[sz]ation|schedule)$",
        ],
    ),
}


def guess_roles(columns: list[Profile]) -> dict[str, Guess]:
    """Give each role at most one column, and each column at most one role."""
    roles: dict[str, Guess] = {}
    free = [
        c
        for c in columns
        if c.kind != "empty" and not c.named(_NOT_THIS_LOAN) and not protected_trait(c.name)
    ]

    free.sort(key=lambda column: -round(column.text.notna().mean(), 1))  # of two that fit, the fuller wins

    def assign(role: str, fitting: list[Profile], by_name: bool) -> None:
        if fitting and role not in roles:
            roles[role] = Guess(fitting[0], by_name)
            free[:] = [column for column in free if column is not fitting[0]]

    # Statuses come first, since their column may well be called "State".
    assign("status", sorted(filter(_holds_statuses, free), key=lambda c: not c.named("^(loan )?stat")), True)
    for role, (fits, patterns) in _BY_NAME.items():
        for pattern in patterns:
            assign(role, [column for column in free if column.named(pattern) and fits(column)], True)
    for role, looks_like in _BY_VALUES.items():
        assign(
            role,
            [column for column in free if column.text.notna().mean() > 0.95 and looks_like(column)],
            False,
        )
    if grade := roles.get("sub_grade") or roles.get("grade"):
        assign("rate", [column for column in free if _priced_by(column, grade.column)], False)
    if {"amount", "term", "rate"} <= roles.keys():
        amount, term = roles["amount"].column.values, term_months(roles["term"].column)
        scheduled = term * instalments(amount, term, roles["rate"].column.values)
        for role, due in {"total_paid": scheduled, "interest_paid": scheduled - amount}.items():
            assign(
                role,
                [c for c in free if c.kind == "number" and share_near(c.values, due, 0.005) > 0.1],
                False,
            )
    if issued := roles.get("issued"):
        later = [c for c in free if _date(c) and (c.values > issued.column.values).mean() > 0.9]
        assign(
            "last_payment",
            later if len(later) == 1 and not later[0].named("matur|due|end|next|first") else [],
            False,
        )
    return roles


def term_unit(term: Profile) -> str:
    """Guess what a term is counted in: from the column's name or cells, or else from its size."""
    for unit, pattern in {"days": "day", "weeks": "week", "months": "month", "years": "year|yr|år"}.items():
        if term.named(rf"\b({pattern})") or term.share_like(pattern) > 0.5:
            return unit
    return "days" if term.values.median() > 120 else "years" if term.values.max() <= 10 else "months"


def term_months(term: Profile) -> pd.Series:
    return (
        term.values * {"days": 12 / 365.25, "weeks": 12 / 52, "months": 1, "years": 12}[term_unit(term)]
    ).round()


def instalments(amount: pd.Series, term: pd.Series, rate: pd.Series) -> pd.Series:
    """Compute each loan's equal monthly instalment, from rates in either percent or fractions."""
    yearly = (rate / 100 if rate.median() > 1 else rate).clip(1e-6, 10)
    return amount * instalment(yearly.to_numpy(), term.clip(1, 600).to_numpy())


def share_near(values: pd.Series, others: pd.Series, tolerance: float) -> float:
    return float(np.isclose(values, others, rtol=tolerance).mean())


def _holds_statuses(column: Profile) -> bool:
    if column.kind != "category":
        return False
    statuses = column.text.map({label: status_of(label) for label in column.labels})
    return bool((statuses.fillna("") != "").mean() > 0.8 and (statuses == "repaid").any())


def _priced_by(column: Profile, grade: Profile) -> bool:
    """The rate is the number that the grade all but determines."""
    if not _number(0.005, 300)(column) or len(column.labels) < len(grade.labels):
        return False
    within = column.values - column.values.groupby(grade.text).transform("mean")
    return bool(within.var() < 0.2 * column.values.var())


def _multiples(values: pd.Series, step: int) -> float:
    return float(np.mean(values.dropna() % step == 0))


def _looks_like_id(column: Profile) -> bool:
    """Balances are nearly all distinct too, so a number must also count up or down through the file."""
    counts = column.values.is_monotonic_increasing or column.values.is_monotonic_decreasing
    distinct = _unique(column) and len(column.labels) == len(column.text)
    return distinct and (column.kind == "text" or (column.kind == "number" and counts))


_BY_VALUES: dict[str, Callable[[Profile], bool]] = {
    "id": _looks_like_id,
    "sub_grade": lambda c: c.kind == "category" and c.share_like(r"^[A-H][1-5]$") > 0.99,
    "grade": lambda c: (
        c.kind == "category" and len(c.labels) > 2 and c.share_like(r"^(A{1,3}|[B-H]|HR)[-+*]?$") > 0.99
    ),
    "state": lambda c: c.kind == "category" and len(c.labels) > 8 and c.share_like("^[A-Z]{2}$") > 0.99,
    "term": lambda c: _number(6, 120)(c) and c.values.max() <= 120 and _multiples(c.values, 6) > 0.9,
    "amount": lambda c: _number(300, 1e9)(c) and c.values.min() > 0 and _multiples(c.values, 5) > 0.95,
    "issued": lambda c: c.kind == "date" and c.text.notna().all() and np.ptp(c.values.dropna()) < 240,
}
