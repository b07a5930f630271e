"""Makes a backup from a plan, and a desired factory from a backup. Undo and rollback are then ordinary plans."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from armdeploy.adf.graph import reach, referrers
from armdeploy.adf.kinds import GLOBAL_PARAMETERS
from armdeploy.adf.normalization import ENCRYPTED_CREDENTIAL, is_mask, masked_paths, normalize
from armdeploy.adf.resources import Key, Resource, Resources, Target, keyed, parse_label
from armdeploy.core.jsonvalues import ABSENT, Json, canonical, dig
from armdeploy.core.paths import PropertyPath, blanked, format_path, leaves, parse_path, value_at, with_value
from armdeploy.core.problems import Problem, some_of
from armdeploy.desired.model import DesiredState, Diagnostics, Goal, Restoring, Revision, Scope, SourceInputs
from armdeploy.plan.compare import compare
from armdeploy.plan.model import Change, Plan
from armdeploy.secrets.classifier import find_typed_secrets
from armdeploy.secrets.connection_strings import with_secret_parts
from armdeploy.secrets.masking import DISTINCTIVE_LENGTH, Redactor
from armdeploy.secrets.values import Secret, is_asterisks, is_secure_string
from armdeploy.state.backup import Backup, SavedResource
from armdeploy.state.drift import drift_of, recorded_secrets
from armdeploy.state.record import Run


@dataclass(frozen=True)
class SecretSources:
    current: Callable[[Key], Resource | None]
    """Gives a resource as the variable group makes it now."""
    named: Callable[[Resource, PropertyPath], Secret | None] = lambda resource, path: None
    """Gives a secret of a resource that has left the template."""
    before_run: Resources = field(default_factory=dict)
    """The bodies that this run read before it wrote. They may show a secret's earlier value."""


def make_backup(plan: Plan, run: Run, redactor: Redactor) -> Backup:
    pending = plan.pending_restarts
    return Backup(
        factory=plan.desired.target.id,
        run=run,
        previous=plan.record.last if plan.record else None,
        resources=tuple(_save(each.live, each, plan, redactor) for each in plan.of("update", "delete") if each.live),
        created=tuple(change.resource.label for change in plan.of("create")),
        was_running={
            each.resource.label: each.running_before or key in pending for key, each in plan.trigger_changes.items()
        },
    )


def _save(live: Resource, change: Change, plan: Plan, redactor: Redactor) -> SavedResource:
    is_encrypted = dig(live.properties, "typeProperties", ENCRYPTED_CREDENTIAL) is not None
    body = blanked(live.properties, ("typeProperties", ENCRYPTED_CREDENTIAL))
    ours = plan.secret_paths(change.key)
    paths = {path for path in ours if value_at(body, path) is not ABSENT} | _other_secrets(live, redactor)
    if is_encrypted:
        # The service may have left a secret out altogether.
        paths |= recorded_secrets(live.key, plan.record) or (set() if paths else ours)
    for path in paths:
        body = blanked(body, path)
    replaced = filter(change.comparison.differs_at, paths) if change.comparison else ()
    return SavedResource(
        type=live.type,
        name=live.name,
        parent=live.parent,
        properties=body,
        secrets=tuple(sorted(map(format_path, paths))),
        replaced_secrets=tuple(sorted(map(format_path, replaced))),
        has_hidden_secret=is_encrypted,
        released=bool(plan.record and plan.record.state_of(live.key).released),
        hotfix=bool(plan.record and drift_of(live, plan.record)),
    )


def _other_secrets(live: Resource, redactor: Redactor) -> set[PropertyPath]:
    """Finds other secret paths: asterisks, SecureStrings, and known secrets at unexpected paths."""
    found = set(masked_paths(live))
    known = redactor.within(live.text, shortest=DISTINCTIVE_LENGTH)
    if "securestring" in live.text.lower() or known:
        for path, leaf in leaves(live.properties):
            is_secure = path[-1] == "value" and is_secure_string(value_at(live.properties, path[:-1]))
            if isinstance(leaf, str) and (is_secure or known.within(leaf)):
                found.add(path)
    return found


def goal_from_backup(
    backup: Backup, environment: str, target: Target, scope: Scope, live: Resources, sources: SecretSources
) -> Goal:
    """Makes the goal of an undo or a rollback. Its diagnostics say what cannot be restored."""
    resources: dict[Key, Resource] = {}
    left: list[Problem] = []
    notes: list[str] = []
    gone: set[Key] = set()
    for saved in backup.resources:
        key = saved.resource().key
        if not scope.rules.ignores(saved.resource()):
            restored = restore_secrets(saved, live.get(key), sources)
            left += restored.problems
            notes += restored.notes
            resources |= {key: restored.resource} if restored.resource else {}
            gone |= set() if restored.resource or key in live else {key}
    users = referrers(resources.values())
    for key in sorted(reach(gone, lambda key: users[key]) - gone):
        resource = resources.pop(key)
        message = f"{resource.label} is not restored, because it needs a resource that is not restored."
        left.append(resource.problem("not-restored", message, ""))
    created = frozenset(parse_label(label) for label in backup.created if not scope.rules.ignores_label(label))
    touched = created.union(resources)
    has_globals = any(key.type == GLOBAL_PARAMETERS for key in touched)
    untouched = [
        each for key, each in live.items() if has_globals and key.type == GLOBAL_PARAMETERS and key not in touched
    ]
    restoring = Restoring(
        unreleased=frozenset(saved.resource().key for saved in backup.resources if not saved.released),
        hotfixes=frozenset(saved.resource().key for saved in backup.resources if saved.hotfix),
        trigger_states={parse_label(label): running for label, running in backup.was_running.items()},
        untouched_globals=keyed(_with_current_secrets(each, sources.current(each.key)) for each in untouched),
    )
    previous = backup.previous
    revision = Revision(previous.source, previous.commit, previous.commit_time) if previous else Revision("backup")
    desired = DesiredState(environment, target, revision, resources, {}, SourceInputs(resources), restoring)
    return Goal(desired, replace(scope, only=created, owns_globals=True), Diagnostics(not_restored=left, notes=notes))


def _with_current_secrets(live: Resource, current: Resource | None) -> Resource:
    """Marks a live body's secrets, so that they travel as secure parameters. The group fills any that Azure masks."""
    body = live.properties
    for path, secret in current.secrets.items() if current else ():
        if (value := value_at(body, path)) is not ABSENT:
            is_masked = is_asterisks(value) and not secret.missing
            body = with_value(body, path, secret if is_masked else Secret(secret.label, value))
    return live.with_properties(body)


@dataclass(frozen=True)
class Restored:
    resource: Resource | None
    """None if it must not be written."""
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def restore_secrets(saved: SavedResource, live: Resource | None, sources: SecretSources) -> Restored:
    filler = _SecretFiller(saved, sources)
    resource = saved.resource().with_properties(filler.body)
    lost = f"{resource.label}: the earlier secret at {some_of(filler.lacking or filler.from_group)} cannot be restored"
    if filler.lacking and not saved.replaced_secrets and _is_otherwise_unchanged(saved, live):
        return Restored(None, notes=[f"{lost}, so it stays as it is."])
    if filler.lacking:
        path, variable = next(iter(filler.lacking.items()))
        patch = f"Add a patch, {{resource: {resource.label}, path: '{path}', value: $(MY_SECRET)}}"
        message = (
            f"{resource.label} is not restored: neither the backup nor the variable group has its secret at {path}."
        )
        hint = f"{f'Set the variable {variable}' if variable else patch}, and roll back again."
        return Restored(None, [resource.problem("not-restored", message, hint)])
    if live and (still_new := _still_new(resource, live, set(saved.replaced_secrets).intersection(filler.from_group))):
        message = f"{resource.label} keeps the new value at {some_of(still_new)}: a backup holds no secrets."
        hint = "Put the earlier value back in the variable group, and release or roll back again."
        return Restored(resource, [resource.problem("not-restored", message, hint)])
    notes = [f"{lost}, so it is filled from the current variable group."] if filler.from_group else []
    return Restored(resource, notes=notes)


def _still_new(restored: Resource, live: Resource, paths: set[str]) -> list[str]:
    """Lists the paths at which the variable group still has the value that the release brought."""
    present = [path for path in sorted(paths) if value_at(live.properties, parse_path(path)) is not ABSENT]
    return [path for path in present if not compare(restored, live).differs_at(parse_path(path))]


class _SecretFiller:
    def __init__(self, saved: SavedResource, sources: SecretSources) -> None:
        self._resource, self._sources = saved.resource(), sources
        self.body: Json = saved.properties
        self.from_group: list[str] = []
        self.lacking: dict[str, str | None] = {}
        """For each secret that is missing, by path, the variable that would supply it, if any."""
        for path in saved.secrets:
            self._fill(parse_path(path), saved.has_hidden_secret)
        if saved.has_hidden_secret:
            self._fill_inline()
            if not (saved.secrets or self.from_group):
                self._fill(("typeProperties", _likely_secret(self.body)), has_hidden_secret=True)

    def _fill(self, path: PropertyPath, has_hidden_secret: bool) -> None:
        before = self._sources.before_run.get(self._resource.key)
        if before and not has_hidden_secret and path not in set(masked_paths(before)):
            self.body = _with_parents(self.body, path, Secret("the live factory", value_at(before.properties, path)))
            return
        current = self._sources.current(self._resource.key)
        secret = (current.secrets.get(path) if current else None) or self._sources.named(self._resource, path)
        if secret is None and current and path in dict(find_typed_secrets(current.properties)):
            secret = Secret(current.label, value_at(current.properties, path))
        if secret is None or secret.missing or is_mask(secret):
            self.lacking[format_path(path)] = secret.label if secret and secret.missing else None
        else:
            self.body = _with_parents(self.body, path, secret)
            self.from_group.append(format_path(path))

    def _fill_inline(self) -> None:
        """Restores passwords typed into ordinary strings, which Azure took out."""
        current = self._sources.current(self._resource.key)
        source = current.properties if current else {}
        for path in dict(find_typed_secrets(source)):
            old, new = value_at(self.body, path), value_at(source, path)
            if old is ABSENT or (isinstance(old, str) and "=" in old):
                self.body = _with_parents(self.body, path, new if old is ABSENT else with_secret_parts(old, new))
                self.from_group.append(format_path(path))


def _likely_secret(body: Json) -> str:
    return "password" if value_at(body, ("typeProperties", "connectionString")) is ABSENT else "connectionString"


def _with_parents(body: Json, path: PropertyPath, value: Json) -> Json:
    """Sets a value, and creates the objects that lead to it. Azure may have dropped them with the secret."""
    while len(path) > 1 and value_at(body, path[:-1]) is ABSENT:
        value = {"type": "SecureString", "value": value} if path[-1] == "value" else {path[-1]: value}
        path = path[:-1]
    return with_value(body, path, value)


def _is_otherwise_unchanged(saved: SavedResource, live: Resource | None) -> bool:
    def without_secrets(resource: Resource) -> str:
        body = normalize(resource)
        for path in saved.secrets:
            body = blanked(body, parse_path(path))
        return canonical(body)

    return live is not None and without_secrets(saved.resource()) == without_secrets(live)
