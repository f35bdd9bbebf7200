"""What the schemas share."""

from functools import partial
from operator import is_
from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Options(BaseModel):
    """A request's options. An unknown one is refused, so that a typing slip never changes a result."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def optional(**settings: Any) -> Any:
    """Declare a field that is left out of the JSON when it has no value."""
    return Field(default=None, exclude_if=partial(is_, None), **settings)
