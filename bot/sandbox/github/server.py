"""A threaded keep-alive HTTP server on loopback that stops at once."""

import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from http.client import responses
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import parse_qsl

from bot.sandbox.github.messages import Request, Response

_MAX_BYTES = 25 * 2**20


class Server(ThreadingTCPServer):
    daemon_threads = allow_reuse_address = True
    request_queue_size = 256

    def __init__(self, port: int, answer: Callable[[Request], Response]) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.answer = answer
        self.port: int = self.server_address[1]
        self._connections: set[socket.socket] = set()
        self._stopped = False
        self._thread = threading.Thread(target=self._accept, name="sandbox-github", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopped = True
        if self._thread.is_alive():
            socket.create_connection(("127.0.0.1", self.port)).close()  # wakes the accepting thread
            self._thread.join()
        self.server_close()
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def process_request(self, request: Any, client_address: Any) -> None:
        self._connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        self._connections.discard(request)
        super().close_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # a client that hangs up is no news
            super().handle_error(request, client_address)

    def _accept(self) -> None:
        while not self._stopped:
            self.handle_request()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def _serve(self) -> None:
        length = self.headers.get("Content-Length", "0")
        if not length.isdecimal() or int(length) > _MAX_BYTES or "Transfer-Encoding" in self.headers:
            self.close_connection = True
            response = Response.error(400, f"Send a Content-Length of at most {_MAX_BYTES}")
        else:
            response = self.server.answer(self._request(self.rfile.read(int(length))))
        if not response.status:
            self.close_connection = True
            return
        headers = {**response.headers, "Content-Length": len(response.body)}
        lines = [f"HTTP/1.1 {response.status} {responses.get(response.status, '')}"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        self.wfile.write("\r\n".join([*lines, "", ""]).encode() + response.body)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = _serve

    def _request(self, body: bytes) -> Request:
        path, _, query = self.path.partition("?")
        prefix = "/api" if path == "/api/graphql" else "/api/v3" if path.startswith("/api/v3/") else ""
        headers = {name.lower(): value for name, value in self.headers.items()}
        return Request(self.command, path.removeprefix(prefix), prefix, dict(parse_qsl(query)), headers, body)

    def log_message(self, format: str, *args: Any) -> None:
        """The sandbox keeps its own list of requests."""
