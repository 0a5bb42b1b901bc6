"""The lines that say where the server is, once it answers there."""

import http.client
import logging
import os
import shlex
import stat
import sys
import time
from contextlib import closing, suppress
from urllib.parse import quote

from offbeat.server.keys import KEY_VARIABLE

logger = logging.getLogger("offbeat")
_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "": "127.0.0.1", "::": "::1"}


def announce(
    what: str, host: str, port: int, own_key: str | None, keyed: bool, experiment: bool = False
) -> None:
    """Wait for an answer, and then print the page's address and a request to try.

    `own_key` is a key that the server made. A key from the environment is never printed.
    """
    host = _LOOPBACK_OF.get(host, host)
    while not _answers(host, port):
        time.sleep(0.05)
    address = page = f"http://{f'[{host}]' if ':' in host else host}:{port}"
    header = f' -H "Authorization: Bearer ${KEY_VARIABLE}"' if keyed else ""
    if own_key:
        _make_log_private()
        page = f"{address}/#key={quote(own_key)}"
        header = f" -H {shlex.quote(f'Authorization: Bearer {own_key}')}"
    body = """-H 'Content-Type: application/json' -d '{"history": []}'"""
    if experiment:
        results = f"{address}/experiment/page{page.removeprefix(address).removeprefix('/')}"
        logger.info(f"The experiment's results are at {results}")
    logger.info(f"Serving {what} at {page}")
    logger.info(f"curl {shlex.quote(f'{address}/recommend')}{header} {body}")


def _answers(host: str, port: int) -> bool:
    try:
        with closing(http.client.HTTPConnection(host, port, timeout=5)) as connection:
            connection.request("HEAD", "/")
            connection.getresponse()
    except OSError, http.client.HTTPException:
        return False
    return True


def _make_log_private() -> None:
    """A file that takes our messages is about to hold the key, as in `offbeat serve 2> log`."""
    with suppress(OSError):
        mode = os.fstat(log := sys.stderr.fileno()).st_mode
        if os.name == "posix" and stat.S_ISREG(mode) and mode & 0o077:
            os.fchmod(log, mode & 0o700)
            logger.info("This log holds the key, so it is now for its owner alone.")
