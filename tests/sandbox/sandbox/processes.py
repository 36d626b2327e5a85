"""Child processes that cannot outlive the sandbox, and the ports that they listen on."""

import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from sandbox import crashes

START_TIMEOUT = 180.0


class StartError(Exception):
    """Part of the sandbox did not come up."""


class Process:
    def __init__(self, name: str, child: subprocess.Popen[bytes], log: Path) -> None:
        self.name = name
        self.log = log
        self.pid = child.pid
        self._child = child
        self._killed = False

    @property
    def exit_code(self) -> int | None:
        return self._child.poll()

    def kill(self) -> None:
        self._killed = True
        self._child.kill()
        self._child.wait()

    def must_keep_running(self) -> None:
        """From now on it is a crash if it exits without being killed."""

        def watch() -> None:
            self._child.wait()
            if not self._killed:
                crashes.record(self.name, self._last_words())

        threading.Thread(target=watch, name=self.name, daemon=True).start()

    def wait_until(self, is_ready: Callable[[], bool]) -> None:
        deadline = time.monotonic() + START_TIMEOUT
        while not is_ready():
            if self.exit_code is not None:
                raise StartError(self._last_words())
            if time.monotonic() > deadline:
                raise StartError(f"{self.name} was not ready after {START_TIMEOUT:.0f} s")
            time.sleep(0.1)

    def _last_words(self) -> str:
        last_lines = "\n".join(self.log.read_text(errors="replace").splitlines()[-5:])
        return f"{self.name} exited with code {self.exit_code}:\n{last_lines}"


class Processes:
    """Owns `scratch`, which goes with the processes, and writes their output to `logs`."""

    def __init__(self, scratch: Path, logs: Path) -> None:
        self.scratch = scratch
        self.logs = logs
        self._lock = threading.Lock()
        self._started: list[Process] = []
        self._held_ports: list[socket.socket] = []
        self._stopped = False
        self._reaper = subprocess.Popen(
            [sys.executable, "-I", "-S", Path(__file__).with_name("reaper.py"), scratch],
            stdin=subprocess.PIPE,
            # It closes only once the folder is gone, which is later than the reaper's first process ends.
            stdout=subprocess.PIPE,
            process_group=0,
            bufsize=0,
        )

    def start(self, name: str, command: Sequence[str | Path], env: Mapping[str, str]) -> Process:
        log = self.logs / f"{name}.log"
        with self._lock, log.open("ab") as output:
            if self._stopped:
                raise StartError("the sandbox is stopping")
            child = subprocess.Popen(
                command, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output, process_group=self._reaper.pid
            )
            self._started.append(Process(name, child, log))
            return self._started[-1]

    def kill_at_end(self, target: int) -> None:
        """`target` is a process id, or a process group's id negated."""
        if self._reaper.stdin:
            self._reaper.stdin.write(b"%d\n" % target)

    def reserve_port(self) -> int:
        """On Linux the port stays bound, so that nothing else takes it before its server starts or restarts."""
        holder = socket.socket()
        holder.bind(("127.0.0.1", 0))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        port: int = holder.getsockname()[1]
        if sys.platform == "linux":
            self._held_ports.append(holder)
        else:
            holder.close()
        return port

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
        for process in reversed(self._started):
            process.kill()
        self._reaper.communicate()
