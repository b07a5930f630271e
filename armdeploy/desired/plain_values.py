"""Finds the dev values that no parameter stands for: global parameters, and the identities of credentials."""

from collections.abc import Collection, Iterator

from armdeploy.adf.kinds import CREDENTIALS, GLOBAL_PARAMETERS
from armdeploy.adf.resources import GLOBALS, Resource, split_globals
from armdeploy.config.group import Group
from armdeploy.core.jsonvalues import ABSENT
from armdeploy.core.paths import PropertyPath, format_path, value_at, walk
from armdeploy.core.problems import Location, Problem
from armdeploy.desired.model import PlainValue
from armdeploy.sources.expansion import Expansion

_IDENTITIES = (("typeproperties", "resourceid"), ("typeproperties", "serviceprincipalid"))


def paths_to_decide(resource: Resource) -> list[PropertyPath]:
    """Returns where a global parameter has its value, or a credential its identity."""
    if resource.type == GLOBAL_PARAMETERS:
        return [(name, "value") for name in resource.properties]
    if resource.type == CREDENTIALS:
        return [path for path, _ in walk(resource.properties) if tuple(str(s).lower() for s in path) in _IDENTITIES]
    return []


def plain_values(resource: Resource, expansion: Expansion, set_paths: Collection[PropertyPath]) -> Iterator[PlainValue]:
    """Yields the values of which some part comes from neither a parameter nor `set_paths`."""
    key = resource.arm_key
    if key not in expansion.resources or key in expansion.from_parameters:
        return
    for path in paths_to_decide(resource):
        value = value_at(resource.properties, path)
        ends = (end for end, part in walk(value, path) if not (part and isinstance(part, dict | list)))
        starts = ([end[:length] for length in range(1, len(end) + 1)] for end in ends if value is not ABSENT)
        if any(all(start not in set_paths and start not in expansion.uses[key] for start in each) for each in starts):
            yield PlainValue(resource, path)


def published_plain_values(expansion: Expansion) -> list[PlainValue]:
    resources = split_globals(expansion.resources).values()
    return [value for each in resources for value in plain_values(each, expansion, ())]


def follows_target(value: PlainValue, here: Expansion, elsewhere: Expansion) -> bool:
    """Whether the template works the value out from the target, as with `resourceGroup().name`."""
    key = value.resource.arm_key
    if key not in elsewhere.resources:
        return False
    one, other = (value_at(each.resources[key].properties, value.path) for each in (here, elsewhere))
    return isinstance(one, str) and one != other


def undecided_problem(value: PlainValue, group: Group, where: Location) -> Problem:
    resource = value.resource
    if resource.arm_key == GLOBALS:
        what, how = f"The global parameter '{resource.name}'", "under `global_parameters`"
    else:
        patch = f"{{resource: {resource.label}, path: {format_path(value.path)}, value: ...}}"
        what, how = f"The identity of {resource.label}", f"with the patch {patch}"
    hint = f"Set it {how} in {group.location}, or list {resource.label} under `inherit` to keep its dev value."
    return resource.problem("unset-parameter", f"{what} is neither set nor inherited.", hint, where)
