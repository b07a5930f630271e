"""`diff`: what changes from one source or live factory to another. It only reads."""

import posixpath
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from armdeploy.actions.context import Context
from armdeploy.adf.endpoints import without_filled_fqdns
from armdeploy.adf.resources import GLOBALS, Target, join_globals
from armdeploy.config.group import COMMON, Group, GroupFolder, from_here, portable
from armdeploy.core.problems import Refused
from armdeploy.core.threads import parallel_map
from armdeploy.desired.build import _with_secrets
from armdeploy.desired.model import Revision
from armdeploy.plan.diff import Side, make_diff
from armdeploy.report.document import Report
from armdeploy.sources.expansion import expand
from armdeploy.sources.git import Git, resolve
from armdeploy.sources.locate import FETCH_DEADLINE, read_source
from armdeploy.sources.template import Template, load_template


def diff(context: Context, old: str, new: str) -> Report:
    """Each of the two is an environment, if a variable group has that name, or else a source."""
    environments = context.folder.files.keys() - {COMMON} if context.groups.is_dir() else set()
    groups = {name: context.group(name) for name in (old, new) if name.lower() in environments}
    sides = _read_sources(context, old, new, groups) | _read_factories(context, groups)
    for value in (value for side in sides.values() for value in side.secret_values()):
        context.redactor.learn(value)
    if len(groups) == 1 < len(sides):
        context.report.notes.append(
            "The source has its published values, not those of the variable group. `armdeploy plan` uses those."
        )
    return context.report.compared(make_diff(sides[old], sides[new]), sides[old], sides[new])


def _read_factories(context: Context, groups: dict[str, Group]) -> dict[str, Side]:
    clients = {name: context.connect(group) for name, group in groups.items()}

    def read(name: str) -> Side:
        live, snapshot = clients[name].read(context.progress)
        environment, target = groups[name].environment, groups[name].target
        where = f"{target.factory} in {target.resource_group}{', sandbox' if context.in_sandbox else ''}"
        return Side(Revision(f"{environment} ({where})"), join_globals(live.resources), environment, snapshot.record)

    return parallel_map(clients, read)


def _read_sources(context: Context, old: str, new: str, groups: dict[str, Group]) -> dict[str, Side]:
    root = GroupFolder(context.groups, {}).root
    templates: dict[str, Template] = {}
    sides: dict[str, Side] = {}
    for spec in dict.fromkeys(each for each in (new, old) if each not in groups):
        try:
            # Two sources need no network. Beside a live factory, a branch is fetched as for a plan.
            templates[spec] = load_template(read_source(from_here(spec) or spec, root, fetch=bool(groups)))
        except Refused as refusal:
            revision = _before_the_factory(spec, refusal, root, templates[new]) if new in templates else None
            if revision is None:
                raise
            sides[spec] = Side(revision, {}, exists=False)
    target = _common_target(list(groups.values()), list(templates.values()))
    return sides | {spec: _as_published(template, target) for spec, template in templates.items()}


def _common_target(groups: Sequence[Group], templates: Sequence[Template]) -> Target:
    """Returns one target for both sides, so that a value which is made from the factory's name is no change."""
    if groups:
        return groups[0].target
    return Target("subscription", "group", templates[0].published_factory or "factory")


def _as_published(template: Template, target: Target) -> Side:
    expansion, source = expand(template, {}, target), template.source
    resources, problems = dict(expansion.resources), expansion.problems
    if GLOBALS not in resources:
        resources |= template.outside_global_parameters.resources
        problems = [*problems, *template.outside_global_parameters.problems]
    if problems:
        raise Refused(*problems)
    final = {
        key: _with_secrets(without_filled_fqdns(each.without_service_fields()))
        for key, each in join_globals(resources).items()
    }
    return Side(Revision(source.description, source.commit, source.commit_time), final)


def _before_the_factory(spec: str, refusal: Refused, root: Path, new: Template) -> Revision | None:
    """Describes the old side if it is there and has no factory yet. Returns None if its name may be a mistake."""
    if refusal.problems[0].code == "no-template":
        return Revision(spec)
    ref, _, inside = spec.partition(":")
    folder = posixpath.normpath(portable(inside).strip("/"))
    is_new_folder = f"/{folder}/" in f"/{portable(new.source.file).replace(':', '/')}/"
    if refusal.problems[0].code == "missing-source" and inside and is_new_folder:
        with suppress(Refused):
            found = resolve(Git(root, FETCH_DEADLINE), ref, fetch=False)
            return Revision(f"{found.description}:{folder}")
    return None
