"""Clients that leave, stall or do not read, on real sockets."""

import json
import socket
import threading
import time
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import pytest
import uvicorn
from servers import serving
from starlette.responses import Response

from tokcast.app import protocol

SHEET = "model,quant,gpu,decode tok/s\nllama-3.1-8b,Q4_K_M,RTX 4090,148.2\n"
REPLY_BYTES = 30_000_000  # far more than the system's own buffers take


@pytest.fixture(scope="module")
def server():
    with serving(env={"TOKCAST_RATE_LIMIT": 6_000}) as server:
        yield server


def connect(port):
    return socket.create_connection(("127.0.0.1", port), timeout=60)


def eventually(find):
    deadline_s = time.monotonic() + 120
    while not (found := find()) and time.monotonic() < deadline_s:
        time.sleep(0.05)
    return found


def test_work_ends_with_its_connection(server):
    rows = SHEET + "llama-3.3-70b,Q4_K_M,64x gtx-750-ti + 64x gtx-950,900\n" * 1_000
    with connect(urlsplit(server.url).port) as client:
        head = f"POST /check/file HTTP/1.1\r\nx-request-id: left\r\ncontent-length: {len(rows)}\r\n\r\n"
        client.sendall((head + rows).encode())
        with server.client() as other:  # so that the body has been read
            assert all(other.get("/healthz").is_success for _ in range(20))
    (line,) = eventually(lambda: [line for line in server.log().splitlines() if '"left"' in line])
    assert json.loads(line)["status"] == 499


def test_four_stalled_uploads_keep_nobody_out(server):
    size = 16 * 2**20
    with ExitStack() as stalled, server.client() as client:
        for _ in range(4):
            sender = stalled.enter_context(connect(urlsplit(server.url).port))
            sender.sendall(
                b"POST /check/file HTTP/1.1\r\ncontent-length: %d\r\n\r\n" % size + bytes(size - 1)
            )
        reply = client.post("/check/file", content=SHEET + "\n" * 200_000)
        assert reply.json()["results"][0]["verdict"] == "plausible"


@pytest.fixture
def port_of_large_replies():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = {"http": protocol.BoundedProtocol, "lifespan": "off", "log_config": None}
        server = uvicorn.Server(uvicorn.Config(Response(bytes(REPLY_BYTES)), interface="asgi3", **options))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield listener.getsockname()[1]
        server.should_exit = True
        thread.join()


def begun(port):
    client = connect(port)
    client.sendall(b"GET / HTTP/1.1\r\nconnection: close\r\n\r\n")
    client.recv(1, socket.MSG_PEEK)
    return client


def arrives_whole(client):
    size = 0
    with client, suppress(ConnectionResetError):
        while chunk := client.recv(2**20):
            size += len(chunk)
    return size > REPLY_BYTES


def test_the_oldest_unread_replies_make_room(monkeypatch, port_of_large_replies):
    monkeypatch.setattr(protocol, "MAX_UNREAD_BYTES", 2 * REPLY_BYTES)
    clients = [begun(port_of_large_replies) for _ in range(5)]
    assert arrives_whole(clients.pop())
    assert [arrives_whole(client) for client in clients] == [False, False, False, True]


def test_an_unread_reply_is_given_up_in_the_end(monkeypatch, port_of_large_replies):
    monkeypatch.setattr(protocol, "REPLY_TIMEOUT_S", 0.01)
    gave_up, real = [], protocol.BoundedProtocol._give_up
    monkeypatch.setattr(protocol.BoundedProtocol, "_give_up", lambda self: gave_up.append(real(self)))
    client = begun(port_of_large_replies)
    assert eventually(lambda: gave_up) and not arrives_whole(client)
