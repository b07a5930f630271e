"""Turns the rows of azure.datafactory.tools' config files into the entries of a variable group."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from armdeploy.adf import kinds
from armdeploy.adf.normalization import CREDENTIAL_PATH
from armdeploy.adf.resources import GLOBALS, Key, global_set, key_of
from armdeploy.authoring.entries import Entries, Entry, item, patch
from armdeploy.authoring.scaffold import Scaffold
from armdeploy.authoring.secret_gaps import parameters_with_gaps, with_gaps, with_named_gaps
from armdeploy.authoring.secret_variables import GapVariables
from armdeploy.authoring.tools_dropped import DroppedRows, blank_state, existing_part
from armdeploy.authoring.tools_files import Row, ToolsFile
from armdeploy.authoring.tools_filter import TOOLS_TYPES
from armdeploy.authoring.tools_values import NotCarried, TeamVariables, parse_tools_path
from armdeploy.authoring.yaml_writing import flow, global_parameter_value, parameter_value, scalar, with_macros_escaped
from armdeploy.config.rules import is_glob, matches
from armdeploy.core.jsontext import parse_json
from armdeploy.core.jsonvalues import ABSENT, Json, dig, map_leaves
from armdeploy.core.paths import Named, PropertyPath, children, format_path, value_at, with_value
from armdeploy.core.similarity import closest, did_you_mean
from armdeploy.desired.model import Environment
from armdeploy.desired.parameters import has_usable_default
from armdeploy.secrets.classifier import has_secret_ending
from armdeploy.secrets.structure import SecureParameters
from armdeploy.secrets.values import SECRET_GAP, Secret, is_secure_string
from armdeploy.sources.expansion import expand_as_published
from armdeploy.sources.template import Parameter, Template

# The order in which the JSON form looks for a name.
_SEARCHED = (
    *(kinds.LINKED_SERVICES, kinds.PIPELINES, kinds.DATASETS, kinds.DATAFLOWS, kinds.TRIGGERS, kinds.RUNTIMES),
    *(kinds.GLOBAL_PARAMETERS, kinds.CREDENTIALS, kinds.NETWORKS, kinds.ENDPOINTS),
)
# Finding a likely name compares with every resource.
_MOST_SUGGESTIONS = 20
_KEPT = "That tool keeps dev's value wherever no row sets one."
_UNSET = "No row sets these, and the source has no value. Set or inherit each one; a release is refused until then."


@dataclass(frozen=True)
class _Edit:
    key: Key
    path: PropertyPath
    value: Json
    """ABSENT to remove the property."""
    old: Json


class ToolsImport:
    """Applies rows to dev's resources as that tool would, and notes an entry for each."""

    def __init__(self, template: Template, entries: Entries, variables: GapVariables) -> None:
        self._in_git, self._is_from_git = _values_in_git(template), template.export is not None
        dev = expand_as_published(template, self._in_git)
        self._entries, self._variables, self._team = entries, variables, TeamVariables()
        self._factory = template.published_factory or ""
        self._outside = {} if GLOBALS in dev.resources else template.outside_global_parameters.resources
        self._resources = {GLOBALS: global_set(self._outside.values()), **dev.resources}
        self._published = self._resources[GLOBALS].properties
        self._secure = SecureParameters(dev.resources.values())
        self._globals: dict[str, Json] = {}
        self._globals_are_patched = False
        self._triggers: dict[str, Entry] = {}
        self._suggestions = 0
        self._dropped = DroppedRows(self._resources, entries.patches)

    def add(self, file: ToolsFile[Row]) -> None:
        carried = []
        for row in file.items:
            try:
                self._carry(row)
                carried.append(row)
            except NotCarried as error:
                file.skip(row.location, f"The row for {row.name} {error.args[0]}.", error.args[1])
                self._drop(row)
        for row in file.incomplete:
            self._dropped.add_blank(row)
        file.items = carried

    def _drop(self, row: Row) -> None:
        """Leaves a blank entry for a row, unless nothing in the source can be what it was meant for."""
        keys, path = self._named_by(row), row.path.lower().removeprefix("$.properties.")
        if not closest(path, ["runtimestate"]) or (keys and keys[0].type != kinds.TRIGGERS):
            self._dropped.add(row, keys)
        elif any(key.type == kinds.TRIGGERS for key in self._resources):
            name = self._trigger_name(row)
            self._put_state(name, blank_state(name, row))

    def finish(self) -> None:
        entries = self._entries
        self._dropped.finish()
        # That tool deploys every global parameter in the factory's file. `inherit` would only add missing ones.
        for each in self._outside.values():
            if each.name not in self._globals:
                blanked = with_named_gaps(each.name, dig(with_gaps(each.properties, self._secure), each.name, "value"))
                value = self._variables.fill(blanked, each.name, each.label)
                self._globals[each.name] = self._global(each.name, value, each.properties)
        entries.global_parameters += [Entry(f"{scalar(name)}: {text}") for name, text in self._globals.items()]
        if any(key.type == kinds.TRIGGERS for key in self._resources):
            reason = (
                "As with that tool, each trigger gets the state that it has in dev. Without this, it keeps its own."
            )
            if "*" not in self._triggers:
                entries.triggers.append(Entry('"*": template', reason))
            entries.triggers += self._triggers.values()
        entries.secrets = list(dict.fromkeys(entries.secrets))

    def keep_the_rest(self, built: Environment, scaffold: Scaffold) -> list[str]:
        """Decides what no row sets, where that tool deploys dev's value. Returns the names that stay undecided."""
        entries, use, left = self._entries, built.diagnostics.parameters, []
        in_git = {name: value for name, value in self._in_git.items() if name in scaffold.parameters}
        blanked = parameters_with_gaps(scaffold.template, in_git)
        for name, parameter in scaffold.parameters.items():
            if name in use.used and name not in use.set_at and not self._keep(parameter, blanked.get(name), scaffold):
                entries.parameters.append(scaffold.offer(parameter, _UNSET))
                left.append(parameter.name)
        entries.inherit += [Entry(item(value.resource.label), _KEPT) for value in built.diagnostics.undecided]
        entries.inherit = list(dict.fromkeys(entries.inherit))
        return left

    def _keep(self, parameter: Parameter, blanked: Json, scaffold: Scaffold) -> bool:
        """Gives a parameter dev's value, which in Git mode is `blanked`. Returns False if the source lacks it."""
        if has_usable_default(parameter, scaffold.template):
            self._entries.inherit.append(Entry(item(parameter.name), _KEPT))
        elif parameter.secure:
            self._entries.parameters.append(Entry(f"{scalar(parameter.name)}: $({scaffold.secrets.whole(parameter)})"))
        elif blanked is not None:
            text = parameter_value(self._variables.fill(blanked, parameter.name, parameter.name), None)
            self._entries.parameters.append(Entry(f"{scalar(parameter.name)}: {text}", _KEPT))
        else:
            return False
        return True

    @staticmethod
    def _global(name: str, value: Json, published: Json) -> str:
        return global_parameter_value(value, dig(published, name, "type"), published.get(name))

    def _carry(self, row: Row) -> None:
        keys, path = self._matching(row), parse_tools_path(row.path)
        if keys == [GLOBALS]:
            if len(path) < 2 or str(path[0]).lower() != "globalparameters":
                raise NotCarried("changes the factory itself", "Set that where the factory is created.")
            path = path[1:]
        if self._is_from_git and format_path(path).lower() == format_path(CREDENTIAL_PATH).lower():
            # The export has already taken dev's out.
            if row.action == "remove":
                return
            row, path = replace(row, action="add"), CREDENTIAL_PATH
        if row.fault:
            raise NotCarried(*row.fault)
        if keys == [GLOBALS] and not matches(row.name, self._factory):
            raise NotCarried("names another factory than the source's", f"Write {self._factory} as its name.")
        if keys[0].type == kinds.TRIGGERS and format_path(path).lower() == "runtimestate":
            self._set_state(row)
            return
        edits = [edit for key in keys if (edit := self._edit(row, key, path))]
        if not edits:
            raise NotCarried(f"names {format_path(path)}, which the source lacks", "Fix the path, or drop the row.")
        for edit in edits:
            resource = self._resources[edit.key]
            self._resources[edit.key] = resource.with_properties(with_value(resource.properties, edit.path, edit.value))
        self._dropped.note_set((edit.key, edit.path) for edit in edits)
        # With the row's own wildcard and path, a patch also covers the resources that come later.
        is_alike = all(len(edit.path) == len(path) for edit in edits) and (
            row.action != "add" or len(edits) == len(keys)
        )
        self._write(row, edits, path if is_alike and is_glob(row.name) and keys != [GLOBALS] else None)

    def _value_at(self, key: Key, path: PropertyPath) -> Json:
        return value_at(self._resources[key].properties, path)

    def _named_by(self, row: Row) -> list[Key]:
        for resource_type in _types_of(row):
            if resource_type == kinds.GLOBAL_PARAMETERS:
                keys = [GLOBALS] if row.type or matches(row.name, self._factory) else []
            elif is_glob(row.name):
                keys = [key for key in self._resources if key.type == resource_type and matches(row.name, key.name)]
            else:
                keys = [key] if (key := key_of(resource_type, row.name)) in self._resources else []
            if keys:
                return keys
        return []

    def _matching(self, row: Row) -> list[Key]:
        if not (types := _types_of(row)):
            raise NotCarried("has an unknown type", f"The types are {', '.join(TOOLS_TYPES)}.")
        if keys := self._named_by(row):
            return keys
        self._suggestions += 1
        names = (each.name for each in self._resources.values() if each.type in types)
        likely = did_you_mean(row.name, names) if self._suggestions <= _MOST_SUGGESTIONS else ""
        raise NotCarried("matches no resource of the source", f"{likely}Fix the name, or drop the row.")

    def _set_state(self, row: Row) -> None:
        text = "stopped" if row.action == "remove" else self._team.read(str(row.value).strip())
        state = "stopped" if text.lower() == "disabled" else text.lower()
        if state not in ("started", "stopped") and not self._team.is_only_variables(text):
            raise NotCarried("has an unknown state", "Write Started or Stopped.")
        name = self._trigger_name(row)
        self._put_state(name, Entry(f"{flow(name)}: {self._team.as_macros(state)}"))

    def _put_state(self, name: str, entry: Entry) -> None:
        """Puts an entry last, in place of those that it overrules."""
        if name == "*" and not entry.is_blank:
            self._triggers.clear()
        self._triggers.pop(name, None)
        self._triggers[name] = entry

    def _trigger_name(self, row: Row) -> str:
        trigger = self._resources.get(key_of(kinds.TRIGGERS, row.name))
        return str(with_macros_escaped(trigger.name if trigger else row.name.lower()))

    def _edit(self, row: Row, key: Key, path: PropertyPath) -> _Edit | None:
        """Returns what a row does to one resource."""
        found = existing_part(self._resources[key].properties, path)
        old, missing = self._value_at(key, found), path[len(found) :]
        if missing and not (row.action == "add" and isinstance(old, dict) and all(type(s) is str for s in missing)):
            if isinstance(old, Secret) and row.action == "update" and format_path(missing).lower() == "value":
                # One secure parameter stands for the whole SecureString.
                return _Edit(key, found, {"type": "SecureString", "value": self._value(row, "")}, old)
            return None
        if row.action == "remove":
            return _Edit(key, found, ABSENT, old)
        if not missing:
            is_text = is_secure_string(old) and not str(row.value).lstrip().startswith("{")
            return _Edit(key, (*found, "value"), self._value(row, ""), "") if is_text else self._update(row, key, found)
        value = self._value(row, ABSENT)
        for step in reversed(missing[1:]):
            value = {step: value}
        return _Edit(key, (*found, missing[0]), value, ABSENT)

    def _update(self, row: Row, key: Key, path: PropertyPath) -> _Edit:
        old = self._value_at(key, path)
        # The export wraps some expressions that are bare text in the file.
        is_text = dig(old, "type") == "Expression" and isinstance(row.value, str) and not row.value.startswith("{")
        return _Edit(key, path, self._value(row, "" if is_text else old), old)

    def _value(self, row: Row, old: Json) -> Json:
        if row.value is None:
            raise NotCarried("has no value", "Give it one.")
        return self._team.convert(row.value, old)

    def _write(self, row: Row, edits: Sequence[_Edit], shared_path: PropertyPath | None) -> None:
        values = [self._blanked(edit) for edit in edits]
        if shared_path and len(set(map(repr, values))) == 1:
            self._write_one(row, row.name, replace(edits[0], path=shared_path), values[0])
            return
        for edit, blanked in zip(edits, values, strict=True):
            self._write_one(row, self._resources[edit.key].name, edit, blanked)

    def _write_one(self, row: Row, name: str, edit: _Edit, blanked: Json) -> None:
        is_global, keys = edit.key == GLOBALS, [step for step in edit.path if isinstance(step, str) and step != "value"]
        stem = "_".join(keys[-1:] if is_global else [name, *keys[-1:]])
        filled = self._variables.fill(blanked, stem, f"the value in {row.location}")
        value = map_leaves(filled, lambda leaf: self._team.as_macros(leaf) if isinstance(leaf, str) else leaf)
        # `global_parameters` applies before every patch, so a row after a patch must be one too.
        if is_global and edit.path[1:] == ("value",) and row.action == "update" and not self._globals_are_patched:
            self._globals[str(edit.path[0])] = self._global(str(edit.path[0]), value, self._published)
        else:
            self._globals_are_patched |= is_global
            texts = _patches(f"{edit.key.type}/{name}", edit, value, adds=row.action == "add")
            self._entries.patches += map(Entry, texts)

    def _blanked(self, edit: _Edit) -> Json:
        """Returns the edit's value with gaps for its secrets. A variable in a secret's place stays, and is marked."""
        if edit.value is ABSENT:
            return ABSENT
        body = self._resources[edit.key].properties
        body = map_leaves(body, lambda leaf: "" if isinstance(leaf, Secret) else leaf)
        positions = _positions(body, edit.path)
        blanked = dig(with_gaps(body, self._secure), *positions)
        if edit.key == GLOBALS and edit.path[1:] == ("value",):
            blanked = with_named_gaps(str(edit.path[0]), blanked)
        return self._keeping_variables(edit.value, blanked)

    def _keeping_variables(self, value: Json, blanked: Json) -> Json:
        if isinstance(blanked, dict):
            return {key: self._keeping_variables(value[key], child) for key, child in blanked.items()}
        if isinstance(blanked, list):
            return [self._keeping_variables(*pair) for pair in zip(value, blanked, strict=True)]
        if not isinstance(value, str):
            return blanked
        hidden = "".join(each for each, shown in zip(value, blanked, strict=True) if shown == SECRET_GAP)
        names = self._team.names_in(hidden)
        self._entries.secrets += [Entry(item(name)) for name in names if not has_secret_ending(name)]
        pairs = zip(value, blanked, strict=True)
        return "".join(each if self._team.is_only_variables(each) else shown for each, shown in pairs)


def _patches(label: str, edit: _Edit, value: Json, *, adds: bool) -> Iterator[str]:
    # A patch gives an object's fields the types of the old ones, so the old object goes first.
    is_key = isinstance(edit.path[-1], str)
    is_replaced = is_key and isinstance(value, dict) and edit.old is not ABSENT and not adds
    if is_replaced:
        yield patch(label, edit.path)
    yield patch(label, edit.path, value, add=is_replaced or (adds and is_key))


def _types_of(row: Row) -> Sequence[str]:
    if row.type is None:
        return _SEARCHED
    return [TOOLS_TYPES[row.type.lower()]] if row.type.lower() in TOOLS_TYPES else []


def _positions(body: Json, path: PropertyPath) -> Iterator[str | int]:
    for step in path:
        members = children(body)
        yield step if isinstance(step, str) else list(members).index(step)
        body = members[step]


def _values_in_git(template: Template) -> dict[str, Json]:
    """Returns what the Git-mode files hold for the plain parameters that are exported with no default."""
    values, contents = {}, dict[str, Json]()
    for name, (file, path) in template.export.parameters.items() if template.export else ():
        parameter = template.parameters.get(name)
        if parameter and not (parameter.has_default or parameter.secure):
            # Parsed again, as the export has changed the file's content.
            if file.file not in contents:
                contents[file.file] = parse_json(file.text, file.file)
            value = dig(contents[file.file], *(step for step in path if not isinstance(step, Named)))
            values[name] = value["value"] if dig(value, "type") == "Expression" else value
    return {name: value for name, value in values.items() if value is not None}
