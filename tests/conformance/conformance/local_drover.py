"""drover and its management cluster, both on this machine. drover gets the keys of its role, and never the user's."""

import configparser
import json
import os
import re
import shlex
import tempfile
import threading
import time
from pathlib import Path

from conformance import roles
from conformance.account import Account
from conformance.waiting import MINUTE, Failure
from sandbox.kube.control_plane import Etcd
from sandbox.kube.management import Management
from sandbox.processes import Process, Processes
from sandbox.toolchain import REPOSITORY

ARGUMENTS = ("run", "--settle", "2s", "--poll", "5s", "--metrics-addr", "127.0.0.1:0", "--log-format", "json")
RENEWAL = 10 * MINUTE
"""A role that was assumed from another lasts an hour at most, and a run may take longer."""
_INHERITED = re.compile(r"PATH|RUST_LOG|SSL_CERT_\w+|AWS_ENDPOINT_URL\w*|AWS_USE_\w+_ENDPOINT|(?i:(https?|all)_proxy)")


class LocalDrover:
    def __init__(self, account: Account, binary: Path, logs: Path) -> None:
        self._account, self._binary = account, binary
        self._processes = Processes(Path(tempfile.mkdtemp(prefix="drover-conformance-")), logs)
        self._management = Management(self._processes, Etcd(self._processes), REPOSITORY)
        self._keys = self._processes.scratch / "keys.json"
        self._lock = threading.Lock()
        self._role, self._renewed = "", 0.0
        self._process: Process | None = None
        self.client = self._management.plane.client

    def start(self, role: str) -> None:
        self._management.start()
        self._role = role
        self._renew_keys()
        command: list[str | Path] = [self._binary, *ARGUMENTS, "--owner-id", self._account.run.name]
        self._process = self._processes.start("drover", command, self._environment())

    def keep_running(self) -> None:
        """Call it in every wait on drover."""
        if self._process and self._process.exit_code is not None:
            raise Failure(f"drover exited with code {self._process.exit_code}")
        with self._lock:
            if time.time() - self._renewed > RENEWAL:
                self._renew_keys()

    def stop(self) -> None:
        self._processes.stop()

    def complaints(self) -> list[str]:
        """The warnings and errors of its log, each once."""
        found: dict[str, None] = {}
        for line in self._process.log.read_text(errors="replace").splitlines() if self._process else []:
            try:
                entry = dict(json.loads(line))
            except (ValueError, TypeError):
                entry = {"level": "ERROR", "message": line}
            if entry.get("level") in ("WARN", "ERROR"):
                keys = ("message", "reason", "detail", "error")
                found[": ".join(str(entry[key]) for key in keys if key in entry)] = None
        return list(filter(None, found))

    def _renew_keys(self) -> None:
        keys = roles.assume(self._account, self._role)
        draft = self._keys.with_suffix(".new")
        draft.touch(mode=0o600)
        draft.write_text(json.dumps({**keys, "Version": 1, "Expiration": keys["Expiration"].isoformat()}))
        draft.replace(self._keys)
        self._renewed = time.time()

    def _environment(self) -> dict[str, str]:
        home, profile = self._processes.scratch, configparser.ConfigParser(interpolation=None)
        profile["default"] = {"credential_process": shlex.join(["cat", str(self._keys)])}
        with (home / "aws-config").open("w") as file:
            profile.write(file)
        unproxied = ",".join(filter(None, ["127.0.0.1", os.environ.get("NO_PROXY"), os.environ.get("no_proxy")]))
        return {
            **{name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)},
            "HOME": str(home),
            "AWS_CONFIG_FILE": str(home / "aws-config"),
            "AWS_REGION": self._account.aws.region,
            "AWS_EC2_METADATA_DISABLED": "true",
            "KUBECONFIG": str(self._management.operator_kubeconfig),
            "NO_PROXY": unproxied,
        }
