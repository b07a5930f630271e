"""The steps of `recover`."""

from armdeploy.cli.reach import reach_azure
from armdeploy.cli.session import Session
from armdeploy.cli.signals import cancellably
from armdeploy.cli.terminal import show
from armdeploy.config.group import Group
from armdeploy.core.problems import ArmdeployError, Problem, Refused, some_of
from armdeploy.release.recovery import Recovery, Settlement, needs_settling
from armdeploy.release.triggers import resubscribe, unsubscribed_triggers
from armdeploy.report.lines import line
from armdeploy.state.lock import live_rival, this_owner
from armdeploy.state.record import Record


def recover(session: Session, group: Group, *, yes: bool, in_sandbox: bool) -> None:
    azure, me = reach_azure(session, group, in_sandbox=in_sandbox), this_owner(session.environ)
    snapshot = azure.records.read()
    if (rival := live_rival(snapshot, me, recovering=True)) and not group.rules.allows(rival):
        raise Refused(rival)

    def agree(question: str) -> None:
        session.require_someone_to_ask(yes)
        if not yes:
            session.confirm(question)

    said: list[str] = []
    problems: list[Problem] = []
    if (record := snapshot.record) and needs_settling(record):
        agree(f"Settle the last release to {group.target.factory}, and start the triggers that it left off?")
        settlement = cancellably(Recovery(azure, record, snapshot.time, me, group.rules, session.progress))
        problems += settlement.problems
        said += _account_of(settlement, record)
    if deaf := unsubscribed_triggers(azure.factory, azure.factory.read_triggers(), group.rules):
        names = some_of((each.label for each in deaf), 50)
        agree(f"Subscribe {names} to their events again?")
        failures = resubscribe(azure.factory, deaf, session.progress)
        problems += failures
        said += [] if failures else [f"Subscribed {names} again."]
    show(line(0, text) for text in said or ([] if problems else ["Nothing to recover."]))
    if problems:
        raise ArmdeployError(*problems)


def _account_of(settlement: Settlement, record: Record) -> list[str]:
    said = [f"Started {some_of((each.label for each in settlement.started), 50)}."] if settlement.started else []
    action = record.underway.run.action if record.underway else "recovery"
    if action == "recovery":
        return said
    again = "release again" if action == "release" else "roll back again"
    if settlement.deployed:
        return [*said, f"The {action} was fully deployed: {again} to finish its resends and deletions."]
    instead = ", or run `armdeploy rollback`" if action == "release" else ""
    return [*said, f"The {action} was not fully deployed: {again} to complete it{instead}."]
