"""Builds the release image with scripts/build-image, and a pause image for containerd."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from sandbox import toolchain

BUILDAH = ["buildah ==1.43.0", "netavark ==1.17.1"]
"""buildah looks for netavark even where it makes no network."""
PAUSE = "localhost/pause:test"


def build() -> tuple[Path, Path]:
    """Returns the image's archive, and the binary that it holds."""
    target = toolchain.REPOSITORY / os.environ.get("CARGO_TARGET_DIR", "target")
    archive, programs = target / "pod-image.tar", toolchain.programs(BUILDAH)
    with tempfile.TemporaryDirectory() as name:
        # buildah gets a home and a store of its own, so that it leaves no image on the machine.
        home = Path(name)
        (home / ".config/containers").mkdir(parents=True)
        shutil.copy(programs.parent / "etc/containers/policy.json", home / ".config/containers")
        buildah = home / "buildah"
        buildah.write_text(
            '#!/bin/sh\nHOME=${0%/*} exec "$BUILDAH" --root "${0%/*}/store" --runroot "${0%/*}/run" "$@"\n'
        )
        buildah.chmod(0o755)
        env = {
            **os.environ,
            "PATH": f"{home}{os.pathsep}{os.environ['PATH']}",
            "BUILDAH": str(programs / "buildah"),
            "CONTAINERS_HELPER_BINARY_DIR": str(programs.parent / "lib/podman"),
            "XDG_CONFIG_HOME": str(home / ".config"),
            "XDG_RUNTIME_DIR": str(home),
            "ENGINE": "buildah",
            "ARCHIVE": str(archive),
        }
        command = [str(toolchain.REPOSITORY / "scripts/build-image"), "localhost/drover:test"]
        if code := subprocess.run(command, env=env, stdin=subprocess.DEVNULL, check=False).returncode:
            sys.exit(code)
    return archive, target / "release/drover"


def describe(archive: Path) -> tuple[str, str]:
    """The name and the architecture of the image in an archive such as `docker save` writes."""
    with tarfile.open(archive) as tar:
        [manifest] = json.load(tar.extractfile("manifest.json") or io.BytesIO())
        config = json.load(tar.extractfile(manifest["Config"]) or io.BytesIO())
    return manifest["RepoTags"][0], config["architecture"]


def pause(busybox: Path, architecture: str) -> bytes:
    """The archive of an image that only sleeps. It holds a pod's namespaces."""
    layer = _tar({"busybox": busybox.read_bytes()})
    config = {
        "os": "linux",
        "architecture": architecture,
        "config": {"Entrypoint": ["/busybox", "sleep", "2147483647"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [PAUSE], "Layers": ["layer.tar"]}]
    documents = {"config.json": config, "manifest.json": manifest}
    return _tar({"layer.tar": layer, **{name: json.dumps(each).encode() for name, each in documents.items()}})


def _tar(files: dict[str, bytes]) -> bytes:
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            tar.addfile(entry, io.BytesIO(content))
    return output.getvalue()
