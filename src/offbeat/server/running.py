"""Starting the service: the checks, and then the workers."""

import gc
import ipaddress
import json
import logging
import os
import socket
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import uvicorn

from offbeat.errors import SettingsError
from offbeat.recommender import load
from offbeat.server.app import create_app
from offbeat.server.guard import Guard
from offbeat.server.service import Service
from offbeat.server.stores import open_store

KEY_VARIABLE = "OFFBEAT_API_KEY"
#: How uvicorn is run, here and under the benchmark's empty handler.
STACK = {
    "server_header": False,
    "access_log": False,
    "log_level": "warning",
    "ws": "none",
    "proxy_headers": False,
}

logger = logging.getLogger("offbeat")
# uvicorn starts workers by name, so their settings travel in the environment.
_SETTINGS, _SHARED = "OFFBEAT_WORKER_SETTINGS", "PROMETHEUS_MULTIPROC_DIR"
_SHORTEST_KEY = 16


def serve(
    model: Path,
    store: str,
    host: str = "127.0.0.1",
    port: int = 8000,
    *,
    items: Path | None = None,
    workers: int = 1,
    lossy_store: bool = False,
) -> None:
    """Answer requests until the process is told to stop."""
    check_key(host, _key())
    port = _free_port(host, port)
    recommender = load(model)  # before a store is made for a mistyped model
    if items:
        recommender.with_items(items)
    size = f"{len(recommender.users):,} users, {len(recommender.items):,} items"
    del recommender
    gc.collect()  # each worker loads its own
    with closing(open_store(store)) as opened:
        if not lossy_store:
            opened.check_durable()
        opened.identity()
    os.environ[_SETTINGS] = json.dumps([str(model), store, items and str(items)])
    logger.info(f"Serving {model} ({size}) at http://{f'[{host}]' if ':' in host else host}:{port}")
    logger.info(f"Live events go to {'Redis' if opened.remote else store}.")
    with ExitStack() as stack:
        if workers > 1:
            os.environ[_SHARED] = stack.enter_context(tempfile.TemporaryDirectory(prefix="offbeat"))
        uvicorn.run(
            f"{__name__}:worker",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            timeout_graceful_shutdown=10,
            **STACK,  # type: ignore[arg-type]
        )


def worker() -> Guard:
    """The application of one worker process."""
    if not logger.handlers:
        logger.addHandler(logging.StreamHandler())
        logger.setLevel(logging.INFO)
    model, store, items = json.loads(os.environ[_SETTINGS])
    shared = Path(os.environ[_SHARED]) if _SHARED in os.environ else None
    gc.freeze()  # A walk through all that was imported would stall requests.
    service = Service(Path(model), open_store(store), items and Path(items), shared)
    return create_app(service, _key())


def check_key(host: str, key: str | None) -> None:
    if key and not (len(key) >= _SHORTEST_KEY and key.isascii() and key.isprintable()):
        raise SettingsError(f"{KEY_VARIABLE} needs at least {_SHORTEST_KEY} ASCII characters")
    if not (key or _is_loopback(host)):
        raise SettingsError(
            f"--host {host} is open to other machines, so it needs an API key in {KEY_VARIABLE}"
        )


def _key() -> str | None:
    return os.environ.get(KEY_VARIABLE, "").strip() or None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _free_port(host: str, port: int) -> int:
    """`port`, or any free one for 0."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise SettingsError(f"cannot listen on {host}:{port}: {cause}") from None
