"""A small keep-alive HTTP server on loopback. `http.server` spends more on parsing headers than we do on a call."""

import contextlib
import json
import re
import socket
import socketserver
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any
from urllib.parse import parse_qsl, unquote

from sandbox import crashes

MAX_LINE = 65536


class HttpError(Exception):
    """Raised by a handler to answer with this status and `{"error": message}`."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class DropConnection(Exception):
    """Raised by a handler to close the connection without a reply."""


@dataclass
class Request:
    method: str
    path: str
    """Still percent-encoded."""
    raw_query: str
    headers: dict[str, str]
    """With lower-case names."""
    body: bytes
    params: dict[str, str] = field(default_factory=dict)
    """The values of the route's `{placeholders}`."""

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.raw_query, keep_blank_values=True))

    def json(self) -> dict[str, Any]:
        try:
            value = json.loads(self.body or b"{}")
        except ValueError as error:
            raise HttpError(400, f"the body is not JSON: {error}") from error
        if not isinstance(value, dict):
            raise HttpError(400, "the body must be a JSON object")
        return value


@dataclass
class Response:
    status: int = 200
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def json(cls, value: object, status: int = 200) -> "Response":
        return cls(status, json.dumps(value, default=str).encode(), {"Content-Type": "application/json"})


Handler = Callable[[Request], object]
"""Returns a `Response`, or a value to send as JSON (`None` is sent as `{}`)."""


class Server:
    def __init__(self) -> None:
        self._routes: list[tuple[str, re.Pattern[str], Handler]] = []
        self._signed: Handler | None = None
        self._listener = _Listener(self)
        self.url = f"http://127.0.0.1:{self._listener.server_address[1]}"
        self._thread = threading.Thread(target=self._listener.serve_forever, args=(0.2,), name="http", daemon=True)

    def route(self, method: str, pattern: str, handler: Handler) -> None:
        """`pattern` is a path in which `{name}` stands for one segment."""
        self._routes.append((method, re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", pattern)), handler))

    def route_signed(self, handler: Handler) -> None:
        """Takes every request with a SigV4 signature, whatever its path: EKS has a `/clusters` too."""
        self._signed = handler

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        if self._thread.is_alive():
            self._listener.shutdown()
        self._listener.server_close()

    def answer(self, request: Request) -> Response:
        try:
            result = self._handler_of(request)(request)
        except HttpError as error:
            return Response.json({"error": str(error)}, error.status)
        except DropConnection:
            raise
        except Exception as error:
            crashes.record(f"{request.method} {request.path}", error)
            return Response.json({"error": f"the sandbox failed: {error!r}"}, 500)
        return result if isinstance(result, Response) else Response.json({} if result is None else result)

    def _handler_of(self, request: Request) -> Handler:
        signed = request.headers.get("authorization", "").startswith("AWS4-") or "X-Amz-Signature=" in request.raw_query
        if signed and self._signed:
            return self._signed
        for method, pattern, handler in self._routes:
            if method == request.method and (match := pattern.fullmatch(request.path)):
                request.params = {name: unquote(value) for name, value in match.groupdict().items()}
                return handler
        raise HttpError(404, f"no route for {request.method} {request.path}")


class _Listener(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 256

    def __init__(self, owner: Server) -> None:
        super().__init__(("127.0.0.1", 0), _Connection)
        self.owner = owner


class _Connection(socketserver.StreamRequestHandler):
    server: _Listener
    connection: socket.socket
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with crashes.recorded("the HTTP server"), contextlib.suppress(OSError, ValueError, DropConnection):
            while request := self._read():
                self._write(self.server.owner.answer(request))
                if request.headers.get("connection", "").lower() == "close":
                    return

    def _read(self) -> Request | None:
        first = self.rfile.readline(MAX_LINE).decode("latin-1")
        if not first:
            return None
        method, target, _ = first.split()
        headers: dict[str, str] = {}
        while line := self.rfile.readline(MAX_LINE).decode("latin-1").strip():
            name, _, value = line.partition(":")
            headers[name.lower()] = value.strip()
        if headers.get("expect", "").lower() == "100-continue":
            self.connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        path, _, query = target.partition("?")
        return Request(method, path, query, headers, self.rfile.read(int(headers.get("content-length", 0))))

    def _write(self, response: Response) -> None:
        lines = [f"HTTP/1.1 {response.status} {HTTPStatus(response.status).phrase}"]
        lines += [f"{name}: {value}" for name, value in response.headers.items()]
        lines.append(f"Content-Length: {len(response.body)}\r\n\r\n")
        self.connection.sendall("\r\n".join(lines).encode("latin-1") + response.body)
