"""Real servers on free loopback ports, for the tests and the benchmarks."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import httpx
import redis

from offbeat.cli import main
from offbeat.live.addresses import open_store
from offbeat.live.export import export

OFFBEAT = str(Path(sys.executable).with_name("offbeat"))
KEY = "a-key-of-sixteen-or-more"
AUTHORIZATION = {"Authorization": f"Bearer {KEY}"}


def run(*arguments):
    """The exit status of an `offbeat` command, run in this process."""
    try:
        main(list(map(str, arguments)))
    except SystemExit as ended:
        return ended.code


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"still false after {seconds} s: {condition}")
        time.sleep(0.02)


@contextmanager
def listening(command, port, **options):
    """A process that accepts connections. It and its children are killed at the end."""
    process = subprocess.Popen(list(map(str, command)), start_new_session=True, **options)

    def accepts():
        if process.poll() is not None:
            raise RuntimeError(f"{command} ended with {process.returncode}")
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_for(accepts)
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextmanager
def offbeat_server(model, *options, key=KEY, before=(), **popen):
    """A client of `offbeat serve`, with the server's `process`. `before` is a command to run it."""
    port = free_port()
    command = [*before, OFFBEAT, "serve", model, "--port", port, *options]
    # A killed server cannot clear away its temporary folder, so that goes beside the model.
    variables = {"TMPDIR": str(Path(model).parent.absolute()), "OFFBEAT_API_KEY": key or ""}
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    url = f"http://127.0.0.1:{port}"
    with (
        listening(command, port, env=os.environ | variables, **popen) as process,
        httpx.Client(base_url=url, headers=headers, timeout=90, trust_env=False) as client,
    ):
        client.process = process
        yield client


@contextmanager
def redis_server(folder, port=None, *settings, program="redis-server"):
    """The address of a Redis that keeps every write in `folder`, unless `settings` say no."""
    port = port or free_port()
    Path(folder).mkdir(exist_ok=True)
    command = [program, "--bind", "127.0.0.1", "--port", port, "--dir", folder, "--save", ""]
    durable = ["--appendonly", "yes", "--appendfsync", "always"]
    with listening([*command, *durable, *settings], port, stdout=subprocess.DEVNULL):
        yield f"redis://127.0.0.1:{port}"


def fit(log, *options):
    """The model file that `offbeat fit` writes beside `log`."""
    model = log.with_name("music.offbeat")
    assert run("fit", log, "--accuracy-budget", "none", "-o", model, *options) == 0
    return model


def exported(path, writes):
    """The export of the store beside `path`, once it has taken `writes`."""
    with closing(open_store(str(path.with_suffix(".events")))) as store:
        store.append(writes)
        export(store, path)
    return path


def lose(address):
    """Remove a store of either kind."""
    if "://" in address:
        redis.Redis.from_url(address).flushdb()
    else:
        Path(address).unlink()


def stored_redis(folder, program="redis-server", version=1):
    """`redis_server`, with the store of that format, as a Redis 6.2 saved it."""
    shutil.copy(
        Path(__file__).with_name("stored") / f"format-{version}.rdb", Path(folder, "dump.rdb")
    )
    return redis_server(folder, None, "--appendonly", "no", program=program)
