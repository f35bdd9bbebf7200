"""The scoring paper's modified logistic regression: its β sweep, learning curve and PCA plane."""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter
from sklearn.decomposition import PCA
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from notepick.numeric import Floats
from notepick.research.report import COLOURS, INK, Section, new_figure, percent_axis
from notepick.research.study.classifiers import Study, fit_mlr
from notepick.research.tables import Table

BETAS = (0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.3, 4.0)
_PLANE_BETAS = {1.0: "-", 2.0: "--", 3.3: ":"}
_FEWEST_OF_A_CLASS = 40


def sweep_beta(study: Study) -> pd.DataFrame:
    """Refit `mlr` at each β, and compare that with moving a threshold on the fit at β = 1."""
    training, held, rows = study.training, study.held, []
    for beta in BETAS:
        model = fit_mlr(training.x, training.defaulted, beta)
        refitted, by_threshold = ~model.predict(held.x), study.mlr < -np.log(beta)
        fit = balanced_accuracy_score(training.defaulted, model.predict(training.x))
        rows.append(
            {"β": beta, "Balanced training accuracy": fit}
            | held.summary(refitted, "Accuracy", "Precision", "95% interval", "Recall", "Share of loans")
            | {"Share by threshold": by_threshold.mean(), "Same answer": (refitted == by_threshold).mean()}
        )
    return pd.DataFrame(rows)


def beta_section(study: Study) -> Section:
    sweep = sweep_beta(study)
    figure, (left, right) = new_figure(2)
    left.plot(BETAS, sweep["Precision"], "o-")
    right.plot(BETAS, sweep["Share of loans"], "o-", label="refitted")
    right.plot(BETAS, sweep["Share by threshold"], "x--", label="by threshold")
    right.legend(frameon=False)
    for axes, label in ((left, "precision"), (right, "share recommended")):
        axes.set_xlabel("β")
        percent_axis(axes.yaxis, label)
    return Section(
        "The penalty β",
        "mlr is refitted on balanced classes with each default weighted a further β. The service does not "
        "refit: it moves a threshold on the probability. The last column is the share of loans on which "
        "the two methods agree.",
        [Table("Effect of β (the paper's table 2)", sweep, {"β": "g"})],
        [figure],
    )


def learning_section(study: Study) -> Section:
    x, y, held = study.training.x, study.training.defaulted, study.held
    rarer = min(y, ~y, key=np.count_nonzero)
    sizes = np.geomspace(np.flatnonzero(rarer)[_FEWEST_OF_A_CLASS], len(x), 7).round().astype(int)
    accuracies, aucs = np.empty((2, len(sizes), 2))
    for step, size in enumerate(sizes):
        model = fit_mlr(x[:size], y[:size])
        for side, (inputs, defaulted) in enumerate([(x[:size], y[:size]), (held.x, held.defaulted)]):
            accuracies[step, side] = balanced_accuracy_score(defaulted, model.predict(inputs))
            aucs[step, side] = roc_auc_score(defaulted, model.decision_function(inputs))
    figure, panels = new_figure(2)
    for axes, values in zip(panels, (accuracies, aucs), strict=True):
        axes.plot(sizes, values, "o-", label=["training loans", "held-out loans"])
        axes.set(xscale="log", xlabel="training loans", ylabel="AUC")
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.minorticks_off()
    percent_axis(panels[0].yaxis, "balanced accuracy")
    panels[1].legend(frameon=False)
    return Section(
        "Learning curve",
        "mlr at β = 1, on more and more loans (the paper's figure 1). Where the two lines have met, more "
        f"loans will not help this model. With all {len(x):,}, its balanced accuracy is "
        f"{accuracies[-1, 0]:.1%} on them and {accuracies[-1, 1]:.1%} on the held-out loans.",
        figures=[figure],
    )


def plane_section(study: Study) -> Section:
    training, held = study.training, study.held
    projection = make_pipeline(StandardScaler(), PCA(2, svd_solver="covariance_eigh")).fit(training.x)
    points = projection.transform(held.x)
    ranges = np.quantile(points, (0.001, 0.999), axis=0).T
    edges = [np.linspace(low - 1, high + 1, 81) for low, high in ranges]
    grid = np.meshgrid(*((edge[1:] + edge[:-1]) / 2 for edge in edges), indexing="ij")
    figure, (axes,) = new_figure(height_inches=5)
    for defaulted, label in enumerate(("repaid", "defaulted")):
        own, colour = points[held.defaulted == defaulted], COLOURS[defaulted]
        density = gaussian_filter(np.histogramdd(own, edges)[0], 3)
        axes.contour(*grid, density, _enclosing(density, (0.9, 0.6, 0.3)), colors=colour)
        axes.plot(*own.mean(axis=0), "X-", color=colour, ms=10, label=f"{label}, and their centre")
    rows = []
    for beta, style in _PLANE_BETAS.items():
        model = fit_mlr(projection.transform(training.x), training.defaulted, beta)
        scores = np.tensordot(model.coef_[0], grid, 1) + model.intercept_[0]
        axes.contour(*grid, scores, [0], colors=INK, linestyles=style)
        axes.plot([], [], style, color=INK, label=f"boundary at β = {beta:g}")
        rows.append({"β": f"{beta:g}", **held.summary(~model.predict(points))})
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
        [Table("Loans on the safe side of each boundary", rows)],
        [figure],
    )


def _enclosing(density: Floats, shares: tuple[float, ...]) -> Floats:
    """The heights above which these shares of the mass lie."""
    heights = np.sort(density, axis=None)[::-1]
    return np.interp(shares, np.cumsum(heights) / heights.sum(), heights)
