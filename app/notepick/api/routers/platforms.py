"""Platforms: the built-in ones, and those added by a definition."""

from typing import Annotated

from fastapi import APIRouter, Depends

from notepick.api.dependencies import ServiceDep, read_file, refuse_query, require_admin
from notepick.api.openapi import file_body
from notepick.schemas.platforms import PlatformDetail, PlatformList
from notepick.services import platforms

router = APIRouter(prefix="/v1/platforms", tags=["Platforms"])


@router.get("")
def list_platforms(service: ServiceDep) -> PlatformList:
    """Every platform, with its currency, note size, fee and grades."""
    return platforms.list_platforms(service.database)


@router.get("/{name}")
def show_platform(name: str, service: ServiceDep) -> PlatformDetail:
    """A platform with its definition."""
    return platforms.describe_platform(service.database, name)


@router.post(
    "",
    dependencies=[Depends(require_admin), Depends(refuse_query)],
    status_code=201,
    openapi_extra=file_body(),
)
def add_platform(definition: Annotated[bytes, Depends(read_file)], service: ServiceDep) -> PlatformDetail:
    """Check a TOML definition and store it, in place of any of the same name. Needs an admin key."""
    detail = platforms.add_platform(service.database, definition)
    service.scorers.refresh()
    return detail
