"""Checking options against their schema, with a sentence in place of pydantic's report."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from notepick.errors import InputError

OptionsT = TypeVar("OptionsT", bound=BaseModel)

_BOUNDS = {"gt": "more than", "ge": "at least", "lt": "less than", "le": "at most"}
_KINDS = {"float": "a number", "finite": "a number", "int": "a whole number", "bool": "true or false"}
_KINDS |= {"string": "text", "list": "a list", "dict": "names with values", "model": "names with values"}
_SHARE = re.compile(r"limits|fee|precision|.*(share|rate|return|probability|volatility)")
# In an error's location, pydantic names each member of a union that it tried.
_UNION_MEMBER = re.compile(r"str|int|float|bool|constrained-\w+|[\w-]+\[.*\]")


def parse_options(
    schema: type[OptionsT], given: Mapping[str, object], spell: Callable[[str], str] = str
) -> OptionsT:
    """Validate options, leaving those that are None at their defaults."""
    try:
        return schema.model_validate({name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        raise option_error(error.errors(), spell) from None


def option_error(errors: Sequence[Mapping[str, Any]], spell: Callable[[str], str] = str) -> InputError:
    """Word the first of pydantic's or FastAPI's `errors()`. `spell` gives a name as the caller writes it."""
    # Of a union's errors, the most specific is from the member that the value was meant for.
    alike = [error for error in errors if _path(error)[:2] == _path(errors[0])[:2]]
    error = max(alike, key=lambda error: (len(_path(error)), "ctx" in error))
    path, kind, context = _path(error), error["type"], error.get("ctx", {})
    if kind == "value_error":  # a validator's own sentence
        return InputError(str(context["error"]), getattr(context["error"], "code", "invalid_option"))
    if not path:
        return InputError("The options must be a JSON object of names and values.", "invalid_option")
    name = spell(path[0]) + (f" ({', '.join(path[1:])})" if path[1:] else "")
    if kind == "extra_forbidden":
        return InputError(f"There is no option {name}.", "unknown_option")
    if kind == "missing":
        return InputError(f"The option {name} is needed.", "missing_option")
    return InputError(f"The option {name} must be {_requirement(error, alike)}.", "invalid_option")


def _path(error: Mapping[str, Any]) -> list[str]:
    parts = error["loc"][1:] if error["loc"][:1] in (("query",), ("body",), ("path",)) else error["loc"]
    names = (f"item {part + 1}" if isinstance(part, int) else part[:80] for part in parts)
    return [name for depth, name in enumerate(names) if depth == 0 or not _UNION_MEMBER.fullmatch(name)]


def _requirement(error: Mapping[str, Any], alike: Sequence[Mapping[str, Any]]) -> str:
    context = error.get("ctx", {})
    for bound in context.keys() & _BOUNDS.keys():
        if any(map(_SHARE.fullmatch, _path(error))):
            return f"{_BOUNDS[bound]} {context[bound] * 100:g}%, which is {context[bound]:g} as a fraction"
        return f"{_BOUNDS[bound]} {context[bound]:,.10g}"
    if "max_length" in context:
        return f"no longer than {context['max_length']:,}"
    if "min_length" in context:
        return "filled in"
    kinds = (one.get("ctx", {}).get("expected") or _KINDS.get(one["type"].split("_")[0]) for one in alike)
    return " or ".join(dict.fromkeys(filter(None, kinds))) or "written as the manual shows"
