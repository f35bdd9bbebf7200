"""The `notepick` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import io
import sys

import typer

from notepick.cli import backtest, evaluate, keys, models, portfolio, records, score, serve, study, train
from notepick.cli.output import note
from notepick.errors import NotepickError


def build_app() -> typer.Typer:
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
        train.train,
        evaluate.evaluate,
        backtest.backtest,
        study.study,
        serve.prepare,
    ):
        # Left to itself, the list of commands cuts a summary short.
        app.command(short_help=str(command.__doc__).partition("\n")[0])(command)
    for name, group in {"models": models, "keys": keys, "records": records}.items():
        commands = typer.Typer(help=group.__doc__, no_args_is_help=True)
        for verb, command in group.COMMANDS.items():
            commands.command(verb)(command)
        app.add_typer(commands, name=name)
    return app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # CSV writes its own line ends, and a narrow code page must not stop the output half way.
        sys.stdout.reconfigure(newline="\n", errors="backslashreplace")
    try:
        build_app()(prog_name="notepick")
    except NotepickError as error:
        note(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        note(f"Error: {error.filename}: {error.strerror}" if error.filename else f"Error: {error}")
        sys.exit(1)
