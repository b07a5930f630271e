"""Carries a team's parameter files and override strings over into one environment's values."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from armdeploy.authoring.secret_variables import SecretVariables
from armdeploy.authoring.yaml_writing import flow, parameter_value, with_macros_escaped
from armdeploy.config.group import is_target_name
from armdeploy.config.overrides import LINKED_MASTER_PARAMETERS, Override
from armdeploy.config.placeholders import placeholder_form
from armdeploy.config.values import WrongType, is_vault_reference, resolve
from armdeploy.config.variables import MACRO, Variables
from armdeploy.core.jsonvalues import Json, strings_in
from armdeploy.core.problems import Location, Problem, Refused, counted
from armdeploy.core.yamltext import Text
from armdeploy.desired.parameter_files import repeats_dev, unescaped
from armdeploy.secrets.classifier import has_secret_ending
from armdeploy.secrets.values import Secret, is_asterisks
from armdeploy.sources.template import Parameter, Template, likely_new_name

# Octopus Deploy's placeholder. It is too like ordinary text to refuse a release for.
_OCTOPUS = re.compile(r"#\{[\w. -]+\}")


@dataclass
class Imported:
    values: dict[str, str] = field(default_factory=dict)
    """Each parameter's value as YAML, by lower-case name."""
    factory: Text | None = None
    secrets: dict[str, Location] = field(default_factory=dict)
    """The variables made for secrets, and where each secret stood."""
    marked: list[str] = field(default_factory=list)
    """The team's own variables that hold a secret, though their names do not say so."""
    variables: list[str] = field(default_factory=list)
    """Every variable of the team's own that the values use."""
    left_behind: list[Problem] = field(default_factory=list)

    def uses(self, variable: str) -> bool:
        return any(each.strip().lower() == variable for each in self.variables)


def import_overrides(
    overrides: Sequence[Override],
    unread: list[Problem],
    template: Template,
    secrets: SecretVariables,
    find_old_dev_values: Callable[[Iterable[Override]], Iterable[tuple[Override, str]]],
) -> Imported:
    """Converts overrides to a group's values. One with a problem in `unread` may be cut short, so it is skipped."""
    result = Imported(left_behind=list(unread))
    broken = {name.lower() for problem in unread for name in problem.subjects}
    last: dict[str, Override] = {}
    repeats: Counter[str] = Counter()
    for each in overrides:
        if repeats_dev(each, template):
            repeats[each.location.file] += 1
        elif each.name.lower() not in broken:
            last[each.name.lower()] = unescaped(each, template)
    for file, count in repeats.items():
        message = f"This file names the dev factory, and holds {counted(count, 'value')} that Studio wrote."
        result.left_behind.append(Problem("not-imported", message, "Set or inherit each of them.", Location(file)))
    for each, reason in find_old_dev_values([each for name, each in last.items() if name in template.parameters]):
        del last[each.name.lower()]
        message = f"'{each.name}' {reason}, in a file that names the dev factory."
        result.left_behind.append(Problem("not-imported", message, "Set or inherit it.", each.location))
    carried = []
    unset = [parameter.name for name, parameter in template.parameters.items() if name not in last]
    for name, override in last.items():
        if fault := _fault(override, template, unset):
            message = f"'{override.name}' {fault[0]}."
            result.left_behind.append(Problem("not-imported", message, fault[1], override.location))
        elif name == template.factory_parameter:
            result.factory = Text(with_macros_escaped(override.value), override.location)
            result.variables += _variables_in(result.factory)
        else:
            carried.append(override)
    _carry(carried, template, secrets, result)
    return result


def _carry(overrides: list[Override], template: Template, secrets: SecretVariables, result: Imported) -> None:
    values = {each.name.lower(): with_macros_escaped(each.value) for each in overrides}
    clean = secrets.clear({name: value for name, value in values.items() if not is_vault_reference(value)})
    for override in overrides:
        name = override.name.lower()
        if (cleared := clean.get(name)) is None:
            result.values[name] = flow(values[name])
            continue
        result.values[name] = parameter_value(cleared.value, template.published_value(name))
        result.secrets.update(dict.fromkeys(cleared.made, override.location))
        result.marked += [each for each in cleared.kept if not has_secret_ending(each)]
        result.variables += [each for each in _variables_in(cleared.value) if each not in cleared.made]


def _variables_in(value: Json) -> Iterator[str]:
    return (name for text in strings_in(value) for name in MACRO.findall(text) if name)


def _fault(override: Override, template: Template, unset: list[str]) -> tuple[str, str] | None:
    """Says why an override cannot be imported, with a hint. Returns None if it can."""
    name, value = override.name.lower(), override.value
    if name in LINKED_MASTER_PARAMETERS and name not in template.parameters:
        return "serves linked templates", "armdeploy needs no storage account, so leave it out."
    if placeholder_form(value) or any(map(_OCTOPUS.search, strings_in(value))):
        return "holds a placeholder that another tool filled in", "Set it in the group, with $(name) in its place."
    if name == template.factory_parameter:
        if not isinstance(value, str) or not is_target_name(value):
            return "is not a factory's name", "Fill in target.factory."
        is_dev = value.lower() == (template.published_factory or "").lower()
        return ("names the dev factory", "If it is the target, say so in target.factory.") if is_dev else None
    if name not in template.parameters:
        likely = likely_new_name(override.name, unset)
        hint = f"It is probably '{likely}' now: set that." if likely else "Leave it out."
        return "is not a parameter of the template", hint
    return _value_fault(template.parameters[name], value)


def _value_fault(parameter: Parameter, value: Json) -> tuple[str, str] | None:
    if parameter.secure and (value in ("", {}) or is_asterisks(value)):
        return "is secure and blank", "Give it $(VARIABLE) or a Key Vault reference."
    try:
        # No variable is defined here, so a value that uses one becomes a missing secret and passes.
        known = resolve(value, parameter.type, Variables({}, (), {}))
    except (WrongType, Refused) as error:
        return f"is of type {parameter.type}, and this value is not", f"It takes {error}."
    violation = None if isinstance(known, Secret) else parameter.violation(known)
    return (violation, "Give it a value that the template accepts.") if violation else None
