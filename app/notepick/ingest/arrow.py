"""Between pyarrow and numpy by buffer: `pa.array` and `to_numpy` would make a server import pandas."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from notepick.numeric import Bools, Ints


def to_numpy(numbers: Any, null: float = 0) -> NDArray[Any]:
    """Read-only."""
    if numbers.null_count:
        numbers = pc.call_function("coalesce", [numbers, _scalar(null, numbers.type)])
    return np.from_dlpack(numbers)


@cache
def _scalar(value: float, kind: Any) -> Any:
    return pa.Array.from_buffers(pa.float64(), 1, [None, pa.py_buffer(np.float64(value).tobytes())]).cast(
        kind
    )[0]


def from_strings(cells: Sequence[str]) -> Any:
    """An empty one becomes null."""
    encoded = [cell.encode(errors="replace") for cell in cells]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    valid = np.packbits(np.diff(offsets) > 0, bitorder="little")
    return pa.Array.from_buffers(
        pa.string(), len(cells), [*map(pa.py_buffer, (valid, offsets, b"".join(encoded)))]
    )


def to_bools(flags: Any, null: bool) -> Bools:
    return to_numpy(flags.cast(pa.uint8()), null).astype(bool)


def take(column: Any, rows: Ints) -> Any:
    """Row -1 gives a null."""
    valid = np.packbits(rows >= 0, bitorder="little")
    places = pa.Array.from_buffers(
        pa.int64(), len(rows), [*map(pa.py_buffer, (valid, rows.astype(np.int64)))]
    )
    return column.take(places)
