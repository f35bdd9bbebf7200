"""Measure how well held notes are valued, and how quickly.

    python -m benchmarks.accounts DATA [book] [wound_back] [speed] [simulation]

DATA is the folder of real data. Times are medians of processor time over interleaved rounds.
"""

import argparse
import json
import tempfile
import time
from collections import defaultdict
from datetime import date
from functools import cache
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from scipy.special import ndtri

from benchmarks.tables import print_table
from notepick.account.responses import report_account
from notepick.account.valuation import discount_rates, value_notes
from notepick.bundle.archive import loads
from notepick.ingest import read_history, read_holdings
from notepick.loans.cashflows import RECOVERY_DELAY, scheduled_balance
from notepick.loans.history import CHARGE_OFF_LAG, DEFAULTED, RUNNING
from notepick.loans.holdings import CURRENT, FILE, LATE, Holdings
from notepick.loans.months import month_number
from notepick.risk.seasoning import forecast_notes
from notepick.schemas.account import AccountOptions
from notepick.schemas.score import ScoreOptions
from notepick.scoring.scorer import Scorer
from notepick.services.accounts import value_account
from notepick.services.records import Caller
from notepick.services.scoring import score_payload
from notepick.services.service import open_service
from notepick.settings import Settings
from notepick.training.pipeline import train
from tests import madeup

FINISHED = ("history/loans_2007_2011.csv.gz", "finished/finished_2012_2015.csv.gz")
SNAPSHOT = "history/sample_2012_2015.csv.gz"  # as it stood in 2016-01, with its late loans
BOOK = "accounts/book_2016_with_outcomes.csv.gz"
YEARS, AGES = (2011, 2012, 2014, 2015, 2016), (6, 12, 24)


@cache
def starter():
    return Scorer(loads((Path(__file__).parent.parent / "models/lendingclub.notepick").read_bytes()))


@cache
def history(data, *names):
    return read_history([data / "lendingclub" / name for name in names])


@cache
def model_of(data, year):
    """Train on what was known in that year's January."""
    names = (*FINISHED, SNAPSHOT) if year >= 2016 else FINISHED
    known = history(data, *names).known_at(month_number(year, 2))
    return Scorer(train(known, date(year, 1, 31), models=("blend",)))


def book(data):
    """Value a book of running loans without its outcomes, and compare with the cash that came."""
    loans = pd.read_csv(data / "lendingclub" / BOOK)
    fees = loans.final_collection_recovery_fee - loans.collection_recovery_fee
    recovered = loans.final_recoveries - loans.recoveries
    came = 0.99 * (loans.final_total_pymnt - loans.total_pymnt - recovered) + recovered - fees
    holdings = read_holdings(
        loans.loc[:, ~loans.columns.str.startswith("final_")].to_csv(index=False).encode()
    )
    rows = []
    for name, scorer in (("starter", starter()), ("trained in 2016-01", model_of(data, 2016))):
        notes = report_account(scorer, holdings, AccountOptions(), "").notes
        cash = loans.assign(came=came, expected=[note.expected_cash for note in notes])
        groups = cash.groupby("loan_status")[["expected", "came", "out_prncp"]].sum()
        cents = groups[["expected", "came"]].div(groups.out_prncp, axis=0)
        statuses = ["Current", "In Grace Period", "Late (16-30 days)", "Late (31-120 days)"]
        by_status = [f"{cents.expected[one]:.3f} / {cents.came[one]:.3f}" for one in statuses]
        rows.append([name, f"{cash.expected.sum() / came.sum() - 1:+.1%}", *by_status])
    print("The 2016 book: expected cash against what came, and expected / came per dollar outstanding\n")
    print_table(["model", "all", *statuses], rows)


def wound_back(data):
    """Value finished loans at an age that they reached in some year, with the model of its January."""
    finished, fee = history(data, *FINISHED), starter().platform.fee
    finished = finished.take((finished.status != RUNNING) & ~np.isnan(finished.received + finished.recovered))
    rows, totals = [], defaultdict(lambda: defaultdict(float))
    for year in YEARS:
        scorer, cells = model_of(data, year), []
        for age in AGES:
            late = (finished.status == DEFAULTED) & (finished.end_age > age + 1 - CHARGE_OFF_LAG)
            loans = finished.take(((finished.issued + age) // 12 == year) & ((finished.end_age > age) | late))
            holdings = _at_age(loans, age)
            forecast = forecast_notes(scorer, holdings)
            expected = value_notes(holdings, forecast, forecast.remaining, discount_rates(forecast, 0))
            came = holdings.invested * loans.realised_flows(fee)[:, age:].sum(axis=1)
            cash = np.column_stack([expected.expected_cash, came, np.ones(len(loans))])
            totals["all"][age] += cash.sum(axis=0)
            totals["all, current loans only"][age] += cash[holdings.status == CURRENT].sum(axis=0)
            cells.append(_gap(*cash.sum(axis=0)))
        rows.append([str(year), *cells])
    rows += [[name, *(_gap(*sums) for sums in by_age.values())] for name, by_age in totals.items()]
    print("Finished loans wound back: expected cash against what came (open loans)\n")
    print_table(["model of January", *(f"age {age}" for age in AGES)], rows)


def _gap(expected, came, loans):
    return f"{expected / came - 1:+.1%} ({loans:,.0f})"


def _at_age(loans, age):
    """Show loans as open notes of one age. Their dates are shifted together; their listing months stay."""
    paid, amount = np.minimum(loans.end_age - 1, age), loans.loans.role("amount").astype(float)
    zeros, unknown = np.zeros(len(loans), np.int64), np.full(len(loans), np.nan)
    return Holdings(
        ids=[""] * len(loans),
        rows=np.arange(len(loans)),
        loans=loans.loans,
        as_of=age,
        status=np.where(paid < age, LATE, CURRENT),
        days_late=np.maximum(30.0 * (age - paid) - 15, 0),
        issued=zeros,
        bought=zeros,
        paid_to=paid,
        invested=amount,
        price=amount,
        principal=amount * scheduled_balance(loans.loans.annual_rate, loans.loans.term_months, paid),
        received=unknown,
        fees=unknown,
        proceeds=zeros.astype(float),
        basis=zeros + FILE,
        recorded_pd=unknown,
    )


def speed(_):
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        settings = Settings(database_url=f"sqlite:///{folder}/notepick.db", max_body_mb=512)
        with open_service(settings) as service:
            loans = madeup.to_csv(
                madeup.history_rows(100_000, 1, "lendingclub", "2013-01", "2015-12", "2016-01")
            )
            listings = json.dumps(madeup.listings(100_000)).encode()
            inputs = {"JSON": (json.dumps(madeup.notes(100_000)).encode(), listings), "CSV": (loans, loans)}
            for name, (notes, listings) in inputs.items():
                ours, theirs, _ = _race(
                    lambda notes=notes: value_account(service, notes, AccountOptions(), Caller()),
                    lambda listings=listings: score_payload(service, listings, ScoreOptions(), Caller()),
                )
                rows.append([f"100,000 notes, {name}", "scoring 100,000 listings", ours, theirs])

    _print_times(rows)


def simulation(_):
    holdings = read_holdings(json.dumps(madeup.notes(14_000)).encode()).held().take(np.arange(10_000))
    ours, theirs, (response, plain) = _race(
        lambda: report_account(starter(), holdings, AccountOptions(paths=10_000), ""),
        lambda: plain_valuation(starter(), holdings, 10_000),
        rounds=1,
    )
    np.testing.assert_allclose(plain["value"], response.totals.value, rtol=0.003)
    for band, amounts in response.cash_by_month:
        np.testing.assert_allclose(plain[band][:24], amounts[:24], rtol=0.015)
    _print_times([["10,000 notes on 10,000 paths", "pandas and numpy, month by month", ours, theirs]])


def _print_times(rows):
    cells = [
        [work, peer, f"{a:.2f}", f"{b:.2f}", f"{a / b:.3f}", f"{b / a:.1f}"] for work, peer, a, b in rows
    ]
    print_table(["work", "against", "seconds", "its seconds", "time ratio", "speed ratio"], cells)


def _race(ours, theirs, rounds=3):
    ours()  # compiles
    seconds, answers = ([], []), [None, None]
    for _ in range(rounds):
        for side, job in enumerate((ours, theirs)):
            answers[side], start = None, time.process_time()
            answers[side] = job()
            seconds[side].append(time.process_time() - start)
    return *map(median, seconds), answers


def plain_valuation(scorer, holdings, paths, block=500):
    """Simulate the same forecast one month at a time, with a random number for each note, path and month."""
    forecast, random = forecast_notes(scorer, holdings), np.random.default_rng(0)
    (outcomes, cluster, residual, risk), fee = forecast.pool, forecast.remaining.fee
    notes = pd.DataFrame({"balance": holdings.outstanding, "rate": outcomes.annual_rate / 12})
    notes["instalment"] = notes.balance * notes.rate / (1 - (1 + notes.rate) ** -outcomes.term_months)
    notes["discount"] = (1 + discount_rates(forecast, None)) ** (-1 / 12)
    rate, instalment, discount = notes[["rate", "instalment", "discount"]].to_numpy().T
    probability, months = outcomes.default.sum(axis=1), outcomes.term_months.max()

    def hazards(chances):
        return chances / np.maximum(chances[:, ::-1].cumsum(axis=1)[:, ::-1], 1e-300)

    default_hazard, payoff_hazard = hazards(outcomes.default), hazards(outcomes.payoff)
    spread = np.sqrt(np.log1p(risk.market_volatility**2))
    markets = np.exp(spread * ndtri((np.arange(paths) + 0.5) / paths) - spread**2 / 2)
    cash, value = np.zeros((paths, months + RECOVERY_DELAY)), 0.0
    for start in range(0, paths, block):
        market, rows = markets[start : start + block, None], slice(start, start + block)
        local = random.multivariate_normal(
            np.zeros(len(risk.cluster_covariance)), risk.cluster_covariance, block
        )
        model = risk.model_volatility * random.standard_normal((block, 1)) * residual
        shock = market * (1 + local[:, cluster] + model)
        bad = random.random(shock.shape) < probability + probability * (1 - probability) * (shock - 1)
        running, balance = np.ones(bad.shape, bool), notes.balance.to_numpy()
        for month in range(months):
            ends = random.random(bad.shape) < np.where(bad, default_hazard[:, month], payoff_hazard[:, month])
            defaults, repays, running = running & ends & bad, running & ends & ~bad, running & ~ends
            owed, recovery = balance * (1 + rate), outcomes.recovery_rate * balance
            paid = (running * instalment + repays * owed) * (1 - fee.of_payments)
            cash[rows, month] += paid.sum(axis=1)
            cash[rows, month + RECOVERY_DELAY] += defaults @ recovery
            due = paid.sum(axis=0) + defaults.sum(axis=0) * recovery * discount**RECOVERY_DELAY
            value += due @ discount ** (month + 1) / paths
            balance = np.maximum(owed - instalment, 0)
    by_month = pd.DataFrame(cash)
    bands = {"expected": by_month.mean(), "low": by_month.quantile(0.05), "high": by_month.quantile(0.95)}
    return {"value": value, **bands}


if __name__ == "__main__":
    parts = {part.__name__: part for part in (book, wound_back, speed, simulation)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.data)
