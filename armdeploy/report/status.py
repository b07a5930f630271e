"""A factory's status as text or JSON."""

from collections.abc import Iterator

from armdeploy.core.jsonvalues import Json
from armdeploy.core.problems import format_time
from armdeploy.report.build import NO_RECORD
from armdeploy.report.document import RunEntry
from armdeploy.report.lines import BLANK, Line, line, safe_json
from armdeploy.report.text import section
from armdeploy.state.drift import Status
from armdeploy.state.record import LOCK_TIMEOUT, Run

_UNCHECKED = "Event subscriptions were not checked: the Reader role is not allowed to read them."


def status_lines(status: Status) -> Iterator[Line]:
    record, target = status.snapshot.record, status.target
    yield line(0, (f"{target.factory} in {target.resource_group}", "bold"))
    if record and (last := record.last):
        number = f"number {last.number}, " if last.number else ""
        yield line(2, f"Last {last.action}: {number}{format_time(last.time)}, by {last.who}")
        commit = f", commit {last.commit[:10]} of {format_time(last.commit_time or 0)}" if last.commit else ""
        yield line(2, f"Source: {last.source}{commit}")
    yield BLANK
    yield line(0, (_headline(status), "bold green" if status.is_clean else "bold yellow"))
    yield from section("Drift", (line(2, f"{how:<8} {label}") for label, how in status.drift.items()))
    silent = (line(2, label, (f": {why}", "dim")) for label, why in status.triggers_off.items())
    yield from section("Triggers that should be running", silent)
    yield from section("Notes", [] if status.subscriptions_checked else [line(2, _UNCHECKED)])


def status_json(status: Status) -> str:
    record = status.snapshot.record
    pending = record.pending if record else None
    document = {
        "format": "armdeploy-status",
        "version": 1,
        "factory": status.target.factory,
        "clean": status.is_clean,
        "headline": _headline(status),
        "last_release": _run(record.last if record else None),
        "underway": _run(pending.run if pending else None),
        "changes": [_drifted(label, how) for label, how in status.drift.items()],
        "problems": [
            *({"code": "drift", "message": f"{label} was {how}."} for label, how in status.drift.items()),
            *({"code": "trigger-off", "message": f"{label}: {why}."} for label, why in status.triggers_off.items()),
        ],
        "subscriptions_checked": status.subscriptions_checked,
    }
    return safe_json(document)


def _drifted(label: str, how: str) -> Json:
    resource_type, _, name = label.partition("/")
    return {
        "action": {"added": "create", "changed": "update", "deleted": "delete"}[how],
        "type": resource_type,
        "name": name,
    }


def _run(run: Run | None) -> Json:
    return run and RunEntry.of(run).model_dump(mode="json")


def _headline(status: Status) -> str:
    record, age = status.snapshot.record, status.snapshot.age
    if record is None:
        trace = status.snapshot.trace
        return f"The release record is lost: {trace} is from an earlier release." if trace else NO_RECORD
    if pending := record.pending:
        who = f"A {pending.run.action} by {pending.run.who}"
        if pending.owner and age < LOCK_TIMEOUT:
            return f"{who} is under way, with its last heartbeat {age:.0f} s ago."
        return f"{who} never finished. Run `armdeploy recover`."
    if record.half_deployed:
        return "The last run failed, and was not wholly undone. Release again, or roll back."
    if record.last is None:
        return "No release has finished yet."
    if record.last.partial:
        return "The last rollback was partial: it could not restore everything. Roll back again, or release."
    return "The factory is as last released." if status.is_clean else "The factory is not as last released."
