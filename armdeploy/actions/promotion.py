"""`--from`: finds the commit that another environment has, and the source at that commit."""

from dataclasses import replace

from armdeploy.actions.context import Context
from armdeploy.config.group import Group
from armdeploy.core.problems import ArmdeployError, Problem, Refused
from armdeploy.desired.model import Environment
from armdeploy.sources.git import Git, fetch_commit
from armdeploy.sources.locate import FETCH_DEADLINE, place_in_repository
from armdeploy.state.record import Record

_CODE = "promotion"


def promoted_environment(context: Context, group: Group, origin: str, approved_commit: str | None) -> Environment:
    """Builds the group's environment from the commit that `origin` has, or from the one that was approved."""
    record = None if approved_commit else _promotable_record(context, origin)
    last = record.last if record else None
    context.report.environment, context.report.target = group.environment, group.target
    commit = approved_commit or (last and last.commit)
    assert commit
    try:
        folder, inside = place_in_repository(group.source, group.root)
    except ArmdeployError:
        # A pipeline's artifact is in no clone. The commit is then searched for the template.
        folder, inside = group.root, ""
    if not fetch_commit(Git(folder, FETCH_DEADLINE), commit):
        hint = "Work in a clone of the repository that it was released from, and fetch that commit."
        raise Refused(Problem(_CODE, f"{origin} has the commit {commit[:10]}, which this clone cannot get.", hint))
    goal = context.environment(group, fetch=False, source=f"{commit}:{inside}".rstrip(":"), root=folder)
    revision = goal.desired.revision
    if last and (last.git_mode != revision.is_git_mode or last.template not in (None, revision.template)):
        message = f"In the commit {commit[:10]}, {revision.description} is not what {origin} got from {last.source}."
        raise Refused(Problem(_CODE, message, "With --source, name the folder that it was released from."))
    notes = [f"This is the commit that {origin} {'has' if last else 'had when the plan was made'}."]
    notes += [
        f"The {each.run.action} {each.number} of {origin}, from {each.run.commit[:10]}, failed and is not promoted."
        for each in (record.history[-1:] if record else ())
        if each.outcome in ("undone", "nothing-written") and each.run.commit and each.run.commit != commit
    ]
    if group.generate or group.templates:
        notes.append("What the variable groups add, such as generated resources, comes from today's files.")
    description = f"{commit[:10]}:{inside}".rstrip(":")
    return replace(
        goal,
        desired=replace(goal.desired, revision=replace(revision, description=description, promoted_from=origin)),
        diagnostics=replace(goal.diagnostics, notes=[*notes, *goal.diagnostics.notes]),
    )


def _promotable_record(context: Context, origin: str) -> Record:
    environment, target = context.report.environment, context.report.target
    try:
        clients = context.connect(context.group(origin))
        with clients.factory.explaining_absence():
            record = clients.records.read_twice()[0].record
    finally:
        context.report.environment, context.report.target = environment, target
    if refusal := _why_not(record):
        why, hint = refusal
        raise Refused(Problem(_CODE, f"{origin} cannot be promoted: {why}.", hint.format(origin)))
    assert record
    return record


def _why_not(record: Record | None) -> tuple[str, str] | None:
    again = "Release {} again."
    if record and (pending := record.pending) and pending.run.action in ("release", "rollback"):
        return f"a {pending.run.action} there has not finished", "Wait for it, or run `armdeploy recover {}`."
    if record is None or (last := record.last) is None:
        return "it has no release", "Release {} first."
    if record.half_deployed:
        return "its last release failed, and was not wholly undone", "Release {} again, or roll it back."
    if last.selection:
        return f"its release was partial, with {' '.join(last.selection)}", "Release all of {} first."
    if last.partial:
        return "its last rollback was partial", again
    if last.unverified:
        return "its release is unverified, as it ended before its smoke tests did", again
    if any(each.run.id == last.id and each.outcome != "done" for each in record.history):
        return f"its last {last.action} is unfinished", again
    if any(each.number == last.to and each.outcome in ("incomplete", "failed") for each in record.history):
        return f"its last rollback went back to release {last.to}, which was unfinished", again
    if not last.commit:
        return f"its source, {last.source}, has no commit", "Release {} from a git ref, or from committed files."
    return None
