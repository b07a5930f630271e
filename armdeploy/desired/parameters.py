"""Gives each template parameter its value, and sees that none is left undecided."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from armdeploy.config.group import Group
from armdeploy.config.overrides import (
    FLAG,
    LINKED_MASTER_PARAMETERS,
    SET_FLAG,
    Override,
    may_be_cut_secret,
    parse_override_string,
)
from armdeploy.config.rules import matches
from armdeploy.config.values import WrongType, resolve
from armdeploy.core.jsonvalues import ABSENT, Json, strings_in
from armdeploy.core.problems import Location, Problem
from armdeploy.core.yamltext import Text
from armdeploy.desired.parameter_files import is_escaped, repeats_dev, unescaped
from armdeploy.desired.replacements import replaced_parameters
from armdeploy.secrets.looks import looks_random
from armdeploy.secrets.masking import Redactor
from armdeploy.secrets.values import Secret, derive, secrets_in
from armdeploy.sources.template import Parameter, Template, likely_new_name

# Finding a likely name compares with every parameter, so a wholly wrong file gets suggestions for its first lines.
_MOST_SUGGESTIONS = 50


@dataclass
class Binding:
    """The overrides matched to the template's parameters, all by lower-case name."""

    overrides: dict[str, Override] = field(default_factory=dict)
    values: dict[str, Json] = field(default_factory=dict)
    faults: dict[str, list[Problem]] = field(default_factory=dict)
    """The problems of unusable values. They count only if a deployed resource needs the value."""
    replaced: dict[str, tuple[Text, ...]] = field(default_factory=dict)
    """The parameters that `replace` sets, each with the entries that changed it."""
    repeated: dict[str, Override] = field(default_factory=dict)
    """The entries of Studio's own parameters file that only repeat dev's value, and so decide nothing."""
    unmatched: list[Override] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def bind_parameters(template: Template, group: Group, redactor: Redactor, unreplaced: Collection[str] = ()) -> Binding:
    binding = Binding()
    from_strings = []
    names = [parameter.name for parameter in template.parameters.values()]
    secure = [name for name, parameter in template.parameters.items() if parameter.secure]
    for text in group.override_strings:
        pairs, problems = parse_override_string(text, names, secure_names=secure)
        from_strings += pairs
        binding.problems += problems
    for override in (*group.overrides, *from_strings, *group.assignments):
        name = override.name.lower()
        if repeats_dev(override, template):
            binding.repeated[name] = override
        elif name in template.parameters:
            binding.overrides[name] = unescaped(override, template)
        elif name not in LINKED_MASTER_PARAMETERS:
            binding.unmatched.append(override)
    for name, (value, words) in replaced_parameters(template, group, {*binding.overrides, *unreplaced}).items():
        binding.values[name], binding.replaced[name] = value, words
        binding.repeated.pop(name, None)
    for name, override in binding.repeated.items() if group.approved else ():
        parameter = template.parameters[name]
        # An approver sees no secure value.
        if name != template.factory_parameter and not parameter.secure and not is_inherited(parameter, template, group):
            binding.overrides.setdefault(name, unescaped(override, template))
    for name, override in binding.overrides.items():
        value, binding.faults[name] = _value(override, template, group)
        binding.values[name] = value
        for secret in secrets_in(value):
            redactor.learn(secret.value)
        binding.notes += _likely_mistakes(override, value)
    if named := binding.overrides.pop(template.factory_parameter, None):
        binding.problems += _other_factory(named, binding.values.pop(template.factory_parameter), group)
    return binding


def is_inherited(parameter: Parameter, template: Template, group: Group) -> bool:
    patterns = (pattern for pattern in group.inherit if "/" not in pattern)
    return is_own_factory(template, group) or any(matches(pattern, parameter.name) for pattern in patterns)


def is_own_factory(template: Template, group: Group) -> bool:
    return (template.published_factory or "").lower() == group.target.factory.lower()


def has_usable_default(parameter: Parameter, template: Template) -> bool:
    return parameter.has_default and not (parameter.secure and _is_blank(template.published_value(parameter.name)))


def undecided(
    used: Collection[str], inherited: Collection[str], binding: Binding, template: Template, group: Group
) -> Iterator[Problem]:
    """Yields the parameters in use that have no value. `inherited` are those that only fill what is inherited."""
    for name, parameter in template.parameters.items():
        if name not in used:
            continue
        usable = has_usable_default(parameter, template)
        if name in binding.overrides:
            yield from binding.faults[name]
        elif name in binding.replaced:
            if violation := parameter.violation(binding.values[name]):
                message = f"The parameter '{parameter.name}' cannot take the value that `replace` gives: {violation}."
                where = binding.replaced[name][0].location
                yield Problem("wrong-type", message, "Set it under `parameters`.", where, (parameter.name,))
        elif not (usable and (name in inherited or is_inherited(parameter, template, group))):
            example = " as $(VARIABLE) or a Key Vault reference" if parameter.secure else ""
            why = "is neither set nor inherited" if usable else "is not set, and has no published value to inherit"
            inherit = ", or list it under `inherit` to keep its dev value" if usable else ""
            repeat = binding.repeated.get(name)
            studio = f" What Studio wrote in {repeat.location} decides nothing." if repeat else ""
            yield Problem(
                "unset-parameter",
                f"The parameter '{parameter.name}' {why}.{studio}",
                f"Set it under `parameters` in {group.location}{example}{inherit}.",
                template.location_of(name),
                (parameter.name,),
            )


def overlooked(binding: Binding, template: Template, group: Group) -> list[str]:
    """Lists the parameters that the group does not name. A stale override can only have become one of these."""
    named = {template.factory_parameter, *binding.overrides, *(name.lower() for name in group.inherit)}
    return [name for name in template.parameters if name not in named]


def stale_overrides(binding: Binding, template: Template, group: Group) -> Iterator[Problem]:
    """Yields overrides of unknown parameters. Call it last, when it is known which --set names are variables."""
    unset = [template.parameters[name].name for name in overlooked(binding, template, group)]
    unnamed = _unnamed_assignments(template, group)
    for count, override in enumerate(binding.unmatched):
        if override.location == SET_FLAG and override.name.lower() in group.variables.used:
            continue
        likely = likely_new_name(override.name, unset) if count < _MOST_SUGGESTIONS else None
        hint = (
            f"It is probably '{likely}' now: rename it."
            if likely
            else "Rename or remove it; see `armdeploy check --fix`."
        )
        if override.location == SET_FLAG or override.location.file == FLAG:
            hint = f"Did you mean '{likely}'?" if likely else "Remove it."
        message = f"The template has no parameter '{override.name}'."
        if override.location in (SET_FLAG, Location(FLAG)) and (override.name in unnamed or _is_cut_value(override)):
            place = f"--set number {unnamed[override.name]}" if override.name in unnamed else override.location
            message = f"A name in {place} is no parameter. It is not shown, as it may be part of a secret."
        yield Problem("stale-override", message, hint, override.location, (str(override.name),))


def _unnamed_assignments(template: Template, group: Group) -> dict[str, int]:
    """Numbers each --set that may be the rest of the secret before it. The task makes one --set of each line."""
    secure = {name for name, parameter in template.parameters.items() if parameter.secure}
    found: dict[str, int] = {}
    may_go_on = False
    for number, each in enumerate(group.assignments, 1):
        if may_go_on and each.name.lower() not in template.parameters.keys() | group.variables.used:
            found[each.name] = number
        else:
            may_go_on = group.variables.is_secret(each.name) or may_be_cut_secret(each.name, each.value, secure)
    return found


def _is_cut_value(override: Override) -> bool:
    """Whether a name looks more like a secret that was given alone, and was cut at its `=`."""
    name = override.name
    whole = f"{name}=" if override.value in ("", "=") else name
    return not re.fullmatch(r"[\w. -]+", name) or ("_" not in name and looks_random(whole))


def _is_blank(value: Json) -> bool:
    return value is ABSENT or value in ("", {}, None)


def _value(override: Override, template: Template, group: Group) -> tuple[Json, list[Problem]]:
    """Resolves an override. An unusable value becomes a missing secret, so that other problems are still found."""
    parameter = template.parameters[override.name.lower()]

    def fault(code: str, what: str, hint: str) -> tuple[Json, list[Problem]]:
        problem = Problem(code, f"The parameter '{parameter.name}' {what}.", hint, override.location, (parameter.name,))
        return Secret(parameter.name), [problem]

    if parameter.secure and _is_blank(override.value):
        return fault("unset-parameter", "is secure and blank", "Give it $(VARIABLE) or a Key Vault reference.")
    if override.value is None:
        return fault("unset-parameter", "has no value", 'Give it one; "" is empty text.')
    try:
        like = template.published_value(parameter.name)
        value = resolve(override.value, parameter.type, group.variables, like=like, secure=parameter.secure)
    except WrongType as error:
        return fault("wrong-type", f"is of type {parameter.type}, and this value is not", f"It takes {error}.")
    if parameter.secure and not isinstance(value, Secret):
        value = _secure_whole(parameter.name, value)
    known = value.value if isinstance(value, Secret) else value
    if parameter.secure and known == "":
        return fault("unset-parameter", "is secure and blank", "Give its variable a value.")
    if known is not None and (violation := parameter.violation(known)):
        return fault("wrong-type", f"cannot take this value: {violation}", "Give it one that the template accepts.")
    return value, []


def _secure_whole(label: str, value: Json) -> Json:
    inner = list(secrets_in(value))
    if any(secret.value is None and not secret.missing for secret in inner):
        return value
    return derive("", [value], lambda arguments: arguments[0]) if inner else Secret(label, value)


def _other_factory(override: Override, value: Json, group: Group) -> list[Problem]:
    if isinstance(value, str) and value.lower() == group.target.factory.lower():
        return []
    message = f"factoryName is set to another factory than target.factory, '{group.target.factory}'."
    return [Problem("other-factory", message, "Remove it; target.factory sets it.", override.location)]


def _likely_mistakes(override: Override, value: Json) -> list[str]:
    """Returns notes on a value that is sent as Microsoft's tools would send it, but is probably a mistake."""
    text = value.value if isinstance(value, Secret) else value
    about = f"{override.location}: the value of '{override.name}'"
    if any(is_escaped(each) and not isinstance(each, Text) for each in strings_in(override.value)):
        return [f"{about} keeps both opening brackets, as a supplied value is literal. Remove one if it is an escape."]
    if not isinstance(text, str):
        return []
    if not isinstance(value, Secret) and re.search(r"\$\([^)]*\Z", text[:1000]):
        return [f"{about} looks like a variable that nothing expands, and is sent as it is. Write $(name)."]
    if override.location.file == FLAG and len(text) > 1 and text[0] == text[-1] == "'":
        return [f"{about} keeps its single quotes, as in the ARM task. Use double quotes to group words."]
    return []
