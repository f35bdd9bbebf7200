"""`notepick evaluate`."""

from notepick.cli import options
from notepick.cli.models import print_sources
from notepick.cli.output import percent, print_json, print_table, progress_bars, say
from notepick.schemas.research import Evaluation, Interval, VersionResult


def evaluate(
    history: options.HistoryFiles,
    version: options.VersionName = None,
    model: options.Model = "blend",
    as_of: options.AsOf = None,
    platform: options.PlatformName = None,
    output_format: options.TableOrJson = "table",
) -> None:
    """Measure a version on newer loans, beside the active one and the platform's grade."""
    from notepick.services.research import evaluate_files

    with options.opened_service() as service, progress_bars() as progress:
        evaluation = evaluate_files(service, history, platform, as_of, version, model, progress)
    if output_format == "json":
        return print_json(evaluation)
    print_sources(evaluation.sources)
    for reason, loans in evaluation.left_out.items():
        say(f"{loans:,} loans left out: {reason}")
    say(
        f"Measured on {evaluation.loans:,} loans issued from {evaluation.issued_from} to "
        f"{evaluation.issued_through}, with {evaluation.defaults:,} defaults so far. Brackets hold 95% "
        "intervals."
    )
    say()
    columns = [_column(one, evaluation.grade_auc) for one in evaluation.versions]
    print_table(
        ["", *(f">{one.version}{' (active)' * one.active}" for one in evaluation.versions)],
        ([name, *(column[name] for column in columns)] for name in columns[0]),
    )
    say()
    _print_verdict(evaluation)


def _column(one: VersionResult, grade_auc: float | None) -> dict[str, str]:
    return {
        "trained through": one.trained_through,
        "AUC": f"{one.auc:.3f}",
        "grade's AUC": "-" if grade_auc is None else f"{grade_auc:.3f}",
        "AUC over grade's": _estimate(one.auc_over_grade, one.auc_over_grade_interval, "+.3f"),
        "log loss": f"{one.log_loss:.4f}",
        "predicted / actual defaults": _estimate(
            one.predicted_over_actual, one.predicted_over_actual_interval, ".2f"
        ),
        "share recommended": percent(one.share_recommended),
        "precision promised": percent(one.promised_precision),
        "precision found": percent(one.precision),
    }


def _print_verdict(evaluation: Evaluation) -> None:
    if gains := evaluation.comparison:
        say(f"Gain in AUC: {_estimate(gains.auc_gain, gains.auc_gain_interval, '+.3f')}")
        say(f"Gain in log loss: {_estimate(gains.log_loss_gain, gains.log_loss_gain_interval, '+.4f')}")
    for finding in evaluation.findings:
        say(finding)
    advice = {
        "promote": f"promote it, with `notepick models promote {evaluation.versions[0].version}`",
        "keep": "keep the active version",
        "retrain": "retrain, with `notepick train`",
        "undecided": "undecided, until there are loans that neither version learnt from",
    }
    say(f"Verdict: {advice[evaluation.verdict]}.")


def _estimate(value: float | None, interval: Interval | None, form: str) -> str:
    return "-" if interval is None else f"{value:{form}} ({interval[0]:{form}} to {interval[1]:{form}})"
