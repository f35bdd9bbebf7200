"""What is generated from the fields: a listing's JSON Schema, and the manual's tables."""

import math
from collections.abc import Sequence
from typing import Any

from notepick.loans.columns import NEVER
from notepick.platforms import PLATFORMS, Platform
from notepick.platforms.fields import Field, id_field, normalise

_INTRODUCTION = """\
# Fields

Generated from the declarations by `python -m notepick.platforms.reference > docs/fields.md`.
[Platforms](platforms.md) says how files are read.

Letter case, spacing and punctuation in a name never matter, so `subGrade` and `SUB GRADE` are `sub_grade`;
only the other spellings are listed. A **feature** may be seen by the models. A **filter** field is not, but
like any feature that is not text it can be used in a portfolio's filters. An **input** only serves to derive
another field. Fields that are not listed are ignored.
"""
_ID = {"type": ["integer", "string", "null"], "description": "The listing's id."}


def listing_schema(platform: Platform) -> dict[str, Any]:
    """Describe a listing in the API's spelling. Ranges are not imposed, as a bad row has its own error."""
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
        few = len(field.choices) < 25
        return ", ".join(field.choices if few else (*field.choices[:2], "…"))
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


def field_tables() -> str:
    parts = [_INTRODUCTION]
    for platform in PLATFORMS.values():
        parts += [
            f"## {platform.title} listings\n",
            _table([id_field(platform.id_names), *platform.fields]),
            f"## {platform.title} outcomes, read from histories only\n",
            _table(platform.history_fields),
            f"## {platform.title} notes, beside any listing field\n",
            _table([id_field(platform.note_id_names), *platform.note_fields]),
        ]
    return "\n".join(parts)


def _table(fields: Sequence[Field]) -> str:
    lines = ["| field | also spelt | meaning | values | if empty | use |", "|---|---|---|---|---|---|"]
    for field in fields:
        others = [f"`{name}`" for name in field.names if normalise(name) != normalise(field.name)]
        spelt = f"derived from `{field.derived_from}`" if field.derived_from else ", ".join(others)
        other_use = "input" if not field.kept else "id" if field.kind == "text" else "filter"
        use = "feature" if field.feature else other_use
        cells = f"`{field.name}`", spelt, field.label, values_of(field), empty_meaning(field), use
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(field_tables(), end="")
