"""Loads a published ARM template, with its parameters and linked files."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, TypeAlias
from urllib.parse import unquote

from armdeploy.arm.errors import ExpressionError, quoted
from armdeploy.arm.evaluator import Evaluator
from armdeploy.arm.values import find_key, identity, member
from armdeploy.core.files import MEGABYTE, decode
from armdeploy.core.jsontext import json_spans, key_lines, parse_json
from armdeploy.core.jsonvalues import ABSENT, Json
from armdeploy.core.problems import Location, Problem, Refused, some_of
from armdeploy.core.similarity import closest
from armdeploy.secrets.values import Secret, secrets_in
from armdeploy.sources.locate import MAX_SIZE, Source
from armdeploy.sources.outside_globals import OutsideGlobals, read_outside_globals

FACTORY_NAME = "factoryname"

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
FIX_HINT = "Fix it in the template, or publish again."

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
    return Document(file, content, _parameters(member(content, "parameters") or {}, file))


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
        return "This is one resource as Studio keeps it in Git mode, not a published template.", _NAME_THE_TEMPLATE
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


@dataclass(frozen=True)
class Template:
    source: Source
    digest: str
    """A hash of the template and its linked files, ignoring BOM and line endings."""
    main: Document = field(repr=False)
    links: tuple[Link, ...] = field(repr=False)

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        hidden = LINK_PARAMETERS if self.links else {}
        return {name: parameter for name, parameter in self.main.parameters.items() if name not in hidden}

    @cached_property
    def published_factory(self) -> str | None:
        name = self.published_value(FACTORY_NAME)
        return name if isinstance(name, str) and name.strip() else None

    def published_value(self, name: str) -> Json:
        """Returns a parameter's evaluated default, or ABSENT. It is plain even if the parameter is secure."""
        try:
            return self._published.parameter(name)
        except ExpressionError:
            return ABSENT

    @cached_property
    def outside_global_parameters(self) -> OutsideGlobals:
        """Dev's global parameters, for a template that has none of its own."""
        factory = self.published_factory
        return read_outside_globals(self.source, factory, is_linked=bool(self.links)) if factory else OutsideGlobals()

    def location_of(self, name: str) -> Location:
        return Location(self.source.file, self._lines.get(name.lower()))

    @cached_property
    def _lines(self) -> dict[str, int]:
        text = decode(self.source.data, self.source.file)
        declarations = json_spans(text, until="parameters").entries[-1].value
        return {name.lower(): line for name, line in key_lines(text, declarations)}

    @cached_property
    def _published(self) -> Evaluator:
        return Evaluator(self.main.content, {}, None)


def load_template(source: Source) -> Template:
    hashed = hashlib.sha256()

    def read(data: bytes, file: str) -> Document:
        text = decode(data, file)
        hashed.update(text.replace("\r\n", "\n").encode() + b"\0")
        return read_document(text, file)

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
    return Template(source, hashed.hexdigest(), main, tuple(links))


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
