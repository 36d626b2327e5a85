"""`reaper.py FOLDER` outlives the sandbox, however that ends, and then kills its processes and removes FOLDER.

It leads the process group of all the sandbox's servers. Each line of its input is one more `kill` target, and the end
of the input is the end of the sandbox.
"""

import contextlib
import os
import shutil
import signal
import sys
import time


def main(folder: str) -> None:
    for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    targets = [-os.getpid(), *map(int, sys.stdin)]
    if os.fork():
        os.wait()
        return
    os.setsid()
    for target in targets:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(target, signal.SIGKILL)
    # A dying server may still add a file.
    for _ in range(20):
        shutil.rmtree(folder, ignore_errors=True)
        if not os.path.exists(folder):
            break
        time.sleep(0.05)


if __name__ == "__main__":
    main(sys.argv[1])
