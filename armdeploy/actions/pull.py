"""`pull`: brings what was changed by hand in a live factory into Git-mode files. It only reads the factory."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from armdeploy.actions.context import Context
from armdeploy.actions.plan import completed
from armdeploy.actions.released import released_bodies, unknown_reason
from armdeploy.adf.graph import pipelines_of, reach, referrers
from armdeploy.adf.kinds import GLOBAL_PARAMETERS, TRIGGERS
from armdeploy.adf.resources import DEFAULT_RUNTIME, Key, Resource, Resources, keyed, parse_label, report_order
from armdeploy.authoring.pulling import CONFLICT, Pulled, Puller
from armdeploy.azure.factory import LiveFactory
from armdeploy.checks.validation.model import Fault, ValidatedFactory
from armdeploy.checks.validation.rules import faults_in, new_faults
from armdeploy.config.group import Group
from armdeploy.config.rules import any_matches, matches
from armdeploy.core.files import display_path
from armdeploy.core.paths import format_path, overlap, value_at
from armdeploy.core.problems import Problem, Refused, collecting_refusals, some_of
from armdeploy.core.similarity import did_you_mean
from armdeploy.desired.build import with_typed_secrets
from armdeploy.desired.model import Environment
from armdeploy.plan.hotfix import Hotfix
from armdeploy.report.document import HeldBackEntry, Report
from armdeploy.report.hotfixes import report_of_pull
from armdeploy.report.status import ACTIONS
from armdeploy.sources.checkout import Checkout
from armdeploy.state.drift import drift_left_in_place, drift_since_release
from armdeploy.state.record import Record, StateSnapshot

_MOST_NOTES = 20


@dataclass(frozen=True)
class PullResult:
    report: Report
    files: list[Path]
    """Those that were written or deleted, or would be in a dry run."""


def pull(context: Context, environment: str, patterns: Sequence[str], out: Path, *, dry_run: bool) -> PullResult:
    """Raises Refused, with nothing written, on a conflict or if no part of any hotfix can go into the files."""
    group = context.group(environment)
    with context.progress.step(f"Read {display_path(out)}"):
        checkout = Checkout.open(out, group.source)
    live, snapshot = context.connect(group).read(context.progress)
    record = _settled_record(snapshot, group)
    drifted = _selected(patterns, live.resources, record, group)
    if not drifted:
        return PullResult(report_of_pull(context.report, ({}, {}), (), is_written=False, has_drift=False), [])
    with context.progress.step("Merge the hotfixes"):
        pulled, after = _Merge(context, group, checkout, live, record).run(drifted)
    edits = {path: data for each in pulled.values() for path, data in each.edits.items()}
    left = [
        HeldBackEntry(resource=label, action=ACTIONS[how], reason=reason)
        for label, how in drifted.items()
        for reason in pulled[parse_label(label)].left
    ]
    if left and not edits and not any(each.is_in_files for each in pulled.values()):
        raise Refused(*(Problem("not-pulled", f"{each.resource} cannot be pulled: {each.reason}.") for each in left))
    if problems := list(checkout.obstacles(edits)):
        raise Refused(*problems)
    paths = [checkout.root / path for path in edits]
    if paths:
        context.report.notes.insert(0, f"Files: {some_of(map(display_path, paths), _MOST_NOTES)}.")
    old, new = ({key: with_typed_secrets(one) for key, one in each.resources.items()} for each in (checkout, after))
    report = report_of_pull(context.report, (old, new), left, is_written=not dry_run, has_drift=True)
    if not dry_run:
        checkout.write(edits)
    return PullResult(report, paths)


def _settled_record(snapshot: StateSnapshot, group: Group) -> Record:
    record, name = snapshot.record, group.environment
    if record is None:
        message = f"{group.target.factory} has no release record, so armdeploy cannot tell what a hotfix changed."
        raise Refused(Problem("no-record", message, f"`armdeploy plan {name}` shows how it differs from the source."))
    if record.pending:
        message = f"A {record.pending.run.action} has begun and not ended, so the factory may be half changed."
        raise Refused(Problem("locked", message, f"Wait for it. If it was killed, run `armdeploy recover {name}`."))
    return record


def _selected(patterns: Sequence[str], live: Resources, record: Record, group: Group) -> dict[str, str]:
    """Says whether each resource to pull was added, changed or deleted. One brings the added ones that it uses."""
    drifted = drift_since_release(live, record, group.rules)
    older = drift_left_in_place(live, record, group.rules)
    if not patterns:
        # A factory may keep global parameters of its own for good, and no pull can take them.
        return drifted | {label: how for label, how in older.items() if parse_label(label).type != GLOBAL_PARAMETERS}
    drifted |= older
    managed = {key: each for key, each in live.items() if not group.rules.ignores(each)}
    deleted = (label.partition("/") for label, how in drifted.items() if how == "deleted")
    gone = keyed(Resource(kind, name, {}) for kind, _, name in deleted)
    known, keys, problems = {**gone, **managed}, set[Key](), []
    for pattern in patterns:
        keys |= (found := {key for key, each in known.items() if _names(pattern, each)})
        if not found and any(_names(pattern, each) for each in live.values()):
            message = f"'{pattern}' matches only what `ignore` leaves out, so no release of it is recorded."
            problems.append(Problem("bad-pattern", message, "Make the change in dev, or take it out of `ignore`."))
        elif not found:
            hint = f"{did_you_mean(pattern, drifted)}`armdeploy status {group.environment}` lists what drifted."
            problems.append(Problem("bad-pattern", f"'{pattern}' matches no resource in the factory.", hint))
    if problems:
        raise Refused(*problems)
    by_key = {parse_label(label): label for label in drifted}
    added = {key for key, label in by_key.items() if drifted[label] == "added"}
    keys = reach(keys & by_key.keys(), lambda key: added.intersection(known[key].references))
    return {by_key[key]: drifted[by_key[key]] for key in sorted(keys, key=report_order)}


def _names(pattern: str, resource: Resource) -> bool:
    return any_matches([pattern], resource) or matches(pattern, resource.name, resource.folder)


class _Merge:
    def __init__(self, context: Context, group: Group, checkout: Checkout, live: LiveFactory, record: Record) -> None:
        self._context, self._group, self._checkout, self._live, self._record = context, group, checkout, live, record
        self._before = self._built(checkout)
        for key, each in live.resources.items():
            for path in record.state_of(key).secret_paths:
                context.redactor.learn(value_at(each.properties, path))
        self._puller = Puller(checkout, self._before, live.resources, record, context.redactor)

    def run(self, drifted: Mapping[str, str]) -> tuple[dict[Key, Pulled], Checkout]:
        """Returns what happens to each resource, and the files as they will be."""
        labels = {parse_label(label): label for label in drifted}
        keys = [key for key in labels if not self._puller.is_new_to_files(key)]
        live, record = self._live.resources, self._record
        released = released_bodies(self._context, self._group, live, record, keys, goal=self._before)
        pulled, problems = dict[Key, Pulled](), list[Problem]()
        for key, label in labels.items():
            with collecting_refusals(problems):
                pulled[key] = self._puller.pull(
                    key, released.get(key), None if key in released else self._unknown(label)
                )
        if problems:
            raise Refused(*problems)
        while edits := {path: data for each in pulled.values() for path, data in each.edits.items()}:
            files = self._checkout.with_edits(edits)
            after = self._built(files)
            judged = dict((*self._with_live_values(pulled, files, after), *self._replaced_by_left(pulled))) or (
                dict(self._lost(pulled, released, after)) | dict(self._broken(pulled, after))
            )
            pulled |= judged
            if all(each.edits for each in judged.values()):
                self._note_new_problems(after)
                return pulled, files
        return pulled, self._checkout

    def _built(self, checkout: Checkout) -> Environment:
        """Builds the environment from the files, which need not be the group's source."""
        built = self._context.build(checkout.template, replace(self._group, source=str(checkout.root)))
        with suppress(Refused):
            # A plan will refuse an undecided global parameter. It does not stand in the way of a merge.
            return completed(built, self._live, self._record)
        return built

    def _unknown(self, label: str) -> Problem | None:
        problem = Problem(
            "unknown-base",
            f"What was released of {label} is not known: {unknown_reason(self._record, parse_label(label))}.",
            "Fetch the released branch with its history, and give the --set values of that release. "
            f"Or pass --allow 'unknown-base:{label}': the file then follows the live factory, "
            "and loses its own later changes.",
            subjects=(label,),
        )
        return None if self._group.rules.allows(problem) else problem

    def _lost(
        self, pulled: Mapping[Key, Pulled], released: Resources, after: Environment
    ) -> Iterator[tuple[Key, Pulled]]:
        """Finds the hotfixes that a release of the new files would not keep, though all was carried over."""
        for key, each in pulled.items():
            if not each.edits or each.left or key not in self._live.resources:
                continue
            wanted = after.desired.resources.get(key)
            hotfix = Hotfix(self._live.resources[key], released.get(key), self._puller.spelling)
            lost, origins = hotfix.lost_in(wanted) if wanted else [()], after.desired.origins.get(key, {})
            causes = {
                path: next((one for at, one in origins.items() if at and overlap(at, path) and not one.replaced), None)
                for path in lost
            }
            if unexplained := [path for path, origin in causes.items() if not (origin and wanted)]:
                where = some_of(format_path(path) or "the top" for path in unexplained)
                yield (
                    key,
                    Pulled(left=(f"a release of the file would differ from it at {where}. Make the change in dev",)),
                )
            elif causes:
                left = (
                    f"at {format_path(at)}, {one.description} gives another value" for at, one in causes.items() if one
                )
                yield key, replace(each, left=tuple(left))

    def _broken(self, pulled: Mapping[Key, Pulled], after: Environment) -> Iterator[tuple[Key, Pulled]]:
        """Takes back an edit that is broken without a part that was left. Any other new fault is a conflict."""
        edited = {key for key, each in pulled.items() if each.edits}
        old, new, live = self._before.desired.resources, after.desired.resources, self._live.resources
        users, users_in_live = referrers(new.values()), referrers(live.values())
        keys = edited.union(*(users[key] for key in edited)) & new.keys()
        faults = new_faults(new_faults(_faults(keys, new), _faults(keys, old)), _faults(keys, live))
        found = [(each.resource.key, f"has the fault {each.code}") for each in faults]
        known = {DEFAULT_RUNTIME, *new, *after.scope.ignored}
        for key in sorted(keys):
            # The factory may hold what the files never had, such as a runtime that is ignored.
            missing = {
                each for each in new[key].references.keys() - known if each in pulled or each in old or each not in live
            }
            missing -= (old[key].references.keys() - old.keys()) if key in old else set()
            found += [
                (key, f"refers to {each.type}/{new[key].references[each]}, which has no file") for each in missing
            ]
        problems = []
        for key, fault in found:
            culprits = {key} & edited or edited.intersection(new[key].references)
            near = {key, *new[key].references, *users_in_live[key]}
            if any(pulled[each].left for each in near & pulled.keys()):
                reason = f"without the part that is left, {new[key].label} {fault}. Make the whole change in dev"
                yield from ((each, Pulled(left=(*pulled[each].left, reason))) for each in culprits)
            else:
                message = f"The hotfix does not fit the later changes in the files: with it, {new[key].label} {fault}."
                hint = "Make the change in dev by hand, or name the other resources to pull."
                problems.append(new[key].problem(CONFLICT, message, hint, new[key].location))
        if problems:
            raise Refused(*dict.fromkeys(problems))

    def _with_live_values(
        self, pulled: Mapping[Key, Pulled], files: Checkout, after: Environment
    ) -> Iterator[tuple[Key, Pulled]]:
        for key, each in pulled.items():
            if (
                each.edits
                and key in self._live.resources
                and (held := self._puller.with_live_values(key, files, after))
            ):
                yield key, held

    def _replaced_by_left(self, pulled: Mapping[Key, Pulled]) -> Iterator[tuple[Key, Pulled]]:
        """Keeps a deleted trigger's file while the trigger that runs its pipeline now stays out of the files."""
        live, old = self._live.resources, self._before.desired.resources
        left = (live[key] for key, each in pulled.items() if key in live and each.left and not each.edits)
        by_pipeline = {key: each for each in left if each.type == TRIGGERS for key in pipelines_of(each)}
        for key in (key for key in pulled.keys() - live.keys() if key.type == TRIGGERS and pulled[key].edits):
            for pipeline in sorted(pipelines_of(old[key]) & by_pipeline.keys())[:1]:
                yield key, Pulled(left=(f"{by_pipeline[pipeline].label} may replace it, and is left too",))

    def _note_new_problems(self, after: Environment) -> None:
        """Says what the variable group now lacks, such as a value for the parameter of a new linked service."""
        earlier = {each.message for each in self._before.diagnostics.problems}
        problems = [
            each for each in self._group.rules.blocking(after.diagnostics.problems) if each.message not in earlier
        ]
        self._context.report.notes += [f"Before the next release: {each.message} {each.hint}" for each in problems]


def _faults(keys: set[Key], resources: Resources) -> list[Fault]:
    return [
        each
        for each in faults_in(keys & resources.keys(), ValidatedFactory(resources, lambda _: False))
        if each.refuses
    ]
