"""The JSON Schema of one listing, from the field table."""

import math
from typing import Any

from notepick.loans.columns import NEVER
from notepick.platforms.fields import Field
from notepick.platforms.platform import Platform
from notepick.platforms.registry import PLATFORMS

_ID = {"type": ["integer", "string", "null"], "description": "The listing's id."}


def listing_schema(platform: Platform | str) -> dict[str, Any]:
    """Describe a listing in the API's spelling. Ranges are not imposed, as a bad row has its own error."""
    platform = PLATFORMS[platform] if isinstance(platform, str) else platform
    read = [field for field in platform.fields if not field.derived_from]
    properties = {platform.id_names[0]: _ID}
    properties |= {f.api or f.name: {"type": _types(f), "description": describe(f)} for f in read}
    for key in platform.nested:
        properties[key] = {"type": ["object", "null"], "description": "Holds any of the fields above."}
    return {
        "title": f"{platform.title} listing",
        "description": "Other spellings of these fields are read too, and unknown fields are ignored.",
        "type": "object",
        "properties": properties,
        "required": [f.api or f.name for f in read if f.name in platform.required],
    }


def describe(field: Field) -> str:
    meaning = f" Empty means {empty_meaning(field)}." if not math.isnan(field.empty) else ""
    return f"{field.label[0].upper()}{field.label[1:]}: {values_of(field)}.{meaning}"


def values_of(field: Field) -> str:
    if field.choices:
        return (
            ", ".join(field.choices)
            if len(field.choices) < 25
            else f"{field.choices[0]}, {field.choices[1]}, …"
        )
    if field.kind != "number":
        return "a date" if field.kind == "month" else "text"
    return f"{field.unit or 'a number'}, {field.low:,.10g} to {field.high:,.10g}"


def empty_meaning(field: Field) -> str:
    if math.isnan(field.empty):
        return "unknown"
    return "never" if field.empty == NEVER else "none" if field.empty == 0 else "not stated"


def _types(field: Field) -> list[str]:
    if field.kind == "text":
        return ["string", "null"]
    return ["string", "number", "boolean", "null"] if field.choices else ["number", "string", "null"]
