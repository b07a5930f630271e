"""Makes a backup from a plan, and a desired factory from a backup. Undo and rollback are then ordinary plans."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from armdeploy.adf.graph import reach, referrers
from armdeploy.adf.kinds import GLOBAL_PARAMETERS
from armdeploy.adf.normalization import is_mask, masked_paths, normalize
from armdeploy.adf.resources import GLOBALS, Key, Resource, Resources, key_of, parse_label, tracked
from armdeploy.core.jsontext import Json, canonical
from armdeploy.core.paths import ABSENT, PropertyPath, blanked, format_path, parse_path, replaced, value_at
from armdeploy.core.problems import Problem, some_of
from armdeploy.desired.model import Desired, Restoring, Revision
from armdeploy.plan.compare import compare
from armdeploy.secrets.classifier import find_typed_secrets
from armdeploy.secrets.connection_strings import with_secret_parts
from armdeploy.secrets.values import Secret, is_asterisks
from armdeploy.state.backup import Backup, Saved


@dataclass(frozen=True)
class SecretSources:
    current: Callable[[Key], Resource | None]
    """The resource as the variable group makes it now."""
    named: Callable[[Resource, PropertyPath], Secret | None] = lambda resource, place: None
    """For a resource that has left the template."""
    remembered: Resources = field(default_factory=dict)
    """The bodies that this very run read, which may show a secret as it was."""


def restoration(
    base: Desired, backup: Backup, live: Resources, sources: SecretSources
) -> tuple[Desired, list[Problem]]:
    """Also says what must be left as it is. `base` lends the target and the rules."""
    parts = tracked(live.values())
    resources: dict[Key, Resource] = {}
    left: list[Problem] = []
    notes: list[str] = []
    gone: set[Key] = set()
    for saved in backup.resources:
        key = saved.resource().key
        if not base.rules.ignores(saved.resource()):
            refilled = refill(saved, parts.get(key), sources)
            left += refilled.problems
            notes += refilled.notes
            resources |= {key: refilled.resource} if refilled.resource else {}
            gone |= set() if refilled.resource or key in parts else {key}
    users = referrers(resources.values())
    for key in sorted(reach(gone, lambda key: users[key]) - gone):
        resource = resources.pop(key)
        left.append(resource.problem("not-restored", f"{resource.label} is not restored, as it needs what is not.", ""))
    created = {parse_label(label) for label in backup.created if not base.rules.ignores_label(label)}
    restoring = Restoring(
        scope=frozenset(key for key in (*resources, *created) if key.type != GLOBAL_PARAMETERS),
        not_ours=frozenset(saved.resource().key for saved in backup.resources if not saved.released),
        hotfixes=frozenset(saved.resource().key for saved in backup.resources if saved.hotfix),
        partial=bool(left),
        trigger_states={parse_label(label): running for label, running in backup.was_running.items()},
    )
    previous = backup.previous
    revision = Revision(previous.source, previous.commit, previous.commit_time) if previous else Revision("backup")
    desired = replace(base, revision=revision, resources=resources, notes=notes)
    return _with_globals_joined(replace(desired, restoring=restoring), created, sources), left


def _with_globals_joined(desired: Desired, created: set[Key], sources: SecretSources) -> Desired:
    """Only the parameters that the release touched go back; the others stay as they are now."""
    resources = {key: each for key, each in desired.resources.items() if key.type != GLOBAL_PARAMETERS}
    parts = [each for key, each in desired.resources.items() if key not in resources]
    restored = {name: entry for part in parts for name, entry in part.properties.items()}
    touched = {key.name for key in (*created, *desired.resources) if key.type == GLOBAL_PARAMETERS}
    if not touched:
        return desired

    def merge(now: dict[str, Json]) -> dict[str, Json]:
        carried = {name: entry for name, entry in now.items() if name.lower() not in touched}
        for name in list(carried):
            current = sources.current(key_of(GLOBAL_PARAMETERS, name))
            for path, secret in current.secrets.items() if current else ():
                carried = replaced(carried, path, partial(_still_secret, secret))
        return carried | restored

    resources[GLOBALS] = Resource(GLOBAL_PARAMETERS, GLOBALS.name, restored)
    return replace(desired, resources=resources, merge_globals=merge)


def _still_secret(current: Secret, live: Json) -> Json:
    """The set is written whole, so an untouched secret travels again."""
    if live is ABSENT:
        return live
    return current if is_asterisks(live) and not current.missing else Secret(current.label, live)


@dataclass(frozen=True)
class Refilled:
    resource: Resource | None
    """None if it is not to be written."""
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def refill(saved: Saved, live: Resource | None, sources: SecretSources) -> Refilled:
    filler = _Filler(saved, sources)
    resource = saved.resource().with_properties(filler.body)
    lost = f"{resource.label}: the earlier secret at {some_of(filler.lacking or filler.from_group)} cannot be restored"
    if filler.lacking and not saved.replaced_secrets and _is_otherwise_unchanged(saved, live):
        return Refilled(None, notes=[f"{lost}, so it stays as it is."])
    if filler.lacking:
        path, variable = next(iter(filler.lacking.items()))
        patch = f"Add a patch, {{resource: {resource.label}, path: '{path}', value: $(MY_SECRET)}}"
        message = (
            f"{resource.label} is not restored: neither the backup nor the variable group has its secret at {path}."
        )
        hint = f"{f'Set the variable {variable}' if variable else patch}, and roll back again."
        return Refilled(None, [resource.problem("not-restored", message, hint)])
    if live and (unmoved := _unmoved(resource, live, set(saved.replaced_secrets).intersection(filler.from_group))):
        message = f"{resource.label} keeps the new value at {some_of(unmoved)}: it is secret, so no backup has the old."
        hint = "Put the earlier value back in the variable group, and release or roll back again."
        return Refilled(resource, [resource.problem("not-restored", message, hint)])
    notes = [f"{lost}, so it is filled from the current variable group."] if filler.from_group else []
    return Refilled(resource, notes=notes)


def _unmoved(refilled: Resource, live: Resource, paths: set[str]) -> list[str]:
    """Where the variable group still holds the very value that the release brought."""
    places = {path: parse_path(path) for path in sorted(paths)}
    present = {path: place for path, place in places.items() if value_at(live.properties, place) is not ABSENT}
    if not present:
        return []
    comparison = compare(refilled, live)
    return [path for path, place in present.items() if not comparison.differs_at(place)]


class _Filler:
    def __init__(self, saved: Saved, sources: SecretSources) -> None:
        self._resource, self._sources = saved.resource(), sources
        self.body: Json = saved.properties
        self.from_group: list[str] = []
        self.lacking: dict[str, str | None] = {}
        """By path, the variable that would supply it, if any."""
        for path in saved.secrets:
            self._fill(parse_path(path), saved.sealed)
        if saved.sealed:
            self._fill_inline()
            if not (saved.secrets or self.from_group):
                self._fill(("typeProperties", _likely_secret(self.body)), sealed=True)

    def _fill(self, path: PropertyPath, sealed: bool) -> None:
        before = self._sources.remembered.get(self._resource.key)
        if before and not sealed and path not in set(masked_paths(before)):
            self.body = _planted(self.body, path, Secret("the live factory", value_at(before.properties, path)))
            return
        current = self._sources.current(self._resource.key)
        secret = (current.secrets.get(path) if current else None) or self._sources.named(self._resource, path)
        if secret is None and current and path in dict(find_typed_secrets(current.properties)):
            secret = Secret(current.label, value_at(current.properties, path))
        if secret is None or secret.missing or is_mask(secret):
            self.lacking[format_path(path)] = secret.label if secret and secret.missing else None
        else:
            self.body = _planted(self.body, path, secret)
            self.from_group.append(format_path(path))

    def _fill_inline(self) -> None:
        """Passwords typed into ordinary strings, which the service took out."""
        current = self._sources.current(self._resource.key)
        source = current.properties if current else {}
        for path in dict(find_typed_secrets(source)):
            old, new = value_at(self.body, path), value_at(source, path)
            if old is ABSENT or (isinstance(old, str) and "=" in old):
                self.body = _planted(self.body, path, new if old is ABSENT else with_secret_parts(old, new))
                self.from_group.append(format_path(path))


def _likely_secret(body: Json) -> str:
    return "password" if value_at(body, ("typeProperties", "connectionString")) is ABSENT else "connectionString"


def _planted(body: Json, path: PropertyPath, value: Json) -> Json:
    """Makes whatever leads to the place, which the service may have dropped with the secret."""
    while len(path) > 1 and value_at(body, path[:-1]) is ABSENT:
        value = {"type": "SecureString", "value": value} if path[-1] == "value" else {path[-1]: value}
        path = path[:-1]
    return replaced(body, path, lambda _: value)


def _is_otherwise_unchanged(saved: Saved, live: Resource | None) -> bool:
    def without_secrets(resource: Resource) -> str:
        body = normalize(resource)
        for path in saved.secrets:
            body = blanked(body, parse_path(path))
        return canonical(body)

    return live is not None and without_secrets(saved.resource()) == without_secrets(live)
