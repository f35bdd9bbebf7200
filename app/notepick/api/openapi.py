"""What FastAPI cannot read from a signature: problems, and bodies that hold a platform's own files."""

from typing import Any

from fastapi import FastAPI, Request
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import HTMLResponse
from pydantic import BaseModel

from notepick.api.errors import MEDIA_TYPE
from notepick.platforms import PLATFORMS
from notepick.platforms.reference import listing_schema
from notepick.schemas.service import Problem

Json = dict[str, Any]

DESCRIPTION = """\
Default probabilities, expected returns and portfolios for peer-to-peer loans.

Inputs keep the platform's own names and units. Outputs give rates as fractions and ids as strings. Errors are
RFC 9457 problems, and every response has an `X-Request-ID` header.

A server on loopback needs no key. Any other takes one as `Authorization: Bearer KEY` or `X-API-Key: KEY`.
"""
FILE = {"type": "string", "format": "binary"}
_REF = "#/components/schemas/{model}"
_LISTINGS = {"$ref": _REF.format(model="Listings")}
_PROBLEMS = {
    401: "The key is missing, unknown or revoked.",
    403: "The key's role does not allow this, or another site's page sent it.",
    404: "No such version or record.",
    408: "The body took too long to arrive.",
    413: "The request is past a stated limit.",
    422: "The request cannot be used as it is; `detail` says why.",
    503: "The server is busy or its database is away. Try again after `Retry-After` seconds.",
}


def problems(*statuses: int) -> dict[int | str, Json]:
    content = {MEDIA_TYPE: {"schema": {"$ref": _REF.format(model="Problem")}}}
    return {status: {"description": _PROBLEMS[status], "content": content} for status in statuses}


def query(options: type[BaseModel]) -> Json:
    """Describe what `dependencies.parse_query` takes, for `openapi_extra`."""
    fields = options.model_json_schema()["properties"]
    return {"parameters": [{"name": name, "in": "query", "schema": fields[name]} for name in fields]}


def file_body(example: object = None) -> Json:
    """Describe what `dependencies.read_file` takes, for `openapi_extra`. An example means listings."""
    content: Json = {"application/json": {"schema": _LISTINGS, "example": example}} if example else {}
    return _body(content | {"application/octet-stream": {"schema": FILE}}, {"file": FILE}, ["file"])


def submission_body(options: type[BaseModel], example: Json, required: str, *optional: str) -> Json:
    """Describe what `dependencies.submission` takes, for `openapi_extra`."""
    schema, names = options.model_json_schema(ref_template=_REF), (required, *optional)
    definitions, needed = schema.pop("$defs", {}), schema.get("required", [])
    files = {name: _LISTINGS if name == "listings" else {"description": "As it came."} for name in names}
    merged = schema | {"properties": files | schema["properties"], "required": [required, *needed]}
    options_part = schema | {"example": {name: example[name] for name in example if name not in names}}
    parts = {**dict.fromkeys(names, FILE), "options": options_part}
    content = {"application/json": {"schema": merged, "example": example}}
    return _body(content, parts, [required, "options"] if needed else [required]) | {"$defs": definitions}


def generate(app: FastAPI) -> Json:
    """Return FastAPI's document, with the schemas that the functions above refer to."""
    document = FastAPI.openapi(app)
    schemas, problem = document["components"]["schemas"], Problem.model_json_schema(ref_template=_REF)
    operations = [operation for path in document["paths"].values() for operation in path.values()]
    for holder in [problem, *operations]:
        schemas.update(holder.pop("$defs", {}))
    # `KeyAuth` reads either header, but can declare only one. Behind a proxy, `/docs` needs the other.
    header = {"type": "apiKey", "in": "header", "name": "X-API-Key"}
    document["components"]["securitySchemes"]["key_header"] = header
    for operation in operations:
        operation.get("security", []).append({"key_header": []})
    listings = {f"{name.capitalize()}Listing": listing_schema(one) for name, one in PLATFORMS.items()}
    one = {"anyOf": [{"$ref": _REF.format(model=name)} for name in listings]}
    many = {"type": "array", "items": one}
    envelope = {"title": "Envelope", "type": "object", "properties": {"loans": many, "result": many}}
    description = "The platform's envelope, a bare array, or one listing. Unknown fields are ignored."
    schemas["Listings"] = {"description": description, "anyOf": [envelope, many, one]}
    schemas.update(listings, Problem=problem)
    return document


async def show_docs(_: Request) -> HTMLResponse:
    return get_swagger_ui_html(
        title="Notepick",
        openapi_url="openapi.json",
        swagger_js_url="static-offline-docs/swagger-ui-bundle.js",
        swagger_css_url="static-offline-docs/swagger-ui.css",
        swagger_favicon_url="static-offline-docs/favicon.png",
        swagger_ui_parameters={"validatorUrl": None},
    )


def _body(content: Json, parts: Json, required: list[str]) -> Json:
    upload = {"schema": {"type": "object", "properties": parts, "required": required}}
    return {
        "requestBody": {"required": True, "content": content | {"multipart/form-data": upload}},
        "responses": {str(status): response for status, response in problems(408, 413).items()},
    }
