"""A Python program that has imported armdeploy, and runs each request in a fork of itself.

So a request pays for no start-up, finds every cache empty, and has its own peak memory.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Self

from armdeploy.core.jsonvalues import Json
from benchmarks.project import Cost, Project, bare_environment
from benchmarks.scale.call import call
from benchmarks.stopwatch import cost_of

_PRELOADED = ("project", "cli.app", "azure.connection", "report.differences", "report.html")
_PATIENCE_SECONDS = 3600


class Worker:
    def __enter__(self) -> Self:
        command, root, pipe = [sys.executable, "-m", __name__], Path(__file__).parents[2], subprocess.PIPE
        self._process = subprocess.Popen(command, cwd=root, env=bare_environment(), stdin=pipe, stdout=pipe, text=True)
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    def run(self, project: Project, arguments: Sequence[str]) -> Cost:
        return self._ask(project, arguments=arguments)

    def call(self, project: Project, method: str) -> Cost:
        return self._ask(project, method=method)

    def _ask(self, project: Project, **request: Json) -> Cost:
        assert self._process.stdin
        assert self._process.stdout
        request |= {"folder": str(project.root), "environment": project.environment}
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return Cost(**json.loads(self._process.stdout.readline()))


def _serve() -> None:
    for name in _PRELOADED:
        import_module(f"armdeploy.{name}")
    for line in sys.stdin:
        with tempfile.TemporaryFile() as output:
            began = time.monotonic()
            if not (child := os.fork()):
                os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
                os.dup2(output.fileno(), 1)
                os.dup2(output.fileno(), 2)
                code = _carry_out(json.loads(line))
                sys.stdout.flush()
                os._exit(code)
            cost = cost_of(child, began, _PATIENCE_SECONDS)
            # Only its end, as the next fork's peak memory starts at this process's.
            output.seek(max(0, output.seek(0, os.SEEK_END) - 2000))
            print(json.dumps({**cost, "output": output.read().decode(errors="replace")}), flush=True)


def _carry_out(request: Json) -> int:
    os.chdir(request["folder"])
    os.environ.update(request["environment"])
    if "method" in request:
        return call(request["method"])
    try:
        import_module("armdeploy.cli.app").main(request["arguments"])
    except SystemExit as end:
        return int(end.code or 0)
    return 0


if __name__ == "__main__":
    _serve()
