"""Refusing a fit that cannot succeed, before it starts."""

import math
import os
from contextlib import suppress
from pathlib import Path

from offbeat.errors import LimitError


def require_memory(needed: float, model: str, remedy: str, limit_gb: float | None = None) -> None:
    """Refuse if `needed` bytes exceed the limit, or what the machine or its container has."""
    if limit_gb and needed > 1e9 * limit_gb:
        raise LimitError(
            f"{model} needs about {needed / 1e9:,.2f} GB for this log, and may take "
            f"{limit_gb:g} GB; {remedy}"
        )
    if needed > (installed := _installed()):
        raise LimitError(
            f"{model} needs about {needed / 1e9:,.1f} GB for this log, and there are "
            f"{installed / 1e9:,.1f} GB; {remedy}"
        )


def _installed() -> float:
    size = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if os.name != "nt" else math.inf
    with suppress(OSError, ValueError):  # no container, or one without a limit
        return min(size, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return size
