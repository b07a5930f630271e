"""Chooses the release that a rollback goes back to, and the backups that this needs."""

from collections.abc import Sequence
from dataclasses import dataclass

from armdeploy.core.problems import Problem, Refused, numbered
from armdeploy.state.record import HistoryEntry, Record

_SEE_HISTORY = "`armdeploy history` lists the releases."


@dataclass(frozen=True)
class RollbackTarget:
    number: int
    needed: Sequence[HistoryEntry]
    """The runs whose backups are merged, oldest first."""
    undoes: Sequence[int]
    notes: Sequence[str]


def rollback_target(record: Record, to: int | None, factory: str) -> RollbackTarget:
    """Raises Refused if the history does not reach that far, or if it is unclear which release to undo."""
    if not record.history:
        message = f"armdeploy has no record of a release that changed {factory}."
        hint = "If the record is lost, pass --backup with the last release's file. Or release the older commit."
        raise Refused(Problem("bad-backup", message, hint))
    number, newest = _before_last_release(record) if to is None else to, record.history[-1].number
    if number > newest:
        raise Refused(Problem("rollback-target", f"There is no release {number}. The last is {newest}.", _SEE_HISTORY))
    if number < record.oldest_target:
        message = f"The history no longer reaches release {number}. It goes back as far as {record.oldest_target}."
        raise Refused(
            Problem("rollback-target", message, "Release the older commit with --source and --allow older-source.")
        )
    later = [each for each in record.history if each.number > number]
    changing = [each for each in later if each.changed_factory]
    # A rollback touched only what the runs that it undid had touched, and their backups are earlier.
    needed = [each for each in changing if each.run.to is None or each.run.to < number]
    resends = [each.number for each in later if each.totals.get("resend")]
    return RollbackTarget(number, needed, _still_in_effect(changing), [_about_resends(resends)] if resends else [])


def _about_resends(numbers: Sequence[int]) -> str:
    return (
        f"A rollback cannot take back the secrets that {numbered('release', numbers)} resent. "
        "If one was wrong, set the right value and release again."
    )


def _before_last_release(record: Record) -> int:
    wrote = [each for each in record.history if each.outcome != "nothing-written"]
    wrote = [each for each in wrote if each.run.action == "release" or each.changed_factory]
    changing = [each for each in wrote if each.changed_factory]
    if record.last and record.last.to is not None and not record.last.number and not record.half_deployed:
        return record.last.to
    if not changing:
        raise Refused(Problem("rollback-target", "No release in the history left a change to undo.", _SEE_HISTORY))
    last = changing.pop()
    number = last.run.to if last.run.to is not None else _before(last, changing)
    if later := [each for each in wrote if each.number > last.number]:
        what = "only resent secrets" if not later[-1].has_backup else "failed and was undone"
        message = (
            f"Release {later[-1].number} {what}, so it is unclear what to undo. "
            f"The last that changed the factory is {last.run.action} {last.number}."
        )
        hint = f"To undo {last.number}, pass --to {_before(last, changing)}. For a wrong secret, fix it and release."
        raise Refused(Problem("rollback-target", message, hint))
    return number


def _before(last: HistoryEntry, earlier: list[HistoryEntry]) -> int:
    """Returns the number before a release. One that completes an unfinished release is undone together with it."""
    first = last
    for entry in reversed(earlier):
        is_retried = entry.outcome == "incomplete" and entry.inputs == first.inputs
        if entry.run.action != "release" or not (entry.outcome == "failed" or is_retried):
            break
        first = entry
    return first.number - 1


def _still_in_effect(changing: list[HistoryEntry]) -> list[int]:
    """Leaves out the releases that a rollback has undone, unless that leaves none."""
    numbers: list[int] = []
    after: dict[int, list[int]] = {}
    for entry in changing:
        to, is_whole = entry.run.to, entry.outcome == "done"
        if to is not None and is_whole and to >= changing[0].number - 1:
            numbers = next((after[number] for number in reversed(after) if number <= to), [])
        else:
            numbers = [*numbers, entry.number]
        after[entry.number] = numbers
    return numbers or [each.number for each in changing if each.run.to is None]
