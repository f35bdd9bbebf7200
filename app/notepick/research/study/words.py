"""Borrowers' words: the scoring paper's TF-IDF ranks, and the portfolio paper's effects by month."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from scipy import sparse

from notepick.features.words import stem
from notepick.loans.history import History, Observed
from notepick.numeric import Bools, Floats, Ints
from notepick.research.report import GREY, Section, new_figure
from notepick.research.study.classifiers import Study
from notepick.research.study.data import word_ranks
from notepick.research.tables import Table

SCORING_PAPER_WORDS = ("steady", "university", "refinance")
PORTFOLIO_PAPER_WORDS = ("bill", "start")
_AGE_BANDS = (0, 6, 12, 24, 60)
_HALF_YEARS = tuple(range(0, 37, 6))
_NO_WORDS = "This history has too little text for this experiment."


def ranks_section(study: Study) -> Section:
    heading, held = "Words by TF-IDF rank", study.held
    if not held.words:
        return Section(heading, _NO_WORDS)
    ranks = word_ranks(study.training.tfidf, study.training.defaulted).set_axis(held.words)
    used, wrote = (held.tfidf > 0).astype(int), held.tfidf.sum(axis=1) > 0
    loans, defaults = pd.Series(used.sum(axis=0), held.words), held.defaulted @ used
    words = pd.DataFrame(
        {
            "Rank among defaulted": ranks.defaulted,
            "Rank among repaid": ranks.repaid,
            "Difference": ranks.repaid - ranks.defaulted,
            "Held-out loans with it": loans,
            "Default rate with it": defaults / loans,
            "Without it": (held.defaulted[wrote].sum() - defaults) / (wrote.sum() - loans),
        }
    ).rename_axis("Stem")
    strength = (ranks.score.abs() * np.sqrt(ranks.borrowers))[ranks.borrowers >= 200]
    lists = {
        "The common words whose ranks differ most": words.loc[strength.nlargest(12).index],
        "The words of the paper's table 5": words[words.index.isin(map(stem, SCORING_PAPER_WORDS))],
    }
    return Section(
        heading,
        "Words are cut to their Porter stems, so “busi” stands for business and “us” for use. They "
        "are ranked by TF-IDF among the defaulted and among the repaid training loans. Rank 1 is the "
        "highest, so a positive difference marks a word of defaulters. The default rates are of held-out "
        "borrowers who wrote that text, and show whether the difference lasts. Words that name religion, "
        "race, sex, age, family status or disability are never used.",
        [Table(caption, frame.reset_index()) for caption, frame in lists.items() if len(frame)],
    )


def hazard_ratios(observed: Observed, used: Bools, strata: Ints, edges: Sequence[int]) -> Floats:
    """Divide the monthly default rate of `used` loans by the others' [low, ratio, high; band of ages].

    Mantel and Haenszel's ratio within strata, with Greenland and Robins's 95% interval. NaN where
    either side has no default.
    """
    cells, size = 2 * strata + used, 2 * (strata.max() + 1)
    ratios = np.full((3, len(edges) - 1), np.nan)
    for band, (start, end) in enumerate(pairwise(edges)):
        events = observed.defaulted & (observed.months > start) & (observed.months <= end)
        other, own = np.bincount(cells, events, size).reshape(-1, 2).T
        other_months, own_months = (
            np.bincount(cells, np.clip(observed.months - start, 0, end - start), size).reshape(-1, 2).T
        )
        months = np.maximum(own_months + other_months, 1)
        top, bottom = (own * other_months / months).sum(), (other * own_months / months).sum()
        if top and bottom:
            variance = ((own + other) * own_months * other_months / months**2).sum() / (top * bottom)
            ratios[:, band] = top / bottom * np.exp(np.array([-1.96, 0, 1.96]) * np.sqrt(variance))
    return ratios


def months_section(study: Study) -> Section:
    heading, words = "Word effects by month", study.held.words
    if not words:
        return Section(heading, _NO_WORDS)
    histories = study.training.history, study.held.history
    tfidf = sparse.vstack([study.training.tfidf, study.held.tfidf])
    wrote = tfidf.sum(axis=1) > 0
    pairs = zip(*map(History.observed, histories), strict=True)
    observed = Observed._make(np.concatenate(pair)[wrote] for pair in pairs)
    rate = np.concatenate([history.loans.annual_rate for history in histories])[wrote]
    deciles = np.searchsorted(np.quantile(rate, np.arange(1, 10) / 10), rate)

    def measured(word: str, edges: Sequence[int]) -> Floats:
        return hazard_ratios(observed, tfidf[:, words.index(word)].toarray()[wrote] > 0, deciles, edges)

    top = pd.Series(tfidf.sum(axis=0), words).nlargest(20).index
    named = {word: measured(word, _HALF_YEARS) for word in PORTFOLIO_PAPER_WORDS if word in words}
    heat_map = _heat_map({word: measured(word, _AGE_BANDS) for word in top})
    return Section(
        heading,
        "The portfolio paper gives each of the top twenty TF-IDF stems a weight in each month. A month has "
        "too few defaults, so months are grouped here. Each figure multiplies the monthly default rate of "
        "borrowers who used the stem, against other writers in the same decile of interest rate. Nothing is "
        f"chosen by outcome, so all {wrote.sum():,} writers count. Bold figures have a 95% interval that "
        "leaves out 1, as one in twenty would by chance.",
        figures=[heat_map, _half_years(named)] if named else [heat_map],
    )


def _heat_map(ratios: dict[str, Floats]) -> Figure:
    words = sorted(ratios, key=lambda word: -np.nansum(np.log(ratios[word][1])))
    low, middle, high = np.stack([ratios[word] for word in words], axis=1)
    figure, (axes,) = new_figure(height_inches=1.2 + 0.24 * len(words))
    axes.pcolormesh(*map(range, middle.shape[::-1]), middle, cmap="RdBu_r", norm=LogNorm(1 / 5, 5))
    axes.invert_yaxis()
    for (row, band), ratio in np.ndenumerate(middle):
        weight = "bold" if low[row, band] > 1 or high[row, band] < 1 else "normal"
        text = "-" if np.isnan(ratio) else f"{ratio:.2f}"
        axes.text(band, row, text, ha="center", va="center", weight=weight)
    axes.set_xticks(range(middle.shape[1]), _band_names(_AGE_BANDS))
    axes.set_yticks(range(len(words)), words)
    axes.set_xlabel("months since issue")
    axes.grid(visible=False)
    return figure


def _half_years(words: dict[str, Floats]) -> Figure:
    figure, panels = new_figure(len(words), height_inches=3.2)
    for axes, (name, (low, ratio, high)) in zip(panels, words.items(), strict=True):
        axes.axhline(1, color=GREY)
        axes.errorbar(_band_names(_HALF_YEARS), ratio, [ratio - low, high - ratio], fmt="o-", capsize=3)
        axes.set(title=name, xlabel="months since issue", yscale="log", ylim=(0.25, 4))
        axes.set_yticks([0.25, 0.5, 1, 2, 4], ["×0.25", "×0.5", "×1", "×2", "×4"])
        axes.minorticks_off()
    panels[0].set_ylabel("default rate, with 95% interval")
    return figure


def _band_names(edges: Sequence[int]) -> list[str]:
    return [f"{start + 1}–{end}" for start, end in pairwise(edges)]
