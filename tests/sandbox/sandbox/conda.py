"""`python -m sandbox.conda PREFIX SPEC...` installs programs from conda-forge, with no conda."""

import asyncio
import os
import sys
from pathlib import Path

import rattler

from sandbox.toolchain import cache_dir


async def install(prefix: Path, specs: list[str]) -> None:
    downloads = cache_dir() / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, target_prefix=prefix, cache_dir=downloads / "packages", show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]), sys.argv[2:]))
    # rattler's worker threads can crash an interpreter that is shutting down.
    os._exit(0)
