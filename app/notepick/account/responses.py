"""Holdings and options to the response of `POST /v1/account`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from notepick.account.defaults import chances_by_now, compare_defaults, lacks_closed_notes
from notepick.account.performance import Ledger, return_from_here
from notepick.account.valuation import Valuation, discount_rates, value_notes
from notepick.errors import InputError, Message, counted
from notepick.loans.holdings import (
    BASES,
    DEFAULTED,
    DELINQUENCY_BUCKETS,
    GRADE,
    LATE,
    SOLD,
    STATUSES,
    Holdings,
    delinquency_bucket,
)
from notepick.loans.months import month_name
from notepick.numeric import Floats, Ints
from notepick.risk.factors import code_indices
from notepick.risk.seasoning import Forecast, forecast_notes
from notepick.risk.simulation import hazard_multiplier, simulate_paths, stressed
from notepick.schemas.account import AccountOptions, AccountResponse, Group, Stressed, WatchlistNote
from notepick.schemas.portfolio import MonthlyCash, PathOptions
from notepick.scoring.scorer import Scorer

WATCHLIST_NOTES = 25
WATCHED_DISCOUNT = 0.03
"""How far below par a current note is before it is worth a look."""

MOST_PATHS, FEWEST_PATHS, USUAL_DRAWS = 10_000, 500, 30_000_000
"""A large account's band is nearly all market risk, which is stratified, so few paths measure it."""


class PlainAccountResponse(AccountResponse):
    """The same JSON from a dict for each `Note`. A model for each would cost more than its valuation."""

    notes: list[Any]


def report_account(
    scorer: Scorer, holdings: Holdings, options: AccountOptions, record_id: str
) -> AccountResponse:
    """Report on an account, with typed notes."""
    return AccountResponse(**dict(plain_report(scorer, holdings, options, record_id)))


def plain_report(
    scorer: Scorer, holdings: Holdings, options: AccountOptions, record_id: str
) -> PlainAccountResponse:
    """Value each note, and report the account's returns, its defaults and its coming cash."""
    _check(holdings)
    forecast = forecast_notes(scorer, holdings, options.model)
    at_issue, outstanding = forecast.when_new.outcomes, holdings.outstanding
    rates = discount_rates(forecast, options.discount_rate)
    valuation = value_notes(holdings, forecast, forecast.remaining, rates)
    chances = chances_by_now(holdings, at_issue, holdings.recorded_pd)
    representative, recorded = not lacks_closed_notes(holdings, at_issue), ~np.isnan(holdings.recorded_pd)

    breakdowns = _breakdowns(holdings)
    sizes = [len(names) + 1 for _, names in breakdowns.values()]
    cells = np.ravel_multi_index([codes for codes, _ in breakdowns.values()], sizes)
    ledger = Ledger(holdings, valuation, chances, at_issue.fee, np.asarray(cells), representative)
    groups = {name: _groups(ledger, codes, names) for name, (codes, names) in breakdowns.items()}

    usual_paths = np.clip(USUAL_DRAWS // max(int(np.count_nonzero(outstanding)), 1), FEWEST_PATHS, MOST_PATHS)
    paths = PathOptions(paths=options.paths or int(usual_paths), seed=options.seed, stress=options.stress)
    scenario, stress = valuation, None
    if (multiplier := hazard_multiplier(scorer.bundle.risk, paths)) is not None:
        scenario = value_notes(holdings, forecast, stressed(forecast.remaining, multiplier), rates)
        stress = Stressed(
            multiplier=multiplier,
            expected_cash=round(scenario.expected_cash.sum(), 2),
            value=round(scenario.value.sum(), 2),
            expected_return=return_from_here(holdings.is_open @ scenario.flows, outstanding.sum()),
        )

    notes, warnings = _notes(holdings, forecast, valuation), _warnings(holdings, forecast, representative)
    return PlainAccountResponse(
        id=record_id,
        as_of=month_name(holdings.as_of),
        currency=holdings.loans.layout.currency,
        model=scorer.reference(options.model),
        options=options.model_copy(update={"paths": paths.paths}),
        warnings=list(warnings),
        warning_codes=[warning.code for warning in warnings],
        discount_rate=float(np.average(rates, weights=outstanding)) if outstanding.any() else None,
        basis=dict(zip(BASES, np.bincount(holdings.basis, minlength=len(BASES)).tolist(), strict=True)),
        totals=ledger.totals(),
        defaults=compare_defaults(holdings, chances, np.ones(len(holdings), bool), representative),
        defaults_at_purchase=(
            compare_defaults(holdings, chances, recorded, representative) if recorded.any() else None
        ),
        by_status=groups["status"],
        by_days_late=groups["days_late"],
        by_grade=groups["grade"],
        by_vintage=groups["vintage"],
        cash_by_month=_cash_by_month(holdings, forecast, scenario, paths),
        stress=stress,
        watchlist=_watchlist(holdings, valuation, notes),
        notes=notes,
    )


def _check(holdings: Holdings) -> None:
    if not len(holdings):
        raise InputError("This file holds no notes, so there is nothing to value.", code="no_notes")
    for row in np.flatnonzero(~holdings.has_terms)[:1]:
        raise InputError(
            f"Note {holdings.ids[row]} cannot be valued without its interest rate and its term.",
            code="note_without_terms",
        )


def _breakdowns(holdings: Holdings) -> dict[str, tuple[Ints, Sequence[str]]]:
    """Give each note's group in each breakdown, and the groups' names. A code past the names is no group."""
    layout, years = holdings.loans.layout, holdings.issued // 12
    grades = layout.column("grade").choices if "grade" in layout.roles else ()
    buckets = delinquency_bucket(holdings.days_late)
    return {
        "status": (holdings.status, STATUSES),
        "days_late": (
            np.where(holdings.status == LATE, buckets, len(DELINQUENCY_BUCKETS)),
            DELINQUENCY_BUCKETS,
        ),
        "grade": (code_indices(holdings.loans.role("grade"), len(grades)), (*grades, "ungraded")),
        "vintage": (years - years.min(), [str(year) for year in range(years.min(), years.max() + 1)]),
    }


def _groups(ledger: Ledger, codes: Ints, names: Sequence[str]) -> list[Group]:
    cells = codes[ledger.first_notes]
    present = [code for code in np.unique(cells).tolist() if code < len(names)]
    return [Group(name=names[code], **dict(ledger.totals(cells == code))) for code in present]


def _cash_by_month(
    holdings: Holdings, forecast: Forecast, valuation: Valuation, paths: PathOptions
) -> MonthlyCash:
    expected, outstanding = np.trim_zeros(valuation.flows.sum(axis=0), "b"), holdings.outstanding
    bands = np.tile(~holdings.is_open @ valuation.flows, (2, 1))  # recoveries of past defaults are not drawn
    if outstanding.any():
        drawn = simulate_paths(forecast.pool, outstanding, paths).cash_by_month(outstanding.sum())
        bands[:, : len(drawn.low)] += [drawn.low, drawn.high]
    low, high = bands[:, : len(expected)].round(2).tolist()
    return MonthlyCash(expected=expected.round(2).tolist(), low=low, high=high)


def _notes(holdings: Holdings, forecast: Forecast, valuation: Valuation) -> list[dict[str, Any]]:
    loans, status = holdings.loans, holdings.status
    grade = loans.layout.roles.get("sub_grade")
    from_here = np.where(holdings.is_open, forecast.remaining.default.sum(axis=1), status == DEFAULTED)
    buckets = np.array(DELINQUENCY_BUCKETS, dtype=object)[delinquency_bucket(holdings.days_late)]
    columns = {
        "id": holdings.ids,
        "row": holdings.rows.tolist(),
        "loan_id": loans.ids,
        "status": np.array(STATUSES, dtype=object)[status],
        "days_late": np.where(status == LATE, buckets, np.array(None)),
        "grade": loans.labels(grade) if grade else [None] * len(loans),
        "age_months": (holdings.as_of - holdings.issued).tolist(),
        "invested": _money(holdings.price),
        "outstanding": _money(holdings.outstanding),
        "default_probability": np.where(status == SOLD, np.array(None), from_here),
        "expected_cash": _money(valuation.expected_cash),
        "value": _money(valuation.value),
        "basis": np.array(BASES, dtype=object)[holdings.basis],
    }
    return [dict(zip(columns, row, strict=False)) for row in zip(*columns.values(), strict=True)]


def _money(amounts: Floats) -> list[float]:
    """Round to hundredths of a cent, since a note can be as small as one unit of its currency."""
    rounded: list[float] = amounts.round(4).tolist()
    return rounded


def _watchlist(holdings: Holdings, valuation: Valuation, notes: list[dict[str, Any]]) -> list[WatchlistNote]:
    outstanding, late = holdings.outstanding, holdings.status == LATE
    shortfall = outstanding - valuation.value
    rows = np.flatnonzero(late | (shortfall > WATCHED_DISCOUNT * outstanding))
    watchlist = []
    for row in rows[np.lexsort((-shortfall[rows], ~late[rows]))][:WATCHLIST_NOTES]:
        state = f"{notes[row]['days_late']} days late" if late[row] else "current"
        reason = f"It is {state}, and worth {valuation.value[row] / outstanding[row]:.0%} of its principal."
        watchlist.append(
            WatchlistNote(**notes[row], reason=reason, code="late" if late[row] else "below_par")
        )
    return watchlist


def _warnings(holdings: Holdings, forecast: Forecast, representative: bool) -> list[Message]:
    warnings = list(holdings.warnings)
    caveats = {
        "valued_by_grade": (
            holdings.is_open & (holdings.basis == GRADE),
            "valued from the grade, rate and term, since neither the file nor a recorded listing describes "
            "the borrower.",
        ),
        "extrapolated": (
            holdings.is_open & forecast.when_new.extrapolated,
            "of a term or a rate that the model never saw, so the value is less certain.",
        ),
        "payments_unknown": (
            np.isnan(holdings.received + holdings.proceeds),
            "given without payments or a sale price, so the account has no realised return.",
        ),
    }
    for code, (notes, caveat) in caveats.items():
        if notes.any():
            warnings.append(Message(code, f"{counted(int(notes.sum()), 'note is', 'notes are')} {caveat}"))
    if not representative:
        text = (
            "This file has no repaid or charged-off note, though many should have closed by now. Open notes "
            "alone would flatter the realised return, so it is left out. Export all the notes to see it."
        )
        warnings.append(Message("open_notes_only", text))
    return warnings
