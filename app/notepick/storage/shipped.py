"""The folders that ship with Notepick."""

from pathlib import Path
from typing import Literal


def shipped_folder(name: Literal["models", "migrations", "examples"]) -> Path:
    """A wheel carries it inside the package; a checkout has it at the top level."""
    package = Path(__file__).resolve().parents[1]
    return package / name if (package / name).is_dir() else package.parents[1] / name
