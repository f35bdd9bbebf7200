"""Results go to standard output and remarks to standard error. Text from a file cannot steer the terminal."""

import csv
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from pydantic_core import to_json


def printable(text: str) -> str:
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(line: str = "") -> None:
    print(printable(line))


def note(line: str) -> None:
    print(printable(line), file=sys.stderr)


def percent(fraction: float | None, places: int = 1) -> str:
    return "-" if fraction is None else f"{fraction:.{places}%}"


def print_json(response: object) -> None:
    """A Struct, or JSON that is already encoded."""
    sys.stdout.flush()
    sys.stdout.buffer.write((response if isinstance(response, bytes) else to_json(response)) + b"\n")
    sys.stdout.flush()


def write_csv(out: TextIO, rows: Iterable[Iterable[object]]) -> None:
    """Write rows as CSV in which no text becomes a spreadsheet formula. None is an empty cell."""
    csv.writer(out).writerows([_inert(cell) if isinstance(cell, str) else cell for cell in r] for r in rows)


def _inert(text: str) -> str:
    """A leading apostrophe makes a spreadsheet show the cell as text."""
    risky = text.startswith(("\t", "\r", "\n")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return "'" + text if risky else text


def print_csv(rows: Iterable[Iterable[object]]) -> None:
    write_csv(sys.stdout, ([printable(c) if isinstance(c, str) else c for c in row] for row in rows))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A heading that begins with ">" aligns its column to the right."""
    lines = [[name.lstrip(">") for name in header]]
    lines += [["" if cell is None else printable(str(cell)) for cell in row] for row in rows]
    # One long cell may overflow its column, rather than widen every row.
    widths = [min(max(map(len, column)), 48) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    pads = [str.rjust if name.startswith(">") else str.ljust for name in header]
    for line in lines:
        print(
            "  ".join(pad(cell, width) for pad, cell, width in zip(pads, line, widths, strict=True)).rstrip()
        )


@contextmanager
def progress_bars() -> Iterator[Callable[[str, int, int], None]]:
    """A callback of (step, done, total): a bar for each step on a terminal, and otherwise a line."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
    tasks: dict[str, TaskID] = {}
    with Progress(*columns, TimeElapsedColumn(), console=console, disable=not console.is_terminal) as bars:

        def advance(step: str, done: int, total: int) -> None:
            if step not in tasks:
                tasks[step] = bars.add_task(printable(step))
                if not console.is_terminal:
                    note(f"{step}...")
            bars.update(tasks[step], completed=done, total=total)

        yield advance
