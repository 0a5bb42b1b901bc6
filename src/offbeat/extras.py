"""The optional dependencies of the service."""

from collections.abc import Iterator
from contextlib import contextmanager

from offbeat.errors import MissingExtraError


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Turn a failed import in this block into the command that mends it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'{error.name} is not installed; `pip install ".[{extra}]"` in a clone adds it'
        ) from None
