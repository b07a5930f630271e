"""Finds the secrets in a resource: by what marks them, then by their names, then by their look."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple, Protocol, TypeAlias

from armdeploy.core.jsonvalues import Json, dig, strings_in
from armdeploy.core.paths import PathStep, PropertyPath, item_steps
from armdeploy.secrets.commands import command_spans
from armdeploy.secrets.inline import SCHEME, inline_spans, merged
from armdeploy.secrets.literals import COMPUTED, typed_text
from armdeploy.secrets.looks import Span, is_secret_value, password_like_spans
from armdeploy.secrets.names import Suspicion, suspicion_of, suspicion_of_header
from armdeploy.secrets.values import Secret

_Steps: TypeAlias = tuple[str | int, ...]

_SECURE_TYPES = ("securestring", "secureobject")
# These keys hold the value of the object that they are in, as in {"type": "Expression", "value": ...}.
_VALUE_KEYS = frozenset(("value", "Value", "defaultValue", "content"))
_NAME_KEYS = ("name", "Name", "key", "Key", "variableName")
_SENSITIVE_FLAGS = ("isSensitive", "sensitive", "isSecret")
# The keys in these are columns or paging fields, whatever they are called.
_MAPPINGS = ("paginationRules", "columnMappings", "schemaMapping")
# What an activity sends, as opposed to where it sends it.
_INPUTS = frozenset(
    ("body", "headers", "parameters", "baseParameters", "storedProcedureParameters", "extendedProperties", "arguments")
)
_STANDARD_HEADER = re.compile(r"content-.*|accept.*|user-agent|host|prefer|if-.*|x-ms-(?:version|date|blob-type)", re.I)
_FLAG = re.compile(r"(?:--?|/)?[A-Za-z][\w.-]*+")
_TYPED_PIECE = re.compile(rf"[^{COMPUTED}]++")
_LABEL = re.compile(r"\W*+(?:\w[\w .-]*+[\"']?[=:]\W*+)?")
_ONLY_READS = re.compile(
    r"(?:\w++ )?@\{?(?:concat\('\w++ ', ?)?"
    r"(?:(?:pipeline\(\)\.parameters|dataset\(\)|linkedService\(\))\.(?P<parameters>\w++)"
    r"|variables\('(?P<variables>[^']++)'\))\)?\}?"
)


class Located(NamedTuple):
    steps: _Steps
    """The keys and list positions that lead to the value."""
    value: Json
    spans: tuple[Span, ...] | None
    """The secret parts of a string, or of what a Secret shows. None if all of the value is secret."""


class NamedBody(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def properties(self) -> dict[str, Json]: ...


class SecureParameters:
    """Knows which parameters of a factory's resources take a secret, so that what is passed to them is one too.

    Give it both the live and the desired resources: a parameter that is secure on either side counts.
    """

    def __init__(self, resources: Iterable[NamedBody] = (), *, declared_only: bool = False) -> None:
        self._resources, self._declared_only = list(resources), declared_only
        self._found: dict[str, set[str]] = {}

    def of(self, reference: Json) -> set[str]:
        """Returns the lower-case names, for the resource that a reference names."""
        name = dig(reference, "referenceName")
        if not isinstance(name, str) or "@" in name:
            return self.of_any
        if (name := name.lower()) not in self._found:
            self._found[name] = {each for body in self._bodies.get(name, ()) for each in self._in_body(body)}
        return self._found[name]

    @cached_property
    def of_any(self) -> set[str]:
        """For an argument whose resource is not named beside it."""
        return {name for each in self._resources for name in _declared_secure(each.properties, "parameters")}

    @cached_property
    def _bodies(self) -> dict[str, list[Json]]:
        bodies: dict[str, list[Json]] = {}
        for each in self._resources:
            if each.properties.get("parameters"):
                bodies.setdefault(each.name.lower(), []).append(each.properties)
        return bodies

    @cached_property
    def _declared(self) -> "SecureParameters":
        return SecureParameters(self._resources, declared_only=True)

    def _in_body(self, body: Json) -> set[str]:
        if self._declared_only:
            return _declared_secure(body, "parameters")
        # Asking only what the next resource declares keeps a long chain of calls from being followed.
        return _Search(body, self._declared, secure_inputs=False).secure["parameters"]


def locate_secrets(
    body: Json, parameters: SecureParameters | None = None, *, secure_inputs: bool = True
) -> list[Located]:
    """Lists the values that hold a secret. `secure_inputs` also suspects what an activity with Secure input sends."""
    return _Search(body, parameters or SecureParameters(), secure_inputs).found


def typed_in_secrets(
    body: Json, parameters: SecureParameters | None = None, *, secure_inputs: bool = True
) -> Iterator[tuple[PropertyPath, str]]:
    """Yields the text of each secret that is typed into a body, with its path."""
    steps_by_list: dict[int, list[PathStep]] = {}
    for steps, value, spans in locate_secrets(body, parameters, secure_inputs=secure_inputs):
        path: list[PathStep] = []
        holder = body
        for step in steps:
            if isinstance(step, int) and id(holder) not in steps_by_list:
                steps_by_list[id(holder)] = list(item_steps(holder))
            path.append(steps_by_list[id(holder)][step] if isinstance(step, int) else step)
            holder = holder[step]
        if spans is None:
            yield from ((tuple(path), text) for text in ([str(value)] if type(value) is int else strings_in(value)))
        elif isinstance(value, str):
            yield from ((tuple(path), value[start:end]) for start, end in spans)


def _declared_secure(body: Json, section: str) -> set[str]:
    declared = dig(body, section)
    entries = declared.items() if isinstance(declared, dict) else ()
    return {name.lower() for name, entry in entries if _has_secure_type(entry)}


def _has_secure_type(value: Json) -> bool:
    kind = value.get("type") if isinstance(value, dict) else None
    return isinstance(kind, str) and kind.lower() in _SECURE_TYPES


def _is_on(value: Json) -> bool:
    return str(value).lower() == "true"


class _Search:
    """One body's secrets, and the parameters and variables that hold one."""

    def __init__(self, body: Json, parameters: SecureParameters, secure_inputs: bool) -> None:
        self._parameters, self._secure_inputs = parameters, secure_inputs
        self.secure = {section: _declared_secure(body, section) for section in ("parameters", "variables")}
        self.found: list[Located] = []
        self._secure_from: int | None = None
        known = sum(map(len, self.secure.values()))
        self._visit(body, (), Suspicion.NONE)
        # A variable may be set before the activity that shows it to be secret.
        if sum(map(len, self.secure.values())) > known:
            self.found = []
            self._visit(body, (), Suspicion.NONE)

    def _visit(self, value: Json, steps: _Steps, suspicion: Suspicion) -> None:
        if isinstance(value, str):
            if suspicion is Suspicion.CERTAIN and (read := _ONLY_READS.fullmatch(value)) and read.lastgroup:
                self.secure[read.lastgroup].add(read[read.lastgroup].lower())
            if Suspicion.NONE <= suspicion < Suspicion.SECURE_INPUT and self._is_secure_input(steps):
                suspicion = Suspicion.SECURE_INPUT
            if (spans := _secret_spans(value, suspicion)) != ():
                self.found.append(Located(steps, value, spans))
        elif isinstance(value, dict):
            self._visit_object(value, steps, suspicion)
        elif isinstance(value, list):
            self._visit_list(value, steps, suspicion)
        elif isinstance(value, Secret):
            self.found.append(Located(steps, value, _secret_spans(value.shown, suspicion)))
        elif type(value) is int and suspicion is Suspicion.CERTAIN:
            self.found.append(Located(steps, value, None))

    def _visit_object(self, holder: dict[str, Json], steps: _Steps, suspicion: Suspicion) -> None:
        parent = steps[-1] if steps else ""
        for key, child in holder.items():
            at = (*steps, key)
            if key in _VALUE_KEYS:
                self._visit_value(holder, at, suspicion)
            elif not isinstance(child, dict):
                self._visit(child, at, _suspicion_of_key(parent, key))
            elif key == "typeProperties" and _is_secure_activity(holder):
                self._visit_secure_activity(child, at)
            elif key == "parameters" or (key == "variables" and not steps):
                self._visit_members(child, at, self._secure_names(holder, at))
            elif key in ("datasetParameters", "linkedServiceParameters"):
                self._visit_flow_arguments(child, at)
            else:
                self._visit_object(child, at, _suspicion_of_key(parent, key))

    def _visit_value(self, holder: dict[str, Json], steps: _Steps, suspicion: Suspicion) -> None:
        value = holder[str(steps[-1])]
        if _has_secure_type(holder) and steps[-1] != "defaultValue":
            self.found.append(Located(steps, value, None))
            return
        names = [name for name in map(holder.get, _NAME_KEYS) if isinstance(name, str)]
        is_variable = str(holder.get("variableName")).lower() in self.secure["variables"]
        if is_variable or _has_secure_type(holder) or any(_is_on(holder.get(flag)) for flag in _SENSITIVE_FLAGS):
            self._visit_marked(value, steps)
        elif names:
            judge = suspicion_of_header if _holds_headers(steps[-3] if len(steps) > 2 else "") else suspicion_of
            self._visit(value, steps, max(map(judge, names)))
        else:
            self._visit(value, steps, suspicion)

    def _visit_marked(self, value: Json, steps: _Steps) -> None:
        """Visits a value that is marked as secret. All that is typed into it is secret, whatever it is called."""
        if isinstance(value, list):
            for position, item in enumerate(value):
                self._visit_marked(item, (*steps, position))
        elif isinstance(value, dict) and not ("type" in value and value.keys() & {*_VALUE_KEYS, "secretName"}):
            for key, child in value.items():
                self._visit_marked(child, (*steps, key))
        else:
            self._visit(value, steps, Suspicion.CERTAIN)

    def _secure_names(self, holder: dict[str, Json], steps: _Steps) -> Collection[str]:
        """Returns which of an object's parameters are secure: its own, or those of the resource that it calls."""
        if len(steps) == 1:
            return self.secure[str(steps[0])]
        reference = holder if "referenceName" in holder else holder.get("pipelineReference") or holder.get("pipeline")
        return self._parameters.of(reference) if reference and holder["parameters"] else ()

    def _visit_members(self, members: dict[str, Json], steps: _Steps, secure: Collection[str]) -> None:
        for name, value in members.items():
            if name.lower() not in secure:
                self._visit(value, (*steps, name), suspicion_of(name))
            elif len(steps) == 1:
                self._visit(value, (*steps, name), Suspicion.CERTAIN)
            else:
                self._visit_marked(value, (*steps, name))

    def _visit_flow_arguments(self, arguments: dict[str, Json], steps: _Steps) -> None:
        """Visits what a data flow passes to its datasets and linked services, which are listed by source and sink."""
        for name, value in arguments.items():
            if isinstance(value, dict) and "type" not in value and name.lower() not in self._parameters.of_any:
                self._visit_flow_arguments(value, (*steps, name))
            else:
                self._visit_members({name: value}, steps, self._parameters.of_any)

    def _visit_secure_activity(self, settings: dict[str, Json], steps: _Steps) -> None:
        if isinstance(variable := settings.get("variableName"), str):
            self.secure["variables"].add(variable.lower())
        outer, self._secure_from = self._secure_from, len(steps) if self._secure_inputs else None
        self._visit_object(settings, steps, Suspicion.NONE)
        self._secure_from = outer

    def _is_secure_input(self, steps: _Steps) -> bool:
        return self._secure_from is not None and not _INPUTS.isdisjoint(steps[self._secure_from :])

    def _visit_list(self, items: list[Json], steps: _Steps, suspicion: Suspicion) -> None:
        """Visits a list. One that holds text may be a command's arguments, where a flag names the next item."""
        in_command = _command_secrets(items) if any(isinstance(item, str) for item in items) else set()
        previous = None
        for position, item in enumerate(items):
            own = suspicion
            if position in in_command:
                own = Suspicion.CERTAIN
            elif isinstance(previous, str) and _FLAG.fullmatch(previous) and not str(item).startswith("--"):
                # Without a dash it may be a list of columns.
                most = Suspicion.CERTAIN if previous[0] in "-/" else Suspicion.WEAK
                own = max(suspicion, min(suspicion_of(previous), most))
            self._visit(item, (*steps, position), own)
            previous = item


def _is_secure_activity(activity: dict[str, Json]) -> bool:
    # The output of Set Variable is its input.
    sets_variable = "variableName" in activity["typeProperties"]
    return _is_on(dig(activity, "policy", "secureInput")) or (
        sets_variable and _is_on(dig(activity, "policy", "secureOutput"))
    )


def _holds_headers(key: str | int) -> bool:
    return isinstance(key, str) and key.lower().endswith("headers")


@lru_cache(maxsize=16384)
def _suspicion_of_key(parent: str | int, key: str) -> Suspicion:
    if parent in _MAPPINGS:
        return Suspicion.NONE
    if parent == "authHeaders" and key != "type":
        return Suspicion.CERTAIN
    if _holds_headers(parent):
        return Suspicion.IDENTIFIER if _STANDARD_HEADER.fullmatch(key) else suspicion_of_header(key)
    # Here the name is one of Data Factory's own, and not a column's.
    is_setting = parent == "typeProperties" and suspicion_of(key) is Suspicion.LIKELY
    return Suspicion.CERTAIN if is_setting else suspicion_of(key)


def _command_secrets(items: list[Json]) -> set[int]:
    """Returns the positions of the arguments that hold a password, when they are read as one command line."""
    words = [item if isinstance(item, str) and item.split() == [item] else "text" for item in items]
    line = " ".join(words)
    starts = {start for start, _ in command_spans(line)}
    if not starts:
        return set()
    owners = [position for position, word in enumerate(words) for _ in range(len(word) + 1)]
    return {owners[start] for start in starts}


@lru_cache(maxsize=16384)
def _secret_spans(text: str, suspicion: Suspicion) -> tuple[Span, ...] | None:
    """Returns the secret parts of a string, or None if all of it is secret."""
    joined = typed_text(text) if suspicion >= Suspicion.WEAK else None
    if not joined and is_secret_value(suspicion, text):
        return None
    spans = inline_spans(text, by_look=suspicion is not Suspicion.IDENTIFIER)
    if suspicion is Suspicion.SECURE_INPUT:
        spans += joined.traced(password_like_spans(joined.text)) if joined else password_like_spans(text)
    elif joined:
        # Beside a computed part, a short piece is a prefix or a separator more often than a token.
        level = suspicion if suspicion is Suspicion.CERTAIN else Suspicion.WEAK
        spans += joined.traced(_typed_values(joined.text, level))
    return tuple(merged(spans))


def _typed_values(text: str, suspicion: Suspicion) -> Iterator[Span]:
    """Finds the secret pieces among the typed parts of an expression. `Bearer ` and `user=` are only labels."""
    for piece in _TYPED_PIECE.finditer(text):
        start, end = piece.span()
        if scheme := SCHEME.search(text, start, start + 24):
            start = scheme.end() if not text[start : scheme.start()].strip(" '\"") else start
        is_label = _LABEL.fullmatch(text, start, end) and (end < len(text) or not text[start:end].strip("=").isalnum())
        if not is_label and is_secret_value(suspicion, text[start:end]):
            yield start, end
