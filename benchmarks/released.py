"""Time the long commands against an installed release, on the same files, with their peak memory.

    python -m benchmarks.released RELEASE/bin/notepick DATA/lendingclub [--steps score train] [--cores 2]

DATA/lendingclub holds the folders `history` and `finished`. The large file is resampled from the first, as
in `benchmarks.full_size`. Each command runs in an empty home, so that no result is cached, and after a run
on a small file, so that nothing is compiled. Memory is that of a command and its workers. It needs Linux.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

from benchmarks.full_size import read_sample, write_history
from tests import madeup

STEPS = ("start", "score", "starter", "train", "backtest")
EXAMPLE = Path(__file__).parents[1] / "examples/lendingclub_listings.json"
BACKTEST = ["--start", "2013-01", "--end", "2015-12", "--retrain-months", "12"]


def session_memory(session):
    """Bytes in a session's processes, with the pages that they share counted once."""
    total = 0
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):  # it ended meanwhile
            if os.getsid(int(folder.name)) == session:
                total += 1024 * int((folder / "smaps_rollup").read_text().split("\nPss:")[1].split()[0])
    return total


def run(program, arguments, cores, scratch):
    """Run a command on that many cores. Returns its seconds, and its peak gigabytes."""
    ours = ("NOTEPICK_", "PYTHONPATH", "OMP_", "OPENBLAS_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    if program[0] == sys.executable:
        environment["PYTHONPATH"] = str(Path(__file__).parents[1] / "app")
    environment["NOTEPICK_HOME"] = tempfile.mkdtemp(dir=scratch)
    subprocess.run([*program, "models", "list"], env=environment, check=True, capture_output=True)
    allowed = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    command = ["taskset", "--cpu-list", allowed, *program, *arguments]
    with (scratch / "out").open("wb") as out, (scratch / "errors").open("wb") as errors:
        started, peak, samples = time.perf_counter(), 0, 0
        with subprocess.Popen(
            command, stdout=out, stderr=errors, env=environment, start_new_session=True
        ) as job:
            while not (ended := os.wait4(job.pid, os.WNOHANG))[0]:
                time.sleep(0.02)
                if (samples := samples + 1) % 50 == 0:
                    peak = max(peak, session_memory(job.pid))
        seconds = time.perf_counter() - started
    if ended[1]:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{(scratch / 'errors').read_text()[-2000:]}")
    return seconds, max(peak, ended[2].ru_maxrss * 1024) / 1e9  # a sample may miss one process's peak


def make_large_file(history_folder, rows, path):
    write_history([read_sample(file) for file in sorted(history_folder.glob("*.csv*"))], rows, path)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("release", type=Path, help="the release's notepick command")
    parser.add_argument("data", type=Path)
    parser.add_argument("--steps", nargs="+", choices=STEPS, default=STEPS)
    parser.add_argument("--rows", type=int, default=2_300_000)
    parser.add_argument("--cores", nargs="+", type=int, default=[2, 1], help="the release uses the first")
    given = parser.parse_args()
    released, current = [given.release.absolute()], [sys.executable, "-m", "notepick"]
    with tempfile.TemporaryDirectory(prefix="notepick-benchmark-") as name:
        scratch = Path(name)
        small, large = scratch / "small.csv", scratch / "large.csv"
        small.write_bytes(madeup.history_csv(4000, first="2008-01", last="2013-06", as_of="2019-01"))
        if {"score", "train"} & set(given.steps):
            # In a process of its own, because a child's peak memory starts from its parent's.
            with ProcessPoolExecutor(1) as maker:
                maker.submit(make_large_file, given.data / "history", given.rows, large).result()
            os.sync()
        starter = sorted([*given.data.glob("history/*.csv*"), *given.data.glob("finished/*.csv*")])
        tested = [
            *given.data.glob("history/loans_2007_2011.*"),
            *given.data.glob("finished/finished_2012_2015.*"),
        ]
        steps = {  # the row's name, the command, and the one that compiles what it needs
            "start": ("`score`, 60 listings", ["score", EXAMPLE], ["score", EXAMPLE]),
            "score": (
                f"`score --format csv`, {given.rows:,} rows",
                ["score", large, "--format", "csv"],
                ["score", small, "--format", "csv"],
            ),
            "starter": ("`train`, the starter's files", ["train", *starter], ["train", small]),
            "train": (f"`train`, {given.rows:,} loans", ["train", large], ["train", small]),
            "backtest": (
                "`backtest`, 2013-2015",
                ["backtest", *tested, *BACKTEST],
                ["backtest", small, *BACKTEST],
            ),
        }
        print("| work | cores | release | now | ratio |\n|---|---|---|---|---|")
        for title, arguments, warm_up in map(steps.get, given.steps):
            for program in (released, current):
                run(program, warm_up, given.cores[0], scratch)
            before = run(released, arguments, given.cores[0], scratch)
            for cores in given.cores:
                after = run(current, arguments, cores, scratch)
                old, new = (f"{seconds:.1f} s, {gigabytes:.2f} GB" for seconds, gigabytes in (before, after))
                compared = (
                    (old, new, f"{before[0] / after[0]:.2f}×") if cores == given.cores[0] else ("", new, "")
                )
                print(f"| {title} | {cores} | {' | '.join(compared)} |", flush=True)


if __name__ == "__main__":
    main()
