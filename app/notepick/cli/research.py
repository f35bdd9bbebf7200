"""`notepick backtest`, `notepick evaluate` and `notepick study`."""

from datetime import date
from itertools import chain
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from notepick.cli import options
from notepick.cli.models import print_sources
from notepick.cli.output import figure, note, percent, print_csv, print_json, print_table, progress_bars, say
from notepick.schemas.research import Backtest, BacktestOptions, Evaluation, Interval, VersionResult

_DEFAULT = BacktestOptions()


def backtest(
    context: Context,
    history: options.HistoryFiles,
    start: Annotated[str | None, Option(metavar="YYYY-MM", help="The first month of issue to test.")] = None,
    end: Annotated[str | None, Option(metavar="YYYY-MM", help="The last one.")] = None,
    retrain_months: Annotated[int, Option(help="Months between trainings.")] = _DEFAULT.retrain_months,
    share: Annotated[float, options.share("The share of each month's loans to buy.")] = _DEFAULT.share,
    precision: Annotated[float, options.share("For the strategy `recommended`.")] = _DEFAULT.precision,
    model: options.Model = _DEFAULT.model,
    risk_free_rate: Annotated[float, options.share("Yearly.")] = _DEFAULT.risk_free_rate,
    seed: options.Seed = _DEFAULT.seed,
    as_of: options.AsOf = None,
    platform: options.PlatformName = None,
    output_format: options.Format = "table",
    report: Annotated[Path | None, options.file_option("Also write an HTML report with plots.")] = None,
) -> None:
    """Show what each strategy would have earned, choosing with only what was known at the time."""
    chosen = options.checked(BacktestOptions, context.params)
    options.check_output("--report", report, history)

    from notepick.research.backtest import run
    from notepick.research.backtest.page import backtest_page
    from notepick.services.histories import read_files

    with progress_bars() as progress:
        tested = run.backtest(read_files(history, platform, as_of, progress), chosen, progress)
    {"table": _print_tables, "json": print_json, "csv": _print_rows}[output_format](tested)
    if report:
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
    rows = [result.model_dump() for result in (*tested.results, *tested.overall)]
    for row in rows:
        for name in ("interval", "advantage_interval"):
            row[f"{name}_low"], row[f"{name}_high"] = row.pop(name) or (None, None)
    print_csv([rows[0], *(row.values() for row in rows)])
    for finding in tested.findings:
        note(finding)


def evaluate(
    history: options.HistoryFiles,
    version: options.VersionName = None,
    model: options.Model = "blend",
    as_of: options.AsOf = None,
    platform: options.PlatformName = None,
    output_format: options.TableOrJson = "table",
) -> None:
    """Measure a version on newer loans, beside the active one and the platform's grade."""
    from notepick.services.histories import evaluate_version, read_files

    with options.opened_service() as service, progress_bars() as progress:
        evaluation = evaluate_version(service, read_files(history, platform, as_of, progress), version, model)
    if output_format == "json":
        return print_json(evaluation)
    print_sources(evaluation.sources)
    for reason, loans in evaluation.left_out.items():
        say(f"{loans:,} loans left out: {reason}")
    issued = f"issued from {evaluation.issued_from} to {evaluation.issued_through}"
    say(f"Measured on {evaluation.loans:,} loans {issued}, with {evaluation.defaults:,} defaults so far.")
    say("Brackets hold 95% intervals.")
    columns = [_column(one, evaluation.grade_auc) for one in evaluation.versions]
    names = [one.version + " (active)" * one.active for one in evaluation.versions]
    print_table([[row, *(column[row] for column in columns)] for row in columns[0]], ["", *names])
    _print_verdict(evaluation)


def _column(one: VersionResult, grade_auc: float | None) -> dict[str, str]:
    return {
        "trained through": one.trained_through,
        "AUC": f"{one.auc:.3f}",
        "grade's AUC": figure(grade_auc),
        "AUC over grade's": _estimate(one.auc_over_grade, one.auc_over_grade_interval, "+.3f"),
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
        "undecided": "undecided, until there are loans that neither version learnt from",
    }
    say(f"Verdict: {advice[evaluation.verdict]}.")


def _estimate(value: float | None, interval: Interval | None, spec: str) -> str:
    return "-" if interval is None else f"{value:{spec}} ({interval[0]:{spec}} to {interval[1]:{spec}})"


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
        sections = run_study(read_files(history, platform, as_of, progress), date.today(), seed, progress)
    report.write_text(render("Notepick: the papers, repeated", sections), encoding="utf-8")
    say(f"Wrote {report}.")
