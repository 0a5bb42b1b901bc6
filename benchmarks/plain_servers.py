"""What the service is measured against: `python -m benchmarks.plain_servers PORT NAME [FILE]`."""

import gc
import sqlite3
import sys
import time
from types import SimpleNamespace

import msgspec
import uvicorn
from falcon.asgi import App

from offbeat.server.messages import EventsRequest
from offbeat.server.running import STACK


def empty():
    """A Falcon handler that reads no body, behind no check and no metrics."""

    async def answer(_, response):
        response.data = b'{"items":[]}'

    return posting_to(answer)


def bare():
    """uvicorn alone."""

    async def answer(scope, _, send):
        if scope["type"] == "http":
            headers = [(b"content-type", b"application/json"), (b"content-length", b"2")]
            await send({"type": "http.response.start", "status": 200, "headers": headers})
            await send({"type": "http.response.body", "body": b"{}"})

    return answer


def committing(path):
    """A Falcon handler with one SQLite commit for each event."""
    commit, decode = committer(path), msgspec.json.Decoder(EventsRequest).decode

    async def record(request, response):
        events = decode(await request.stream.read()).events
        for event in events:
            commit(event.user, event.item)
        response.data = msgspec.json.encode({"accepted": len(events)})

    return posting_to(record)


def posting_to(handler):
    app = App()
    app.add_route("/", SimpleNamespace(on_post=handler))
    return app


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
