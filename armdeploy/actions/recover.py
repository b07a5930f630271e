"""`recover`: ends a killed release, starts the triggers that it left stopped, and renews lost subscriptions."""

from dataclasses import dataclass

from armdeploy.actions.context import Context
from armdeploy.config.group import Group
from armdeploy.core.problems import Problem, some_of
from armdeploy.release.recovery import Recovered, Recovery
from armdeploy.release.triggers import resubscribe, unsubscribed_triggers
from armdeploy.state.lock import refuse_if_locked
from armdeploy.state.record import Record


@dataclass(frozen=True)
class RecoverResult:
    messages: list[str]
    """What was done, and what to do next."""
    problems: list[Problem]


def recover(context: Context, environment: str) -> RecoverResult:
    group = context.group(environment)
    clients = context.connect(group)
    with clients.factory.explaining_absence():
        snapshot, _ = clients.records.read_twice()
    refuse_if_locked(snapshot, context.owner, group.rules, recovering=True)
    messages, problems = list[str](), list[Problem]()
    if (record := snapshot.record) and (record.pending or record.failed_starts):
        context.confirm(
            f"Recover the last release to {group.target.factory}, and start the triggers that it left stopped?"
        )
        recovered = recover_run(context, group, record, snapshot.time)
        messages, problems = _describe(recovered, record), list(recovered.problems)
    if unsubscribed := unsubscribed_triggers(clients.factory, clients.factory.read_triggers(), group.rules):
        names = some_of((each.label for each in unsubscribed), 50)
        context.confirm(f"Subscribe {names} to their events again?")
        failures = resubscribe(clients.factory, unsubscribed, context.progress)
        problems += failures
        messages += [] if failures else [f"Subscribed {names} again."]
    messages = messages or ([] if problems else ["Nothing to recover."])
    if record and record.half_deployed and not record.pending:
        messages.append("The factory is still partly changed: release again, or run `armdeploy rollback`.")
    return RecoverResult(list(map(context.report.pasteable, messages)), context.report.with_pasteable_hints(problems))


def recover_run(context: Context, group: Group, record: Record, now: float) -> Recovered:
    recovery = Recovery(context.connect(group), record, now, context.owner, group.rules, context.progress)
    return context.run_cancellable(recovery.run, recovery.cancel)


def _describe(recovered: Recovered, record: Record) -> list[str]:
    messages = [f"Started {some_of((each.label for each in recovered.started), 50)}."] if recovered.started else []
    action = record.pending.run.action if record.pending else "recovery"
    if action == "recovery":
        return messages
    if action in ("pause", "resume"):
        return [
            *messages,
            f"The {action} is finished now." if recovered.deployed else f"Run `armdeploy {action}` again.",
        ]
    if recovered.deployed and record.pending and record.pending.verifies:
        advice = "Release again to run them and start the new triggers, or run `armdeploy rollback`."
        return [*messages, f"The release is deployed, but unverified: its smoke tests did not pass. {advice}"]
    again = "release again" if action == "release" else "roll back again"
    if recovered.deployed:
        return [*messages, f"The {action} was fully deployed: {again} to finish its resends and deletions."]
    if not recovered.has_written:
        return [*messages, f"The {action} had changed no resource, so there is nothing to roll back: {again}."]
    instead = ", or run `armdeploy rollback`" if action == "release" else ""
    return [*messages, f"The {action} was not fully deployed: {again} to complete it{instead}."]
