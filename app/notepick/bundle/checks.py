"""Checks on a part's arrays. Compiled loops index without bounds checks, so every size is proved here."""

import numpy as np
from numpy.typing import NDArray


def require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"{what} is not as it must be")


def numbers(array: NDArray[np.generic], *shape: int | None, dtype: type = np.float64) -> None:
    """The array has this type and shape (None is any length), and is finite."""
    require(array.dtype == dtype and array.ndim == len(shape), "an array's type")
    require(
        all(want in (None, got) for want, got in zip(shape, array.shape, strict=True)), "an array's shape"
    )
    require(np.isfinite(array).all(), "an array's content")


def indexes(array: NDArray[np.generic], length: int | None, limit: int) -> None:
    """The array holds indices into something of `limit` items."""
    numbers(array, length, dtype=np.uint32)
    require((array.astype(np.int64) < limit).all(), "an index")
