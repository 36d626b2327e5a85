"""Moves this process into new namespaces, as their root."""

import ctypes
import os
import pwd
import shutil
import subprocess
import sys
from pathlib import Path

CLONE_NEWUSER = 0x10000000
IDS = 65536
"""The chart's pod runs as 65532, so one mapped id is not enough."""
OTHER_NAMESPACES = ("--mount", "--pid", "--net", "--uts", "--ipc", "--fork", "--kill-child", "--mount-proc")

IdMap = list[tuple[int, int, int]]
"""Ranges as the kernel takes them: the first id inside, the first id outside, and how many."""


def why_unavailable() -> str | None:
    command = ["unshare", "--user", "--map-root-user", *OTHER_NAMESPACES, "true"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return f"this machine gives no user namespaces: {done.stderr.strip()}" if done.returncode else None


def id_maps() -> dict[str, IdMap]:
    if os.geteuid() == 0:
        return {"uid": [(0, 0, IDS)], "gid": [(0, 0, IDS)]}
    if not (shutil.which("newuidmap") and shutil.which("newgidmap")):
        sys.exit("a pod needs more than one user id: install newuidmap and newgidmap (Debian's uidmap)")
    own = {"uid": os.geteuid(), "gid": os.getegid()}
    return {kind: [(0, own[kind], 1), (1, _first_subordinate_id(kind), IDS - 1)] for kind in own}


def execute(maps: dict[str, IdMap], command: list[str]) -> None:
    """Replaces this process. `command` is process 1, so whatever it starts ends with it."""
    inside, (unshared, announce) = os.getpid(), os.pipe()
    # Only a process outside a user namespace may map more than one id into it.
    if not (outside := os.fork()):
        os.close(announce)
        if os.read(unshared, 1):
            _write_maps(inside, maps)
        os._exit(0)
    if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWUSER):
        sys.exit(f"cannot make a user namespace: {os.strerror(ctypes.get_errno())}")
    os.write(announce, b".")
    if os.waitpid(outside, 0)[1]:
        sys.exit(f"cannot map {IDS} ids into a user namespace")
    os.execvp("unshare", ["unshare", *OTHER_NAMESPACES, *command])


def _first_subordinate_id(kind: str) -> int:
    user, path = pwd.getpwuid(os.geteuid()), Path(f"/etc/sub{kind}")
    for line in path.read_text().splitlines() if path.exists() else []:
        match line.split(":"):
            case [owner, first, count] if owner in (user.pw_name, str(user.pw_uid)) and int(count) >= IDS - 1:
                return int(first)
    sys.exit(f"a pod needs more than one user id: give {user.pw_name} a range of {IDS} in {path}")


def _write_maps(pid: int, maps: dict[str, IdMap]) -> None:
    for kind, ranges in maps.items():
        if os.geteuid() == 0:
            Path(f"/proc/{pid}/{kind}_map").write_text("\n".join(" ".join(map(str, each)) for each in ranges))
        else:
            numbers = [str(number) for each in ranges for number in each]
            subprocess.run([f"new{kind}map", str(pid), *numbers], check=True)
