"""`notepick score`."""

import re
import sys
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any

from typer import Context, Option

from notepick.cli import options
from notepick.cli.output import note, percent, print_json, print_table, say, spreadsheet_text
from notepick.schemas.score import Reason, ScoreOptions, ScoreResponse

if TYPE_CHECKING:
    from notepick.loans.listings import Listings
    from notepick.scoring.responses import ScoreColumns

_RECOMMEND = "Recommended means low risk, not best buy: `notepick portfolio` weighs risk against return."


def score(
    context: Context,
    file: options.ListingsFile,
    model: options.Model = "blend",
    beta: options.Beta = None,
    precision: options.Precision = None,
    version: options.VersionName = None,
    platform: options.PlatformName = None,
    explain: Annotated[
        bool, Option("--explain", help="Add each loan's volatility and the reasons for its risk.")
    ] = False,
    extrapolate: options.Extrapolate = False,
    output_format: options.Format = "table",
) -> None:
    """Give each listing's probability of default, expected return and recommendation.

    Recommended means low risk, not best buy. With neither --beta nor --precision, beta is 2.
    --format csv streams a file of any size.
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
    _print_scores(ScoreResponse.model_validate_json(answer.json), explain)


def _stream_csv(chunks: Iterable[tuple["Listings", "ScoreColumns"]], explain: bool) -> None:
    from pyarrow.csv import WriteOptions, write_csv

    warnings: dict[str, list[str]] = {}  # by their words, since each chunk has its own counts
    for index, (listings, columns) in enumerate(chunks):
        style = WriteOptions(include_header=index == 0, quoting_header="none")
        write_csv(_csv_table(listings, columns, explain), sys.stdout.buffer, style)
        for warning in listings.warnings:
            warnings.setdefault(re.sub(r"\d[\d,]*", "", warning), []).append(warning)
    for first, *others in warnings.values():
        varies = any(other != first for other in others)
        note(f"Warning: {first}" + " That is for one part of the file, and others are like it." * varies)


def _csv_table(listings: "Listings", columns: "ScoreColumns", explain: bool) -> Any:
    """Lay out a chunk as an Arrow table with a row for each listing, failed ones too."""
    import numpy as np
    import pyarrow as pa

    joined = cache(lambda texts: spreadsheet_text(" ".join(texts)) or None)  # most rows share theirs
    scores = {
        "default_probability": columns["default_probability"],
        "recommend": ["True" if flag else "False" for flag in columns["recommend"]],
        **{name: columns[name] for name in ("expected_return", "annual_rate", "term_months")},
        "grade": [joined((grade or "",)) for grade in columns["grade"]],
    }
    if explain:
        scores["volatility"] = columns["volatility"]
        scores["reasons"] = [spreadsheet_text(_reasons(reasons)) for reasons in columns["reasons"]]
    table = pa.table(scores | {"warnings": list(map(joined, columns["warnings"]))})
    errors: list[str | None] = [None] * len(listings.ids)
    for row, error in listings.errors.items():
        errors[row] = spreadsheet_text(error.message)
    if listings.errors:
        failed = np.array([error is not None for error in errors])
        table = table.take(pa.array(np.cumsum(~failed) - 1, mask=failed))
    ids = pa.array(map(spreadsheet_text, listings.ids), pa.string())
    return table.add_column(0, "id", ids).append_column("error", pa.array(errors, pa.string()))


def _print_scores(response: ScoreResponse, explain: bool) -> None:
    footnotes: dict[str, int] = {}  # most rows share their warnings, so each is printed once
    rows = []
    for result in response.results:
        remarks = [result.error.message] if result.error else result.warnings or []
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
        if result.platform_return is not None:
            row["platform's record"] = percent(result.platform_return)
        rows.append(row | {"volatility": percent(result.volatility)} if explain else row)
    print_table(rows)
    for result in response.results:
        if result.reasons:
            say(f"{result.id}: {_reasons(result.reasons)}")
    for text, number in footnotes.items():
        say(f"{number}. {text}")
    model, policy = response.model, response.policy
    picked = sum(result.recommend is True for result in response.results)
    total = len(response.results)
    say(f"The {model.name} model of version {model.version} recommends {picked:,} of {total:,} listings.")
    say(f"The bar is a probability of default below {percent(policy.threshold)} (beta {policy.beta:.3g}).")
    if policy.precision is not None:
        passed, repaid = percent(policy.share_recommended), percent(policy.precision)
        say(f"Of past loans that it had not learnt from, {passed} passed, and {repaid} of those were repaid.")
    say(_RECOMMEND)
    for warning in response.warnings:
        note(f"Warning: {warning}")


def _reasons(reasons: Iterable[Reason]) -> str:
    return " ".join(reason.text for reason in reasons)
