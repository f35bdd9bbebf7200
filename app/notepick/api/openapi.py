"""The OpenAPI document, from the endpoints, the schemas' Structs and the platforms' field tables."""

import inspect
import re
from importlib.metadata import version
from typing import Any

from pydantic.json_schema import models_json_schema

from notepick.api.endpoint import Endpoint
from notepick.api.problems import MEDIA_TYPE
from notepick.api.routes import SECTIONS
from notepick.platforms import PLATFORMS, listing_schema
from notepick.schemas.portfolio import PortfolioOptions, SimulateOptions
from notepick.schemas.service import Problem
from notepick.services.warm import EXAMPLE

Json = dict[str, Any]

_DESCRIPTION = """\
Default probabilities, expected returns and portfolios for peer-to-peer loans.

Inputs keep the platform's own names and units. Outputs give rates as fractions, money in dollars and ids as
strings. Errors are RFC 9457 problems, and every response has an `X-Request-ID` header.

A server on loopback needs no key. Any other takes one as `Authorization: Bearer KEY`.
"""
_REF = "#/components/schemas/{name}"
_FILE = {"type": "string", "format": "binary"}
_OPTION_EXAMPLES: dict[type, Json] = {
    PortfolioOptions: {"budget": 100, "max_per_loan": 50},
    SimulateOptions: {"allocations": [{"id": "1001", "amount": 50}, {"id": "1002", "amount": 25}]},
}
_PROBLEMS = {
    401: "The key is missing, unknown or revoked.",
    403: "The key's role does not allow this, or another site's page sent it.",
    404: "No such version or record.",
    408: "The body took too long to arrive.",
    413: "The request is past a stated limit.",
    422: "The request cannot be used as it is; `detail` says why.",
    503: "The server is busy or its database is away. Try again after `Retry-After` seconds.",
}


def openapi() -> Json:
    endpoints = [(section, endpoint) for section, group in SECTIONS.items() for endpoint in group]
    named = (kind for _, one in endpoints for kind in (one.response, one.query, one.body))
    kinds: list[Any] = [Problem, *dict.fromkeys(kind for kind in named if isinstance(kind, type))]
    schemas = models_json_schema([(kind, "validation") for kind in kinds], ref_template=_REF)[1]["$defs"]
    paths: dict[str, Json] = {}
    for section, endpoint in endpoints:
        operation = {"tags": [section], **_operation(endpoint, schemas)}
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = operation
    for _, endpoint in endpoints:  # a query is described by its parameters
        schemas.pop(endpoint.query.__name__, None)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Notepick", "version": version("notepick"), "description": _DESCRIPTION},
        "paths": paths,
        "components": {
            "schemas": {**schemas, **_listing_schemas()},
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(endpoint: Endpoint, schemas: Json) -> Json:
    name = endpoint.handler.__name__
    in_path = [
        {"name": parameter, "in": "path", "required": True, "schema": {"type": "string"}}
        for parameter in re.findall(r"{(\w+)}", endpoint.path)
    ]
    options = schemas[endpoint.query.__name__]["properties"]
    operation: Json = {
        "operationId": name,
        "summary": name.replace("_", " ").capitalize(),
        "description": inspect.getdoc(endpoint.handler),
        "parameters": in_path + [_query_parameter(option, schema) for option, schema in options.items()],
        "responses": _responses(endpoint),
    }
    if endpoint.access != "open":
        operation["security"] = [{"key": []}, {}]
    if endpoint.access == "admin":
        operation["summary"] += " (admin key)"
    if endpoint.body is not None:
        operation["requestBody"] = {"required": True, "content": _content(endpoint.body, schemas)}
    return operation


def _query_parameter(name: str, schema: Json) -> Json:
    if "anyOf" in schema:  # a query says null by leaving the option out
        schema = next(choice for choice in schema["anyOf"] if choice != {"type": "null"})
    if name == "platform":
        schema = {**schema, "enum": list(PLATFORMS)}
    return {"name": name, "in": "query", "description": schema.get("description", ""), "schema": schema}


def _responses(endpoint: Endpoint) -> Json:
    if isinstance(endpoint.response, str):
        content: Json = {endpoint.response: {}}
    else:
        content = {"application/json": {"schema": _ref(endpoint.response.__name__)}}
    statuses = {403, 503}
    if endpoint.access != "open":
        statuses |= {401, 404, 422}
    if endpoint.body is not None:
        statuses |= {408, 413}
    problem = {MEDIA_TYPE: {"schema": _ref("Problem")}}
    return {
        str(endpoint.status): {"description": "Done.", "content": content},
        **{
            str(status): {"description": _PROBLEMS[status], "content": problem} for status in sorted(statuses)
        },
    }


def _content(body: str | type, schemas: Json) -> Json:
    if body == "bundle":
        return {"application/octet-stream": {"schema": _FILE}}
    upload: Json = {"type": "object", "properties": {"listings": _FILE}, "required": ["listings"]}
    if isinstance(body, str):
        return {
            "application/json": {"schema": _ref("Listings"), "example": {"loans": EXAMPLE}},
            "multipart/form-data": {"schema": upload},
            "application/octet-stream": {"schema": _FILE},
        }
    options = schemas[body.__name__]
    payloads: Json = {"listings": _ref("Listings")}
    upload["properties"]["options"] = _ref(body.__name__)
    upload["required"].append("options")
    if body is PortfolioOptions:
        payloads["holdings"] = {"description": "The platform's owned-notes response, as it came."}
        upload["properties"]["holdings"] = _FILE
    request = {
        **options,
        "title": body.__name__.replace("Options", "Request"),
        "properties": {**payloads, **options["properties"]},
        "required": ["listings", *options["required"]],
    }
    return {
        "application/json": {"schema": request, "example": {**_OPTION_EXAMPLES[body], "listings": EXAMPLE}},
        "multipart/form-data": {
            "schema": upload,
            "encoding": {"options": {"contentType": "application/json"}},
        },
    }


def _listing_schemas() -> Json:
    listings = {f"{name.capitalize()}Listing": listing_schema(one) for name, one in PLATFORMS.items()}
    one = {"anyOf": [_ref(name) for name in listings]}
    many = {"type": "array", "items": one}
    envelope = {"title": "Envelope", "type": "object", "properties": {"loans": many, "result": many}}
    description = "The platform's envelope, a bare array, or one listing. Unknown fields are ignored."
    return {**listings, "Listings": {"description": description, "anyOf": [envelope, many, one]}}


def _ref(name: str) -> Json:
    return {"$ref": _REF.format(name=name)}
