"""Clients that hold a connection and do not finish a request."""

import socket
import time
from contextlib import ExitStack, suppress

import pytest
from live_servers import KEY, offbeat_server

from offbeat.server import connections

HEALTH = b"HEAD /health HTTP/1.1\r\nHost: localhost\r\n\r\n"
HALF_A_BODY = (
    b"POST /events HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\n"
    b"Content-Type: application/json\r\nContent-Length: 9000\r\n\r\n{" % KEY.encode()
)
STARTS = {
    "nothing": b"",
    "half a header": b"GET /health HTTP/1.1\r\nHost: local",
    "half a body": HALF_A_BODY,
    "half a refused body": HALF_A_BODY.replace(b"application/json", b"text/plain"),
    "half a second request": HEALTH + b"GET /hea",
}


def connect(server, start):
    client = socket.create_connection(("127.0.0.1", server.base_url.port), 30)
    client.sendall(start)
    return client


def read_until_closed(client):
    with suppress(ConnectionError):
        while client.recv(4096):
            pass


def keep_sending(client, part):
    for _ in range(5000):
        client.sendall(part)
        time.sleep(0.005)


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(connections, "SECONDS_TO_SEND", 0.2)
    monkeypatch.setattr(connections, "_SECONDS_BETWEEN_POLLS", 0.02)


def test_more_idle_connections_than_file_handles_do_not_stop_the_service(model):
    limited = "sh", "-c", 'ulimit -n 256 && exec "$@"', "sh"
    with offbeat_server(model, before=limited) as server:
        server.headers["connection"] = "close"
        for start in (*STARTS.values(), b"HEAD / HTTP/1.1\r\n\r\n"):
            with ExitStack() as stack:
                clients = [stack.enter_context(connect(server, start)) for _ in range(262)]
                assert server.get("/health").status_code == 200
                assert server.delete("/users/1").status_code == 204
                read_until_closed(clients[0])


@pytest.mark.parametrize("start", STARTS.values(), ids=STARTS)
def test_an_unfinished_request_is_closed(server, impatient, start):
    with connect(server, start) as client:
        read_until_closed(client)


@pytest.mark.parametrize("start", [b"GET /", HALF_A_BODY], ids=["header", "body"])
def test_a_trickle_of_bytes_buys_no_time(server, impatient, start):
    with connect(server, start) as client, pytest.raises(ConnectionError):
        keep_sending(client, b"x")


def test_a_client_that_reads_no_answer_is_closed(server, impatient, monkeypatch):
    monkeypatch.setattr(connections, "SECONDS_KEPT_ALIVE", 0.5)
    with connect(server, b"") as client, pytest.raises(ConnectionError):
        keep_sending(client, b"GET /openapi.json HTTP/1.1\r\nHost: localhost\r\n\r\n")


def test_a_slow_answer_and_a_pause_between_requests_are_waited_for(server, impatient, monkeypatch):
    monkeypatch.setattr("offbeat.live.sqlite.SqliteStore.check", lambda _: time.sleep(0.5))
    with connect(server, HEALTH) as client:
        assert client.recv(4096).startswith(b"HTTP/1.1 200")
        time.sleep(5.5)  # past uvicorn's own default
        client.sendall(HEALTH)
        assert client.recv(4096).startswith(b"HTTP/1.1 200")
    assert connections.SECONDS_KEPT_ALIVE > 60
