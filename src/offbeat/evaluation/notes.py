"""The notes that an evaluation gives while it runs, kept for its report."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

logger = logging.getLogger("offbeat")


def report_progress(line: str) -> None:
    """A line for whoever is waiting, which the report does not need."""
    logger.info(line, extra={"progress": True})


@contextmanager
def collected_notes(shown: bool = True) -> Iterator[list[str]]:
    """This thread's notes inside the block, each once. Unless `shown`, they go no further."""
    notes: list[str] = []
    level, wanted, thread = logger.level, logger.getEffectiveLevel(), threading.get_ident()

    def collect(record: logging.LogRecord) -> bool:
        if record.thread == thread and not hasattr(record, "progress"):
            if (note := record.getMessage()) in notes or not shown:
                return False
            notes.append(note)
        return record.levelno >= wanted

    logger.setLevel(min(wanted, logging.INFO))
    logger.filters.insert(0, collect)  # the innermost block decides first
    try:
        yield notes
    finally:
        logger.removeFilter(collect)
        logger.setLevel(level)
