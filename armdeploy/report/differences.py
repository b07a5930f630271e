"""Explains an update property by property. True values are compared, and only masked ones are shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import chain, zip_longest
from typing import NamedTuple, TypeAlias

from deepdiff import DeepDiff
from deepdiff.model import DiffLevel
from deepdiff.operator import BaseOperator

from armdeploy.adf.activities import WHAT_IT_DOES, activities_in, holds_activities, is_activity
from armdeploy.core.jsonvalues import ABSENT, Json, canonical, dig
from armdeploy.core.paths import Named, PathStep, PropertyPath, format_path, item_steps, overlap, value_at
from armdeploy.core.problems import some_of
from armdeploy.core.similarity import Candidate, likely_renames
from armdeploy.desired.model import Origin
from armdeploy.report.document import Dependency, Difference
from armdeploy.report.flow import activity_at, is_flow
from armdeploy.report.text_diff import align, line_diff, word_diff
from armdeploy.report.values import Edit
from armdeploy.secrets.connection_strings import differing_parts
from armdeploy.secrets.masking import Redactor, hidden_parts
from armdeploy.secrets.values import MASK, Secret, is_asterisks, secrets_in

MOST_DIFFERENCES = 200
_LONG = 60
_REORDERED = "now listed"


class Node(NamedTuple):
    """A value in its true form, to compare, and its masked form, to show."""

    true: Json
    masked: Json

    def child(self, key: Json) -> "Node":
        return Node(self.true[key], self.masked[key]) if key in self.true else _NOTHING

    def items(self) -> dict[PathStep, "Node"]:
        """Returns a list's items by name, or by position if they have no names."""
        return dict(zip(item_steps(self.true), map(Node, self.true, self.masked), strict=True))


class Found(NamedTuple):
    """A difference, in masked values only."""

    old: Json = ABSENT
    new: Json = ABSENT
    move: str | None = None
    secret_changes: bool = False
    parts: tuple[str, ...] = ()
    """The parts that differ, if it is a connection string."""


def explain(
    old: Node, new: Node, origins: Mapping[PropertyPath, Origin], redactor: Redactor
) -> tuple[list[Difference], list[Edit]]:
    """Returns the differences that are shown, those of flow first, and all of them as edits."""
    unsorted = _Differ(old, new).differences()
    renamed = {str(each.old): each.new for path, each in unsorted if activity_at(path)[1] == ("name",)}
    found = sorted(unsorted, key=lambda each: not _changes_flow(each[0], each[1], renamed))
    shown = []
    for path, each in found[:MOST_DIFFERENCES]:
        name = activity_at(path)[0]
        place = {"activity": name and redactor(name), "changes_flow": _changes_flow(path, each, renamed)}
        shown.append(_difference(path, each, origins, redactor).model_copy(update=place))
    edits = [
        Edit(path, each.old, each.new, each.secret_changes or (not each.move and _look_alike(each.old, each.new)))
        for path, each in found
    ]
    return shown, edits


def _changes_flow(path: PropertyPath, found: Found, renamed: Mapping[str, Json]) -> bool:
    """Neither the order in a list decides anything, nor the new name of the activity that one waits for."""
    if activity_at(path)[1] == ("dependsOn",):
        return set(_waits(found.old, renamed)) != set(_waits(found.new))
    return is_flow(path) and not (found.move or "").startswith(_REORDERED)


def _look_alike(old: Json, new: Json) -> bool:
    return old is not ABSENT and new is not ABSENT and canonical(old) == canonical(new)


def _difference(
    path: PropertyPath, found: Found, origins: Mapping[PropertyPath, Origin], redactor: Redactor
) -> Difference:
    where = redactor(format_path(path))
    if found.move:
        return Difference(path=where, kind="moved", summary=redactor(found.move))
    old, new = redactor.redact_value(found.old), redactor.redact_value(found.new)
    summary = _summary(path, old, new)
    if new is ABSENT:
        return Difference(path=where, kind="removed", old=old, summary=summary)
    sources = [each for at, each in origins.items() if at and overlap(at, path)]
    origin = "; ".join(dict.fromkeys(each.description for each in sources)) or None
    if old is ABSENT:
        return Difference(path=where, kind="added", new=new, summary=summary, origin=origin)
    difference = Difference(path=where, kind="changed", old=old, new=new, summary=summary, origin=origin)
    detail = _detail(old, new, found.parts)
    if any(each.replaced for each in sources):
        # Nobody typed this value, so the reader must see all of it.
        detail.pop("words", None)
    return difference.model_copy(update={"secret_changes": found.secret_changes} | detail)


def _detail(old: Json, new: Json, secret_parts: Sequence[str]) -> dict[str, object]:
    if secret_parts and old == new:
        return {"summary": f"the secret changes in: {', '.join(secret_parts)}", "secret_changes": True}
    if _look_alike(old, new):
        return {"summary": "a secret in it changes" if new != MASK else "the secret changes", "secret_changes": True}
    if not (isinstance(old, str) and isinstance(new, str) and old and new):
        return {}
    if "\n" in old or "\n" in new:
        lines = line_diff(old, new)
        return {"lines": lines} if lines else {"summary": "only line endings change"}
    return {"words": word_diff(old, new)} if max(len(old), len(new)) > _LONG else {}


def _summary(path: PropertyPath, old: Json, new: Json) -> str | None:
    if path[-1:] == ("dependsOn",) and is_activity(path[:-1]):
        return describe_dependencies(old, new)
    if old is not ABSENT and new is not ABSENT:
        return None
    value = old if new is ABSENT else new
    if is_activity(path):
        return describe_activity(value)
    activities = value if holds_activities(path) else dig(value, "activities")
    if isinstance(activities, list) and activities:
        names = ", ".join(str(dig(item, "name")) for item in activities)
        return f"case {value['value']}: {names}" if dig(value, "value") else names
    if isinstance(path[-1], Named) and path[-2] in ("sources", "sinks", "transformations"):
        dataset = dig(value, "dataset", "referenceName")
        return f"{str(path[-2])[:-1]}{f', dataset {dataset}' if dataset else ''}"
    return None


@dataclass(frozen=True)
class _Gone:
    """The position of a removed item. Its own type keeps it apart from positions in the new list."""

    position: int


_Steps: TypeAlias = tuple[object, ...]
_Keyed: TypeAlias = dict[Json, Node | None]
_NOTHING = Node(ABSENT, ABSENT)
_MOVE = None
"""Ends the key of a move, so that a move and a difference can be at the same path."""


class _Whole(BaseOperator):
    """Keeps DeepDiff out of what must be compared as a whole, and out of equal objects, which it is slow to walk.

    It would pair a list's items by position, open a Secret, and make a line diff of text in quadratic time.
    """

    def match(self, level: DiffLevel) -> bool:
        if isinstance(level.t1, str):
            return "\n" in f"{level.t1}{level.t2}"
        return isinstance(level.t1, list | Secret) or (isinstance(level.t1, dict) and level.t1 == level.t2)

    def give_up_diffing(self, level: DiffLevel, diff_instance: DeepDiff) -> bool:
        is_same = _is_same(level.t1, level.t2)
        if not is_same and not isinstance(level.t1, dict):
            diff_instance.custom_report_result("differs", level)  # type: ignore[no-untyped-call]
        return is_same or not isinstance(level.t1, dict)


class _Differ:
    """Finds where two bodies differ. DeepDiff compares them, with each list keyed as a reader would pair its items."""

    def __init__(self, old: Node, new: Node) -> None:
        self._old, self._new = old, new
        self._found: dict[_Steps, Found] = {}
        self._renamed: set[PathStep] = set()
        """The old and the new names of the activities that are paired within their list."""

    def differences(self) -> list[tuple[PropertyPath, Found]]:
        self._compare_objects(self._old, self._new, ())
        for steps in list(filter(is_activity, self._found)):
            self._follow_move(steps, *(paths.get(steps[-1]) for paths in self._activity_paths))
        if unpaired := list(filter(is_activity, self._found)):
            places = self._renamed_and_moved()
            for steps in unpaired:
                self._follow_move(steps, *places.get(steps[-1], (None, None)))
        return [(_path(steps), each) for steps, each in self._found.items()]

    def _compare_objects(self, old: Node, new: Node, start: _Steps, item_steps: Sequence[object] = ()) -> None:
        """With `item_steps`, the two are keyed lists, whose keys are positions in it."""
        tree = DeepDiff(
            old.true,
            new.true,
            view="tree",
            threshold_to_diff_deeper=0,
            ignore_private_variables=False,
            custom_operators=[_Whole()],
        )
        differing: dict[Json, Json] = {}
        for level in chain.from_iterable(tree.values()):
            reduce(lambda branch, key: branch.setdefault(key, {}), level.path(output_format="list"), differing)
        self._note_in_order(differing, old, new, start, item_steps)

    def _note_in_order(
        self, differing: dict[Json, Json], old: Node, new: Node, start: _Steps, item_steps: Sequence[object] = ()
    ) -> None:
        for key in sorted(differing) if item_steps else filter(differing.__contains__, {**new.true, **old.true}):
            was, now, steps = old.child(key), new.child(key), (*start, item_steps[key] if item_steps else key)
            # A value that is masked as a whole is one difference, so that its keys stay hidden too.
            types = {type(value) for value in (*was, *now)}
            if types == {dict}:
                self._note_in_order(differing[key], was, now, steps)
            elif types == {list} and key == "scriptLines":
                self._note(_as_script(was), _as_script(now), steps)
            elif types == {list} and not (key == "dependsOn" and is_activity(start)):
                self._compare_lists(was, now, steps)
            else:
                self._note(was, now, steps)

    def _compare_lists(self, old: Node, new: Node, steps: _Steps) -> None:
        was, now = old.items(), new.items()
        if any(isinstance(step, int) for step in (*was, *now)):
            before, after = _keyed_by_alignment(list(was.values()), list(now.values()))
        else:
            was = self._with_new_names(was, now) if holds_activities(steps) else was
            self._note_moves([step for step in was if step in now], [step for step in now if step in was], steps)
            before, after = {step: was.get(step) for step in {**now, **was}}, {**now}
        # DeepDiff is slow to find out that two items are equal, and most are.
        keys = [
            key
            for key, node in before.items()
            if not _is_same(*((each or _NOTHING).true for each in (node, after.get(key))))
        ]
        sides = ({n: node for n, key in enumerate(keys) if (node := side.get(key))} for side in (before, after))
        old, new = (Node(*({n: node[form] for n, node in side.items()} for form in (0, 1))) for side in sides)
        self._compare_objects(old, new, steps, keys)

    def _note(self, old: Node, new: Node, steps: _Steps) -> None:
        # The plan's comparison follows no rename or move, so it may not have matched this secret.
        is_same_secret = isinstance(new.true, Secret) and (is_asterisks(old.true) or old.true == new.true.value)
        if is_same_secret or (isinstance(new.true, str) and old.true == new.true):
            return
        # What stands where a secret now goes may be the old secret.
        was_typed = isinstance(old.true, str) and old.true[:1] not in ("", "@")
        is_secret_now = any(secrets_in(new.true)) or (was_typed and new.masked == MASK)
        shown = MASK if old is not _NOTHING and is_secret_now else old.masked
        parts = differing_parts(old.true, new.true) if shown == MASK else ()
        secret_changes = _inline_secret_changes(old, new)
        self._found[steps] = Found(shown, new.masked, secret_changes=secret_changes, parts=parts)

    def _note_moves(self, old: list[PathStep], new: list[PathStep], steps: _Steps) -> None:
        for same, _, positions in align(list(map(repr, old)), list(map(repr, new))) if old != new else ():
            for position in () if same else positions:
                where = f"after {format_path((new[position - 1],))[1:-1]}" if position else "first"
                self._found[*steps, new[position], _MOVE] = Found(move=f"{_REORDERED} {where}")

    def _with_new_names(self, was: dict[PathStep, Node], now: dict[PathStep, Node]) -> dict[PathStep, Node]:
        if was.keys() <= now.keys():
            return was
        removed, added = (
            [_candidate(node.masked, step) for step, node in side.items() if step not in elsewhere]
            for side, elsewhere in zip((was, now), reversed(self._activity_paths), strict=True)
        )
        renamed = _paired(removed, added)
        self._renamed.update(*renamed.items())
        return {renamed.get(step, step): node for step, node in was.items()}

    def _renamed_and_moved(self) -> dict[object, tuple[PropertyPath, PropertyPath]]:
        """Pairs the activities that are left over in different lists. Maps both names to the old and the new path."""
        was, now = self._activity_paths
        removed, added = (
            [
                _candidate(each.body, step)
                for each in activities_in(side.masked)
                if (step := each.path[-1]) in lone and not each.is_container
            ]
            for side, lone in (
                (self._old, was.keys() - now.keys() - self._renamed),
                (self._new, now.keys() - was.keys() - self._renamed),
            )
        )
        return {step: (was[old], now[new]) for old, new in _paired(removed, added).items() for step in (old, new)}

    def _follow_move(self, steps: _Steps, was: PropertyPath | None, now: PropertyPath | None) -> None:
        """Shows an activity that went into or out of a container as moved, not as added and removed."""
        if not (was and now) or steps not in self._found:
            return
        # In a renamed container, its old place is neither `was` nor `now`.
        del self._found[steps]
        if (*now, _MOVE) in self._found:
            return
        for lone in (was, now):
            self._found.pop(lone, None)
        containers = [step.name for step in was[:-1] if isinstance(step, Named)]
        self._found[*now, _MOVE] = Found(move=f"moved from {containers[-1] if containers else 'the top level'}")
        old, new = (Node(*(value_at(body, at) for body in node)) for node, at in ((self._old, was), (self._new, now)))
        self._compare_objects(old, new, now)

    @cached_property
    def _activity_paths(self) -> list[dict[object, PropertyPath]]:
        """The old and the new body's activities, each by the last step of its path."""
        return [{each.path[-1]: each.path for each in activities_in(side.true)} for side in (self._old, self._new)]


def _paired(removed: list[Candidate], added: list[Candidate]) -> dict[PathStep, PathStep]:
    """Pairs any two activities of one type, the most alike first. Apart, neither would show its settings."""
    return {
        Named(old): Named(new) for (_, old), new in likely_renames(removed, added, threshold=0).items() if old and new
    }


def _candidate(activity: Json, step: PathStep) -> Candidate:
    body = {key: dig(activity, key) or {} for key in WHAT_IT_DOES}
    return Candidate(str(dig(activity, "type")), step.name if isinstance(step, Named) else "", body)


def _keyed_by_alignment(olds: list[Node], news: list[Node]) -> tuple[_Keyed, _Keyed]:
    """Pairs items that have no names, so that one insertion does not make all later items differ."""
    before: _Keyed = {}
    after: _Keyed = {}
    for same, left, right in align([_item_key(item.true) for item in olds], [_item_key(item.true) for item in news]):
        for i, j in zip(left, right, strict=True) if same else zip_longest(left, right):
            step = _Gone(i or 0) if j is None else j
            before[step], after[step] = None if i is None else olds[i], None if j is None else news[j]
    return before, after


def _item_key(item: Json) -> str:
    """Returns what identifies an unnamed item: a Switch case's value, a trigger's pipeline, or else all of it."""
    case = dig(item, "value") if dig(item, "activities") is not None else None
    return _identity(case or dig(item, "pipelineReference") or item)


def _as_script(lines: Node) -> Node:
    return Node(
        "\n".join(each if isinstance(each, str) else _identity(each) for each in lines.true),
        "\n".join(map(str, lines.masked)),
    )


def _is_same(old: Json, new: Json) -> bool:
    # `==` would take true for 1.
    return bool(old == new) and _identity(old) == _identity(new)


def _identity(value: Json) -> str:
    return canonical(value, default=id)


def _inline_secret_changes(old: Node, new: Node) -> bool:
    before, after = (hidden_parts(*each) if isinstance(each.true, str) else [] for each in (old, new))
    return bool(before and after) and before != after


def _path(steps: _Steps) -> PropertyPath:
    plain = (step.position if isinstance(step, _Gone) else step for step in steps)
    return tuple(step for step in plain if isinstance(step, str | int | Named))


def describe_activity(activity: Json) -> str:
    waits = _waits(dig(activity, "dependsOn"))
    kind = str(dig(activity, "type")).removesuffix("Activity")
    return f"{kind} activity{f', after {some_of(waits)}' if waits else ''}"


def describe_dependencies(old: Json, new: Json) -> str | None:
    """Says in words how an activity's dependencies change. Returns None if they differ in something else."""
    before, after = _waits(old), _waits(new)
    gained, lost = [each for each in after if each not in before], [each for each in before if each not in after]
    if gained and lost:
        return f"after {', '.join(gained)} instead of {', '.join(lost)}"
    if gained:
        return f"{'also' if before else 'now'} after {', '.join(gained)}"
    if lost:
        return f"no longer after {', '.join(lost)}"
    return "only the order changes" if before != after else None


def _waits(depends_on: Json, renamed: Mapping[str, Json] = {}) -> list[str]:
    return [_wait(each, renamed) for each in depends_on] if isinstance(depends_on, list) else []


def _wait(dependency: Json, renamed: Mapping[str, Json]) -> str:
    name, conditions = str(dig(dependency, "activity")), dig(dependency, "dependencyConditions")
    named = list(map(str, conditions)) if isinstance(conditions, list) else []
    return Dependency(activity=str(renamed.get(name, name)), conditions=named).in_words
