"""Notepick against the three model servers: agreement and throughput; and against its first release."""

import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.environments import ROOT, programs
from benchmarks.servers import (
    CLIENT_CORE,
    CONNECTIONS,
    PEERS,
    BentoML,
    MLServer,
    Notepick,
    Onnx,
    Released,
    Unaudited,
    compact,
)
from notepick.bundle.archive import loads
from notepick.ingest import read_listings
from notepick.scoring.scorer import Scorer
from notepick.services.polls import POLLS_KEPT
from tests import madeup
from tests.servers import run_cli

LISTINGS, CHECKED, TRAINING_LOANS = 5000, 155, 20_000
SINGLE = ("boosted", 1)
BULK = [(model, size) for size in (155, 1000) for model in ("mlr", "blend")]
POLL = ("poll", 155)
TOLERANCE = 1e-5  # onnxruntime adds up in float32


class Serving:
    """Works in `folder`, where the peers' models are fitted to the sizes of the shipped bundle's."""

    def __init__(self, folder):
        self.folder, self.envelope = folder, madeup.listings(LISTINGS, seed=1)
        scorer = Scorer(loads((ROOT / "models/lendingclub.notepick").read_bytes()))
        self.sizes = sizes(scorer.bundle)
        ended = [one for one in madeup.issued_loans(TRAINING_LOANS) if one.state in ("repaid", "charged off")]
        job = {
            "sizes": self.sizes,
            "loans": [madeup.api_listing(loan) for loan in ended],
            "defaulted": [loan.state == "charged off" for loan in ended],
            "check": self.release(CHECKED)["loans"],
        }
        (folder / "job.json").write_text(json.dumps(job))
        fit = [programs("onnx") / "python", PEERS / "fit.py"]
        self.fits = json.loads(subprocess.check_output(fit, cwd=folder))
        loans = read_listings(compact(self.release(CHECKED)).encode()).loans
        self.in_process = {
            model: scorer.assess(loans, model.replace("boosted", "blend")).default_probability
            for model in self.sizes
        }
        run_cli(folder / Notepick.name, "prepare")  # or compiling would go on during the first rounds

    def release(self, size, first=0):
        return self.envelope | {"loans": self.envelope["loans"][first : first + size]}

    def first_answers(self, rounds):
        """Median seconds from launch to the first answer, with no database and nothing compiled."""
        found = defaultdict(list)
        for _ in range(rounds):
            for kind in (Notepick, Released):
                with kind(Path(tempfile.mkdtemp(dir=self.folder))) as server:
                    cache = str(server.folder / "compiled")
                    found[kind].append(server.start(self.release(CHECKED), NUMBA_CACHE_DIR=cache))
        return {kind: median(seconds) for kind, seconds in found.items()}

    def throughput(self, cases, rounds, seconds):
        """Medians by (model, size) and kind of server, and each kind's largest difference in an answer."""
        runs, gaps = defaultdict(list), {}
        with ExitStack() as stack:
            kinds = dict.fromkeys(kind for case in cases for kind in contenders(case))
            servers = [stack.enter_context(kind(self.folder)) for kind in kinds]
            for server in servers:
                server.start(self.release(1))
                if type(server) is not Released:  # its starter is another
                    gaps[type(server)] = self.check(server)
            for number in range(rounds + 1):  # the first round warms up, and lets BentoML tune its batches
                print(f"Round {number} of {rounds}", file=sys.stderr)
                for case in cases:
                    for server in servers if number % 2 else reversed(servers):
                        if type(server) in contenders(case):
                            run = self.load(server, *case, seconds if number else 1)
                            runs[case, type(server)].append(run)
        medians = {
            key: {figure: median(run[figure] for run in found[1:]) for figure in found[0]}
            for key, found in runs.items()
        }
        return medians, gaps

    def check(self, server):
        """Each model on a release; then single listings at once, which a batcher must hand back in order."""

        def ask(model, release):
            return server.probabilities(server.post(model, release))

        theirs = {model: fit["answers"] for model, fit in self.fits.items()}
        expected = self.in_process if isinstance(server, Notepick) else theirs
        pairs = [(ask(model, self.release(CHECKED)), expected[model]) for model in ("mlr", "blend")]
        with ThreadPoolExecutor(8) as pool:
            singles = pool.map(lambda row: ask("boosted", self.release(1, row))[0], range(CHECKED))
            pairs.append((list(singles), expected["boosted"]))
        gap = np.abs([np.subtract(*pair) for pair in pairs]).max()
        if not gap <= TOLERANCE:
            raise SystemExit(f"{server.name}'s answers are off by up to {gap}.")
        return gap

    def load(self, server, model, size, seconds):
        bodies = self.folder / f"{server.port}-{model}-{size}.jsonl"
        if not bodies.exists():
            # More releases than a server remembers, so that every one is scored afresh.
            step = min(size, (LISTINGS - size) // (3 * POLLS_KEPT))
            releases = (self.release(size, first) for first in range(0, LISTINGS - size + 1, step))
            if (model, size) == POLL:  # one release, in which only the envelope's time moves on
                times = (f"2019-03-15T14:{minute:02}:05.000-07:00" for minute in range(60))
                releases = (self.release(size) | {"asOfDate": time} for time in times)
            bodies.write_text("".join(compact(server.body(release)) + "\n" for release in releases))
        connections = {SINGLE: CONNECTIONS, POLL: 1}.get((model, size), 2)
        command = [
            *("taskset", "--cpu-list", str(CLIENT_CORE), "wrk", "--threads", "1", "--timeout", "30s"),
            *("--connections", str(connections), "--duration", f"{seconds}s"),
            *("--script", Path(__file__).with_name("cycle.lua"), server.url + server.path(model), bodies),
        ]
        os.sync()  # or the audit log's commits would wait for the files above
        before = server.processor_seconds()
        run = json.loads(subprocess.check_output(command).splitlines()[-1])
        used = server.processor_seconds() - before
        server.post(model, self.release(1))  # waits for what wrk left in the queue
        if run["errors"]:
            raise SystemExit(
                f"{server.name} failed {run['errors']} requests:\n{server.log.read_text()[-2000:]}"
            )
        rows = run["requests"] * size
        return {
            "rows_per_s": rows / run["seconds"],
            "p99_ms": run["p99_ms"],
            "row_us": 1e6 * used / (rows or 1),
        }


def contenders(case):
    return (Notepick, Released) if case == POLL else (Unaudited, Onnx, BentoML, MLServer)


def sizes(bundle):
    def of(view, trees=None):
        if trees is None:
            return {"inputs": view.width}
        depth = int(trees.depths.max())
        return {"inputs": view.width, "trees": len(trees.roots), "depth": depth, "nodes": len(trees.values)}

    blend, mlr = (bundle.models[name].core for name in ("blend", "mlr"))
    boosted = of(blend.view, blend.predictor.trees)
    return {"boosted": boosted, "mlr": of(mlr.view), "blend": boosted}
