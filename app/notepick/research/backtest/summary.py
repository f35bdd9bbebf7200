"""A back-test's results as tables and plain sentences, losses included."""

from collections.abc import Iterator, Sequence

import pandas as pd
from pydantic import BaseModel

from notepick.research.tables import Table, cell
from notepick.schemas.research import Backtest, LeftOut, Result, Strategy

COMMENTED: tuple[Strategy, ...] = ("max_sharpe", "max_return", "recommended", "mdp")

_HEADINGS = {
    "annual_return": "return",
    "interval": "95% interval",
    "advantage_interval": "its 95% interval",
    "dollars_per_dollar": "$ per $",
    "cohorts_won": "ahead in",
    "sharpe": "Sharpe",
    "inside_90": "inside 90%",
    "inside_50": "inside 50%",
    "expected_return": "expected return",
    "predicted_default_rate": "predicted defaults",
    "default_rate": "actual",
    "auc": "AUC",
    "grade_auc": "grade's AUC",
}
_FORMATS = {
    "advantage": "+z.1%",
    "$ per $": ".3f",
    "Sharpe": ".2f",
    "ratio": ".2f",
    "AUC": ".3f",
    "grade's AUC": ".3f",
}
_DEFAULTS = "predicted_default_rate default_rate ratio"


def tables(backtest: Backtest) -> dict[str, list[Table]]:
    """Tabulate the results, by topic."""
    results = _frame(backtest.results)
    returns = "strategy notes annual_return interval advantage advantage_interval dollars_per_dollar"
    overall = "strategy annual_return interval cohorts_won spread sharpe inside_90 inside_50"
    return {
        "returns": [
            _table(f"Realised yearly return, {term}-month loans", rows, f"{returns} cohorts_won spread")
            for term, rows in results.groupby("term", sort=False)
        ],
        "years": [year_table(backtest, term) for term in dict.fromkeys(r.term for r in backtest.results)],
        "overall": [_table("Every term together", _frame(backtest.overall), overall)],
        "forecasts": [
            _table(
                "Forecasts for all loans", _frame(backtest.accuracy), f"term loans auc grade_auc {_DEFAULTS}"
            ),
            _table(
                "Forecasts for each strategy's picks",
                results[results.strategy != "oracle"],
                f"strategy term expected_return annual_return {_DEFAULTS}",
            ),
        ],
    }


def year_table(backtest: Backtest, term: int | None) -> Table:
    """Set one term's forecasts beside what came, in a column for each year of issue and one for all."""
    results = {(r.year, r.strategy): r for r in (*backtest.by_year, *backtest.results) if r.term == term}
    columns = {}
    for loans in (*backtest.accuracy_by_year, *backtest.accuracy):
        if loans.term == term:
            overall = _ratio(loans.predicted_default_rate, loans.default_rate)
            column = {
                "loans": cell(loans.loans),
                "AUC": cell(loans.auc, ".3f"),
                "grade's AUC": cell(loans.grade_auc, ".3f"),
                "log loss": cell(loans.log_loss, ".4f"),
                "predicted / actual defaults": cell(overall, ".2f"),
                "equal_weight: expected": cell(results[loans.year, "equal_weight"].expected_return),
                "equal_weight: earned": cell(results[loans.year, "equal_weight"].annual_return),
            }
            for name in ("max_sharpe", "max_return"):
                picks = results[loans.year, name]
                ratio = _ratio(picks.predicted_default_rate, picks.default_rate)
                inside = None if picks.inside_90 is None else f"{picks.inside_90} of {picks.cohorts}"
                column |= {
                    f"{name}: expected": cell(picks.expected_return),
                    f"{name}: earned": cell(picks.annual_return),
                    f"{name}: advantage": cell(picks.advantage, "+z.1%"),
                    f"{name}: predicted / actual": cell(ratio, ".2f"),
                    f"{name}: that over all loans'": cell(_ratio(ratio, overall), ".2f"),
                    f"{name}: inside 90%": cell(inside),
                }
            columns[str(loans.year or "all")] = column
    frame = pd.DataFrame(columns).rename_axis("year of issue").reset_index()
    return Table(f"Forecast and outcome by year, {term}-month loans", frame)


def _ratio(top: float | None, bottom: float | None) -> float | None:
    return top / bottom if top is not None and bottom else None


def _frame(rows: Sequence[BaseModel]) -> pd.DataFrame:
    frame = pd.DataFrame(map(dict, rows)).assign(term=[str(dict(row)["term"] or "all") for row in rows])
    frame["ratio"] = frame.predicted_default_rate / frame.default_rate.where(frame.default_rate > 0)
    if "strategy" in frame:
        for name in ("cohorts_won", "inside_90", "inside_50"):
            counts = frame[name].astype("Int64").astype("string") + " of " + frame.cohorts.astype("string")
            frame[name] = counts.where(frame.cohorts > 0)
        frame.loc[frame.strategy == "equal_weight", ["advantage", "advantage_interval", "cohorts_won"]] = None
    return frame


def _table(caption: str, frame: pd.DataFrame, columns: str) -> Table:
    return Table(caption, frame[columns.split()].rename(columns=_HEADINGS), _FORMATS)


def findings(results: Sequence[Result], left_out: Sequence[LeftOut]) -> list[str]:
    """Say how the model's strategies did in each term, and what could not be tested."""
    by_name = {(result.term, result.strategy): result for result in results}
    verdicts = [
        _verdict(by_name[term, name], by_name[term, "highest_rate"])
        for term in dict.fromkeys(result.term for result in results)
        for name in COMMENTED
    ]
    return [*verdicts, *omissions(left_out)]


def omissions(left_out: Sequence[LeftOut]) -> Iterator[str]:
    """Give a sentence for each term and reason."""
    frame = pd.DataFrame(map(dict, left_out), columns=list(LeftOut.model_fields))
    for (term, reason), rows in frame.groupby(["term", "reason"]):
        first, last = rows.month.min(), rows.month.max()
        when = first if len(rows) == 1 else f"{len(rows)} months from {first} to {last}"
        yield f"Left out: {rows.loans.sum():,} {term}-month loans of {when}. {reason}"


def _verdict(result: Result, highest_rate: Result) -> str:
    subject = f"{result.term} months: {result.strategy}"
    if result.annual_return is None or result.advantage is None:
        return f"{subject} bought nothing, as no loan passed."
    if result.advantage_interval is None:
        doubt = "on too few months to tell from chance"
    elif result.advantage_interval[0] <= 0 <= result.advantage_interval[1]:
        doubt = "which chance could explain"
    else:
        doubt = "more than chance explains"
    verb = "beat" if result.advantage > 0 else "lost to"
    sentences = [
        f"{subject} earned {result.annual_return:.1%} a year and {verb} equal_weight by "
        f"{100 * abs(result.advantage):.1f} points, {doubt}."
    ]
    simple = highest_rate.annual_return
    if result.strategy.startswith("max_") and simple is not None and result.annual_return < simple:
        sentences.append(f"It lost to highest_rate, which earned {simple:.1%} with no model.")
    if result.strategy == "mdp":
        sentences.append("That is the median seed's result: with one loan a month, a single run is a gamble.")
    elif (actual := result.default_rate or 0) > (predicted := result.predicted_default_rate or 0):
        sentences.append(f"{actual:.1%} of its picks defaulted, against {predicted:.1%} predicted.")
    if unfilled := result.cohorts_unfilled:
        sentences.append(
            f"In {unfilled} of {highest_rate.cohorts} months too few loans passed to fill its budget."
        )
    return " ".join(sentences)
