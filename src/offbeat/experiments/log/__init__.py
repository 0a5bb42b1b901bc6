"""The impression log. It lies beside the store of events, and is no part of it."""

from pathlib import Path

from offbeat.experiments.log.base import ImpressionLog
from offbeat.experiments.log.sqlite import SqliteLog
from offbeat.extras import needing
from offbeat.live.addresses import is_file


def log_file(store: str) -> Path:
    return Path(f"{Path(store).expanduser().resolve()}.impressions")


def open_log(store: str) -> ImpressionLog:
    """The log beside the store at this address. Nothing is written until an experiment starts."""
    if is_file(store):
        return SqliteLog(log_file(store))
    with needing("redis"):
        from offbeat.experiments.log.redis import RedisLog

    return RedisLog(store)
