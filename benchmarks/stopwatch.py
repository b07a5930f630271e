"""Runs one command and writes what it cost to a file: `stopwatch.py FILE SECONDS MEGABYTES COMMAND...`.

A process of its own, and a small one, because a child's peak memory starts at that of its parent.
"""

import json
import os
import resource
import signal
import sys
import time


def cost_of(child: int, began: float, seconds: int) -> dict[str, float]:
    """Waits for a child process, and kills it after `seconds`."""
    signal.signal(signal.SIGALRM, lambda *_: os.kill(child, signal.SIGKILL))
    signal.alarm(seconds)
    _, status, usage = os.wait4(child, 0)
    signal.alarm(0)
    return {
        "code": os.waitstatus_to_exitcode(status),
        "wall": time.monotonic() - began,
        "cpu": usage.ru_utime + usage.ru_stime,
        "megabytes": usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10),
    }


def main(report: str, seconds: str, megabytes: str, *command: str) -> None:
    began = time.monotonic()
    child = os.fork()
    if not child:
        if cap := int(megabytes) * 2**20:
            resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        os.execv(command[0], command)
    with open(report, "w") as file:  # noqa: PTH123
        json.dump(cost_of(child, began, int(seconds)), file)


if __name__ == "__main__":
    main(*sys.argv[1:])
