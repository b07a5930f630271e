"""Makes a backup from a plan, and a desired factory from a backup. Undo and rollback are then ordinary plans."""

from collections.abc import Iterator
from dataclasses import replace

from armdeploy.adf.graph import reach, referrers
from armdeploy.adf.kinds import GLOBAL_PARAMETERS
from armdeploy.adf.monitoring import typed_secret_paths
from armdeploy.adf.normalization import CREDENTIAL_PATH, encrypted_credential, masked_paths
from armdeploy.adf.resources import Key, Resource, Resources, Target, keyed, parse_label
from armdeploy.core.jsonvalues import ABSENT, Json
from armdeploy.core.paths import PropertyPath, blanked, format_path, leaves, value_at, with_value
from armdeploy.core.problems import Problem, some_of
from armdeploy.desired.model import DesiredState, Diagnostics, Goal, Origin, Restoring, Revision, Scope, SourceInputs
from armdeploy.plan.model import Plan
from armdeploy.plan.restore_secrets import SecretSources, restore_secrets, shown_hash
from armdeploy.secrets.masking import Redactor
from armdeploy.secrets.repeats import DISTINCTIVE_LENGTH
from armdeploy.secrets.values import Secret, VaultSecret, is_asterisks, is_secure_string
from armdeploy.state.backup import Backup, SavedResource
from armdeploy.state.drift import drift_of, recorded_secrets
from armdeploy.state.fingerprint_v2 import fingerprint
from armdeploy.state.record import Run
from armdeploy.state.spelling import as_sent


def make_backup(plan: Plan, run: Run, redactor: Redactor) -> Backup:
    pending, known = plan.pending_restarts, plan.record or plan.past.history
    return Backup(
        factory=plan.desired.target.id,
        run=run,
        previous=plan.record.last if plan.record else None,
        follows=known.last_change if known else 0,
        resources=tuple(_save(each.live, plan, redactor) for each in plan.of("update", "delete") if each.live),
        created=tuple(change.resource.label for change in plan.of("create")),
        recreated=dict(_recreated(plan)),
        was_running={
            each.resource.label: each.running_before or key in pending for key, each in plan.trigger_changes.items()
        },
    )


def _recreated(plan: Plan) -> Iterator[tuple[str, str | None]]:
    for change in plan.of("create"):
        if (state := plan.state_of(change.key)).released:
            # Azure's answer for a resource with a secret differs each time that it is written.
            can_tell = state.version == 2 and not (state.etag or state.secrets)
            yield change.resource.label, state.fingerprint if can_tell else None


def secret_sources(plan: Plan, key: Key) -> dict[str, Json]:
    """Says where a resource's secrets come from, so that a rollback can find them again without the source."""
    origins, found = plan.desired.origins.get(key, {}), {}
    for path, secret in plan.wanted[key].secrets.items():
        parameter = origins[path].parameter if path in origins and isinstance(secret.value, str) else None
        if source := secret.reference if isinstance(secret, VaultSecret) else parameter:
            found[format_path(path)] = source
    return found


def _save(live: Resource, plan: Plan, redactor: Redactor) -> SavedResource:
    state, is_encrypted = plan.state_of(live.key), bool(encrypted_credential(live))
    is_hotfix = bool(plan.record and drift_of(live, plan.record))
    body = blanked(as_sent(live, state.spelling).properties, CREDENTIAL_PATH)
    ours = plan.secret_paths(live.key)
    paths = {path for path in ours if value_at(body, path) is not ABSENT} | _other_secrets(live, redactor)
    if is_encrypted:
        # The service may have left a secret out altogether.
        paths |= recorded_secrets(live.key, plan.record) or (set() if paths else ours)
    for path in paths:
        body = blanked(body, path)
    shown = {format_path(path): shown_hash(live, value_at(live.properties, path)) for path in paths}
    return SavedResource(
        type=live.type,
        name=live.name,
        parent=live.parent,
        properties=body,
        secrets=tuple(sorted(map(format_path, paths))),
        secret_sources=state.secret_sources,
        shown_secrets={path: each for path, each in shown.items() if each},
        has_hidden_secret=is_encrypted,
        released=state.released if live.kind.in_factory else state.deletable,
        api_version=live.api_version,
        group_id=live.group_id,
        hotfix=is_hotfix,
    )


def _other_secrets(live: Resource, redactor: Redactor) -> set[PropertyPath]:
    """Finds other secret paths: asterisks, SecureStrings, and known secrets at unexpected paths."""
    found = set(masked_paths(live))
    # Someone who can read the deployment history may have no right to read an action group.
    found |= set() if live.kind.in_factory else typed_secret_paths(live.properties)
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
    unverified: list[Resource] = []
    origins: dict[Key, dict[PropertyPath, Origin]] = {}
    for saved in backup.resources:
        key = saved.resource().key
        if not scope.rules.ignores(saved.resource()):
            restored = restore_secrets(saved, live.get(key), sources)
            left += restored.problems
            notes += restored.notes
            resources |= {key: restored.resource} if restored.resource else {}
            unverified += [saved.resource()] if restored.is_unverified else []
            origins[key] = restored.origins
            gone |= set() if restored.resource or key in live else {key}
    users = referrers(resources.values())
    for key in sorted(reach(gone, lambda key: users[key]) - gone):
        resource = resources.pop(key)
        message = f"{resource.label} is not restored, because it needs a resource that is not restored."
        left.append(resource.problem("not-restored", message, ""))
    created = frozenset(parse_label(label) for label in backup.created if not scope.rules.ignores_label(label))
    created -= set(map(parse_label, backup.recreated))
    for label, before in backup.recreated.items():
        now = resources.get(parse_label(label)) or live.get(parse_label(label))
        if now and before and fingerprint(live.get(now.key) or now) != before and fingerprint(now) != before:
            message = f"{label} is not restored: someone deleted it, and a release made it anew with another body."
            left.append(now.problem("not-restored", message, "Release the older commit with --allow older-source."))
    if put_back := [label for label in backup.recreated if parse_label(label) in live]:
        notes.append(f"These are not removed, as they were there before someone deleted them: {some_of(put_back)}.")
    touched = created.union(resources)
    has_globals = any(key.type == GLOBAL_PARAMETERS for key in touched)
    untouched = [
        each for key, each in live.items() if has_globals and key.type == GLOBAL_PARAMETERS and key not in touched
    ]
    restoring = Restoring(
        unreleased=frozenset(saved.resource().key for saved in backup.resources if not saved.released),
        hotfixes=frozenset(saved.resource().key for saved in backup.resources if saved.hotfix),
        trigger_states={
            parse_label(label): running
            for label, running in backup.was_running.items()
            if label not in backup.recreated
        },
        unverified=unverified,
        untouched_globals=keyed(_with_current_secrets(each, sources.current(each.key)) for each in untouched),
    )
    previous = backup.previous
    revision = (
        Revision(
            previous.source,
            previous.commit,
            previous.commit_time,
            is_git_mode=previous.git_mode,
            digest_template=lambda: previous.template,
            selection=previous.selection,
            unverified=previous.unverified,
        )
        if previous
        else Revision("backup")
    )
    desired = DesiredState(environment, target, revision, resources, origins, SourceInputs(resources), restoring)
    return Goal(
        desired,
        replace(scope, only=created, owns_globals=True, unselected=frozenset()),
        Diagnostics(not_restored=left, notes=notes),
    )


def _with_current_secrets(live: Resource, current: Resource | None) -> Resource:
    """Marks a live body's secrets, so that they travel as secure parameters. The group fills any that Azure masks."""
    body = live.properties
    for path, secret in current.secrets.items() if current else ():
        if (value := value_at(body, path)) is not ABSENT:
            is_masked = is_asterisks(value) and not secret.missing
            body = with_value(body, path, secret if is_masked else Secret(secret.label, value))
    return live.with_properties(body)
