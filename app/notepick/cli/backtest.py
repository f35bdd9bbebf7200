"""`notepick backtest`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from notepick.cli import options
from notepick.cli.models import print_sources
from notepick.cli.output import note, print_csv, print_json, print_table, progress_bars, say
from notepick.schemas.research import Backtest, BacktestOptions

_DEFAULT = BacktestOptions()


def backtest(
    history: options.HistoryFiles,
    start: Annotated[str | None, Option(metavar="YYYY-MM", help="The first month of issue to test.")] = None,
    end: Annotated[str | None, Option(metavar="YYYY-MM", help="The last one.")] = None,
    retrain_months: Annotated[int, Option(help="Months between trainings.")] = _DEFAULT.retrain_months,
    share: Annotated[float, options.share("The share of each month's loans to buy.")] = _DEFAULT.share,
    precision: Annotated[float, options.share("For the strategy `recommended`.")] = _DEFAULT.precision,
    model: options.Model = _DEFAULT.model,
    risk_free_rate: Annotated[float, options.share("Yearly.")] = _DEFAULT.risk_free_rate,
    seed: Annotated[int, Option(help="The same seed gives the same results.")] = _DEFAULT.seed,
    as_of: options.AsOf = None,
    platform: options.PlatformName = None,
    output_format: Annotated[Literal["table", "json", "csv"], Option("--format")] = "table",
    report: Annotated[
        Path | None, Option(metavar="FILE", dir_okay=False, help="Also write an HTML report with plots.")
    ] = None,
) -> None:
    """Show what each strategy would have earned, choosing with only what was known at the time."""
    chosen = options.checked(
        BacktestOptions,
        start=start,
        end=end,
        retrain_months=retrain_months,
        share=share,
        precision=precision,
        model=model,
        risk_free_rate=risk_free_rate,
        seed=seed,
    )
    options.check_output("--report", report, history)

    from notepick.research.backtest.page import backtest_page
    from notepick.services.research import backtest_files

    with progress_bars() as progress:
        tested = backtest_files(history, platform, as_of, chosen, progress)
    {"table": _print_tables, "json": print_json, "csv": _print_rows}[output_format](tested)
    if report:
        report.write_text(backtest_page(tested), encoding="utf-8")
        note(f"Wrote {report}.")


def _print_tables(tested: Backtest) -> None:
    from notepick.research.backtest import tables

    print_sources(tested.sources)
    say(f"Loans issued from {tested.cohorts[0].month} to {tested.cohorts[-1].month} were tested.")
    others = tables.overall_table, tables.accuracy_table, tables.forecast_table
    for table in [*tables.returns_tables(tested), *(make(tested) for make in others)]:
        say()
        say(table.caption)
        print_table([table.header[0], *(f">{name}" for name in table.header[1:])], table.rows)
    say()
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
