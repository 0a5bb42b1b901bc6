"""The standard streams: results on stdout, and notes and progress bars on stderr."""

import io
import logging
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from time import monotonic
from typing import Any

lazy from rich.console import Console
lazy from rich.progress import Progress

from offbeat.errors import OutputError
from offbeat.parallel import reporting

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_SECONDS_BEFORE_A_BAR = 0.3


def printable(text: str) -> str:
    """Text that a terminal shows and does not obey: control characters are spelled out."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def say(line: str) -> None:
    """One line for the user, apart from the results."""
    print(printable(line), file=sys.stderr)


class _Stdout(io.FileIO):
    """Raises an error of ours when a write fails, and drops what is still to be written."""

    failed = False

    def write(self, data: Any) -> int:
        try:
            return len(data) if self.failed else super().write(data)
        except OSError as error:
            self.failed = True
            if isinstance(error, BrokenPipeError):  # `| head` has had enough: Typer ends quietly
                raise
            raise OutputError(f"cannot write to standard output: {error.strerror}") from None


@contextmanager
def checked_stdout() -> Iterator[None]:
    """While a command runs, a file or pipe gets UTF-8, and a failed write is an `OutputError`."""
    stdout = sys.stdout
    if stdout is None:  # It was closed. Writing to one that is only open to read fails alike.
        raw = _Stdout(os.open(os.devnull, os.O_RDONLY), "w")
    elif not stdout.isatty() and sys.stdout is sys.__stdout__:
        raw = _Stdout(stdout.fileno(), "w", closefd=False)
    else:
        if isinstance(stdout, io.TextIOWrapper):
            stdout.reconfigure(errors="backslashreplace")
        yield
        return
    stream = io.TextIOWrapper(io.BufferedWriter(raw), "utf-8", "replace", line_buffering=True)
    with stream, redirect_stdout(stream):
        yield


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def reporting_to_stderr() -> Iterator[None]:
    """Show the library's notes and progress while a command runs."""
    logger, handler = logging.getLogger("offbeat"), _Notes()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with reporting(_progress_bar):
            yield
    finally:
        logger.removeHandler(handler)


@contextmanager
def _progress_bar(label: str, steps: int) -> Iterator[Callable[[], None]]:
    started, done, bar = monotonic(), 0, None

    def advance() -> None:
        nonlocal done, bar
        done += 1
        if bar:
            bar.update(bar.task_ids[0], completed=done)
        elif monotonic() - started > _SECONDS_BEFORE_A_BAR and sys.stderr.isatty():
            bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            bar.add_task(label, total=steps, completed=done)
            stack.enter_context(bar)

    with ExitStack() as stack:
        yield advance
