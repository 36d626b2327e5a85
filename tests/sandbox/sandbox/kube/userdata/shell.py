"""Runs user data's scripts under real bash, cut off from this machine, and records how they try to join.

Where the kernel allows it, bash runs in namespaces of its own with a scratch folder as its root, which holds no other
program. Elsewhere it runs in restricted mode, where a redirection to a file fails. Either way, the commands that a
script calls do nothing and succeed.
"""

import functools
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sandbox.kube.userdata.join import BootError

BOOTSTRAP = "/etc/eks/bootstrap.sh"
NODEADM = "/usr/bin/nodeadm"
CPU_SECONDS = 2
TIMEOUT = 30
SHEBANG = re.compile(rb"#! ?(?:/usr)?/bin/(?:env +)?(?:ba)?sh(?: +(-[a-zA-Z]+))? *(?:\n|$)")
ABSOLUTE_PATH = re.compile(rb"(?<![\w/.:}-])(?:/\w[\w.@+-]{0,100}){1,12}")
PROGRAM_PATH = re.compile(r".*/s?bin/[^/]+|.*\.sh")
NAMESPACES = ("--user", "--map-root-user", "--mount", "--net", "--ipc", "--pid", "--fork", "--kill-child")
# /dev/fd needs a procfs. This one shows the script's own processes and none of the kernel's settings.
ENTER_ROOT = '"$1" -n -t proc -o ro,subset=pid proc .proc && exec "$2" --root=. --wd=/ /bin/bash "${@:3}"'
LINKS = {
    "bin/sh": "bash",
    "dev/fd": "/.proc/self/fd",
    "dev/stdin": "fd/0",
    "dev/stdout": "fd/1",
    "dev/stderr": "fd/2",
}

# A record is the program, the number of arguments, the arguments and the exported variables, each ended by a NUL.
RECORDER = r"""
record_call() {
    printf '%s\0' "$1" "$(($# - 1))" "${@:2}"
    local name
    for name in $(compgen -e); do printf '%s=%s\0' "$name" "${!name}"; done
    printf '\0'
}
"""
STAND_INS = rf"""
ulimit -t {CPU_SECONDS} -f 1024
enable -n kill ulimit
command_not_found_handle() {{ if [[ -p /dev/stdin ]]; then while read -r _; do :; done; fi; }}
sudo() {{ while [[ ${{1-}} == -* ]]; do shift; done; "$@"; }}
cat() {{
    local text file
    if (($# == 0)); then IFS= read -rd '' text || :; printf %s "$text"; fi
    for file; do if [[ -f $file ]]; then cat <"$file"; fi; done
}}
"""
# Restricted bash does not source a path, even that of a here-document.
RESTRICTED_SOURCE = r"""
source() { if [[ $1 == /dev/fd/* ]]; then eval "$(cat <&"${1##*/}")"; fi; }
"""


@dataclass(frozen=True)
class Call:
    program: str
    args: tuple[str, ...]
    environment: dict[str, str]


def run(scripts: Sequence[bytes]) -> list[Call]:
    """The calls of bootstrap.sh and nodeadm. A script that does not start with a shell's `#!` line is passed over."""
    shell_scripts = tuple(script for script in scripts if SHEBANG.match(script))
    return _calls(_record(shell_scripts, can_isolate())) if shell_scripts else []


@functools.cache
def can_isolate() -> bool:
    try:
        return bool(_calls(_record((f"#!/bin/bash\n{BOOTSTRAP}\n".encode(),), isolated=True)))
    except (OSError, subprocess.SubprocessError, BootError):
        return False


@functools.lru_cache(maxsize=256)
def _record(scripts: tuple[bytes, ...], isolated: bool) -> bytes:
    with tempfile.TemporaryDirectory(prefix="drover-boot-") as folder, tempfile.TemporaryFile() as records:
        root, descriptor = Path(folder), records.fileno()
        if isolated:
            _furnish(root, scripts, descriptor)
        for number, script in enumerate(scripts):
            (root / f".script-{number}").write_bytes(script)
        for number, script in enumerate(scripts):
            match = SHEBANG.match(script)
            options = [match[1].decode()] if match and match[1] else []
            command, env = _isolated() if isolated else _restricted(root, script, descriptor)
            try:
                subprocess.run(
                    [*command, *options, f".script-{number}"],
                    env=env,
                    cwd=root,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    pass_fds=[descriptor],
                    timeout=TIMEOUT,
                    check=False,
                )
            except subprocess.TimeoutExpired as error:
                raise BootError("a script in the user data never ends") from error
        records.seek(0)
        return records.read()


def _isolated() -> tuple[list[str], dict[str, str]]:
    unshare = _which("unshare")
    # With -p, the bash that is still outside the root ignores BASH_ENV.
    command = [unshare, *NAMESPACES, _which("bash"), "-pc", ENTER_ROOT, "bash", _which("mount"), unshare]
    return command, {"PATH": "/usr/bin:/bin", "HOME": "/root", "BASH_ENV": "/.stand-ins"}


def _restricted(root: Path, script: bytes, descriptor: int) -> tuple[list[str], dict[str, str]]:
    if re.search(rb"/dev/(tcp|udp)/", script):
        raise BootError("a script in the user data opens a socket, which cannot be contained on this machine")
    programs = {BOOTSTRAP: BOOTSTRAP, NODEADM: NODEADM, "nodeadm": NODEADM}
    functions = [f'{name}() {{ record_call {path} "$@" >&{descriptor}; }}' for name, path in programs.items()]
    (root / ".stand-ins").write_text("\n".join([RECORDER, STAND_INS, RESTRICTED_SOURCE, *functions]))
    return [_which("bash"), "--restricted"], {"PATH": str(root), "HOME": str(root), "BASH_ENV": f"{root}/.stand-ins"}


def _furnish(root: Path, scripts: Sequence[bytes], descriptor: int) -> None:
    """Gives the root bash, the stand-ins, and the folders and programs that the scripts expect to find."""
    for source, path in _bash_files():
        _place(root, path, Path(source).read_bytes())
    (root / ".stand-ins").write_text(STAND_INS)
    for folder in ("tmp", "root", "dev", ".proc"):
        (root / folder).mkdir()
    for program in (BOOTSTRAP, NODEADM):
        _place(root, program, f'#!/bin/bash{RECORDER}record_call {program} "$@" >&{descriptor}\n'.encode())
    mentioned = {path.decode() for script in scripts for path in ABSOLUTE_PATH.findall(script)}
    for path in sorted((path for path in mentioned if not path.startswith(("/dev/", "/bin/sh/"))), reverse=True):
        place = root / path.lstrip("/")
        if place.exists() or any(parent.is_file() for parent in place.parents):
            continue
        if PROGRAM_PATH.fullmatch(path):
            _place(root, path, b"#!/bin/bash\ncommand_not_found_handle\n")
        else:
            place.parent.mkdir(parents=True, exist_ok=True)
    for link, destination in LINKS.items():
        (root / link).unlink(missing_ok=True)
        (root / link).symlink_to(destination)


def _place(root: Path, path: str, content: bytes) -> None:
    file = root / path.lstrip("/")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)
    file.chmod(0o755)


@functools.cache
def _bash_files() -> list[tuple[str, str]]:
    """Each is copied, not linked, since a script may write to it."""
    bash = _which("bash")
    listing = subprocess.run([_which("ldd"), bash], capture_output=True, text=True, check=False).stdout
    return [(bash, "/bin/bash"), *((library, library) for library in re.findall(r"(/\S+) \(0x", listing))]


def _which(program: str) -> str:
    path = shutil.which(program, path=os.defpath) or shutil.which(program)
    if path is None:
        raise FileNotFoundError(f"{program} is not installed")
    return path


def _calls(records: bytes) -> list[Call]:
    fields = iter(records.decode(errors="replace").split("\0"))
    calls = []
    while program := next(fields, ""):
        args = tuple(next(fields, "") for _ in range(int(next(fields, "0"))))
        variables = (variable.partition("=") for variable in iter(lambda: next(fields, ""), ""))
        calls.append(Call(program, args, {name: value for name, _, value in variables}))
    return calls
