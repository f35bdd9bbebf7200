"""A bot sends the same keys every time, and JSON decodes twice as fast to a struct of those keys as to dicts.

A struct takes exactly the keys that it was made from, so it holds what the dict would have held.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, ClassVar

import msgspec
from msgspec import Struct, defstruct

from notepick.platforms.forms import Plan

_REMEMBERED = 4
_MOST_KEYS = 500


class Record(Struct, gc=False, forbid_unknown_fields=True):
    """One listing's values in the order of `plan.names`. Its plain cells are numbers or null."""

    plan: ClassVar[Plan]


class Shapes:
    def __init__(self) -> None:
        self._decoders: dict[object, Callable[[bytes], Any]] = {}  # replaced whole, as threads share it

    def decode(self, data: bytes) -> Any:
        for decoder in self._decoders.values():
            try:
                return decoder(data)
            except msgspec.ValidationError:
                pass
        return msgspec.json.decode(data)

    def learn(self, value: Any, records: list[Any], plan: Plan) -> None:
        """`value` is `records`, or the envelope around them, or the only one of them."""
        enveloped = isinstance(value, dict) and value is not records[0]
        key = plan, tuple(value) if enveloped else type(value)
        if key in self._decoders or len(plan.names) + enveloped * len(value) > _MOST_KEYS:
            return
        if len(set(filter(None, map(plan.form.find, plan.names)))) < plan.matches:
            return  # between two spellings of one field the order decides, and a struct forgets it
        with suppress(ValueError):  # a key with a quote or a control character cannot name a field
            kept = list(self._decoders.items())[: _REMEMBERED - 1]
            self._decoders = dict([(key, _decoder(value, records, plan)), *kept])


def _decoder(value: Any, records: list[Any], plan: Plan) -> Callable[[bytes], Any]:
    plain = {plan.names[place] for place in plan.sources[: plan.plain]}
    kinds = {name: float | None if name in plain else Any for name in plan.names}
    record: Any = _struct(kinds, bases=(Record,), namespace={"plan": plan})
    if value is records:
        return msgspec.json.Decoder(list[record]).decode
    if value is records[0]:
        one = msgspec.json.Decoder(record).decode
        return lambda data: [one(data)]
    keys = tuple(value)
    parts = {key: list[record] if part is records else Any for key, part in value.items()}
    envelope = msgspec.json.Decoder(_struct(parts, forbid_unknown_fields=True)).decode
    return lambda data: dict(zip(keys, msgspec.structs.astuple(envelope(data)), strict=True))


def _struct(kinds: dict[str, Any], **options: Any) -> type[Struct]:
    """A key need not be an identifier, so fields are numbered."""
    names = {f"field{place}": key for place, key in enumerate(kinds)}
    return defstruct("Shape", [(name, kinds[key]) for name, key in names.items()], rename=names, **options)
