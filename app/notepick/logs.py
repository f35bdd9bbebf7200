"""One JSON object a line: `logger.info("event", {"field": value})`. No line holds a borrower's data."""

import logging
import re
import traceback
from datetime import UTC, datetime

import msgspec

_QUOTED_OR_NUMBER = re.compile(r"""(?<!\w)b?(['"]).*?\1(?!\w)|(?<!\w)\d[\w.,]*""", re.DOTALL)
MAX_MESSAGE_CHARS = 500


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "event": record.getMessage().strip(),
            **(record.args if isinstance(record.args, dict) else {}),
        }
        if record.exc_info and (error := record.exc_info[1]):
            line["error"] = type(error).__name__
            line["message"] = redact(str(error), b"".join(getattr(record, "body", ())))
            line["stack"] = [
                f"{f.filename}:{f.lineno} in {f.name}" for f in traceback.extract_tb(error.__traceback__)
            ]
        return msgspec.json.encode(line, enc_hook=str).decode()


def redact(message: str, body: bytes) -> str:
    """Mask whatever may have come from a listing: quoted text, numbers, and the request's own words."""
    message, body = _QUOTED_OR_NUMBER.sub("*", message)[:MAX_MESSAGE_CHARS], body.lower()

    def mask(word: re.Match[str]) -> str:
        sent = re.search(rb"%b(?<![a-z]%b)(?![a-z])" % ((word[0].lower().encode(),) * 2), body)
        return "*" if sent or not word[0].isascii() else word[0]

    return re.sub(r"\w+", mask, message.encode(errors="replace").decode())
