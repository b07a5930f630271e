"""Fills in the secrets of a resource that comes from a backup, which holds none."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import reduce

from armdeploy.adf.normalization import is_mask, masked_paths
from armdeploy.adf.resources import Key, Resource, Resources
from armdeploy.core.jsonvalues import ABSENT, Json, canonical, short_hash
from armdeploy.core.paths import PropertyPath, blanked, format_path, leaves, parse_path, value_at, with_value
from armdeploy.core.problems import Problem, some_of
from armdeploy.desired.model import Origin
from armdeploy.plan.compare import compare
from armdeploy.secrets.classifier import find_typed_secrets, is_secret_part
from armdeploy.secrets.connection_strings import parts_of, with_secret_parts
from armdeploy.secrets.values import MASK, Secret, VaultSecret, is_asterisks, is_secure_string, map_secrets
from armdeploy.state.backup import SavedResource
from armdeploy.state.fingerprint_v2 import loose_fingerprint, loosened

_RECIPIENT = re.compile(
    r"(host|server|url|uri|endpoint|addr|address|data.?source|dsn|domain|instance|workspace"
    r"|account|tenant|user|uid|login|email|principal|client|accesskeyid).?(name|id)?s?$",
    re.IGNORECASE,
)
"""The names of the settings that say where a secret is sent, and whose it is."""


@dataclass(frozen=True)
class SecretSources:
    current: Callable[[Key], Resource | None]
    """Gives a resource as the variable group makes it now."""
    parameter: Callable[[str], Secret | None] = lambda name: None
    """Gives the variable group's value for a template parameter."""
    patched: Callable[[Resource, PropertyPath], Secret | None] = lambda resource, path: None
    """Gives the value that a patch sets."""
    as_sent: Callable[[Resource], Resource] = lambda live: live
    """Undoes Azure's spelling of a live resource."""
    before_run: Resources = field(default_factory=dict)
    """The bodies that this run read before it wrote. They may show a secret's earlier value."""
    may_redirect: Callable[[str], bool] = lambda parameter: True
    """Whether a parameter's value may go to an earlier server or user. An undo cannot refuse, so it only reports."""
    needs_values: bool = True
    """False for a plan that is saved. A job without the secrets makes it, and the job that carries it out has them."""


@dataclass(frozen=True)
class Restored:
    resource: Resource | None
    """None if it must not be written."""
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_unverified: bool = False
    """Whether it gets its earlier settings with a hidden secret that was meant for other settings."""
    origins: dict[PropertyPath, Origin] = field(default_factory=dict)


def shown_hash(resource: Resource, value: Json) -> str | None:
    """Hashes as much of a secret value as Azure shows to any Reader. Returns None if it shows nothing."""
    if value is ABSENT or value is None or is_asterisks(value) or is_secure_string(value):
        return None
    if resource.kind.drops_secrets and isinstance(value, str):
        parts = parts_of(value) or {}
        value = {name: part for name, part in parts.items() if not is_secret_part(name)} or value.partition("?")[0]
    return short_hash(canonical(loosened(value)))


def restore_secrets(saved: SavedResource, live: Resource | None, sources: SecretSources) -> Restored:
    filler = _SecretFiller(saved, live, sources)
    resource = saved.resource().with_properties(filler.body)
    lost = f"{resource.label}: the earlier secret at {some_of(filler.lacking or filler.from_group)} cannot be restored"
    is_replaced = saved.replaced_secrets or any(not filler.is_shown_live(path) for path in saved.shown_secrets)
    if (
        filler.lacking
        and not is_replaced
        and live
        and _without_secrets(saved, sources.as_sent(live)) == _without_secrets(saved)
    ):
        return Restored(None, notes=[f"{lost}, so it stays as it is."])
    if filler.lacking:
        path, variable = next(iter(filler.lacking.items()))
        patch = f"Add a patch, {{resource: {resource.label}, path: '{path}', value: $(MY_SECRET)}}"
        message = (
            f"{resource.label} is not restored: neither the backup nor the variable group has its secret at {path}."
        )
        hint = f"{f'Set the variable {variable}' if variable else patch}, and roll back again."
        return Restored(None, [resource.problem("not-restored", message, hint)])
    replaced = set(saved.replaced_secrets).intersection(filler.from_group)
    if other := filler.other_values or (_still_new(resource, live, replaced) if live else []):
        message = f"{resource.label} does not get its earlier value at {some_of(other)}: a backup holds no secrets."
        hint = "Put the earlier value back in the variable group, and release or roll back again."
        return Restored(resource, [resource.problem("not-restored", message, hint)], origins=filler.origins)
    if not filler.from_group:
        return Restored(resource, origins=filler.origins)
    meant_for = sources.current(resource.key) or (live and sources.as_sent(live))
    is_hidden = saved.has_hidden_secret or not saved.shown_secrets.keys() >= set(filler.from_group)
    is_unverified = is_hidden and meant_for is not None and _has_other_settings(resource, meant_for, filler.from_group)
    if is_unverified and live and not compare(resource, sources.as_sent(live)).differs:
        # It has these settings already, so nothing is written.
        return Restored(resource, origins=filler.origins)
    for path in filler.from_group if is_unverified else ():
        parameter = filler.parameters.get(path, "")
        if meant_for and _has_other_recipient(saved, meant_for, path) and not sources.may_redirect(parameter):
            return Restored(None, [_meant_for_another(resource, path, parameter)])
    notes = [f"{lost}, so it is filled from the current variable group."] if is_hidden else []
    return Restored(resource, [], notes, is_unverified, filler.origins)


def _meant_for_another(resource: Resource, path: str, parameter: str) -> Problem:
    message = (
        f"{resource.label} is not restored: Azure does not give back its earlier secret at {path}, "
        "and today's is for another server or user."
    )
    flag = f"Pass the earlier secret, even if it is the same, with --set '{parameter}=$(EARLIER_SECRET)'. Or give"
    hint = f"{flag if parameter else 'Give'} the earlier settings and their secret, by --source or the variable group."
    return resource.problem("not-restored", message, hint)


def _has_other_settings(restored: Resource, other: Resource, paths: list[str]) -> bool:
    """Whether the settings beside a secret differ, such as the server or the user that it is for."""
    comparison = compare(restored, other.with_properties(map_secrets(other.properties, lambda _: MASK)))
    for path in map(parse_path, paths):
        if value_at(other.properties, _settings_of(path)) is not ABSENT and comparison.differs_at(_settings_of(path)):
            return True
    return False


def _has_other_recipient(saved: SavedResource, other: Resource, secret: str) -> bool:
    """Whether the server or the user beside a secret differs. A value that is secret as a whole brings its own."""

    def recipients(body: Json) -> dict[str, Json]:
        public = map_secrets(reduce(blanked, map(parse_path, saved.secrets), body), lambda _: MASK)
        found: dict[str, Json] = {}
        for path, value in leaves({"": value_at(public, _settings_of(parse_path(secret)))}):
            parts = parts_of(value) if isinstance(value, str) else None
            named = {**(parts or {}), format_path(path).removesuffix(".value"): value}
            found |= {name: each for name, each in named.items() if each and _RECIPIENT.search(name)}
        # Azure may have taken a signature out of a URL.
        return {name: str(each).partition("?")[0].lower() for name, each in found.items()}

    return recipients(saved.properties) != recipients(other.properties)


def _settings_of(secret: PropertyPath) -> PropertyPath:
    """Returns the path of the object that holds a secret and its settings."""
    return secret[: len(secret) - secret[::-1].index("typeProperties")] if "typeProperties" in secret else secret[:-1]


def _still_new(restored: Resource, live: Resource, paths: set[str]) -> list[str]:
    """Lists the paths at which the variable group still has the value that the release brought."""
    present = [path for path in sorted(paths) if value_at(live.properties, parse_path(path)) is not ABSENT]
    return [path for path in present if not compare(restored, live).differs_at(parse_path(path))]


class _SecretFiller:
    def __init__(self, saved: SavedResource, live: Resource | None, sources: SecretSources) -> None:
        self._saved, self._resource, self._live, self._sources = saved, saved.resource(), live, sources
        self.body: Json = saved.properties
        self.origins: dict[PropertyPath, Origin] = {}
        self.from_group: list[str] = []
        self.parameters: dict[str, str] = {}
        """The template parameter that supplied each of those paths, where one did."""
        self.other_values: list[str] = []
        """The paths at which the variable group's value is not the one that Azure showed."""
        self.lacking: dict[str, str | None] = {}
        """For each secret that is missing, by path, the variable that would supply it, if any."""
        for path in saved.secrets:
            self._fill(parse_path(path))
        if saved.has_hidden_secret:
            self._fill_inline()
            if not (saved.secrets or self.from_group):
                self._fill(("typeProperties", _likely_secret(self.body)))

    def is_shown_live(self, path: str) -> bool:
        """Whether the live factory still shows at this path what it showed before the release."""
        now = value_at(self._live.properties, parse_path(path)) if self._live else ABSENT
        return shown_hash(self._resource, now) == self._saved.shown_secrets.get(path, "")

    def _fill(self, path: PropertyPath) -> None:
        text = format_path(path)
        source, shown = self._saved.secret_sources.get(text), self._saved.shown_secrets.get(text)
        if isinstance(source, str):
            self.origins[path] = Origin(f"the parameter {source}", parameter=source)
        if secret := self._earlier_value(path, source):
            self.body = _with_parents(self.body, path, secret)
            return
        secret = self._from_group(path, source)
        if secret is None or (secret.missing and self._sources.needs_values) or is_mask(secret):
            self.lacking[text] = secret.label if secret and secret.missing else None
            return
        self.body = _with_parents(self.body, path, secret)
        self.from_group.append(text)
        if shown and secret.value is not None and shown_hash(self._resource, secret.value) != shown:
            self.other_values.append(text)

    def _earlier_value(self, path: PropertyPath, source: Json) -> Secret | None:
        """Returns the secret exactly as it was, if Key Vault has it or Azure showed it."""
        if isinstance(source, dict) and not self._saved.hotfix:
            return VaultSecret(str(source.get("secretName")), reference=source)
        holder = self._sources.before_run.get(self._resource.key)
        holder = holder or (self._live if self.is_shown_live(format_path(path)) else None)
        if holder is None or self._saved.has_hidden_secret or path in set(masked_paths(holder)):
            return None
        return Secret("the live factory", value_at(holder.properties, path))

    def _from_group(self, path: PropertyPath, source: Json) -> Secret | None:
        sources, resource = self._sources, self._resource
        if isinstance(source, str):
            if secret := sources.patched(resource, path):
                return secret
            if secret := sources.parameter(source):
                self.parameters[format_path(path)] = source
                return secret
        current = sources.current(resource.key)
        exported = f"{resource.name}_{path[-2] if path[-1] == 'value' and len(path) > 1 else path[-1]}"
        secret = (
            (current and current.secrets.get(path)) or sources.patched(resource, path) or sources.parameter(exported)
        )
        if secret is None and current and path in dict(find_typed_secrets(current.properties)):
            return Secret(current.label, value_at(current.properties, path))
        return secret

    def _fill_inline(self) -> None:
        """Restores passwords typed into ordinary strings, which Azure took out."""
        current = self._sources.current(self._resource.key)
        source = current.properties if current else {}
        for path in dict(find_typed_secrets(source)):
            old, new = value_at(self.body, path), value_at(source, path)
            if old is ABSENT:
                self.body = _with_parents(self.body, path, new)
            elif isinstance(old, str) and parts_of(old):
                self.body = with_value(self.body, path, with_secret_parts(old, new))
            elif isinstance(old, str) and old != new and old == new.partition("?")[0]:
                self.body = with_value(self.body, path, new)
            else:
                continue
            self.from_group.append(format_path(path))


def _likely_secret(body: Json) -> str:
    return "password" if value_at(body, ("typeProperties", "connectionString")) is ABSENT else "connectionString"


def _with_parents(body: Json, path: PropertyPath, value: Json) -> Json:
    """Sets a value, and creates the objects that lead to it. Azure may have dropped them with the secret."""
    while len(path) > 1 and value_at(body, path[:-1]) is ABSENT:
        value = {"type": "SecureString", "value": value} if path[-1] == "value" else {path[-1]: value}
        path = path[:-1]
    return with_value(body, path, value)


def _without_secrets(saved: SavedResource, live: Resource | None = None) -> str:
    """Hashes the saved body, or the live one, without the saved body's secrets."""
    return loose_fingerprint(live or saved.resource(), map(parse_path, saved.secrets), ())


def unverified_secret(resource: Resource) -> str:
    return (
        f"{resource.label} gets its earlier settings with today's secret, as Azure does not give the earlier one back. "
        "If the two differ, it cannot connect: set the earlier secret, and release the earlier settings."
    )
