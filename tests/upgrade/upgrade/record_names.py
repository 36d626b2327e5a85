"""Writes names/VERSION.txt from a release's own binary and source. `make record-names` runs it."""

import os
import subprocess
import sys

from harness import REPOSITORY, Scene
from upgrade import live_names, names
from upgrade.releases import releases


def main(version: str) -> int:
    release = next((each for each in releases() if each.version == version), None)
    if release is None:
        print(f"RELEASE={version} is not in tests/upgrade/releases.txt", file=sys.stderr)
        return 2
    if "SANDBOX_URL" not in os.environ:
        command = [str(REPOSITORY / "tests/sandbox/run"), "--", "python", "-m", "upgrade.record_names", version]
        return subprocess.call(command, env={**os.environ, "DROVER_BIN": str(release.binary)})
    with Scene() as scene:
        names.record(version, names.offered(release.binary, release.source) | live_names.offered(scene))
    return 0


if __name__ == "__main__":
    sys.exit(main(" ".join(sys.argv[1:])))
