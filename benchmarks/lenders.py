"""How well lenders that are only a definition rank their loans: `python -m benchmarks.lenders DATA`.

DATA is the folder of real loans that NOTEPICK_TEST_DATA names.
"""

import argparse
import re
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from notepick import Notepick
from notepick.drafting import draft_definition
from notepick.ingest import read_history
from notepick.scoring.scorer import Scorer
from notepick.training.pipeline import train

FOLDS = 5
DAYS_A_MONTH = 365.25 / 12
LISTING_OUTCOMES = r"funded|install|pymnt|prncp|total_rec|recover|^last_|issue_d|loan_status"


def forecast(history, loans):
    return Scorer(train(history, date.today(), models=("blend",))).assess(loans).default_probability


def report(title, defaulted, scores):
    """Print each score's AUC, and a bootstrap interval of the first one's lead over the second."""
    aucs = ", ".join(f"{name} {roc_auc_score(defaulted, score):.3f}" for name, score in scores.items())
    ours, theirs = list(scores.values())[:2]
    draws = np.random.default_rng(0).integers(len(ours), size=(300, len(ours)))
    leads = [roc_auc_score(defaulted[d], ours[d]) - roc_auc_score(defaulted[d], theirs[d]) for d in draws]
    low, high = np.quantile(leads, [0.025, 0.975])
    print(
        f"{title} ({len(ours):,} loans, {defaulted.sum():,} defaults): {aucs}; lead {low:+.3f} to {high:+.3f}"
    )


def bondora(data):
    """Rank defaults, as the file's own DefaultDate has them, within a number of months of issue."""
    path = data / "bondora/investments_2019.csv.gz"
    history = read_history([path])
    loans = history.loans
    raw = pd.read_csv(path).drop_duplicates("LoanId").set_index("LoanId").loc[list(loans.ids)]
    age = ((raw.LastPaymentOn.max() - raw.LoanDate) / DAYS_A_MONTH).to_numpy()
    default_age = ((raw.DefaultDate - raw.LoanDate) / DAYS_A_MONTH).to_numpy()

    def compare(title, probability, rows, months):
        scores = {
            "Notepick": probability,
            "ProbabilityOfDefault": loans["ProbabilityOfDefault"],
            "rating": loans.role("grade"),
        }
        rows = rows & (age >= months)
        report(
            f"Bondora, {title}, within {months} months",
            (default_age <= months)[rows],
            {name: score[rows] for name, score in scores.items()},
        )

    fold, probability = np.random.default_rng(0).permutation(len(loans)) % FOLDS, np.zeros(len(loans))
    for held in range(FOLDS):
        probability[fold == held] = forecast(history.take(fold != held), loans.take(fold == held))
    compare("random folds", probability, fold >= 0, 8)

    first = history.issued.min()
    later = history.issued >= first + 6
    compare("learning from earlier loans", forecast(history.take(~later), loans), later, 8)
    # Here the model is also blind to all that happened after its month.
    compare(
        "knowing only the past",
        forecast(history.known_at(first + 11), loans),
        history.issued >= first + 11,
        4,
    )


def renamed(data):
    """Take LendingClub's loans as an unknown lender's, with nameless columns and European notation."""
    tape = pd.read_csv(data / "lendingclub/finished/finished_2012_2015.csv.gz")
    foreign = tape.copy()
    for name in ("issue_d", "earliest_cr_line", "last_pymnt_d"):
        foreign[name] = pd.to_datetime(tape[name], format="%b-%Y").dt.strftime("%d/%m/%Y")
    names = {name: f"Feld {number}" for number, name in enumerate(tape)}
    later = (pd.to_datetime(tape.issue_d, format="%b-%Y") >= "2015-01").to_numpy()
    outcomes = [name for name in tape if re.search(LISTING_OUTCOMES, name) and name != "issue_d"]

    with TemporaryDirectory() as folder, Notepick(folder) as notepick:

        def saved(frame, name):
            frame.rename(columns=names).to_csv(path := Path(folder, name), sep=";", decimal=",", index=False)
            return path

        history, listings = (
            saved(foreign[~later], "tape.csv"),
            saved(foreign[later].drop(columns=outcomes), "listings.csv"),
        )
        # The one edit: the draft cannot tell which of the outcomes are the recoveries.
        notepick.add_platform(
            draft_definition(history, "acme").replace(
                '# recoveries = ""', f'recoveries = "{names["recoveries"]}"'
            )
        )
        notepick.train(history, promote=True)
        notepick.train(tape[~later], promote=True)
        scores = {
            "by definition": notepick.score(listings),
            "built in": notepick.score(tape[later].drop(columns=outcomes)),
        }
        probabilities = {name: one.to_frame().default_probability.to_numpy() for name, one in scores.items()}
        report(
            "Renamed tape, 2012-2014 on 2015",
            (tape.loan_status == "Charged Off").to_numpy()[later],
            probabilities,
        )
        built = notepick.portfolio(listings, 500)
        print(f"An order of {built.invested:g} {built.currency}: {built.orders[:2]}...")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=["bondora", "renamed"])
    arguments = parser.parse_args()
    for measure in (bondora, renamed):
        if arguments.only in (None, measure.__name__):
            measure(arguments.data)
