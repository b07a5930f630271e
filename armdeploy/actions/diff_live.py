"""For a `diff` with a live factory: reads it, and works out what its variable group gives it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

from armdeploy.actions.context import Context
from armdeploy.actions.diff_environments import with_known_globals
from armdeploy.actions.diff_project import collecting_errors
from armdeploy.adf.normalization import hides_secret
from armdeploy.adf.resources import Resource, Target, join_globals, labels_of
from armdeploy.azure.monitor import Monitor
from armdeploy.config.group import Group, read_target, variables_of
from armdeploy.config.schema import GroupFile, folded
from armdeploy.core.problems import ArmdeployError, Problem, Refused, some_of
from armdeploy.core.threads import parallel_map
from armdeploy.core.yamltext import load_yaml
from armdeploy.desired.build import build_environment
from armdeploy.desired.group_location import with_group_location
from armdeploy.desired.model import Revision
from armdeploy.plan.diff import Diff, Side
from armdeploy.plan.explained import Expectation, set_apart, wrongly_alike
from armdeploy.sources.locate import Source, place_in_repository, read_source
from armdeploy.sources.template import Template, load_template


@dataclass(frozen=True)
class LiveSide:
    environment: str
    target: Target
    group: Group | None
    """None if only its target could be read."""


def open_environment(context: Context, name: str) -> LiveSide:
    """Loads an environment's group. A fault in it stops the diff only if it hides which factory is meant."""
    try:
        group = context.group(name)
    except Refused as refusal:
        # The sandbox needs the whole group, to set its factory up.
        target = None if context.in_sandbox else _target_alone(context, name)
        if target is None:
            raise
        _note(context, f"Nothing is explained, as the variable group of {name} cannot be read.", refusal.problems)
        return LiveSide(context.folder.files[name.lower()].stem, target, None)
    return LiveSide(group.environment, group.target, group)


def _target_alone(context: Context, name: str) -> Target | None:
    with suppress(Refused, ValueError, AttributeError):
        files = {
            path: GroupFile.model_validate(
                {key: value for key, value in content.items() if folded(key) in ("target", "variables", "secrets")}
            )
            for path in context.folder.files_for(name)
            for content in [load_yaml(path) or {}]
        }
        return read_target(files, variables_of(files.values(), context.flags.assignments, context.environ))
    return None


def read_factories(context: Context, lives: Mapping[str, LiveSide], expected: Sequence[Resource]) -> dict[str, Side]:
    """`expected` names monitoring to look for, since Azure does not list it with the factory."""
    clients = {
        name: context.connect(each.group) if each.group else context.connections.signed_in(each.target, context.environ)
        for name, each in lives.items()
    }
    found = parallel_map(clients, lambda name: clients[name].read(context.progress, expected))
    monitoring = [each.label for live, _ in found.values() for each in live.resources.values()]
    sides = {}
    for name, (live, snapshot) in found.items():
        environment, target = lives[name].environment, lives[name].target
        if paused := labels_of(live.resources[key] for key in live.paused):
            context.report.notes.append(f"Paused in {environment}, and compared as running: {some_of(paused, 20)}.")
        where = f"{target.factory} in {target.resource_group}{', sandbox' if context.in_sandbox else ''}"
        resources = join_globals({**live.resources, **clients[name].read_monitoring(monitoring, snapshot.record)})
        sides[name] = Side(Revision(f"{environment} ({where})"), resources, environment, snapshot.record)
    return sides


def note_hidden_secrets(context: Context, old: Side, new: Side) -> None:
    hiding = (
        resource
        for side, other in ((old, new), (new, old))
        for key, resource in side.resources.items()
        if side.environment and key in other.resources
        if hides_secret(resource) or (resource.kind.drops_secrets and side.secret_paths(resource))
    )
    if labels := labels_of(hiding):
        context.report.notes.append(f"Azure hides secrets in {some_of(labels, 20)}. These are not compared.")


def explained_apart(
    context: Context,
    diff: Diff,
    sides: Sequence[Side],
    groups: Sequence[Group | None],
    template: Template | None,
) -> tuple[Diff, Diff]:
    """Returns what the groups explain, and the rest. A side with no group is the source `template`."""

    known = list(filter(None, groups))

    def expectations() -> Iterator[tuple[Expectation, Expectation]]:
        for each in _templates(context, sides, known) if len(known) == len(sides) else filter(None, [template]):
            problems: list[Problem] = []
            pair: list[Expectation] = []
            with collecting_errors(problems):
                pair += map(partial(_expectation, context, each), sides, groups)
            if problems:
                _note(context, f"The variable groups cannot be applied to {each.source.description}.", problems)
            else:
                yield pair[0], pair[1]

    pairs = expectations()
    # Only a source has no group, and what differs from a source is a change already.
    first = list(islice(pairs, 1 if len(known) == len(sides) else 0))
    if alike := [place for pair in first for place in wrongly_alike(*pair)]:
        context.report.notes.append(
            "Both factories are alike where the variable groups say that they should differ: "
            f"{context.redactor(some_of(alike, 20))}. `armdeploy plan` shows which is wrong."
        )
    return set_apart(diff, chain(first, pairs))


def _expectation(context: Context, template: Template, side: Side, group: Group | None) -> Expectation:
    if group is None:
        return Expectation.of_source(side)
    environment = with_known_globals(build_environment(template, group, context.redactor))
    environment = with_group_location(environment, Monitor(context.connect(group).client, group.target).group_location)
    missing = [each for each in environment.diagnostics.problems if each.code == "missing-variable"]
    if missing:
        _note(context, f"Some values of {group.environment} are unknown, and explain nothing.", missing)
    return Expectation.of_factory(side, environment)


def _templates(context: Context, sides: Sequence[Side], groups: Sequence[Group]) -> Iterator[Template]:
    """Yields today's source, and then the commit that each factory was released from."""
    wanted: dict[tuple[str, str | None], Group] = {(group.source, None): group for group in groups}
    for side, group in zip(sides, groups, strict=True):
        if side.record and side.record.last and side.record.last.commit:
            wanted[group.source, side.record.last.commit] = group
    seen = set()
    for (spec, commit), group in wanted.items():
        problems: list[Problem] = []
        template = None
        with collecting_errors(problems):
            if (spec, commit) not in seen:
                template = load_template(_at_commit(group, commit) if commit else _latest(group))
        if template:
            seen.add((spec, template.source.commit))
            yield template
        elif problems:
            what = f"commit {commit[:10]}, which {group.environment} has," if commit else f"the source {spec}"
            _note(context, f"Differences may be left unexplained, as {what} cannot be read.", problems)


def _latest(group: Group) -> Source:
    with suppress(ArmdeployError):
        return read_source(group.source, group.root, fetch=True)
    return read_source(group.source, group.root, fetch=False)


def _at_commit(group: Group, commit: str) -> Source:
    folder, inside = place_in_repository(group.source, group.root)
    return read_source(f"{commit}:{inside}", folder, fetch=False)


def _note(context: Context, text: str, problems: Sequence[Problem]) -> None:
    first = problems[0]
    note = context.redactor(f"{text} {f'{first.location}: ' if first.location else ''}{first.message}")
    if note not in context.report.notes:
        context.report.notes.append(note)
