"""How a long job reports its progress."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with the step's name, the work done so far, and the step's total work."""
