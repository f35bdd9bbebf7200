"""What a back-test keeps between runs: its models, its built-in results, and the strategies tried."""

import hashlib
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar
from uuid import uuid4

import numpy as np
import pandas as pd
from pydantic_core import to_json

from notepick.errors import BundleError
from notepick.loans.history import History

_Value = TypeVar("_Value")


class Cache:
    """Files in `folder`, under the history's hash and the code's. Without a folder, nothing is kept.

    A file that cannot be read is made again, and one that cannot be written is done without.
    """

    def __init__(self, folder: Path | None, history: History) -> None:
        self._tried = self._results = None
        if folder is not None:
            rows, layout = _row_hashes(history), history.loans.layout
            # The same loans in another order break ties in another way, but are no new history to try on.
            home = folder / _digest(np.sort(rows).tobytes())
            key = _digest(rows.tobytes(), to_json([layout.platform, layout.definition]))
            self._tried, self._results = home / "tried", home / "results" / _code_digest() / key
            for stale in set(home.glob("results/*")) - {self._results.parent}:
                shutil.rmtree(stale, ignore_errors=True)

    def fetch(self, key: object, compute: Callable[[], bytes], decode: Callable[[bytes], _Value]) -> _Value:
        """Decode what is kept under `key`, computing it first if need be."""
        if self._results is None:
            return decode(compute())
        path = self._results / _digest(to_json(key))
        with suppress(OSError, ValueError, BundleError):
            return decode(path.read_bytes())
        content = compute()
        _write(path, content)
        return decode(content)

    def count_try(self, key: object) -> int:
        """Record a strategy, and count the different ones that have been tried on this history."""
        if self._tried is None:
            return 1
        name = _digest(to_json(key))
        _write(self._tried / name, to_json(key))
        return len({name, *(path.name for path in self._tried.glob("[!.]*"))})


def _write(path: Path, content: bytes) -> None:
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{uuid4().hex}")
        partial.write_bytes(content)
        partial.replace(path)


def _row_hashes(history: History) -> np.ndarray:
    loans, outcomes = history.loans, [getattr(history, field.name) for field in fields(history)]
    columns = [*loans.numbers.T, *(column for column in outcomes if isinstance(column, np.ndarray))]
    columns += [np.array(loans.texts[name], dtype=object) for name in sorted(loans.texts)]
    frame = pd.DataFrame(dict(enumerate(columns)), copy=False)
    return np.asarray(pd.util.hash_pandas_object(frame, index=False))


def _code_digest() -> str:
    """Hash Notepick's source, and the versions of the libraries that fit and optimise."""
    sources = sorted(path for path in Path(__file__).parents[2].rglob("*") if path.suffix in (".py", ".toml"))
    libraries = [version(name) for name in ("numpy", "piqp", "scikit-learn", "scipy")]
    return _digest(*map(Path.read_bytes, sources), to_json(libraries))


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"".join(parts)).hexdigest()[:24]
