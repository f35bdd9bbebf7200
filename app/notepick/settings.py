"""Settings, read from the environment. Each field is the variable NOTEPICK_<FIELD>."""

import os
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct
from platformdirs import user_data_dir

from notepick.errors import InputError

Positive = Annotated[int, Meta(ge=1)]


class Settings(Struct, frozen=True, kw_only=True):
    home: str = msgspec.field(default_factory=lambda: user_data_dir("notepick", appauthor=False))
    database_url: str | None = None
    audit_log: bool = True
    retention_days: Annotated[int, Meta(ge=1, le=36_500)] | None = None
    host: str = "127.0.0.1"
    require_keys: bool | None = None  # by default, wherever other machines can reach the server
    allowed_hosts: str = ""  # comma-separated
    allowed_origins: str = ""  # comma-separated
    max_body_mb: Positive = 64
    max_queue: Positive = 128

    @property
    def folder(self) -> Path:
        return Path(self.home).expanduser()

    @property
    def max_body_bytes(self) -> int:
        return self.max_body_mb * 2**20


def read_settings(environment: Mapping[str, str] = os.environ) -> Settings:
    """An empty variable counts as unset."""
    names, values = [name.upper() for name in Settings.__struct_fields__], {}
    # Only near misses are refused, since an orchestrator may add NOTEPICK_ variables of its own.
    for variable, text in environment.items():
        given = variable.removeprefix("NOTEPICK_")
        if given in (variable, *names) or not text.strip() or given.endswith(("_PORT", "_USER")):
            continue
        if meant := get_close_matches(given, names, 1, cutoff=0.8):
            raise InputError(f"There is no setting NOTEPICK_{given}. Did you mean NOTEPICK_{meant[0]}?")
    for field in msgspec.structs.fields(Settings):
        variable = f"NOTEPICK_{field.name.upper()}"
        if text := environment.get(variable, "").strip():
            try:
                values[field.name] = msgspec.convert(text, field.type, strict=False)
            except msgspec.ValidationError as error:
                remedy = "Write true or false" if field.type in (bool, bool | None) else error
                raise InputError(f"{variable} cannot be {text!r}. {remedy}.") from None
    return Settings(**values)
