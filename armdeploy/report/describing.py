"""Describes each change of a plan for the report: its differences or whole body, its flow, and what it affects."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property

from armdeploy.adf.expressions import used_global_parameters
from armdeploy.adf.graph import reach, referrers
from armdeploy.adf.kinds import GLOBAL_PARAMETERS, PIPELINES, TRIGGERS
from armdeploy.adf.resources import GLOBALS, Key, Resource, join_globals, key_of, report_order
from armdeploy.core.jsonvalues import ABSENT, Json, dig
from armdeploy.core.paths import PropertyPath, format_path, parse_path, replaced, value_at
from armdeploy.core.problems import counted
from armdeploy.core.similarity import Candidate, likely_renames
from armdeploy.desired.model import Origin
from armdeploy.plan.model import Change, Plan
from armdeploy.report import document
from armdeploy.report.flow import activity_at, flow_of
from armdeploy.report.values import Edit, by_urgency, changed_values
from armdeploy.secrets.masking import Redactor, mask
from armdeploy.secrets.structure import Searches, SecureParameters
from armdeploy.secrets.values import MASK, secrets_in
from armdeploy.state.spelling import as_sent

_MOST_NAMES = 50
_LIKENESS = 0.75


def secure_parameters(plan: Plan, searches: Searches | None = None) -> SecureParameters:
    resources = [*plan.live.resources.values(), *plan.wanted.values(), *plan.scope.ignored.values()]
    return SecureParameters([*resources, *plan.diagnostics.published.values()], searches)


class Describer:
    def __init__(self, plan: Plan, redactor: Redactor, parameters: SecureParameters | None = None) -> None:
        self._plan, self._redactor = plan, redactor
        self._everything = join_globals({**plan.live.resources, **plan.wanted})
        self._deleted = {change.key for change in plan.arm_changes_of("delete")}
        self._users = referrers(self._everything.values())
        self._renames = _renames(plan)
        self._parameters = parameters or secure_parameters(plan)
        self._values: list[document.ValueEntry] = []
        self.changes = list(map(self._describe, plan.arm_changes))

    @property
    def values(self) -> list[document.ValueEntry]:
        return by_urgency(self._values)

    def impact_graph(self) -> list[document.GraphNode]:
        """Returns what changes, what that uses directly, and all that depends on either, so that any count is whole."""
        changed = {change.key for change in self._plan.arm_changes_of("create", "update", "delete")}
        used = {key for each in changed for key in self._everything[each].references if key in self._everything}
        readers = self._global_readers if GLOBALS in changed else {}
        members = reach({*changed, *used, *readers}, self._users.__getitem__)
        affected = reach({*changed, *self._readers_of_changed_globals}, self._users.__getitem__)
        return [
            document.GraphNode(
                type=key.type,
                name=self._everything[key].name,
                uses=self._labels(
                    sorted(members.intersection(self._everything[key].references)) + [GLOBALS] * (key in readers)
                ),
                affected=key in affected,
            )
            for key in sorted(members, key=report_order)
        ]

    def _describe(self, change: Change) -> document.ChangeEntry:
        resource, key = change.resource, change.key
        affected = self._affected_by(key) if change.action == "update" else set()
        source = resource.location.file if resource.location else ""
        generated_from = source if source.lower().endswith((".yml", ".yaml")) else None
        # What a backup or a generator gives may be this environment's own.
        own = "the backup" if self._plan.desired.restoring else generated_from
        origin = Origin(own or "the template, as in dev", decided=bool(own))
        details = {"create": self._whole, "delete": self._whole, "update": self._differences}.get(change.action)
        return document.ChangeEntry(
            action=change.action,
            type=resource.type,
            name=resource.name,
            folder=resource.folder and self._redactor(resource.folder),
            summary=self._redactor(_summary(resource)),
            generated_from=generated_from,
            likely_rename=self._renames.get(key),
            affects_pipelines=_first(self._names(affected, PIPELINES)),
            affects_triggers=_first(self._names(affected, TRIGGERS)),
            uses=_first(self._labels(resource.references)),
            used_by=_first(self._labels(self._users[key])),
        ).model_copy(update=details(change, origin) if details else {})

    def _whole(self, change: Change, otherwise: Origin) -> dict[str, object]:
        resource, redactor = change.resource, self._redactor
        masked = self._masked(resource.properties, change, is_live=change.action == "delete")
        origins = self._origins(change.key) if change.action == "create" else {}
        if change.action == "create":
            self._note_values(resource, [Edit((), ABSENT, masked)], otherwise, redactor)
        settings = [
            document.Setting(
                path=redactor(format_path(path)),
                value=redactor.redact_value(value),
                origin=origin.description,
                inherited=not origin.decided,
            )
            for path, origin in origins.items()
            if path and (value := value_at(masked, path)) is not ABSENT
        ]
        activities = flow_of(masked, masked, redactor) if resource.type == PIPELINES else []
        return {"body": redactor.redact_value(masked), "settings": settings, "activities": activities}

    def _differences(self, change: Change, otherwise: Origin) -> dict[str, object]:
        if change.comparison is None:
            return {}
        from armdeploy.report.differences import Node, explain

        comparison, redactor = change.comparison, self._redactor
        old = Node(comparison.old, self._masked(comparison.old, change, is_live=True))
        new = Node(comparison.new, self._masked(comparison.new, change, is_live=False))
        differences, edits = explain(old, new, self._origins(change.key), redactor)
        self._note_values(change.resource, edits, otherwise, redactor)
        found = {"differences": differences, "omitted_differences": len(edits) - len(differences)}
        if change.resource.type != PIPELINES:
            return found
        places = [(redactor(name), rest, each) for each in edits for name, rest in [activity_at(each.path)] if name]
        renamed = {redactor(str(each.old)): name for name, rest, each in places if rest == ("name",)}
        return found | {"activities": flow_of(old.masked, new.masked, redactor, {each[0] for each in places}, renamed)}

    def _masked(self, body: Json, change: Change, *, is_live: bool) -> Json:
        """Azure shows a secret that stands in an ordinary property, and only the record knows that it is one."""
        for path in self._plan.arm_secret_paths(change.key) if is_live else ():
            body = replaced(body, path, lambda value: value if value is ABSENT or any(secrets_in(value)) else MASK)
        return mask(body, self._parameters, change.resource.name)

    def _note_values(self, resource: Resource, edits: Sequence[Edit], otherwise: Origin, redactor: Redactor) -> None:
        earlier = list(map(parse_path, self._plan.state_of(resource.key).environment_values))
        self._values += changed_values(resource, edits, self._origins(resource.key), earlier, otherwise, redactor)

    def _affected_by(self, key: Key) -> set[Key]:
        starts = self._readers_of_changed_globals if key == GLOBALS else [key]
        return reach(starts, self._users.__getitem__) - {key} - self._deleted

    @cached_property
    def _global_readers(self) -> dict[Key, set[str]]:
        found = {key: used_global_parameters(each) for key, each in self._everything.items() if key.type == PIPELINES}
        return {key: {name.lower() for name in names} for key, names in found.items() if names}

    @cached_property
    def _readers_of_changed_globals(self) -> list[Key]:
        changes = (each for each in self._plan.of("create", "update", "delete") if each.key.type == GLOBAL_PARAMETERS)
        names = {name.lower() for each in changes for name in _changed_globals(each)}
        return [key for key, read in self._global_readers.items() if read & names] if names else []

    def _origins(self, key: Key) -> Mapping[PropertyPath, Origin]:
        origins = self._plan.desired.origins
        keys = [each for each in origins if each.type == GLOBAL_PARAMETERS] if key == GLOBALS else [key]
        return {path: origin for each in keys for path, origin in origins.get(each, {}).items()}

    def _names(self, keys: Iterable[Key], resource_type: str) -> list[str]:
        return [self._everything[key].name for key in keys if key.type == resource_type]

    def _labels(self, keys: Iterable[Key]) -> list[str]:
        return [self._everything[key].label for key in keys if key in self._everything]


def _changed_globals(change: Change) -> list[str]:
    """A plan has a change for each global parameter, and a diff has one for all."""
    if (comparison := change.comparison) is None:
        return list(change.resource.properties)
    return [name for name in {**comparison.old, **comparison.new} if comparison.differs_at((name,))]


def _first(names: Collection[str]) -> document.Reach:
    return document.Reach(count=len(names), names=sorted(names, key=str.lower)[:_MOST_NAMES])


def _summary(resource: Resource) -> str:
    if resource.key == GLOBALS:
        return counted(len(resource.properties), "parameter")
    activities, kind = resource.properties.get("activities"), dig(resource.properties, "type")
    if isinstance(activities, list):
        return f"{len(activities)} {'activity' if len(activities) == 1 else 'activities'}"
    return kind if isinstance(kind, str) else ""


def _renames(plan: Plan) -> dict[Key, str]:
    """Maps each of a likely pair of deletion and creation to the other's name."""
    deleted = (as_sent(each.resource, plan.state_of(each.key).spelling) for each in plan.arm_changes_of("delete"))
    created = (each.resource for each in plan.arm_changes_of("create"))
    removed, added = (
        [Candidate(each.type, each.name, each.properties) for each in side] for side in (deleted, created)
    )
    pairs = likely_renames(removed, added, _LIKENESS).items()
    return {key_of(kind, one): other for (kind, old), new in pairs for one, other in ((old, new), (new, old))}
