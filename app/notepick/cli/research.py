"""`notepick backtest`, `notepick evaluate` and `notepick study`."""

from datetime import date
from itertools import chain
from pathlib import Path
from typing import Annotated, Literal

from typer import Context, Option

from notepick.cli import options
from notepick.cli.models import print_sources
from notepick.cli.output import figure, note, percent, print_csv, print_json, print_table, progress_bars, say
from notepick.cli.portfolio import Assume, parse_assumptions, parse_filters, parse_limits
from notepick.schemas.portfolio import PortfolioOptions
from notepick.schemas.research import Backtest, BacktestOptions, Evaluation, Interval, VersionResult
from notepick.schemas.score import ModelName
from notepick.schemas.strategy import load_strategy, override
from notepick.settings import read_settings

_DEFAULT = BacktestOptions()
_OVERRIDES = "Change your strategy, as in `notepick portfolio`."


def backtest(
    context: Context,
    history: options.HistoryFiles,
    start: Annotated[str | None, Option(metavar="YYYY-MM", help="The first month of issue to test.")] = None,
    end: Annotated[str | None, Option(metavar="YYYY-MM", help="The last month of issue to test.")] = None,
    retrain_months: Annotated[
        int, Option(help="How many months pass between trainings.")
    ] = _DEFAULT.retrain_months,
    share: Annotated[float, options.share("The share of each month's loans to buy.")] = _DEFAULT.share,
    precision: Annotated[
        float | None, options.share("The share that `recommended` aims to have repaid. By default it is 90%.")
    ] = None,
    model: Annotated[
        ModelName | None, Option(help="The model that scores. By default it is the strategy's, or blend.")
    ] = None,
    risk_free_rate: Annotated[
        float | None, options.share("What safe cash earns in a year. By default it is the strategy's, or 3%.")
    ] = None,
    strategy: Annotated[
        Path | None, options.file_option("Test this TOML file of portfolio options, named `yours`.")
    ] = None,
    budget: Annotated[float | None, options.money("What `yours` may spend each month.")] = None,
    objective: Annotated[Literal["max_sharpe", "max_return"] | None, Option(help=_OVERRIDES)] = None,
    max_per_loan: Annotated[float | None, options.money(_OVERRIDES)] = None,
    max_loan_share: Annotated[float | None, options.share(_OVERRIDES)] = None,
    max_volatility: Annotated[float | None, options.share(_OVERRIDES)] = None,
    min_return: Annotated[float | None, options.share(_OVERRIDES)] = None,
    max_default_probability: Annotated[float | None, options.share(_OVERRIDES)] = None,
    filters: Annotated[list[str] | None, Option("--filter", metavar="FIELD=VALUES", help=_OVERRIDES)] = None,
    limits: Annotated[list[str] | None, Option("--limit", metavar="FIELD=SHARE", help=_OVERRIDES)] = None,
    assumptions: Assume = None,
    starting_sum: Annotated[
        float | None, options.money("What the account starts with. By default it is the budget.")
    ] = None,
    deposit: Annotated[float | None, options.money("What is added to the account each month.")] = None,
    seed: options.Seed = _DEFAULT.seed,
    outcomes: options.Outcomes = None,
    as_of: options.AsOf = None,
    platform: options.PlatformName = None,
    output_format: options.Format = "table",
    report: Annotated[Path | None, options.file_option("Also write an HTML report with plots.")] = None,
) -> None:
    """Show what each strategy would have earned, choosing with only what was known at the time."""
    from notepick.services.histories import backtest_history, read_files

    rules = load_strategy(strategy) if strategy else {}
    flags = {name: context.params[name] for name in PortfolioOptions.model_fields if name in context.params}
    flags |= {
        "filters": parse_filters(filters or []) or None,
        "limits": parse_limits(limits or []) or None,
        "assumptions": parse_assumptions(assumptions),
        # These serve the whole back-test, so alone they make no strategy.
        **dict.fromkeys(["model", "platform", "risk_free_rate", "seed"]),
        "precision": precision if rules.keys() & {"beta", "precision"} else None,
    }
    rules = override(rules, flags)
    options.checked(PortfolioOptions, {"budget": 0} | rules)  # so that a fault is named by its flag
    chosen = options.checked(
        BacktestOptions, context.params | {"strategy": rules if strategy or rules else None}
    )
    options.check_output("--report", report, [*history, *(outcomes or ()), strategy])
    with progress_bars() as progress:
        loans = read_files(
            history, platform or rules.get("platform"), as_of, progress, options.known_platforms(), outcomes
        )
        tested = backtest_history(read_settings(), loans, chosen, progress)
    {"table": _print_tables, "json": print_json, "csv": _print_rows}[output_format](tested)
    if report:
        from notepick.research.backtest.page import backtest_page

        report.write_text(backtest_page(tested), encoding="utf-8")
        note(f"Wrote {report}.")


def _print_tables(tested: Backtest) -> None:
    from notepick.research.backtest.summary import tables

    print_sources(tested.sources)
    say(f"Loans issued from {tested.cohorts[0].month} to {tested.cohorts[-1].month} were tested.")
    for table in chain.from_iterable(tables(tested).values()):
        say(table.caption)
        print_table(table.rows, table.header)
    for finding in tested.findings:
        say(finding)


def _print_rows(tested: Backtest) -> None:
    rows = [result.model_dump(exclude={"year"}) for result in (*tested.results, *tested.overall)]
    for row in rows:
        for name in ("interval", "advantage_interval"):
            row[f"{name}_low"], row[f"{name}_high"] = row.pop(name) or (None, None)
    print_csv([rows[0], *(row.values() for row in rows)])
    for finding in tested.findings:
        note(finding)


def evaluate(
    history: options.HistoryFiles,
    version: options.VersionName = None,
    against: Annotated[
        str | None, Option(metavar="VERSION", help="The version to compare with, if not the active one.")
    ] = None,
    model: options.Model = "blend",
    outcomes: options.Outcomes = None,
    as_of: options.AsOf = None,
    platform: options.PlatformName = None,
    output_format: options.TableOrJson = "table",
) -> None:
    """Measure a version on newer loans, beside another and the platform's grade."""
    from notepick.services.histories import evaluate_version, read_files

    with options.opened_service() as service, progress_bars() as progress:
        evaluation = evaluate_version(
            service,
            read_files(history, platform, as_of, progress, service.scorers.platforms, outcomes),
            version,
            model,
            against,
        )
    if output_format == "json":
        return print_json(evaluation)
    print_sources(evaluation.sources)
    print_evaluation(evaluation)


def print_evaluation(evaluation: Evaluation) -> None:
    for reason, loans in evaluation.left_out.items():
        say(f"{loans:,} loans left out: {reason}")
    issued = f"issued from {evaluation.issued_from} to {evaluation.issued_through}"
    say(f"Measured on {evaluation.loans:,} loans {issued}, with {evaluation.defaults:,} defaults so far.")
    say("Brackets hold 95% intervals.")
    columns = [_column(one, evaluation.grade_auc) for one in evaluation.versions]
    names = [one.version + " (active)" * one.active for one in evaluation.versions]
    print_table([[row, *(column[row] for column in columns)] for row in columns[0]], ["", *names])
    if evaluation.versions[0].returns:
        _print_returns(evaluation.versions, names)
    _print_verdict(evaluation)


def _print_returns(versions: list[VersionResult], names: list[str]) -> None:
    market, *picks = versions[0].returns
    say(f"Yearly return on the {market.notes:,} loans of the months that have run their course:")
    rows = [
        (str(result.strategy), result)
        for result in (market, *picks)
        if not result.strategy.startswith("max_")
    ]
    rows += [
        (f"{result.strategy} by {name}", result)
        for version, name in zip(versions, names, strict=True)
        for result in version.returns
        if result.strategy.startswith("max_")
    ]
    print_table(
        {
            "bought by": label,
            "expected": percent(result.expected_return),
            "earned": _estimate(result.annual_return, result.interval, "z.1%"),
            "advantage": _estimate(result.advantage, result.advantage_interval, "+z.1%")
            if result is not market
            else "-",
        }
        for label, result in rows
    )


def _column(one: VersionResult, grade_auc: float | None) -> dict[str, str]:
    return {
        "trained through": one.trained_through,
        "AUC": f"{one.auc:.3f}",
        "grade's AUC": figure(grade_auc),
        "AUC over grade's": _estimate(one.auc_over_grade, one.auc_over_grade_interval, "+z.3f"),
        "log loss": f"{one.log_loss:.4f}",
        "predicted / actual defaults": _estimate(
            one.predicted_over_actual, one.predicted_over_actual_interval, ".2f"
        ),
        "share recommended": percent(one.share_recommended),
        "precision promised": percent(one.promised_precision),
        "precision found": percent(one.precision),
    }


def _print_verdict(evaluation: Evaluation) -> None:
    if gains := evaluation.comparison:
        say(f"Gain in AUC: {_estimate(gains.auc_gain, gains.auc_gain_interval, '+.3f')}")
        say(f"Gain in log loss: {_estimate(gains.log_loss_gain, gains.log_loss_gain_interval, '+.4f')}")
    for finding in evaluation.findings:
        say(finding)
    advice = {
        "promote": f"promote it, with `notepick models promote {evaluation.versions[0].version}`",
        "keep": "keep the active version",
        "retrain": "retrain, with `notepick train`",
        "undecided": "undecided, since it was not measured beside the active version",
    }
    say(f"Verdict: {advice[evaluation.verdict]}.")


def _estimate(value: float | None, interval: Interval | None, spec: str) -> str:
    return figure(value, spec) + (f" ({interval[0]:{spec}} to {interval[1]:{spec}})" if interval else "")


def study(
    history: options.HistoryFiles,
    report: Annotated[Path, options.file_option("The HTML file to write.")],
    as_of: options.AsOf = None,
    seed: options.Seed = 0,
    platform: options.PlatformName = None,
) -> None:
    """Repeat the two papers' experiments on loan histories."""
    options.check_output("--report", report, history)

    from notepick.research.report import render
    from notepick.research.study.experiments import run_study
    from notepick.services.histories import read_files

    with progress_bars() as progress:
        sections = run_study(
            read_files(history, platform, as_of, progress, options.known_platforms()),
            date.today(),
            seed,
            progress,
        )
    report.write_text(render("Notepick: the papers, repeated", sections), encoding="utf-8")
    say(f"Wrote {report}.")
