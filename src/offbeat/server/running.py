"""Starting the service: the checks, and then the workers."""

import gc
import ipaddress
import logging
import multiprocessing
import os
import signal
import socket
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from threading import Thread
from typing import Any

import msgspec
import uvicorn

from offbeat.errors import SettingsError
from offbeat.experiments.definition import Experiment, read_experiment
from offbeat.experiments.log import open_log
from offbeat.live.addresses import is_file
from offbeat.live.attaching import attach, state_file
from offbeat.live.export import HELD
from offbeat.live.fresh_items import FreshItems
from offbeat.live.store import now
from offbeat.recommender import load
from offbeat.server.announcing import announce
from offbeat.server.app import create_app
from offbeat.server.connections import SECONDS_KEPT_ALIVE, Connection
from offbeat.server.keys import KEY_VARIABLE, given_key, kept_key
from offbeat.server.service import Service
from offbeat.server.variants import check_variants

#: How uvicorn is run, here and under the benchmark's empty handler.
STACK: dict[str, Any] = {
    "http": Connection,
    "timeout_keep_alive": SECONDS_KEPT_ALIVE,
    "server_header": False,
    "access_log": False,
    "log_level": "warning",
    "ws": "none",
    "proxy_headers": False,
}

logger = logging.getLogger("offbeat")
# uvicorn starts workers by name, so their settings travel in the environment.
_SETTINGS, _SHARED = "OFFBEAT_WORKER_SETTINGS", "PROMETHEUS_MULTIPROC_DIR"


class _WorkerSettings(msgspec.Struct):
    model: str
    store: str
    items: str | None
    lossy_store: bool
    key: str | None
    experiment: Experiment | None


def serve(
    model: Path,
    store: str,
    host: str = "127.0.0.1",
    port: int = 8000,
    *,
    items: Path | None = None,
    experiment_file: Path | None = None,
    workers: int = 1,
    lossy_store: bool = False,
    new_store: bool = False,
    no_key: bool = False,
) -> None:
    """Answer requests until the process is told to stop."""
    key, own_key = given_key(), None
    if no_key and key:
        raise SettingsError(f"--no-key contradicts {KEY_VARIABLE}; drop one of them")
    if no_key and not _is_loopback(host):
        raise SettingsError(f"--host {host} is open to other machines, so --no-key is refused")
    port = _free_port(host, port)
    experiment = read_experiment(experiment_file) if experiment_file else None
    size, fitted_on = _inspect(model, items)  # before a store is made for a mistyped model
    opened = attach(model, store, fitted_on=fitted_on, lossy=lossy_store, new=new_store)[0]
    with closing(opened), closing(open_log(store)) as log:
        log.runs()  # A damaged log is refused here, and not by each worker.
        if experiment:
            try:
                check_variants(experiment, model, items, opened)
                log.start(experiment, now())
            except SettingsError as error:
                raise SettingsError(f"{experiment_file}: {error}") from None
    gc.collect()  # each worker loads its own model
    logger.info(f"Live events go to {store if is_file(store) else 'Redis'}.")
    if not (key or no_key):
        path = Path(f"{store}.key") if is_file(store) else state_file(model, ".events.key")
        key = own_key = kept_key(path.expanduser())
        logger.info(f"The API key is in {path}.")
    settings = _WorkerSettings(
        str(model), store, str(items) if items else None, lossy_store, key, experiment
    )
    os.environ[_SETTINGS] = msgspec.json.encode(settings).decode()
    announcement = f"{model} ({size})", host, port, own_key, bool(key), bool(experiment)
    Thread(target=announce, args=announcement, daemon=True).start()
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
            **STACK,
        )


def worker() -> Any:
    """The application of one worker process."""
    Thread(target=_stop_with_parent, daemon=True).start()
    if not logger.handlers:
        logger.addHandler(logging.StreamHandler())
        logger.setLevel(logging.INFO)
    settings = msgspec.json.decode(os.environ[_SETTINGS], type=_WorkerSettings)
    model, items = Path(settings.model), Path(settings.items) if settings.items else None
    shared = Path(os.environ[_SHARED]) if _SHARED in os.environ else None
    gc.freeze()  # Else a full collection visits every imported object, and stalls requests.
    store, deletions = attach(model, settings.store, lossy=settings.lossy_store)
    log, experiment = open_log(settings.store), settings.experiment
    service = Service(
        model, store, deletions, items, shared, impressions=log, experiment=experiment
    )
    return create_app(service, settings.key)


def _inspect(model: Path, items: Path | None) -> tuple[str, list[str]]:
    """The model's size in words, and the stores whose events it holds."""
    recommender = load(model)
    size = f"{len(recommender.users):,} users, {len(recommender.items):,} items"
    if items:
        table = FreshItems(items, recommender)
        recommender.with_items(table.catalog)
        size += f", {table.listed(recommender):,} of them in {items}"
    return size, list(recommender.metadata.get(HELD, ()))


def _stop_with_parent() -> None:
    """A parent that is killed cannot stop its workers, and they would keep the port."""
    if parent := multiprocessing.parent_process():
        parent.join()
        signal.raise_signal(signal.SIGTERM)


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
