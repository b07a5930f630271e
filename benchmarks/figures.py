"""Where figures are kept, and the circumstances that they were taken in."""

import json
import os
import platform
import re
import shlex
import sys
from pathlib import Path

import psutil

from armdeploy.core.jsonvalues import Json

SCRATCH = Path(__file__).parent / "latest"
"""Where a run writes. Ignored by Git; `docs` publishes only a whole run from here."""
PUBLISHED = Path(__file__).parent / "published"


def circumstances() -> dict[str, Json]:
    memory = psutil.virtual_memory().total / 2**30
    machine = f"{os.cpu_count()} cores of {_processor()}, {memory:.0f} GB, {platform.system()}"
    return {
        "command": shlex.join(["python", "-m", "benchmarks", *map(_without_folders, sys.argv[1:])]),
        "machine": f"{machine}, Python {platform.python_version()}",
    }


def save(path: Path, content: Json) -> None:
    """A line for each item of a list, which keeps the file short and its diffs readable."""

    def laid_out(value: Json) -> str:
        return "[\n  " + ",\n  ".join(map(json.dumps, value)) + "\n ]" if isinstance(value, list) else json.dumps(value)

    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("{\n" + ",\n".join(f' "{name}": {laid_out(value)}' for name, value in content.items()) + "\n}\n")


def _processor() -> str:
    listing = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", listing.read_text()) if listing.exists() else None
    return named[1] if named else platform.machine()


def _without_folders(argument: str) -> str:
    return Path(argument).name if os.sep in argument else argument
