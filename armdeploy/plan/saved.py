"""A saved plan: what was approved, in a form that shows whether anything has changed since."""

from pathlib import Path
from typing import Literal

from armdeploy.adf.normalization import CREDENTIAL_PATH
from armdeploy.adf.resources import Key, Resource, Target
from armdeploy.core.files import MEGABYTE, display_path
from armdeploy.core.jsonvalues import Json, digest, short_hash
from armdeploy.core.paths import blanked, format_path
from armdeploy.core.problems import Problem, some_of
from armdeploy.desired.model import DesiredState
from armdeploy.plan.model import Change, Plan
from armdeploy.secrets.classifier import is_secret_part
from armdeploy.secrets.connection_strings import parts_of
from armdeploy.secrets.values import SECRET_GAP, Secret, VaultSecret
from armdeploy.state import fingerprint_v1
from armdeploy.state.drift import drift_of, etag_to_watch
from armdeploy.state.fingerprint_v2 import fingerprint
from armdeploy.state.stored import Model, StoredFormat

MAX_BYTES = 16 * MEGABYTE

_PLAN_AGAIN = "Plan again, and have the new plan approved."


class PlannedChange(Model):
    action: str
    live: str | None = None
    """The fingerprint of what it replaces or deletes."""


class SavedPlan(StoredFormat):
    FORMAT = "plan"
    VERSION = 3

    environment: str
    sandbox: bool
    commit: str | None
    allow: tuple[str, ...]
    delete: bool
    template: str
    groups: str
    values: str
    """A digest of the resources as evaluated, without secrets: flags and the environment count too."""
    connections: dict[str, str]
    """A digest of each part of a secure connection string that is not secret and came from a variable."""
    changes: dict[str, PlannedChange]
    hotfixes: dict[str, str]
    """The etag of each resource with secrets that has drifted, or that no record covers."""
    running_after: dict[str, bool]
    fingerprints: Literal[1, 2] = 2
    """The version of the fingerprints in `changes`."""
    action: Literal["release", "rollback", "pause", "resume"] = "release"
    to: int | None = None
    """The release that a rollback goes back to."""
    only: tuple[str, ...] = ()
    excepted: tuple[str, ...] = ()
    verify: bool = True
    promoted_from: str | None = None

    @classmethod
    def migrate(cls, content: dict[str, Json]) -> dict[str, Json]:
        return {**content, "fingerprints": 1} if content["version"] == 1 else content

    @classmethod
    def of(cls, plan: Plan, *, sandbox: bool, fingerprints: Literal[1, 2] = 2) -> "SavedPlan":
        """Makes the saved form. Nothing in it depends on a secret's value, as a plan may lack those."""
        desired = plan.desired
        visible_changes = {change.key: change for change in plan.arm_changes if change.is_visible}
        return cls(
            factory=desired.target.id,
            environment=desired.environment,
            sandbox=sandbox,
            commit=desired.revision.commit,
            allow=tuple(map(str, plan.rules.allow)),
            delete=plan.rules.delete,
            template="" if desired.restoring else desired.revision.digest_template() or "",
            groups=desired.inputs.group_digest,
            values=values_digest(desired),
            changes={
                change.resource.label: _planned(plan, change, fingerprints) for change in visible_changes.values()
            },
            connections=_connections(plan),
            hotfixes=_hotfixes(plan, fingerprints),
            fingerprints=fingerprints,
            running_after=_trigger_states(plan, set(visible_changes)),
            action=plan.action,
            to=desired.restoring.to if desired.restoring else None,
            only=plan.rules.selection.only,
            excepted=plan.rules.selection.excepted,
            verify=plan.rules.verify,
            promoted_from=desired.revision.promoted_from,
        )

    @classmethod
    def load(cls, path: Path, target: Target, action: str = "release") -> "SavedPlan":
        command = "plan" if action == "release" else f"{action} --dry-run"
        hint = f"Give --plan the file that `armdeploy {command} --out` wrote for this environment."
        saved = cls.from_file(path, MAX_BYTES, target, hint)
        if saved.action != action:
            raise cls.refusal(display_path(path), f"is for a {saved.action}", hint)
        return saved

    def staleness(self, now: "SavedPlan") -> list[Problem]:
        # A variable that only one of the two runs had is taken for a secret.
        reconnected = any(now.connections.get(part, value) != value for part, value in self.connections.items())
        moved = (
            _differing(getattr(now, field), getattr(self, field)) for field in ("changes", "hotfixes", "running_after")
        )
        if now.factory != self.factory:
            what = f"The plan was made for another factory, {self.factory}."
        elif now.sandbox != self.sandbox:
            what = f"The plan was made {'with' if self.sandbox else 'without'} --sandbox."
        elif (set(now.only), set(now.excepted), now.to) != (set(self.only), set(self.excepted), self.to):
            what = f"The plan was made with another {'selection' if self.to is None else '--to'}."
        elif now.template != self.template:
            commits = f" (commit {self.commit[:10]}, now {now.commit[:10]})" if self.commit and now.commit else ""
            what = f"The template has changed since the plan was made{commits}."
        elif now.groups != self.groups:
            what = "The variable groups have changed since the plan was made."
        elif now.values != self.values or reconnected:
            what = "A flag, variable, parameter file or generated resource has changed since the plan was made."
        elif labels := set[str]().union(*moved):
            what = f"The factory has changed since the plan was made: {some_of(sorted(labels))}."
        else:
            return []
        return [Problem("stale-plan", what, _PLAN_AGAIN)]


def values_digest(desired: DesiredState) -> str:
    resources = [[str(key), _public_text(each)] for key, each in sorted(desired.inputs.evaluated.items())]
    return digest([*resources, *([each.pipeline, dict(each.arguments)] for each in desired.smoke_tests)])


def _planned(plan: Plan, change: Change, version: int) -> PlannedChange:
    if change.live is None:
        return PlannedChange(action=change.action)
    if version == 1:
        return PlannedChange(
            action=change.action, live=fingerprint_v1.fingerprint(change.live, plan.arm_secret_paths(change.key))
        )
    # A resend makes a new pointer, which needs no new approval.
    live = change.live.with_properties(blanked(change.live.properties, CREDENTIAL_PATH))
    # A saved plan is published. With the salt, only a reader of the factory could test a guess at a secret in the body.
    return PlannedChange(
        action=change.action, live=short_hash((plan.live.identity or plan.live.created) + fingerprint(live))
    )


def _connections(plan: Plan) -> dict[str, str]:
    """Hashes the parts of connection strings that are not secret. Azure shows them to any Reader."""
    return {
        f"{resource.label} {format_path(path)} {name}": digest(value)[:12]
        for resource in plan.wanted.values()
        if resource.kind.drops_secrets
        for path, secret in resource.secrets.items()
        for name, value in (parts_of(secret.outline or "") or {}).items()
        if SECRET_GAP not in value and not is_secret_part(name)
    }


def _hotfixes(plan: Plan, version: int) -> dict[str, str]:
    holders = [plan.live.resources[key] for key in plan.live.resources.keys() & plan.wanted.keys()]
    return {
        live.label: etag
        for live in holders
        if (etag := etag_to_watch(live, plan.wanted[live.key].secrets))
        and (version > 1 or plan.wanted[live.key].secrets)
        and (not plan.record or drift_of(live, plan.record))
    }


def _trigger_states(plan: Plan, changing: set[Key]) -> dict[str, bool]:
    """Returns the planned trigger states. Starting what an earlier release left stopped needs no approval."""
    pending = plan.pending_restarts
    return {
        trigger_change.resource.label: trigger_change.running_after
        for key, trigger_change in plan.trigger_changes.items()
        if key in changing or (trigger_change.running_before or key in pending) != trigger_change.running_after
    }


def _public_text(resource: Resource) -> list[Json]:
    return [resource.text, resource.state, [_public_part(secret) for secret in resource.secrets.values()]]


def _public_part(secret: Secret) -> Json:
    return secret.reference if isinstance(secret, VaultSecret) else fingerprint_v1.mask(secret)


def _differing(one: dict[str, Json], other: dict[str, Json]) -> set[str]:
    return {label for label in one.keys() | other.keys() if one.get(label) != other.get(label)}
