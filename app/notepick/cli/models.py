"""`notepick models`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer, confirm

from notepick.cli import options
from notepick.cli.output import figure, note, percent, print_json, print_table, say, write_atomically
from notepick.schemas.service import DriftOptions, Version
from notepick.schemas.validation import Source, ValidationReport

app = Typer(name="models", help="List, inspect, promote, export and import versions.")

Name = Annotated[str, Argument(metavar="VERSION", help="As `notepick models list` names it.")]


@app.command("list")
def list_all(output_format: options.TableOrJson = "table") -> None:
    """List the stored versions, newest first."""
    from notepick.services.versions import list_versions

    with options.opened_service() as service:
        listed = list_versions(service.database)
    if output_format == "json":
        return print_json(listed)
    rows = [
        [v.version, v.platform, "yes" * v.active, v.origin, v.loans, v.issued_through, figure(v.auc["blend"])]
        for v in listed.versions
    ]
    print_table(rows, ["version", "platform", "active", "origin", "loans", "through", "blend AUC"])


@app.command()
def show(version: Name, output_format: options.TableOrJson = "table") -> None:
    """Show what a version learnt from, and how each of its models did."""
    from notepick.services.versions import describe_version

    with options.opened_service() as service:
        detail = describe_version(service.database, version)
    if output_format == "json":
        return print_json(detail)
    print_validation(detail.evidence)
    print_status(detail)


@app.command()
def promote(version: Name) -> None:
    """Make a version the active one. To roll back, promote an older one."""
    from notepick.services.versions import describe_version, promote_version

    with options.opened_service() as service:
        warnings = describe_version(service.database, version).warnings
        for warning in warnings:
            note(f"Warning: {warning}")
        if warnings and sys.stdin.isatty():
            confirm("Promote it all the same?", abort=True, err=True)
        promoted = promote_version(service.database, service.scorers.named(version))
    print_status(promoted.model_copy(update={"warnings": []}))


@app.command()
def export(
    version: Name,
    file: Annotated[
        Path | None, Argument(dir_okay=False, help="The file to write. By default it is VERSION.notepick.")
    ] = None,
) -> None:
    """Write a version to a file, to keep it or to import it elsewhere."""
    from notepick.services.versions import export_version

    with options.opened_service() as service:
        archive = export_version(service.database, version)
    file = file or Path(f"{version}.notepick")
    write_atomically(file, archive)
    say(f"Wrote {file}.")


@app.command("import")
def import_file(
    file: Annotated[Path, Argument(help="An exported version.")], promote: options.Promote = False
) -> None:
    """Check an exported version, and store it."""
    from notepick.services.versions import store_version

    with options.opened_service() as service:
        print_status(store_version(service.database, options.read_file(file, service), "imported", promote))


@app.command()
def drift(
    version: Name,
    listings: Annotated[
        int | None, Option(help="How many recent listings to compare. By default it is 2,000.")
    ] = None,
    output_format: options.TableOrJson = "table",
) -> None:
    """Compare recent listings with a version's training loans."""
    from notepick.services.drift import drift_report

    with options.opened_service() as service:
        report = drift_report(service, version, options.checked(DriftOptions, {"listings": listings}))
    if output_format == "json":
        return print_json(report)
    say(report.summary)
    say(report.advice)
    for field in report.moved:
        say(f"  {field.text}")
    if report.by_month:
        rows = [
            [m.month, m.listings, percent(m.default_probability), figure(m.psi), m.verdict.replace("_", " ")]
            for m in report.by_month
        ]
        print_table(rows, ["first seen", "listings", "typical default probability", "PSI", "shift"])


def print_sources(sources: list[Source]) -> None:
    for source in sources:
        say(f"{source.name}: {source.used:,} loans used, with statuses as of {source.as_of}.")
        for reason, rows in source.left_out.items():
            say(f"  {rows:,} left out: {reason}")
        for sentence in source.notes:
            say(f"  {sentence}")


def print_validation(report: ValidationReport) -> None:
    print_sources(report.sources)
    say(f"It learnt from {report.loans:,} loans issued from {report.issued_from} to {report.issued_through}.")
    many = len(report.terms) > 6
    terms = f"{report.terms[0]} to {report.terms[-1]}" if many else ", ".join(map(str, report.terms))
    say(f"It uses {len(report.fields)} fields, and knows terms of {terms} months.")
    say(f"{percent(report.recovery_rate)} of a defaulted balance is recovered.")
    print_table(
        {
            "on later loans": name,
            "loans": f"{model.loans:,}",
            "through": model.trained_through,
            "AUC": figure(model.auc),
            "grade's AUC": figure(model.grade_auc),
            "Brier": figure(model.brier),
            "predicted": percent(model.mean_probability),
            "defaulted": percent(model.default_rate),
        }
        for name, model in report.models.items()
    )
    for remark in report.notes:
        say(f"Note: {remark}")


def print_status(version: Version) -> None:
    for warning in version.warnings:
        note(f"Warning: {warning}")
    if version.active:
        say(f"Version {version.version} is active for {version.platform}.")
    else:
        say(f"Version {version.version} is stored for {version.platform}. To make it the active one:")
        say(f"  notepick models promote {version.version}")
