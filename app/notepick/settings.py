"""Settings, read from the environment. Each field is the variable NOTEPICK_<FIELD>."""

import os
from difflib import get_close_matches
from functools import cached_property
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated

from platformdirs import user_data_path
from pydantic import BeforeValidator, Field, PositiveInt, ValidationError, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from notepick.errors import InputError


def _split(names: str) -> set[str]:
    return {name.strip().rstrip("/").lower() for name in names.split(",") if name.strip()}


CommaSeparated = Annotated[frozenset[str], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="NOTEPICK_", frozen=True, validate_default=False)

    home: Path = Field(default_factory=lambda: user_data_path("notepick", appauthor=False))
    database_url: str | None = None
    audit_log: bool = True
    retention_days: int | None = Field(default=None, ge=1, le=36_500)
    host: str = "127.0.0.1"
    require_keys: bool | None = None
    allowed_hosts: CommaSeparated = frozenset()
    allowed_origins: CommaSeparated = frozenset()
    max_body_mb: PositiveInt = 64
    max_queue: PositiveInt = 128

    @model_validator(mode="before")
    @classmethod
    def _ignore_blanks(cls, values: dict[str, object]) -> dict[str, object]:
        stripped = {name: v.strip() if isinstance(v, str) else v for name, v in values.items()}
        return {name: value for name, value in stripped.items() if value != ""}

    @property
    def max_body_bytes(self) -> int:
        return self.max_body_mb * 2**20

    @property
    def on_loopback(self) -> bool:
        try:
            return ip_address(self.host).is_loopback
        except ValueError:
            return self.host.lower() == "localhost"

    @cached_property
    def needs_keys(self) -> bool:
        """Always off loopback; by default also behind a proxy, which `allowed_hosts` announces."""
        if not self.on_loopback:
            return True
        return bool(self.allowed_hosts) if self.require_keys is None else self.require_keys


def read_settings() -> Settings:
    """Read the environment, and refuse a wrong value or a misspelt name with an InputError."""
    names = [name.upper() for name in Settings.model_fields]
    # Only near misses are refused, since an orchestrator may add NOTEPICK_ variables of its own.
    for variable, text in os.environ.items():
        given = variable.removeprefix("NOTEPICK_")
        if given in (variable, *names) or not text.strip() or given.endswith(("_PORT", "_USER")):
            continue
        if meant := get_close_matches(given, names, 1, cutoff=0.8):
            raise InputError(f"There is no setting NOTEPICK_{given}. Did you mean NOTEPICK_{meant[0]}?")
    try:
        return Settings()
    except ValidationError as error:
        fault = error.errors()[0]
        remedy = "Write true or false" if fault["type"] == "bool_parsing" else fault["msg"]
        variable = f"NOTEPICK_{fault['loc'][0]}".upper()
        raise InputError(f"{variable} cannot be {fault['input']!r}. {remedy}.") from None
