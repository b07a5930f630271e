"""Loads a source's ARM template, with its parameters and linked files. Git-mode files are exported first."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias
from urllib.parse import unquote

from armdeploy.adf.kinds import GLOBAL_PARAMETERS, find_kind
from armdeploy.adf.resources import GLOBALS, Key, key_of
from armdeploy.arm.errors import BudgetSpent, ExpressionError, quoted
from armdeploy.arm.evaluator import Evaluator, Trace
from armdeploy.arm.values import find_key, identity, member
from armdeploy.core.files import MEGABYTE, decode
from armdeploy.core.jsontext import JsonLines, parse_json
from armdeploy.core.jsonvalues import ABSENT, Json, digest
from armdeploy.core.paths import PropertyPath
from armdeploy.core.problems import Location, Problem, Refused, some_of
from armdeploy.core.similarity import closest
from armdeploy.secrets.values import Secret, secrets_in
from armdeploy.sources.export.default_definition import FACTORY_TYPE
from armdeploy.sources.export.exporter import Export, export_files
from armdeploy.sources.export.reading import GitFile
from armdeploy.sources.export.repairs import Repair
from armdeploy.sources.locate import Source
from armdeploy.sources.outside_globals import OutsideGlobals, read_outside_globals
from armdeploy.sources.trees import MAX_SIZE

FACTORY_NAME = "factoryname"
"""The parameter that names the factory in Studio's templates. See `Template.factory_parameter`."""

ParameterType: TypeAlias = Literal["string", "int", "bool", "object", "array"]

TYPES: dict[str, ParameterType] = {
    "string": "string",
    "securestring": "string",
    "int": "int",
    "bool": "bool",
    "object": "object",
    "secureobject": "object",
    "array": "array",
}

_NAME_THE_TEMPLATE = "Name ARMTemplateForFactory.json, its folder or the publish branch as the source."
FIX_HINT = "Fix it in this file, or in Studio and publish again."

LINK_HINT = "Publish again, or name ARMTemplateForFactory.json as the source."

_CONTAINER = "https://container.invalid"
LINK_PARAMETERS = {"containeruri": _CONTAINER, "containersastoken": ""}
"""These parameters say where linked files were uploaded. With these values, a link gives only a file's path."""

_MAX_LINKS = 800
"""As many resources as ARM takes in one template."""


@dataclass(frozen=True)
class Parameter:
    name: str
    type: ParameterType
    secure: bool = False
    has_default: bool = False
    declaration: dict[str, Json] = field(default_factory=dict, repr=False, compare=False)

    def violation(self, value: Json) -> str | None:
        """Says which rule the value breaks, such as "must be at least 1". It never quotes the value."""
        if isinstance(value, Secret):
            value = value.value
        if value is None:
            return None
        if isinstance(value, str | list):
            unit = " characters long" if isinstance(value, str) else " items long"
            return self._outside("Length", len(value), unit) or self._not_allowed(value)
        return (self._outside("Value", value, "") if type(value) is int else None) or self._not_allowed(value)

    def _outside(self, measure: str, amount: int, unit: str) -> str | None:
        least, most = member(self.declaration, f"min{measure}"), member(self.declaration, f"max{measure}")
        if isinstance(least, int) and amount < least:
            return f"must be at least {least}{unit}"
        if isinstance(most, int) and amount > most:
            return f"must be at most {most}{unit}"
        return None

    def _not_allowed(self, value: Json) -> str | None:
        allowed = member(self.declaration, "allowedValues")
        if not isinstance(allowed, list) or not allowed or any(secrets_in(value)):
            return None
        identities = set(map(identity, allowed))
        if identity(value) in identities or (isinstance(value, list) and identities.issuperset(map(identity, value))):
            return None
        choices = "its allowedValues" if self.secure else some_of((json.dumps(item) for item in allowed), 10)
        return f"must hold only items among {choices}" if isinstance(value, list) else f"must be one of {choices}"


@dataclass(frozen=True)
class Document:
    file: str
    content: dict[str, Json] = field(repr=False)
    parameters: dict[str, Parameter]
    text: str = field(default="", repr=False)
    resource_files: Sequence[str | None] = field(default=(), repr=False)
    """For an export, the Git-mode file of each resource."""
    declares: dict[str, Parameter] = field(default_factory=dict)
    """For a file under `templates:`, its own parameters. `parameters` has those of all templates."""
    literals: dict[int, Trace] = field(default_factory=dict, repr=False, compare=False)
    """The bodies that hold no expression. They are the same in every environment, and are walked once."""

    @cached_property
    def lines(self) -> JsonLines:
        return JsonLines(self.text)

    def location_of_resource(self, position: int) -> Location:
        return Location((self.resource_files[position] if self.resource_files else None) or self.file)

    @property
    def resources(self) -> list[Json]:
        return list(member(self.content, "resources"))


def read_document(text: str, file: str) -> Document:
    if text.startswith("version https://git-lfs"):
        hint = "Check the branch out with Git LFS, and name that folder as the source."
        raise Refused(Problem("not-a-template", "This is a Git LFS pointer, not the template.", hint, Location(file)))
    content = parse_json(text, file)
    if not isinstance(member(content, "resources"), list):
        raise Refused(Problem("not-a-template", *_what_it_is(content), Location(file)))
    for section in ("parameters", "variables"):
        if not isinstance(member(content, section), dict | None):
            message = f"The template's '{section}' is not an object."
            raise Refused(Problem("bad-template", message, FIX_HINT, Location(file)))
    return Document(file, content, _parameters(member(content, "parameters") or {}, file), text)


def _what_it_is(content: Json) -> tuple[str, str]:
    if isinstance(member(content, "resources"), dict):
        message = "The template's resources have symbolic names (languageVersion 2.0), which is not supported."
        return message, "Write 'resources' as a list, as Studio does."
    parameters = member(content, "parameters")
    entries = parameters.values() if isinstance(parameters, dict) else ()
    has_values = any(isinstance(entry, dict) and {"value", "reference"} & entry.keys() for entry in entries)
    if has_values or "deploymentparameters" in str(member(content, "$schema")).lower():
        hint = f"{_NAME_THE_TEMPLATE} A parameters file goes under `parameter_files` in the variable group."
        return "This is a parameters file, not a template.", hint
    if member(content, "name") is not None and member(content, "properties") is not None:
        hint = "Name the folder above pipeline/ and linkedService/, or its branch, as the source."
        return "This is one resource as Studio keeps it in Git mode, not a whole factory.", hint
    return "This is not an ARM template: it has no 'resources' list.", _NAME_THE_TEMPLATE


def _parameters(declarations: dict[str, Json], file: str) -> dict[str, Parameter]:
    parameters: dict[str, Parameter] = {}
    faults = []
    for name, declaration in declarations.items():
        stated = str(member(declaration, "type")).lower()
        if stated not in TYPES:
            faults.append(f"The parameter {quoted(name)} needs one of the types {', '.join(TYPES)}.")
        elif name.lower() in parameters:
            faults.append(f"The parameter {quoted(name)} is declared twice; names ignore case.")
        else:
            has_default = find_key(declaration, "defaultValue") is not None
            secure = stated.startswith("secure")
            parameters[name.lower()] = Parameter(name, TYPES[stated], secure, has_default, declaration)
    if faults:
        raise Refused(*(Problem("bad-template", fault, FIX_HINT, Location(file)) for fault in faults))
    return parameters


@dataclass(frozen=True)
class Link:
    entry: dict[str, Json]
    """The deployment in the master."""
    document: Document


def is_link(entry: Json) -> bool:
    return str(member(entry, "type")).lower() == "microsoft.resources/deployments" and _target(entry) is not None


def linked_paths(master: Document) -> list[tuple[Json, str]]:
    """Returns each link, with its file's path from the master's folder."""
    evaluator = Evaluator(master.content, LINK_PARAMETERS, None)
    return [(entry, _path(entry, evaluator, master.file)) for entry in master.resources if is_link(entry)]


def _target(entry: Json) -> Json:
    return member(member(entry, "properties"), "templateLink")


def _path(entry: Json, evaluator: Evaluator, file: str) -> str:
    reason = "it does not start from containerUri"
    try:
        relative, uri = (evaluator.evaluate(member(_target(entry), key)) for key in ("relativePath", "uri"))
        if isinstance(relative, str):
            return relative
        if isinstance(uri, str) and uri.startswith(_CONTAINER):
            return unquote(uri.removeprefix(_CONTAINER).partition("?")[0]).lstrip("/")
    except ExpressionError as error:
        reason = str(error)
    message = f"The link '{member(entry, 'name')}' does not name a file beside the master: {reason}."
    raise Refused(Problem("bad-link", message, LINK_HINT, Location(file)))


class _Place(NamedTuple):
    file: Document | GitFile
    path: PropertyPath

    def location(self, inner: PropertyPath = ()) -> Location:
        return Location(self.file.file, self.file.lines.line_at(self.path + inner))


@dataclass(frozen=True)
class Template:
    source: Source
    main: Document = field(repr=False)
    links: tuple[Link, ...] = field(repr=False)
    export: Export | None = field(default=None, repr=False)
    """Set if it was made from Git-mode files."""
    more: tuple[Document, ...] = field(default=(), repr=False)
    """The files under a group's `templates:`."""

    @cached_property
    def digest(self) -> str:
        """A hash of the template and its linked files, ignoring BOM and line endings."""
        if self.export and not self.more:
            return digest(self.export.content)
        hashed = hashlib.sha256(digest(self.export.content).encode() if self.export else b"")
        for each in self._documents:
            hashed.update(each.text.replace("\r\n", "\n").encode() + b"\0")
        return hashed.hexdigest()

    @property
    def _documents(self) -> tuple[Document, ...]:
        return (self.main, *(link.document for link in self.links), *self.more)

    @property
    def _declaring(self) -> Document:
        """A document that declares every parameter."""
        return self.more[0] if self.more else self.main

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        hidden = LINK_PARAMETERS if self.links else {}
        return {name: parameter for name, parameter in self._declaring.parameters.items() if name not in hidden}

    @cached_property
    def factory_parameter(self) -> str:
        """The lower-case name of the parameter that names the factory. Hand-written templates choose their own."""
        if FACTORY_NAME in self.main.parameters:
            return FACTORY_NAME
        found = (name for each in self._documents for name in _factory_parameters(each))
        return next((name for name in found if name in self.main.parameters), FACTORY_NAME)

    @cached_property
    def published_factory(self) -> str | None:
        name = self.published_value(self.factory_parameter)
        return name if isinstance(name, str) and name.strip() else None

    def published_value(self, name: str) -> Json:
        """Returns a parameter's evaluated default, or ABSENT. It is plain even if the parameter is secure."""
        try:
            return (self._published if name.lower() in self.main.parameters else self._all_published).parameter(name)
        except ExpressionError:
            return ABSENT

    @property
    def repairs(self) -> Sequence[Repair]:
        return self.export.repairs if self.export else ()

    @cached_property
    def outside_global_parameters(self) -> OutsideGlobals:
        """Dev's global parameters, for a template that has none of its own."""
        if self.export:
            return OutsideGlobals() if self.export.has_global_parameters else OutsideGlobals.in_git(self.export.factory)
        factory = self.published_factory
        return read_outside_globals(self.source, factory, is_linked=bool(self.links)) if factory else OutsideGlobals()

    def location_of(self, name: str) -> Location:
        """Returns where a parameter is declared or, for Git-mode files, where its value is."""
        if self.export and (origin := self.export.parameters.get(name.lower())):
            return _Place(*origin).location()
        if name.lower() not in self.main.parameters:
            declaring = (
                _Place(each, ("parameters", name.lower())) for each in self.more if name.lower() in each.declares
            )
            return next((place.location() for place in declaring), Location(self.source.file))
        if self.export:
            return Location(self.source.file)
        return _Place(self.main, ("parameters", name.lower())).location()

    def location_of_property(self, key: Key, path: PropertyPath = ()) -> Location:
        """Returns the file and line of a path in a resource's properties, or of as much of it as the file has.

        There is no line for a resource that the source lacks, or whose name in a template needs a parameter.
        """
        place = self._bodies.get(GLOBALS if key.type == GLOBAL_PARAMETERS else key)
        return place.location(path) if place else Location(self.source.file)

    @cached_property
    def _bodies(self) -> dict[Key, _Place]:
        exported = {key: _Place(*origin) for key, origin in self.export.bodies.items()} if self.export else {}
        return exported | {
            key_of(kind.type, name.rpartition("/")[2]): _Place(each, ("resources", at, "properties"))
            for each in (self.more if self.export else self._documents)
            for at, arm_type, name in _names(each)
            if (kind := find_kind(arm_type))
        }

    @cached_property
    def _published(self) -> Evaluator:
        return Evaluator(self.main.content, {}, None)

    @cached_property
    def _all_published(self) -> Evaluator:
        return Evaluator(self._declaring.content, {}, None)


def _names(document: Document) -> Iterator[tuple[int, str, str]]:
    """Yields each resource's position, type and name. In a name, a parameter stands as `<its name>`."""
    texts = {name: f"<{name}>" for name, each in document.parameters.items() if each.type == "string"}
    evaluator = Evaluator(document.content, texts, None)
    for position, entry in enumerate(document.resources):
        try:
            name = evaluator.evaluate(member(entry, "name"))
        except BudgetSpent:
            return
        except ExpressionError:
            continue
        yield position, str(member(entry, "type")), str(name)


def _factory_parameters(document: Document) -> Iterator[str]:
    """Yields the parameters that a resource has as the whole of its factory's name."""
    for _, arm_type, name in _names(document):
        factory = name.partition("/")[0]
        if arm_type.lower().startswith(FACTORY_TYPE.lower()) and factory[:1] + factory[-1:] == "<>":
            yield factory[1:-1]


def load_template(source: Source, factory_name: str | None = None) -> Template:
    """`factory_name` says which factory Git-mode files belong to, where they do not tell."""
    if source.git_files:
        export = export_files(source.git_files, factory_name)
        parameters = _parameters(export.content["parameters"], source.file)
        document = Document(source.file, export.content, parameters, resource_files=export.resource_files)
        return Template(source, document, (), export)

    def read(data: bytes, file: str) -> Document:
        return read_document(decode(data, file), file)

    def refused(code: str, message: str) -> Refused:
        return Refused(Problem(code, message, LINK_HINT, Location(source.file)))

    main = read(source.data, source.file)
    paths = linked_paths(main)
    if len(paths) > _MAX_LINKS:
        raise refused("too-large", f"The master has {len(paths):,} links, and ARM takes {_MAX_LINKS}.")
    links, size = [], len(source.data)
    for entry, path in paths:
        data = source.read_beside(path)
        if data is None:
            raise refused("bad-link", f"The master links {path}, which is not beside it.")
        size += len(data)
        if size > MAX_SIZE:
            raise refused("too-large", f"The master and its linked files are over {MAX_SIZE // MEGABYTE} MB together.")
        links.append(Link(entry, read(data, source.name_beside(path))))
    template = Template(source, main, tuple(links))
    if source.rival:
        from armdeploy.sources.agreement import refuse_disagreement  # It needs this module.

        refuse_disagreement(template, source.rival)
    return template


def with_one_factory(source: Source, wanted: Iterable[str] = ()) -> Source:
    """Chooses among several files in `factory/`, for a command that releases nothing. `wanted` are paths."""
    if not (files := source.git_files) or len(files.specs) < 2 or files.chosen_factory:
        return source
    chosen = next((path for path in wanted if path in files.specs), min(files.specs))
    return replace(source, git_files=replace(files, chosen_factory=chosen))


def short_name(name: str) -> str:
    """Returns a parameter's name in lower case, without the words that Studio puts into every name."""
    return name.lower().replace("_properties", "").replace("_typeproperties", "")


def name_parts(name: str) -> tuple[str, str]:
    """Returns the resource and the property after which Studio named a parameter, in lower case."""
    before, _, last = name.lower().rpartition("_")
    return before.partition("_properties")[0] or name.lower(), last


def similar_parameters(old: str, candidates: Iterable[str]) -> list[str]:
    """Lists the names that a parameter may have now. A rename changes its resource or its property, not both."""
    names = [name for name in candidates if name.lower() != FACTORY_NAME]
    resource, property_name = name_parts(old)
    related = [name for name in names if name_parts(name)[1] == property_name]
    related = related or [name for name in names if name_parts(name)[0] == resource]
    by_short_name = {short_name(name): name for name in related or names}
    match = closest(short_name(old), by_short_name)
    return [by_short_name[match]] if match else related


def likely_new_name(old: str, candidates: Iterable[str]) -> str | None:
    similar = similar_parameters(old, candidates)
    return similar[0] if len(similar) == 1 else None
