"""What a factory holds before a release and should hold after it."""

from copy import deepcopy
from dataclasses import dataclass, replace
from random import Random

from armdeploy.core.jsonvalues import Json
from armdeploy.sandbox import Factory
from benchmarks import bodies
from benchmarks.synthetic import Item, Model, make_factory

SIZE = 500
# Edited pipelines and datasets, edited triggers and deletions, in a factory of SIZE.
_COUNTS = {"nothing": (0, 0, 0), "typical": (6, 1, 1), "busy": (60, 8, 5)}
WORKLOADS = (*_COUNTS, "first")
SEEDED = ("nothing", "typical", "busy")
"""Those that run once for each seed. `first` takes the rivals too long, and has no edits to place."""

_SERVICE_FIELDS = ("runtimeState", "encryptedCredential")


@dataclass(frozen=True)
class Workload:
    before: Model
    after: Model

    @property
    def written(self) -> list[Item]:
        return [item for key, item in self.after.items() if item != self.before.get(key)]

    @property
    def resent(self) -> list[Item]:
        """Unchanged, but with a secret that may have been rotated."""
        return [item for key, item in self.after.items() if item.has_secret and item == self.before.get(key)]

    @property
    def deleted(self) -> list[Item]:
        """Referrers first."""
        return [item for key, item in reversed(self.before.items()) if key not in self.after]


def make_workload(name: str, seed: int, size: int = SIZE, *, resend: bool = False) -> Workload:
    random = Random(seed)
    before = make_factory(size, random, with_secret=resend)
    if name == "first":
        return Workload({}, before)
    edits, trigger_edits, deletions = (count and max(1, count * size // SIZE) for count in _COUNTS[name])
    after = dict(before)
    needs = {key: item.needs for key, item in after.items()}
    for _ in range(deletions):
        used = {need for key in after for need in needs[key]}
        del after[random.choice([key for key in _keys(after, "pipelines", "datasets") if key not in used])]
    edited = random.sample(_keys(after, "pipelines", "datasets"), edits)
    for key in edited + random.sample(_keys(after, "triggers"), trigger_edits):
        after[key] = replace(after[key], properties=deepcopy(after[key].properties))
        bodies.edit(after[key].properties)
    return Workload(before, after)


def fill(factory: Factory, model: Model) -> None:
    for item in model.values():
        factory.put(item.type, item.name, item.properties)
        if item.type == "triggers":
            factory.start(item.name)


def faults(factory: Factory, model: Model) -> list[str]:
    """How the factory differs from the model, in which every trigger runs."""
    held = {key: _own(properties) for key, properties in factory.contents().items()}
    wanted = {key.lower(): _own(item.properties) for key, item in model.items()}
    found = [f"{key} is wrong" for key in sorted(held.keys() | wanted.keys()) if held.get(key) != wanted.get(key)]
    running = factory.running()
    for item in model.values():
        if item.type == "triggers" and item.name.lower() not in running:
            found.append(f"{item.key} is off")
        elif item.on_events and factory.subscription(item.name) != "Enabled":
            found.append(f"{item.key} is not subscribed")
    return found


def _keys(model: Model, *types: str) -> list[str]:
    return [key for key, item in model.items() if item.type in types]


def _own(properties: Json) -> Json:
    if not isinstance(properties, dict):
        return properties
    return {name: _own(value) for name, value in properties.items() if name not in _SERVICE_FIELDS}
