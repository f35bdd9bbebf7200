"""Time the optimiser, the Monte Carlo and a whole portfolio request against their peers, and print JSON.

    python -m benchmarks.numerics PEER_PYTHON [--released NOTEPICK] [--parts PART...]

PEER_PYTHON belongs to an environment with cvxpy, skfolio, scikit-learn and pandas. Each side runs on one
thread, in turn, and the figures are medians of processor time over interleaved rounds. Answers that disagree
stop the run. NOTEPICK is the first release's command: with it, both servers are sent 100,000 listings.
"""

import argparse
import gzip
import json
import os
import subprocess
import tempfile
import time
from datetime import date
from pathlib import Path
from statistics import median

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.servers import Notepick, Released
from notepick.ingest import read_history, read_listings
from notepick.platforms import PLATFORMS
from notepick.portfolio.constraints import Constraints
from notepick.portfolio.optimiser import Optimiser
from notepick.portfolio.responses import build_portfolio, simulate_allocations
from notepick.risk.factors import Pool, Position, clusters_of, loan_moments, residual_log_odds
from notepick.risk.simulation import simulate
from notepick.schemas.portfolio import PathOptions, PortfolioOptions, SimulateOptions
from notepick.scoring.scorer import Scorer
from notepick.training.pipeline import train
from tests import madeup

BUDGET, NOTES, NOTES_PER_LOAN = 5000, 200, 5
HISTORY = 20_000
PARTS = ("optimiser", "simulation", "request", "large")

LOOSE = {"grade": 0.3, "term": 0.6, "addr_state": 0.1, "purpose": 0.4, "home_ownership": 0.5}
TIGHT = {"grade": 0.15, "term": 0.5, "addr_state": 0.02, "purpose": 0.15, "home_ownership": 0.34}
LARGE_CASES = [(10_000, "loose", LOOSE), (100_000_000, "loose", LOOSE), (50_000_000, "tight", TIGHT)]


class Bench:
    def __init__(self, peer, folder, rounds):
        self.peer, self.folder, self.rounds = peer, folder, rounds
        (folder / "history.csv").write_bytes(madeup.history_csv(HISTORY))
        self.scorer = Scorer(train(read_history([folder / "history.csv"]), date.today(), models=("blend",)))
        self.risk = self.scorer.bundle.risk
        self.loans = read_listings(json.dumps(madeup.listings(25_000)).encode()).loans
        self.outcomes = self.scorer.assess(self.loans).outcomes

    def race(self, work, ours, inputs, targets, agreement):
        """One row for each peer in `targets`. The first round only warms up, and checks the answers."""
        np.savez(path := self.folder / "inputs.npz", **inputs)
        seconds, gaps = {name: [] for name in ("notepick", *targets)}, {}
        for _ in range(self.rounds + 1):
            start = time.process_time()
            answer = ours()
            seconds["notepick"].append(time.process_time() - start)
            for name in targets:
                print(json.dumps([name, str(path)]), file=self.peer.stdin, flush=True)
                taken, theirs = json.loads(self.peer.stdout.readline())
                seconds[name].append(taken)
                gaps[name] = gaps.get(name) or agreement(answer, theirs)
        taken = {name: median(times[1:]) for name, times in seconds.items()}
        return [
            result(work, name, taken["notepick"], taken[name], target, gaps[name])
            for name, target in targets.items()
        ]

    def max_sharpe(self, count, targets):
        moments = loan_moments(Pool.of(self.loans, self.outcomes, self.risk), 0.03)
        moments, none = moments.take(np.flatnonzero(moments.mean > 0)[:count]), np.zeros(0, dtype=np.int64)
        constraints = Constraints(
            NOTES,
            np.full(count, NOTES_PER_LOAN),
            np.ones(count, dtype=np.int64),
            none.reshape(count, 0),
            none,
        )

        def agreement(ours, theirs):
            ratios = [
                np.divide(*Position.empty(moments).plus(moments, np.array(one)).per_unit())
                for one in (ours, theirs)
            ]
            return within(sharpe=(*ratios, 1e-5 * ratios[0]))

        def ours():
            return np.bincount(*Optimiser(moments, constraints).relax(), count)

        inputs = moments._asdict() | {"cap": NOTES_PER_LOAN / NOTES}
        work = f"max-Sharpe, {count:,} loans"
        return self.race(work, ours, inputs, targets, agreement)

    def monte_carlo(self):
        rows = np.flatnonzero(self.outcomes.term_months == 36)[:1000]
        loans, outcomes, amounts = self.loans.take(rows), self.outcomes.take(rows), np.full(1000, 25.0)
        inputs = self.factors() | {
            "rate": outcomes.annual_rate,
            "term": outcomes.term_months,
            "default": outcomes.default[:, :36],
            "payoff": outcomes.payoff[:, :36],
            "cluster": clusters_of(self.risk, loans),
            "residual": residual_log_odds(self.risk.price_weights, loans, outcomes.default.sum(axis=1)),
            "amounts": amounts,
            "paths": 10_000,
        }

        def agreement(ours, theirs):
            error = ours.standard_deviation / 100  # of a mean over 10,000 plain paths
            return within(
                mean=(ours.mean, theirs["mean"], 4 * error),
                standard_deviation=(ours.standard_deviation, theirs["standard_deviation"], 4 * error),
                fifth_percentile=(ours.quantiles["0.05"], theirs["quantiles"][0], 12 * error),
            )

        def ours():
            return simulate(Pool.of(loans, outcomes, self.risk), amounts, PathOptions())

        return self.race("Monte Carlo, 1,000 loans × 10,000 paths", ours, inputs, {"numpy": 25}, agreement)

    def whole_request(self):
        payload = json.dumps(madeup.listings(2000, seed=1)).encode()

        def ours():
            options = PortfolioOptions(budget=BUDGET)
            return build_portfolio(self.scorer, read_listings(payload), None, options, "1").model_dump_json()

        def agreement(ours, theirs):
            """The two models differ, so the picks do. Each side's figures must be near the other's."""
            ours, theirs = json.loads(ours), json.loads(theirs)
            options = SimulateOptions(allocations=theirs["allocations"])
            judged = simulate_allocations(self.scorer, read_listings(payload), options)
            return within(
                invested=(ours["invested"], judged.invested, 0),
                # The peer believes its whole edge over the grade, and Notepick only a part.
                return_of_the_peers_picks=(judged.simulation.mean, theirs["simulation"]["mean"], 0.02),
                equal_weight=(
                    ours["equal_weight"]["simulation"]["mean"],
                    theirs["equal_weight"]["mean"],
                    0.01,
                ),
            )

        ended = [loan for loan in madeup.issued_loans(HISTORY) if loan.state in ("repaid", "charged off")]
        history = [madeup.api_listing(loan) | {"defaulted": loan.state == "charged off"} for loan in ended]
        (self.folder / "history.json").write_text(json.dumps(history))
        inputs = self.factors() | {
            "payload": np.frombuffer(payload, np.uint8),
            "budget": BUDGET,
            "history": str(self.folder / "history.json"),
            "default_curves": self.curves(self.outcomes.default),
            "payoff_curves": self.curves(self.outcomes.payoff),
            "cluster_by_zip": self.risk.cluster_by_zip[:, -1],
            "price_weights": self.risk.price_weights,
            "equal_weight_paths": json.loads(ours())["equal_weight"]["simulation"]["paths"],
        }
        return self.race("a portfolio request, 2,000 listings", ours, inputs, {"pipeline": 20}, agreement)

    def curves(self, chances):
        sums = np.array([chances[self.outcomes.term_months == term].sum(axis=0) for term in (36, 60)])
        return sums / sums.sum(axis=1, keepdims=True)

    def factors(self):
        risk = self.risk
        volatilities = {"market": risk.market_volatility, "model_risk": risk.model_volatility}
        return volatilities | {
            "local": risk.cluster_covariance,
            "rules": (*self.outcomes.fee, self.outcomes.recovery_rate),
        }


def large_request(released_command, folder):
    """Each version serves its own starter, so their picks differ. Both must invest about as much."""
    rows = madeup.listings(100_000, seed=4)["loans"]
    names = PLATFORMS["lendingclub"].layout.column("state").choices[:51]
    sizes = 1 / np.arange(1, 52)  # a few large states and many small ones
    states = np.random.default_rng(0).choice(names, len(rows), p=sizes / sizes.sum())
    listings = madeup.to_csv([row | {"addrState": state} for row, state in zip(rows, states, strict=True)])
    files = {"listings": gzip.compress(listings, 1)}
    with Notepick(folder) as ours, Released(folder) as released:
        released.command = lambda: [released_command, "serve", "--port", released.port]
        for server in (ours, released):
            server.start(madeup.listings(1), NOTEPICK_MAX_BODY_MB="128")
        for budget, kind, limits in LARGE_CASES:
            options = {"options": json.dumps({"budget": budget, "limits": limits, "frontier": True})}
            seconds, answers = {}, {}
            for server in (ours, released):  # once each, as the release can take minutes
                start = server.processor_seconds()
                response = server.http.post("/v1/portfolio", files=files, data=options, timeout=600)
                seconds[server] = server.processor_seconds() - start
                answers[server] = response.raise_for_status().json()
            differences = within(
                invested=(answers[ours]["invested"], answers[released]["invested"], 0.2 * budget),
                frontier_points=(len(answers[ours]["frontier"]), len(answers[released]["frontier"]), 3),
            )
            work = f"100,000 listings, five {kind} limits, the frontier, ${budget:,}"
            yield result(work, "the first release", seconds[ours], seconds[released], 4, differences)


def result(work, peer, our_seconds, their_seconds, target, differences):
    return {
        "work": work,
        "peer": peer,
        "notepick_ms": round(1000 * our_seconds, 2),
        "peer_ms": round(1000 * their_seconds, 2),
        "speedup": round(their_seconds / our_seconds, 1),
        "target": target,
        "differences": differences,
    }


def within(**pairs):
    """Each is (Notepick's figure, the peer's, the most by which they may differ)."""
    for name, (ours, theirs, tolerance) in pairs.items():
        if not abs(ours - theirs) <= tolerance:
            raise SystemExit(f"The answers disagree on {name}: {ours} from Notepick, {theirs} from the peer.")
    return {name: float(f"{ours - theirs:.2g}") for name, (ours, theirs, _) in pairs.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("peer_python")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--released", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    command = [arguments.peer_python, Path(__file__).with_name("numerics_peers.py")]
    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "RAYON_NUM_THREADS"), "1")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen(command, env=os.environ | one_thread, **pipes) as peer,
        tempfile.TemporaryDirectory() as folder,
        threadpool_limits(1),
    ):
        parts, rows = set(arguments.parts), []
        bench = Bench(peer, Path(folder), arguments.rounds) if parts - {"large"} else None
        if "optimiser" in parts:
            rows += bench.max_sharpe(2000, {"cvxpy": 3, "skfolio": 50}) + bench.max_sharpe(
                20_000, {"cvxpy": 3}
            )
        if "simulation" in parts:
            rows += bench.monte_carlo()
        if "request" in parts:
            rows += bench.whole_request()
        if "large" in parts and arguments.released:
            rows += large_request(
                arguments.released.absolute(),
                Path(folder),
            )
    print(json.dumps({"results": rows}, indent=2, ensure_ascii=False))


if __name__ == "__main__":
    main()
