"""`notepick score`."""

from collections.abc import Iterable
from typing import Annotated

from typer import Option

from notepick.cli import options
from notepick.cli.output import note, percent, print_csv, print_json, print_table, say
from notepick.schemas.score import Result, ScoreOptions, ScoreResponse

_COLUMNS = (
    "id",
    "default_probability",
    "recommend",
    "expected_return",
    "annual_rate",
    "term_months",
    "grade",
)


def score(
    file: options.ListingsFile,
    model: options.Model = "blend",
    beta: options.Beta = None,
    precision: options.Precision = None,
    version: options.VersionName = None,
    platform: options.PlatformName = None,
    explain: Annotated[
        bool, Option("--explain", help="Add volatility and the reasons for the risk.")
    ] = False,
    extrapolate: options.Extrapolate = False,
    output_format: options.Format = "table",
) -> None:
    """Score listings: default probability, return, and a recommendation.

    With neither --beta nor --precision, beta is 2. --format csv streams a file of any size.
    """
    from notepick.services.records import Caller, new_request_id, save_records
    from notepick.services.scoring import score_file, score_payload

    chosen = options.checked(
        ScoreOptions,
        model=model,
        beta=beta,
        precision=precision,
        version=version,
        platform=platform,
        explain=explain,
        extrapolate=extrapolate,
    )
    with options.opened_service() as service:
        if output_format == "csv":
            return _stream_csv(score_file(service, file, chosen), explain)
        answer = score_payload(service, options.read_file(file, service), chosen, Caller(new_request_id()))
        if answer.record:
            save_records(service.database, [answer.record])
    if output_format == "json":
        print_json(answer.json)
    else:
        _print_scores(answer.response, explain)


def _stream_csv(responses: Iterable[ScoreResponse], explain: bool) -> None:
    header: list[list[str]] = [
        [*_COLUMNS, *(["volatility", "reasons"] if explain else []), "warnings", "error"]
    ]
    warned: set[str] = set()
    for response in responses:
        print_csv(header)
        header = []
        print_csv(
            [
                *(getattr(result, column) for column in _COLUMNS),
                *([result.volatility, _reasons(result)] if explain else []),
                " ".join(result.warnings or ()),
                _error(result),
            ]
            for result in response.results
        )
        for warning in response.warnings:
            if warning not in warned:
                warned.add(warning)
                note(f"Warning: {warning}")
    print_csv(header)


def _print_scores(response: ScoreResponse, explain: bool) -> None:
    marks: dict[str, int] = {}  # most rows share their warnings, so each is printed once, below the table
    rows = []
    for result in response.results:
        numbers = [str(marks.setdefault(warning, len(marks) + 1)) for warning in result.warnings or ()]
        rates = result.annual_rate, result.default_probability, result.expected_return
        rows.append(
            [
                result.id,
                result.grade,
                result.term_months,
                *map(percent, rates),
                "yes" if result.recommend else "-" if result.error else "no",
                _error(result) or ",".join(numbers),
                *([percent(result.volatility), _reasons(result)] if explain else []),
            ]
        )
    header = ["id", "grade", ">term", ">rate", ">default", ">return", "recommend", "notes"]
    print_table(header + ([">volatility", "reasons"] if explain else []), rows)
    say()
    for warning, number in marks.items():
        say(f"{number}. {warning}")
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
