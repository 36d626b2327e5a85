"""What works for the AWS CLI works for drover: `AWS_CA_BUNDLE`, and a profile from `aws login`."""

import hashlib
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from sandbox.kube.pki import Pki


class Refusing(BaseHTTPRequestHandler):
    def refuse(self):
        self.server.signatures.append(self.headers["Authorization"])
        self.send_error(403)

    do_GET = do_POST = refuse


@pytest.fixture
def endpoint(tmp_path, monkeypatch):
    """An HTTPS server in place of AWS, under a certificate authority of its own."""
    pki, context = Pki(tmp_path), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pki.certificate_file, pki.key_file)
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.signatures, server.ca_file = [], pki.ca_file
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
    assert not endpoint.signatures

    monkeypatch.setenv("AWS_CA_BUNDLE", str(endpoint.ca_file))
    drover("import", "aws", "--cluster", "demo")
    assert endpoint.signatures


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

    assert (done.returncode, endpoint.signatures) == (1, [])
    assert "AWS_CA_BUNDLE" in done.stderr and cause in done.stderr


def test_a_profile_from_aws_login_signs_with_its_cached_keys(drover, endpoint, tmp_path, monkeypatch):
    session = "arn:aws:iam::123456789012:user/admin"
    keys = {"accessKeyId": "CACHED", "secretAccessKey": "dummy", "sessionToken": "dummy", "accountId": "123456789012"}
    token = {"accessToken": keys | {"expiresAt": "2099-01-01T00:00:00Z"}, "tokenType": "aws_sigv4"}
    token |= dict.fromkeys(["refreshToken", "idToken", "clientId", "dpopKey"], "dummy")
    (tmp_path / f"{hashlib.sha256(session.encode()).hexdigest()}.json").write_text(json.dumps(token))
    (tmp_path / "config").write_text(f"[profile work]\nlogin_session = {session}\n")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.setenv("AWS_PROFILE", "work")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_LOGIN_CACHE_DIRECTORY", str(tmp_path))
    monkeypatch.setenv("AWS_CA_BUNDLE", str(endpoint.ca_file))

    done = drover("import", "aws", "--cluster", "demo")

    assert any("Credential=CACHED/" in signature for signature in endpoint.signatures), done.stderr
