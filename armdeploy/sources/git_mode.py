"""Keeps generated resources as files in the folder that Studio's Git mode reads.

A manifest lists the files that armdeploy wrote there. It changes or removes no others.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from armdeploy.adf.kinds import KINDS
from armdeploy.adf.resources import Resource
from armdeploy.core.files import MEGABYTE, display_path, read_text, write_whole
from armdeploy.core.jsontext import parse_json
from armdeploy.core.jsonvalues import Json, canonical, dig
from armdeploy.core.problems import Location, Problem, Refused
from armdeploy.secrets.values import secrets_in

MAX_BYTES = 64 * MEGABYTE
MAX_FILE_NAME_BYTES = 255

MANIFEST_NAME = ".armdeploy-generated.json"
FORMAT_VERSION = 1
MAX_MANIFEST_BYTES = 4 * MEGABYTE

_KIND_BY_FOLDER = {kind.git_folder: kind for kind in KINDS.values()}
_RESTORE = "Restore it from Git, or delete it together with the generated files and generate again."


@dataclass(frozen=True)
class Sync:
    written: list[Path]
    removed: list[Path]
    unchanged: int


def sync_git_files(resources: Iterable[Resource], out: Path, *, check: bool) -> Sync:
    """Writes and removes files to match the resources. With `check`, it only says what would change."""
    wanted = {f"{resource.kind.git_folder}/{resource.name}.json": resource for resource in resources}
    try:
        return _sync(wanted, out, check)
    except OSError as error:
        message = f"Cannot update {display_path(Path(error.filename or out))}: {error.strerror}."
        raise Refused(Problem("unwritable-file", message, "Check the folder, then generate again.")) from None


def _sync(wanted: dict[str, Resource], out: Path, check: bool) -> Sync:
    listing = out / MANIFEST_NAME
    ours = read_manifest(listing)
    present = _present(out, wanted.keys() | ours)
    mine = _spelt_as_on_disk(ours, present)
    problems = [*_unwritable(wanted), *_in_the_way(wanted, present - mine, out), *_links(wanted.keys() | mine, out)]
    if problems:
        raise Refused(*dict.fromkeys(problems))
    gone = sorted(mine - wanted.keys())
    stale = sorted(entry for entry in wanted if entry not in present or not _file_matches(out / entry, wanted[entry]))
    if not check:
        # Listed before they are written, so that an interrupted run leaves no file that the next would refuse.
        if wanted.keys() - ours:
            _write(listing, manifest_text(ours | wanted.keys()))
        # Removed first: where the file system ignores case, an old and a new name may be one file.
        for entry in gone:
            (out / entry).unlink()
        for entry in stale:
            _write(out / entry, _file_text(wanted[entry]))
        if ours - wanted.keys():
            _write(listing, manifest_text(wanted))
    only_the_list_changes = ours != wanted.keys() and not gone and not stale
    written = [listing] if only_the_list_changes else [out / entry for entry in stale]
    return Sync(written, [out / entry for entry in gone], len(wanted) - len(stale))


def _present(out: Path, entries: set[str]) -> set[str]:
    """Lists the files in these entries' folders, spelt as on disk."""
    folders = {entry.rpartition("/")[0] for entry in entries}
    return {
        f"{folder}/{path.name}" for folder in folders if (out / folder).exists() for path in (out / folder).iterdir()
    }


def _spelt_as_on_disk(ours: set[str], present: set[str]) -> set[str]:
    """Finds our files on disk. Git on Windows and macOS misses a rename by case, so the old name may remain."""
    misspelt = {entry.lower() for entry in ours - present}
    return {entry for entry in present if entry in ours or entry.lower() in misspelt}


def _unwritable(wanted: dict[str, Resource]) -> Iterator[Problem]:
    for resource in wanted.values():
        if secret := next(secrets_in(resource.properties), None):
            message = f"{resource.label} holds the secret '{secret.label}', which would end up in Git."
            yield resource.problem("secret-in-file", message, "Refer to a Key Vault secret.", resource.location)
        if len(f"{resource.name}.json".encode()) > MAX_FILE_NAME_BYTES:
            message = f"The name of {resource.label} is too long for a file."
            yield resource.problem("bad-name", message, "Keep it to 250 bytes.", resource.location)


def _in_the_way(wanted: dict[str, Resource], foreign: set[str], out: Path) -> Iterator[Problem]:
    by_lower_case = {entry.lower(): entry for entry in foreign}
    for entry, resource in wanted.items():
        if other := by_lower_case.get(entry.lower()):
            message = f"{resource.label} would replace {display_path(out / other)}, which armdeploy did not write."
            yield resource.problem("foreign-file", message, "Rename one, or delete that file.", resource.location)


def _links(entries: set[str], out: Path) -> Iterator[Problem]:
    """Refuses symbolic links, which could lead a write or a removal out of the folder."""
    steps = {step for entry in (*entries, MANIFEST_NAME) for step in (Path(entry), *Path(entry).parents[:-1])}
    for path in (out / step for step in sorted(steps) if len(step.name.encode()) <= MAX_FILE_NAME_BYTES):
        if path.is_symlink():
            hint = "Put a real file or folder there."
            yield Problem(
                "foreign-file", f"{display_path(path)} is a symbolic link.", hint, Location(display_path(path))
            )


def _file_matches(path: Path, resource: Resource) -> bool:
    """Whether the file already has this resource. Layout, and the fields that Studio adds on saving, are ignored."""
    try:
        content = parse_json(read_text(path, MAX_BYTES), path.name)
    except Refused:
        return False
    properties, undated = dig(content, "properties"), {"lastPublishTime": None}
    return (
        isinstance(properties, dict)
        and content.get("name") == resource.name
        and canonical(properties | undated) == canonical(resource.properties | undated)
    )


def _file_text(resource: Resource) -> str:
    return (
        json.dumps({"name": resource.name, "properties": resource.properties}, indent="\t", ensure_ascii=False) + "\n"
    )


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, text.encode())


def read_manifest(path: Path) -> set[str]:
    """Returns the manifest's entries, each `folder/name.json`."""
    if not path.exists():
        return set()
    name = display_path(path)
    try:
        content = parse_json(read_text(path, MAX_MANIFEST_BYTES), name)
    except Refused as refusal:
        problem = refusal.problems[0]
        raise _refused(name, f"is damaged. {problem.message}", _RESTORE) from None
    version, files = dig(content, "version"), dig(content, "files")
    if type(version) is int and version > FORMAT_VERSION:
        raise _refused(name, f"has format {version}; this armdeploy reads {FORMAT_VERSION}.", "Upgrade armdeploy.")
    if type(version) is not int or version != FORMAT_VERSION or not isinstance(files, list):
        raise _refused(name, "is damaged: it lacks its version or its list of files.", _RESTORE)
    for entry in files:
        if not _is_resource_file(entry):
            raise _refused(name, f"is damaged: {json.dumps(entry)[:200]} is not a resource's file.", _RESTORE)
    return set(files)


def manifest_text(entries: Iterable[str]) -> str:
    about = "Written by `armdeploy generate`, which changes and removes only these files. Commit it with them."
    return json.dumps({"about": about, "version": FORMAT_VERSION, "files": sorted(entries)}, indent="\t") + "\n"


def _is_resource_file(entry: Json) -> bool:
    if not isinstance(entry, str) or not entry.endswith(".json"):
        return False
    folder, _, name = entry.removesuffix(".json").rpartition("/")
    return folder in _KIND_BY_FOLDER and _KIND_BY_FOLDER[folder].accepts_name(name)


def _refused(name: str, fault: str, hint: str) -> Refused:
    return Refused(Problem("bad-manifest", f"{name}, the list of generated files, {fault}", hint, Location(name)))
