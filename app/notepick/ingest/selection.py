"""Ways in which a history's choice of rows misleads: repeats, dropped running loans, rebalanced outcomes.

Each function takes a table with a row for each loan, as `history.py` builds it.
"""

from itertools import combinations

import numpy as np
import pandas as pd

from notepick.errors import InputError
from notepick.loans.columns import Layout
from notepick.loans.history import DEFAULTED, RUNNING
from notepick.numeric import Bools, Floats
from notepick.platforms.platform import CURRENT

_SPARE_BITS = 13  # for under one false match in 1,000 loans, allowing 4 bits for columns that move together
_FACTS_THAT_IDENTIFY = 6  # issue month, amount, term and rate fit many loans
_LOWEST_MONTHLY_SURVIVAL = 0.93  # of real loans, with defaults and payoffs together


def identifies_loans(sample: Floats, layout: Layout, loans: int) -> bool:
    """Whether the listings of so many loans vary too much for two to agree in every column by chance."""
    implied_by_rate = {layout.roles.get("grade"), layout.roles.get("sub_grade")}
    columns = (sample[:, index] for name, index in layout.index.items() if name not in implied_by_rate)
    shares = (np.unique(column, return_counts=True)[1] / len(column) for column in columns)
    bits = sum(-np.log2((share**2).sum()) for share in shares)  # collision entropy
    return bool(bits >= np.log2(loans) + _SPARE_BITS)


def duplicates(table: pd.DataFrame) -> pd.Index:
    """Find each loan's other copies. The row with the later status is kept, and then the fuller one.

    An id settles it. Without one, a loan is known within a file by its whole row, and across files by the
    facts of its listing.
    """
    merit = 100_000 * table.as_of + 10_000 * (table.status != RUNNING) + table.filled
    ids = table.id.dropna()
    ids = ids[ids.duplicated(keep=False)]
    ids = ids[merit[ids.index].sort_values(ascending=False, kind="stable").index]
    hashed = table.loc[table.row_hash != 0, ["file", "row_hash"]]
    dropped = ids.index[ids.duplicated()].union(hashed.index[hashed.duplicated()])
    facts = table.filter(regex="^(fact_|issued$)")
    for one, other in combinations(table.file.unique(), 2) if table.id.hasnans else ():
        left, right = (facts[(table.file == file) & ~table.index.isin(dropped)] for file in (one, other))
        shared = list(facts.columns[left.notna().any() & right.notna().any()])
        if len(shared) > _FACTS_THAT_IDENTIFY + 1:
            shared.remove("issued")  # which some copies of a file only estimate
        if len(shared) >= _FACTS_THAT_IDENTIFY:
            pairs = pd.merge(_numbered(left[shared]), _numbered(right[shared]), on=["key", "copy"])
            first, second = pairs.row_x.to_numpy(), pairs.row_y.to_numpy()
            unnamed = table.id[first].isna().to_numpy() | table.id[second].isna().to_numpy()
            worse = np.where(merit[second].to_numpy() > merit[first].to_numpy(), first, second)
            dropped = dropped.union(worse[unnamed])
    return dropped


def _numbered(facts: pd.DataFrame) -> pd.DataFrame:
    """Number the copies of equal rows, so that a merge pairs them one to one."""
    keys = pd.util.hash_pandas_object(facts.round(4).fillna(-1), index=False)
    return pd.DataFrame({"key": keys, "copy": keys.groupby(keys).cumcount(), "row": facts.index})


def unfairly_sampled(table: pd.DataFrame, as_of: int) -> Bools:
    """Mark the loans whose term had not ended, if the file lacks those of them that were still being paid.

    What is left of such a vintage is its early defaults and payoffs, and perhaps its late loans.
    """
    age = as_of - table.issued
    young = (age >= 0) & (age + 6 < table.term)
    fewest_current = 0.5 * (_LOWEST_MONTHLY_SURVIVAL ** age[young]).mean()
    lacks_them = young.sum() >= 30 and (table.standing[young] == CURRENT).mean() < fewest_current
    return np.asarray((age < table.term) & lacks_them)


def check_not_rebalanced(table: pd.DataFrame, name: str) -> None:
    """Refuse loans of which too many defaulted to be a fair sample.

    In the worst real vintage, Prosper's of 2007, the share was 0.74 of the rate times the years.
    """
    share, priced = (table.status == DEFAULTED).mean(), (table.rate * table.term / 12).mean()
    if len(table) >= 500 and (abs(share - 0.5) <= 0.005 or share > max(0.35, 0.8 * priced)):
        raise InputError(
            f"{name}: {share:.0%} of the loans defaulted, at an average interest rate of "
            f"{table.rate.mean():.1%}. They seem to have been rebalanced, or chosen by their outcome, which "
            "would make every probability of default too high. Give all the loans, or a random sample.",
            "rebalanced_history",
        )
