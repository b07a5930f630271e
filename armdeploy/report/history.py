"""A factory's history as text or JSON."""

from collections.abc import Iterator, Mapping
from typing import Literal

from armdeploy.adf.resources import Target
from armdeploy.report.document import RunEntry
from armdeploy.report.lines import BLANK, Line, line, safe_json
from armdeploy.report.text import section
from armdeploy.state.record import Record
from armdeploy.state.stored import Model

_OUTCOMES = {
    "running": "under way",
    "unfinished": "never finished",
    "incomplete": "deployed, but not finished",
    "undone": "failed, and undone",
    "failed": "failed, and not wholly undone",
    "nothing-written": "ended with nothing written",
    "unknown": "outcome unknown",
}


class PastRelease(RunEntry):
    outcome: str
    totals: dict[str, int]
    """What it set out to do: how many resources or triggers for each action."""
    fault: str | None
    """Why a rollback cannot go back past it."""


class History(Model):
    format: Literal["armdeploy-history"] = "armdeploy-history"
    version: Literal[1] = 1
    factory: str
    releases: list[PastRelease]
    """Newest first."""
    oldest_target: int
    """The lowest number that `rollback --to` takes, with nothing but the deployment history."""
    notes: list[str]


def describe_history(
    target: Target, record: Record, faults: Mapping[int, str | None], *, is_alive: bool, is_rebuilt: bool
) -> History:
    releases = [
        PastRelease(
            **dict(RunEntry.of(each.run)),
            outcome="unfinished" if each.outcome == "running" and not is_alive else each.outcome,
            totals=each.totals,
            fault=faults[each.number],
        )
        for each in reversed(record.history)
    ]
    oldest = max([record.oldest_target, *(number for number, fault in faults.items() if fault)])
    notes = ["The release record is lost. This list comes from the backups that are left."] * (
        is_rebuilt and bool(releases)
    )
    notes += [f"A rollback can go back as far as release {oldest}."] * (oldest > 0)
    notes += ["Run `armdeploy recover` to clean up after the one that never finished."] * any(
        each.outcome == "unfinished" for each in releases
    )
    return History(factory=target.factory, releases=releases, oldest_target=oldest, notes=notes)


def history_json(history: History) -> str:
    return safe_json(history.model_dump(mode="json"))


def history_lines(history: History) -> Iterator[Line]:
    yield line(0, (f"Releases of {history.factory}", "bold"))
    if not history.releases:
        yield line(2, "There is none yet.")
    for each in history.releases:
        action = each.action if each.to is None else f"rollback to {each.to}"
        action += ", partial" * each.partial + ", unverified" * each.unverified
        outcome = _OUTCOMES.get(each.outcome, each.outcome), "green" if each.outcome == "done" else "yellow"
        yield BLANK
        yield line(0, (f"{each.number:>3}  {each.time}  {action}: ", "bold"), outcome)
        details = {
            "By": " ".join(filter(None, (each.by, each.url))),
            "Source": each.source + (f", commit {each.commit[:10]}" if each.commit else ""),
            "From": each.promoted_from,
            "Selected": " ".join(each.selection),
            "Groups": each.groups_commit
            and f"commit {each.groups_commit[:10]}{', with edits' * ('-' in each.groups_commit)}",
            "Plan": ", ".join(f"{count:,} to {name}" for name, count in each.totals.items()),
            "Allowed": ", ".join(each.allowed),
        }
        yield from (line(5, (f"{name:<9}", "dim"), text) for name, text in details.items() if text)
        if each.fault:
            yield line(5, (each.fault, "red"))
    yield from section("Notes", (line(2, note) for note in history.notes))
