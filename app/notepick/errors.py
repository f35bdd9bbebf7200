"""Every failure that a user can cause or must act on. A message names the cause and the remedy."""


class NotepickError(Exception):
    """The root of the tree."""


class InputError(NotepickError):
    """A file, payload or option cannot be used as it is."""


class TooLargeError(InputError):
    """Input is past a stated limit."""


class BundleError(InputError):
    """A bundle is truncated, altered or of a format that this release does not know."""


class AccessError(NotepickError):
    """A server refused the client: its key is missing, revoked or of too low a role."""


class NotFoundError(NotepickError):
    """No such version, record or key."""


class UnavailableError(NotepickError):
    """The service cannot do this now, through no fault of the caller's: try again later."""
