"""Array types, and the one way in which loops are compiled."""

import hashlib
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import config
from numba.core.caching import UserWideCacheLocator
from numpy.typing import NDArray
from platformdirs import user_cache_dir

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    """Compile on first call, releasing the GIL, and cache on disk if any folder can be written."""
    dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
    others = vars(config)["CACHE_LOCATOR_CLASSES"]
    vars(config)["CACHE_LOCATOR_CLASSES"] = f"{__name__}.{CacheLocator.__name__}"
    with suppress(RuntimeError):  # no writable folder, so each process compiles for itself
        dispatcher.enable_caching()
    vars(config)["CACHE_LOCATOR_CLASSES"] = others
    return cast(_Function, dispatcher)


class CacheLocator(UserWideCacheLocator):
    """Names a module's cache folder after all the source that its machine code can depend on.

    numba inlines constants and functions from other modules, but notices changes only in a function's own.
    """

    def get_cache_path(self) -> str:
        root = vars(config)["CACHE_DIR"] or user_cache_dir("notepick", appauthor=False)
        return str(Path(root, _source_digest(Path(self._py_file))))


@cache
def _source_digest(module: Path) -> str:
    """Hash a module and every Notepick module that it imports, directly or not."""
    package, modules = Path(__file__).parent, [module]
    for path in modules:
        for name in re.findall(r"^from notepick\.([\w.]+) import", path.read_text("utf-8"), re.MULTILINE):
            base = package.joinpath(*name.split("."))
            found = sorted(base.glob("*.py")) if base.is_dir() else [base.with_suffix(".py")]
            modules += [imported for imported in found if imported not in modules]
    return hashlib.sha256(b"".join(path.read_bytes() for path in modules)).hexdigest()[:24]
