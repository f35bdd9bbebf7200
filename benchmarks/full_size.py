"""Time and peak memory on a history as large as LendingClub's whole one, and on a tenth of it.

    python benchmarks/full_size.py HISTORY_FOLDER [--rows 2300000] [--steps read,pandas,train,score]

The folder holds LoanStats samples, one of them with all 151 columns. The file is resampled from them with
fresh ids, so it measures speed and memory only: a model trained on it has seen each loan many times.
Each step runs in a process of its own, and its memory is that process's peak resident size.
"""

import argparse
import csv
import gzip
import io
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

COLUMNS = 151
FOOTERS = 33  # lines left inside the real file, where the quarterly downloads were joined
EARLY_SHARE = 0.02  # of LendingClub's loans, those issued before 2012
NOTEPICK = "from notepick.cli import main; main()"

# The two readers time themselves, after their imports; read_history first compiles its loops on a few rows.
READ = """
import sys, time
from notepick.ingest import read_history
read_history([sys.argv[2]])
start = time.perf_counter()
read_history([sys.argv[1]])
print(time.perf_counter() - start)
"""
PANDAS = """
import sys, time, warnings, pandas
warnings.simplefilter("ignore")
start = time.perf_counter()
pandas.read_csv(sys.argv[1])
print(time.perf_counter() - start)
"""


def read_sample(path: Path) -> list[dict[str, str]]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", newline="", encoding="utf-8") as file:
        rows = (row for row in csv.reader(file) if len(row) > 10)
        header = next(rows)
        return [dict(zip(header, row, strict=True)) for row in rows]


def csv_line(cells: list[str]) -> str:
    line = io.StringIO()
    csv.writer(line, lineterminator="").writerow(cells)
    return line.getvalue()


def write_history(samples: list[list[dict[str, str]]], rows: int, path: Path) -> None:
    """Loans of the widest sample, and some from before 2012; each with another's job title and income."""
    wide = next((sample for sample in samples if len(sample[0]) == COLUMNS), None)
    if wide is None:
        sys.exit(f"No sample has {COLUMNS} columns.")
    loans = [loan for sample in samples for loan in sample]
    early = [loan for loan in loans if int(loan["issue_d"][-4:]) < 2012] or wide
    header, holes = list(wide[0]), {"id": "\1", "emp_title": "\1", "annual_inc": "\1"}
    lines = [csv_line([(loan | holes).get(name, "") for name in header]).split("\1") for loan in wide + early]
    titles = [csv_line([loan["emp_title"], ""])[:-1] for loan in loans if "emp_title" in loan]
    incomes = [loan["annual_inc"] for loan in loans]
    rng = np.random.default_rng(0)
    is_early = rng.random(rows) < EARLY_SHARE
    picks = np.where(
        is_early, len(wide) + rng.integers(len(early), size=rows), rng.integers(len(wide), size=rows)
    )
    draws = zip(
        picks, rng.integers(len(titles), size=rows), rng.integers(len(incomes), size=rows), strict=True
    )
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(",".join(header) + "\n")
        for id_, (pick, title, income) in enumerate(draws, 200_000_000):
            a, b, c, d = lines[pick]
            file.write(f"{a}{id_}{b}{titles[title]}{c}{incomes[income]}{d}\n")
            if id_ % (rows // FOOTERS + 1) == 0:
                file.write(f"Total amount funded in policy code 1: {id_}{',' * (COLUMNS - 1)}\n")


def measure(step: str, history: Path, scratch: Path) -> tuple[float, float]:
    """Seconds, and peak gigabytes."""
    arguments = {
        "read": [READ, history, scratch / "few.csv"],
        "pandas": [PANDAS, history],
        "train": [NOTEPICK, "train", history, "--promote"],
        "score": [NOTEPICK, "score", history, "--format", "csv"],
    }[step]
    output, start = scratch / "output", time.perf_counter()
    with output.open("wb") as out:
        environment = {**os.environ, "NOTEPICK_HOME": str(scratch / "home")}
        environment.pop("NOTEPICK_DATABASE_URL", None)
        process = subprocess.Popen([sys.executable, "-c", *map(str, arguments)], stdout=out, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{step} failed with status {process.returncode}.")
    seconds = float(output.read_text()) if step in ("read", "pandas") else time.perf_counter() - start
    return seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def make_files(folder: Path, sizes: list[int], scratch: Path) -> None:
    samples = [read_sample(path) for path in sorted(folder.glob("*.csv*"))]
    write_history(samples, 1000, scratch / "few.csv")
    for rows in sizes:
        write_history(samples, rows, scratch / f"{rows}.csv")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=2_300_000)
    parser.add_argument("--steps", default="read,pandas,train,score")
    options = parser.parse_args()
    sizes = [options.rows // 10, options.rows]
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        # In a process of its own, because a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as maker:
            maker.submit(make_files, options.folder, sizes, scratch).result()
        os.sync()  # or the first step would compete with the writing
        print("| step | rows | file, GB | seconds | peak memory, GB |\n|---|---|---|---|---|")
        for rows in sizes:
            history = scratch / f"{rows}.csv"
            for step in options.steps.split(","):
                seconds, peak = measure(step, history, scratch)
                size = history.stat().st_size / 1e9
                print(f"| {step} | {rows:,} | {size:.2f} | {seconds:.1f} | {peak:.2f} |", flush=True)


if __name__ == "__main__":
    main()
