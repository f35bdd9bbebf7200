"""How the support vector machine and the forest are tuned."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC

from notepick.numeric import Bools, Floats, Ints
from notepick.research.report import COLOURS, Section, Table, new_figure
from notepick.research.study.groups import group, in_percent, percent
from notepick.research.study.split import Split, safest
from notepick.scoring.predictors import predict
from notepick.training.classifiers import fit_svm, forest_errors

# An exact SVM's time grows with the square of its loans or faster.
SEARCH_LOANS, FITTED_LOANS = 1200, 3000
WEIGHTS = (1.0, 1.5, 2.0)

GRIDS = {  # log₂ C and log₂ γ. The Gaussian kernel's are the paper's.
    "rbf": (np.arange(-5, 16, 2), np.arange(-15, 4, 2)),
    "linear": (np.arange(-9, 0, 2), np.array([0])),
    "poly": (np.arange(-5, 4, 2), np.arange(-9, -4, 2)),
    "sigmoid": (np.arange(-3, 6, 2), np.arange(-9, -4, 2)),
}
_KERNEL_NAMES = {"rbf": "Gaussian", "linear": "Linear", "poly": "Cubic", "sigmoid": "Sigmoid"}
_OFFSETS = {"poly": 1.0, "sigmoid": 0.0}  # without one, a cubic kernel has no linear terms


def balanced_rows(defaulted: Bools, most: int) -> Ints:
    """The first rows of each class, as many of one as of the other."""
    classes = np.flatnonzero(defaulted), np.flatnonzero(~defaulted)
    each = min(most // 2, *map(len, classes))
    return np.sort(np.concatenate([rows[:each] for rows in classes]))


def grid_accuracies(x: Floats, y: Bools, kernel: str) -> Floats:
    """Three-fold accuracy [γ, C]."""
    folds, (log_cs, log_gammas) = list(StratifiedKFold(3).split(x, y)), GRIDS[kernel]
    right = np.zeros((len(log_gammas), len(log_cs)))
    for row, log_gamma in enumerate(log_gammas.tolist()):
        matrix = _kernel(x, x, kernel, log_gamma)
        for fit, held in folds:
            within, across = matrix[np.ix_(fit, fit)], matrix[np.ix_(held, fit)]
            for column, log_c in enumerate(log_cs.tolist()):
                right[row, column] += (_svc(log_c).fit(within, y[fit]).predict(across) == y[held]).sum()
    return right / len(y)


def exact_scores(
    x: Floats, y: Bools, held_x: Floats, kernel: str, log_c: int, log_gamma: int, weight: float = 1.0
) -> Floats:
    """Above 0 is a default. `weight` multiplies C for the defaults."""
    model = _svc(log_c, weight).fit(_kernel(x, x, kernel, log_gamma), y)
    blocks = np.array_split(held_x, len(held_x) // 1000 + 1)
    sums = [_kernel(block, x[model.support_], kernel, log_gamma) @ model.dual_coef_[0] for block in blocks]
    return np.asarray(np.concatenate(sums) + model.intercept_[0])


def _svc(log_c: int, weight: float = 1.0) -> Any:
    return SVC(C=2.0**log_c, kernel="precomputed", class_weight={False: 1.0, True: weight})


def _kernel(a: Floats, b: Floats, kernel: str, log_gamma: int) -> Floats:
    settings = {"gamma": 2.0**log_gamma, "coef0": _OFFSETS.get(kernel), "degree": 3}
    return np.asarray(
        pairwise_kernels(a.astype(float), b.astype(float), kernel, filter_params=True, **settings)
    )


def svm_section(split: Split) -> Section:
    training, held = split.training, split.held
    small, rows = (balanced_rows(training.defaulted, most) for most in (SEARCH_LOANS, FITTED_LOANS))
    x, y = training.x[rows], training.defaulted[rows]
    accuracies = {name: grid_accuracies(training.x[small], training.defaulted[small], name) for name in GRIDS}
    best = {name: _best(name, accuracies[name]) for name in GRIDS}
    scores = {name: exact_scores(x, y, held.x, name, *best[name]) for name in GRIDS}

    def auc(risk: Floats) -> str:
        return f"{roc_auc_score(held.defaulted, risk):.3f}"

    kernels = [
        [
            _KERNEL_NAMES[name],
            str(log_c),
            "–" if name == "linear" else str(log_gamma),
            percent(accuracies[name].max()),
            auc(scores[name]),
        ]
        for name, (log_c, log_gamma) in best.items()
    ]
    weights = []
    for weight in WEIGHTS:
        chosen = exact_scores(x, y, held.x, "rbf", *best["rbf"], weight) <= 0
        one, accuracy = group(held, chosen), float((chosen != held.defaulted).mean())
        weights.append(
            [f"{weight:g}", percent(accuracy), one.precision_cell, percent(one.recall), percent(one.share)]
        )
    versions = {
        f"Exact, on {len(rows):,} loans": scores["rbf"],
        "Approximate, on the same loans": predict(fit_svm(x, y, split.seed).predictor, held.x),
        f"Approximate, on all {len(training):,}, as served": split.risks["svm"],
    }
    served = [
        [
            name,
            auc(risk),
            group(held, safest(risk, 0.1)).precision_cell,
            f"{spearmanr(risk, scores['rbf'])[0]:.2f}",
        ]
        for name, risk in versions.items()
    ]
    return Section(
        "The support vector machine",
        "LIBSVM's exact machine, on equal numbers of repaid and defaulted training loans. C and γ are "
        f"chosen by three-fold accuracy on {len(small):,}, and it is then fitted on {len(rows):,}. One "
        f"accuracy in the contour (the paper's figure 3) has a standard error of about "
        f"{50 / len(small) ** 0.5:.1f} points, so the ridge matters more than its peak.\n\n"
        "The service approximates the Gaussian kernel with cluster centres, so that it can learn from every "
        "loan and stores none.",
        [
            Table("Kernels", ["Kernel", "log₂ C", "log₂ γ", "Three-fold accuracy", "Held-out AUC"], kernels),
            Table(
                "Class weights, with the Gaussian kernel (the paper's table 3)",
                [
                    "Weight of a default",
                    "Accuracy",
                    "Precision (95% interval)",
                    "Recall",
                    "Share recommended",
                ],
                weights,
            ),
            Table(
                "The exact machine and its approximation",
                [
                    "Machine",
                    "Held-out AUC",
                    "Precision of the safest tenth",
                    "Rank correlation with the exact",
                ],
                served,
            ),
        ],
        [_contour(accuracies["rbf"])],
    )


def _best(kernel: str, accuracies: Floats) -> tuple[int, int]:
    row, column = np.unravel_index(accuracies.argmax(), accuracies.shape)
    return int(GRIDS[kernel][0][column]), int(GRIDS[kernel][1][row])


def _contour(accuracies: Floats) -> Figure:
    figure, (axes,) = new_figure(height_inches=4.2)
    log_cs, log_gammas = GRIDS["rbf"]
    filled = axes.contourf(log_cs, log_gammas, accuracies, levels=8, cmap="Blues")
    in_percent(figure.colorbar(filled).ax.yaxis, "three-fold accuracy; chance is 50%")
    axes.plot(*_best("rbf", accuracies), "*", color=COLOURS[1], markersize=16, clip_on=False, label="chosen")
    axes.set(xlabel="log₂ C", ylabel="log₂ γ", xticks=log_cs, yticks=log_gammas)
    axes.legend(loc="upper right")
    return figure


def forest_section(split: Split) -> Section:
    errors = forest_errors(split.training.x, split.training.defaulted, split.seed)
    rows = [
        [str(depth), f"{share:.0%}", f"{error:.5f}", "yes" if error == min(errors.values()) else ""]
        for (depth, share), error in errors.items()
    ]
    header = ["Depth", "Inputs tried at a split", "Out-of-bag Brier score", "Chosen"]
    return Section(
        "The random forest",
        "The search that training runs. Each loan is scored by the trees that did not see it. The error is "
        "the mean squared error of the probability, since counting wrong votes cannot tell forests apart "
        "when nearly every loan is likelier to be repaid.",
        [Table("Out-of-bag error (the paper's table 4)", header, rows)],
    )
