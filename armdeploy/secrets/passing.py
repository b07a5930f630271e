"""Follows a secret back through the parameters, variables, loops and outputs that pass it on."""

import re
from collections.abc import Collection, Iterator, Set
from typing import NamedTuple

from armdeploy.core.regex import lazy_pattern
from armdeploy.secrets.literals import COMPUTED, typed_texts
from armdeploy.secrets.looks import Span, is_secret_value
from armdeploy.secrets.names import Suspicion, suspicion_of

ANY = "*"
"""The owner of the global parameters, and of a parameter whose resource is not known."""
WHOLE = ""
"""Stands where a member's name would, if all of a value is meant."""
RETURN_VALUE = "pipelinereturnvalue"
"""The variable that a pipeline returns."""

_LABEL = lazy_pattern(r"""(?<![\w-])([\w-]++)[\\"']*+\ ?[=:]\ ?[\\"']*+\Z""")
_LONGEST_LABEL = 80


class Slot(NamedTuple):
    """A parameter, a variable, or what an activity passes on. All of it is in lower case."""

    owner: str
    section: str
    name: str


class _Source(NamedTuple):
    slot: Slot
    member: str
    labels: Collection[str]

    def behind(self, secret_member: str) -> tuple[Slot, str]:
        """Returns what is secret here if that member of the target is."""
        return self.slot, self.member if secret_member == WHOLE or secret_member in self.labels else secret_member


class Passing:
    """Knows which slots hold a secret, and in which members, at any depth. Facts may come in any order."""

    def __init__(self) -> None:
        self.count = 0
        self._secret: dict[Slot, set[str]] = {}
        self._sources: dict[Slot, list[_Source]] = {}

    def secret_members(self, slot: Slot) -> Set[str]:
        return frozenset(self._secret.get(slot, ()))

    def mark(self, slot: Slot, member: str = WHOLE) -> None:
        waiting = [(slot, member)]
        while waiting:
            slot, member = waiting.pop()
            if member not in (known := self._secret.setdefault(slot, set())):
                known.add(member)
                self.count += 1
                waiting += (source.behind(member) for source in self._sources.get(slot, ()))

    def connect(self, source: Slot, target: Slot, member: str = WHOLE, labels: Collection[str] = ()) -> None:
        """Notes that the source, or a member of it, is passed to the target, and stands there under `labels`."""
        self._sources.setdefault(target, []).append(new := _Source(source, member, labels))
        for each in self.secret_members(target):
            self.mark(*new.behind(each))


class Use(NamedTuple):
    slot: Slot
    member: str
    label: str
    """The name before it, as in `password=` or `"password":`."""
    names_vault_secret: bool
    """It follows `/secrets/` in a URL."""


def uses_in(text: str, owner: str, loop: str) -> Iterator[Use]:
    """Yields what would hold a secret if the value of this expression were one. `loop` is the ForEach around it."""
    for joined in typed_texts(text):
        is_alone = joined.text == COMPUTED
        for position, read in joined.reads:
            before = joined.text[max(0, position - _LONGEST_LABEL) : position]
            label = found[1] if (found := _LABEL.search(before)) else ""
            # An activity's name says what it does, and not what it gives.
            name = read.member or ("" if read.section == "activities" else read.name)
            # A secret that is put together also has plain parts, such as a server and a user.
            is_plain = (label and suspicion_of(label) < Suspicion.WEAK and before.rstrip("\\\"' ")[-1] == "=") or (
                not (is_alone or label) and suspicion_of(name) is Suspicion.IDENTIFIER
            )
            if not is_plain:
                holder = ANY if read.section == "globalparameters" else owner
                slot = Slot(holder, read.section, (read.name or loop).lower())
                yield Use(slot, read.member.lower(), label, before.endswith("/secrets/"))


def member_spans(text: str, member: str) -> list[Span] | None:
    """Finds a member's values in JSON text. None if the text names the member in a way that cannot be read."""
    # A function such as setProperty takes the name as a literal of its own.
    name = rf"""["'{COMPUTED}]{re.escape(member)}\\*+["'{COMPUTED}]"""
    pair = re.compile(rf"""{name}(?:\s*+:\s*+(?:"((?:[^"\\]++|\\.)*+)"|'([^']*+)'|([\w.{COMPUTED}-]++)))?""", re.I)
    if not (results := typed_texts(text)):
        return _values_of(pair, text)
    spans: list[Span] = []
    for joined in results:
        if (found := _values_of(pair, joined.text)) is None:
            return None
        spans += joined.traced(found)
    return spans


def _values_of(pair: re.Pattern[str], text: str) -> list[Span] | None:
    pairs = list(pair.finditer(text))
    if not all(each.lastindex for each in pairs):
        return None
    spans = (each.span(each.lastindex or 0) for each in pairs)
    return [(start, end) for start, end in spans if is_secret_value(Suspicion.CERTAIN, text[start:end])]
