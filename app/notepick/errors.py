"""Every failure that a user can cause or must act on. A message names the cause and the remedy."""

from typing import Self


class Message(str):
    """A sentence for a user, with a stable code for programs."""

    code: str

    def __new__(cls, code: str, text: str) -> Self:
        message = super().__new__(cls, text)
        message.code = code
        return message

    def __reduce__(self) -> tuple[type[Self], tuple[str, str]]:
        return type(self), (self.code, str(self))


def code_of(warning: str) -> str:
    """Return a message's code, and for other text a general one."""
    return warning.code if isinstance(warning, Message) else "warning"


def counted(count: int, one: str, many: str) -> str:
    """Word a count with what follows it: "1 note is", or "1,200 notes are"."""
    return f"1 {one}" if count == 1 else f"{count:,} {many}"


class NotepickError(Exception):
    """The root of the tree. `code` is stable, so that programs need not parse the message."""

    code = "error"

    def __init__(self, message: str, code: str | None = None) -> None:
        super().__init__(message)
        self.code = code or self.code


class InputError(NotepickError):
    """A file, payload or option cannot be used as it is."""

    code = "invalid_input"


class TooLargeError(InputError):
    """Input is past a stated limit."""

    code = "too_large"


class BundleError(InputError):
    """A bundle is truncated, altered or of a format that this release does not know."""

    code = "invalid_bundle"


class AccessError(NotepickError):
    """A server refused the client: its key is missing, revoked or of too low a role."""

    code = "access_denied"


class NotFoundError(NotepickError):
    """No such version, record or key."""

    code = "not_found"


class UnavailableError(NotepickError):
    """The service cannot do this now, through no fault of the caller's: try again later."""

    code = "unavailable"
