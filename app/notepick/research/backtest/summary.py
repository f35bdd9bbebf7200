"""A back-test's results as tables and plain sentences, losses included."""

from collections.abc import Iterator, Sequence

import pandas as pd
from pydantic import BaseModel

from notepick.money import format_money
from notepick.research.backtest.walk_forward import SIMULATED
from notepick.research.tables import Table, cell
from notepick.schemas.research import Backtest, LeftOut, Result, Strategy

COMMENTED: tuple[Strategy, ...] = ("max_sharpe", "max_return", "recommended", "mdp")

_HEADINGS = {
    "annual_return": "return",
    "interval": "95% interval",
    "advantage_interval": "its 95% interval",
    "dollars_per_dollar": "multiple",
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
    "multiple": ".3f",
    "Sharpe": ".2f",
    "ratio": ".2f",
    "AUC": ".3f",
    "grade's AUC": ".3f",
}
_DEFAULTS = "predicted_default_rate default_rate ratio"


def tables(backtest: Backtest) -> dict[str, list[Table]]:
    """Tabulate the results, by topic."""
    results, terms = _frame(backtest.results), dict.fromkeys(result.term for result in backtest.results)
    returns = "strategy notes annual_return interval advantage advantage_interval dollars_per_dollar"
    overall = "strategy annual_return interval cohorts_won spread sharpe inside_90 inside_50"
    return {
        "returns": [
            _table(
                f"Realised yearly return, {term_name(term)}",
                results[results.term == str(term or "all")],
                f"{returns} cohorts_won spread",
            )
            for term in terms
        ],
        "years": [year_table(backtest, term) for term in terms],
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
        "accounts": [_account_table(backtest)] if backtest.accounts else [],
    }


def term_name(term: int | None) -> str:
    return f"{term}-month loans" if term else "loans of every term"


def _account_table(backtest: Backtest) -> Table:
    rows = [
        {
            "strategy": account.strategy,
            "paid in": format_money(account.deposited, backtest.currency),
            "taken out": format_money(account.withdrawn, backtest.currency),
            "yearly return": account.annual_return,
            "idle cash": account.idle_share,
            "worst year": account.worst_year and account.worst_year.annual_return,
            "which ran from": account.worst_year and (account.worst_year.start, account.worst_year.end),
            "most ever late": format_money(max(month.late for month in account.months), backtest.currency),
        }
        for account in backtest.accounts
    ]
    return Table("Run as an account, with repayments reinvested", rows)


def year_table(backtest: Backtest, term: int | None) -> Table:
    """Set one term's forecasts beside what came, in a column for each year of issue and one for all."""
    results = {(r.year, str(r.strategy)): r for r in (*backtest.by_year, *backtest.results) if r.term == term}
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
            for name in (*SIMULATED, "yours") if backtest.luck else SIMULATED:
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
    return Table(f"Forecast and outcome by year, {term_name(term)}", frame)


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


def your_findings(backtest: Backtest) -> Iterator[str]:
    """Say how the investor's own strategy did, how much of that could be luck, and how its account did."""
    overall, luck = {result.strategy: result for result in backtest.overall}, backtest.luck
    yours = overall["yours"]
    if luck is None or yours.advantage is None:
        yield "Every term: yours bought nothing, as no loan passed."
        return
    yield _verdict(yours, overall["highest_rate"], luck.within_luck and yours.advantage > 0)
    tried = f"{luck.strategies_tried:,} strategies have" if luck.strategies_tried > 1 else "One strategy has"
    if luck.margin is None:
        conclusion = "On so few months, any advantage could be luck."
    elif yours.advantage <= 0:
        conclusion = "This one shows no advantage."
    else:
        who = "the best of them" if luck.strategies_tried > 1 else "it"
        conclusion = (
            f"Luck alone could put {who} up to {100 * luck.margin:.1f} points ahead of equal_weight, so this "
            f"advantage is {'within' if luck.within_luck else 'more than'} what luck would give."
        )
    yield f"{tried} been tried on this history. {conclusion}"
    own, market = backtest.accounts
    worst = f" Its worst year returned {cell(own.worst_year.annual_return)}." if own.worst_year else ""
    yield (
        f"As an account, yours earned {cell(own.annual_return)} a year on all the money, against "
        f"{cell(market.annual_return)} for equal_weight, with {own.idle_share:.0%} of it idle.{worst}"
    )


def omissions(left_out: Sequence[LeftOut]) -> Iterator[str]:
    """Give a sentence for each term and cause, with the latest month's reason."""
    frame = pd.DataFrame(map(dict, left_out), columns=list(LeftOut.model_fields))
    for (term, _), rows in frame.groupby([frame.term.fillna(0), "code"]):
        first, last = rows.month.min(), rows.month.max()
        when = first if first == last else f"{rows.month.nunique()} months from {first} to {last}"
        loans = term_name(int(term)) if term else "loans"
        yield f"Left out: {rows.loans.sum():,} {loans} of {when}. {rows.reason.iloc[-1]}"


def _verdict(result: Result, highest_rate: Result, lucky: bool = False) -> str:
    subject = f"{f'{result.term} months' if result.term else 'Every term'}: {result.strategy}"
    if result.annual_return is None or result.advantage is None:
        return f"{subject} bought nothing, as no loan passed."
    if result.advantage_interval is None:
        doubt = "on too few months to tell from chance"
    elif lucky or result.advantage_interval[0] <= 0 <= result.advantage_interval[1]:
        doubt = "which chance could explain"
    else:
        doubt = "more than chance explains"
    verb = "beat" if result.advantage > 0 else "lost to"
    sentences = [
        f"{subject} earned {result.annual_return:z.1%} a year and {verb} equal_weight by "
        f"{100 * abs(result.advantage):.1f} points, {doubt}."
    ]
    simple = highest_rate.annual_return
    if (
        result.strategy in ("max_return", "max_sharpe", "yours")
        and simple is not None
        and result.annual_return < simple
    ):
        sentences.append(f"It lost to highest_rate, which earned {simple:z.1%} with no model.")
    if result.strategy == "mdp":
        sentences.append("That is the median seed's result: with one loan a month, a single run is a gamble.")
    elif (actual := result.default_rate or 0) > (predicted := result.predicted_default_rate or 0):
        sentences.append(f"{actual:.1%} of its picks defaulted, against {predicted:.1%} predicted.")
    if (unfilled := result.cohorts_unfilled) and result.strategy != "yours":
        sentences.append(
            f"In {unfilled} of {highest_rate.cohorts} months too few loans passed to fill its budget."
        )
    return " ".join(sentences)
