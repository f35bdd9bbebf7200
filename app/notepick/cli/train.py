"""`notepick train`."""

from contextlib import nullcontext
from datetime import date
from pathlib import Path
from typing import Annotated

from typer import Option

from notepick.cli import options
from notepick.cli.models import print_status, print_validation
from notepick.cli.output import progress_bars, say, write_atomically
from notepick.cli.research import print_evaluation
from notepick.errors import InputError, UnavailableError


def train(
    history: options.HistoryFiles,
    outcomes: options.Outcomes = None,
    as_of: options.AsOf = None,
    promote: options.Promote = False,
    holdout: Annotated[
        int | None,
        Option(min=1, max=1200, metavar="MONTHS", help="Leave out the newest months, and report on them."),
    ] = None,
    seed: options.Seed = 0,
    platform: options.PlatformName = None,
    output: Annotated[Path | None, options.file_option("Write the version here, and store nothing.")] = None,
) -> None:
    """Train a new version on loan histories. It answers by default only once promoted."""
    from notepick.bundle.archive import dumps
    from notepick.services.histories import read_files, train_with_holdout
    from notepick.services.versions import store_version
    from notepick.training import pipeline

    if output and promote:
        raise InputError("--output stores nothing, so there is nothing for --promote to promote.")
    options.check_output("--output", output, [*history, *(outcomes or ())])
    # The database is opened first, so that a wrong address does not cost a training run.
    with nullcontext() if output and not holdout else options.opened_service() as service:
        with progress_bars() as progress:
            loans = read_files(history, platform, as_of, progress, options.known_platforms(), outcomes)
            if service and holdout:
                bundle, evaluation = train_with_holdout(service, loans, holdout, seed, progress)
            else:
                bundle, evaluation = pipeline.train(loans, date.today(), seed, progress=progress), None
        print_validation(bundle.validation)
        if evaluation:
            print_evaluation(evaluation)
        archive, path = dumps(bundle), output or Path(f"{bundle.version}.notepick")
        if output or service is None:
            write_atomically(path, archive)
            return say(f"Wrote version {bundle.version} to {path}. Store it with `notepick models import`.")
        try:
            print_status(store_version(service.database, archive, "trained", promote))
        except UnavailableError as error:
            write_atomically(path, archive)
            raise UnavailableError(f"{error} The version is in {path}, to import later.") from error
