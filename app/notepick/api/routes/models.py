"""Versions: their evidence, drift, promotion, export and import."""

from starlette.responses import Response

from notepick.api.bodies import only_file
from notepick.api.call import Call, json_response
from notepick.api.endpoint import Endpoint
from notepick.schemas.service import DriftOptions, DriftReport, VersionDetail, VersionList
from notepick.services import versions
from notepick.services.drift import drift_report

ARCHIVE = "application/octet-stream"


async def list_versions(call: Call) -> Response:
    """Every stored version. Each platform has one that is active; the others answer when named."""
    return json_response(await call.worker.lookups.run(versions.list_versions, call.worker.service.database))


async def show_version(call: Call) -> Response:
    """A version with its evidence: what it learnt from, and how each model did out of fold."""
    database, version = call.worker.service.database, call.path("version")
    return json_response(await call.worker.lookups.run(versions.describe_version, database, version))


async def report_drift(call: Call) -> Response:
    """Recent listings from the audit log against this version's training loans, by field and on the score.

    A scoring key sees only the listings that it sent.
    """
    service, version, owner = call.worker.service, call.path("version"), call.caller.owner
    return json_response(await call.worker.building.run(drift_report, service, version, call.options, owner))


async def promote_version(call: Call) -> Response:
    """Make this its platform's active version, on every worker and replica within seconds.

    To roll back, promote an older version.
    """
    service = call.worker.service

    def promote() -> VersionDetail:
        detail = versions.promote_version(service.database, service.scorers.named(call.path("version")))
        service.scorers.refresh()
        return detail

    return json_response(await call.worker.lookups.run(promote))


async def export_bundle(call: Call) -> Response:
    """The version's bundle file."""
    database, version = call.worker.service.database, call.path("version")
    return Response(
        await call.worker.lookups.run(versions.export_version, database, version), media_type=ARCHIVE
    )


async def import_bundle(call: Call) -> Response:
    """Check a bundle file and store it. It becomes active only when promoted."""

    def store(body: bytes) -> VersionDetail:
        return versions.store_version(call.worker.service.database, only_file(call.headers, body), "imported")

    return json_response(await call.worker.building.run(store, await call.body()), 201)


ENDPOINTS = [
    Endpoint("GET", "/v1/models", list_versions, VersionList),
    Endpoint("GET", "/v1/models/{version}", show_version, VersionDetail),
    Endpoint("GET", "/v1/models/{version}/drift", report_drift, DriftReport, query=DriftOptions),
    Endpoint("POST", "/v1/models/{version}/promote", promote_version, VersionDetail, access="admin"),
    Endpoint("GET", "/v1/models/{version}/bundle", export_bundle, ARCHIVE, access="admin"),
    Endpoint("POST", "/v1/models", import_bundle, VersionDetail, access="admin", body="bundle", status=201),
]
