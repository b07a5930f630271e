"""Applies a group's patches and global parameters to the evaluated resources."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from armdeploy.adf.kinds import GLOBAL_PARAMETERS
from armdeploy.adf.resources import Key, Resource, parse_label
from armdeploy.config.group import Group
from armdeploy.config.rules import any_matches, is_glob
from armdeploy.config.schema import Patch
from armdeploy.config.values import WrongType, is_vault_reference, resolve, resolve_like, type_of
from armdeploy.config.variables import Variables
from armdeploy.core.jsonvalues import ABSENT, Json, dig, lower_keys
from armdeploy.core.paths import PropertyPath, format_path, parse_path, value_at, walk, with_value
from armdeploy.core.problems import Problem, some_of
from armdeploy.core.similarity import closest, did_you_mean
from armdeploy.core.yamltext import Text, typed
from armdeploy.desired.patch_paths import find_places, lacking_parents, parent_keys, spelling
from armdeploy.desired.renaming import new_label
from armdeploy.secrets.classifier import is_secret_name
from armdeploy.secrets.masking import Redactor
from armdeploy.secrets.values import Secret, is_secure_string, secrets_in

_TYPES = ("string", "int", "float", "bool", "array", "object")


@dataclass(frozen=True)
class Applied:
    patch: Patch
    key: Key
    path: PropertyPath
    old: Json


@dataclass
class Patched:
    resources: dict[Key, Resource]
    applied: list[Applied] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    stale: dict[int, str | None] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def apply_patches(resources: dict[Key, Resource], group: Group) -> Patched:
    result, variables = Patched(dict(resources)), group.variables
    by_lower_label = {str(key).lower(): key for key in resources}
    for position, patch in enumerate(group.patches):
        pattern = variables.expand_public(patch.resource)
        exact = by_lower_label.get(pattern.lower())
        wide = not exact and (is_glob(pattern) or "@" in pattern)
        keys = [key for key, each in resources.items() if any_matches([pattern], each)] if wide else [exact]
        candidates = [result.resources[key] for key in keys if key]
        try:
            steps = parse_path(variables.expand_public(patch.path))
            if not _apply(patch, steps, candidates, result, variables):
                renamed = new_label(pattern, group.renames)
                problem, result.stale[position] = _stale(
                    patch, pattern, steps, candidates, result.resources.values(), renamed
                )
                result.problems.append(problem)
            elif patch.add:
                result.notes += _skipped(patch, steps, [each for each in candidates if not group.rules.ignores(each)])
        except WrongType as error:
            message = f"The patch of {patch.path} has a value of the wrong type."
            result.problems.append(Problem("wrong-type", message, f"It takes {error}.", patch.path.location))
        except ValueError as error:
            hint = "Write it as activities[Call API].typeProperties.url, with double quotes around an odd name."
            message = f"'{patch.path}' is not a path: {error}."
            result.problems.append(Problem("bad-group", message, hint, patch.path.location))
    return result


def _apply(
    patch: Patch, steps: PropertyPath, candidates: list[Resource], result: Patched, variables: Variables
) -> bool:
    """Applies one patch. Returns False if it matches nothing."""
    found = find_places(candidates, steps, may_add=patch.add)
    variables = variables.leaving_now() if patch.once else variables
    # From the end, so that removing an item moves none that is still to be patched.
    for candidate, place in reversed(found) if patch.remove else found:
        resource, path = result.resources[candidate.key], place
        old = value_at(resource.properties, path)
        is_one_value = isinstance(patch.value, str) or is_vault_reference(patch.value)
        if is_secure_string(old) and is_one_value:
            path, old = (*path, "value"), old["value"]
        holder = value_at(resource.properties, path[:-1])
        secure = is_one_value and (isinstance(old, Secret) or is_secure_string(holder) or is_secret_name(path[-1]))
        like = "" if secure else old
        new = ABSENT if patch.remove else resolve_like(patch.value, like, variables, secure)
        # An expression, a secret or a reference is an object that text may well replace.
        is_structure = isinstance(old, list) or (isinstance(old, dict) and "type" not in old)
        if is_structure and isinstance(new, str) and not new.startswith("@"):
            raise WrongType("a list" if isinstance(old, list) else "a mapping")
        if patch.once and any(
            not each.missing or secure or variables.is_secret(each.label) for each in secrets_in(new)
        ):
            message = f"The patch of {patch.path} sets a secret, and Azure never gives one back, so it cannot stay."
            result.problems.append(Problem("bad-group", message, "Remove `once`.", patch.path.location))
        properties = with_value(resource.properties, path, new)
        result.resources[resource.key] = resource.with_properties(properties)
        result.applied.append(Applied(patch, resource.key, path, old))
    return bool(found)


def _skipped(patch: Patch, steps: PropertyPath, candidates: list[Resource]) -> list[str]:
    """Names what a patch with `add` leaves out. That is no refusal: a Wait, for one, has no `policy` to add to."""
    parent = format_path(parent_keys(steps))
    lacking = lacking_parents(candidates, steps) if parent else []
    places = [f"{each.label} at {format_path(path)}" if path else each.label for each, path in lacking]
    note = (
        f"{patch.path.location}: the patch of {patch.path} skips {some_of(places)}, for lack of `{parent}`. "
        f"`add` makes only the last key. Where the value is wanted, add `{parent}` with a patch before this one."
    )
    return [note] if places else []


def _stale(
    patch: Patch,
    pattern: str,
    steps: PropertyPath,
    candidates: list[Resource],
    everything: Iterable[Resource],
    renamed: str | None,
) -> tuple[Problem, str | None]:
    """Returns the problem for a stale patch, and the likely new name of its resource or path."""
    if not candidates:
        resource_type = parse_label(pattern).type.lower()
        same_type = [each for each in everything if each.type.lower() == resource_type]
        name = closest(pattern.partition("/")[2], [each.name for each in same_type])
        likely = renamed or (f"{pattern.partition('/')[0]}/{name}" if name else None)
        hint = f"It is probably '{likely}' now: rename it." if likely else "Remove it."
        message = f"The template has no resource '{pattern}' to patch."
        if renamed:
            message, hint = f"'{pattern}' has another name here, by `rename`.", f"Write '{renamed}' in the patch."
        with_the_path = (each.label for each, _ in find_places(same_type, steps))
        problem = Problem("stale-override", message, hint, patch.resource.location, (pattern,))
        return problem, likely or next(with_the_path, None)
    paths = [path for each in candidates[:5] for path, _ in walk(each.properties) if path]
    alike = [format_path(path) for path in paths if spelling(path[-1]) == spelling(steps[-1])]
    suggestion = did_you_mean(patch.path, alike[:2000] or map(format_path, paths[:2000]))
    hint = f"{suggestion}{_way_to_add(steps, candidates)}"
    message = f"{pattern} has no property {patch.path}."
    problem = Problem("stale-override", message, hint, patch.path.location, (pattern, str(patch.path)))
    return problem, closest(patch.path, alike[:2000]) or next(iter(alike), None)


def _way_to_add(steps: PropertyPath, candidates: list[Resource]) -> str:
    """Says how to make a path that matches nothing. `add` makes only its last key."""
    ends = range(len(steps) - 1, 0, -1)
    found = next((end for end in ends if find_places(candidates, steps[:end])), 0)
    if found == 0 and steps[0] == "properties" and len(steps) > 1:
        return _way_to_add(steps[1:], candidates)
    missing = format_path(steps[: found + 1])
    if not find_places(candidates, steps[: found + 1], may_add=True):
        return f"Nothing matches {missing}. Fix or remove the patch."
    if found == len(steps) - 1:
        return "Fix or remove the patch; to add a property, give it `add: true`."
    return f"{missing} is missing too, and `add` makes only the last key. Fix the path, or add {missing} as a whole."


def merge_globals(
    base: dict[str, Json], overrides: Mapping[Text, Json], variables: Variables, *, may_add: bool
) -> tuple[dict[str, Json], dict[str, Text], list[Problem]]:
    """Sets the group's global parameters. Returns the result, the override behind each, and the problems."""
    merged, applied, problems = dict(base), {}, []
    spellings = {name.lower(): name for name in base}
    for name, value in overrides.items():
        key = spellings.get(name.lower(), str(name))
        if key not in base and not may_add:
            message = f"The template has no global parameter '{name}'."
            hint = f"{did_you_mean(name, base)}Rename or remove it, or add it in dev and publish."
            problems.append(Problem("stale-override", message, hint, name.location, (str(name),)))
            continue
        if value is None:
            message, hint = f"The global parameter '{name}' has no value.", 'Give it one; "" is empty text.'
            problems.append(Problem("unset-parameter", message, hint, name.location, (f"{GLOBAL_PARAMETERS}/{name}",)))
            continue
        try:
            merged[key], applied[key] = _entry(name, value, base.get(key), variables), name
        except WrongType as error:
            message = f"The global parameter '{name}' has a value of the wrong type."
            problems.append(Problem("wrong-type", message, f"It takes {error}.", name.location))
    return merged, applied, problems


def _entry(name: str, value: Json, old: Json, variables: Variables) -> dict[str, Json]:
    declared = dig(old, "type")
    fields = lower_keys(value)
    if fields.keys() == {"type", "value"} and str(fields["type"]).lower() in _TYPES:
        declared, value = str(fields["type"]), fields["value"]
    if value is None:
        raise WrongType('a value; "" is empty text')
    if str(declared).lower() not in _TYPES:
        declared = "string" if is_vault_reference(value) else type_of(typed(value)) or "string"
    secure = isinstance(dig(old, "value"), Secret) or (is_secret_name(name) and isinstance(value, Text))
    return {
        "type": declared,
        "value": resolve(value, declared.lower(), variables, like=dig(old, "value"), secure=secure),
    }


def secret_parameter(group: Group, redactor: Redactor, name: str) -> Secret | None:
    """Returns the group's value for a template parameter, as a secret. It needs no template."""
    values = [each.value for each in (*group.overrides, *group.assignments) if each.name.lower() == name.lower()]
    return _last_as_secret(values, name, group, redactor)


def patched_secret(group: Group, redactor: Redactor, resource: Resource, path: PropertyPath) -> Secret | None:
    """Returns the secret that the group sets by a patch or as a global parameter. It needs no template."""
    paths = (path, path[:-1]) if path[-1] == "value" else (path,)
    given = group.global_parameters.items() if resource.type == GLOBAL_PARAMETERS else ()
    values = [value for name, value in given if name.lower() == resource.key.name and isinstance(value, Text)]
    for patch in group.patches:
        # A patch that cannot be read supplies nothing.
        with suppress(ValueError):
            steps = parse_path(patch.path)
            places = find_places([resource], steps) if any_matches([patch.resource], resource) else None
            if places is not None and (steps in paths or any(place in paths for _, place in places)):
                values.append(patch.value)
    return _last_as_secret(values, resource.label, group, redactor)


def _last_as_secret(values: list[Json], label: str, group: Group, redactor: Redactor) -> Secret | None:
    with suppress(WrongType):
        if values and values[-1]:
            value = resolve(values[-1], "string", group.variables, secure=True)
            secret = value if isinstance(value, Secret) else Secret(label, value)
            redactor.learn(secret.value)
            return secret
    return None
