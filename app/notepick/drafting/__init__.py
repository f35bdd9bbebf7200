"""Draft a platform's definition from its loan tape: `notepick platforms init`."""

from notepick.drafting.writing import draft_definition

__all__ = ["draft_definition"]
