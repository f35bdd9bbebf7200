"""A back-test as an HTML report."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from pydantic_core import to_json

from notepick.loans.months import month_name, parse_month
from notepick.research.backtest.strategies import MDP_OFFERS, SEEDS
from notepick.research.backtest.summary import tables, term_name
from notepick.research.report import COLOURS, GREY, INK, Section, new_figure, percent_axis, render
from notepick.research.tables import Table
from notepick.schemas.research import Backtest

_COLOURS = {
    "equal_weight": INK,
    "max_sharpe": COLOURS[0],
    "max_return": COLOURS[2],
    "highest_rate": COLOURS[1],
    "yours": COLOURS[4],
}


def backtest_page(backtest: Backtest) -> str:
    """Render the report."""
    options, topics = backtest.options, tables(backtest)
    results = pd.DataFrame(map(dict, backtest.results))
    cohorts = pd.json_normalize([cohort.model_dump() for cohort in backtest.cohorts]).set_index("month")
    title = f"Back-test of loans issued from {cohorts.index[0]} to {cohorts.index[-1]}"
    cohorts.index = cohorts.index.map(parse_month)
    sources = [
        {
            "file": s.name,
            "statuses as of": s.as_of,
            "loans used": s.used,
            "left out": sum(s.left_out.values()),
        }
        for s in backtest.sources
    ]
    sections = [
        Section("Findings", "\n\n".join(backtest.findings)),
        Section(
            "What each strategy earned",
            "The yearly IRR of the cash that the notes really paid, after fees, with 95% intervals. The "
            "dashed line is equal_weight, one note in every loan. oracle knew the outcomes, so nobody "
            "could follow it.",
            topics["returns"],
            [_by_term(results, _returns)],
        ),
        Section(
            "Month by month",
            "Each point is the notes bought in one month, held to their end. The spread is the standard "
            f"deviation of those returns, and Sharpe is their mean excess over {options.risk_free_rate:.1%} "
            "divided by it.",
            topics["overall"],
            [_by_term(cohorts, _months)],
        ),
        Section(
            "Did the simulation hold?",
            "What was forecast for max_sharpe's notes when they were bought, and what they earned. About "
            "nine in ten should fall inside the light bars, and half inside the dark ones. Neighbouring "
            "months share an economy, so they tend to miss together.",
            figures=[_by_term(cohorts, _simulation)],
        ),
        Section(
            "Predicted against actual defaults",
            "An optimiser picks the model's errors along with its insights, so the picks are the harder "
            "test. A ratio under 1 means that defaults were higher than forecast.",
            [*topics["years"], *topics["forecasts"]],
            [_by_term(results, _defaults)],
        ),
        Section(
            "Method and limits",
            f"The {options.model} model was retrained every {options.retrain_months} months, on what was "
            "known by then. In each month and term a strategy bought one note in each of "
            f"{options.share * 100:g}% of the loans. recommended drew its notes from the loans that passed "
            f"at a precision of {options.precision * 100:g}%. mdp put the whole budget into one of "
            f"{MDP_OFFERS} sampled loans. For random and mdp each figure is the median of {SEEDS} seeds.\n\n"
            "The intervals resample whole months. They cover luck within this period, not a different "
            "economy. Every issued loan is taken to have been on offer, though the best ones sell out "
            "quickly. Taxes are not counted, and idle cash only in an account."
            + "".join(f"\n\n{source.name}: {note}" for source in backtest.sources for note in source.notes),
            [Table("Histories", sources)],
        ),
    ]
    if backtest.accounts:
        sections.insert(2, _account_section(backtest, topics["accounts"]))
    return render(title, sections)


def _account_section(backtest: Backtest, summary: list[Table]) -> Section:
    figure, (value, cash, late) = new_figure(3)
    for account in backtest.accounts:
        months = pd.DataFrame(map(dict, account.months), [parse_month(row.month) for row in account.months])
        style: dict[str, Any] = {"color": _COLOURS[account.strategy], "label": account.strategy}
        value.plot(months.value + months.withdrawn.cumsum(), **style)
        cash.plot(months.cash, **style)
        late.plot(months.late, **style)
    value.plot(months.deposited.cumsum(), ":", color=GREY, label="paid in")
    for axes, title in ((value, "Value, with cash taken out"), (cash, "Idle cash"), (late, "Late notes")):
        axes.axvline(parse_month(backtest.cohorts[-1].month), color=GREY, linewidth=0.8)
        axes.set(title=title, ylabel=backtest.currency)
        axes.yaxis.set_major_formatter("{x:,.10g}")
        _month_axis(axes, 3)
    _legend(figure)
    return Section(
        "Your strategy as an account",
        "Each month the strategy was offered all the account's cash, with the notes held counted in its "
        "risk and its limits. Idle cash earned nothing. equal_weight spread its cash over every loan. After "
        "the last month tested, the grey line, cash was taken out as it came. A note counts for nothing from "
        "its first missed payment, and is late until it is charged off. The yearly return is the IRR of the "
        "money paid in and taken out.\n\n"
        f"The strategy: {to_json(backtest.options.strategy).decode()}",
        summary,
        [figure],
    )


def _by_term(frame: pd.DataFrame, draw: Callable[[Axes, pd.DataFrame], None]) -> Figure:
    """Draw a panel for each term, over one legend."""
    groups = frame.groupby(frame.term.fillna(0).to_numpy(int))
    figure, panels = new_figure(groups.ngroups)
    for axes, (term, rows) in zip(panels, groups, strict=True):
        draw(axes, rows)
        axes.set_title(term_name(term).capitalize())
    _legend(figure)
    return figure


def _legend(figure: Figure) -> None:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    if labels:
        figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)


def _returns(axes: Axes, results: pd.DataFrame) -> None:
    for result in results.dropna(subset="annual_return").itertuples():
        colour = _COLOURS.get(result.strategy, GREY)
        axes.plot([result.annual_return], [result.strategy], "o", color=colour)
        if result.interval:
            axes.plot(result.interval, [result.strategy] * 2, color=colour, linewidth=2)
        if result.strategy == "equal_weight":
            axes.axvline(result.annual_return, color=INK, linestyle="--", linewidth=0.8)
    axes.invert_yaxis()
    percent_axis(axes.xaxis, "realised yearly return")


def _months(axes: Axes, cohorts: pd.DataFrame) -> None:
    for name, colour in _COLOURS.items():
        if f"returns.{name}" in cohorts:
            axes.plot(cohorts[f"returns.{name}"], "o-", color=colour, label=name, markersize=3, linewidth=1.4)
    _returns_by_month(axes)


def _simulation(axes: Axes, cohorts: pd.DataFrame) -> None:
    if "returns.max_sharpe" in cohorts:
        for ends, label, alpha in ((("0.05", "0.95"), "90%", 0.2), (("0.25", "0.75"), "50%", 0.5)):
            low, high = (cohorts[f"quantiles.max_sharpe.{end}"] for end in ends)
            axes.bar(
                cohorts.index, high - low, 0.6, low, color=COLOURS[0], alpha=alpha, label=f"{label} interval"
            )
        axes.plot(cohorts["returns.max_sharpe"], "o", color=INK, label="realised")
    axes.use_sticky_edges = False
    _returns_by_month(axes)


def _defaults(axes: Axes, results: pd.DataFrame) -> None:
    results = results[(results.notes > 0) & (results.strategy != "oracle")]
    positions = np.arange(len(results))
    axes.barh(positions - 0.2, results.predicted_default_rate, 0.4, label="predicted")
    axes.barh(positions + 0.2, results.default_rate, 0.4, label="actual")
    axes.set_yticks(positions, results.strategy)
    axes.invert_yaxis()
    percent_axis(axes.xaxis, "share of notes that default")


def _returns_by_month(axes: Axes) -> None:
    axes.set_xlabel("month of issue")
    _month_axis(axes, 5)
    percent_axis(axes.yaxis, "yearly return")


def _month_axis(axes: Axes, ticks: int) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(ticks, integer=True, min_n_ticks=1))
    axes.xaxis.set_major_formatter(lambda month, _: month_name(round(month)))
