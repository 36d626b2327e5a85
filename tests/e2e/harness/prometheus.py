"""A real Prometheus on loopback, which scrapes the values that a test sets."""

import contextlib
import socket
import subprocess
import threading
import urllib.request
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import yaml

from harness.waiting import wait_for


class Prometheus:
    def __init__(self, url: str) -> None:
        self.url = url
        self.errors: dict[str, float] = {}
        """The gauge `errors`, by its label `node`."""

    def exposition(self) -> bytes:
        return "".join(f'errors{{node="{node}"}} {value}\n' for node, value in self.errors.items()).encode()

    def is_ready(self) -> bool:
        with contextlib.suppress(OSError), urllib.request.urlopen(f"{self.url}/-/ready", timeout=5):
            return True
        return False


@contextlib.contextmanager
def running_prometheus(folder: Path) -> Iterator[Prometheus]:
    """It serves under a path, as many do behind an ingress."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    prometheus = Prometheus(f"http://{address}/prometheus")

    class Exporter(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(prometheus.exposition())

        def log_message(self, format: str, *args: object) -> None:
            pass

    exporter = HTTPServer(("127.0.0.1", 0), Exporter)
    threading.Thread(target=exporter.serve_forever, daemon=True).start()
    job = {"job_name": "test", "static_configs": [{"targets": [f"127.0.0.1:{exporter.server_port}"]}]}
    config = folder / "prometheus.yaml"
    config.write_text(yaml.safe_dump({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}))
    flags = [f"--config.file={config}", f"--web.listen-address={address}", f"--web.external-url={prometheus.url}"]
    with subprocess.Popen(["prometheus", *flags], cwd=folder, stderr=subprocess.DEVNULL) as server:
        try:
            wait_for("Prometheus to start", prometheus.is_ready)
            yield prometheus
        finally:
            server.terminate()
            exporter.shutdown()
