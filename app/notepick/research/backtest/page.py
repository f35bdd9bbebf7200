"""A back-test as an HTML report."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from notepick.loans.months import month_name, parse_month
from notepick.research.backtest import tables
from notepick.research.backtest.strategies import MDP_OFFERS, SEEDS
from notepick.research.report import COLOURS, GREY, INK, Section, Table, new_figure, render
from notepick.schemas.research import Backtest, CohortResult, Strategy

_COLOURS: dict[Strategy, str] = {
    "equal_weight": INK,
    "max_sharpe": COLOURS[0],
    "max_return": COLOURS[2],
    "highest_rate": COLOURS[1],
}


def backtest_page(backtest: Backtest) -> str:
    options, cohorts = backtest.options, backtest.cohorts
    terms = sorted({cohort.term for cohort in cohorts})
    sections = [
        Section(
            "What each strategy earned",
            "The yearly IRR of the cash that the notes really paid, after fees, with 95% intervals. The "
            "dashed line is equal_weight, one note in every loan. oracle knew the outcomes, so nobody "
            "could follow it.",
            tables.returns_tables(backtest),
            [_returns(backtest, terms)],
        ),
        Section("Findings", "\n\n".join(backtest.findings)),
        Section(
            "Month by month",
            "Each point is the notes bought in one month, held to their end. The spread is the standard "
            f"deviation of those returns, and Sharpe is their mean excess over {options.risk_free_rate:.1%} "
            "divided by it.",
            [tables.overall_table(backtest)],
            [_months(cohorts, terms)],
        ),
        Section(
            "Did the simulation hold?",
            "What was forecast for max_sharpe's notes when they were bought, and what they earned. About "
            "nine in ten should fall inside the light bars, and half inside the dark ones. Neighbouring "
            "months share an economy, so they tend to miss together.",
            figures=[_simulation(cohorts, terms)],
        ),
        Section(
            "Predicted against actual defaults",
            "An optimiser picks the model's errors along with its insights, so the picks are the harder "
            "test. A ratio under 1 means that the model was too hopeful.",
            [tables.accuracy_table(backtest), tables.forecast_table(backtest)],
            [_defaults(backtest, terms)],
        ),
        Section(
            "Method and limits",
            f"The {options.model} model was retrained every {options.retrain_months} months, on what was "
            "known by then. In each month and term a strategy bought one $25 note in each of "
            f"{options.share * 100:g}% of the loans. recommended drew its notes from the loans that passed "
            f"at a precision of {options.precision:g}. mdp put the whole budget into one of {MDP_OFFERS} "
            f"sampled loans. For random and mdp each figure is the median of {SEEDS} seeds.\n\n"
            "The intervals resample whole months. They cover luck within this period, not a different "
            "economy. Every issued loan is taken to have been on offer, though the best ones sell out "
            "quickly. Idle cash and taxes are not counted, and a model's edge fades as it ages.",
            [
                Table(
                    "Histories",
                    ["file", "statuses as of", "loans used", "rows left out"],
                    [
                        [one.name, one.as_of, f"{one.used:,}", f"{sum(one.left_out.values()):,}"]
                        for one in backtest.sources
                    ],
                )
            ],
        ),
    ]
    return render(f"Back-test of loans issued from {cohorts[0].month} to {cohorts[-1].month}", sections)


def _panels(terms: Sequence[int], height_inches: float = 3.6) -> tuple[Figure, dict[int, Axes]]:
    figure, panels = new_figure(len(terms), height_inches=height_inches)
    for term, axes in zip(terms, panels, strict=True):
        axes.set_title(f"{term} months")
    return figure, dict(zip(terms, panels, strict=True))


def _returns(backtest: Backtest, terms: Sequence[int]) -> Figure:
    figure, panels = _panels(terms)
    for term, axes in panels.items():
        results = [one for one in backtest.results if one.term == term]
        for place, one in enumerate(results):
            if one.annual_return is None:
                continue
            colour = _COLOURS.get(one.strategy, GREY)
            if one.interval:
                axes.hlines(place, *one.interval, color=colour, linewidth=2)
            if one.strategy == "equal_weight":
                axes.axvline(one.annual_return, color=INK, linestyle="--", linewidth=0.8)
            axes.plot(one.annual_return, place, "o", color=colour)
        axes.set_yticks(range(len(results)), [one.strategy for one in results])
        axes.set(xlabel="realised yearly return", ylim=(len(results) - 0.5, -0.5))
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def _months(cohorts: Sequence[CohortResult], terms: Sequence[int]) -> Figure:
    figure, panels = _panels(terms)
    for term, axes in panels.items():
        shown = [cohort for cohort in cohorts if cohort.term == term]
        months = [parse_month(cohort.month) for cohort in shown]
        for name, colour in _COLOURS.items():
            returns = [cohort.returns.get(name, np.nan) for cohort in shown]
            axes.plot(months, returns, "o-", color=colour, label=name, markersize=3, linewidth=1.4)
        _returns_by_month(axes)
    return _with_legend(figure)


def _simulation(cohorts: Sequence[CohortResult], terms: Sequence[int]) -> Figure:
    figure, panels = _panels(terms)
    for term, axes in panels.items():
        shown = [cohort for cohort in cohorts if cohort.term == term and "max_sharpe" in cohort.quantiles]
        months = [parse_month(cohort.month) for cohort in shown]
        for ends, label, alpha in (
            (("0.05", "0.95"), "90% interval", 0.2),
            (("0.25", "0.75"), "50% interval", 0.5),
        ):
            low, high = (np.array([cohort.quantiles["max_sharpe"][end] for cohort in shown]) for end in ends)
            axes.bar(months, high - low, 0.6, low, color=_COLOURS["max_sharpe"], alpha=alpha, label=label)
        axes.plot(months, [one.returns["max_sharpe"] for one in shown], "o", color=INK, label="realised")
        axes.use_sticky_edges = False
        _returns_by_month(axes)
    return _with_legend(figure)


def _defaults(backtest: Backtest, terms: Sequence[int]) -> Figure:
    figure, panels = _panels(terms)
    for term, axes in panels.items():
        results = [
            one for one in backtest.results if one.term == term and one.notes and one.strategy != "oracle"
        ]
        places = np.arange(len(results))
        predicted = np.array([one.predicted_default_rate for one in results])
        axes.barh(places - 0.2, predicted, 0.4, label="predicted")
        axes.barh(places + 0.2, np.array([one.default_rate for one in results]), 0.4, label="actual")
        axes.set_yticks(places, [one.strategy for one in results])
        axes.invert_yaxis()
        axes.set_xlabel("share of notes that default")
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return _with_legend(figure)


def _returns_by_month(axes: Axes) -> None:
    axes.set(xlabel="month of issue", ylabel="yearly return")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda month, _: month_name(round(month))))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _with_legend(figure: Figure) -> Figure:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
    return figure
