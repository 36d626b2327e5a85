"""The sandbox's AWS over HTTPS, under a certificate authority that no image knows."""

import asyncio
import contextlib
import datetime
import os
import socket
import ssl
import threading
from pathlib import Path
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from pod.resolver import SANDBOX_HOST

AUTHORITY = x509.Name.from_rfc4514_string("CN=authority")


class TlsRelay:
    def __init__(self, folder: Path) -> None:
        self.clients: set[str] = set()
        """The addresses that have accepted the certificate."""
        self.ca_file = folder / "authority.pem"
        context = _issue(self.ca_file, folder / "server.pem")
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"https://{SANDBOX_HOST}:{listener.getsockname()[1]}"
        threading.Thread(target=asyncio.run, args=[self._serve(listener, context)], name="tls", daemon=True).start()

    async def _serve(self, listener: socket.socket, context: ssl.SSLContext) -> None:
        server = await asyncio.start_server(self._relay, sock=listener, ssl=context)
        await server.serve_forever()

    async def _relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.clients.add(writer.get_extra_info("peername")[0])
        replies, requests = await asyncio.open_connection("127.0.0.1", urlsplit(os.environ["SANDBOX_URL"]).port)
        await asyncio.gather(_copy(reader, requests), _copy(replies, writer))


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()


def _issue(ca_file: Path, server_file: Path) -> ssl.SSLContext:
    ca_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)

    def sign(subject: x509.Name, owner: ec.EllipticCurvePrivateKey, extension: x509.ExtensionType) -> bytes:
        serial = x509.random_serial_number()
        draft = x509.CertificateBuilder(AUTHORITY, subject, owner.public_key(), serial, now - day, now + day)
        return draft.add_extension(extension, critical=False).sign(ca_key, hashes.SHA256()).public_bytes(Encoding.PEM)

    ca_file.write_bytes(sign(AUTHORITY, ca_key, x509.BasicConstraints(ca=True, path_length=None)))
    names = x509.SubjectAlternativeName([x509.DNSName(SANDBOX_HOST)])
    certificate = sign(x509.Name.from_rfc4514_string(f"CN={SANDBOX_HOST}"), key, names)
    server_file.write_bytes(certificate + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(server_file)
    return context
