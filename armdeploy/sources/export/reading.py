"""Parses Git-mode files into resources, the factory's own file and the two configuration files."""

import posixpath
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from armdeploy.adf.kinds import Kind
from armdeploy.adf.resources import Key, key_of
from armdeploy.config.publish_branch import PUBLISH_CONFIG
from armdeploy.core.files import decode
from armdeploy.core.jsontext import MAX_VALUES, JsonLines, parse_json
from armdeploy.core.jsonvalues import Json
from armdeploy.core.problems import Location, Problem, Refused, collecting_refusals, some_of
from armdeploy.sources.export.layout import DEFINITION, GitModeFiles, is_factory_file, kind_above, kind_at


@dataclass(frozen=True)
class GitFile:
    path: str
    """From the root folder."""
    file: str
    """Its name in messages."""
    text: str = field(repr=False)
    content: dict[str, Json] = field(repr=False)

    @property
    def name(self) -> str:
        name = self.content.get("name")
        return name if isinstance(name, str) else ""

    @property
    def stem(self) -> str:
        return posixpath.splitext(posixpath.basename(self.path))[0]

    @cached_property
    def as_written(self) -> Json:
        """The content, parsed anew, since the export changes `content` in place."""
        return parse_json(self.text, self.file)

    @cached_property
    def lines(self) -> JsonLines:
        return JsonLines(self.text)

    def refused(self, code: str, message: str, hint: str) -> Refused:
        return Refused(Problem(code, message, hint, Location(self.file)))


@dataclass(frozen=True)
class ResourceFile:
    kind: Kind
    network: str | None
    file: GitFile
    properties: dict[str, Json] = field(repr=False)
    """The export changes these in place."""

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def label(self) -> str:
        return f"{self.kind.type}/{self.name}"

    @property
    def parameter_names(self) -> list[str]:
        return list(declared) if isinstance(declared := self.properties.get("parameters"), dict) else []


@dataclass(frozen=True)
class Root:
    resources: dict[Key, ResourceFile]
    factories: list[GitFile]
    publish_config: GitFile | None
    definition: GitFile | None
    nested: list[ResourceFile]
    """Resources that lie in a subfolder, and nowhere else. They are not exported."""

    def includes(self, flag: str) -> bool:
        return self.publish_config is not None and str(self.publish_config.content.get(flag)).lower() == "true"


def parse_root(files: GitModeFiles) -> Root:
    """Raises Refused, with one problem for each file that cannot be used."""
    _refuse_too_many_values(files)
    problems: list[Problem] = []
    candidates: defaultdict[Key, list[ResourceFile]] = defaultdict(list)
    factories, settings, nested = [], {}, []
    for path, data in files.contents.items():
        if kind := kind_above(path):
            # Other files may lie there, in any state.
            with suppress(Refused):
                file = _parse(path, files.names[path], decode(data, files.names[path]))
                nested += [_resource(file, kind, None)] if file.content.get("properties") is not None else []
            continue
        with collecting_refusals(problems):
            name = files.names[path]
            text = decode(data, name)
            if place := kind_at(path):
                resource = _resource(_parse(path, name, text), *place)
                candidates[key_of(resource.kind.type, resource.name)].append(resource)
            elif is_factory_file(path):
                factories.append(_parse(path, name, text))
            elif text.strip():
                settings[path.lower()] = _parse(path, name, text)
    resources = {}
    for key, found in candidates.items():
        with collecting_refusals(problems):
            resources[key] = found[0] if len(found) == 1 else _published_one(found)
    if problems:
        raise Refused(*problems)
    # The folder may also hold ARM templates, which have no name.
    named = [each for each in factories if each.name]
    nested = [each for each in nested if key_of(each.kind.type, each.name) not in resources]
    return Root(resources, named, settings.get(PUBLISH_CONFIG), settings.get(DEFINITION), nested)


def _refuse_too_many_values(files: GitModeFiles) -> None:
    counts = {path: sum(map(data.count, b",[{")) for path, data in files.contents.items()}
    if sum(counts.values()) > MAX_VALUES:
        message = f"The factory's files hold over {MAX_VALUES:,} commas and brackets, and this one has the most."
        where = Location(files.names[max(counts, key=counts.__getitem__)])
        raise Refused(Problem("too-large", message, "Check that it belongs there.", where))


def _parse(path: str, name: str, text: str) -> GitFile:
    if text.startswith("version https://git-lfs"):
        hint = "Check the branch out with Git LFS, and name that folder as the source."
        raise Refused(Problem("bad-json", "This is a Git LFS pointer, not the file.", hint, Location(name)))
    content = parse_json(text, name, hint="Fix it there.")
    if not isinstance(content, dict):
        raise Refused(Problem("bad-json", "The file is not a JSON object.", "Fix it, or delete it.", Location(name)))
    return GitFile(path, name, text, content)


def _resource(file: GitFile, kind: Kind, network: str | None) -> ResourceFile:
    hint = 'It should read {"name": ..., "properties": {...}}. Move any other file out of this folder.'
    if not file.name:
        raise file.refused("bad-resource", f"The {kind.noun} has no name.", hint)
    properties = file.content.get("properties")
    if not isinstance(properties, dict | None):
        raise file.refused("bad-resource", f"The {kind.noun} has no object for its properties.", hint)
    # Otherwise it would be released empty.
    if properties is None and (wrong := next((key for key in file.content if key.lower() == "properties"), None)):
        raise file.refused("bad-resource", f"The {kind.noun} has no object called 'properties', only '{wrong}'.", hint)
    return ResourceFile(kind, network, file, properties or {})


def _published_one(found: list[ResourceFile]) -> ResourceFile:
    """Picks among files with one name. A rename by case leaves the old file, and Studio takes the one that fits."""
    fitting = [each for each in found if each.file.stem == each.name]
    if len(fitting) == 1 and len({each.file.path.lower() for each in found}) == 1:
        return fitting[0]
    stray = next((each for each in found if each not in fitting), found[-1])
    message = f"{stray.label} is in {len(found)} files: {some_of(each.file.file for each in found)}. Names ignore case."
    raise stray.file.refused("duplicate-resource", message, "Delete one file, or change the `name` in it.")
