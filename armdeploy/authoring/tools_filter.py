"""Turns the rules of an azure.datafactory.tools filter into `ignore` patterns."""

from collections.abc import Iterable, Sequence
from glob import escape

from armdeploy.adf.kinds import CDCS, GLOBAL_PARAMETERS, KINDS
from armdeploy.adf.resources import Resource
from armdeploy.authoring.entries import Entry, item
from armdeploy.authoring.tools_files import Rule, ToolsFile
from armdeploy.config.rules import any_matches, matches
from armdeploy.core.problems import some_of

TOOLS_TYPES = {
    "factory" if kind.type == GLOBAL_PARAMETERS else kind.git_folder.rpartition("/")[2].lower(): kind.type
    for kind in KINDS.values()
    if kind.type != CDCS
}
"""The resource type for each of that tool's type names, in lower case."""


def import_filter(file: ToolsFile[Rule], resources: Sequence[Resource], factory: str) -> list[Entry]:
    """Returns the entries for `ignore`. What cannot be carried over is added to the file's own list."""
    entries, includes, excludes = [], list[Rule](), list[Rule]()
    for rule in file.items:
        if _types(rule):
            (includes if rule.includes else excludes).append(rule)
        else:
            file.skip(rule.location, "This rule's type is unknown.", f"The types are {', '.join(TOOLS_TYPES)}.")
    file.items = [*includes, *excludes]
    for rule in excludes:
        entries += [Entry(item(each), "The filter excludes these.") for each in _patterns(rule, resources, factory)]
    if includes:
        included = {each.key: each for rule in includes for each in _selected(rule, resources, factory)}
        open_types = {resource_type for rule in includes for resource_type in _types(rule)}
        others = [escape(each.label) for each in resources if each.type in open_types and each.key not in included]
        closed = [f"{each}/*" for each in KINDS if each not in open_types]
        entries += [Entry(item(each), "The filter does not include these.") for each in (*closed, *others)]
        if others:
            file.notes.append("`ignore` names what the filter's includes leave out today. Add later resources to it.")
        for rule in excludes:
            if both := [each.label for each in _selected(rule, resources, factory) if each.key in included]:
                file.notes.append(
                    f"{rule.location} excludes {some_of(both)}. That tool deploys what is also included. "
                    "Here the exclude wins."
                )
    return list(dict.fromkeys(entries))


def _types(rule: Rule) -> list[str]:
    return [resource_type for name, resource_type in TOOLS_TYPES.items() if matches(rule.type, name)]


def _selected(rule: Rule, resources: Iterable[Resource], factory: str) -> list[Resource]:
    """Returns what a rule matches in that tool, where a folder does not take in its subfolders."""
    types = _types(rule)
    return [
        each
        for each in resources
        if each.type in types
        and matches(rule.name, factory if each.type == GLOBAL_PARAMETERS else each.name)
        and (rule.folder is None or matches(rule.folder, each.folder or ""))
    ]


def _patterns(rule: Rule, resources: Sequence[Resource], factory: str) -> list[str]:
    """Keeps a rule as a pattern, so that it also protects what only the target has."""
    folder = f"@{rule.folder}" if rule.folder and rule.folder != "*" else ""
    types = [each for each in _types(rule) if each != GLOBAL_PARAMETERS]
    patterns = [f"{each}/{rule.name}{folder}" for each in (["*"] if rule.type == "*" and folder else types)]
    if GLOBAL_PARAMETERS in _types(rule) and not folder and matches(rule.name, factory):
        patterns.append(f"{GLOBAL_PARAMETERS}/*")
    if rule.folder is None:
        return patterns
    selected = _selected(rule, resources, factory)
    is_same = sum(any_matches(patterns, each) for each in resources) == len(selected)
    return patterns if is_same else [escape(each.label) for each in selected]
