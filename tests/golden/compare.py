"""Compare a response with the one that the first release gave. Added keys are always allowed."""

import math
import re

# Sentences may be reworded, and ids and times differ in each run, so these keys are compared by type.
PROSE = {"warnings", "detail", "title", "message", "reason", "cash_reason", "text", "label", "notes"}
PROSE |= {"findings", "left_out"}
VOLATILE = {"request_id", "created_at", "stored_at", "promoted_at", "revoked_at", "since"}
GENERATED_ID = re.compile(r"[0-9a-f]{16,}")
# The keys of these objects are data, so they change with the figures.
MAPPINGS = {"mix"}


def differences(released, current, figures=True, loose=PROSE | VOLATILE, path="$"):
    """Yield a line for each departure of `current`. Without `figures`, only keys and types count."""
    if released is None and not figures:
        return
    if _json_type(released) is not _json_type(current):
        yield f"{path}: {released!r:.80} became {current!r:.80}"
    elif isinstance(released, dict):
        for key, value in released.items():
            if key not in current:
                yield f"{path}.{key} is gone"
            elif key in loose or (key in MAPPINGS and not figures):
                if value is not None and _json_type(value) is not _json_type(current[key]):
                    yield f"{path}.{key}: {value!r:.80} became {current[key]!r:.80}"
            else:
                yield from differences(value, current[key], figures, loose, f"{path}.{key}")
    elif isinstance(released, list):
        if len(released) != len(current) and (figures or not current):
            yield f"{path}: {len(released)} items became {len(current)}"
        elif figures:
            for index, pair in enumerate(zip(released, current, strict=True)):
                yield from differences(*pair, figures, loose, f"{path}[{index}]")
        elif released:
            for index, item in enumerate(current):
                tries = ([*differences(old, item, False, loose, f"{path}[{index}]")] for old in released)
                if all(tries):
                    yield from differences(released[0], item, False, loose, f"{path}[{index}]")
    elif figures and not _same(released, current, bool(loose)):
        yield f"{path}: {released!r:.80} became {current!r:.80}"


def _json_type(value):
    return float if type(value) is int else type(value)


def _same(released, current, new_ids):
    if isinstance(released, float):
        # Responses are rounded to six places, and the last can differ between processors.
        return math.isclose(released, current, rel_tol=1e-5, abs_tol=2e-6)
    if new_ids and isinstance(released, str) and GENERATED_ID.fullmatch(released):
        return bool(current)
    return released == current


def missing_figures(released, current):
    """The decimal figures of a printed table or report that no longer appear. Its layout is free."""
    figure = re.compile(r"\d[\d,]*\.\d+")
    return sorted(set(figure.findall(released)) - set(figure.findall(current)))
