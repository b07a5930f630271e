"""A report's totals and its headline. The headline holds no names, as some formats do not escape it."""

from collections.abc import Collection, Sequence

from armdeploy.adf.resources import Key, parse_label
from armdeploy.core.problems import Problem, counted, numbered
from armdeploy.plan.model import Change, Plan
from armdeploy.release.outcome import DRAIN_TIMEOUT
from armdeploy.report import document
from armdeploy.state.fingerprint_v2 import loose_fingerprint

_ENDINGS = {
    "incomplete": "Deployed, but not finished",
    "undone": "Failed, and what it wrote was undone",
    "failed": "Failed, and not wholly undone",
    "refused": "Refused, with nothing written",
    "error": "Failed, with nothing written",
}


def totals_of(plan: Plan) -> document.Totals:
    counts = {action: len(plan.arm_changes_of(action)) for action in ("create", "update", "delete", "resend")}
    changed = {change.key for change in plan.arm_changes}
    held = plan.selected.held_back if plan.selected else {}
    same = {each.arm_key for key, each in plan.wanted.items() if key in plan.desired.resources and key not in held}
    if plan.desired.restoring:
        # A backup holds only what its release touched.
        same = {each.arm_key for each in plan.afterwards.values() if not plan.rules.ignores(each)}
    return document.Totals(**counts, unchanged=len(same - changed))


def headline_of(
    verdict: document.Verdict,
    plan: Plan | None,
    problems: Sequence[Problem],
    *,
    recovered: int | None = None,
    unverified: int = 0,
    deferred: Collection[Key] = (),
) -> str:
    """`recovered` is how many triggers the recovery of a dead run started, if there was one."""
    if verdict == "cancelled":
        return "Cancelled."
    restoring = plan.desired.restoring if plan else None
    unverified += len(restoring.unverified) if restoring and verdict not in ("refused", "error", "undone") else 0
    secrets = f" The earlier secrets of {counted(unverified, 'resource')} cannot be restored." if unverified else ""
    left = f" {counted(len(deferred), 'deletion')} deferred to the next release, for runs in progress." * bool(deferred)
    if verdict not in _ENDINGS and plan and plan.desired.maintenance:
        return _about_maintenance(plan, is_over=verdict == "done")
    if verdict not in _ENDINGS and plan:
        summary = _summary(plan, deferred, is_over=verdict == "done")
        return f"{summary}{left}{_about_the_rest(plan)}{secrets}{_about_rollbacks(plan)}{_about_kept(plan)}"
    ending = "Not finished" if verdict == "incomplete" and plan and plan.desired.maintenance else _ENDINGS[verdict]
    if verdict == "undone" and any(each.code == DRAIN_TIMEOUT for each in problems):
        ending = "Failed, with nothing deployed"
    if recovered is not None and verdict in ("refused", "error"):
        started = f", which started {counted(recovered, 'trigger')}" if recovered else ""
        ending = f"{ending.partition(',')[0]}, after the recovery of an earlier release{started}"
    return f"{ending}: {counted(len(problems), 'problem')}.{left}{secrets}"


def diff_headline(
    totals: document.Totals, explained: int, environments: Sequence[document.EnvironmentEntry], *, is_new: bool
) -> str:
    """`explained` is how many resources have differences that the variable groups explain."""
    counts = {"added": totals.create, "changed": totals.update, "removed": totals.delete}
    parts = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
    changed = [each for each in environments if each.changes]
    faulty = sum(bool(each.problems) for each in environments)
    if parts:
        sentences = [f"The factory is new: {parts}." if is_new else f"{parts}, {totals.unchanged:,} unchanged."]
    elif changed or faulty:
        sentences = ["The factory's own resources are the same."]
    else:
        sentences = [f"No {'unexplained ' if explained else ''}differences in {counted(totals.unchanged, 'resource')}."]
    if changed:
        changes = counted(sum(len(each.changes) for each in changed), "change")
        sentences.append(f"{changes} in the values and generated resources of {counted(len(changed), 'environment')}.")
    if faulty:
        sentences.append(f"{counted(faulty, 'environment')} {'has' if faulty == 1 else 'have'} problems.")
    if explained:
        sentences.append(f"The variable groups explain differences in {counted(explained, 'resource')}.")
    return " ".join(sentences)


def brought_back(plan: Plan) -> list[str]:
    """Lists the changes that a rollback took back, and that this plan makes again."""
    record = plan.record
    if record is None or plan.desired.restoring or not record.rolled_back:
        return []
    taken_back = {parse_label(label): each for label, each in record.rolled_back.items()}

    def is_repeated(change: Change) -> bool:
        if change.action == "delete":
            return taken_back[change.key] is None
        return taken_back[change.key] == loose_fingerprint(
            change.resource, plan.secret_paths(change.key), record.added_keys
        )

    changes = plan.of("create", "update", "delete")
    return [change.resource.label for change in changes if change.key in taken_back and is_repeated(change)]


def _summary(plan: Plan, deferred: Collection[Key], *, is_over: bool) -> str:
    totals = totals_of(plan)
    states = [change.action for change in plan.shown_trigger_changes.values()]
    deleted = [each for each in plan.arm_changes_of("delete") if each.key not in deferred]
    counts = (
        (totals.create, "", "to create", "created"),
        (totals.update, "", "to update", "updated"),
        (len(deleted), "", "to delete", "deleted"),
        (sum(each.key not in deferred for each in plan.dropped_globals), "global parameter", "to drop", "dropped"),
        (states.count("start"), "trigger", "to start", "started"),
        (states.count("stop"), "trigger", "to stop", "stopped"),
        (states.count("pause") if plan.has_changes else 0, "trigger", "to pause", "restarted"),
        (len(plan.joining - plan.shown_trigger_changes.keys()), "trigger", "to add to the pause", "added to the pause"),
    )
    parts = [
        f"{counted(count, noun) if noun else f'{count:,}'} {past if is_over else future}"
        for count, noun, future, past in counts
        if count
    ]
    summary = f"{', '.join(parts)}." if parts else "Nothing changed." if deferred else "No changes."
    resends = f" {counted(totals.resend, 'resource')} with secrets {'resent' if is_over else 'to resend'}."
    prefix = ("Released: " if not plan.desired.restoring else "Rolled back: ") if is_over and parts else ""
    held = f" The secrets of {counted(len(plan.not_resent), 'started runtime')} are not sent, even if they changed."
    return f"{prefix}{summary}{resends if totals.resend else ''}{held if plan.not_resent else ''}"


def _about_maintenance(plan: Plan, *, is_over: bool) -> str:
    count = counted(len(plan.trigger_changes), "trigger")
    if plan.action == "resume":
        done = f"Resumed: {count} started." if is_over else f"{count} to start."
        return done if plan.trigger_changes else "No trigger is paused."
    done = f"Paused: {count} stopped." if is_over else f"{count} to stop."
    already = f" {counted(len(plan.live.paused), 'trigger')} paused already." * bool(plan.live.paused)
    running = (each for key, each in plan.live.resources.items() if each.kind.pausable and each.running)
    others = sum(each.key not in plan.paused_afterwards for each in running)
    return (
        (done if plan.trigger_changes else "No trigger to stop.")
        + already
        + f" {others:,} left running." * bool(others)
    )


def _about_kept(plan: Plan) -> str:
    """Says that a rollback does not reach the earlier state."""
    if not (plan.desired.restoring and plan.kept):
        return ""
    return f" But it keeps {counted(len(plan.kept), 'resource')} that came later."


def _about_the_rest(plan: Plan) -> str:
    actions = [each.action for each in plan.selected.held_back.values()] if plan.selected else []
    counts = {"change": len(actions) - actions.count("resend"), "resend": actions.count("resend")}
    held = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    paused = len(plan.paused_afterwards)
    sentences = [
        f" Partial: {held} held back." * bool(held),
        f" {counted(paused, 'trigger')} left paused." * bool(paused),
    ]
    return "".join(sentences)


def _about_rollbacks(plan: Plan) -> str:
    if (restoring := plan.desired.restoring) and restoring.to is not None:
        to = f"release {restoring.to}" if restoring.to else "before the first release"
        undoes = (
            f", and undoes {numbered('release', restoring.undoes)}" if restoring.undoes and plan.has_changes else ""
        )
        return f" This goes back to {to}{undoes}."
    count = len(brought_back(plan))
    return f" This brings back {counted(count, 'change')} that a rollback removed." if count else ""
