"""`notepick portfolio` and `notepick simulate`."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic_core import from_json, to_json
from typer import Context, Option

from notepick.cli import options
from notepick.cli.output import figure, note, percent, print_csv, print_json, print_table, say
from notepick.errors import InputError
from notepick.money import format_money
from notepick.schemas.portfolio import (
    AccountState,
    EqualWeight,
    PortfolioOptions,
    PortfolioResponse,
    SimulateOptions,
    SimulateResponse,
)
from notepick.schemas.score import Assumptions, ModelName
from notepick.schemas.strategy import load_strategy, override

_FILTERS = "sub_grade=B1..D5, int_rate=9.., purpose=car,house or addr_state!=NV"
_LIMITS = "addr_state=0.15 for any one state, or term:60=0.3 for one value"
_CSV_COLUMNS = [
    "id",
    "amount",
    "annual_rate",
    "term_months",
    "grade",
    "default_probability",
    "expected_return",
]

Result = PortfolioResponse | SimulateResponse | EqualWeight | AccountState

RiskFreeRate = Annotated[float | None, options.share("What safe cash earns in a year. By default it is 3%.")]
Assume = Annotated[
    list[str] | None,
    Option(
        "--assume",
        metavar="NAME=VALUE",
        help=f"Set your own {', '.join(Assumptions.model_fields)}. Repeatable.",
    ),
]
Paths = Annotated[int | None, Option(help="How many futures to simulate. By default it is 10,000.")]
Seed = Annotated[int | None, Option(help="The same seed gives the same simulation.")]
Stress = Annotated[
    str | None, Option(help="Simulate harder times: a multiplier of defaults, such as 2, or recession.")
]


def portfolio(
    context: Context,
    file: options.ListingsFile,
    strategy: Annotated[
        Path | None, options.file_option("Take these options from a TOML file. Flags override it.")
    ] = None,
    budget: Annotated[float | None, options.money("The most to invest.")] = None,
    objective: Annotated[
        Literal["max_sharpe", "max_return"] | None,
        Option(help="Seek the best return for the risk, as by default, or the best return."),
    ] = None,
    max_per_loan: Annotated[
        float | None,
        options.money(
            "The most in one loan. By default it is 2.5% of the budget, and up to 10% on a large account."
        ),
    ] = None,
    max_loan_share: Annotated[
        float | None,
        options.share("The greatest share of one loan to own. By default the platform's rule holds."),
    ] = None,
    max_volatility: Annotated[
        float | None, options.share("The most volatility that max_return may take, such as 2%.")
    ] = None,
    min_return: Annotated[float | None, options.share("Buy no loan expected to earn less.")] = None,
    max_default_probability: Annotated[
        float | None, options.share("Buy no loan more likely to default.")
    ] = None,
    filters: Annotated[
        list[str] | None,
        Option("--filter", metavar="FIELD=VALUES", help=f"Buy only matches, such as {_FILTERS}. Repeatable."),
    ] = None,
    limits: Annotated[
        list[str] | None,
        Option("--limit", metavar="FIELD=SHARE", help=f"Cap a share of the account: {_LIMITS}. Repeatable."),
    ] = None,
    holdings: Annotated[Path | None, options.file_option("The notes that you already own.")] = None,
    pending: Annotated[
        list[Path] | None,
        options.file_option(
            "Orders that are not yet notes, or the platform's responses to them. Repeatable."
        ),
    ] = None,
    assumptions: Assume = None,
    model: Annotated[ModelName | None, Option(help="The model that scores. By default it is blend.")] = None,
    beta: options.Beta = None,
    precision: options.Precision = None,
    version: options.VersionName = None,
    platform: options.PlatformName = None,
    extrapolate: Annotated[
        bool | None, Option(help="Accept loan terms that the version never learnt from.")
    ] = None,
    risk_free_rate: RiskFreeRate = None,
    paths: Paths = None,
    seed: Seed = None,
    stress: Stress = None,
    frontier: Annotated[bool | None, Option(help="Add the efficient frontier.")] = None,
    orders: Annotated[Path | None, options.file_option("Write the orders to send, as a JSON list.")] = None,
    output_format: options.Format = "table",
) -> None:
    """Choose what to buy with a budget, in whole notes. No order is placed."""
    from notepick.services.portfolios import build
    from notepick.services.records import Caller, save_records

    options.check_output("--orders", orders, [file, holdings, strategy, *(pending or ())])
    with options.opened_service() as service:
        parsed = {
            "filters": parse_filters(filters or []),
            "limits": parse_limits(limits or []),
            "assumptions": parse_assumptions(assumptions),
            "pending": [_json(path, options.read_file(path, service)) for path in pending or ()] or None,
        }
        given = override(load_strategy(strategy) if strategy else {}, context.params | parsed)
        chosen = options.checked(PortfolioOptions, given)
        held = options.read_file(holdings, service) if holdings else None
        answer = build(service, options.read_file(file, service), held, chosen, Caller())
        if answer.record:
            save_records(service.database, [answer.record])
    response = answer.response
    if orders:
        orders.write_bytes(to_json(response.orders, indent=2) + b"\n")
    if output_format == "json":
        return print_json(answer.json)
    for warning in response.warnings:
        note(f"Warning: {warning}")
    if output_format == "csv":
        print_csv(
            [_CSV_COLUMNS, *([getattr(row, name) for name in _CSV_COLUMNS] for row in response.allocations)]
        )
        if response.cash_reason:
            note(f"{format_money(response.cash, response.currency)} is left. {response.cash_reason}")
        return None
    _print_portfolio(response)
    if orders:
        say(f"Wrote {orders}, a list of the orders to send.")
    elif response.orders:
        say("Add --orders FILE to write the orders to send.")
    return None


def simulate(
    context: Context,
    file: options.ListingsFile,
    amounts: Annotated[
        list[str], Option("--amount", metavar="ID=AMOUNT", help="Money in one listing. Repeatable.")
    ],
    assumptions: Assume = None,
    model: options.Model = "blend",
    version: options.VersionName = None,
    platform: options.PlatformName = None,
    risk_free_rate: RiskFreeRate = None,
    paths: Paths = None,
    seed: Seed = None,
    stress: Stress = None,
    output_format: options.TableOrJson = "table",
) -> None:
    """Show what amounts of your own choosing may earn or lose."""
    from notepick.services import portfolios
    from notepick.services.records import Caller, save_records

    if malformed := [text for text in amounts if "=" not in text]:
        raise InputError(f"{malformed[0]!r} is not an amount in a listing. Write it as 50000000=25.")
    pairs = (text.rsplit("=", 1) for text in amounts)
    parsed = {
        "allocations": [{"id": id.strip(), "amount": options.parse_amount(amount)} for id, amount in pairs],
        "assumptions": parse_assumptions(assumptions),
    }
    chosen = options.checked(SimulateOptions, context.params | parsed)
    with options.opened_service() as service:
        answer = portfolios.simulate(service, options.read_file(file, service), chosen, Caller())
        if answer.record:
            save_records(service.database, [answer.record])
    if output_format == "json":
        return print_json(answer.json)
    for warning in answer.response.warnings:
        note(f"Warning: {warning}")
    _print_loans(answer.response)
    return _print_returns({"these amounts": answer.response}, answer.response.currency)


def _json(path: Path, content: bytes) -> Any:
    try:
        return from_json(content.decode("utf-8-sig"), allow_inf_nan=False)
    except ValueError as error:
        raise InputError(f"{path} is not a JSON file of orders: {error}.", code="invalid_pending") from None


def parse_assumptions(texts: list[str] | None) -> dict[str, float] | None:
    assumptions = {}
    for name, equals, value in (map(str.strip, text.partition("=")) for text in texts or ()):
        if not equals:
            raise InputError(f"{name!r} is not an assumption. Write it as default_multiplier=1.2 or fee=1%.")
        is_multiplier = name.endswith("multiplier")
        assumptions[name] = (
            options.parse_amount(value) if is_multiplier else options.parse_share(value, "--assume")
        )
    return assumptions or None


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


def _print_loans(response: PortfolioResponse | SimulateResponse) -> None:
    cents = any(loan.amount % 1 for loan in response.allocations)
    print_table(
        {
            "id": loan.id,
            "amount": format_money(loan.amount, response.currency, cents),
            "grade": loan.grade,
            "term": loan.term_months,
            "rate": percent(loan.annual_rate),
            "default": percent(loan.default_probability),
            "return": percent(loan.expected_return),
        }
        for loan in response.allocations
    )


def _print_portfolio(response: PortfolioResponse) -> None:
    account, currency = response.account, response.currency
    _print_loans(response)
    results: dict[str, Result | None] = {"this portfolio": response, "equal weight": response.equal_weight}
    if account:
        results |= {"account before": account.before, "account after": account.after}
    _print_returns(results, currency)
    points = [
        [percent(point.volatility, 2), percent(point.expected_return, 2), figure(point.sharpe, "z.2f")]
        for point in response.frontier or ()
    ]
    print_table(points, ["frontier: volatility", "expected return", "Sharpe"])
    fullest = sorted(response.limits, key=lambda use: use.limit - use.after)[:10]
    shares = [
        [f"{use.field} {use.value}", *map(percent, (use.before, use.after, use.limit))] for use in fullest
    ]
    print_table(shares, ["fullest limits", "before", "after", "limit"])
    for reason, count in Counter(skipped.reason for skipped in response.skipped).most_common(10):
        say(f"{count:,} not bought: {reason}")
    if account:
        outstanding, pending = (
            format_money(money, currency) for money in (account.outstanding, account.pending)
        )
        say(f"Notes held: {account.notes:,} ({outstanding}).")
        say(f"Bids pending: {account.pending_bids:,} ({pending}).")
        ignored = {
            "closed": account.closed_notes,
            "sold": account.sold_notes,
            "repeated": account.repeated_notes,
        }
        if counts := [f"{count:,} {kind}" for kind, count in ignored.items() if count]:
            say(f"Notes not counted: {', '.join(counts)}.")
    invested = format_money(response.invested, currency, cents=response.invested % 1 > 0)
    loans = "1 loan" if len(response.allocations) == 1 else f"{len(response.allocations):,} loans"
    say(f"{invested} in {loans}, with {format_money(response.cash, currency)} left.")
    if cap := response.options.max_per_loan:
        say(f"The cap for one loan was {format_money(cap, currency, cents=cap % 1 > 0)}.")
    if response.cash_reason:
        say(response.cash_reason)
    say(f"Stored as {response.id}, by version {response.model.version}.")


def _print_returns(results: Mapping[str, Result | None], currency: str) -> None:
    """Print a column for each result. Under stress, every figure that is not stressed says so."""
    columns, stress = {}, None
    for name, result in results.items():
        if result is None or (paths := result.simulation) is None or paths.profit is None:
            continue
        stress, calm = paths.stress, " without stress" if paths.stress else ""
        low, high = (percent(paths.quantiles[level]) for level in ("0.05", "0.95"))
        columns[name] = {
            "expected return": percent(paths.expected_return),
            "expected profit": format_money(paths.profit.expected, currency),
            "5% to 95% of paths": f"{low} to {high}",
            "mean of the worst 5%": percent(paths.expected_shortfall),
            "profit in the worst 5%": format_money(paths.profit.expected_shortfall, currency),
            "chance of loss": percent(paths.loss_probability),
            **({f"return{calm}": percent(result.expected_return)} if stress else {}),
            f"volatility{calm}": percent(result.volatility),
            f"Sharpe{calm}": figure(result.sharpe, "z.2f"),
        }
    rows = [[row, *(column[row] for column in columns.values())] for row in next(iter(columns.values()), {})]
    print_table(rows, [f"under stress: defaults times {stress:.3g}" if stress else "", *columns])
