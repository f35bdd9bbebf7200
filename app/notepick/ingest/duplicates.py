"""Loans that a history holds more than once, within a file or across files."""

from collections.abc import Sequence

import numpy as np

from notepick.numeric import Bools, Floats, Ints


def repeated(ids: Sequence[str | None], facts: Floats, files: Ints, merit: Ints) -> Bools:
    """All but the copy of most `merit` of each loan; among equals the first is kept.

    An id settles it. Without one, a loan is known by its listing `facts` [loan, fact], and only across
    files: two rows of one file with the same facts are two loans.
    """
    has_id = np.array([id_ is not None for id_ in ids], dtype=bool)
    dropped = np.zeros(len(ids), dtype=bool)
    best_first = np.argsort(-merit, kind="stable")
    rows = best_first[has_id[best_first]]
    dropped[rows] = _occurrence(np.fromiter(map(hash, ids), np.int64, len(ids))[rows]) > 0
    if has_id.all():
        return dropped
    names = np.unique(files).tolist()
    for later, file in enumerate(names):
        for other in names[:later]:
            one, two = (np.flatnonzero((files == name) & ~dropped) for name in (other, file))
            if has_id[one].all() and has_id[two].all():
                continue
            first, second = _pairs(one, two, facts)
            unnamed = ~(has_id[first] & has_id[second])
            dropped[np.where(merit[second] > merit[first], first, second)[unnamed]] = True
    return dropped


def _pairs(one: Ints, two: Ints, facts: Floats) -> tuple[Ints, Ints]:
    """Rows of two files that agree, one to one, on every fact that both files have."""
    shared = ~np.isnan(facts[one]).all(axis=0) & ~np.isnan(facts[two]).all(axis=0)
    if shared.sum() < 6:  # issue month, amount, term and rate fit many loans
        return one[:0], two[:0]
    keys = []
    for rows in (one, two):
        key: Ints = np.zeros(len(rows), dtype=np.uint64)
        for fact in np.flatnonzero(shared):
            key = _mix(key, np.rint(np.nan_to_num(facts[rows, fact], nan=-1) * 100).astype(np.int64))
        keys.append(_mix(key, _occurrence(key)))
    _, in_one, in_two = np.intersect1d(keys[0], keys[1], assume_unique=True, return_indices=True)
    return one[in_one], two[in_two]


def _mix(key: Ints, more: Ints) -> Ints:
    mixed = (key + more.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
    return mixed ^ (mixed >> np.uint64(29))


def _occurrence(keys: Ints) -> Ints:
    """How many equal keys come before each."""
    counts = np.zeros(len(keys), dtype=np.int64)
    ordered = np.sort(keys)
    shared = np.flatnonzero(np.isin(keys, ordered[1:][ordered[1:] == ordered[:-1]]))  # as a rule, few
    order = shared[np.argsort(keys[shared], kind="stable")]
    counts[order] = np.arange(len(order)) - np.searchsorted(keys[order], keys[order])
    return counts
