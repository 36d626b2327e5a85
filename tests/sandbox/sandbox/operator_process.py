"""The drover process under test, and the routes that kill and start it."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from sandbox.processes import Process, Processes, StartError
from sandbox.server import HttpError, Request, Response, Server

DEFAULT_ARGS = (
    *("run", "--resync", "5s", "--settle", "1s", "--poll", "500ms"),
    *("--metrics-addr", "127.0.0.1:0", "--log-format", "json"),
)


def is_program(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


def find_binary(repository: Path) -> Path:
    """`$DROVER_BIN`, or else a fresh debug build."""
    if given := os.environ.get("DROVER_BIN"):
        if not is_program(given):
            raise StartError(f"DROVER_BIN is not an executable file: {given}")
        return Path(given).resolve()
    print("sandbox: building drover", file=sys.stderr)
    command = ["cargo", "build", "--locked", "--message-format", "json-render-diagnostics"]
    try:
        build = subprocess.run(command, cwd=repository, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise StartError(f"cannot build drover: {error}") from error
    for message in map(json.loads, build.stdout.splitlines()):
        if message.get("executable") and message["target"]["name"] == "drover":
            return Path(message["executable"])
    raise StartError("cargo built no binary named drover")


class Operator:
    def __init__(self, processes: Processes, binary: Path, env: Mapping[str, str], name: str = "operator") -> None:
        self._name = name
        self._processes = processes
        self._binary = binary
        self._env = env
        self._lock = threading.Lock()
        self._process: Process | None = None
        self._last_start: tuple[Sequence[str], Mapping[str, str | None], Path | None] = (DEFAULT_ARGS, {}, None)
        self.log = processes.logs / f"{name}.log"
        self.log.touch()

    @property
    def exit_code(self) -> int | None:
        """Set only if the operator ended by itself."""
        process = self._process
        return process.exit_code if process else None

    def start(
        self,
        args: Sequence[str] = DEFAULT_ARGS,
        env: Mapping[str, str | None] | None = None,
        binary: Path | None = None,
    ) -> None:
        """Takes the place of a running operator. `env` adds to the usual one, and None removes a variable."""
        self.kill()
        merged = {name: value for name, value in {**self._env, **(env or {})}.items() if value is not None}
        with self._lock:
            if self._process is None:
                self._last_start = (args, env or {}, binary)
                self._process = self._processes.start(self._name, [binary or self._binary, *args], merged)

    def start_as_before(self) -> None:
        self.start(*self._last_start)

    def kill(self) -> bool:
        """Says whether it was running."""
        with self._lock:
            process, self._process = self._process, None
            was_running = process is not None and process.exit_code is None
            if process:
                process.kill()
            return was_running

    def serve(self, server: Server) -> None:
        server.route("GET", "/operator", lambda _: self._state())
        server.route("POST", "/operator/kill", lambda _: {"killed": self.kill()})
        server.route("POST", "/operator/start", self._start_route)
        server.route("GET", "/operator/logs", self._logs_route)

    def _state(self) -> dict[str, object]:
        process = self._process
        running = process is not None and process.exit_code is None
        return {"running": running, "pid": process.pid if process and running else None, "exitCode": self.exit_code}

    def _start_route(self, request: Request) -> dict[str, object]:
        body = request.json()
        args, env, binary = body.pop("args", list(DEFAULT_ARGS)), body.pop("env", {}), body.pop("binary", None)
        if body:
            raise HttpError(400, f"unknown fields {sorted(body)}: give only args, env and binary")
        if not isinstance(args, list) or not all(isinstance(arg, str) for arg in args):
            raise HttpError(400, "args must be a list of strings")
        if not isinstance(env, dict) or not all(isinstance(value, str | None) for value in env.values()):
            raise HttpError(400, "env must map names to strings or null")
        if binary is not None and not (isinstance(binary, str) and is_program(binary)):
            raise HttpError(400, "binary must be the path of an executable file")
        self.start(args, env, Path(binary) if binary else None)
        return self._state()

    def _logs_route(self, _: Request) -> Response:
        return Response(200, self.log.read_bytes(), {"Content-Type": "text/plain; charset=utf-8"})
