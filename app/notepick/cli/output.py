"""Results go to standard output and remarks to standard error. Text from a file cannot steer the terminal."""

import csv
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic_core import to_json

from notepick.progress import Progress


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(line: str = "") -> None:
    print(printable(line))


def note(line: str) -> None:
    print(printable(line), file=sys.stderr)


def figure(value: float | None, spec: str = "z.3f") -> str:
    return "-" if value is None else format(value, spec)


def percent(fraction: float | None, places: int = 1) -> str:
    return figure(fraction, f"z.{places}%")


def print_json(response: object) -> None:
    """Print a response, or JSON that is already encoded."""
    sys.stdout.flush()
    sys.stdout.buffer.write((response if isinstance(response, bytes) else to_json(response)) + b"\n")
    sys.stdout.flush()


def print_csv(rows: Iterable[Iterable[object]]) -> None:
    """Print rows as CSV in which no text becomes a spreadsheet formula. None is an empty cell."""
    csv.writer(sys.stdout).writerows(
        [spreadsheet_text(c) if isinstance(c, str) else c for c in row] for row in rows
    )


def spreadsheet_text(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    if cell.isalnum():  # as most ids are
        return cell
    return "'" * cell.lstrip().startswith(("=", "+", "-", "@")) + printable(cell)


def print_table(rows: Any, columns: Sequence[str] | None = None) -> None:
    """Print a DataFrame, or the rows for one, and a blank line. The first column names each row."""
    from pandas import DataFrame

    table = DataFrame(rows, columns=columns, dtype=object).fillna("-").map(str).map(printable)
    if not table.empty:
        table = table.set_index(table.columns[0]).rename_axis(index=None, columns=table.columns[0])
        print(table.to_string(col_space=[len(name) + 1 for name in table], max_colwidth=60), end="\n\n")


@contextmanager
def progress_bars() -> Iterator[Progress]:
    """Show a bar for each step on a terminal, and otherwise a line."""
    from rich import console, progress

    stderr = console.Console(stderr=True)
    tasks: dict[str, progress.TaskID] = {}
    columns = progress.TextColumn("{task.description}", markup=False), progress.BarColumn()
    with progress.Progress(
        *columns, progress.TimeElapsedColumn(), console=stderr, disable=not stderr.is_terminal
    ) as bars:

        def advance(step: str, done: int, total: int) -> None:
            if step not in tasks:
                tasks[step] = bars.add_task(printable(step))
                if not stderr.is_terminal:
                    note(f"{step}...")
            bars.update(tasks[step], completed=done, total=total)

        yield advance


def write_atomically(path: Path, content: bytes) -> None:
    """Write a file so that a process that is killed meanwhile leaves the old one."""
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(content)
    partial.replace(path)
