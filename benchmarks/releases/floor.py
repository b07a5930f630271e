"""The longest chain of calls that a release cannot avoid under armdeploy's safety rules.

It knows only the workload and the delays. Computing, polling and whatever could run beside the chain count as nothing.
"""

import math
from collections import Counter

from armdeploy.sandbox import Settings
from benchmarks.synthetic import Model
from benchmarks.workloads import Workload

# ARM lets this many reads through at once.
_READ_BUCKET = 250


def floor(workload: Workload, settings: Settings) -> float:
    delays = settings.delays
    reading, recording = _listing(workload.before, settings), delays.read
    if not (workload.written or workload.deleted or _has_resend(workload)):
        return reading + recording
    claiming = delays.read
    return reading + claiming + _work(workload, settings) + recording


def _work(workload: Workload, settings: Settings) -> float:
    """From the claim until the last result is read back."""
    delays, written = settings.delays, workload.written
    ends = _write_ends(workload, settings)
    # For the whole release, though the sandbox counts per deployment: armdeploy runs one at a time.
    rounds = math.ceil(len(written) / settings.arm_width)
    deployed = max(delays.deployment + rounds * delays.write, *ends.values()) if written else 0
    chains = [deployed + (delays.read if len(written) <= _READ_BUCKET else _listing(workload.after, settings))]
    for trigger in (item for item in written if item.type == "triggers"):
        if trigger.key in workload.before:
            ready = ends[trigger.key]
        else:
            ready = deployed + (delays.subscription if trigger.on_events else 0)
        chains.append(ready + delays.start + delays.read)
    if workload.deleted:
        chains.append(deployed + _deletion_depth(workload) * delays.delete + delays.read)
    if _has_resend(workload):
        chains.append(deployed + delays.deployment + delays.write + delays.read)
    return max(chains)


def _write_ends(workload: Workload, settings: Settings) -> dict[str, float]:
    """When each write could end if there were no limit on writes at once."""
    delays, written = settings.delays, workload.written
    paused = [item for item in written if item.type == "triggers" and item.key in workload.before]
    after_a_stop = {key for trigger in paused for key in (trigger.key, *trigger.needs)}
    ends: dict[str, float] = {}
    for item in written:
        earliest = delays.deployment + (delays.stop if item.key in after_a_stop else 0)
        ends[item.key] = max([earliest, *(ends.get(need, 0) for need in item.needs)]) + delays.write
    return ends


def _deletion_depth(workload: Workload) -> int:
    depths = {item.key: 1 for item in workload.deleted}
    for item in workload.deleted:
        for need in depths.keys() & item.needs:
            depths[need] = max(depths[need], depths[item.key] + 1)
    return max(depths.values())


def _listing(model: Model, settings: Settings) -> float:
    """Types are listed side by side, but a page's address comes with the page before."""
    longest = max(Counter(item.type for item in model.values()).values(), default=1)
    return math.ceil(longest / settings.page_size) * settings.delays.read


def _has_resend(workload: Workload) -> bool:
    return any(item.has_secret and item == workload.before.get(key) for key, item in workload.after.items())
