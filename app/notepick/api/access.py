"""Who may call: keys, and on a server without them, only this machine's programs and our own page."""

from collections.abc import Mapping
from ipaddress import ip_address

from starlette.exceptions import HTTPException

from notepick.errors import InputError
from notepick.services.keys import valid_keys
from notepick.settings import Settings
from notepick.storage.database import Database

Headers = Mapping[bytes, bytes]


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def needs_keys(settings: Settings) -> bool:
    """Always off loopback; by default also behind a proxy, which is what `allowed_hosts` announces."""
    if not is_loopback(settings.host):
        return True
    return bool(settings.allowed_hosts) if settings.require_keys is None else settings.require_keys


def refuse_to_start_without_keys(settings: Settings, database: Database) -> None:
    if needs_keys(settings) and not valid_keys(database):
        raise InputError(
            "Other machines could reach this server, so it needs a key, and there is none. "
            "Make one with `notepick keys create --role admin`."
        )


def listed(setting: str) -> list[str]:
    return [item.strip().rstrip("/").lower() for item in setting.split(",") if item.strip()]


class Sites:
    """Keeps other sites' pages out. A browser sends their requests from this machine, keys or no keys."""

    def __init__(self, settings: Settings) -> None:
        proxies = {name.encode() for name in listed(settings.allowed_hosts)}
        own = f"[{settings.host}]" if ":" in settings.host else settings.host
        self._hosts = {b"localhost", b"127.0.0.1", b"[::1]", own.encode(), *proxies}
        self._any_host = not is_loopback(settings.host)  # its names are unknown, and keys guard it
        self._proxies = proxies
        self._unannounced_proxy_is_unsafe = not proxies and not needs_keys(settings)
        self._origins = {origin.encode() for origin in listed(settings.allowed_origins)}

    def check(self, method: str, headers: Headers) -> None:
        host = headers.get(b"host", b"").lower()
        # A site can point its own name at 127.0.0.1, and its page then counts as having our origin.
        if not (self._any_host or _names(host, self._hosts)):
            raise HTTPException(403, "This Host is not allowed. Add it to NOTEPICK_ALLOWED_HOSTS.")
        if self._unannounced_proxy_is_unsafe and (b"x-forwarded-for" in headers or b"forwarded" in headers):
            raise HTTPException(403, "This came through a proxy. Put its name in NOTEPICK_ALLOWED_HOSTS.")
        if (origin := headers.get(b"origin")) is not None:
            site = origin.lower().partition(b"://")[2]
            allowed = site == host or site in self._proxies or origin.lower() in self._origins
        else:
            followed_link = method == "GET" and headers.get(b"sec-fetch-dest") == b"document"
            allowed = followed_link or headers.get(b"sec-fetch-site") not in (b"cross-site", b"same-site")
        if not allowed:
            raise HTTPException(403, "Another site sent this. Add its origin to NOTEPICK_ALLOWED_ORIGINS.")


def _names(host: bytes, names: set[bytes]) -> bool:
    """Whether a Host header is one of these names, with or without a port."""
    name, _, port = host.rpartition(b":")
    return (name in names and port.isdigit()) or host in names
