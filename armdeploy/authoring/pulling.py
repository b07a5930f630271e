"""Decides what `pull` does with one resource that drifted: which file changes, and what is left for a person."""

from dataclasses import dataclass, field, replace
from functools import partial

from armdeploy.adf.addresses import addresses
from armdeploy.adf.key_order import in_studio_order
from armdeploy.adf.kinds import GLOBAL_PARAMETERS
from armdeploy.adf.merging import is_same, merge
from armdeploy.adf.normalization import hides_secret
from armdeploy.adf.resources import Key, Resource, Resources
from armdeploy.authoring.carrying import Carrier
from armdeploy.authoring.dev_form import DevForm, NotForDev
from armdeploy.authoring.live_values import LiveValues
from armdeploy.core.jsonvalues import Json, canonical
from armdeploy.core.paths import PropertyPath, format_path
from armdeploy.core.problems import Location, Problem, Refused, some_of
from armdeploy.desired.model import Environment, Origin
from armdeploy.plan.hotfix import Hotfix, KnownSpelling
from armdeploy.secrets.masking import Redactor, mask_text
from armdeploy.sources.checkout import Checkout, Edits
from armdeploy.state.record import Record

CONFLICT = "pull-conflict"
LIVE_VALUE = "live-value"


@dataclass(frozen=True)
class Pulled:
    edits: Edits = field(default_factory=dict)
    left: tuple[str, ...] = ()
    """What stays out of the files, each with the reason and what to do."""
    is_in_files: bool = False
    """Whether the files had some of the hotfix already."""


class Puller:
    def __init__(
        self, checkout: Checkout, environment: Environment, live: Resources, record: Record, redactor: Redactor
    ) -> None:
        """`environment` is built from the checkout."""
        self._checkout, self._environment, self._live, self._record = checkout, environment, live, record
        self._dev = DevForm(environment, checkout.resources, live, redactor)
        self._live_values = LiveValues(checkout.resources, environment.name)
        self.spelling = KnownSpelling(record)

    def is_new_to_files(self, key: Key) -> bool:
        """Whether the whole resource is the hotfix, so that no released body is needed."""
        state = self._record.state_of(key)
        return not state.released and not (state.fingerprint and key in self._environment.desired.resources)

    def pull(self, key: Key, released: Resource | None, unknown: Problem | None) -> Pulled:
        """Raises Refused on a conflict, or with `unknown` if the released body is needed and was not found."""
        live, wanted = self._live.get(key), self._environment.desired.resources.get(key)
        resource = live or wanted
        if resource is None:
            return Pulled(is_in_files=True)
        file_key = self._dev.with_dev_names(resource).key
        hotfix = Hotfix(live, released, self.spelling) if live else None
        has_base = released is not None or (live is not None and self.is_new_to_files(key))
        if hotfix and wanted and (not hotfix.lost_in(wanted) if has_base else hotfix.is_same_as(wanted)):
            has_changes = not is_same(*hotfix.bodies())
            return Pulled(left=self._hidden_secret(hotfix), is_in_files=has_changes)
        if reason := self._why_not_a_file(resource, wanted, file_key):
            return Pulled(left=(reason,))
        if unknown and not has_base:
            raise Refused(unknown)
        if hotfix is None:
            return self._deleted(resource, released, file_key)
        if wanted is None and released and not self.is_new_to_files(key):
            raise self._conflict(resource, f"Someone changed {resource.label}, and the files no longer have it.", None)
        return self._changed(hotfix, wanted, file_key, has_base) if wanted else self._added(hotfix)

    def with_live_values(self, key: Key, files: Checkout, after: Environment) -> Pulled | None:
        """Takes back an edit that would give dev a server or a value that only the live factory has."""
        live = self._live[key]
        file = files.resources[self._dev.with_dev_names(live).key]
        origins = after.desired.origins.get(key, {})
        paths = self._live_values.paths_in(file, live, [at for at, one in origins.items() if at and not one.replaced])
        if not paths or self._environment.scope.rules.allows(live.problem(LIVE_VALUE, "", "")):
            return None
        name = self._environment.name
        reason = (
            f"at {mask_text(some_of(map(format_path, paths)))}, it has an address or a value that none of dev's files "
            f"has, so it may be {name}'s own. Give dev's word for it under `replace`, or make the change in dev. "
            f"If dev should use it too, pass --allow '{LIVE_VALUE}:{live.label}'"
        )
        return Pulled(left=(reason,))

    def _why_not_a_file(self, resource: Resource, wanted: Resource | None, file_key: Key) -> str | None:
        name, file = self._environment.name, self._checkout.resource_files.get(file_key)
        if not resource.kind.in_factory:
            return "it has no Git-mode file. Make the change in its template"
        if resource.type == GLOBAL_PARAMETERS:
            if wanted and resource.key in self._live:
                return (
                    f"its value is {name}'s own. Set it under `global_parameters` in {self._environment.group.location}"
                )
            return f"add or remove the global parameter in dev, and keep {name}'s value under `global_parameters`"
        if wanted and (file is None or file.path.lower() in self._checkout.generated):
            source = wanted.location.file if file is None and wanted.location else "a template"
            return f"it is generated from {source}. Make the change there"
        if file and not wanted:
            return f"{file.file} has its name, and is not released to {name}. Check `rename` and `ignore`"
        return None

    def _deleted(self, wanted: Resource, released: Resource | None, file_key: Key) -> Pulled:
        if released and not Hotfix(released, released, self.spelling).is_same_as(wanted):
            message = f"Someone deleted {wanted.label}, and the file has changed since the release."
            raise self._conflict(wanted, message, wanted.location)
        return Pulled({self._checkout.resource_files[file_key].path: None})

    def _added(self, hotfix: Hotfix) -> Pulled:
        live = self._dev.with_dev_names(hotfix.live.with_properties(replace(hotfix, released=None).bodies()[1]))
        try:
            body = self._dev.value(live.properties, (), None, self._dev.secrets_of(hotfix.live, None), is_new=True)
        except NotForDev as reason:
            return Pulled(left=(f"at {format_path(reason.path)}, {reason}",))
        if live.kind.pausable and live.kind.state_field:
            # It must not start to run in dev.
            body = in_studio_order({**body, live.kind.state_field: "Stopped"}, ())
        edits = self._checkout.added(live.with_properties(body))
        secret = ("Azure hides its secret. Enter dev's in Studio",) if hides_secret(hotfix.live) else ()
        return Pulled(edits, secret if edits else ("its name cannot be given to a new file here. Add it in Studio",))

    def _changed(self, hotfix: Hotfix, wanted: Resource, file_key: Key, has_base: bool) -> Pulled:
        before, merged = hotfix.applied_to(wanted) if has_base else hotfix.replacing(wanted)
        file, owned = self._checkout.resources[file_key], self._owned(wanted)
        left = [(path, why) for path in merged.conflicts for at, why in owned.items() if path[: len(at)] == at]
        if conflicts := [path for path in merged.conflicts if path not in dict(left)]:
            places = mask_text(some_of(format_path(path) or "the top" for path in conflicts))
            message = f"The hotfix and the file both changed {wanted.label}, at {places}."
            raise self._conflict(wanted, message, self._checkout.template.location_of_property(file_key, conflicts[0]))
        carrier = Carrier(
            owned, partial(self._converted, wanted.key, self._dev.secrets_of(hotfix.live, file.properties))
        )
        old, new = (
            self._dev.with_dev_names(wanted.with_properties(each)).properties for each in (before, merged.value)
        )
        body = carrier.carry(old, new, file.properties)
        reasons = dict.fromkeys(
            f"at {format_path(path)}, {why}" if path else why for path, why in (*left, *carrier.left)
        )
        edits = {} if canonical(body) == canonical(file.properties) else self._checkout.changed(file_key, body)
        is_in_files = has_base and not edits and self._has_part(hotfix, wanted, before)
        return Pulled(edits, (*reasons, *self._hidden_secret(hotfix)), is_in_files)

    def _has_part(self, hotfix: Hotfix, wanted: Resource, target: Json) -> bool:
        """Whether the files have some of the hotfix, as after an earlier pull that left the rest."""
        before, after = hotfix.bodies(wanted)
        return not is_same(merge(after, before, target).value, target)

    def _converted(self, key: Key, secrets: Redactor, value: Json, path: PropertyPath, old: Json, file: Json) -> Json:
        origin = self._environment.desired.origins.get(key, {}).get(path)
        if origin and origin.replaced and not addresses(old, path) <= addresses(value, path):
            raise NotForDev(f"the address comes from {origin.description}. Change it there")
        return self._dev.value(value, path, file, secrets)

    def _owned(self, wanted: Resource) -> dict[PropertyPath, str]:
        """Finds the places where the file keeps dev's value or its own secret, each with what to do about a change."""
        renames = {label.location for label in self._environment.group.renames}
        secrets = (*wanted.secrets, *self._record.state_of(wanted.key).secret_paths)
        owned = dict.fromkeys(secrets, "the value is a secret. Change it where the release gets it from")
        for path, origin in self._environment.desired.origins.get(wanted.key, {}).items():
            # `rename`, and `replace` outside parameters, can be undone.
            is_renamed = path[-1:] == ("referenceName",) and origin.set_at in renames
            if path and not is_renamed and not (origin.replaced and not origin.replaced_parameters):
                owned[path] = self._how_to_set(origin)
        return owned

    def _how_to_set(self, origin: Origin) -> str:
        if origin.decided and not origin.replaced:
            return f"the value comes from {origin.description}. Change it there"
        name = ", ".join(origin.replaced_parameters) or origin.description
        return f"each environment has its own value ({name}). Set it in {self._environment.group.location}"

    def _hidden_secret(self, hotfix: Hotfix) -> tuple[str, ...]:
        if not hotfix.changes_hidden_secret:
            return ()
        return (
            f"someone may have changed a secret that Azure hides. Check the one that the release sends, "
            f"and pass --allow 'drift:{hotfix.live.label}' to it",
        )

    def _conflict(self, resource: Resource, message: str, where: Location | None) -> Refused:
        name = self._environment.name
        hint = (
            f"`armdeploy status {name} --diff` shows the hotfix. Make the file agree with it or with the release, "
            "commit, and pull again. Or name the other resources to pull."
        )
        return Refused(resource.problem(CONFLICT, message, hint, where))
