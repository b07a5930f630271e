"""Puts secrets back into a resource from a backup, which holds only their places."""

from collections.abc import Callable
from dataclasses import dataclass, field

from armdeploy.core.jsontext import Json, canonical
from armdeploy.core.masking import written_secrets
from armdeploy.core.paths import ABSENT, Place, blanked, format_place, parse_place, replaced, value_at
from armdeploy.core.problems import Problem, some_of
from armdeploy.core.resources import Key, Resource, Resources
from armdeploy.core.secrets import Secret
from armdeploy.plan.compare import compare
from armdeploy.plan.connection_strings import with_secret_parts
from armdeploy.plan.masks import is_mask, masked_places
from armdeploy.plan.visible import visible
from armdeploy.release.backup import Saved


@dataclass(frozen=True)
class SecretSources:
    current: Callable[[Key], Resource | None]
    """The resource as the variable group makes it now."""
    named: Callable[[Resource, Place], Secret | None] = lambda resource, place: None
    """For a resource that has left the template."""
    remembered: Resources = field(default_factory=dict)
    """The bodies that this very run read, which may show a secret as it was."""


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
    places = {path: parse_place(path) for path in sorted(paths)}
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
            self._fill(parse_place(path), saved.sealed)
        if saved.sealed:
            self._fill_inline()
            if not (saved.secrets or self.from_group):
                self._fill(("typeProperties", _likely_secret(self.body)), sealed=True)

    def _fill(self, place: Place, sealed: bool) -> None:
        before = self._sources.remembered.get(self._resource.key)
        if before and not sealed and place not in set(masked_places(before)):
            self.body = _planted(self.body, place, Secret("the live factory", value_at(before.properties, place)))
            return
        current = self._sources.current(self._resource.key)
        secret = (current.secrets.get(place) if current else None) or self._sources.named(self._resource, place)
        if secret is None and current and place in dict(written_secrets(current.properties)):
            secret = Secret(current.label, value_at(current.properties, place))
        if secret is None or secret.missing or is_mask(secret):
            self.lacking[format_place(place)] = secret.label if secret and secret.missing else None
        else:
            self.body = _planted(self.body, place, secret)
            self.from_group.append(format_place(place))

    def _fill_inline(self) -> None:
        """Passwords typed into ordinary strings, which the service took out."""
        current = self._sources.current(self._resource.key)
        source = current.properties if current else {}
        for place in dict(written_secrets(source)):
            old, new = value_at(self.body, place), value_at(source, place)
            if old is ABSENT or (isinstance(old, str) and "=" in old):
                self.body = _planted(self.body, place, new if old is ABSENT else with_secret_parts(old, new))
                self.from_group.append(format_place(place))


def _likely_secret(body: Json) -> str:
    return "password" if value_at(body, ("typeProperties", "connectionString")) is ABSENT else "connectionString"


def _planted(body: Json, place: Place, value: Json) -> Json:
    """Makes whatever leads to the place, which the service may have dropped with the secret."""
    while len(place) > 1 and value_at(body, place[:-1]) is ABSENT:
        value = {"type": "SecureString", "value": value} if place[-1] == "value" else {place[-1]: value}
        place = place[:-1]
    return replaced(body, place, lambda _: value)


def _is_otherwise_unchanged(saved: Saved, live: Resource | None) -> bool:
    def without_secrets(resource: Resource) -> str:
        body = visible(resource)
        for path in saved.secrets:
            body = blanked(body, parse_place(path))
        return canonical(body)

    return live is not None and without_secrets(saved.resource()) == without_secrets(live)
