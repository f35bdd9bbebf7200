"""The investor's own strategy, chosen by the code that serves portfolios."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from notepick.loans.columns import Loans
from notepick.loans.history import History
from notepick.loans.months import month_name
from notepick.money import format_money
from notepick.numeric import Floats, Ints
from notepick.portfolio.holdings import held_notes
from notepick.portfolio.selection import Selection, select
from notepick.progress import Progress
from notepick.research.backtest.account import Account, purchases, run_account
from notepick.research.backtest.cache import Cache
from notepick.research.backtest.results import luck_margin, settle, strategy_results
from notepick.research.backtest.strategies import MAX_BUDGET, prices, share_budget
from notepick.research.backtest.summary import your_findings
from notepick.research.backtest.walk_forward import (
    Cohort,
    Decision,
    Scorers,
    as_listed,
    cohorts,
    quantiles,
    shuffled,
)
from notepick.schemas.portfolio import PortfolioOptions
from notepick.schemas.research import Backtest, Luck
from notepick.scoring.scorer import Assessment, Scorer

_STEP = "Testing your strategy"
PATHS = 2000  # enough for a 90% interval, and these are simulated again for every strategy tried


@dataclass(frozen=True)
class Release:
    """One month's loans as listings, with the model of that month. It holds no outcome."""

    cohorts: list[Cohort]
    rows: Ints  # in the history, cohort after cohort
    loans: Loans
    scorer: Scorer
    assessment: Assessment
    options: PortfolioOptions

    @property
    def month(self) -> int:
        return self.cohorts[0].month

    def select(self) -> Selection:
        """Spend the strategy's own budget."""
        return select(self.loans, self.scorer, self.options, assessment=self.assessment)

    def reinvest(self, cash: float, account: Account) -> Floats:
        """Spend an account's cash, as a portfolio does that is given its holdings."""
        options = self.options.model_copy(update={"budget": min(cash, MAX_BUDGET)})
        held = held_notes(account.holdings(self.month), self.scorer, options)
        return select(self.loans, self.scorer, options, held, assessment=self.assessment).amounts

    def spread(self, cash: float, _: Account) -> Floats:
        """Divide money evenly over every loan, to the cent."""
        shares = prices(self.loans) / prices(self.loans).sum()
        amounts = np.diff((cash * np.cumsum(shares)).round(2), prepend=0)
        return np.asarray(np.minimum(amounts, self.loans.role("amount")))


def with_yours(
    tested: Backtest, history: History, scorers: Scorers, cache: Cache, progress: Progress
) -> Backtest:
    """Add the strategy in the options to a back-test of the built-in ones."""
    options = tested.options
    progress(_STEP, 0, 2)
    releases = list(_releases(tested, history, scorers))
    orders = [(release, release.select()) for release in releases]
    decisions = [decision for order in orders for decision in _decisions(*order)]
    ledger = settle(history, decisions)
    tested.results += strategy_results(ledger, ["yours"], options, ["term"])
    tested.results.sort(key=lambda result: result.term or 0)
    tested.by_year += strategy_results(ledger, ["yours"], options, ["term", "year"])
    tested.overall += strategy_results(ledger, ["yours"], options)
    own = ledger[ledger.strategy == "yours"]
    for cohort, decision, earned in zip(tested.cohorts, decisions, own.annual_return, strict=True):
        cohort.returns |= {} if np.isnan(earned) else {"yours": earned}
        cohort.quantiles |= decision.quantiles
    for release, selection in orders:
        bought = selection.amounts > 0
        tested.picks += purchases(history, release.rows[bought], selection.amounts[bought])
    progress(_STEP, 1, 2)

    money = options.starting_sum or releases[0].options.budget, options.deposit
    tested.accounts = [
        run_account("yours", history, {r.month: (r.rows, r.reinvest) for r in releases}, *money),
        run_account("equal_weight", history, {r.month: (r.rows, r.spread) for r in releases}, *money),
    ]
    tested.luck = _luck(tested, cache, own.month[own.invested > 0].nunique())
    tested.findings[:0] = [*your_findings(tested), *_remarks(tested, orders)]
    progress(_STEP, 2, 2)
    return tested


def _releases(tested: Backtest, history: History, scorers: Scorers) -> Iterator[Release]:
    """Offer each month's loans of every term together, less the cohorts that could not be tested."""
    options, keys = tested.options, {(cohort.month, cohort.term) for cohort in tested.cohorts}
    kept = [
        shuffled(cohort, options)[0]
        for cohort in cohorts(history, options)[0]
        if (month_name(cohort.month), cohort.term or None) in keys
    ]
    for _, group in groupby(kept, lambda cohort: cohort.month):
        own = list(group)
        rows, scorer = np.concatenate([cohort.rows for cohort in own]), scorers(own[0].trained_at(options))
        loans = as_listed(history, rows)
        chosen = options.portfolio(share_budget(loans, options.share))
        yield Release(
            own, rows, loans, scorer, scorer.assess(loans, chosen.model, chosen.assumptions), chosen
        )


def _decisions(release: Release, selection: Selection) -> Iterator[Decision]:
    """Divide a month's order by cohort. Equal weight gets the same money in each, lest timing count."""
    assessment, price = release.assessment, prices(release.loans)
    unfilled = release.options.budget - selection.amounts.sum() >= price.max()
    for cohort in release.cohorts:
        own = np.isin(release.rows, cohort.rows)
        amounts = selection.amounts[own]
        yield Decision(
            cohort,
            assessment.default_probability[own],
            assessment.outcomes.take(own),
            {"yours": amounts[None], "equal_weight": price[None, own] * amounts.sum() / price[own].sum()},
            unfilled={"yours"} if unfilled else set(),
            quantiles={"yours": quantiles(selection.pool, selection.amounts * own, PATHS)}
            if amounts.any()
            else {},
        )


def _luck(tested: Backtest, cache: Cache, months: int) -> Luck:
    """Another period, model or seed is another try too."""
    options, overall = tested.options, tested.overall[-1]
    rules = options.portfolio(0).model_dump(
        exclude={"frontier", "paths", "platform", "seed", "stress", "version"}
    )
    rules |= {name: sorted(rules[name].items()) for name in ("filters", "limits")}
    tries = cache.count_try(
        [rules, options.model_dump(include={"start", "end", "retrain_months", "share", "seed"})]
    )
    if overall.advantage is None or overall.advantage_interval is None:
        return Luck(strategies_tried=tries, margin=None, within_luck=True)
    margin = luck_margin(max(overall.advantage - overall.advantage_interval[0], 0), months, tries)
    return Luck(strategies_tried=tries, margin=margin, within_luck=overall.advantage <= margin)


def _remarks(tested: Backtest, orders: list[tuple[Release, Selection]]) -> Iterator[str]:
    """Say why money was left, and pass on what a portfolio's response would have warned of."""
    left = [
        (release, cash, selection.cash_reason)
        for release, selection in orders
        if (cash := release.options.budget - selection.amounts.sum()) >= prices(release.loans).max()
    ]
    if left:
        release, cash, reason = left[-1]
        yield (
            f"yours could not spend its budget in {len(left)} of {len(orders)} months. In "
            f"{month_name(release.month)}, {format_money(cash, tested.currency)} was left. {reason}"
        )
    warnings = {warning.code: warning for _, selection in orders for warning in selection.warnings}
    yield from warnings.values()
    if orders[0][0].options.version:
        yield "The strategy's version was not used: each month's model knew only that month's past."
