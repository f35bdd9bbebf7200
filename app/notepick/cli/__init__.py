"""The `notepick` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
import io
import os
import sys

import typer

from notepick.cli import account, admin, models, platforms, portfolio, research, score, serve, train
from notepick.cli.output import note
from notepick.errors import NotepickError

app = typer.Typer(
    help="Default probabilities, expected returns and portfolios for peer-to-peer loans.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    serve.serve,
    score.score,
    portfolio.portfolio,
    portfolio.simulate,
    account.account,
    train.train,
    research.evaluate,
    research.backtest,
    research.study,
    admin.backup,
    serve.prepare,
):
    # Left to itself, the list of commands cuts a summary short.
    app.command(short_help=str(command.__doc__).partition("\n")[0])(command)
for group in (platforms.app, models.app, admin.keys, admin.records):
    app.add_typer(group, no_args_is_help=True)


@app.callback()
def _start_quickly(context: typer.Context) -> None:
    if context.invoked_subcommand != "serve":
        # Imports make a great many lasting objects, which would be searched for cycles again and again.
        gc.set_threshold(20_000)
        atexit.register(gc.freeze)
    if context.invoked_subcommand == "score":  # it has threads of its own
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def main() -> None:
    """Run the command line. A failure that the user can act on is one line, without a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # CSV writes its own line ends, and a narrow code page must not stop the output half way.
        sys.stdout.reconfigure(newline="\n", errors="backslashreplace")
    try:
        app(prog_name="notepick")
    except NotepickError as error:
        # Only a definition's problems come a line each; any other line break is a file's own text.
        for line in str(error).split("\n") if error.code == "invalid_definition" else [error]:
            note(f"Error: {line}")
        sys.exit(1)
    except OSError as error:
        note(
            f"Error: {error.filename} cannot be used. {error.strerror}."
            if error.filename
            else f"Error: {error}"
        )
        sys.exit(1)
