"""`notepick portfolio`."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic_core import to_json
from typer import Context, Option

from notepick.cli import options
from notepick.cli.output import figure, note, percent, print_csv, print_json, print_table, say
from notepick.errors import InputError
from notepick.schemas.portfolio import Allocation, EqualWeight, PortfolioOptions, PortfolioResponse

_FILTERS = "sub_grade=B1..D5, int_rate=9.., purpose=car,house or addr_state!=NV"
_LIMITS = "addr_state=0.15 for any one state, or term:60=0.3 for one value"


def portfolio(
    context: Context,
    file: options.ListingsFile,
    budget: Annotated[float, options.money("The most to invest.")],
    objective: Literal["max_sharpe", "max_return"] = "max_sharpe",
    max_per_loan: Annotated[float | None, options.money("By default $25 or 2.5% of the budget.")] = None,
    max_volatility: Annotated[float | None, options.share("A cap for max_return, such as 2%.")] = None,
    filters: Annotated[
        list[str] | None, Option("--filter", metavar="FIELD=VALUES", help=f"{_FILTERS}. Repeatable.")
    ] = None,
    limits: Annotated[
        list[str] | None, Option("--limit", metavar="FIELD=SHARE", help=f"{_LIMITS}. Repeatable.")
    ] = None,
    holdings: Annotated[Path | None, options.file_option("The notes that you already own.")] = None,
    model: options.Model = "blend",
    beta: options.Beta = None,
    precision: options.Precision = None,
    version: options.VersionName = None,
    platform: options.PlatformName = None,
    extrapolate: options.Extrapolate = False,
    risk_free_rate: Annotated[float | None, options.share("Yearly; by default 3%.")] = None,
    paths: Annotated[int | None, Option(help="Of the simulation; by default 10,000.")] = None,
    seed: Annotated[int | None, Option(help="Of the simulation.")] = None,
    stress: Annotated[str | None, Option(help="A multiplier of defaults, or recession.")] = None,
    frontier: Annotated[bool, Option("--frontier", help="Add the efficient frontier.")] = False,
    orders: Annotated[Path | None, options.file_option("Write a JSON list of the order bodies.")] = None,
    output_format: options.Format = "table",
) -> None:
    """Choose what to buy with a budget, in whole $25 notes. No order is placed."""
    from notepick.services.portfolios import build
    from notepick.services.records import Caller, save_records

    parsed = {"filters": parse_filters(filters or []), "limits": parse_limits(limits or [])}
    chosen = options.checked(PortfolioOptions, context.params | parsed)
    options.check_output("--orders", orders, [file, holdings])
    with options.opened_service() as service:
        held = options.read_file(holdings, service) if holdings else None
        answer = build(service, options.read_file(file, service), held, chosen, Caller())
        if answer.record:
            save_records(service.database, [answer.record])
    response = answer.response
    if orders:
        orders.write_bytes(to_json(response.orders, indent=2) + b"\n")
    if output_format == "json":
        return print_json(answer.json)
    if output_format == "csv":
        print_csv([Allocation.model_fields, *(dict(one).values() for one in response.allocations)])
        if response.cash_reason:
            note(f"${response.cash:,.2f} is left. {response.cash_reason}")
    else:
        _print_portfolio(response)
        if orders:
            say(f"Wrote {orders}, a list with one body for each request to send.")
        elif response.orders:
            say("Add --orders FILE to write the order bodies.")
    for warning in response.warnings:
        note(f"Warning: {warning}")


def parse_filters(texts: list[str]) -> dict[str, dict[str, object]]:
    filters: dict[str, dict[str, object]] = {}
    for text in texts:
        match = re.fullmatch(r"\s*([^!=<>]+?)\s*(!=|>=|<=|=)\s*(\S.*)", text)
        if not match or (".." in match[3] and match[2] != "="):
            raise InputError(f"{text!r} is not a filter. Write it as {_FILTERS}.")
        name, relation, value = match.groups()
        condition: dict[str, object]
        if ".." in value:
            ends = zip(("min", "max"), map(str.strip, value.split("..", 1)), strict=True)
            condition = {end: bound for end, bound in ends if bound}
        elif relation in (">=", "<="):
            condition = {"min" if relation == ">=" else "max": value}
        else:
            condition = {"in" if relation == "=" else "not_in": [item.strip() for item in value.split(",")]}
        if condition.keys() & filters.setdefault(name, {}).keys():
            raise InputError(f"{text!r} repeats a filter on {name}. Give its values together, with commas.")
        filters[name] |= condition
    return filters


def parse_limits(texts: list[str]) -> dict[str, Any]:
    limits: dict[str, Any] = {}
    for text in texts:
        if not (match := re.fullmatch(r"\s*([^:=]+?)(?::([^=]+?))?\s*=\s*([0-9]*\.?[0-9]+%?)\s*", text)):
            raise InputError(f"{text!r} is not a limit. Write it as {_LIMITS}.")
        name, value, share = match[1], match[2], options.parse_share(match[3], "--limit")
        if name in limits and (value is None or not isinstance(limits[name], dict) or value in limits[name]):
            raise InputError(f"{text!r} overlaps another limit on {name}. Give one share for each value.")
        limits[name] = share if value is None else {**limits.get(name, {}), value: share}
    return limits


def _print_portfolio(response: PortfolioResponse) -> None:
    print_table(
        {
            "id": loan.id,
            "amount": f"${loan.amount:,.0f}",
            "grade": loan.grade,
            "term": loan.term_months,
            "rate": percent(loan.annual_rate),
            "default": percent(loan.default_probability),
            "return": percent(loan.expected_return),
        }
        for loan in response.allocations
    )
    if response.allocations:
        print_table([_summary("this portfolio", response), _summary("equal weight", response.equal_weight)])
        say("Expect somewhat less: an optimiser picks the model's errors too.")
    points = [
        [percent(point.volatility, 2), percent(point.expected_return, 2), figure(point.sharpe, "z.2f")]
        for point in response.frontier or ()
    ]
    print_table(points, ["frontier: volatility", "expected return", "Sharpe"])
    for reason, count in Counter(skipped.reason for skipped in response.skipped).most_common(10):
        say(f"{count:,} not bought: {reason}")
    if response.simulation and response.simulation.stress:
        say(f"The paths are under stress: defaults times {response.simulation.stress:.3g}.")
    say(f"${response.invested:,.0f} in {len(response.allocations):,} loans, with ${response.cash:,.2f} left.")
    if response.cash_reason:
        say(response.cash_reason)
    say(f"Stored as {response.id}, by version {response.model.version}.")


def _summary(name: str, result: PortfolioResponse | EqualWeight | None) -> dict[str, str]:
    if result is None or result.simulation is None:
        return {"": name}
    low, high = (percent(result.simulation.quantiles[level]) for level in ("0.05", "0.95"))
    return {
        "": name,
        "expected return": percent(result.expected_return),
        "volatility": percent(result.volatility),
        "Sharpe": figure(result.sharpe, "z.2f"),
        "5% to 95% of paths": f"{low} to {high}",
        "chance of loss": percent(result.simulation.loss_probability),
    }
