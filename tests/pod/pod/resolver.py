"""The cluster's DNS server, which knows one name."""

import socket
import struct
import subprocess
import threading

ADDRESS = "172.20.0.10"
SANDBOX_HOST = "aws.sandbox.test"
HEADER = struct.Struct("!6H")
TYPE_A, CLASS_IN = 1, 1
ANSWER, NO_SUCH_NAME = 0x8580, 0x8583
NAME_OF_THE_QUESTION = 0xC000 | HEADER.size


class Resolver:
    def __init__(self) -> None:
        self.answered: set[str] = set()
        """The addresses that have been told where the sandbox is."""
        subprocess.run(["ip", "address", "add", f"{ADDRESS}/32", "dev", "lo"], check=True)
        self._socket = socket.socket(type=socket.SOCK_DGRAM)
        self._socket.bind((ADDRESS, 53))
        threading.Thread(target=self._serve, name="resolver", daemon=True).start()

    def _serve(self) -> None:
        while True:
            query, sender = self._socket.recvfrom(512)
            self._socket.sendto(self._reply(query, sender[0]), sender)

    def _reply(self, query: bytes, sender: str) -> bytes:
        labels, at = [], HEADER.size
        while length := query[at]:
            labels.append(query[at + 1 : at + 1 + length].decode())
            at += 1 + length
        known, record = ".".join(labels) == SANDBOX_HOST, b""
        if known and struct.unpack_from("!H", query, at + 1) == (TYPE_A,):
            record = struct.pack("!3HIH", NAME_OF_THE_QUESTION, TYPE_A, CLASS_IN, 30, 4) + socket.inet_aton("127.0.0.1")
            self.answered.add(sender)
        header = HEADER.pack(HEADER.unpack_from(query)[0], ANSWER if known else NO_SUCH_NAME, 1, bool(record), 0, 0)
        return header + query[HEADER.size : at + 5] + record
