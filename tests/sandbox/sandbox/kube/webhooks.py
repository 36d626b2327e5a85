"""The HTTPS server that a target's API server calls back, as EKS's calls its authenticator and Fargate's webhook."""

import contextlib
import json
import ssl
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from sandbox import crashes
from sandbox.kube.client import Object
from sandbox.kube.pki import Pki


class Webhooks(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, pki: Pki) -> None:
        super().__init__(("127.0.0.1", 0), _Call)
        self.hooks: dict[str, Callable[[Object], Object]] = {}
        """By path. Each returns the fields to add to the review that it is given."""
        self.url = f"https://127.0.0.1:{self.server_address[1]}"
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(pki.certificate_file, pki.key_file)
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=(2,), name="webhooks", daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()


class _Call(BaseHTTPRequestHandler):
    server: Webhooks
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with crashes.recorded("a webhook"), contextlib.suppress(OSError):
            super().handle()

    def do_POST(self) -> None:
        length = int(self.headers["Content-Length"])
        sent = self.rfile.read(length)
        if len(sent) < length:
            raise ConnectionResetError("the API server gave up on its call")
        review = json.loads(sent)
        answer = self.server.hooks[self.path.partition("?")[0]](review)
        body = json.dumps({"apiVersion": review["apiVersion"], "kind": review["kind"], **answer}).encode()
        self.send_response_only(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
