"""The five models side by side, and against the platform's finest grade."""

import numpy as np
from matplotlib.figure import Figure
from scipy.stats import rankdata
from sklearn.metrics import roc_auc_score

from notepick.numeric import Bools, Floats
from notepick.research.report import Section, Table, new_figure
from notepick.research.study.grades import grade_codes, grade_labels
from notepick.research.study.groups import GROUP_HEADER, group, in_percent, line_style, percent
from notepick.research.study.split import Part, Split, safest

BEST_SHARE = 0.1


def auc_gain(risk: Floats, rival: Floats, defaulted: Bools) -> tuple[float, float]:
    """One AUC less another on the same loans, and DeLong's standard error of that difference."""
    beaten = [_beaten(risk, side) - _beaten(rival, side) for side in (defaulted, ~defaulted)]
    return float(beaten[0].mean()), float(np.sqrt(sum(one.var(ddof=1) / len(one) for one in beaten)))


def _beaten(risk: Floats, side: Bools) -> Floats:
    """For each loan of one class, the share of the other class that ranks below it."""
    return np.asarray((rankdata(risk)[side] - rankdata(risk[side])) / (~side).sum())


def models_section(split: Split) -> Section:
    held = split.held
    rival_name = "grade" if split.graded else "interest rate"
    rival = grade_codes(held, "sub_grade") if split.graded else held.history.loans.annual_rate
    risks: dict[str, Floats] = {name: split.risks[name] for name in ("nb", "rf", "svm", "mlr", "blend")}
    risks[rival_name] = rival
    ranking = []
    for name, risk in risks.items():
        gain, error = auc_gain(risk, rival, held.defaulted)
        lead = "" if risk is rival else f"{gain:+.3f} ± {1.96 * error:.3f}"
        ranking.append([name, f"{roc_auc_score(held.defaulted, risk):.3f}", lead])
    header = ["Ranked by", "AUC", f"Lead over the {rival_name} (95% margin)"]
    return Section(
        "The models compared",
        "The paper shows each model at the best precision that it reached. Here each takes its safest "
        f"{BEST_SHARE:.0%} of the held-out loans. A lead in AUC smaller than its margin may be chance.",
        [Table("Ranking", header, ranking), _safest_table(split, risks)],
        [_plot(held, risks)],
    )


def _safest_table(split: Split, risks: dict[str, Floats]) -> Table:
    training = split.training
    codes, labels = grade_codes(training, "sub_grade"), grade_labels(training, "sub_grade")
    grades = {label: group(training, codes == code) for label, code in labels.items() if split.graded}
    header, rows = ["Ranked by", *GROUP_HEADER[1:]], []
    for name, risk in risks.items():
        one = group(split.held, safest(risk, BEST_SHARE))
        rows.append([name, *one.cells[1:]])
        if grades:
            label = min(grades, key=lambda label: abs(grades[label].precision - one.precision))
            rows[-1] += [label, percent(grades[label].precision), percent(grades[label].annual_rate)]
    header += ["Nearest grade in training", "Its precision", "Its interest"] if grades else []
    return Table(f"The safest {BEST_SHARE:.0%} (the paper's table 6)", header, rows)


def _plot(held: Part, risks: dict[str, Floats]) -> Figure:
    shares = np.linspace(0.05, 1, 39)
    figures = {"precision": ~held.defaulted, "interest rate": held.history.loans.annual_rate}
    figure, panels = new_figure(2)
    for axes, (label, values) in zip(panels, figures.items(), strict=True):
        for name, risk in risks.items():
            axes.plot(shares, [values[safest(risk, share)].mean() for share in shares], **line_style(name))
        in_percent(axes.xaxis, "share of loans taken, safest first")
        in_percent(axes.yaxis, label)
    panels[0].legend(frameon=False, ncols=2)
    return figure
