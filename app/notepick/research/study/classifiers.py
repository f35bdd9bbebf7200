"""The scoring paper's four classifiers, unconstrained, and how two are tuned. True is a default."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import CategoricalNB
from sklearn.svm import SVC

from notepick.numeric import Bools, Floats
from notepick.research.report import COLOURS, Section, new_figure, percent_axis
from notepick.research.study.data import Sample
from notepick.research.tables import Table

# An exact SVM's time grows with the square of its loans or faster.
SVM_SEARCH_LOANS, SVM_LOANS = 1200, 3000
FOREST_SEARCH_LOANS = 8000

GRIDS = {  # log₂ C and log₂ γ. The Gaussian kernel's are the paper's.
    "rbf": (range(-5, 16, 2), range(-15, 4, 2)),
    "linear": (range(-9, 0, 2), range(1)),
    "poly": (range(-5, 4, 2), range(-9, -4, 2)),
    "sigmoid": (range(-3, 6, 2), range(-9, -4, 2)),
}
_KERNEL_NAMES = {"rbf": "Gaussian", "linear": "Linear", "poly": "Cubic", "sigmoid": "Sigmoid"}


@dataclass(frozen=True)
class Study:
    """The two samples, and the models fitted on the first. Every score is of the held-out loans."""

    training: Sample
    held: Sample
    blend: Floats  # the default probabilities of the model that the service would train
    seed: int

    @property
    def graded(self) -> bool:
        return not np.isnan(self.training.history.loans.role("sub_grade")).any()

    @cached_property
    def mlr(self) -> Floats:
        """Log-odds of default on balanced classes."""
        return np.asarray(fit_mlr(self.training.x, self.training.defaulted).decision_function(self.held.x))

    @cached_property
    def svm_grids(self) -> dict[str, pd.Series]:
        x, y = balanced(self.training, SVM_SEARCH_LOANS)
        return {kernel: grid_accuracies(x, y, kernel) for kernel in GRIDS}

    @cached_property
    def forest_errors(self) -> pd.Series:
        """The out-of-bag Brier score by depth and share of inputs tried at a split."""
        x, y = self.training.x[:FOREST_SEARCH_LOANS], self.training.defaulted[:FOREST_SEARCH_LOANS]
        errors = {}
        for settings in product((6, 12), (0.1, 0.2)):
            forest = _forest(len(x), 40, *settings, self.seed).set_params(oob_score=True).fit(x, y)
            errors[settings] = brier_score_loss(y, forest.oob_decision_function_[:, 1])
        return pd.Series(errors).rename_axis(["Depth", "Inputs tried at a split"])

    def svm(self, kernel: str = "rbf", weight: float = 1.0) -> Floats:
        """Score with LIBSVM's exact machine; above 0 is a default. `weight` multiplies C for the defaults."""
        log_gamma, log_c = self.svm_grids[kernel].idxmax()
        model = SVC(C=2.0**log_c, kernel=kernel, class_weight={True: weight}, **_kernel(kernel, log_gamma))
        return np.asarray(model.fit(*balanced(self.training, SVM_LOANS)).decision_function(self.held.x))

    def forest(self) -> Floats:
        depth, share = self.forest_errors.idxmin()
        model = _forest(len(self.training.x), 150, depth, share, self.seed)
        return np.asarray(
            model.fit(self.training.x, self.training.defaulted).predict_proba(self.held.x)[:, 1]
        )

    def naive_bayes(self) -> Floats:
        """Score on each input's quintile."""
        edges = np.quantile(self.training.x, (0.2, 0.4, 0.6, 0.8), axis=0, method="lower").T
        x, held_x = ((sample.x[:, :, None] > edges).sum(axis=2) for sample in (self.training, self.held))
        model = CategoricalNB(min_categories=5).fit(x, self.training.defaulted)
        return np.asarray(model.predict_proba(held_x)[:, 1])


def fit_mlr(x: Floats, y: Bools, beta: float = 1.0) -> LogisticRegression:
    """Fit by Newton-Raphson on balanced classes, with each default weighted a further β.

    The paper has no penalty. This one is only large enough to give collinear inputs a unique answer.
    """
    weights = {False: 0.5 / (1 - y.mean()), True: beta * 0.5 / y.mean()}
    model = LogisticRegression(solver="newton-cholesky", C=100.0, class_weight=weights, tol=1e-8)
    return model.fit(x.astype(np.float64), y)


def balanced(sample: Sample, most: int) -> tuple[Floats, Bools]:
    """Take the first loans of each class, as many of one as of the other."""
    classes = np.flatnonzero(sample.defaulted), np.flatnonzero(~sample.defaulted)
    each = min(most // 2, *map(len, classes))
    rows = np.sort(np.concatenate([rows[:each] for rows in classes]))
    return sample.x[rows].astype(np.float64), sample.defaulted[rows]


def grid_accuracies(x: Floats, y: Bools, kernel: str) -> pd.Series:
    """Cross-validate an SVM's accuracy in three folds, by log₂ γ and log₂ C."""
    accuracies = {}
    for log_gamma in GRIDS[kernel][1]:
        matrix = pairwise_kernels(x, metric=kernel, filter_params=True, **_kernel(kernel, log_gamma))
        for log_c in GRIDS[kernel][0]:
            model = SVC(C=2.0**log_c, kernel="precomputed")
            accuracies[log_gamma, log_c] = cross_val_score(model, matrix, y, cv=3).mean()
    return pd.Series(accuracies)


def _kernel(kernel: str, log_gamma: int) -> dict[str, float]:
    # Without an offset, a cubic kernel has no linear terms.
    return {"gamma": 2.0**log_gamma, "coef0": float(kernel == "poly"), "degree": 3}


def _forest(loans: int, trees: int, depth: int, share: float, seed: int) -> RandomForestClassifier:
    leaf = max(20, loans // 1500)
    return RandomForestClassifier(
        trees, max_depth=depth, max_features=share, min_samples_leaf=leaf, max_samples=0.5, random_state=seed
    )


def svm_section(study: Study) -> Section:
    kernels = [
        {
            "Kernel": _KERNEL_NAMES[kernel],
            "log₂ C": grid.idxmax()[1],
            "log₂ γ": "-" if kernel == "linear" else grid.idxmax()[0],
            "Three-fold accuracy": grid.max(),
            "Held-out AUC": roc_auc_score(study.held.defaulted, study.svm(kernel)),
        }
        for kernel, grid in study.svm_grids.items()
    ]
    figures = ("Accuracy", "Precision", "95% interval", "Recall", "Share of loans")
    weights = [
        {"Weight of a default": f"{weight:g}", **study.held.summary(study.svm(weight=weight) <= 0, *figures)}
        for weight in (1.0, 1.5, 2.0)
    ]
    grid, (log_cs, log_gammas) = study.svm_grids["rbf"], GRIDS["rbf"]
    figure, (axes,) = new_figure(height_inches=4.2)
    filled = axes.contourf(log_cs, log_gammas, grid.unstack(), levels=8, cmap="Blues")
    percent_axis(figure.colorbar(filled).ax.yaxis, "three-fold accuracy; chance is 50%")
    axes.plot(*grid.idxmax()[::-1], "*", color=COLOURS[1], markersize=16, clip_on=False)
    axes.set(xlabel="log₂ C", ylabel="log₂ γ", xticks=log_cs, yticks=log_gammas)
    searched, fitted = (len(balanced(study.training, most)[1]) for most in (SVM_SEARCH_LOANS, SVM_LOANS))
    return Section(
        "The support vector machine",
        "LIBSVM's exact machine, on equal numbers of repaid and defaulted training loans. C and γ are "
        f"chosen by three-fold accuracy on {searched:,}, and it is then fitted on {fitted:,}. One "
        "accuracy in the contour (the paper's figure 3) has a standard error of about "
        f"{50 / searched**0.5:.1f} points, so the ridge matters more than the starred peak.",
        [
            Table("Kernels", kernels, {"Held-out AUC": ".3f"}),
            Table("Class weights, with the Gaussian kernel (the paper's table 3)", weights),
        ],
        [figure],
    )


def forest_section(study: Study) -> Section:
    errors = study.forest_errors.reset_index(name="Brier score")
    return Section(
        "The random forest",
        "Each loan is scored by the trees that did not see it, and the forest with the lowest error is kept. "
        "The error is the mean squared error of the probability, since counting wrong votes cannot tell "
        "forests apart when nearly every loan is likelier to be repaid.",
        [Table("Out-of-bag error (the paper's table 4)", errors, {"Brier score": ".5f"})],
    )
