"""The numbered releases of a factory: which are kept, and their backups in the deployment history."""

from collections.abc import Iterable, Sequence

from armdeploy.azure.deployments import Deployments
from armdeploy.core.problems import Problem, Refused
from armdeploy.core.threads import parallel_map
from armdeploy.state.backup import Backup
from armdeploy.state.documents import PART_SIZE, pack, read_document, unpack, write_document
from armdeploy.state.record import HistoryEntry, Outcome, Record

KEPT = 20
"""How many releases a rollback can take back."""
SLOTS = 55
"""With the record's two names and the three of a release, these make 60 entries of the deployment history."""

_MOST_PARTS = 20
_KEPT_WITHOUT_CHANGES = 80


def slot_name(slot: int) -> str:
    return f"h{slot:02}"


def parts_of_backup(backup: Backup) -> list[str]:
    """Packs a backup for as many slots as it needs. Returns nothing if it is too large to keep."""
    packed = pack(backup.to_text())
    parts = [packed[start : start + PART_SIZE] for start in range(0, len(packed), PART_SIZE)]
    return parts if len(parts) <= _MOST_PARTS else []


def next_number(record: Record | None) -> int:
    return record.history[-1].number + 1 if record and record.history else 1


def with_entry(record: Record, entry: HistoryEntry, parts: int) -> Record:
    """Adds an entry. It takes the next free slots in turn, so a late write meets its own slot and no later one's."""
    while True:
        needed = [each for each in record.history if each.changed_factory and each.slots]
        taken = {slot for each in needed for slot in each.slots}
        runs = ([(record.next_slot + skip + part) % SLOTS for part in range(parts)] for skip in range(SLOTS))
        if (slots := next((each for each in runs if taken.isdisjoint(each)), None)) is not None:
            history = (*record.history, entry.changed(slots=tuple(slots)))
            return record.changed(history=history, next_slot=(slots[-1] + 1) % SLOTS if slots else record.next_slot)
        record = _without(record, needed[:1])


def with_outcome(record: Record, outcome: Outcome) -> Record:
    """Ends the running entry, if there is one, and drops the oldest entries."""
    if not record.history or (entry := record.history[-1]).outcome != "running":
        return record
    history = (*record.history[:-1], entry.changed(outcome=outcome))
    changing = [each for each in history if each.changed_factory]
    others = [each for each in history if not each.changed_factory]
    return _without(record.changed(history=history), [*changing[:-KEPT], *others[:-_KEPT_WITHOUT_CHANGES]])


def _without(record: Record, dropped: Sequence[HistoryEntry]) -> Record:
    oldest = max([record.oldest_target, *(each.number for each in dropped if each.changed_factory)])
    numbers = {each.number for each in dropped}
    history = tuple(each for each in record.history if each.number not in numbers and each.number > oldest)
    return record.changed(history=history, oldest_target=oldest)


def write_backup(deployments: Deployments, entry: HistoryEntry, parts: Sequence[str]) -> None:
    by_slot = dict(zip(entry.slots, parts, strict=True))
    parallel_map(by_slot, lambda slot: write_document(deployments, slot_name(slot), by_slot[slot]))


def read_backup(deployments: Deployments, entry: HistoryEntry) -> Backup:
    """Raises Refused if it is missing or damaged. A read can lag behind a write, so it tries three times."""
    name = deployments.name(slot_name(entry.slots[0])) if entry.slots else ""

    def read() -> Backup | str:
        documents = parallel_map(entry.slots, lambda slot: read_document(deployments, slot_name(slot))).values()
        if not all(documents):
            return f"is missing: the deployment {name} was pruned or deleted"
        backup = _parsed(deployments, "".join(each.packed for each in documents if each))
        return backup if backup and backup.run.id == entry.run.id else f"is damaged, in the deployment {name}"

    found: Backup | str = "is not in the deployment history"
    if entry.slots:
        found = deployments.client.retry(
            read, lambda last: last.pause_from((0.2, 0.5)) if isinstance(last.result, str) else None
        )
    if isinstance(found, str):
        raise Refused(Problem("bad-backup", f"The backup of {entry.run.action} {entry.number} {found}."))
    return found


def rebuild_history(deployments: Deployments, files: Iterable[Backup] = ()) -> Record:
    """Makes a record that has only a history, from the backups that outlived a lost record."""
    documents = parallel_map(range(SLOTS), lambda slot: read_document(deployments, slot_name(slot)))
    packed = {slot: document.packed for slot, document in documents.items() if document}
    # A file without a record is from a run that was killed, or that never got the lock.
    ended = sorted((each for each in files if each.record), key=lambda each: each.run.time)
    entries = {each.run.number or 0: (each.record.history[-1].changed(slots=()), each) for each in ended if each.record}
    for first in packed:
        slots = [first]
        while len(packed[slots[-1]]) == PART_SIZE and len(slots) < _MOST_PARTS and (slots[-1] + 1) % SLOTS in packed:
            slots.append((slots[-1] + 1) % SLOTS)
        if (backup := _parsed(deployments, "".join(map(packed.__getitem__, slots)))) and backup.run.number:
            known = entries[backup.run.number][0] if backup.run.number in entries else None
            entry = (
                known if known and known.run.id == backup.run.id else HistoryEntry(run=backup.run, outcome="unknown")
            )
            entries[backup.run.number] = entry.changed(slots=tuple(slots)), backup
    # Go back for as long as each backup's predecessor is there too.
    history, number = list[HistoryEntry](), max(entries, default=0)
    while number in entries and len(history) < KEPT:
        entry, backup = entries.pop(number)
        history, number = [entry, *history], backup.follows
    next_slot = next(((each.slots[-1] + 1) % SLOTS for each in reversed(history) if each.slots), 0)
    return Record(factory=deployments.target.id, history=tuple(history), oldest_target=number, next_slot=next_slot)


def _parsed(deployments: Deployments, packed: str) -> Backup | None:
    try:
        return Backup.from_text(unpack(packed), deployments.target, "", "")
    except Refused:
        return None
