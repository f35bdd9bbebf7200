"""`notepick study`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from notepick.cli import options
from notepick.cli.output import progress_bars, say
from notepick.errors import InputError


def study(
    history: options.HistoryFiles,
    report: Annotated[Path, Option(metavar="FILE", dir_okay=False, help="The HTML file to write.")],
    as_of: options.AsOf = None,
    seed: Annotated[int, Option(min=0, max=2**31 - 1, help="The same seed gives the same report.")] = 0,
    platform: options.PlatformName = None,
) -> None:
    """Repeat the two papers' experiments on loan histories."""
    if not report.parent.is_dir():
        raise InputError(f"There is no folder {report.parent} for --report.")
    if report.exists() and any(report.samefile(path) for path in history):
        raise InputError(f"--report would overwrite the history {report}.")

    from notepick.services.study import study_report

    with progress_bars() as progress:
        page = study_report(history, platform, as_of, seed, progress)
    report.write_text(page, encoding="utf-8")
    say(f"Wrote {report}.")
