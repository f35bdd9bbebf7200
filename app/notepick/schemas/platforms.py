"""`/v1/platforms`."""

from pydantic import BaseModel, Field


class Fee(BaseModel):
    of_payment: float = Field(description="The share of each payment.")
    of_balance: float = Field(description="The yearly share of the outstanding principal.")


class PlatformSummary(BaseModel):
    name: str
    title: str
    built_in: bool
    currency: str
    note: float | None = Field(description="The smallest purchase and its step; null for whole loans.")
    whole_loans: bool
    max_loan_share: float = Field(description="Of a loan's amount, that one investor may buy.")
    fee: Fee
    grades: list[str] = Field(description="From the safest to the riskiest.")
    roles: dict[str, str] = Field(
        description="The column that plays each role, as filters and limits name it."
    )
    order_format: bool = Field(description="If false, an order is a plain list of ids and amounts.")
    active_version: str | None = Field(description="Null until a version has been trained and promoted.")


class PlatformDetail(PlatformSummary):
    features: list[str] = Field(description="The columns that the models may learn from.")
    definition: str = Field(description="As TOML.")


class PlatformList(BaseModel):
    platforms: list[PlatformSummary]
