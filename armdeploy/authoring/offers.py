"""The commented lines that ask for a value. Dev's is only a remark, so that removing the # ships nothing."""

import re

from armdeploy.adf.kinds import GLOBAL_PARAMETERS
from armdeploy.authoring.secret_variables import SecretVariables
from armdeploy.authoring.yaml_writing import flow, parameter_value, scalar, with_macros_escaped
from armdeploy.core.jsonvalues import ABSENT
from armdeploy.core.paths import format_path
from armdeploy.desired.model import PlainValue
from armdeploy.sources.template import Parameter, Template

_LONGEST = 2000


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


def _offer(entry: str, dev: str) -> str:
    # The colon after dev makes the line invalid YAML if this # is removed too.
    return f"# {entry}   # dev: {dev if len(dev) <= _LONGEST else 'too long to show'}"
