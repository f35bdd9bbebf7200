"""The field tables as Markdown: `python -m notepick.platforms.reference > docs/fields.md`."""

from collections.abc import Sequence

from notepick.platforms.fields import Field, id_field, normalise
from notepick.platforms.registry import PLATFORMS
from notepick.platforms.schema import empty_meaning, values_of

_INTRODUCTION = """\
# Fields

Generated from the declarations by `python -m notepick.platforms.reference > docs/fields.md`.
[Platforms](platforms.md) says how files are read.

Letter case, spacing and punctuation in a name never matter, so `subGrade` and `SUB GRADE` are `sub_grade`;
only the other spellings are listed. A **feature** may be seen by the models. A **filter** field is not, but
like any feature that is not text it can be used in a portfolio's filters. An **input** only serves to derive
another field. Fields that are not listed are ignored.
"""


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
