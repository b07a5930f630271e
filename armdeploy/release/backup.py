"""What a release is about to touch, as it was. It holds no secret, only the places where they were."""

from pathlib import Path
from typing import Any

from pydantic import field_validator

from armdeploy.azure.record import Run
from armdeploy.core.files import MEGABYTE, decode, read_bytes, shown, state_folder, write_privately
from armdeploy.core.kinds import KINDS
from armdeploy.core.masking import Redactor
from armdeploy.core.paths import ABSENT, Place, blanked, format_place, leaves, value_at
from armdeploy.core.problems import Problem, Refused
from armdeploy.core.resources import Resource, dig, parse_label
from armdeploy.core.secrets import is_secure_string
from armdeploy.core.stored import Part, Stored
from armdeploy.core.target import Target
from armdeploy.core.times import format_time
from armdeploy.plan.drift import drift_of, recorded_secrets
from armdeploy.plan.masks import masked_places
from armdeploy.plan.model import Change, Plan
from armdeploy.plan.parts import tracked
from armdeploy.plan.triggers import owed
from armdeploy.plan.visible import POINTER

MAX_BYTES = 128 * MEGABYTE


class Saved(Part):
    type: str
    name: str
    parent: str | None
    properties: dict[str, Any]
    secrets: tuple[str, ...]
    replaced_secrets: tuple[str, ...]
    """Those that the release was seen to change."""
    sealed: bool
    """Whether the service held a secret for it that it does not show."""
    released: bool
    hotfix: bool

    @field_validator("type")
    @classmethod
    def _is_known(cls, value: str) -> str:
        return KINDS[value].type

    def resource(self) -> Resource:
        return Resource(self.type, self.name, self.properties, self.parent)


class Backup(Stored):
    FORMAT = "backup"
    VERSION = 1

    run: Run
    previous: Run | None
    resources: tuple[Saved, ...]
    created: tuple[str, ...]
    was_running: dict[str, bool]

    @classmethod
    def of(cls, plan: Plan, run: Run, redactor: Redactor) -> "Backup":
        saved, created, left_off = list[Saved](), list[str](), owed(plan.record)
        for change in plan.of("create", "update", "delete"):
            old = tracked([change.live] if change.live else [])
            new = tracked([change.resource] if change.action != "delete" else [])
            created += [part.label for key, part in new.items() if key not in old]
            saved += [_save(part, change, plan, redactor) for part in change.overwritten]
        return cls(
            factory=plan.desired.target.id,
            run=run,
            previous=plan.record.last if plan.record else None,
            resources=tuple(saved),
            created=tuple(created),
            was_running={
                move.resource.label: move.running_before or key in left_off for key, move in plan.moves.items()
            },
        )

    def after(self, earlier: "Backup") -> "Backup":
        """As if the two releases were one: what the earlier one saw counts."""
        seen = {*(saved.resource().key for saved in earlier.resources), *map(parse_label, earlier.created)}
        moved = set(map(parse_label, earlier.was_running))
        later_states = {label: state for label, state in self.was_running.items() if parse_label(label) not in moved}
        return self.model_copy(
            update={
                "previous": earlier.previous,
                "resources": (*earlier.resources, *(one for one in self.resources if one.resource().key not in seen)),
                "created": (*earlier.created, *(label for label in self.created if parse_label(label) not in seen)),
                "was_running": earlier.was_running | later_states,
            }
        )

    def with_secrets_taken_back(self) -> "Backup":
        """For when a rollback has done that already, which no comparison could tell."""
        resources = tuple(saved.model_copy(update={"replaced_secrets": ()}) for saved in self.resources)
        return self.model_copy(update={"resources": resources})

    def write(self, root: Path, environment: str) -> Path:
        stamp = format_time(self.run.time).replace(":", "").replace(" UTC", "").replace(" ", "-")
        path = state_folder(root, "backups") / f"{environment}-{stamp}-{self.run.id}.json"
        try:
            write_privately(path, self.to_text())
        except OSError as error:
            message = f"Cannot write the backup {shown(path)}: {error.strerror}."
            raise Refused(Problem("unwritable-file", message, "No release starts without one.")) from None
        return path

    @classmethod
    def open(cls, path: Path | None, root: Path, target: Target, wanted: Run) -> "Backup":
        way_out = (
            f"Pass --backup with the file that ends in {wanted.id}.json, from .armdeploy/backups/ of the release on "
            f"{format_time(wanted.time)} by {wanted.by}; a pipeline publishes it as an artifact. "
            "Without it, release the older commit with --allow older-source."
        )
        folder = path or root / ".armdeploy" / "backups"
        found = next(folder.rglob(f"*{wanted.id}.json"), None) if folder.is_dir() else path
        if found is None:
            raise Refused(
                Problem("bad-backup", f"The backup of release {wanted.id} is not in {shown(folder)}.", way_out)
            )
        backup = cls.from_text(decode(read_bytes(found, MAX_BYTES), shown(found)), target, shown(found), way_out)
        if backup.run.id != wanted.id:
            raise cls.refusal(
                shown(found), f"is from {format_time(backup.run.time)}, not from the last release", way_out
            )
        return backup


def _save(live: Resource, change: Change, plan: Plan, redactor: Redactor) -> Saved:
    sealed = dig(live.properties, "typeProperties", POINTER) is not None
    body = blanked(live.properties, ("typeProperties", POINTER))
    ours = plan.secret_places(change.key)
    places = {place for place in ours if value_at(body, place) is not ABSENT} | _other_secrets(live, redactor)
    if sealed:
        # The service may have left a secret out altogether.
        places |= recorded_secrets(live, plan.record) or (set() if places else ours)
    for place in places:
        body = blanked(body, place)
    replaced = filter(change.comparison.differs_at, places) if change.comparison else ()
    entry = plan.record.by_key.get(live.key) if plan.record else None
    return Saved(
        type=live.type,
        name=live.name,
        parent=live.parent,
        properties=body,
        secrets=tuple(sorted(map(format_place, places))),
        replaced_secrets=tuple(sorted(map(format_place, replaced))),
        sealed=sealed,
        released=bool(entry and entry.released),
        hotfix=bool(plan.record and drift_of(live, plan.record)),
    )


def _other_secrets(live: Resource, redactor: Redactor) -> set[Place]:
    """Masks, SecureStrings that the service echoes, and our own secrets in places where we did not expect them."""
    found = set(masked_places(live))
    # A short secret is also part of many innocent values, which must be restored.
    known = redactor.within(live.text, shortest=8)
    if "securestring" in live.text.lower() or known:
        for place, leaf in leaves(live.properties):
            is_secure = place[-1] == "value" and is_secure_string(value_at(live.properties, place[:-1]))
            if isinstance(leaf, str) and (is_secure or known.within(leaf)):
                found.add(place)
    return found
