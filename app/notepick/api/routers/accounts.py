"""Valuing the notes that an investor owns."""

from typing import Annotated, cast

from fastapi import APIRouter, Depends, Request, Response

from notepick.api.dependencies import CallerDep, ServiceDep, parse_query, read_file, respond
from notepick.api.openapi import file_body, query
from notepick.schemas.account import AccountOptions, AccountResponse
from notepick.services import accounts

_REQUEST = query(AccountOptions) | file_body(accounts.example_notes())

router = APIRouter(prefix="/v1", tags=["Accounts"])


async def account_options(request: Request) -> AccountOptions:
    return cast(AccountOptions, parse_query(AccountOptions, request.scope["query_string"]))


@router.post("/account", response_model=AccountResponse, openapi_extra=_REQUEST)
async def value_account(
    request: Request,
    options: Annotated[AccountOptions, Depends(account_options)],
    service: ServiceDep,
    caller: CallerDep,
) -> Response:
    """What the notes that you own are worth, what they have earned, and their defaults against the forecast.

    The body is the platform's owned notes untouched, or a list of their pages, in any format that
    `/v1/score` reads. A history's rows are read as a book of whole loans.
    """
    return await respond(request, accounts.value_account, service, await read_file(request), options, caller)
