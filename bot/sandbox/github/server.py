"""A threaded keep-alive HTTP server that stops at once. It listens on loopback, or on a Unix socket."""

import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from http.client import responses
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import parse_qsl

from bot.sandbox.github.messages import GIT_PATH, PIECE_BYTES, Request, Response

_MAX_API_BYTES = 25 * 2**20


class Server(ThreadingTCPServer):
    """Serves `answer` at a port of 127.0.0.1, or at the path of a Unix socket."""

    daemon_threads = allow_reuse_address = True
    request_queue_size = 256

    def __init__(self, place: int | str, answer: Callable[[Request], Response]) -> None:
        self.address_family = socket.AF_INET if isinstance(place, int) else socket.AF_UNIX
        address: Any = ("127.0.0.1", place) if isinstance(place, int) else place
        super().__init__(address, _Handler)
        self.answer = answer
        self._connections: set[socket.socket] = set()
        self._stopped = False
        self._thread = threading.Thread(target=self._accept, name="sandbox-github", daemon=True)

    @property
    def port(self) -> int:
        """Return the port that a server on loopback was given."""
        return int(self.server_address[1])

    def start(self) -> None:
        """Begin to accept connections, on a thread of its own."""
        self._thread.start()

    def stop(self) -> None:
        """Stop accepting connections, and cut those that are open."""
        self._stopped = True
        if self._thread.is_alive():
            with socket.socket(self.address_family) as waker:
                waker.connect(self.server_address)
            self._thread.join()
        self.server_close()
        for connection in list(self._connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def process_request(self, request: Any, client_address: Any) -> None:
        """Note a new connection, and serve it on a thread of its own."""
        if self.address_family == socket.AF_INET:
            request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        self._connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        """Forget a connection, and close it."""
        self._connections.discard(request)
        super().close_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Print an error, unless a client only hung up."""
        if not isinstance(sys.exception(), OSError):  # a client that hangs up is no news
            super().handle_error(request, client_address)

    def _accept(self) -> None:
        while not self._stopped:
            self.handle_request()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    server: Server

    def _serve(self) -> None:
        length, is_git = self.headers.get("Content-Length", "0"), GIT_PATH.match(self.path)
        is_chunked = "Transfer-Encoding" in self.headers
        if not length.isdecimal() or (not is_git and (is_chunked or int(length) > _MAX_API_BYTES)):
            self.close_connection = True
            self._send(Response.error(400, f"Send a Content-Length of at most {_MAX_API_BYTES}"))
            return
        pieces = self._read_chunks() if is_chunked else self._read_exactly(int(length))
        request = self._make_request()
        if is_git:
            request.stream = pieces
        else:
            request.body = b"".join(pieces)
        response = self.server.answer(request)
        if not response.status:
            self.close_connection = True
            return
        for _ in pieces:  # a client reads no refusal until it has sent everything
            pass
        self._send(response)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = _serve

    def _make_request(self) -> Request:
        path, _, query = self.path.partition("?")
        prefix = "/api" if path == "/api/graphql" else "/api/v3" if path.startswith("/api/v3/") else ""
        headers = {name.lower(): value for name, value in self.headers.items()}
        return Request(self.command, path.removeprefix(prefix), prefix, dict(parse_qsl(query)), headers, b"")

    def _read_exactly(self, size: int) -> Iterator[bytes]:
        while size:
            if not (piece := self.rfile.read(min(size, PIECE_BYTES))):
                raise ConnectionError("The client hung up within a request")
            size -= len(piece)
            yield piece

    def _read_chunks(self) -> Iterator[bytes]:
        while True:
            try:
                size = int(self.rfile.readline(100), 16)
            except ValueError:
                raise ConnectionError("The client hung up within a request, or sent no chunk") from None
            yield from self._read_exactly(size)
            self.rfile.readline(2)
            if not size:
                return

    def _send(self, response: Response) -> None:
        framing = {"Transfer-Encoding": "chunked"} if response.stream else {"Content-Length": str(len(response.body))}
        lines = [f"HTTP/1.1 {response.status} {responses.get(response.status, '')}"]
        lines += [f"{name}: {value}" for name, value in (response.headers | framing).items()]
        self.wfile.write("\r\n".join([*lines, "", ""]).encode() + response.body)
        if response.stream:
            with closing(response.stream) as pieces:
                for piece in pieces:
                    self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing, as the sandbox keeps its own list of requests."""
