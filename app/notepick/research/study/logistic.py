"""The scoring paper's modified logistic regression: its β sweep, learning curve and PCA plane."""

from typing import NamedTuple

import numpy as np
from matplotlib.ticker import NullLocator
from scipy.ndimage import gaussian_filter
from sklearn.decomposition import PCA
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from notepick.numeric import Floats
from notepick.research.report import COLOURS, INK, Section, Table, new_figure
from notepick.research.study.groups import GROUP_HEADER, Group, group, in_percent, percent
from notepick.research.study.split import Split
from notepick.training.classifiers import classifier_inputs, fit_mlr

BETAS = (0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.3, 4.0)
_PLANE_BETAS = {1.0: "-", 2.0: "--", 3.3: ":"}
_FEWEST_OF_A_CLASS = 40


class Refit(NamedTuple):
    beta: float
    training_accuracy: float  # with the classes weighted equally, as in the paper's balanced file
    accuracy: float
    recommended: Group
    served: Group  # by a threshold on the calibrated probability, with no refit
    agreement: float


def sweep_beta(split: Split) -> list[Refit]:
    training, held, refits = split.training, split.held, []
    for beta in BETAS:
        model = fit_mlr(training.x, training.defaulted, beta=beta).estimator
        chosen = ~model.predict(held.x)
        served = split.risks["mlr"] < split.scorer.policy("mlr", beta).threshold
        refits.append(
            Refit(
                beta,
                balanced_accuracy_score(training.defaulted, model.predict(training.x)),
                float((chosen != held.defaulted).mean()),
                group(held, chosen),
                group(held, served),
                float((chosen == served).mean()),
            )
        )
    return refits


def beta_section(split: Split) -> Section:
    refits = sweep_beta(split)
    chosen = [refit.recommended for refit in refits]
    figure, (left, right) = new_figure(2)
    left.fill_between(BETAS, [one.low for one in chosen], [one.high for one in chosen], alpha=0.15, lw=0)
    for groups, style, label in ((chosen, "o-", "refitted"), ([r.served for r in refits], "x--", "served")):
        left.plot(BETAS, [one.precision for one in groups], style, label=label)
        right.plot(BETAS, [one.share for one in groups], style, label=label)
    for axes, label in ((left, "precision, with the refit's 95% interval"), (right, "share recommended")):
        axes.set_xlabel("β")
        in_percent(axes.yaxis, label)
    right.legend(frameon=False)
    header = ["β", "Balanced training accuracy", "Accuracy", "Precision (95% interval)", "Recall"]
    header += ["Share recommended", "Served share", "Same answer"]
    rows = [
        [
            f"{beta:g}",
            *map(percent, (training_accuracy, accuracy)),
            one.precision_cell,
            *map(percent, (one.recall, one.share, served.share, agreement)),
        ]
        for beta, training_accuracy, accuracy, one, served, agreement in refits
    ]
    return Section(
        "The penalty β",
        "mlr is refitted on balanced classes with each default weighted a further β. The service does not "
        "refit: it moves a threshold on the calibrated probability. The last column is the share of loans "
        "on which the two agree.",
        [Table("Effect of β (the paper's table 2)", header, rows)],
        [figure],
    )


def learning_section(split: Split) -> Section:
    sample, held = split.training.sample, split.held
    rarer = min(split.training.defaulted, ~split.training.defaulted, key=np.count_nonzero)
    sizes = np.geomspace(np.flatnonzero(rarer)[_FEWEST_OF_A_CLASS], len(sample), 7).round().astype(int)
    accuracies, aucs = np.empty((2, len(sizes), 2))
    for step, size in enumerate(sizes):
        first = sample.take(np.arange(size))
        view, x = classifier_inputs(first)
        model = fit_mlr(x, first.life.defaulted).estimator
        sides = (x, first.life.defaulted), (held.sample.seen_by(view), held.defaulted)
        for side, (seen, defaulted) in enumerate(sides):
            accuracies[step, side] = balanced_accuracy_score(defaulted, model.predict(seen))
            aucs[step, side] = roc_auc_score(defaulted, model.decision_function(seen))
    figure, panels = new_figure(2)
    for axes, values in zip(panels, (accuracies, aucs), strict=True):
        axes.plot(sizes, values, "o-", label=["training loans", "held-out loans"])
        axes.set(xscale="log", xlabel="training loans")
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.xaxis.set_minor_locator(NullLocator())
    in_percent(panels[0].yaxis, "balanced accuracy")
    panels[1].set_ylabel("AUC")
    panels[1].legend(frameon=False)
    return Section(
        "Learning curve",
        "mlr at β = 1, on more and more loans (the paper's figure 1). Where the two lines have met, more "
        f"loans will not help this model. With all {len(sample):,}, its balanced accuracy is "
        f"{accuracies[-1, 0]:.1%} on them and {accuracies[-1, 1]:.1%} on the held-out loans.",
        figures=[figure],
    )


def plane_section(split: Split) -> Section:
    training, held = split.training, split.held
    projection = make_pipeline(StandardScaler(), PCA(2, svd_solver="covariance_eigh")).fit(training.x)
    learnt, points = projection.transform(training.x), projection.transform(held.x)
    edges = [
        np.linspace(low - 1, high + 1, 81) for low, high in np.quantile(points, (0.001, 0.999), axis=0).T
    ]
    grid = np.meshgrid(*((edge[1:] + edge[:-1]) / 2 for edge in edges), indexing="ij")
    figure, (axes,) = new_figure(height_inches=5)
    for rows, colour, label in (
        (~held.defaulted, COLOURS[0], "repaid"),
        (held.defaulted, COLOURS[1], "defaulted"),
    ):
        density = gaussian_filter(np.histogramdd(points[rows], edges)[0], 3)
        axes.contour(*grid, density, _enclosing(density, (0.9, 0.6, 0.3)), colors=colour)
        axes.plot(*points[rows].mean(axis=0), "X-", color=colour, ms=10, label=f"{label}, and their centre")
    lines = []
    for beta, style in _PLANE_BETAS.items():
        model = fit_mlr(learnt, training.defaulted, beta=beta).estimator
        scores = np.tensordot(model.coef_[0], grid, 1) + model.intercept_[0]
        axes.contour(*grid, scores, [0], colors=INK, linestyles=style)
        axes.plot([], [], style, color=INK, label=f"boundary at β = {beta:g}")
        lines.append([f"{beta:g}", *group(held, ~model.predict(points)).cells])
    x, y = np.where(model.coef_[0] < 0, 0.9, 0.1)
    axes.text(x, y, "recommended\nside", transform=axes.transAxes, ha="center", va="center")
    first, second = projection[-1].explained_variance_ratio_
    axes.set_xlabel(f"first component ({first:.0%} of the variance)")
    axes.set_ylabel(f"second component ({second:.0%})")
    figure.legend(loc="outside right center", frameon=False)
    return Section(
        "The PCA plane",
        "The held-out loans on the training loans' first two principal components (the paper's figure 5). "
        "The rings enclose 30%, 60% and 90% of each class. mlr is fitted in this plane alone, and a larger "
        "β moves its boundary away from the defaults.",
        [Table("Loans on the safe side of each boundary", ["β", *GROUP_HEADER], lines)],
        [figure],
    )


def _enclosing(density: Floats, shares: tuple[float, ...]) -> Floats:
    """The heights above which these shares of the mass lie."""
    heights = np.sort(density, axis=None)[::-1]
    return np.interp(shares, np.cumsum(heights) / heights.sum(), heights)
