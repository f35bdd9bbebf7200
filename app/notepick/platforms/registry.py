"""The platforms, found in `definitions`, and which of them a payload comes from."""

import importlib
import pkgutil
from collections.abc import Mapping, Sequence
from functools import cache

from notepick.errors import InputError
from notepick.memo import Memo
from notepick.platforms import definitions
from notepick.platforms.fields import shown
from notepick.platforms.forms import name_key
from notepick.platforms.platform import Platform

PLATFORMS: Mapping[str, Platform] = {
    module.name: importlib.import_module(f"{definitions.__name__}.{module.name}").PLATFORM
    for module in pkgutil.iter_modules(definitions.__path__)
}

DEFAULT = "lendingclub"
"""For a payload with nothing to tell its platform by, such as an empty array."""


def named(name: str | None) -> Platform | None:
    if name is not None and name not in PLATFORMS:
        raise InputError(f"There is no platform {shown(name)}. Choose from {', '.join(PLATFORMS)}.")
    return None if name is None else PLATFORMS[name]


def _matches(names: Sequence[str]) -> dict[Platform, int]:
    return {
        platform: sum(bool(platform.history_form.find(n) or platform.note_form.find(n)) for n in names)
        for platform in PLATFORMS.values()
    }


_MATCHES = Memo(_matches, 512, 20_000)


def detect(names: tuple[str, ...], asked: Platform | None, likely: Platform | None = None) -> Platform:
    """The platform that knows most of these field names. It is an error to have asked for another."""
    matches = _MATCHES[names]
    best: Platform = max(matches, key=matches.__getitem__)
    expected = asked or likely or PLATFORMS[DEFAULT]
    if matches[best] == matches[expected]:
        return expected
    if asked:
        raise InputError(f"These are {best.title}'s field names, where {asked.title}'s were expected.")
    return best


def known(name: str) -> bool:
    return name_key(name) in _known_keys()


@cache
def _known_keys() -> frozenset[str]:
    forms = (form for platform in PLATFORMS.values() for form in (platform.history_form, platform.note_form))
    return frozenset(key for form in forms for key in form.by_key)
