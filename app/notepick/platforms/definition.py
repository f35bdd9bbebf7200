"""The keys of a platform's TOML definition, and what each may hold. docs/definitions.md describes them."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from notepick.platforms.fields import Format

NAME = r"^[a-z][a-z0-9_-]{0,39}$"


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Name = Annotated[str, Field(min_length=1, max_length=200)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_listed)]
Labels = Annotated[tuple[Annotated[Name, Field(coerce_numbers_to_str=True)], ...], BeforeValidator(_listed)]
Share = Annotated[float, Field(ge=0, le=0.2)]


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class ColumnSettings(Table):
    """How one column is read, and what the models may assume of it."""

    label: Name | None = None
    kind: Literal["number", "category", "rank", "flag", "date", "text"] | None = None
    unit: Literal["money", "percent", "fraction", "count", "days", "months", "years", "points"] | None = None
    min: float | None = None
    max: float | None = None
    order: Labels = ()  # of a rank; a grade's runs from the safest to the riskiest
    labels: Labels = ()  # of a category; without them, they are learnt from the history
    first_code: int | None = None  # where files give the labels as numbers, that of the first
    synonyms: dict[str, str] = {}  # to a label, or to "" for unknown
    risk: Literal["rises", "falls"] | None = None
    riskiest: str | None = None
    protected: Labels = ()  # besides the labels that are known to be
    trusted: bool = False  # known before funding, however well it predicts
    api: Name | None = None
    aliases: Names = ()
    format: Format | None = None
    empty: float | Literal["never"] | None = None
    companion: Name | None = None
    codes: bool | None = None
    fills: Name | None = None
    replaces: Name | None = None
    derived_from: Name | None = None


class RoleColumn(ColumnSettings):
    """The column that plays a role. A plain string stands for `{ column = ... }`."""

    column: Name | None = None
    sum: Names = ()  # for an outcome in money, the columns that add up to it
    with_recoveries: bool = True  # whether `total_paid` includes them

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"column": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _names_a_column(self) -> Self:
        if (self.column is None) == (not self.sum):
            raise ValueError('Name its column, as in { column = "Amount" }.')
        return self

    @property
    def names(self) -> tuple[str, ...]:
        return (self.column,) if self.column else self.sum


class Roles(Table):
    """The `[columns]` table."""

    id: Annotated[Names, Field(min_length=1)] = ("id",)
    amount: RoleColumn
    term: RoleColumn
    rate: RoleColumn
    issued: RoleColumn
    grade: RoleColumn | None = None
    sub_grade: RoleColumn | None = None
    income: RoleColumn | None = None
    purpose: RoleColumn | None = None
    state: RoleColumn | None = None
    zip: RoleColumn | None = None
    home: RoleColumn | None = None
    listed: RoleColumn | None = None
    available: RoleColumn | None = None
    platform_return: RoleColumn | None = None
    repayment: RoleColumn | None = None
    buyback: RoleColumn | None = None
    currency: RoleColumn | None = None

    status: RoleColumn | None = None
    default_date: RoleColumn | None = None
    days_late: RoleColumn | None = None
    closed: RoleColumn | None = None
    last_payment: RoleColumn | None = None
    updated: RoleColumn | None = None
    age: RoleColumn | None = None
    funded: RoleColumn | None = None
    outstanding: RoleColumn | None = None
    total_paid: RoleColumn | None = None
    principal_paid: RoleColumn | None = None
    interest_paid: RoleColumn | None = None
    recoveries: RoleColumn | None = None
    collection_fees: RoleColumn | None = None

    @property
    def given(self) -> dict[str, RoleColumn]:
        return {role: column for role, column in self if isinstance(column, RoleColumn)}


class Statuses(Table):
    current: Labels = ()
    late: Labels = ()
    repaid: Labels = ()
    defaulted: Labels = ()
    cancelled: Labels = ()
    outside_policy: Labels = ()  # loans of a kind that cannot be bought any more


class Fees(Table):
    of_payment: Share = 0
    of_balance: Share = 0  # yearly
    # Until this age, a payoff is charged as one instalment.
    capped_months: Annotated[int, Field(ge=0, le=120)] = 0


class Order(Table):
    list_key: Name
    id_key: Name
    amount_key: Name
    max_bids: Annotated[int, Field(ge=1)] | None = None


class Api(Table):
    """The JSON of the platform's listings response."""

    envelope: Name = "loans"
    other_keys: Names = ()
    date: Name | None = None
    total: Name | None = None
    nested: Names = ()
    keys: Names = ()


class Sum(Table):
    sum: Annotated[Names, Field(min_length=1)]


class HoldingsTable(Table):
    """The columns of an investor's own notes. A list gives one column's names in several files."""

    envelope: Name | None = None
    note_id: Names = ()
    loan_id: Names = ()
    invested: Names = ()  # the note's principal when it was bought
    outstanding: Names = ()
    received: Sum | Names = ()  # before fees, and without recoveries
    fees: Sum | Names = ()  # of either sign
    recovered: Sum | Names = ()
    status_date: Names = ()
    bought: Names = ()  # the date, and `price`, of a purchase on a secondary market
    price: Names = ()
    sold: Names = ()  # yes or no; without it, a `sale_date` tells
    sale_date: Names = ()
    sale_price: Names = ()
    sale_fees: Names = ()
    instalment: Names = ()  # the whole loan's, where its amount is not given
    grade: Names = ()  # a grade or a sub-grade
    # Other names for roles of `[columns]`.
    amount: Names = ()
    term: Names = ()
    rate: Names = ()
    issued: Names = ()
    listed: Names = ()
    status: Names = ()
    days_late: Names = ()
    last_payment: Names = ()


def _monthly_and_amortising(repayment: str) -> str:
    if repayment.lower().replace("z", "s") not in ("monthly amortising", "amortising", "annuity"):
        raise ValueError(
            f"Loans with {repayment} repayment cannot be modelled. Notepick's cash flows are those of "
            'equal monthly instalments: "monthly amortising".'
        )
    return repayment


def _no_buyback(buyback: bool) -> bool:
    if buyback:
        raise ValueError(
            "Loans with a buyback guarantee cannot be modelled. Their risk is that the guarantor fails, "
            "and no loan tape shows that."
        )
    return buyback


class Definition(Table):
    name: Annotated[str, Field(pattern=NAME)]
    title: Name | None = None
    currency: Annotated[str, Field(pattern=r"^[A-Z]{3}$")]
    note: Annotated[float, Field(ge=0.01, le=100_000_000, strict=True)] | None = None
    whole_loans: bool = False
    max_loan_share: Annotated[float, Field(gt=0, le=1)] = 1
    fee: Fees
    repayment: Annotated[Name, AfterValidator(_monthly_and_amortising)] = "monthly amortising"
    buyback: Annotated[bool, AfterValidator(_no_buyback)] = False
    default_days: Annotated[int, Field(ge=30, le=365)] = 121  # past due, when the platform calls a default
    decimal_mark: Literal[".", ","] | None = None
    day_first: bool | None = None
    ratios: tuple[tuple[Name, Name], ...] | None = None
    fingerprint: Names | None = None
    join_keys: tuple[tuple[Name, Name], ...] = ()
    collection_fee_share: Annotated[float, Field(gt=0, lt=1)] | None = None  # of what is recovered
    none_on_file: Annotated[int, Field(ge=-9, le=-1)] | None = None
    rate_ceilings: dict[Name, Annotated[float, Field(gt=0, le=5)]] = {}
    unbuyable_if: dict[Literal["closed_listing", "already_bid", "whole_loan_only"], tuple[Name, Name]] = {}
    note_markers: Names = ()

    columns: Roles
    statuses: Statuses = Statuses()
    days_late: dict[str, Annotated[float, Field(ge=0)]] = {}  # typical of a status
    features: dict[Name, ColumnSettings] = {}
    bureau: dict[Name, ColumnSettings] = {}  # features from the credit report
    filters: dict[Name, ColumnSettings] = {}
    inputs: dict[Name, ColumnSettings] = {}  # they only serve to derive others
    outcomes: dict[Name, ColumnSettings] = {}  # inputs that only a history has
    learnt_labels: dict[Name, Labels] = {}
    holdings: HoldingsTable = HoldingsTable()
    order: Order | None = None
    api: Api = Api()

    @property
    def charge_off_lag(self) -> int:
        """Months from a loan's last payment until it shows as defaulted."""
        return self.default_days // 30 + 1


class DefinitionError(ValueError):
    """A definition's keys contradict each other. `path` leads to the key to change."""

    def __init__(self, message: str, *path: str | int) -> None:
        super().__init__(message)
        self.path = path
