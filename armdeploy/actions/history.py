"""`history`: the releases of one environment, newest first."""

from armdeploy.actions.context import Context
from armdeploy.actions.plan import rebuilt_history
from armdeploy.azure.deployments import Deployments
from armdeploy.core.problems import Refused
from armdeploy.core.threads import parallel_map
from armdeploy.report.history import History, describe_history
from armdeploy.state.history import read_backup
from armdeploy.state.lock import lock_conflict
from armdeploy.state.record import HistoryEntry


def history(context: Context, environment: str) -> History:
    group = context.group(environment)
    clients = context.connect(group)
    with clients.factory.explaining_absence():
        snapshot, _ = clients.records.read_twice()
    record = snapshot.record or rebuilt_history(context, group)
    if not record.history:
        # A mistyped factory has no history either, and this says so.
        clients.factory.read_triggers()
    entries = {each.number: each for each in record.history}
    faults = parallel_map(entries, lambda number: _fault(clients.deployments, entries[number]))
    is_alive = lock_conflict(snapshot, context.owner) is not None
    found = describe_history(group.target, record, faults, is_alive=is_alive, is_rebuilt=snapshot.record is None)
    return found.model_copy(update={"notes": list(map(context.report.pasteable, found.notes))})


def _fault(deployments: Deployments, entry: HistoryEntry) -> str | None:
    """Says what is wrong with a backup that a rollback may need."""
    try:
        if entry.changed_factory:
            read_backup(deployments, entry)
    except Refused as refusal:
        return refusal.problems[0].message
    return None
