"""A back-test's figures as text, for the terminal and the report alike."""

from collections.abc import Sequence

from notepick.research.report import Table
from notepick.schemas.research import Backtest, Interval, Result


def returns_tables(backtest: Backtest) -> list[Table]:
    terms = dict.fromkeys(one.term for one in backtest.results)
    return [_returns(term, [one for one in backtest.results if one.term == term]) for term in terms]


def overall_table(backtest: Backtest) -> Table:
    return Table(
        "Every term together",
        ["strategy", "return", "95% interval", "ahead in", "spread", "Sharpe", "inside 90%", "inside 50%"],
        [
            [
                one.strategy,
                _number(one.annual_return, ".1%"),
                _span(one.interval),
                _won(one),
                _number(one.spread, ".1%"),
                _number(one.sharpe, ".2f"),
                _count(one.inside_90, one),
                _count(one.inside_50, one),
            ]
            for one in backtest.overall
        ],
    )


def forecast_table(backtest: Backtest) -> Table:
    return Table(
        "Forecasts for each strategy's picks",
        ["strategy", "term", "expected return", "realised", "predicted defaults", "actual", "ratio"],
        [
            [
                one.strategy,
                str(one.term),
                _number(one.expected_return, ".1%"),
                _number(one.annual_return, ".1%"),
                *_defaults(one.predicted_default_rate, one.default_rate),
            ]
            for one in backtest.results
            if one.strategy != "oracle"
        ],
    )


def accuracy_table(backtest: Backtest) -> Table:
    return Table(
        "Forecasts for all the loans",
        ["term", "loans", "AUC", "grade's AUC", "predicted defaults", "actual", "ratio"],
        [
            [
                str(one.term or "all"),
                f"{one.loans:,}",
                _number(one.auc, ".3f"),
                _number(one.grade_auc, ".3f"),
                *_defaults(one.predicted_default_rate, one.default_rate),
            ]
            for one in backtest.accuracy
        ],
    )


def _returns(term: int | None, results: Sequence[Result]) -> Table:
    return Table(
        f"Realised yearly return, {term}-month loans",
        [
            "strategy",
            "notes",
            "return",
            "95% interval",
            "advantage",
            "95% interval",
            "$ per $",
            "ahead in",
            "spread",
        ],
        [
            [
                one.strategy,
                f"{one.notes:,}",
                _number(one.annual_return, ".1%"),
                _span(one.interval),
                "-" if one.strategy == "equal_weight" else _number(one.advantage, "+.1%"),
                "-" if one.strategy == "equal_weight" else _span(one.advantage_interval),
                _number(one.dollars_per_dollar, ".3f"),
                _won(one),
                _number(one.spread, ".1%"),
            ]
            for one in results
        ],
    )


def _defaults(predicted: float | None, actual: float | None) -> list[str]:
    ratio = predicted / actual if predicted is not None and actual else None
    return [_number(predicted, ".1%"), _number(actual, ".1%"), _number(ratio, ".2f")]


def _won(one: Result) -> str:
    return "-" if one.strategy == "equal_weight" else _count(one.cohorts_won, one)


def _count(cohorts: int | None, one: Result) -> str:
    return "-" if cohorts is None or not one.cohorts else f"{cohorts} of {one.cohorts}"


def _span(interval: Interval | None) -> str:
    return "-" if interval is None else f"{interval[0]:z.1%} to {interval[1]:z.1%}"


def _number(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)
