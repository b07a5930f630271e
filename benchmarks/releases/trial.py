"""One contender on one case, with a sandbox of its own. As a program: prints `ready`, then the result as JSON."""

import json
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, field
from pathlib import Path

from armdeploy.core.jsonvalues import Json
from armdeploy.sandbox import Delays, Event, Sandbox, Settings
from armdeploy.sandbox.tls import self_signed
from benchmarks.project import PLACE, Project
from benchmarks.releases.contenders import ARMDEPLOY, AZ, CONTENDERS, Arena
from benchmarks.releases.floor import floor
from benchmarks.releases.rest import Rest
from benchmarks.workloads import SIZE, faults, make_workload

ASSUMED_WIDTH = Settings().arm_width
# Python must load these before it can read a variable group and send a request. That time is part of the floor.
_LIBRARIES = "import azure.core, pydantic.main, requests, ruamel.yaml, typer"


@dataclass(frozen=True)
class Case:
    workload: str
    seed: int = 1
    width: int = ASSUMED_WIDTH
    resend: bool = False
    size: int = SIZE
    time_scale: float = 1


@dataclass(frozen=True)
class Result:
    contender: str
    case: Case
    faults: list[str]
    """With any, the figures do not count."""
    wall: float = 0
    pause: float = 0
    requests: int = 0
    throttled: int = 0
    written: int = 0
    floor: float = 0
    load: float = 0
    """The machine's load average as it ended."""
    cpu: float | None = None
    steps: list[str] = field(default_factory=list)
    """armdeploy's own account of its time."""

    @classmethod
    def from_json(cls, fields: Json) -> "Result":
        return cls(**{**fields, "case": Case(**fields["case"])})


def run_trial(contender: str, case: Case, on_ready: Callable[[], None] = lambda: None) -> Result:
    workload = make_workload(case.workload, case.seed, case.size, resend=case.resend)
    settings = Settings(Delays.measured().scaled(case.time_scale), throttle=True, arm_width=case.width)
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        tls = self_signed(root / "tls") if contender == AZ else None
        certificate = tls[0] if tls else None
        sandbox = stack.enter_context(Sandbox(tls=tls))
        factory = sandbox.add_factory(*PLACE)
        rest = stack.enter_context(closing(Rest(sandbox.url, certificate, case.time_scale)))
        arena = Arena(workload, sandbox, factory, Project(root, sandbox.url), rest, certificate, case.time_scale)
        release = CONTENDERS[contender](arena)
        startup = arena.project.python("-c", _LIBRARIES).must_succeed().wall if contender == ARMDEPLOY else 0
        sandbox.wait_until_idle()
        # Within a second of another release, armdeploy lists the factory twice.
        sandbox.advance_clock(60)
        wrong_start = [f"At the start, {fault}" for fault in faults(factory, workload.before)]
        sandbox.requests.clear()
        factory.events.clear()
        sandbox.settings = settings
        on_ready()
        began = time.monotonic()
        cost = release()
        wall = time.monotonic() - began
        wrote = {event.key for event in factory.events if event.action == "write"}
        due = [key for key, item in workload.after.items() if item.has_secret]
        unsent = [f"{key} was not resent" for key in due if key.lower() not in wrote]
        # Judged at once: work that a contender leaves running is not done.
        return Result(
            contender,
            case,
            wrong_start + unsent + faults(factory, workload.after),
            wall=round(cost.wall if cost else wall, 2),
            pause=round(longest_pause(factory.events), 2),
            requests=len(sandbox.requests),
            throttled=sum(request.status == 429 for request in sandbox.requests),
            written=sum(event.action == "write" for event in factory.events),
            floor=round(startup + floor(workload, settings), 2),
            load=round(os.getloadavg()[0], 1),
            cpu=round(cost.cpu, 2) if cost else None,
            steps=[line[7:] for line in cost.output.splitlines() if line.startswith("done   ")] if cost else [],
        )


def longest_pause(events: Iterable[Event]) -> float:
    stopped_at: dict[str, float] = {}
    longest = 0.0
    for event in events:
        if event.action == "stop":
            stopped_at[event.key] = event.time
        elif event.action == "start" and event.key in stopped_at:
            longest = max(longest, event.time - stopped_at.pop(event.key))
    return longest


if __name__ == "__main__":
    result = run_trial(sys.argv[1], Case(**json.loads(sys.argv[2])), lambda: print("ready", flush=True))
    print(json.dumps(asdict(result)))
