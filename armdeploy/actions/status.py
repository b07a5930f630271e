"""`status`: the last release, drift since, and triggers that should be running."""

import threading

from armdeploy.actions.context import Context
from armdeploy.actions.released import released_bodies, unknown_reason
from armdeploy.adf.kinds import TRIGGERS
from armdeploy.adf.resources import Key, Resource, labels_of, parse_label
from armdeploy.config.group import Group
from armdeploy.config.rules import Rules
from armdeploy.core.files import display_path
from armdeploy.core.problems import ArmdeployError, Problem, Refused, some_of
from armdeploy.core.threads import parallel_map
from armdeploy.release.triggers import unsubscribed_triggers
from armdeploy.report.build import findings
from armdeploy.report.document import Report
from armdeploy.report.hotfixes import Hotfixes, report_of_status, report_of_statuses
from armdeploy.report.next_steps import with_environment
from armdeploy.report.status import Statuses
from armdeploy.state.drift import Status, drift_left_in_place, drift_since_release
from armdeploy.state.lock import lock_conflict
from armdeploy.state.record import Record
from armdeploy.state.triggers import stopped_by_hand

_UNSUBSCRIBED = "it runs, but has lost its event subscription; `recover` renews that"
_BY_HAND = "it ran, and someone has stopped it; start it, or set it to stopped under `triggers`"


def status(context: Context, environment: str) -> Status:
    return _status_of(context, context.group(environment))


def status_of_all(context: Context, *, with_live: bool = False) -> Statuses:
    """Reads every environment at once. One that cannot be read gives its problems in place of a status."""
    names = context.folder.environments
    if not names:
        message = f"There is no environment in {display_path(context.groups)}."
        raise Refused(Problem("no-groups", message, "Run `armdeploy init ENV...`."))
    connecting = threading.Lock()

    def read(name: str) -> Status | ArmdeployError:
        try:
            # One at a time, as all environments share one sandbox.
            with connecting:
                group = context.group(name)
                context.connect(group)
            return _status_of(context, group, with_live=with_live)
        except ArmdeployError as error:
            return error

    found = parallel_map(names, read)
    return Statuses(
        {
            name: each if isinstance(each, Status) else findings(each.problems, context.redactor)
            for name, each in found.items()
        }
    )


def status_report(context: Context, environment: str | None, *, with_diff: bool) -> Report:
    """Gives the status of one environment, or of all, as a report. `with_diff` adds what each hotfix changed."""
    if environment is not None:
        found = _status_of(context, context.group(environment), with_live=True)
        return report_of_status(context.report, found, _hotfixes(context, environment, found, with_diff))
    every = status_of_all(context, with_live=True)
    read = {name: each for name, each in every.environments.items() if isinstance(each, Status)}
    hotfixes = {name: _hotfixes(context, name, each, with_diff) for name, each in read.items()}
    return report_of_statuses(context.report, every, hotfixes)


def _hotfixes(context: Context, environment: str, found: Status, with_diff: bool) -> Hotfixes:
    record = found.snapshot.record
    if not (with_diff and record):
        return Hotfixes.listed(found)
    group = context.group(environment)
    hotfixes = _compared(context, group, found, record) if found.drift else Hotfixes.listed(found)
    if older := drift_left_in_place(found.live, record, group.rules):
        hotfixes.notes.append(
            f"The last run left earlier changes by hand in place, in {some_of(older, 20)}. "
            f"`armdeploy pull {environment} --out DIR --dry-run` shows what your files lack of them."
        )
    return hotfixes


def _compared(context: Context, group: Group, found: Status, record: Record) -> Hotfixes:
    keys = [parse_label(label) for label, how in found.drift.items() if how != "added"]
    with context.progress.step(f"Find what was released to {group.environment}"):
        released = released_bodies(context, group, found.live, record, keys)
    unknown = {key: unknown_reason(record, key) for key in keys if key not in released}
    return Hotfixes.compared(context.report, found, released, unknown)


def _status_of(context: Context, group: Group, *, with_live: bool = False) -> Status:
    clients, rules = context.connect(group), group.rules
    live, snapshot = clients.read(context.progress)
    record = snapshot.record
    managed = [each for _, each in sorted(live.resources.items()) if not rules.ignores(each)]
    unsubscribed = unsubscribed_triggers(
        clients.factory, (each for each in managed if each.key not in live.paused), rules
    )
    by_hand = stopped_by_hand(live.resources, record, rules)
    off = {
        each.label: why
        for each in managed
        if each.kind.pausable and (why := _why_it_should_run(each, record, rules, by_hand))
    }
    off |= {each.label: _UNSUBSCRIBED for each in unsubscribed or ()}
    drift = drift_since_release(live.resources, record, rules) if record else {}
    return Status(
        group.target,
        snapshot,
        drift,
        off,
        unsubscribed is not None,
        lock_conflict(snapshot, context.owner) is not None,
        paused=tuple(labels_of(live.resources[key] for key in live.paused)),
        live=live.resources if with_live else {},
        recover_command=with_environment(
            "`armdeploy recover`",
            group.environment,
            group.target,
            context.report.invocation,
            sandbox=context.in_sandbox,
        ),
    )


def _why_it_should_run(trigger: Resource, record: Record | None, rules: Rules, by_hand: set[Key]) -> str | None:
    if trigger.running:
        return None
    if record and trigger.key in record.pending_restarts:
        return "a release left it stopped; `recover` starts it"
    rule = rules.state_for(trigger) if trigger.type == TRIGGERS else None
    if rule == "started" and (record is None or record.state_of(trigger.key).released):
        return "the variable group says started; a release starts it"
    return _BY_HAND if trigger.key in by_hand else None
