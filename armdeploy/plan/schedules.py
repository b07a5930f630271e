"""Finds the schedules that begin and end, and which new schedule takes the place of which old one."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from difflib import SequenceMatcher
from functools import cached_property
from itertools import product
from typing import Literal, NamedTuple, TypeAlias

from armdeploy.adf.activities import without_inactive
from armdeploy.adf.graph import pipelines_of, reach
from armdeploy.adf.kinds import PIPELINES, TRIGGERS
from armdeploy.adf.resources import Key, Resource, Resources, key_of, parse_label, references_in, report_order
from armdeploy.adf.schedules import pipeline_calls
from armdeploy.core.jsonvalues import canonical
from armdeploy.core.similarity import Candidate, likely_renames
from armdeploy.plan.model import Plan, Schedule, Succession
from armdeploy.state.fingerprint_v2 import loose_fingerprint, loosened
from armdeploy.state.spelling import as_sent

# Lower than for a report: a rename often comes with edits, and a missed one ends a schedule.
_LIKENESS = 0.5
_REMARKS = ("folder", "description", "annotations")
# Past this many pairs of equal schedules, names are paired in order and not by likeness.
_MOST_PAIRS = 2_500

_Likeness: TypeAlias = Callable[[Schedule], Hashable]


class ScheduleChange(NamedTuple):
    action: Literal["begin", "end", "change"]
    """`change`: the trigger passes other arguments to the same pipeline."""
    schedule: Schedule


def schedules_before(plan: Plan, key: Key) -> list[Schedule]:
    live = plan.live.resources.get(key)
    return _schedules_of(plan, as_sent(live, plan.state_of(key).spelling)) if live else []


def schedules_after(plan: Plan, key: Key) -> list[Schedule]:
    return _schedules_of(plan, plan.afterwards[key])


def schedule_changes(plan: Plan) -> Iterator[ScheduleChange]:
    touched = {*plan.trigger_changes, *(change.key for change in plan.of("update", "delete"))}
    for key in sorted((key for key in touched if key.type == TRIGGERS), key=report_order):
        before = schedules_before(plan, key) if plan.runs_before(key) else []
        after = schedules_after(plan, key) if plan.runs_afterwards(key) else []
        ended, begun = _unmatched(before, after, lambda each: (each.pipeline, each.arguments))
        gone, new = _unmatched(ended, begun, lambda each: each.pipeline)
        added = set(map(id, new))
        yield from (ScheduleChange("end", each) for each in gone)
        yield from (ScheduleChange("begin" if id(each) in added else "change", each) for each in begun)


def pipelines_reached(pipelines: Iterable[Key], resources: Resources) -> set[Key]:
    """Returns these pipelines and all that they run."""

    def called_by(key: Key) -> list[Key]:
        if (pipeline := resources.get(key)) is None:
            return []
        has_inactive = '"Inactive"' in pipeline.text
        references = references_in(without_inactive(pipeline.properties)) if has_inactive else pipeline.references
        return [each for each in references if each.type == PIPELINES]

    return reach(pipelines, called_by)


def find_successions(plan: Plan, runs_afterwards: Mapping[Key, bool]) -> tuple[list[Succession], list[Succession]]:
    """Returns the successions and the moved arguments. `runs_afterwards` has the planned state of each trigger."""
    matcher = _Matcher(plan, runs_afterwards)
    return matcher.match(), matcher.moved_arguments()


class _Matcher:
    """Pairs schedules one to one, the surest pairs first. What is left may belong to a split or a merge."""

    def __init__(self, plan: Plan, runs_afterwards: Mapping[Key, bool]) -> None:
        self._plan, self._runs = plan, runs_afterwards
        self._leaving: list[Schedule] = []
        self._arriving: list[Schedule] = []
        self._staying: list[Schedule] = []
        # These also have the schedules that only get other arguments.
        self._ended: list[Schedule] = []
        self._begun: list[Schedule] = []
        self._found: list[Succession] = []
        self._timings: dict[int, str] = {}

    def match(self) -> list[Succession]:
        self._sort_schedules()
        if not self._leaving:
            return []
        runs_before = self._plan.runs_before
        running = [each for each in self._staying if runs_before(each.trigger.key)]
        stopped = [each for each in self._staying if not runs_before(each.trigger.key)]
        self._pair(self._arriving, self._whole)
        self._pair(self._arriving, self._call)
        self._pair(running, self._whole, only_running=True)
        self._pair(stopped, self._whole, only_running=True)
        self._pair(stopped, self._call, only_running=True)
        self._pair(self._arriving, lambda each: (self._pipeline(each), self._timing(each)))
        self._pair(self._arriving, self._pipeline)
        self._add_remembered()
        self._add_splits_and_merges()
        self._add_callers()
        return self._found

    def moved_arguments(self) -> list[Succession]:
        """After `match`, finds arguments that pass from one running trigger to another, as when two swap them.

        A stopped trigger that comes to have the same values is no sign of a move: values such as a year recur.
        """
        matched = [each for each in self._found if self._call(each.old) == self._call(each.new)]
        ended, begun = (
            _without(self._ended, (each.old for each in matched)),
            _without(self._begun, (each.new for each in matched)),
        )
        olds = _grouped((each for each in ended if self._plan.runs_before(each.trigger.key)), self._call)
        news = _grouped((each for each in begun if self._runs[each.trigger.key]), self._call)
        return [
            Succession(*pair, is_pair=False)
            for call, group in olds.items()
            for pair in zip(group, news.get(call, ()), strict=False)
        ]

    def _sort_schedules(self) -> None:
        plan = self._plan
        changes = {change.key: change.action for change in plan.changes}
        keys = sorted(key for key in self._runs if key.type == TRIGGERS)
        gone = {key for key in keys if key not in plan.wanted}
        if plan.desired.restoring:
            # A rollback wants only what it restores. What it would delete leaves, even if it is kept and only stops.
            gone = {key for key in gone if key in changes or (plan.scope.may_delete(key) and not self._runs[key])}
        if not (gone or any(changes.get(key) == "update" for key in keys)):
            return
        for key in keys:
            before = [] if plan.is_new(key) else schedules_before(plan, key)
            after = [] if key in gone else schedules_after(plan, key)
            ended, begun = _unmatched(before, after, self._call)
            leaving, arriving = _unmatched(ended, begun, self._pipeline)
            self._ended += ended
            self._begun += begun
            self._leaving += leaving
            self._arriving += arriving
            self._staying += _without(after, arriving)

    def _pair(self, candidates: list[Schedule], likeness: _Likeness, *, only_running: bool = False) -> None:
        """Pairs leaving schedules with equal candidates, and takes both out of their lists."""
        olds = (each for each in self._leaving if not only_running or self._plan.runs_before(each.trigger.key))
        news, pairs = _grouped(candidates, likeness), list[Succession]()
        for like, group in _grouped(olds, likeness).items():
            taken: set[int] = set()
            for old, new in self._ranked(group, news.get(like, []), is_equal=likeness == self._whole):
                if old.trigger.key != new.trigger.key and taken.isdisjoint((id(old), id(new))):
                    taken |= {id(old), id(new)}
                    pairs.append(Succession(old, new))
        self._found += pairs
        self._leaving = _without(self._leaving, (each.old for each in pairs))
        candidates[:] = _without(candidates, (each.new for each in pairs))

    def _ranked(
        self, olds: list[Schedule], news: list[Schedule], *, is_equal: bool
    ) -> Iterable[tuple[Schedule, Schedule]]:
        def rank(pair: tuple[Schedule, Schedule]) -> tuple[float, float]:
            old, new = (each.trigger.key for each in pair)
            names, agree = (
                SequenceMatcher(None, old.name, new.name).ratio(),
                self._plan.runs_before(old) == self._runs[new],
            )
            # Between equal schedules it does not matter which is which, only how many run.
            return (agree, names) if is_equal else (names, agree)

        if len(olds) * len(news) > _MOST_PAIRS:
            return zip(olds, news, strict=False)
        return sorted(product(olds, news), key=rank, reverse=True)

    def _add_remembered(self) -> None:
        """Adds the successors that an earlier release found, when it kept the old trigger."""
        by_trigger = _grouped([*self._staying, *self._arriving], lambda each: each.trigger.key)
        found = [
            Succession(old, by_trigger[key][0])
            for old in self._leaving
            for key in map(parse_label, self._plan.state_of(old.trigger.key).successors)
            if key in by_trigger
        ]
        self._found += found
        self._leaving = _without(self._leaving, (each.old for each in found))
        self._arriving = _without(self._arriving, (each.new for each in found))

    def _add_splits_and_merges(self) -> None:
        staying = set(map(id, self._staying))
        pairs = [each for each in self._found if id(each.new) not in staying]
        split = [each for each in pairs if self._whole(each.old) != self._whole(each.new)]
        by_call = {self._call(each.old): each.old for each in split}
        by_pipeline = {self._pipeline(each.old): each.old for each in split if each.old.arguments != each.new.arguments}
        for new in self._arriving:
            if old := by_call.get(self._call(new)) or by_pipeline.get(self._pipeline(new)):
                self._found.append(Succession(old, new, is_pair=False))
        by_call = {self._call(each.new): each.new for each in pairs}
        by_pipeline = {self._pipeline(each.new): each.new for each in pairs if not self._runs[each.new.trigger.key]}
        for old in self._leaving:
            merged = by_call.get(self._call(old)) or by_pipeline.get(self._pipeline(old))
            if merged and self._plan.runs_before(old.trigger.key):
                self._found.append(Succession(old, merged, is_pair=False))
        self._leaving = _without(self._leaving, (each.old for each in self._found))
        self._arriving = _without(self._arriving, (each.new for each in self._found))

    def _add_callers(self) -> None:
        """Adds new schedules whose pipeline calls that of an old one, or was called by it."""
        plan = self._plan
        olds, news = _grouped(self._leaving, self._pipeline), _grouped(self._arriving, self._pipeline)
        related: set[tuple[Hashable, Hashable]] = set()
        for pipeline, group in olds.items() if news else ():
            called = pipelines_reached([group[0].pipeline], plan.live.resources)
            related |= {(pipeline, self._renamed.get(each, each)) for each in called}
        for pipeline, group in news.items() if olds else ():
            related |= {(each, pipeline) for each in pipelines_reached([group[0].pipeline], plan.afterwards)}
        for old, new in sorted(related, key=str):
            if old in olds and new in news:
                # Each schedule of either side is named at least once, without making every pair.
                pairs = [
                    *((each, news[new][0]) for each in olds[old]),
                    *((olds[old][0], each) for each in news[new][1:]),
                ]
                self._found += [Succession(*pair, is_pair=len(olds[old]) == 1) for pair in pairs]

    @cached_property
    def _renamed(self) -> dict[Key, Key]:
        return renamed_pipelines(self._plan)

    def _pipeline(self, schedule: Schedule) -> Key:
        return self._renamed.get(schedule.pipeline, schedule.pipeline)

    def _call(self, schedule: Schedule) -> Hashable:
        return self._pipeline(schedule), schedule.arguments

    def _timing(self, schedule: Schedule) -> str:
        trigger = schedule.trigger
        if id(trigger) not in self._timings:
            when = trigger.with_properties({name: trigger.properties.get(name) for name in ("type", "typeProperties")})
            self._timings[id(trigger)] = loose_fingerprint(when, (), ("startTime",))
        return self._timings[id(trigger)]

    def _whole(self, schedule: Schedule) -> Hashable:
        return self._call(schedule), self._timing(schedule)


def renamed_pipelines(plan: Plan) -> dict[Key, Key]:
    """Maps each pipeline that left the source to its likely new name. That may have come in an earlier release."""
    live, deleted = plan.live.resources, {change.key for change in plan.of("delete")}
    left = (key for key in live.keys() - plan.wanted.keys() if key.type == PIPELINES)
    gone = [
        as_sent(live[key], plan.state_of(key).spelling)
        for key in sorted(left)
        if key in deleted or not (plan.desired.restoring or plan.rules.ignores(live[key]))
    ]
    if not gone:
        return {}
    triggers = [each for key, each in plan.wanted.items() if key.type == TRIGGERS]
    in_use = {
        each for key in live if key.type == TRIGGERS and plan.runs_before(key) for each in pipelines_of(live[key])
    }
    of_new_triggers = {key for each in triggers if plan.is_new(each.key) for key in pipelines_of(each)}
    of_any = {key for each in triggers for key in pipelines_of(each)}
    first = min(plan.state_of(each.key).created_by for each in gone)
    later = {key for key in (of_any - in_use) & plan.wanted.keys() if plan.state_of(key).created_by > first}
    created = {change.key for change in plan.of("create") if change.key.type == PIPELINES}
    renames = _alike(gone, [plan.wanted[key] for key in sorted(created | (later & of_new_triggers))], _LIKENESS)
    # With nothing new about it, only a copy counts: pipelines that were generated from one template are all alike.
    rest = [each for each in gone if each.key not in renames]
    renames |= _alike(rest, [plan.wanted[key] for key in sorted(later - of_new_triggers)], 1)
    return {
        old: new
        for old, new in renames.items()
        if new in created or plan.state_of(new).created_by > plan.state_of(old).created_by
    }


def _alike(olds: list[Resource], news: list[Resource], threshold: float) -> dict[Key, Key]:
    def candidate(pipeline: Resource) -> Candidate:
        body = {name: each for name, each in pipeline.properties.items() if threshold < 1 or name not in _REMARKS}
        return Candidate(PIPELINES, pipeline.name, body)

    pairs = likely_renames(map(candidate, olds), map(candidate, news), threshold)
    return {key_of(*old): key_of(PIPELINES, new) for old, new in pairs.items()}


def _schedules_of(plan: Plan, trigger: Resource) -> list[Schedule]:
    calls = pipeline_calls(trigger, plan.secret_paths(trigger.key))
    return [Schedule(trigger, key_of(PIPELINES, name), canonical(loosened(arguments))) for name, arguments in calls]


def _grouped(schedules: Iterable[Schedule], likeness: _Likeness) -> dict[Hashable, list[Schedule]]:
    groups: defaultdict[Hashable, list[Schedule]] = defaultdict(list)
    for each in schedules:
        groups[likeness(each)].append(each)
    return dict(groups)


def _without(schedules: list[Schedule], others: Iterable[Schedule]) -> list[Schedule]:
    """Goes by identity, since a trigger can have two equal schedules."""
    ids = set(map(id, others))
    return [each for each in schedules if id(each) not in ids]


def _unmatched(
    one: list[Schedule], other: list[Schedule], likeness: _Likeness
) -> tuple[list[Schedule], list[Schedule]]:
    """Returns what is left of each side when equal schedules cancel out."""

    def rest(side: list[Schedule], against: list[Schedule]) -> Iterator[Schedule]:
        counts = Counter(map(likeness, against))
        for each in side:
            counts[likeness(each)] -= 1
            if counts[likeness(each)] < 0:
                yield each

    return list(rest(one, other)), list(rest(other, one))
