"""`notepick score`."""

from collections.abc import Iterable
from operator import itemgetter
from typing import Annotated

from typer import Context, Option

from notepick.cli import options
from notepick.cli.output import note, percent, print_csv, print_json, print_table, say
from notepick.schemas.score import Result, ScoreOptions, ScoreResponse


def score(
    context: Context,
    file: options.ListingsFile,
    model: options.Model = "blend",
    beta: options.Beta = None,
    precision: options.Precision = None,
    version: options.VersionName = None,
    platform: options.PlatformName = None,
    explain: Annotated[bool, Option("--explain", help="Add volatility and the reasons.")] = False,
    extrapolate: options.Extrapolate = False,
    output_format: options.Format = "table",
) -> None:
    """Score listings: default probability, return, and a recommendation.

    With neither --beta nor --precision, beta is 2. --format csv streams a file of any size.
    """
    from notepick.services.records import Caller, save_records
    from notepick.services.scoring import score_file, score_payload

    chosen = options.checked(ScoreOptions, context.params)
    with options.opened_service() as service:
        if output_format == "csv":
            return _stream_csv(score_file(service, file, chosen), explain)
        answer = score_payload(service, options.read_file(file, service), chosen, Caller())
        if answer.record:
            save_records(service.database, [answer.record])
    if output_format == "json":
        return print_json(answer.json)
    _print_scores(answer.response, explain)


def _stream_csv(responses: Iterable[ScoreResponse], explain: bool) -> None:
    columns = ["id", "default_probability", "recommend", "expected_return", "annual_rate", "term_months"]
    columns += ["grade", *(["volatility", "reasons"] if explain else []), "warnings", "error"]
    warned: set[str] = set()
    for index, response in enumerate(responses):
        if index == 0:
            print_csv([columns])
        print_csv(map(itemgetter(*columns), map(_csv_row, response.results)))
        for warning in response.warnings:
            if warning not in warned:
                warned.add(warning)
                note(f"Warning: {warning}")


def _csv_row(result: Result) -> dict[str, object]:
    warnings = " ".join(result.warnings or ())
    return vars(result) | {"reasons": _reasons(result), "warnings": warnings, "error": _error(result)}


def _print_scores(response: ScoreResponse, explain: bool) -> None:
    footnotes: dict[str, int] = {}  # most rows share their warnings, so each is printed once
    rows = []
    for result in response.results:
        remarks = [_error(result)] if result.error else result.warnings or []
        row = {
            "id": result.id,
            "grade": result.grade,
            "term": result.term_months,
            "rate": percent(result.annual_rate),
            "default": percent(result.default_probability),
            "return": percent(result.expected_return),
            "recommend": {True: "yes", False: "no", None: None}[result.recommend],
            "notes": ",".join(str(footnotes.setdefault(text, len(footnotes) + 1)) for text in remarks),
        }
        rows.append(row | {"volatility": percent(result.volatility)} if explain else row)
    print_table(rows)
    for result in response.results:
        if result.reasons:
            say(f"{result.id}: {_reasons(result)}")
    for text, number in footnotes.items():
        say(f"{number}. {text}")
    model, policy = response.model, response.policy
    picked = sum(result.recommend is True for result in response.results)
    total = len(response.results)
    say(f"{picked:,} of {total:,} listings recommended by {model.name}, version {model.version}.")
    say(f"Recommended below {percent(policy.threshold)} default probability (beta {policy.beta:.3g}).")
    if policy.precision is not None:
        passed, repaid = percent(policy.share_recommended), percent(policy.precision)
        say(f"Out of fold, {passed} of past loans passed, and {repaid} of those were repaid.")
    for warning in response.warnings:
        note(f"Warning: {warning}")


def _reasons(result: Result) -> str:
    return " ".join(reason.text for reason in result.reasons or ())


def _error(result: Result) -> str:
    return ": ".join(filter(None, (result.error.field, result.error.message))) if result.error else ""
