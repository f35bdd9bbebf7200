"""`notepick account`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from notepick.cli import options
from notepick.cli.output import note, percent, print_csv, print_json, print_table, say
from notepick.money import format_money
from notepick.schemas.account import AccountOptions, AccountResponse, Note, Totals

_WATCHED_SHOWN = 10


def account(
    context: Context,
    file: Annotated[Path, Argument(metavar="FILE", help="Your notes, as the platform gave them.")],
    as_of: options.AsOf = None,
    discount_rate: Annotated[
        float | None,
        options.share(
            "The yearly rate that discounts coming cash. By default it is each note's return when new."
        ),
    ] = None,
    stress: Annotated[
        str | None, Option(help="Simulate harder times: a multiplier of defaults, such as 2, or recession.")
    ] = None,
    model: options.Model = "blend",
    version: options.VersionName = None,
    platform: options.PlatformName = None,
    paths: Annotated[
        int | None, Option(help="How many futures to simulate. By default it is up to 10,000.")
    ] = None,
    seed: Annotated[int | None, Option(help="The same seed gives the same simulation.")] = None,
    output_format: options.Format = "table",
) -> None:
    """Value the notes that you own, and compare their defaults with the forecast."""
    from notepick.services.accounts import value_account
    from notepick.services.records import Caller, save_records

    chosen = options.checked(AccountOptions, context.params)
    with options.opened_service() as service:
        answer = value_account(service, options.read_file(file, service), chosen, Caller())
        if answer.record:
            save_records(service.database, [answer.record])
    response = answer.response
    if output_format == "json":
        return print_json(answer.json)
    if output_format == "csv":
        print_csv([Note.model_fields, *(one.values() for one in response.notes)])
    else:
        _print_account(response)
    for warning in response.warnings:
        note(f"Warning: {warning}")


def _print_account(response: AccountResponse) -> None:
    currency, totals = response.currency, response.totals
    for title, groups in (("grade", response.by_grade), ("vintage", response.by_vintage)):
        print_table({title: group.name} | _holding(group, currency) | _record(group) for group in groups)
    statuses = [(group.name, group) for group in response.by_status if group.name != "late"]
    statuses[1:1] = [(f"{group.name} days late", group) for group in response.by_days_late]
    print_table({"status": name} | _holding(group, currency) for name, group in [*statuses, ("all", totals)])
    print_table(
        {
            "worth a look": one.id,
            "grade": one.grade,
            "par": format_money(one.outstanding, currency),
            "why": one.reason,
        }
        for one in response.watchlist[:_WATCHED_SHOWN]
    )
    cash, scenario = response.cash_by_month, " under stress" if response.stress else ""
    print_table(
        {
            f"cash{scenario}": f"month {month}",
            "expected": format_money(expected, currency),
            "5% to 95% of paths": f"{format_money(low, currency)} to {format_money(high, currency)}",
        }
        for month, expected, low, high in zip(range(1, 7), cash.expected, cash.low, cash.high, strict=False)
    )
    par, value, to_come = (
        format_money(amount, currency) for amount in (totals.outstanding, totals.value, totals.expected_cash)
    )
    say(f"In {response.as_of}, {par} is outstanding. The account is worth {value}, with {to_come} to come.")
    if totals.realised_return is not None:
        say(
            f"It has returned {percent(totals.realised_return)} a year, "
            f"or {percent(totals.realised_return_at_par)} with open notes at par."
        )
    if totals.expected_return is not None:
        say(f"From here, its outstanding principal should return {percent(totals.expected_return)} a year.")
    if stress := response.stress:
        value, from_here = format_money(stress.value, currency), percent(stress.expected_return)
        say(f"With defaults times {stress.multiplier:.3g}, it is worth {value} and returns {from_here}.")
    say(response.defaults.message)
    if recorded := response.defaults_at_purchase:
        say(f"For the notes with a forecast recorded at purchase ({recorded.notes:,}): {recorded.message}")
    say(f"Stored as {response.id}, by version {response.model.version}.")


def _holding(totals: Totals, currency: str) -> dict[str, str]:
    par, value = format_money(totals.outstanding, currency), format_money(totals.value, currency)
    return {"notes": f"{totals.notes:,}", "par": par, "value": value}


def _record(totals: Totals) -> dict[str, str]:
    return {
        "return so far": percent(totals.realised_return),
        "at par": percent(totals.realised_return_at_par),
        "from here": percent(totals.expected_return),
        "defaults": f"{totals.defaults:,}",
        "forecast": f"{totals.expected_defaults:,.1f}",
    }
