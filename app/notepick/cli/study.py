"""`notepick study`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from notepick.cli import options
from notepick.cli.output import progress_bars, say


def study(
    history: options.HistoryFiles,
    report: Annotated[Path, Option(metavar="FILE", dir_okay=False, help="The HTML file to write.")],
    as_of: options.AsOf = None,
    seed: Annotated[int, Option(min=0, max=2**31 - 1, help="The same seed gives the same report.")] = 0,
    platform: options.PlatformName = None,
) -> None:
    """Repeat the two papers' experiments on loan histories."""
    options.check_output("--report", report, history)

    from notepick.services.study import study_report

    with progress_bars() as progress:
        page = study_report(history, platform, as_of, seed, progress)
    report.write_text(page, encoding="utf-8")
    say(f"Wrote {report}.")
