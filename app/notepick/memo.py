"""A cache for the innermost loops, where a hit is one dict lookup."""

from collections.abc import Callable
from typing import Any


class Memo(dict[Any, Any]):
    """A function's recent results by argument. Long arguments are not kept, so memory stays bounded."""

    def __init__(self, function: Callable[[Any], Any], entries: int, longest: int) -> None:
        self.function, self.entries, self.longest = function, entries, longest

    def __missing__(self, key: Any) -> Any:
        result = self.function(key)
        size = sum(map(len, key), len(key)) if type(key) is tuple else len(key) if type(key) is str else None
        if size is not None and size <= self.longest:  # numbers are not kept, since True equals 1
            if len(self) >= self.entries:
                self.clear()
            self[key] = result
        return result
