"""One JSON object a line, on standard error. No line holds a key, a query or anything from a listing."""

import asyncio
import logging
import os
import traceback
from contextlib import suppress
from datetime import UTC, datetime

import msgspec

# Sixteen lines fit in the 4,096 bytes that a pipe takes whole, so workers' lines do not interleave.
_LINES_AT_ONCE = 16


def log(event: str, level: str = "info", **fields: object) -> None:
    _write(_line(event, level, fields))


def log_failure(error: BaseException, **fields: object) -> None:
    """The error's type and place, but not its message, which may quote a listing."""
    frames = traceback.extract_tb(error.__traceback__)
    stack = [f"{frame.filename}:{frame.lineno} in {frame.name}" for frame in frames]
    log("failure", "error", error=type(error).__name__, stack=stack, **fields)


class RequestLog:
    """A line for each request, written in batches to spare the event loop a system call each."""

    def __init__(self) -> None:
        self._lines: list[bytes] = []
        self._timer: asyncio.TimerHandle | None = None

    def add(self, fields: dict[str, object]) -> None:
        self._lines.append(_line("request", "info", fields))
        if len(self._lines) >= _LINES_AT_ONCE:
            self.flush()
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(0.1, self._on_timer)

    def flush(self) -> None:
        _write(b"".join(self._lines))
        self._lines.clear()

    def _on_timer(self) -> None:
        self._timer = None
        self.flush()


class JsonHandler(logging.Handler):
    """For uvicorn's own messages."""

    def emit(self, record: logging.LogRecord) -> None:
        log(record.getMessage().strip(), record.levelname.lower())
        if record.exc_info and record.exc_info[1]:
            log_failure(record.exc_info[1])


def _line(event: str, level: str, fields: dict[str, object]) -> bytes:
    return msgspec.json.encode({"time": datetime.now(UTC), "level": level, "event": event, **fields}) + b"\n"


def _write(lines: bytes) -> None:
    with suppress(OSError):  # a full disk must not fail a request by way of its log line
        os.write(2, lines)
