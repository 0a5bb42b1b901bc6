"""What the service is measured against: `python -m benchmarks.plain_servers PORT NAME [FILE]`."""

import gc
import sqlite3
import sys
import time

import uvicorn
from litestar import Litestar, post

from offbeat.server.messages import EventsRequest
from offbeat.server.running import STACK


def empty():
    """A Litestar handler that reads no body, behind no check and no metrics."""

    @post("/", status_code=200)
    async def answer() -> dict[str, list[str]]:
        return {"items": []}

    return Litestar([answer], logging_config=None)


def bare():
    """uvicorn alone."""

    async def answer(scope, _, send):
        if scope["type"] == "http":
            headers = [(b"content-type", b"application/json"), (b"content-length", b"2")]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            await send({"type": "http.response.body", "body": b"{}"})

    return answer


def committing(path):
    """A Litestar handler with one SQLite commit for each event."""
    commit = committer(path)

    @post("/", status_code=200)
    async def record(data: EventsRequest) -> dict[str, int]:
        for event in data.events:
            commit(event.user, event.item)
        return {"accepted": len(data.events)}

    return Litestar([record], logging_config=None)


def committer(path):
    database = sqlite3.connect(path, isolation_level=None)
    database.executescript("""
        pragma journal_mode = wal;
        pragma synchronous = full;
        create table if not exists events (
            user text, time real, item text, primary key (user, time)
        ) without rowid;
    """)
    insert = "insert into events values (?, ?, ?)"
    return lambda user, item: database.execute(insert, (user, time.time(), item))


if __name__ == "__main__":
    port, name, *arguments = sys.argv[1:]
    app = {"empty": empty, "bare": bare, "committing": committing}[name](*arguments)
    gc.freeze()
    uvicorn.run(app, host="127.0.0.1", port=int(port), **STACK)
