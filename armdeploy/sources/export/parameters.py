"""Applies a parameter definition: puts template parameters in the place of a resource's values."""

from dataclasses import dataclass
from typing import NamedTuple

from armdeploy.adf import kinds
from armdeploy.arm.syntax import is_bracketed, literal
from armdeploy.core.jsonvalues import Json, canonical, dig
from armdeploy.core.paths import PropertyPath
from armdeploy.core.problems import Location, Problem, Refused
from armdeploy.secrets.values import is_secure_string
from armdeploy.sources.export.bodies import SETTINGS
from armdeploy.sources.export.credentials import CONNECTION_STRING
from armdeploy.sources.export.default_definition import DEFAULT_DEFINITION
from armdeploy.sources.export.reading import GitFile

_SECURE = "secureString"
_ACTIONS = ("=", "-", "|")
_TYPE_OF_VALUE = {str: "string", int: "int", bool: "bool", list: "array", dict: "object"}
_TYPES = ("string", "int", "bool", "object", "array", _SECURE, "secureObject")
_LINKED_SERVICES = kinds.KINDS[kinds.LINKED_SERVICES].arm_type
_BY_CONNECTOR = (_LINKED_SERVICES, kinds.KINDS[kinds.DATASETS].arm_type)
_FIXED_KEYS = ("name", "dependsOn")
_CONNECTION_STRING = ("properties", SETTINGS, CONNECTION_STRING)


@dataclass(frozen=True)
class ParameterUse:
    """Stands in a body until it is written out, so that escaping can tell it from the user's text."""

    name: str

    @property
    def call(self) -> str:
        return f"parameters({literal(self.name)})"


def in_arm_syntax(value: Json) -> Json:
    """Returns a copy in which parameters are expressions, and text that looks like one is escaped."""
    if type(value) is str:
        return f"[{value}" if is_bracketed(value) else value
    if type(value) is dict:
        copy = {}
        # Most of a body is plain text, which this loop passes without a call.
        for key, child in value.items():
            is_plain = type(child) is str and "[" not in child
            copy[in_arm_syntax(key) if "[" in key else key] = child if is_plain else in_arm_syntax(child)
        return copy
    if type(value) is list:
        return list(map(in_arm_syntax, value))
    return f"[{value.call}]" if type(value) is ParameterUse else value


class Place(NamedTuple):
    """A value in a resource, and how the definition got there."""

    owner: str
    steps: tuple[str, ...]
    """The parts of its parameter's name."""
    path: PropertyPath
    rule_path: PropertyPath
    is_linked_service: bool

    def child(self, key: str, rule_key: str) -> "Place":
        return self._replace(steps=(*self.steps, key), path=(*self.path, key), rule_path=(*self.rule_path, rule_key))

    def item(self, index: int, step: str) -> "Place":
        """In the name, an item takes the place of its list's key."""
        return self._replace(steps=(*self.steps[:-1], step), path=(*self.path, index), rule_path=(*self.rule_path, 0))

    def name(self, given: str | None = None) -> str:
        if given is None:
            steps = self.steps
        elif given.startswith("-"):
            steps = (given[1:],)
        else:
            steps = (*self.steps[:-1], given) if given else self.steps[:-1]
        return "_".join((self.owner, *steps))


class Declared(NamedTuple):
    name: str
    declaration: dict[str, Json]
    path: PropertyPath
    """Where its value stands in the resource."""


class Collision(NamedTuple):
    """A place whose parameter's name was already taken."""

    wanted: str
    given: str
    path: PropertyPath


class Parameterizer:
    def __init__(self, custom: GitFile | None) -> None:
        self._custom = custom
        self._definition = custom.content if custom else DEFAULT_DEFINITION
        self._by_name: dict[str, Declared] = {}
        self._numbered: dict[str, dict[str, Declared]] = {}
        self._new: list[Declared] = []
        self.collisions: list[Collision] = []
        """Those of the last resource."""

    def apply(self, arm_type: str, owner: str, resource: dict[str, Json]) -> list[Declared]:
        """Changes a resource in place, from above its `properties`. Returns the parameters that are new."""
        self._new, self.collisions = [], []
        rules, place = self._definition.get(arm_type), Place(owner, (), (), (arm_type,), arm_type == _LINKED_SERVICES)
        if arm_type in _BY_CONNECTOR and isinstance(rules, dict):
            connector = str(dig(resource, "properties", "type"))
            if key := next((key for key in (connector, "*") if key in rules), None):
                rules, place = rules[key], place._replace(rule_path=(arm_type, key))
        if isinstance(rules, dict):
            self._refuse_fixed_keys(rules, place)
            self._visit(resource, rules, place)
        if place.is_linked_service:
            self._take_remaining_secrets(dig(resource, "properties", SETTINGS), place)
        return self._new

    def _refuse_fixed_keys(self, rules: dict[str, Json], place: Place) -> None:
        for key in _FIXED_KEYS:
            rule_key = key if key in rules else "*"
            rule = rules.get(rule_key)
            rule = rule[0] if key == "dependsOn" and isinstance(rule, list) and rule else rule
            if isinstance(rule, str) and rule.startswith(_ACTIONS):
                message = f"The definition makes a parameter of a resource's '{key}', which breaks the template."
                hint = "Remove that entry. To give a resource another name in one environment, use the variable group."
                raise self._refused(message, hint, place.child(key, rule_key))

    def _refused(self, message: str, hint: str, place: Place) -> Refused:
        where = Location(file.file, file.lines.line_at(place.rule_path)) if (file := self._custom) else None
        return Refused(Problem("bad-definition", message, hint, where))

    def _visit(self, value: Json, rule: Json, place: Place) -> Json:
        """Returns what stands in the value's place. Objects and lists are changed in place."""
        if isinstance(rule, str):
            return self._act(value, rule, place) if value is not None and rule.startswith(_ACTIONS) else value
        if place.is_linked_service and place.path[:-1] == ("properties", SETTINGS) and is_secure_string(value):
            # It gets a parameter whatever the definition says. One for a part of it would never be used.
            return value
        if isinstance(rule, dict) and isinstance(value, dict):
            for key, child in value.items():
                if (rule_key := key if key in rule else "*") in rule:
                    value[key] = self._visit(child, rule[rule_key], place.child(key, rule_key))
        elif isinstance(rule, list) and rule and isinstance(value, list):
            naming = rule[1].split(".") if len(rule) > 1 and isinstance(rule[1], str) else None
            for index, item in enumerate(value):
                step = dig(item, *naming) if naming else None
                step = str(step if isinstance(step, str | int) else index)
                value[index] = self._visit(item, rule[0], place.item(index, step))
        return value

    def _act(self, value: Json, rule: str, place: Place) -> Json:
        parts = rule.split(":")
        name, stated = place.name(parts[1] if len(parts) > 1 else None), parts[2].strip() if len(parts) > 2 else ""
        if rule[0] == "|" and dig(value, "type") == "AzureKeyVaultSecret":
            if value.get("secretName") is not None:
                inner = place.child("secretName", "")
                value["secretName"] = self._replace(value["secretName"], inner.name(), "string", True, inner)
            return value
        if stated and stated.lower() not in map(str.lower, _TYPES):
            message = f"The definition asks for the type '{stated}', which ARM does not have."
            raise self._refused(message, f"Use one of {', '.join(_TYPES)}.", place)
        if rule[0] == "|":
            is_plain = place.is_linked_service and place.path == _CONNECTION_STRING and isinstance(value, str)
            return self._declare(name, stated or _SECURE, value, is_plain, place)
        return value if is_secure_string(value) else self._replace(value, name, stated, rule[0] == "=", place)

    def _replace(self, value: Json, name: str, stated: str, keeps_default: bool, place: Place) -> Json:
        if dig(value, "type") == "Expression" and value.get("value") is not None:
            value["value"] = self._replace(value["value"], name, stated, keeps_default, place)
            return value
        # ARM has no type for a fraction.
        arm_type = stated or _TYPE_OF_VALUE.get(type(value))
        if keeps_default and stated and not stated.lower().startswith("secure"):
            # ARM rejects a default of another type than the stated one, such as an expression's text for an int.
            own = _TYPE_OF_VALUE.get(type(value))
            arm_type = stated if stated.lower() == own else own
        return self._declare(name, arm_type, value, keeps_default, place) if arm_type else value

    def _take_remaining_secrets(self, settings: Json, place: Place) -> None:
        for key, value in settings.items() if isinstance(settings, dict) else ():
            is_plain = key == CONNECTION_STRING and isinstance(value, str)
            if is_plain or is_secure_string(value):
                inner = place._replace(path=("properties", SETTINGS, key))
                use = self._declare(f"{place.owner}_{key}", _SECURE, value, is_plain, inner)
                settings[key] = {"type": "SecureString", "value": use}

    def _declare(self, name: str, arm_type: str, value: Json, keeps_default: bool, place: Place) -> ParameterUse:
        """Declares a parameter. Two places with one name share it, unless that would change the value of one."""
        declaration = {"type": arm_type} | ({"defaultValue": in_arm_syntax(value)} if keeps_default else {})
        variants, identity = self._numbered.setdefault(name.lower(), {}), canonical([declaration, in_arm_syntax(value)])
        is_taken = name.lower() in self._by_name
        if identity not in variants:
            free, number = name, len(variants) + 1
            while free.lower() in self._by_name:
                free, number = f"{name}_{max(number, 2)}", max(number, 2) + 1
            variants[identity] = self._by_name[free.lower()] = Declared(free, declaration, place.path)
            self._new.append(variants[identity])
        if is_taken:
            self.collisions.append(Collision(name, variants[identity].name, place.path))
        return ParameterUse(variants[identity].name)
