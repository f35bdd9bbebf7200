"""DataFrames as text, for the terminal and the reports alike."""

from typing import Any

import pandas as pd


class Table:
    """A captioned DataFrame. Floats are shown in percent, unless `formats` names their column."""

    def __init__(self, caption: str, data: Any, formats: dict[str, str] | None = None) -> None:
        self.caption, self.frame = caption, pd.DataFrame(data)
        self.header = list(self.frame.columns)
        specs = [(formats or {}).get(name) for name in self.header]
        self.rows = [list(map(cell, row, specs)) for row in self.frame.itertuples(index=False)]


def cell(value: Any, spec: str | None = None) -> str:
    """Format a number, an interval or a missing value."""
    if isinstance(value, tuple):
        return " to ".join(cell(end, spec) for end in value)
    if isinstance(value, str):
        return value
    return "-" if pd.isna(value) else format(value, spec or ("z.1%" if isinstance(value, float) else ","))
