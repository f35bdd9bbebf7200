"""`POST /v1/account`. Rates and shares are fractions, and money is in the response's currency."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from notepick.schemas.base import Options
from notepick.schemas.portfolio import MonthlyCash, Multiplier
from notepick.schemas.score import ModelName, ModelRef

NoteStatus = Literal["current", "late", "repaid", "defaulted", "sold"]
Basis = Literal["file", "recorded_listing", "grade"]
Verdict = Literal["too_early", "lower", "as_forecast", "higher", "unknown"]


class AccountOptions(Options):
    """How holdings are read and valued."""

    model: ModelName = "blend"
    version: str | None = Field(default=None, description="By default the active one.")
    platform: str | None = Field(default=None, description="By default known from the field names.")
    as_of: str | None = Field(
        default=None,
        pattern=r"^(19|20)[0-9]{2}-(0?[1-9]|1[0-2])$",
        description="The month of the file's statuses, such as 2017-01. By default it is inferred.",
    )
    discount_rate: float | None = Field(
        default=None,
        gt=-1,
        le=1,
        description="Yearly, compounded. By default each note's own expected return when it was new, "
        "or the risk-free rate if that is higher.",
    )
    stress: Annotated[
        Multiplier | Literal["recession"] | None,
        Field(description="Multiplies monthly default rates in `cash_by_month` and `stress`."),
    ] = None
    paths: int | None = Field(
        default=None, ge=100, le=100_000, description="By default 10,000, or fewer for a large account."
    )
    seed: int = Field(default=1, ge=0, le=2**31 - 1)


class Totals(BaseModel):
    """A set of notes. A return is a yearly IRR after fees, and null where there is none to give."""

    notes: int
    invested: float
    received: float = Field(description="Payments, recoveries and sale proceeds so far, before fees.")
    outstanding: float = Field(description="Par: the principal of the current and late notes.")
    expected_cash: float = Field(description="All that is still to come, after fees and undiscounted.")
    value: float = Field(description="The expected cash, discounted.")
    realised_return: float | None = Field(description="So far, with open notes at their value.")
    realised_return_at_par: float | None = Field(description="So far, with open notes at par.")
    expected_return: float | None = Field(description="From here, on the outstanding principal.")
    defaults: int
    expected_defaults: float = Field(description="Forecast to have shown by now.")


class Group(Totals):
    name: str


class Defaults(BaseModel):
    """Notes that have defaulted, against those forecast to have shown by now."""

    notes: int
    actual: int
    expected: float
    low: int = Field(description="If the forecast is right, 90% of accounts fall from `low` to `high`.")
    high: int
    verdict: Verdict
    message: str


class Stressed(BaseModel):
    """What the totals become under `stress`."""

    multiplier: float
    expected_cash: float
    value: float
    expected_return: float | None


class Note(BaseModel):
    id: str = Field(description="The note's id; else its loan's, or its row number from 1.")
    row: int = Field(description="Its position in the input, from 0.")
    loan_id: str | None
    status: NoteStatus
    days_late: str | None = Field(description="For a late note: 1-15, 16-30, 31-120 or over 120.")
    grade: str | None
    age_months: int
    invested: float
    outstanding: float
    default_probability: float | None = Field(description="From here: 1 if defaulted, null if sold.")
    expected_cash: float
    value: float
    basis: Basis = Field(description="What the forecast rests on. `grade` is grade, rate and term.")


class WatchlistNote(Note):
    reason: str
    code: str


class AccountResponse(BaseModel):
    """`stress` changes `cash_by_month` and `stress` alone."""

    id: str
    as_of: str
    currency: str
    model: ModelRef
    options: AccountOptions = Field(description="With the number of paths that was used.")
    warnings: list[str]
    warning_codes: list[str]
    discount_rate: float | None = Field(description="The open notes' mean, weighted by principal.")
    basis: dict[Basis, int] = Field(description="How many notes were forecast from each source.")
    totals: Totals
    defaults: Defaults = Field(description="Against the forecast at purchase where one was recorded.")
    defaults_at_purchase: Defaults | None = Field(description="Only the notes with a recorded forecast.")
    by_status: list[Group]
    by_days_late: list[Group]
    by_grade: list[Group]
    by_vintage: list[Group] = Field(description="By year of issue.")
    cash_by_month: MonthlyCash = Field(description="From the month after `as_of`.")
    stress: Stressed | None
    watchlist: list[WatchlistNote] = Field(description="Late notes, then others; furthest below par first.")
    notes: list[Note] = Field(description="In the file's order.")
