"""The status of one factory, or of every environment, as text or JSON."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from armdeploy.core.jsonvalues import Json
from armdeploy.core.problems import counted, format_time, some_of
from armdeploy.report.build import NO_RECORD
from armdeploy.report.document import Finding, RunEntry
from armdeploy.report.lines import BLANK, Line, line, safe_json
from armdeploy.report.text import finding_lines, section
from armdeploy.state.drift import Status
from armdeploy.state.record import Run

ACTIONS: dict[str, Literal["create", "update", "delete"]] = {
    "added": "create",
    "changed": "update",
    "deleted": "delete",
}
_UNREAD = "It could not be read."
UNCHECKED = "Event subscriptions were not checked: the Reader role is not allowed to read them."


@dataclass(frozen=True)
class Statuses:
    environments: Mapping[str, Status | list[Finding]]
    """Each environment's status, or the problems that kept it from being read."""

    @property
    def unread(self) -> list[str]:
        return [name for name, each in self.environments.items() if not isinstance(each, Status)]

    @property
    def is_clean(self) -> bool:
        return all(isinstance(each, Status) and each.is_clean for each in self.environments.values())

    @property
    def headline(self) -> str:
        clean = [name for name, each in self.environments.items() if isinstance(each, Status) and each.is_clean]
        others = [name for name in self.environments if name not in clean and name not in self.unread]
        groups = {"As last released": clean, "Not as last released": others, "Could not be read": self.unread}
        return " ".join(f"{title}: {some_of(names, 20)}." for title, names in groups.items() if names)


def statuses_lines(statuses: Statuses) -> Iterator[Line]:
    for name, each in statuses.environments.items():
        if isinstance(each, Status):
            title, *facts = _head_lines(each)
            yield from (line(0, (f"{name}: ", "bold"), *title.spans), *facts)
            yield from (row._replace(indent=row.indent + 2) for row in _verdict_lines(each) if row != BLANK)
        else:
            yield line(0, (f"{name}: ", "bold"), (_UNREAD, "bold red"))
            yield from finding_lines(each, "red", 2)
        yield BLANK
    style = "bold red" if statuses.unread else "bold green" if statuses.is_clean else "bold yellow"
    yield line(0, (statuses.headline, style))


def statuses_json(statuses: Statuses) -> str:
    return safe_json(statuses_document(statuses))


def statuses_document(statuses: Statuses) -> dict[str, Json]:
    def entry(found: Status | list[Finding]) -> Json:
        if isinstance(found, Status):
            return {"read": True, **status_document(found)}
        return {"read": False, "clean": False, "headline": _UNREAD, "problems": [each.model_dump() for each in found]}

    return {
        "format": "armdeploy-statuses",
        "version": 1,
        "clean": statuses.is_clean,
        "headline": statuses.headline,
        "environments": [{"environment": name, **entry(each)} for name, each in statuses.environments.items()],
    }


def status_lines(status: Status) -> list[Line]:
    return [*_head_lines(status), BLANK, *_verdict_lines(status)]


def _head_lines(status: Status) -> Iterator[Line]:
    record, target = status.snapshot.record, status.target
    yield line(0, (f"{target.factory} in {target.resource_group}", "bold"))
    if record and (last := record.last):
        number = f"number {last.number}, " if last.number else ""
        yield line(2, f"Last {last.action}: {number}{format_time(last.time)}, by {last.who}")
        commit = f", commit {last.commit[:10]} of {format_time(last.commit_time or 0)}" if last.commit else ""
        yield line(2, f"Source: {last.source}{commit}")


def _verdict_lines(status: Status) -> Iterator[Line]:
    yield line(0, (status_headline(status), "bold green" if status.is_clean else "bold yellow"))
    yield from section("Drift", (line(2, f"{how:<8} {label}") for label, how in status.drift.items()))
    silent = (line(2, label, (f": {why}", "dim")) for label, why in status.triggers_off.items())
    yield from section("Triggers that should be running", silent)
    record = status.snapshot.record
    yield from section("Paused until `resume`", (line(2, label) for label in status.paused))
    yield from section(
        "Deletions deferred to the next release", (line(2, each) for each in (record.deferred if record else ()))
    )
    yield from section("Notes", [] if status.subscriptions_checked else [line(2, UNCHECKED)])


def status_json(status: Status) -> str:
    return safe_json(status_document(status))


def status_document(status: Status) -> dict[str, Json]:
    record = status.snapshot.record
    pending = record.pending if record else None
    return {
        "format": "armdeploy-status",
        "version": 1,
        "factory": status.target.factory,
        "clean": status.is_clean,
        "headline": status_headline(status),
        "last_release": _run(record.last if record else None),
        "underway": _run(pending.run if pending else None),
        "changes": [_drifted(label, how) for label, how in status.drift.items()],
        "problems": [
            *({"code": "drift", "message": f"{label} was {how}."} for label, how in status.drift.items()),
            *({"code": "trigger-off", "message": f"{label}: {why}."} for label, why in status.triggers_off.items()),
        ],
        "paused": list(status.paused),
        "deferred": list(record.deferred) if record else [],
        "subscriptions_checked": status.subscriptions_checked,
    }


def _drifted(label: str, how: str) -> Json:
    resource_type, _, name = label.partition("/")
    return {
        "action": ACTIONS[how],
        "type": resource_type,
        "name": name,
    }


def _run(run: Run | None) -> Json:
    return run and RunEntry.of(run).model_dump(mode="json")


def status_headline(status: Status) -> str:
    record, sentences = status.snapshot.record, [about_the_last_run(status)]
    if record and record.last and record.last.selection:
        sentences.append(f"That release was partial: {' '.join(record.last.selection)}.")
    if record and record.deferred:
        sentences.append(f"{counted(len(record.deferred), 'deletion')} deferred to the next release.")
    if record and (pause := record.pause):
        since = f"since {format_time(pause.run.time)}, by {pause.run.who}"
        sentences.append(f"{counted(len(status.paused), 'trigger')} paused {since}. `armdeploy resume` ends that.")
    return " ".join(sentences)


def about_the_last_run(status: Status) -> str:
    record, age = status.snapshot.record, status.snapshot.age
    if record is None:
        trace = status.snapshot.trace
        return f"The release record is lost: {trace} is from an earlier release." if trace else NO_RECORD
    if pending := record.pending:
        who = f"A {pending.run.action} by {pending.run.who}"
        if status.is_locked:
            return f"{who} is under way, with its last heartbeat {age:.0f} s ago."
        return f"{who} never finished. Run {status.recover_command}."
    if record.half_deployed:
        return "The last run failed, and was not wholly undone. Release again, or roll back."
    if record.last is None:
        return "No release has finished yet."
    if record.last.unverified:
        return "The last release is unverified: it ended before its smoke tests did. Release again, or roll back."
    if record.last.partial and record.last.action == "rollback":
        return "The last rollback was partial: it could not restore everything. Roll back again, or release."
    return (
        "The factory is as last released."
        if not (status.drift or status.triggers_off)
        else "The factory is not as last released."
    )
