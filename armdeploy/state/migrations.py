"""Converts the content of earlier versions of the stored formats."""

from armdeploy.core.jsonvalues import Json

_OUTCOMES = {"finished": "done", "deployed": "incomplete", "half-deployed": "failed"}


def record_from_version_1(old: dict[str, Json]) -> dict[str, Json]:
    pending, last = old.get("underway"), old.get("last")
    being_written = pending.get("intended", {}) if pending else {}
    entries = {label: _state(entry, label in being_written) for label, entry in old.get("entries", {}).items()}
    history = _history(old)
    numbered = {entry["run"]["id"]: entry["run"] for entry in history}
    if pending:
        pending = {**pending, "run": numbered.get(pending["run"]["id"], pending["run"]), "writes": list(being_written)}
    retired = [label for label, entry in entries.items() if entry.get("retired")]
    return {
        **old,
        "last": last and numbered.get(last["id"], last),
        "half_deployed": old.get("progress") == "half-deployed" and (last or {}).get("action") != "rollback",
        "history": history,
        "pending": pending,
        "failed_starts": old.get("left_off", []),
        "never_started": old.get("unborn", []),
        "removed_triggers": {label: {"time": last["time"]} for label in retired if last},
        "entries": entries,
    }


def backup_from_version_1(old: dict[str, Json]) -> dict[str, Json]:
    return {**old, "resources": [{**saved, "has_hidden_secret": saved["sealed"]} for saved in old["resources"]]}


def _state(old: dict[str, Json], is_being_written: bool) -> dict[str, Json]:
    """Version 1 lists a resource's fingerprints: the accepted one, then the intended one."""
    known = old.get("known", [])
    names = ["fingerprint", "intended"][-len(known) if is_being_written else 0 :]
    own_secrets = bool(old.get("released") and old.get("secrets"))
    return {
        **old,
        **dict(zip(names, known, strict=False)),
        "version": 1,
        "hotfix": old.get("foreign"),
        "own_secrets": own_secrets,
    }


def _history(old: dict[str, Json]) -> list[Json]:
    """Version 1 knew only the releases that a rollback undoes. They are numbered from 1."""
    pending, last = old.get("underway") or {}, old.get("last") or {}
    ended = old.get("undoable", [])
    history = [{"run": run, "outcome": "failed"} for run in ended]
    if history:
        history[-1]["outcome"] = _OUTCOMES[old.get("progress", "finished")]
    if last.get("action") == "rollback":
        history.append({"run": {**last, "to": 0}, "outcome": "done"})
    if pending.get("undoable", ended) != ended:
        history.append({"run": pending["run"], "outcome": "running"})
    elif pending and pending["run"]["action"] == "rollback":
        history.append({"run": {**pending["run"], "to": 0}, "outcome": "running"})
    return [{**entry, "run": {**entry["run"], "number": number}} for number, entry in enumerate(history, 1)]
