"""Set up the peers, check that the answers agree, time everything in turn, and print Markdown tables.

    python -m benchmarks.compare [--parts single bulk poll install numerics] [--rounds 3] [--seconds 3]

It needs Linux, two cores, wrk, and Notepick's development dependencies.
"""

import argparse
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.environments import ROOT, programs
from benchmarks.servers import CLIENT_CORE, BentoML, MLServer, Notepick, Onnx, Released, Unaudited
from benchmarks.serving import BULK, POLL, SINGLE, Serving
from benchmarks.tables import print_table

PARTS = ("single", "bulk", "poll", "install", "numerics")
NUMERIC_PEERS = {
    "cvxpy": "cvxpy + Clarabel",
    "numpy": "numpy, a draw for each month",
    "pipeline": "scikit-learn + numpy + skfolio",
}


def row(work, unit, ours, peer, theirs, target):
    """The ratio is above 1 when Notepick is the better: a rate is to be high, anything else low."""
    ratio = ours / theirs if unit.endswith("/s") else theirs / ours
    ours, theirs = (f"{value:,.{0 if value >= 100 else 1}f} {unit}" for value in (ours, theirs))
    return work, ours, peer, theirs, f"{ratio:.2f}×", f"{target}×", "met" if ratio >= target else "**missed**"


def serving_rows(runs, cases):
    def against(work, unit, case, ours, peers, target):
        best = max(peers, key=lambda kind: runs[case, kind]["rows_per_s"])
        rates = [
            runs[case, kind]["rows_per_s"] / (1 if unit == "rows/s" else case[1]) for kind in (ours, best)
        ]
        return row(work, unit, rates[0], best.name, rates[1], target)

    for case in cases:
        if case == SINGLE:
            yield against("one listing, audit log off", "requests/s", case, Unaudited, [MLServer], 2.5)
            yield against("the same", "requests/s", case, Unaudited, [Onnx], 0.85)
        elif case == POLL:
            work = "a repeated poll of 155 listings, default settings"
            yield against(work, "requests/s", case, Notepick, [Released], 2)
        else:
            work = f"{case[1]:,} listings, `{case[0]}`, audit log off"
            yield against(work, "rows/s", case, Unaudited, (Onnx, BentoML, MLServer), 2)


def numeric_rows(rounds):
    command = [sys.executable, "-m", "benchmarks.numerics", programs("numerics") / "python"]
    command += ["--released", programs("released") / "notepick"]
    for one in json.loads(subprocess.check_output([*command, "--rounds", str(rounds)], cwd=ROOT))["results"]:
        peer = NUMERIC_PEERS.get(one["peer"], one["peer"])
        yield row(one["work"], "ms", one["notepick_ms"], peer, one["peer_ms"], one["target"])


def print_details(serving, runs, gaps):
    def cell(case, kind):
        if (run := runs.get((case, kind))) is None:
            return ""
        return f"{run['rows_per_s']:,.0f} ({run['row_us']:,.0f} µs; {run['p99_ms']:,.0f} ms)"

    cases = list(dict.fromkeys(case for case, _ in runs))
    kinds = dict.fromkeys(kind for _, kind in runs)
    print("Rows a second (processor time a row; 99th percentile of a request):\n")
    print_table(
        ["server", *(f"{size:,}, {model}" for model, size in cases), "largest difference"],
        [
            [kind.name, *(cell(case, kind) for case in cases), f"{gaps[kind]:.1g}" if kind in gaps else ""]
            for kind in kinds
        ],
    )
    sizes = [(model, ours, serving.fits[model]["size"]) for model, ours in serving.sizes.items()]
    print_table(
        ["model", "Notepick's", "the peers'"],
        [[model, *(", ".join(f"{k} {v:,}" for k, v in s.items()) for s in both)] for model, *both in sizes],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=3, help="of load on a server, for each case and round")
    arguments = parser.parse_args()
    parts, rounds = set(arguments.parts), arguments.rounds
    cases = [SINGLE] * ("single" in parts) + BULK * ("bulk" in parts) + [POLL] * ("poll" in parts)
    if cases and not shutil.which("wrk"):
        raise SystemExit("This needs wrk, such as from `apt install wrk`.")
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(
        f"{processor[1] if processor else platform.machine()}, {os.cpu_count()} cores, "
        f"Python {platform.python_version()}; medians of {rounds} rounds of {arguments.seconds} s.\n"
    )
    os.sched_setaffinity(0, {CLIENT_CORE})
    rows = []
    with tempfile.TemporaryDirectory(prefix="notepick-benchmark-") as folder:
        serving = Serving(Path(folder)) if parts - {"numerics"} else None
        if cases:
            runs, gaps = serving.throughput(cases, rounds, arguments.seconds)
            print_details(serving, runs, gaps)
            rows += serving_rows(runs, cases)
        if "install" in parts:
            seconds = serving.first_answers(rounds)
            work = "a fresh install's first answer, compiling included"
            rows.append(row(work, "s", seconds[Notepick], Released.name, seconds[Released], 2))
    try:
        if "numerics" in parts:
            rows += numeric_rows(rounds)
    finally:
        print_table(["work", "Notepick", "against", "its figure", "ratio", "target", ""], rows)


if __name__ == "__main__":
    main()
