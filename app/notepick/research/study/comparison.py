"""The paper's models side by side, against the served `blend` and the platform's finest grade."""

import numpy as np
from scipy.stats import rankdata
from sklearn.metrics import roc_auc_score

from notepick.numeric import Bools, Floats
from notepick.research.report import Section, new_figure, percent_axis
from notepick.research.study.classifiers import Study
from notepick.research.study.grades import outcomes
from notepick.research.tables import Table

BEST_SHARE = 0.1


def auc_gain(risk: Floats, rival: Floats, defaulted: Bools) -> tuple[float, float]:
    """Subtract one AUC from another on the same loans. Returns the gain and DeLong's standard error."""
    gains = [_placements(risk, side) - _placements(rival, side) for side in (defaulted, ~defaulted)]
    return float(gains[0].mean()), float(np.sqrt(sum(side.var(ddof=1) / len(side) for side in gains)))


def _placements(risk: Floats, side: Bools) -> Floats:
    """For each loan of one class, the share of the other class that ranks below it."""
    return np.asarray((rankdata(risk)[side] - rankdata(risk[side])) / (~side).sum())


def models_section(study: Study) -> Section:
    held, loans = study.held, study.held.history.loans
    rival = "grade" if study.graded else "interest rate"
    risks = {"nb": study.naive_bayes(), "rf": study.forest(), "svm": study.svm(), "mlr": study.mlr}
    risks |= {"blend": study.blend, rival: loans.role("sub_grade") if study.graded else loans.annual_rate}
    figure, (left, right) = new_figure(2)
    shares, ranking, safest = np.linspace(0.05, 1, 39), [], []
    for name, risk in risks.items():
        gain, error = auc_gain(risk, risks[rival], held.defaulted)
        lead = None if name == rival else f"{gain:+.3f} ± {1.96 * error:.3f}"
        auc = roc_auc_score(held.defaulted, risk)
        ranking.append({"Ranked by": name, "AUC": auc, f"Lead over the {rival} (95% margin)": lead})
        order = np.argsort(risk, kind="stable")  # ties go by row order, which is random
        best = held.summary(order[: round(BEST_SHARE * len(order))])
        safest.append({"Ranked by": name, **best, **_nearest_grade(study, best["Precision"])})
        for axes, values in ((left, ~held.defaulted), (right, loans.annual_rate)):
            means = [values[order[: round(share * len(order))]].mean() for share in shares]
            axes.plot(shares, means, "--" if name == rival else "-", label=name)
    for axes, label in ((left, "precision"), (right, "interest rate")):
        percent_axis(axes.xaxis, "share of loans taken, safest first")
        percent_axis(axes.yaxis, label)
    left.legend(frameon=False, ncols=2)
    return Section(
        "The models compared",
        "The paper shows each model at the best precision that it reached. Here each takes its safest "
        f"{BEST_SHARE:.0%} of the held-out loans. A lead in AUC smaller than its margin may be chance. "
        "blend is the model that the service trains, which gives up some fit to these years to hold later.",
        [Table("Ranking", ranking, {"AUC": ".3f"}), Table("The safest loans (the paper's table 6)", safest)],
        [figure],
    )


def _nearest_grade(study: Study, precision: float) -> dict[str, object]:
    if not study.graded:
        return {}
    grades = outcomes(study.training, "sub_grade").groupby("Grade").mean()
    label = (1 - grades.defaulted - precision).abs().idxmin()
    defaulted, rate = grades.loc[label]
    return {"Nearest grade in training": label, "Its precision": 1 - defaulted, "Its interest": rate}
