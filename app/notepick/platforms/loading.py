"""Read a definition's TOML, with errors that name the line."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from notepick.errors import InputError, TooLargeError
from notepick.platforms.building import Quirks, build_platform
from notepick.platforms.definition import Definition, DefinitionError
from notepick.platforms.fields import label_key
from notepick.platforms.platform import Platform

MAX_CHARACTERS, MAX_LINES = 200_000, 2000
_LABELS_HEADER = "[learnt_labels]  # written by training; an unlisted label is read as unknown"
_TOP_KEYS = {"note", "whole_loans", "max_loan_share", "fee", "default_days", "decimal_mark", "day_first"}
_ADVICE = {
    "name": "Use up to 40 lower-case letters, digits, - and _, starting with a letter.",
    "currency": 'Use its three-letter code in capitals, such as "EUR".',
    "fee": "Write the service fee as a fraction: fee = { of_payment = 0.01 } is 1% of each payment, "
    "fee = { of_balance = 0.01 } is 1% a year of the principal owed, and fee = {} is none.",
}

Path = tuple[str | int, ...]


def read_definition(text: str) -> Definition:
    """Parse and validate a definition. Raises InputError with each problem's line."""
    if len(text) > MAX_CHARACTERS or text.count("\n") > MAX_LINES:
        raise TooLargeError(f"A definition may have {MAX_LINES:,} lines and {MAX_CHARACTERS:,} characters.")
    try:
        return Definition.model_validate(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        match = re.fullmatch(r"(.*) \(at (?:line (\d+), column \d+|end of document)\)", str(error), re.DOTALL)
        cause, line = match.groups() if match else ("It is nested too deeply", None)
        message = f"Line {line or len(text.splitlines())} is not valid TOML. {cause}."
        raise InputError(message, code="invalid_definition") from None
    except ValidationError as error:
        raise refusal(text, [(problem["loc"], _describe(problem)) for problem in error.errors()]) from None


def load_platform(text: str, quirks: Quirks | None = None) -> Platform:
    """Build the platform that this TOML defines. Only a built-in one has `quirks`."""
    definition = read_definition(text)
    try:
        return build_platform(definition, None if quirks else text, quirks or Quirks())
    except DefinitionError as error:
        raise refusal(text, [(error.path, str(error))]) from None


def with_labels(text: str, labels: Mapping[str, Sequence[str]]) -> str:
    """Add labels to a definition's `[learnt_labels]`, which is kept at its end. None is ever removed."""
    known = read_definition(text).learnt_labels
    merged = {name: _distinct((*known.get(name, ()), *labels.get(name, ()))) for name in {**known, **labels}}
    if merged == known:
        return text
    lines = text.split("\n")
    for path, first, last in reversed(list(_statements(text))):
        if path[0] == "learnt_labels":
            del lines[first - 1 : last]
    # JSON's strings and arrays are TOML's too.
    table = [
        f"{json.dumps(name, ensure_ascii=False)} = {json.dumps(found, ensure_ascii=False)}"
        for name, found in merged.items()
    ]
    return "\n".join(["\n".join(lines).rstrip(), "", _LABELS_HEADER, *table, ""])


def _distinct(labels: Sequence[str]) -> tuple[str, ...]:
    first_spellings: dict[str, str] = {}
    for label in labels:
        first_spellings.setdefault(label_key(label), label)
    return tuple(first_spellings.values())


def refusal(text: str, problems: list[tuple[Path, str]]) -> InputError:
    """Word problems, each at a path of keys, as one error with a line of text for each."""
    statements = list(_statements(text))
    sentences: dict[tuple[int, Path], str] = {}
    for path, message in problems:
        # The statement that shares most of the path; for a missing key, that is its table's header.
        inside = [(len(keys), -first) for keys, first, _ in statements if keys == path[: len(keys)]]
        line = -max(inside, default=(0, -1))[1]
        key = ".".join(part for part in path if isinstance(part, str))
        where = f"Line {line}, {key}" if inside else key
        sentences.setdefault((line, path[:3]), f"{where}: {message}")
    ordered = [sentences[place] for place in sorted(sentences, key=lambda place: place[0])]
    return InputError("\n".join(ordered[:10]), code="invalid_definition")


def _statements(text: str) -> Iterator[tuple[Path, int, int]]:
    """Yield each table header's and each key's path, first line and last line. tomllib keeps no positions."""
    table: Path = ()
    pending: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        pending.append(line)
        with suppress(tomllib.TOMLDecodeError):
            parsed, keys = tomllib.loads("\n".join([*pending, ""])), list[str]()
            is_header = pending[0].lstrip().startswith("[")
            while isinstance(parsed, dict) and len(parsed) == 1:
                ((key, parsed),) = parsed.items()
                keys.append(key)
            if is_header:
                table = tuple(keys)
                yield table, number, number
            else:
                for depth in range(1, len(keys) + 1):
                    yield (*table, *keys[:depth]), number - len(pending) + 1, number
            pending = []


def _describe(problem: ErrorDetails) -> str:
    path, advice = problem["loc"], _ADVICE.get(str(problem["loc"][0]), "")
    if problem["type"] == "missing":
        return f"This is missing. {advice}".strip()
    if problem["type"] in ("extra_forbidden", "model_type") and len(path) == 2 and path[1] in _TOP_KEYS:
        return "This key belongs at the top, above the first [table]."
    if problem["type"] == "extra_forbidden":
        keys = _keys_at(path[:-1])
        meant = get_close_matches(str(path[-1]), keys, 1)
        return "There is no such key. " + (
            f"Did you mean {meant[0]}?" if meant else f"Choose from {', '.join(keys)}."
        )
    if problem["type"] == "value_error":
        return str(problem["msg"]).removeprefix("Value error, ")
    if path[-2:] == ("term", "unit"):
        return "Terms must be in months, years or days. Loans repaid by the day or week cannot be modelled."
    if path[-2:] == ("rate", "unit"):
        return 'It should be "percent" where 12.5 is 12.5%, or "fraction" where 0.125 is.'
    if problem["type"] in ("model_type", "dict_type"):
        return advice or 'It should be a table, such as { kind = "number" }.'
    return advice or f"{problem['msg'].replace('Input', 'It', 1)}, not {problem['input']!r:.60}."


def _keys_at(path: Path) -> list[str]:
    """List the keys that the table at this path may have."""
    kind: Any = Definition
    for key in path:
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            kind = kind.model_fields[str(key)].annotation
            kind = get_args(kind)[0] if type(None) in get_args(kind) else kind
        else:
            kind = get_args(kind)[1]
    return list(kind.model_fields)
