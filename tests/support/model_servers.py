"""Stand-ins on loopback for the servers that `tokcast bench` times."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Asked(NamedTuple):
    path: str
    body: dict | None
    headers: dict


class Reply(NamedTuple):
    """`body` is JSON, or an iterable of bytes to send one after another."""

    body: object
    status: int = 200
    headers: tuple = ()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        size = int(self.headers.get("Content-Length", 0))
        asked = Asked(self.path, json.loads(self.rfile.read(size)) if size else None, dict(self.headers))
        self.server.asked.append(asked)
        reply = self.server.routes.get(self.path.partition("?")[0], Reply({"error": "Not found"}, 404))
        reply = reply(asked.body) if callable(reply) else reply
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        with suppress(ConnectionError):
            self.send_response(reply.status)
            for header in reply.headers:
                self.send_header(*header)
            self.end_headers()
            for piece in [json.dumps(reply.body).encode()] if isinstance(reply.body, dict) else reply.body:
                self.wfile.write(piece)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


@contextmanager
def model_server(routes):
    """`routes` has, for each path, a reply or a function from a request's body to one."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.routes, server.asked, server.address = routes, [], f"127.0.0.1:{server.server_port}"
        server.bodies = lambda path: [each.body for each in server.asked if each.path == path]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def events(*bodies):
    return [f"data: {json.dumps(body)}\n\n".encode() for body in bodies] + [b"data: [DONE]\n\n"]
