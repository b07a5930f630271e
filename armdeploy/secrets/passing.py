"""Follows a secret back through the parameters and variables that pass it on."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from armdeploy.secrets.literals import COMPUTED, typed_texts
from armdeploy.secrets.names import Suspicion, is_password_name, suspicion_of

ANY = "*"
"""The owner of the global parameters, and of a parameter whose resource is not known."""

_LABEL = re.compile(r"""(?<![\w-])([\w-]++)[\\"']*+\ ?[=:]\ ?[\\"']*+\Z""")
_LONGEST_LABEL = 80


class Slot(NamedTuple):
    """A parameter or a variable. All of it is in lower case."""

    owner: str
    section: str
    name: str


class Passing:
    """Knows which slots hold a secret. Facts may come in any order, and each is followed once."""

    def __init__(self) -> None:
        self.secret: set[Slot] = set()
        self._sources: dict[Slot, list[Slot]] = {}

    def mark(self, slots: Iterable[Slot]) -> None:
        waiting = list(slots)
        while waiting:
            self.secret.add(slot := waiting.pop())
            waiting += self._sources.pop(slot, ())

    def connect(self, source: Slot, target: Slot) -> None:
        """Notes that the source's value is passed to the target."""
        if target in self.secret:
            self.mark([source])
        else:
            self._sources.setdefault(target, []).append(source)


class Use(NamedTuple):
    slot: Slot
    is_password: bool
    """It follows a label such as `password=`."""
    names_vault_secret: bool
    """It follows `/secrets/` in a URL."""


def uses_in(text: str, owner: str) -> Iterator[Use]:
    """Yields the slots that would hold a secret if the value of this expression were one."""
    for joined in typed_texts(text):
        is_alone = joined.text == COMPUTED
        for position, read in joined.reads:
            before = joined.text[max(0, position - _LONGEST_LABEL) : position]
            label = found[1] if (found := _LABEL.search(before)) else ""
            # A secret that is put together also has plain parts, such as a server and a user.
            is_plain = (label and suspicion_of(label) < Suspicion.WEAK and before.rstrip("\\\"' ")[-1] == "=") or (
                not (is_alone or label) and suspicion_of(read.member or read.name) is Suspicion.IDENTIFIER
            )
            # Such a member is masked by its name, so the rest of its object can stay readable.
            if not is_plain and suspicion_of(read.member) is not Suspicion.CERTAIN:
                slot = Slot(ANY if read.section == "globalparameters" else owner, read.section, read.name.lower())
                yield Use(slot, is_password_name(label), before.endswith("/secrets/"))
