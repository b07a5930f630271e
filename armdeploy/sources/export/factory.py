"""Chooses the dev factory's own file among those in `factory/`. It has the global parameters."""

import re
from dataclasses import dataclass

from armdeploy.core.jsonvalues import Json, canonical, dig
from armdeploy.core.problems import Location, Problem, some_of
from armdeploy.sources.export.layout import GitModeFiles
from armdeploy.sources.export.reading import GitFile, Root

_SET_BY_AZURE = ("principalId", "tenantId")


@dataclass(frozen=True)
class DevFactory:
    name: str | None
    """None if the files do not tell."""
    file: GitFile | None
    ambiguity: Problem | None = None
    """Set if several files could be the factory's, and their global parameters differ."""

    @property
    def global_parameters(self) -> Json:
        return _global_parameters(self.file)

    def resource(self) -> dict[str, Json]:
        """Returns what a template says of the factory itself."""
        content = self.file.content if self.file else {}
        resource = {"properties": content.get("properties") or {}}
        if content.get("location") is not None:
            resource["location"] = content["location"]
        if isinstance(identity := content.get("identity"), dict):
            resource["identity"] = {key: value for key, value in identity.items() if key not in _SET_BY_AZURE}
        return resource


def is_factory_name(name: str) -> bool:
    """Whether it may be one. It becomes part of a file's name."""
    return re.fullmatch(r"\w[\w .-]{0,199}", name) is not None


def choose_factory(root: Root, files: GitModeFiles, name: str | None) -> DevFactory:
    """`name` is what the user calls the factory, if anything."""
    candidates = (
        [each for each in root.factories if each.path == files.chosen_factory]
        or [each for each in root.factories if name and each.name.lower() == each.stem.lower() == name.lower()]
        or [each for each in root.factories if name and name.lower() in (each.name.lower(), each.stem.lower())]
        or root.factories
    )
    if len(candidates) == 1 and not is_factory_name(name or candidates[0].name):
        hint = "Write the dev factory's name there."
        raise candidates[0].refused("bad-name", "The `name` in this file is not a factory's name.", hint)
    if len(candidates) < 2:
        return DevFactory(name or candidates[0].name, candidates[0]) if candidates else DevFactory(name, None)
    if len({canonical(_global_parameters(each)) for each in candidates}) == 1:
        return DevFactory(name, candidates[0])
    message = (
        f"There are files of {len(candidates)} factories, with different global parameters: "
        f"{some_of((each.name for each in candidates), 10)}."
    )
    hint = (
        f"Name the dev factory's file as the source, as in: source: {files.specs[candidates[0].path]}. "
        "`export` also takes --factory NAME. Or delete the other files."
    )
    return DevFactory(name, None, Problem("several-factories", message, hint, Location(candidates[0].file)))


def global_names(root: Root) -> list[str] | None:
    """Returns the global parameters in any factory's file, or None if there is no such file."""
    found = [each for each in map(_global_parameters, root.factories) if isinstance(each, dict)]
    return [name for each in found for name in each] if found else None


def _global_parameters(file: GitFile | None) -> Json:
    return dig(file and file.content, "properties", "globalParameters") or {}
