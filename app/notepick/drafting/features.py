"""Decide which of a tape's other columns may be features, and say why the rest may not."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from notepick.drafting.profiles import CURRENCY_SIGN, Profile
from notepick.drafting.roles import instalments, share_near, status_of, term_months
from notepick.platforms.protected import is_postcode, protected_trait
from notepick.training.leakage import Facts, LeakTest

SUSPECT_DEFAULT_RATE = 0.4
"""A draft is warier than training, since a line is easily put back."""

_EARLIER = (
    r"\b(since|previous|prior|past|before|ever|probability|expected|within|\d+ ?(dpd|m|mths|months"
    r"|yrs|years))\b"
)
_OUTCOME = (
    r"\b(paid|repaid|pymnt|payments|repayments|received|total rec|recover\w*|outstanding|owed|remaining|out"
    r"|late|overdue|arrears|dpd|default\w*|settle\w*|hardship|closed|writ\w+ ?offs?|charged? ?off"
    r"|restructur\w*|re ?scheduled|stage|grace|ead|sold|resale|servicing|planned|penalty|funded|maturity"
    r"|scheduled|cancelled|transfers)\b"
    r"|^(last|latest|next|current|active|worse|worst)\b(?! (credit line|delinq|employ))"
)
_LEFT_OUT = {
    r"verif": "checks can be finished after a loan is bought",
    r"\b(id|key|url|name|surname|email|phone|iban)\b": "it identifies a loan or a person",
}
_RISK = {
    r"\bsince\b.*\b(delinq|dlq|inq|record|derog)|nvr dlq|never delinq": "falls",
    r"\bdti\b|debt to income|util|\binq|enquir|delinq|bankrupt|pub(lic)? rec|probability of default": "rises",
    r"^(?!.*(debt|to income|ratio)).*\b(income|salary)\b|fico|credit score(?!.*risk)|schufa"
    r"|\bemp(loyment)? length": "falls",
}


class FeatureScreen:
    """Screens columns against the outcomes, issue dates and instalments that were found in the tape."""

    def __init__(self, roles: Mapping[str, Profile], rows: int) -> None:
        unknown = pd.Series(np.nan, index=range(rows))
        term = term_months(roles["term"]) if "term" in roles else unknown
        amount, rate, self.issued, default_date, days_late = (
            roles[role].values if role in roles and roles[role].kind in ("number", "date") else unknown
            for role in ("amount", "rate", "issued", "default_date", "days_late")
        )
        self.defaulted = default_date.notna() | (days_late > 120)
        status = roles["status"].text.map(status_of, na_action="ignore") if "status" in roles else unknown
        self.defaulted |= status == "defaulted"
        running = status.isin(["current", "late"]) & ~self.defaulted
        facts = (self.defaulted, running, self.issued, term, rate, amount)
        self._leaks = LeakTest(Facts(*(fact.to_numpy() for fact in facts)), SUSPECT_DEFAULT_RATE)
        self._amount = amount
        self._instalment = instalments(amount, term, rate)

    def instalment_ratio(self, column: Profile) -> float:
        """Compare a column with the equal monthly instalment that amount, rate and term imply."""
        return float((column.values / self._instalment).median()) if column.kind == "number" else np.nan

    def reason_to_omit(self, column: Profile) -> str | None:
        """Say why a column should not be a feature, if there is a reason."""
        if trait := protected_trait(column.name) or _trait_in_labels(column):
            return f"protected: it reveals a borrower's {trait}"
        if is_postcode(column.name) or column.named(r"\b(city|address|street)$"):
            return "a place this exact can stand for race"
        if len(column.labels) + column.text.isna().any() < 2 or column.kind == "empty":
            return "it is the same for every loan"
        if column.named(_OUTCOME) and not column.named(_EARLIER):
            return "an outcome, by its name"
        if column.kind == "date" and (column.values > self.issued).sum() > 0.02 * column.values.count():
            return "an outcome: it is later than the issue date"
        if evidence := self._leaks.evidence(column.values, ordered=column.kind in ("number", "date")):
            return f"an outcome: {evidence}"
        if reason := next((reason for pattern, reason in _LEFT_OUT.items() if column.named(pattern)), None):
            return reason
        if column.kind == "number":
            if share_near(column.values, self._amount, 0.03) > 0.7:
                return "it repeats the amount, and where it differs it was recorded later"
            if is_instalment(column) or share_near(column.values, self._instalment, 0.03) > 0.7:
                return (
                    "the instalment is computed from amount, rate and term; a recorded one can change later"
                )
        if column.kind == "date" and (self.issued - column.values).quantile(0.9) <= 3:
            return "it is about the issue date, which does not carry over to later loans"
        if column.kind in ("number", "category") and self._follows_issue_date(column):
            return "it follows the issue date, so it does not carry over to later loans"
        if (
            column.kind == "text"
            and len(column.labels) > 0.9 * column.text.count()
            and column.share_like(r"\s") < 0.5
        ):
            return "it identifies a loan or a person"
        return None

    def _follows_issue_date(self, column: Profile) -> bool:
        known = column.values.notna() & self.issued.notna()
        groups = column.values.rank(pct=True) // 0.05 if column.kind == "number" else column.values
        within = self.issued - self.issued.groupby(groups).transform("mean")
        return bool(within[known].var() < 0.1 * self.issued[known].var())


def is_instalment(column: Profile) -> bool:
    return column.kind == "number" and column.named(r"^(monthly )?(instal+ment|payment|repayment)( amount)?$")


def feature_settings(column: Profile) -> dict[str, Any]:
    """Draft a feature's kind, its unit where the cells show one, and the direction that its name implies."""
    settings: dict[str, Any] = {"kind": column.kind}
    if column.kind == "number":
        if column.share_like(r"years?$|yrs?$") > 0.5:
            settings |= {"unit": "years", "format": "employment"}
        elif column.share_like(r"(days?|weeks?|months?|mo|m)$") > 0.5:
            settings = {"kind": "category"}
        elif column.share_like("%") > 0:
            settings["unit"] = "percent"
        elif column.values.min() >= 0 and (
            column.share_like(CURRENCY_SIGN) > 0 or column.named(r"income|salary|amount")
        ):
            settings |= {} if column.named(r"ratio|\bto\b") else {"unit": "money"}
        elif column.named(r"\b(type|code|category|status|education|area)$") and len(column.labels) <= 30:
            settings = {"kind": "category"}
    if settings["kind"] == "number" and (
        risk := next((r for p, r in _RISK.items() if column.named(p)), None)
    ):
        settings["risk"] = risk
    return settings


def _trait_in_labels(column: Profile) -> str | None:
    if column.kind != "category":
        return None
    if {label.lower() for label in column.labels[:2]} in ({"m", "f"}, {"m", "w"}, {"m", "k"}):
        return "sex"
    # One such label among others, like a wedding among purposes, is only hidden from the models.
    revealing = [
        label for label in column.labels if protected_trait(label) or re.fullmatch("(?i)single", label)
    ]
    return protected_trait(" ".join(revealing)) if column.text.dropna().isin(revealing).mean() > 0.4 else None
