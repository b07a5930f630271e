"""Builds the template from Git-mode files, and keeps where each part of it came from."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import NamedTuple

from armdeploy.adf import kinds
from armdeploy.adf.resources import GLOBALS, Key, key_of
from armdeploy.arm.syntax import literal
from armdeploy.core.jsonvalues import Json
from armdeploy.core.paths import PropertyPath
from armdeploy.core.problems import Refused
from armdeploy.sources.export.bodies import normalize_body, reference_objects
from armdeploy.sources.export.credentials import add_secret_properties
from armdeploy.sources.export.default_definition import FACTORY_TYPE
from armdeploy.sources.export.factory import DevFactory, choose_factory, global_names
from armdeploy.sources.export.layout import EXPORT_MARK, GitModeFiles
from armdeploy.sources.export.parameters import Parameterizer, ParameterUse, in_arm_syntax
from armdeploy.sources.export.reading import GitFile, ResourceFile, Root, parse_root
from armdeploy.sources.export.repairs import Repair, name_collision, nested_file, repairs_in

_SCHEMA = "http://schema.management.azure.com/schemas/2015-01-01/deploymentTemplate.json#"
_PARAMETERS_SCHEMA = "https://schema.management.azure.com/schemas/2015-01-01/deploymentParameters.json#"
_API_VERSION = "2018-06-01"
_GLOBALS_TYPE = f"{FACTORY_TYPE}/globalparameters"
_KIND_BY_REFERENCE = {kind.reference_type: kind.type for kind in kinds.KINDS.values() if kind.reference_type}
_BLANKS: dict[str, Json] = {"int": 0, "bool": False, "array": [], "object": {}, "secureobject": {}}

_PROPERTIES = ("properties",)
_IN_FACTORY_FILE = ("properties", "globalParameters")


class GitPlace(NamedTuple):
    """A place in a Git-mode file."""

    file: GitFile
    path: PropertyPath


@dataclass
class Export:
    factory: DevFactory
    content: dict[str, Json] = field(repr=False)
    """The template."""
    resource_files: list[str | None] = field(default_factory=list)
    """The file of each of the template's resources, in order."""
    bodies: dict[Key, GitPlace] = field(default_factory=dict)
    """Where each resource's properties are."""
    parameters: dict[str, GitPlace] = field(default_factory=dict)
    """Where each parameter's value is, by lower-case name."""
    has_global_parameters: bool = False
    """Whether the template holds them."""
    repairs: list[Repair] = field(default_factory=list)
    global_names: list[str] | None = None
    """The global parameters that dev may have. None if the files do not tell."""

    def parameters_file(self) -> Json:
        """Returns what Studio writes beside the template: each default, or a blank where there is none."""
        values = {
            name: {"value": each.get("defaultValue", _BLANKS.get(each["type"].lower(), ""))}
            for name, each in self.content["parameters"].items()
        }
        return {"$schema": _PARAMETERS_SCHEMA, "contentVersion": "1.0.0.0", "parameters": values}


def export_files(files: GitModeFiles, factory_name: str | None = None) -> Export:
    root = parse_root(files)
    return _Exporter(root, choose_factory(root, files, factory_name)).run()


class _Exporter:
    def __init__(self, root: Root, factory: DevFactory) -> None:
        self._root, self._factory = root, factory
        self._parameterizer = Parameterizer(root.definition)
        self._with_factory = root.includes("includeFactoryTemplate")
        name = {"type": "string", "metadata": EXPORT_MARK}
        content = {
            "$schema": _SCHEMA,
            "contentVersion": "1.0.0.0",
            "parameters": {"factoryName": name | ({"defaultValue": factory.name} if factory.name else {})},
            "variables": {"factoryId": f"[concat('{FACTORY_TYPE}/', parameters('factoryName'))]"},
            "resources": [],
        }
        self._export = Export(
            factory, content, repairs=list(map(nested_file, root.nested)), global_names=global_names(root)
        )

    def run(self) -> Export:
        resources, remaining = self._root.resources, {}
        # All bodies first, since one's rules read another's declarations, which parameters may replace.
        for key, resource in resources.items():
            if resource.kind.type == kinds.LINKED_SERVICES:
                add_secret_properties(resource.properties)
            references = reference_objects(resource.properties)
            self._export.repairs += repairs_in(resource, references, resources)
            remaining[key] = normalize_body(resource, references, resources)
        for key, resource in resources.items():
            self._add_resource(resource, remaining[key])
            self._export.bodies[key] = GitPlace(resource.file, _PROPERTIES)
        self._add_factory()
        return self._export

    def _add_resource(self, resource: ResourceFile, references: list[dict[str, Json]]) -> None:
        targets = [(each, self._target_of(each)) for each in references]
        part = self._parameterized(
            resource.kind.arm_type, resource.name, {"properties": resource.properties}, resource.file
        )
        self._export.repairs += [name_collision(resource, each) for each in self._parameterizer.collisions]
        needs = [_dependency(target, each["referenceName"]) for each, target in targets if target]
        names = resource.name
        if resource.network:
            network = self._root.resources.get(key_of(kinds.NETWORKS, resource.network))
            needs += [_dependency(network)] if network else []
            names = f"{resource.network}/{resource.name}"
        self._append(resource.kind.arm_type, names, part, sorted(set(needs)), resource.file)

    def _target_of(self, reference: dict[str, Json]) -> ResourceFile | None:
        kind, name = _KIND_BY_REFERENCE.get(str(reference.get("type"))), reference["referenceName"]
        return self._root.resources.get(key_of(kind, name)) if kind and isinstance(name, str) else None

    def _add_factory(self) -> None:
        factory, with_globals = self._factory, self._root.includes("includeGlobalParamsTemplate")
        self._export.has_global_parameters = with_globals or self._with_factory
        if self._export.has_global_parameters and factory.ambiguity:
            raise Refused(factory.ambiguity)
        if factory.file:
            self._export.bodies[GLOBALS] = GitPlace(factory.file, _IN_FACTORY_FILE)
        if with_globals:
            part = {"properties": deepcopy(factory.global_parameters)}
            part = self._parameterized(_GLOBALS_TYPE, GLOBALS.name, part, factory.file, _IN_FACTORY_FILE)
            self._append(_GLOBALS_TYPE, GLOBALS.name, part, [], factory.file)
        if self._with_factory:
            part = self._parameterized(FACTORY_TYPE, "dataFactory", deepcopy(factory.resource()), factory.file)
            self._append(FACTORY_TYPE, None, part, [], factory.file)

    def _parameterized(
        self, arm_type: str, owner: str, part: Json, file: GitFile | None, properties_at: PropertyPath = _PROPERTIES
    ) -> Json:
        declared = self._parameterizer.apply(arm_type, owner, part)
        for name, declaration, path in declared:
            self._export.content["parameters"][name] = declaration
            if file:
                in_file = properties_at + path[1:] if path[:1] == _PROPERTIES else path
                self._export.parameters[name.lower()] = GitPlace(file, in_file)
        has_parameters = declared or self._parameterizer.collisions
        # Copying a body is slow, and needless unless a text in it begins with a bracket, which JSON can also escape.
        may_need_escapes = not file or '"[' in file.text or "\\u005" in file.text
        return in_arm_syntax(part) if has_parameters or may_need_escapes else part

    def _append(self, arm_type: str, names: str | None, part: Json, needs: list[str], file: GitFile | None) -> None:
        """`names` is what follows the factory's name, or None for the factory itself."""
        name = (
            f"[concat(parameters('factoryName'), {literal(f'/{names}')})]" if names else "[parameters('factoryName')]"
        )
        needs = ["[variables('factoryId')]", *needs] if names and self._with_factory else needs
        entry = {"name": name, "type": arm_type, "apiVersion": _API_VERSION, **part, "dependsOn": needs}
        self._export.content["resources"].append(entry)
        self._export.resource_files.append(file.file if file else None)


def _dependency(target: ResourceFile, name: Json = None) -> str:
    """`name` is what the reference now has for a name."""
    rest = f"'/{target.kind.type}/', {name.call}" if isinstance(name, ParameterUse) else literal(f"/{target.label}")
    return f"[concat(variables('factoryId'), {rest})]"
