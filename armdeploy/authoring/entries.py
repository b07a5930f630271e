"""The entries that `init` has worked out for one environment, and their text in a variable group."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby

from armdeploy.authoring.offers import offer_plain_value, plain_value_entry
from armdeploy.authoring.secret_variables import SecretVariables
from armdeploy.authoring.yaml_writing import flow, scalar, with_macros_escaped
from armdeploy.config.variables import MACRO
from armdeploy.core.jsonvalues import ABSENT, Json
from armdeploy.core.paths import PropertyPath, format_path
from armdeploy.core.problems import Location
from armdeploy.desired.model import PlainValue


@dataclass(frozen=True)
class Entry:
    """A line of YAML, without its indentation."""

    text: str
    reason: str = ""
    """The comment above it. Neighbours with the same reason share one."""
    is_offer: bool = False
    """Whether it is written as a comment, for the user to decide."""
    is_blank: bool = False
    """Whether it lacks its value, so that the group is refused until the user fills it in or deletes it."""


@dataclass
class Entries:
    """Each field is the key of that name."""

    secrets: list[Entry] = field(default_factory=list)
    replace: list[Entry] = field(default_factory=list)
    rename: list[Entry] = field(default_factory=list)
    parameters: list[Entry] = field(default_factory=list)
    global_parameters: list[Entry] = field(default_factory=list)
    inherit: list[Entry] = field(default_factory=list)
    patches: list[Entry] = field(default_factory=list)
    ignore: list[Entry] = field(default_factory=list)
    triggers: list[Entry] = field(default_factory=list)
    allow: list[Entry] = field(default_factory=list)

    def offer_plain_value(self, value: PlainValue, reason: str, secrets: SecretVariables) -> None:
        section = getattr(self, plain_value_entry(value)[0])
        section.append(Entry(offer_plain_value(value, secrets).removeprefix("# "), reason, is_offer=True))

    def without_blanks(self) -> "Entries":
        return Entries(**{key: [each for each in entries if not each.is_blank] for key, entries in vars(self).items()})

    def count_blanks(self) -> int:
        return sum(each.is_blank for entries in vars(self).values() for each in entries)

    def paragraphs(self) -> Iterator[list[str]]:
        return ([f"{key}:", *_lines(entries)] for key, entries in vars(self).items() if entries)

    def variables(self) -> list[str]:
        """Lists the variables that a release will need."""
        texts = (each.text for entries in vars(self).values() for each in entries if not each.is_offer)
        return list(dict.fromkeys(name for text in texts for name in MACRO.findall(text) if name))


def _lines(entries: Iterable[Entry]) -> Iterator[str]:
    for reason, neighbours in groupby(entries, key=lambda each: each.reason):
        yield from (f"  # {line}" for line in reason.splitlines())
        yield from (f"  {'# ' if each.is_offer else ''}{each.text}" for each in neighbours)


def blank(text: str, where: Location, what_to_do: str) -> Entry:
    """Returns the entry that stands for a line of another tool's file which was not carried over."""
    reason = f"{where} was not carried over. A release is refused until you decide:\n{what_to_do}"
    return Entry(text, reason, is_blank=True)


def item(text: str) -> str:
    """Returns a list's item that holds literal text."""
    return f"- {scalar(with_macros_escaped(text))}"


def patch(resource: str, path: PropertyPath, value: Json = ABSENT, *, add: bool = False) -> str:
    """Returns a patch, which removes the property if it has no value. `value` must have its macros escaped."""
    resource_text, path_text = (flow(with_macros_escaped(text)) for text in (resource, format_path(path)))
    action = "remove: true" if value is ABSENT else f"value: {flow(value)}{', add: true' if add else ''}"
    return f"- {{resource: {resource_text}, path: {path_text}, {action}}}"
