"""A backup: what a release is about to touch, as it was. It holds the paths of secrets, never their values."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator

from armdeploy.adf.kinds import KINDS
from armdeploy.adf.resources import Resource, Target, parse_label
from armdeploy.core.files import MEGABYTE, STATE_FOLDER, display_path, state_folder, write_whole, writing
from armdeploy.core.problems import Problem, Refused, format_time
from armdeploy.state.record import Run
from armdeploy.state.stored import Model, StoredFormat

FOLDER = "backups"
MAX_BYTES = 128 * MEGABYTE


class SavedResource(Model):
    type: str
    name: str
    parent: str | None
    properties: dict[str, Any]
    secrets: tuple[str, ...]
    replaced_secrets: tuple[str, ...]
    """The secret paths whose values the release visibly changed."""
    has_hidden_secret: Annotated[bool, Field(alias="sealed")]
    """Whether the service held a secret for it that it does not show."""
    released: bool
    hotfix: bool

    @field_validator("type")
    @classmethod
    def _is_known(cls, value: str) -> str:
        return KINDS[value].type

    def resource(self) -> Resource:
        return Resource(self.type, self.name, self.properties, self.parent)


class Backup(StoredFormat):
    FORMAT = "backup"
    VERSION = 1

    run: Run
    previous: Run | None
    resources: tuple[SavedResource, ...]
    created: tuple[str, ...]
    was_running: dict[str, bool]

    def after(self, earlier: "Backup") -> "Backup":
        """Merges this with an earlier release's backup. For a resource in both, the earlier body wins."""
        seen = {*(saved.resource().key for saved in earlier.resources), *map(parse_label, earlier.created)}
        moved = set(map(parse_label, earlier.was_running))
        later_states = {label: state for label, state in self.was_running.items() if parse_label(label) not in moved}
        return self.changed(
            previous=earlier.previous,
            resources=(*earlier.resources, *(one for one in self.resources if one.resource().key not in seen)),
            created=(*earlier.created, *(label for label in self.created if parse_label(label) not in seen)),
            was_running=earlier.was_running | later_states,
        )

    def without_replaced_secrets(self) -> "Backup":
        """Returns a copy that asks for no secret to be restored, since an earlier rollback has done that."""
        resources = tuple(saved.changed(replaced_secrets=()) for saved in self.resources)
        return self.changed(resources=resources)

    def write(self, root: Path, environment: str) -> Path:
        stamp = format_time(self.run.time).replace(":", "").replace(" UTC", "").replace(" ", "-")
        path = state_folder(root, FOLDER) / f"{environment}-{stamp}-{self.run.id}.json"
        with writing(path, "No release starts without a backup."):
            write_whole(path, self.to_text().encode(), 0o600)
        return path

    @classmethod
    def open(cls, path: Path | None, root: Path, target: Target, wanted: Run) -> "Backup":
        hint = (
            f"Pass --backup with the file that ends in {wanted.id}.json, from .armdeploy/backups/ of the release on "
            f"{format_time(wanted.time)} by {wanted.by}; a pipeline publishes it as an artifact. "
            "Without it, release the older commit with --allow older-source."
        )
        folder = path or root / STATE_FOLDER / FOLDER
        found = next(folder.rglob(f"*{wanted.id}.json"), None) if folder.is_dir() else path
        if found is None:
            raise Refused(
                Problem("bad-backup", f"The backup of release {wanted.id} is not in {display_path(folder)}.", hint)
            )
        backup = cls.from_file(found, MAX_BYTES, target, hint)
        if backup.run.id != wanted.id:
            raise cls.refusal(
                display_path(found), f"is from {format_time(backup.run.time)}, not from the last release", hint
            )
        return backup
