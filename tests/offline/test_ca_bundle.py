"""`AWS_CA_BUNDLE` names the certificates to trust, as it does for the AWS CLI."""

import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from sandbox.kube.pki import Pki


class Refusing(BaseHTTPRequestHandler):
    def refuse(self):
        self.server.requests += 1
        self.send_error(403)

    do_GET = do_POST = refuse


@pytest.fixture
def endpoint(tmp_path, monkeypatch):
    """An HTTPS server in place of AWS, under a certificate authority of its own."""
    pki, context = Pki(tmp_path), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pki.certificate_file, pki.key_file)
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.requests, server.ca_file = 0, pki.ca_file
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"https://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_REGION", "us-east-1")
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(name, "dummy")
        yield server
        server.shutdown()


def test_only_the_bundle_makes_the_endpoint_trusted(drover, endpoint, monkeypatch):
    monkeypatch.delenv("AWS_CA_BUNDLE", raising=False)
    drover("import", "aws", "--cluster", "demo")
    assert endpoint.requests == 0

    monkeypatch.setenv("AWS_CA_BUNDLE", str(endpoint.ca_file))
    drover("import", "aws", "--cluster", "demo")
    assert endpoint.requests > 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "No such file"),
        ("", "no certificate"),
        ("-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n", "damaged"),
    ],
)
def test_a_bundle_that_cannot_be_used_is_named(drover, endpoint, tmp_path, monkeypatch, text, cause):
    if text is not None:
        (tmp_path / "bundle").write_text(text)
    monkeypatch.setenv("AWS_CA_BUNDLE", str(tmp_path / "bundle"))

    done = drover("import", "aws", "--cluster", "demo")

    assert (done.returncode, endpoint.requests) == (1, 0)
    assert "AWS_CA_BUNDLE" in done.stderr and cause in done.stderr
