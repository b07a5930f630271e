"""The commented lines that ask for a value. Dev's is only a remark, so that removing the # ships nothing."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace

from armdeploy.adf.kinds import GLOBAL_PARAMETERS
from armdeploy.arm.syntax import is_bracketed
from armdeploy.arm.values import member
from armdeploy.authoring.secret_variables import SecretVariables
from armdeploy.authoring.yaml_writing import flow, parameter_value, scalar, with_macros_escaped
from armdeploy.core.jsonvalues import ABSENT, Json, strings_in
from armdeploy.core.paths import format_path
from armdeploy.core.problems import Problem
from armdeploy.desired.model import Environment, PlainValue
from armdeploy.secrets.values import secrets_in
from armdeploy.sources.expansion import expand_as_published
from armdeploy.sources.template import Parameter, Template

_LONGEST = 2000
_LONGEST_IN_MESSAGE = 300


def offer_parameter(parameter: Parameter, template: Template, variables: SecretVariables) -> str:
    """Returns the line for `parameters:`, without indentation."""
    name, published = scalar(parameter.name), template.published_value(parameter.name)
    if parameter.secure:
        return f"# {name}: $({variables.whole(parameter)})   # secure: a variable, or a Key Vault reference"
    if published is ABSENT or published is None:
        return _offer(f"{name}:", f"no value; the type is {parameter.type}")
    cleared = variables.published[parameter.name.lower()]
    remark = "   # dev has a secret written here" if cleared.made else ""
    return _offer(f"{name}:", parameter_value(cleared.value, published) + remark)


def untouched_offer(name: str) -> re.Pattern[str]:
    """Matches the whole line that offers a parameter, unless someone has typed a value into it."""
    rest = r"(?: +# dev: | \$\(\w+\) +# secure: )"
    return re.compile(rf"^[ \t]*# {re.escape(scalar(name))}:{rest}.*\n?", re.IGNORECASE | re.MULTILINE)


def offer_plain_value(value: PlainValue, variables: SecretVariables) -> str:
    """Returns the line for a global parameter or a credential."""
    entry = plain_value_entry(value)[1]
    if variables.holds_secret(value):
        return _offer(entry, "not shown, as it may be a secret")
    return _offer(entry, parameter_value(with_macros_escaped(value.value), value.value))


def plain_value_entry(value: PlainValue) -> tuple[str, str]:
    """Returns the section and the entry that would set it, with the value left out."""
    if value.resource.type == GLOBAL_PARAMETERS:
        return "global_parameters", f"{scalar(str(value.path[0]))}:"
    label = flow(with_macros_escaped(value.resource.label))
    return "patches", f"- {{resource: {label}, path: {format_path(value.path)}, value: }}"


def with_dev_values(problems: Sequence[Problem], environment: Environment) -> list[Problem]:
    """Adds dev's value to each problem about an undecided one, unless it may be a secret."""
    unset = {each for each in problems if each.code == "unset-parameter" and each.subjects}
    if not unset:
        return list(problems)
    template = environment.template
    variables = SecretVariables(template, expand_as_published(template))
    plain = {each.resource.label: each for each in environment.diagnostics.undecided}

    def dev_value(subject: str) -> Json:
        if value := plain.get(subject):
            return ABSENT if variables.holds_secret(value) else value.value
        parameter = template.parameters.get(subject.lower())
        return _public_default(parameter, template, variables) if parameter else ABSENT

    def completed(problem: Problem) -> Problem:
        if (value := dev_value(problem.subjects[0])) is ABSENT or any(secrets_in(value)):
            return problem
        text = json.dumps(value, ensure_ascii=False)
        is_short = len(text) <= _LONGEST_IN_MESSAGE
        return replace(problem, message=f"{problem.message} Dev has {text}.") if is_short else problem

    return [completed(each) if each in unset else each for each in problems]


def _public_default(parameter: Parameter, template: Template, variables: SecretVariables) -> Json:
    value = template.published_value(parameter.name)
    # A default that is worked out may take in a secure parameter.
    if value is ABSENT or any(map(is_bracketed, strings_in(member(parameter.declaration, "defaultValue")))):
        return ABSENT
    return ABSENT if parameter.secure or variables.published[parameter.name.lower()].made else value


def _offer(entry: str, dev: str) -> str:
    # The colon after dev makes the line invalid YAML if this # is removed too.
    return f"# {entry}   # dev: {dev if len(dev) <= _LONGEST else 'too long to show'}"
