"""Versions: their validation reports, drift, promotion, export and import."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response

from notepick.api.dependencies import CallerDep, ServiceDep, read_file, refuse_query, require_admin, run_job
from notepick.api.openapi import file_body
from notepick.schemas.service import DriftOptions, DriftReport, VersionDetail, VersionList
from notepick.services import versions
from notepick.services.drift import drift_report

ADMIN = [Depends(require_admin), Depends(refuse_query)]

router = APIRouter(prefix="/v1/models", tags=["Models"])


class Archive(Response):
    media_type = "application/octet-stream"


@router.get("")
def list_versions(service: ServiceDep) -> VersionList:
    """Every stored version. Each platform has one that is active; the others answer when named."""
    return versions.list_versions(service.database)


@router.get("/{version}")
def show_version(version: str, service: ServiceDep) -> VersionDetail:
    """A version with its validation report: what it learnt from, and how each model did."""
    return versions.describe_version(service.database, version)


@router.get("/{version}/drift")
async def report_drift(
    request: Request,
    version: str,
    options: Annotated[DriftOptions, Query()],
    service: ServiceDep,
    caller: CallerDep,
) -> DriftReport:
    """Whether recent listings are riskier than the training loans. A scoring key sees only its own."""
    job = partial(drift_report, service, version, options, caller.owner)
    return await run_job(request, request.app.state.building, job)


@router.post("/{version}/promote", dependencies=ADMIN)
def promote_version(version: str, service: ServiceDep) -> VersionDetail:
    """Make this its platform's active version, on every replica within seconds. Needs an admin key."""
    detail = versions.promote_version(service.database, service.scorers.named(version))
    service.scorers.refresh()
    return detail


@router.get("/{version}/bundle", dependencies=ADMIN, response_class=Archive)
def export_bundle(version: str, service: ServiceDep) -> Response:
    """The version's bundle file. Needs an admin key."""
    return Archive(versions.export_version(service.database, version))


@router.post("", dependencies=ADMIN, status_code=201, openapi_extra=file_body())
def import_bundle(archive: Annotated[bytes, Depends(read_file)], service: ServiceDep) -> VersionDetail:
    """Check a bundle file and store it. It becomes active only when promoted. Needs an admin key."""
    return versions.store_version(service.database, archive, "imported")
