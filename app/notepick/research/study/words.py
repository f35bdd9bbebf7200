"""Borrowers' words: the scoring paper's TF-IDF ranks, and the portfolio paper's effects by month."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from notepick.bundle.parts import AGE_BANDS
from notepick.features.words import stem
from notepick.loans.history import Observed
from notepick.numeric import Bools, Floats, Ints
from notepick.research.report import GREY, Section, Table, new_figure
from notepick.research.study.groups import percent
from notepick.research.study.split import Split
from notepick.training.sample import Sample
from notepick.training.words import rank_differences, word_ranks

SCORING_PAPER_WORDS = ("steady", "university", "refinance")
PORTFOLIO_PAPER_WORDS = ("bill", "start")
_HALF_YEARS = tuple(range(0, 37, 6))
_NO_WORDS = "This history has too little text for this experiment."


def word_name(split: Split, word: int) -> str:
    field, text = split.scorer.bundle.encoding.words[word]
    return f"“{text}” in the {split.scorer.platform.layout.by_name[field].label}"


def telling_words(sample: Sample, count: int = 12) -> Ints:
    """The common words whose rank difference is furthest beyond chance."""
    borrowers = np.bincount(sample.features.words, minlength=sample.word_count)
    strength, words = np.abs(rank_differences(sample)) * np.sqrt(borrowers), np.flatnonzero(borrowers >= 200)
    return words[np.argsort(-strength[words], kind="stable")[:count]]


def ranks_section(split: Split) -> Section:
    heading, ranks = "Words by TF-IDF rank", word_ranks(split.training.sample)
    held = split.held

    def row(word: int) -> list[str]:
        used = _uses(held.sample, word)
        others = held.sample.written[:, held.sample.word_texts[word]] & ~used
        rates = (held.defaulted[rows].mean() if rows.any() else np.nan for rows in (used, others))
        defaulted, repaid = ranks.defaulted[word], ranks.repaid[word]
        counts = (f"{defaulted:,}", f"{repaid:,}", f"{repaid - defaulted:+,}", f"{used.sum():,}")
        return [word_name(split, word), *counts, *map(percent, rates)]

    header = ["Stem", "Rank among defaulted", "Rank among repaid", "Difference", "Held-out loans with it"]
    header += ["Default rate with it", "Without it"]
    lists = {
        "The common words whose ranks differ most": telling_words(split.training.sample).tolist(),
        "The words of the paper's table 5": _numbers(split, SCORING_PAPER_WORDS),
    }
    tables = [Table(caption, header, [*map(row, words)]) for caption, words in lists.items() if words]
    text = (
        "Words are cut to their Porter stems, so “busi” stands for business and “us” for use. They "
        "are ranked by TF-IDF among the defaulted and among the repaid training loans. Rank 1 is the "
        "highest, so a positive difference marks a word of defaulters. The default rates are of held-out "
        "borrowers who wrote that text, and show whether the difference lasts. Words that name religion, "
        "race, sex, age, family status or disability are never used."
    )
    return Section(heading, text if tables else _NO_WORDS, tables)


def hazard_ratios(life: Observed, used: Bools, strata: Ints, edges: Sequence[int]) -> Floats:
    """The monthly default rate of `used` loans over the others' [low, ratio, high; band of ages].

    Mantel and Haenszel's ratio within strata, with Greenland and Robins's 95% interval. NaN where
    either side has no default.
    """
    cells, size = 2 * strata + used, 2 * (strata.max() + 1)
    ratios = np.full((3, len(edges) - 1), np.nan)
    for band, (start, end) in enumerate(pairwise(edges)):
        events = life.defaulted & (life.months > start) & (life.months <= end)
        other, own = np.bincount(cells, events, size).reshape(-1, 2).T
        other_months, own_months = (
            np.bincount(cells, np.clip(life.months - start, 0, end - start), size).reshape(-1, 2).T
        )
        months = np.maximum(own_months + other_months, 1)
        top, bottom = (own * other_months / months).sum(), (other * own_months / months).sum()
        if top and bottom:
            variance = ((own + other) * own_months * other_months / months**2).sum() / (top * bottom)
            ratios[:, band] = top / bottom * np.exp(np.array([-1.96, 0, 1.96]) * np.sqrt(variance))
    return ratios


def months_section(split: Split) -> Section:
    heading, timing = "Word effects by month", split.scorer.bundle.timing
    words = timing.view.words.tolist()
    if not words:
        return Section(heading, _NO_WORDS)
    parts = split.training, split.held
    wrote = np.concatenate([part.sample.written[:, 0] for part in parts])
    life = Observed(
        *(np.concatenate(pair)[wrote] for pair in zip(*(p.sample.life for p in parts), strict=True))
    )
    rate = np.concatenate([part.history.loans.annual_rate for part in parts])[wrote]
    deciles = np.searchsorted(np.quantile(rate, np.arange(1, 10) / 10), rate)

    def measured(word: int, edges: Sequence[int]) -> Floats:
        used = np.concatenate([_uses(part.sample, word) for part in parts])[wrote]
        return hazard_ratios(life, used, deciles, edges)

    low, ratio, high = np.stack([measured(word, AGE_BANDS) for word in words], axis=1)
    order = np.argsort(-np.nan_to_num(np.log(ratio)).mean(axis=1), kind="stable")
    served = np.exp(timing.default.weights[len(timing.view.inputs) :])
    stems = [split.scorer.bundle.encoding.words[words[place]][1] for place in order]
    figure, (left, right) = new_figure(2, height_inches=1.2 + 0.24 * len(words))
    _heat_map(left, "Measured", stems, ratio[order], ((low > 1) | (high < 1))[order])
    _heat_map(right, "In the served hazard", stems, served[order], np.zeros(ratio.shape, dtype=bool))
    named = {
        word_name(split, word): measured(word, _HALF_YEARS) for word in _numbers(split, PORTFOLIO_PAPER_WORDS)
    }
    return Section(
        heading,
        "The portfolio paper gives each of the top twenty TF-IDF stems a weight in each month. A month has "
        "too few defaults, so months are grouped here. Each figure multiplies the monthly default rate of "
        "borrowers who used the stem, against other writers in the same decile of interest rate. Nothing is "
        f"chosen by outcome, so all {wrote.sum():,} writers count. Bold figures have a 95% interval that "
        "leaves out 1, as one in twenty would by chance.\n\n"
        "The served hazard is fitted on the training loans beside every other feature, and shrunk towards 1. "
        "blend also has a weight for every word that does not change with the loan's age.",
        figures=[figure, _half_years(named)] if named else [figure],
    )


def _heat_map(axes: Axes, title: str, stems: list[str], ratios: Floats, bold: Bools) -> None:
    axes.pcolormesh(np.ma.masked_invalid(ratios), cmap="RdBu_r", norm=LogNorm(1 / 3, 3))
    for (row, band), ratio in np.ndenumerate(ratios):
        axes.text(
            band + 0.5,
            row + 0.55,
            "–" if np.isnan(ratio) else f"{ratio:.2f}",
            ha="center",
            va="center",
            size=9,
            color="white" if abs(np.log(ratio)) > 0.7 else "black",
            weight="bold" if bold[row, band] else "normal",
        )
    bands = [*_band_names(AGE_BANDS[:-1]), f"{AGE_BANDS[-2] + 1} on"]
    axes.set_xticks(np.arange(len(bands)) + 0.5, bands)
    axes.set_yticks(np.arange(len(stems)) + 0.5, stems)
    axes.set(title=title, xlabel="months since issue")
    axes.invert_yaxis()
    axes.grid(visible=False)


def _half_years(words: dict[str, Floats]) -> Figure:
    figure, panels = new_figure(len(words), height_inches=3.2)
    for axes, (name, (low, ratio, high)) in zip(panels, words.items(), strict=True):
        axes.axhline(1, color=GREY)
        axes.errorbar(_band_names(_HALF_YEARS), ratio, [ratio - low, high - ratio], fmt="o-", capsize=3)
        axes.set(title=name, xlabel="months since issue", yscale="log", ylim=(0.25, 4))
        axes.set_yticks([0.25, 0.5, 1, 2, 4], ["×0.25", "×0.5", "×1", "×2", "×4"])
        axes.yaxis.set_minor_locator(NullLocator())
    panels[0].set_ylabel("default rate, with 95% interval")
    return figure


def _band_names(edges: Sequence[int]) -> list[str]:
    return [f"{start + 1}–{end}" for start, end in pairwise(edges)]


def _uses(sample: Sample, word: int) -> Bools:
    return np.asarray(sample.tfidf[:, [word]].toarray()[:, 0] > 0)


def _numbers(split: Split, words: Sequence[str]) -> list[int]:
    """Those of `words` that the first text's vocabulary has."""
    known = next(iter(split.scorer.bundle.encoding.vocabulary.values()), [])
    return [known.index(stem(word)) for word in words if stem(word) in known]
