"""Who may ask. Recommendations reveal what people bought, so only this machine may without a token."""

import hmac
import ipaddress
import re
from dataclasses import dataclass, field
from functools import lru_cache

from goeswith.core.errors import InputError
from goeswith.serving.messages import RefusedError

_HOST_HEADER = re.compile(r"\[(.+)\](?::\d*)?|([^:]+)(?::\d*)?")


@dataclass(frozen=True)
class Access:
    """The address that the server listens on, and the bearer token that it asks for, if any."""

    host: str = "127.0.0.1"
    token: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.token is not None and not re.fullmatch(r"[!-~]+", self.token):
            raise InputError("The token must be one word of printable ASCII. Make one with: openssl rand -hex 32")
        if self.token is None and not _is_loopback(self.host):
            raise InputError(
                f"Serving on {self.host!r} needs a bearer token, because recommendations reveal what people bought. "
                "Set GOESWITH_TOKEN, or leave --host out to serve this machine only."
            )

    def check_host(self, header: bytes) -> None:
        """On loopback, refuse a web page whose own name was pointed at this machine (DNS rebinding)."""
        if _is_loopback(self.host) and not _names_loopback(header):
            raise RefusedError(400, "Host", "This server answers only to localhost and loopback addresses.")

    def admits(self, authorization: bytes) -> bool:
        """Whether an Authorization header is enough."""
        if self.token is None:
            return True
        scheme, _, given = authorization.partition(b" ")
        return hmac.compare_digest(given.strip(), self.token.encode()) and scheme.lower() == b"bearer"


@lru_cache(maxsize=16)
def _names_loopback(header: bytes) -> bool:
    found = _HOST_HEADER.fullmatch(header.decode("latin-1"))
    return found is not None and _is_loopback(found[1] or found[2])


@lru_cache(maxsize=16)
def _is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
