"""Who may ask: the holder of the API key or, with `--no-key`, this machine's own programs."""

import hmac
import re

from offbeat.server.refusals import RefusalError

_LOOPBACK = re.compile(rb"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
#: The names of the headers that proxies and tunnels add, each on a line.
_FORWARDED = re.compile(
    rb"forward|[-_]ip$|^via$|^cdn-loop$|^(x-original|x-envoy|x-proxy|cf|tailscale)-", re.MULTILINE
)
_JSON = b"application/json"

Headers = dict[bytes, bytes]


def check_key(headers: Headers, key: bytes) -> None:
    scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
    if not (scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), key)):
        raise RefusalError(401, "Authorization: send `Bearer` and the API key")


def check_local(headers: Headers) -> None:
    # Against DNS rebinding: a site can resolve its name to 127.0.0.1, but Host shows the name.
    host, origin = headers.get(b"host", b""), headers.get(b"origin")
    if not _LOOPBACK.fullmatch(host):
        raise RefusalError(403, "Host: without an API key, only localhost and 127.0.0.1 are served")
    if origin and origin.partition(b"://")[2] != host:
        raise RefusalError(403, "Origin: another site's page may not use this service")
    if _FORWARDED.search(b"\n".join(headers)):
        raise RefusalError(403, "Forwarded: a request through a proxy needs a server with a key")


def check_json(headers: Headers) -> None:
    """JSON from another site needs a CORS preflight, which the service never grants."""
    kind = headers.get(b"content-type", b"")
    if kind != _JSON and kind.partition(b";")[0].strip().lower() != _JSON:
        raise RefusalError(415, "Content-Type: it must be application/json")
