"""`python -m pod PYTEST ARGUMENTS...` gets the programs and the image, and runs the tests in new namespaces."""

import os
import sys
from pathlib import Path

from pod import debian, image, namespaces
from sandbox.toolchain import REPOSITORY


def main(arguments: list[str]) -> None:
    pytest = [sys.executable, "-m", "pytest", *arguments]
    if reason := namespaces.why_unavailable():
        os.execve(pytest[0], pytest, {**os.environ, "POD_SKIP": reason})
    maps = namespaces.id_maps()
    programs = debian.programs()
    if given := os.environ.get("POD_IMAGE"):
        archive = Path(given).resolve()
        if not archive.is_file():
            sys.exit(f"POD_IMAGE is not a file: {given}")
    else:
        archive, binary = image.build()
        # The sandbox wants a binary even where it starts no operator.
        os.environ["DROVER_BIN"] = str(binary)
    os.environ.update(POD_IMAGE=str(archive), PATH=f"{programs}{os.pathsep}{os.environ['PATH']}")
    sandbox = [str(REPOSITORY / "tests/sandbox/run"), "--no-operator", "--"]
    namespaces.execute(maps, [str(REPOSITORY / "tests/pod/init"), *sandbox, *pytest])


if __name__ == "__main__":
    main(sys.argv[1:])
