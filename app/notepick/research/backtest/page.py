"""A back-test as an HTML report."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from notepick.loans.months import month_name, parse_month
from notepick.research.backtest.strategies import MDP_OFFERS, SEEDS
from notepick.research.backtest.summary import tables
from notepick.research.report import COLOURS, GREY, INK, Section, new_figure, percent_axis, render
from notepick.research.tables import Table
from notepick.schemas.research import Backtest

_COLOURS = {
    "equal_weight": INK,
    "max_sharpe": COLOURS[0],
    "max_return": COLOURS[2],
    "highest_rate": COLOURS[1],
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
        Section(
            "What each strategy earned",
            "The yearly IRR of the cash that the notes really paid, after fees, with 95% intervals. The "
            "dashed line is equal_weight, one note in every loan. oracle knew the outcomes, so nobody "
            "could follow it.",
            topics["returns"],
            [_by_term(results, _returns)],
        ),
        Section("Findings", "\n\n".join(backtest.findings)),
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
            "quickly. Idle cash and taxes are not counted, and a model's ranking weakens as it ages.",
            [Table("Histories", sources)],
        ),
    ]
    return render(title, sections)


def _by_term(frame: pd.DataFrame, draw: Callable[[Axes, pd.DataFrame], None]) -> Figure:
    """Draw a panel for each term, over one legend."""
    groups = frame.groupby("term")
    figure, panels = new_figure(groups.ngroups)
    for axes, (term, rows) in zip(panels, groups, strict=True):
        draw(axes, rows)
        axes.set_title(f"{term} months")
    handles, labels = panels[0].get_legend_handles_labels()
    if labels:
        figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    return figure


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
    _month_axis(axes)


def _simulation(axes: Axes, cohorts: pd.DataFrame) -> None:
    if "returns.max_sharpe" in cohorts:
        for ends, label, alpha in ((("0.05", "0.95"), "90%", 0.2), (("0.25", "0.75"), "50%", 0.5)):
            low, high = (cohorts[f"quantiles.max_sharpe.{end}"] for end in ends)
            axes.bar(
                cohorts.index, high - low, 0.6, low, color=COLOURS[0], alpha=alpha, label=f"{label} interval"
            )
        axes.plot(cohorts["returns.max_sharpe"], "o", color=INK, label="realised")
    axes.use_sticky_edges = False
    _month_axis(axes)


def _defaults(axes: Axes, results: pd.DataFrame) -> None:
    results = results[(results.notes > 0) & (results.strategy != "oracle")]
    positions = np.arange(len(results))
    axes.barh(positions - 0.2, results.predicted_default_rate, 0.4, label="predicted")
    axes.barh(positions + 0.2, results.default_rate, 0.4, label="actual")
    axes.set_yticks(positions, results.strategy)
    axes.invert_yaxis()
    percent_axis(axes.xaxis, "share of notes that default")


def _month_axis(axes: Axes) -> None:
    axes.set_xlabel("month of issue")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    axes.xaxis.set_major_formatter(lambda month, _: month_name(round(month)))
    percent_axis(axes.yaxis, "yearly return")
