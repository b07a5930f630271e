"""Decides where a group's `replace` applies: published parameters, global parameters, host names and resource ids."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from armdeploy.adf.kinds import GLOBAL_PARAMETERS
from armdeploy.adf.resources import GLOBALS, Key, Resource
from armdeploy.arm.values import member
from armdeploy.config.group import Group
from armdeploy.config.replacing import Replaced
from armdeploy.core.jsonvalues import ABSENT, Json, strings_in
from armdeploy.core.paths import PropertyPath, leaves, overlap, value_at, with_value
from armdeploy.core.problems import Problem
from armdeploy.core.yamltext import Text
from armdeploy.desired.model import Origin
from armdeploy.desired.plain_values import paths_to_decide
from armdeploy.secrets.values import is_secure_string
from armdeploy.sources.expansion import Expansion
from armdeploy.sources.template import Template

_NAMES_AND_PROSE = frozenset(("name", "referenceName", "activity", "description"))


class Rewrite(NamedTuple):
    """One value that `replace` changes."""

    path: PropertyPath
    old: Json
    new: Json
    words: tuple[Text, ...]


def replaced_parameters(template: Template, group: Group, already_set: Collection[str]) -> dict[str, Replaced[Text]]:
    """Returns the new value of each published parameter that `replace` changes, by lower-case name."""
    skipped = {template.factory_parameter, *already_set, *group.inherited_by_name}
    found = {}
    for name, parameter in template.parameters.items() if group.replacer.entries else ():
        default = strings_in(member(parameter.declaration, "defaultValue"))
        # Such a default follows the other parameter's value.
        is_derived = any(text.startswith("[") and "parameters(" in text.lower() for text in default)
        if not (name in skipped or parameter.secure or is_derived):
            found[name] = group.replacer.in_value(template.published_value(name))
    return {name: result for name, result in found.items() if result.words}


def naming_parameters(expansion: Expansion) -> set[str]:
    """Returns the parameters that decide a resource's name, whether it is deployed, or what it refers to."""
    uses = (each for by_path in expansion.uses.values() for each in by_path.items())
    return set(expansion.left_out_by).union(*(names for path, names in uses if path[-1:] in ((), ("referenceName",))))


def rewrites_in(
    resource: Resource, group: Group, uses: Mapping[PropertyPath, Collection[str]], supplied: Mapping[str, Json]
) -> Iterator[Rewrite]:
    """Yields the changes outside parameters. `supplied` has the values that parameters were set or replaced to."""
    replacer = group.replacer
    if not replacer.may_match(resource.text):
        return
    if resource.type == GLOBAL_PARAMETERS:
        yield from _in_global_parameters(resource, group, uses)
        return
    kept = paths_to_decide(resource) if resource.label.lower() in group.inherited_by_name else ()
    for path, text in leaves(resource.properties):
        if not (isinstance(text, str) and replacer.may_match(text)) or path[-1] in _NAMES_AND_PROSE or path in kept:
            continue
        names = [name for length in range(1, len(path) + 1) for name in uses.get(path[:length], ())]
        if not (group.inherited_by_name.isdisjoint(set(names) - supplied.keys())):
            continue
        given = replacer.words_in([supplied.get(name) for name in (*names, *uses.get((), ()))])
        new, words = replacer.in_addresses(text, path, keep=given)
        if words and not is_secure_string(value_at(resource.properties, path[:-1])):
            yield Rewrite(path, text, new, words)


def _in_global_parameters(resource: Resource, group: Group, uses: Collection[PropertyPath]) -> Iterator[Rewrite]:
    skipped = {*group.inherited_by_name, *(f"{GLOBALS.type}/{name}".lower() for name in group.global_parameters)}
    for name, entry in resource.properties.items():
        value = entry.get("value", ABSENT) if isinstance(entry, dict) else ABSENT
        if f"{GLOBALS.type}/{name}".lower() in skipped or not any(map(group.replacer.may_match, strings_in(value))):
            continue
        whole: PropertyPath = (name, "value")
        filled = [path for path in uses if path and overlap(path, whole)]
        parts = [((*whole, *path), leaf) for path, leaf in leaves(value)] if filled else [(whole, value)]
        for path, old in parts:
            new, words = group.replacer.in_value(old)
            if words and not any(overlap(path, each) for each in filled):
                yield Rewrite(path, old, new, words)


def rewritten(resource: Resource, rewrites: Iterable[Rewrite]) -> Resource:
    for each in rewrites:
        resource = resource.with_properties(with_value(resource.properties, each.path, each.new))
    return resource


def outside_rewrites(template: Template, group: Group) -> dict[Key, list[Rewrite]]:
    """Returns the changes to the global parameters that stand outside the template."""
    outside = template.outside_global_parameters.resources if group.replacer.entries else {}
    return {key: found for key, each in outside.items() if (found := list(rewrites_in(each, group, {}, {})))}


def describe(words: Iterable[Text]) -> str:
    return ", ".join(f"replace '{word}' in {word.location}" for word in words)


def origin_of(rewrite: Rewrite) -> Origin:
    return Origin(describe(rewrite.words), set_at=rewrite.words[0].location, replaced=True)


def stale_entry(word: Text, group: Group) -> Problem:
    hint = (
        "It changes whole words in published parameters, global parameters, host names and resource ids, "
        "unless the group sets the value or inherits it by name. Fix or remove it; for other text, use a patch."
    )
    if group.replacer.entries[word] == word:
        hint = "Its new word is the same as the old. Remove it, or give it this environment's word."
    return Problem("stale-override", f"'{word}' under `replace` changes nothing.", hint, word.location, (str(word),))
