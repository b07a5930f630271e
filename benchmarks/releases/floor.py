"""The longest chain of calls that a release cannot avoid under armdeploy's safety rules.

It knows only the workload and the delays. Computing, polling and whatever could run beside the chain count as nothing.
"""

import math
from collections import Counter

from armdeploy.sandbox import Settings
from benchmarks.synthetic import Item, Model
from benchmarks.workloads import Workload

# ARM lets this many reads through at once.
_READ_BUCKET = 250


def floor(workload: Workload, settings: Settings) -> float:
    """Returns the seconds from the first request to the last answer."""
    read = settings.delays.read
    # The record is read twice, and a missing one a third time.
    reading = max(_listing(workload.before, settings), (2 if workload.before else 3) * read)
    if not (workload.written or workload.deleted or workload.resent):
        return reading + read
    return reading + read + _work(workload, settings) + 2 * read


def _work(workload: Workload, settings: Settings) -> float:
    """From the lock until the result can be recorded. A start or a direct write is read back beside that."""
    delays = settings.delays
    if not (workload.written or workload.deleted):
        return delays.write
    paused = [item for item in workload.written if item.type == "triggers" and item.key in workload.before]
    new = [item for item in workload.written if item.type == "triggers" and item not in paused]
    deployed = {item.key: item for item in workload.written if item not in paused}
    # The backup and the lock's second copy are written, and then the lock is read.
    safe = 2 * delays.read
    depths = _depths(deployed)
    needs = [(trigger, _reach(trigger, workload.after) & deployed.keys()) for trigger in paused]
    chains = [_until_restarted(trigger, needed, depths, settings) for trigger, needed in needs]

    # What a paused trigger needs goes into a deployment of its own, and so does what is written while subscribing.
    has_two = any(needed for _, needed in needs) or any(item.on_events for item in new)
    rounds = max([math.ceil(len(deployed) / settings.arm_width), *depths.values()])
    overheads = 2 if has_two and len(deployed) > settings.arm_width else 1
    ended = safe + (overheads * delays.deployment + rounds * delays.write if deployed else 0)
    rest = delays.write if workload.resent else 0
    if workload.deleted:
        # A query for the runs in progress comes first.
        rest += delays.read + _deletion_depth(workload) * delays.delete
    reading_back = delays.read if len(deployed) <= _READ_BUCKET else _listing(workload.after, settings)
    return max(*chains, ended + rest + reading_back, ended + delays.start if new else 0)


def _until_restarted(trigger: Item, needed: set[str], depths: dict[str, int], settings: Settings) -> float:
    delays = settings.delays
    safe, subscribing = 2 * delays.read, delays.read if trigger.on_events else 0

    def deployment(rounds: int) -> float:
        return delays.deployment + rounds * delays.write if rounds else 0

    rounds = max((depths[key] for key in needed), default=0)
    if needed.isdisjoint(trigger.needs):
        ready = max(max(safe, delays.stop) + delays.write + subscribing, safe + deployment(rounds))
    elif rounds == 1:
        ready = max(safe, delays.stop) + deployment(1)
    else:
        # Its pipeline is written while it is stopped, and what that needs is written before the stop.
        ready = safe + deployment(rounds - 1) + delays.stop + deployment(1)
    return ready + delays.start


def _depths(written: Model) -> dict[str, int]:
    """For each write, how many must follow each other up to it."""
    depths: dict[str, int] = {}
    for key, item in written.items():
        depths[key] = 1 + max((depths.get(need, 0) for need in item.needs), default=0)
    return depths


def _reach(item: Item, model: Model) -> set[str]:
    return {key for need in item.needs for key in (need, *_reach(model[need], model))}


def _deletion_depth(workload: Workload) -> int:
    return max(_depths({item.key: item for item in reversed(workload.deleted)}).values())


def _listing(model: Model, settings: Settings) -> float:
    """Types are listed side by side, but a page's address comes with the page before."""
    longest = max(Counter(item.type for item in model.values()).values(), default=1)
    return math.ceil(longest / settings.page_size) * settings.delays.read
