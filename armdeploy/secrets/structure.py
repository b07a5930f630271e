"""Finds the secrets in a resource: by what marks them, then by their names, then by their look."""

import re
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import cached_property, lru_cache
from typing import NamedTuple, Protocol, TypeAlias

from armdeploy.core.jsonvalues import Json, dig, strings_in
from armdeploy.core.paths import PathStep, PropertyPath, item_steps
from armdeploy.core.regex import lazy_pattern
from armdeploy.secrets.commands import command_spans
from armdeploy.secrets.inline import SCHEME, inline_spans, merged
from armdeploy.secrets.literals import COMPUTED, typed_texts
from armdeploy.secrets.looks import Span, is_more_than_a_word, is_secret_value, password_like_spans
from armdeploy.secrets.names import Suspicion, is_password_name, suspicion_of, suspicion_of_header
from armdeploy.secrets.passing import ANY, RETURN_VALUE, WHOLE, Passing, Slot, Use, member_spans, uses_in
from armdeploy.secrets.repeats import KnownSecrets
from armdeploy.secrets.values import Secret, map_secrets
from armdeploy.secrets.webhooks import has_receivers, is_secret_webhook

_Steps: TypeAlias = tuple[str | int, ...]

_SECURE_TYPES = ("securestring", "secureobject")
_SECTIONS = ("parameters", "variables")
# These keys hold the value of the object that they are in, as in {"type": "Expression", "value": ...}.
_VALUE_KEYS = frozenset(("value", "Value", "defaultValue", "content"))
_NAME_KEYS = ("name", "Name", "key", "Key")
_SENSITIVE_FLAGS = ("isSensitive", "sensitive", "isSecret")
# The keys in these are columns or paging fields, whatever they are called.
_MAPPINGS = ("paginationRules", "columnMappings", "schemaMapping")
# What an activity sends, as opposed to where it sends it.
_INPUTS = frozenset(
    ("body", "headers", "parameters", "baseParameters", "storedProcedureParameters", "extendedProperties", "arguments")
)
_STANDARD_HEADER = lazy_pattern(
    r"content-.*|accept.*|user-agent|host|prefer|if-.*|x-ms-(?:version|date|blob-type)", re.I
)
_FLAG = lazy_pattern(r"(?:--?|/)?[A-Za-z][\w.-]*+")
_TYPED_PIECE = lazy_pattern(rf"[^{COMPUTED}]++")
_LABEL = lazy_pattern(r"\W*+(?:\w[\w .-]*+[\"']?[=:]\W*+)?")
_SECRET_NAME = lazy_pattern(r'(?:"secretName": ?"|\.vault\.[\w.]++/secrets/)([A-Za-z0-9-]++)["/?]')
# The names that hold a factory together are shown everywhere, so hiding one here would hide nothing.
_NEVER_REPEATS = ("name", "referenceName", "secretName", "activity", "type")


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
    @property
    def text(self) -> str: ...
    @property
    def secrets(self) -> dict[PropertyPath, Secret]: ...


Searches: TypeAlias = dict[int, "_Search"]
"""By the id of the body: searches that hold in any factory in which nothing that they asked about is secret.

Share one only while no body is changed in place.
"""


class SecureParameters:
    """Knows which parameters of a factory's resources take a secret, so that what is passed to them is one too.

    Give it both the live and the desired resources: a parameter that is secure on either side counts.
    """

    def __init__(self, resources: Iterable[NamedBody] = (), searches: Searches | None = None) -> None:
        self.searches = searches
        self._given = list(resources)
        self._passing = Passing()

    def secret_members(self, slot: Slot) -> Set[str]:
        """Returns what of a slot is secure, or is passed on to one that is. Each body is read at most once."""
        self._read_all([slot.owner, *self._returning])
        return self._passing.secret_members(slot)

    def returned_secrets(self, pipeline: str) -> Set[str]:
        """Returns the members of a pipeline's return value that a caller uses as a secret."""
        self._read_all([*self._returning])
        return self._passing.secret_members(_returned_by(pipeline.lower()))

    def _read_all(self, owners: list[str]) -> None:
        self._returning.clear()
        while owners and self._unread:
            owner = owners.pop()
            for name in list(self._unread) if owner == ANY else [owner]:
                for each in self._unread.pop(name, ()):
                    owners += self._read(name, each.properties)

    def _read(self, name: str, body: Json) -> set[str]:
        """Notes what a body passes on, and returns the resources that it calls."""
        search = _Search(body, SecureParameters(), self._passing, name, secure_inputs=False)
        for parameter, entry in _declared(body, "parameters").items():
            # A data flow passes arguments to datasets and linked services without naming them.
            if "activities" not in body or _has_secure_type(entry):
                unnamed = Slot(ANY, "parameters", parameter.lower())
                self._passing.connect(unnamed, unnamed._replace(owner=name))
        self._passing.connect(_returned_by(ANY), _returned_by(name))
        return {slot.owner for slot in search.asked}

    @cached_property
    def _resources(self) -> list[NamedBody]:
        """Each body once. Most are the same in the live and the desired factory."""
        return list({(each.name, id(each) if each.secrets else each.text): each for each in self._given}.values())

    @cached_property
    def _returning(self) -> list[str]:
        """The pipelines that set or read a return value. It flows to the caller, so all of them are read at once."""
        return [each.name.lower() for each in self._resources if RETURN_VALUE in each.text.lower()]

    @cached_property
    def _unread(self) -> dict[str, list[NamedBody]]:
        bodies: dict[str, list[NamedBody]] = {}
        for each in self._resources:
            if any(map(each.text.lower().__contains__, ("parameters", RETURN_VALUE))):
                bodies.setdefault(each.name.lower(), []).append(each)
        return bodies

    @cached_property
    def defaults(self) -> KnownSecrets:
        """The defaults of secure parameters. An ordinary word is left out, as other resources may use it too."""
        declared = (entry for each in self._resources for entry in _declared(each.properties, "parameters").values())
        texts = (
            text for entry in declared if _has_secure_type(entry) for text in strings_in(entry.get("defaultValue"))
        )
        return KnownSecrets(filter(is_more_than_a_word, texts))

    @cached_property
    def vault_names(self) -> set[str]:
        """The names of the secrets that the factory reads from Key Vault."""
        return {name for each in self._resources for name in _SECRET_NAME.findall(each.text)}


def locate_secrets(
    body: Json, parameters: SecureParameters | None = None, *, name: str = ANY, secure_inputs: bool = True
) -> list[Located]:
    """Lists the values that hold a secret. `secure_inputs` also suspects what an activity with Secure input sends.

    Without the resource's `name`, a return value is secret if any pipeline's under that key is.
    """
    parameters, passing = parameters or SecureParameters(), Passing()
    returned = parameters.returned_secrets(name)
    searches = {} if returned or parameters.searches is None else parameters.searches
    if (earlier := searches.get(id(body))) and not any(map(parameters.secret_members, earlier.asked)):
        return _with_repeats(earlier, parameters.defaults)
    for member in returned:
        passing.mark(_returned_by(""), member)
    search = _Search(body, parameters, passing, secure_inputs=secure_inputs)
    # A parameter or variable may come before the activity that shows what it holds.
    if search.has_learnt:
        search = _Search(body, parameters, passing, secure_inputs=secure_inputs, naming=search.naming)
    elif search.is_general:
        searches[id(body)] = search
    return _with_repeats(search, parameters.defaults)


def typed_in_secrets(
    body: Json, parameters: SecureParameters | None = None, *, name: str = ANY, secure_inputs: bool = True
) -> Iterator[tuple[PropertyPath, str]]:
    """Yields the text of each secret that is typed into a body, with its path."""
    steps_by_list: dict[int, list[PathStep]] = {}
    for steps, value, spans in locate_secrets(body, parameters, name=name, secure_inputs=secure_inputs):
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


def _with_repeats(search: "_Search", defaults: KnownSecrets) -> list[Located]:
    """Adds the places where a secret is typed again, with nothing there that gives it away."""
    typed = (
        value[start:end]
        for _, value, spans in search.found.values()
        if isinstance(value, str)
        for start, end in spans or [(0, len(value))]
    )
    own = KnownSecrets([*search.marked, *filter(is_more_than_a_word, typed)])
    found = dict(search.found)
    pending: list[tuple[_Steps, Json]] = [((), search.body)] if own or defaults else []
    while pending:
        steps, value = pending.pop()
        if isinstance(value, str) and not (steps and steps[-1] in _NEVER_REPEATS):
            _add_spans(found, steps, value, [*own.spans(value), *defaults.spans(value)])
        elif isinstance(value, dict | list) and steps not in found:
            members = value.items() if isinstance(value, dict) else enumerate(value)
            pending += reversed([((*steps, step), child) for step, child in members])
    return list(found.values())


def _add_spans(found: dict[_Steps, Located], steps: _Steps, text: str, spans: list[Span]) -> None:
    earlier = found[steps].spans if steps in found else ()
    if earlier is not None and spans:
        found[steps] = Located(steps, text, tuple(merged([*earlier, *spans])))


def _returned_by(pipeline: str) -> Slot:
    return Slot(pipeline, "variables", RETURN_VALUE)


def _declared(body: Json, section: str) -> dict[str, Json]:
    declared = dig(body, section)
    return declared if isinstance(declared, dict) else {}


def _has_secure_type(value: Json) -> bool:
    kind = value.get("type") if isinstance(value, dict) else None
    return isinstance(kind, str) and kind.lower() in _SECURE_TYPES


def _is_on(value: Json) -> bool:
    return str(value).lower() == "true"


class _Search:
    """One pass over a body. It finds the secrets, and tells `passing` where parameters and variables go."""

    def __init__(
        self,
        body: Json,
        parameters: SecureParameters,
        passing: Passing,
        owner: str = "",
        *,
        secure_inputs: bool,
        naming: Iterable[Slot] = (),
    ) -> None:
        self._parameters, self._passing, self._owner, self._secure_inputs = parameters, passing, owner, secure_inputs
        self.body = body
        self.found: dict[_Steps, Located] = {}
        self.marked: list[str] = []
        """The texts in secure parameters and variables."""
        self.asked: list[Slot] = []
        """The slots of other resources about which it asked."""
        self.is_general = True
        """False once the factory or `secure_inputs` may have changed what it finds."""
        self.naming = set(naming)
        """The slots that name a secret in Key Vault."""
        self._secure_from: int | None = None
        self._has_receivers = has_receivers(body)
        self._activity = self._loop = ""
        for section in _SECTIONS:
            for name, entry in _declared(body, section).items():
                if _has_secure_type(entry):
                    passing.mark(Slot(owner, section, name.lower()))
        known = passing.count + len(self.naming)
        self._visit(body, (), Suspicion.NONE)
        self.has_learnt = passing.count + len(self.naming) > known

    def _secret_members(self, slot: Slot) -> Set[str]:
        if slot.owner != self._owner:
            self.asked.append(slot)
            for member in self._parameters.secret_members(slot):
                self.is_general = False
                self._passing.mark(slot, member)
        return self._passing.secret_members(slot)

    @property
    def _output(self) -> Slot:
        return Slot(self._owner, "activities", self._activity)

    def _uses(self, text: str) -> Sequence[Use]:
        return _uses_in(text, self._owner, self._loop)

    def _follow(self, text: str, steps: _Steps, suspicion: Suspicion) -> None:
        for use in self._uses(text):
            if _names_vault_secret(use, steps):
                self.naming.add(use.slot)
            elif suspicion is Suspicion.CERTAIN or is_password_name(use.label):
                self._passing.mark(use.slot, use.member)

    def _visit(self, value: Json, steps: _Steps, suspicion: Suspicion) -> None:
        if isinstance(value, dict):
            self._visit_object(value, steps, suspicion)
        elif isinstance(value, str):
            if "@" in value:
                self._follow(value, steps, suspicion)
            if self._is_secure_input(steps) and Suspicion.NONE <= suspicion < Suspicion.SECURE_INPUT:
                suspicion = Suspicion.SECURE_INPUT
            if (spans := None if is_secret_webhook(steps, value) else _secret_spans(value, suspicion)) != ():
                self.found[steps] = Located(steps, value, spans)
        elif isinstance(value, list):
            self._visit_list(value, steps, suspicion)
        elif isinstance(value, Secret):
            self.found[steps] = Located(steps, value, _secret_spans(value.shown, suspicion))
        elif type(value) is int and suspicion is Suspicion.CERTAIN:
            self.found[steps] = Located(steps, value, None)

    def _visit_object(self, holder: dict[str, Json], steps: _Steps, suspicion: Suspicion) -> None:
        parent = steps[-1] if steps and isinstance(steps[-1], str) else ""
        is_ordinary = self._secure_from is None and not self._has_receivers
        for key, child in holder.items():
            if is_ordinary and type(child) is str and _is_plain(parent, key, child):
                continue
            at = (*steps, key)
            if key in _VALUE_KEYS:
                self._visit_value(holder, at, suspicion)
            elif key == "items" and parent == "typeProperties":
                self._visit_passed(child, at, [self._output], Suspicion.NONE)
            elif not isinstance(child, dict):
                self._visit(child, at, _suspicion_of_key(parent, key))
            elif key == "typeProperties":
                self._visit_settings(holder, at)
            elif key in _SECTIONS and not steps:
                self._visit_declarations(child, at)
            elif not steps and child.keys() == {"type", "value"} and self._secret_members(_global(key)):
                self._visit_passed(child["value"], (*at, "value"), [_global(key)], suspicion_of(key))
            elif key == "parameters":
                self._visit_arguments(child, at, _called_by(holder))
            elif key in ("datasetParameters", "linkedServiceParameters"):
                self._visit_flow_arguments(child, at)
            else:
                self._visit_object(child, at, _suspicion_of_key(parent, key))

    def _visit_value(self, holder: dict[str, Json], steps: _Steps, suspicion: Suspicion) -> None:
        value = holder[str(steps[-1])]
        if _has_secure_type(holder) and steps[-1] != "defaultValue":
            self.found[steps] = Located(steps, value, None)
            for text in strings_in(map_secrets(value, lambda secret: secret.outline or secret.value)):
                self._follow(text, steps, Suspicion.CERTAIN)
            return
        names = [name for name in map(holder.get, _NAME_KEYS) if isinstance(name, str)]
        if isinstance(variable := holder.get("variableName"), str):
            targets = Slot(self._owner, "variables", variable.lower()), self._output
            self._visit_passed(value, steps, targets, suspicion_of(variable))
        elif _has_secure_type(holder) or any(_is_on(holder.get(flag)) for flag in _SENSITIVE_FLAGS):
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
        elif _is_returned(value):
            self._visit_marked(value["content"], (*steps, "content"))
        elif isinstance(value, dict) and not ("type" in value and value.keys() & {*_VALUE_KEYS, "secretName"}):
            for key, child in value.items():
                self._visit_marked(child, (*steps, key))
        else:
            self.marked += [value] if isinstance(value, str) else []
            self._visit(value, steps, Suspicion.CERTAIN)

    def _visit_passed(self, value: Json, steps: _Steps, targets: Sequence[Slot], suspicion: Suspicion) -> None:
        """Visits a value that is given to a parameter, a variable or an activity that passes it on."""
        members = {member for target in targets for member in self._secret_members(target)}
        if WHOLE in members:
            self._visit_marked(value, steps)
        else:
            self._visit(value, steps, min(suspicion, Suspicion.WEAK) if self._is_name(value, targets[0]) else suspicion)
            self._visit_members(value, steps, targets, members)

    def _visit_members(
        self, value: Json, steps: _Steps, targets: Sequence[Slot], secret: Set[str], labels: tuple[str, ...] = ()
    ) -> None:
        """Finds the secret members of a passed value, and notes what else it passes on. `labels` lead to this part."""
        if not secret.isdisjoint(labels):
            self._visit_marked(value, steps)
        elif isinstance(value, str):
            for use in self._uses(value):
                for target in () if _names_vault_secret(use, steps) else targets:
                    self._passing.connect(use.slot, target, use.member, (*labels, use.label.lower()))
            for member in secret:
                if (spans := member_spans(value, member)) is None:
                    self._visit_marked(value, steps)
                    break
                _add_spans(self.found, steps, value, spans)
        else:
            for step, child, label in _members_of(value):
                self._visit_members(child, (*steps, step), targets, secret, (*labels, label.lower()))

    def _is_name(self, value: Json, target: Slot) -> bool:
        """Whether the factory uses a value as the name of a secret in Key Vault. Its look cannot tell."""
        is_named_so = target.name.endswith("secret") and isinstance(value, str)
        self.is_general &= not is_named_so
        return target in self.naming or (is_named_so and value in self._parameters.vault_names)

    def _visit_declarations(self, entries: dict[str, Json], steps: _Steps) -> None:
        for name, entry in entries.items():
            slot = Slot(self._owner, str(steps[0]), name.lower())
            if isinstance(entry, dict) and "defaultValue" in entry:
                self._visit_passed(entry["defaultValue"], (*steps, name, "defaultValue"), [slot], suspicion_of(name))
                entry = {key: child for key, child in entry.items() if key != "defaultValue"}
            self._visit(entry, (*steps, name), suspicion_of(name))

    def _visit_arguments(self, arguments: dict[str, Json], steps: _Steps, called: str | None) -> None:
        for name, value in arguments.items():
            if called is None:
                self._visit(value, (*steps, name), suspicion_of(name))
            else:
                slot = Slot(called, "parameters", name.lower())
                self._visit_passed(value, (*steps, name), [slot], suspicion_of(name))

    def _visit_flow_arguments(self, arguments: dict[str, Json], steps: _Steps) -> None:
        """Visits what a data flow passes to its datasets and linked services, which are listed by source and sink."""
        for name, value in arguments.items():
            is_group = isinstance(value, dict) and "type" not in value
            if is_group and not self._secret_members(Slot(ANY, "parameters", name.lower())):
                self._visit_flow_arguments(value, (*steps, name))
            else:
                self._visit_arguments({name: value}, steps, ANY)

    def _visit_settings(self, holder: dict[str, Json], steps: _Steps) -> None:
        """Visits the typeProperties of an activity or a resource."""
        settings, outer = holder["typeProperties"], (self._activity, self._loop, self._secure_from)
        self._activity = str(holder.get("name")).lower()
        if str(holder.get("type")).lower() == "foreach":
            self._loop = self._activity
        if called := _called_by(settings):
            self._passing.connect(_returned_by(called), self._output)
        if _is_secure_activity(holder):
            self.is_general = False
            self._secure_from = len(steps) if self._secure_inputs else None
            if isinstance(variable := settings.get("variableName"), str):
                self._passing.mark(Slot(self._owner, "variables", variable.lower()))
        self._visit_object(settings, steps, Suspicion.NONE)
        self._activity, self._loop, self._secure_from = outer

    def _is_secure_input(self, steps: _Steps) -> bool:
        return self._secure_from is not None and not _INPUTS.isdisjoint(steps[self._secure_from :])

    def _visit_list(self, items: list[Json], steps: _Steps, suspicion: Suspicion) -> None:
        """Visits a list. One that holds text may be a command's arguments, where a flag names the next item."""
        if {*map(type, items)} <= {dict}:
            for position, item in enumerate(items):
                self._visit_object(item, (*steps, position), suspicion)
            return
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


@lru_cache(maxsize=16384)
def _uses_in(text: str, owner: str, loop: str) -> tuple[Use, ...]:
    return tuple(uses_in(text, owner, loop))


def _global(name: str) -> Slot:
    return Slot(ANY, "globalparameters", name.lower())


def _names_vault_secret(use: Use, steps: _Steps) -> bool:
    return use.names_vault_secret or "secretName" in steps[-2:]


def _is_returned(value: Json) -> bool:
    """Whether a value is wrapped as those in a pipeline's return value are."""
    return isinstance(value, dict) and value.keys() == {"type", "content"}


def _members_of(value: Json) -> Iterator[tuple[str | int, Json, str]]:
    """Yields each part's step and value, and the name by which an expression reads it, or ""."""
    if isinstance(value, list):
        yield from ((position, item, "") for position, item in enumerate(value))
    elif isinstance(value, dict) and _is_returned(value.get("value")):
        yield "value", value["value"], str(value.get("key"))
    elif isinstance(value, dict):
        is_wrapper = value.get("type") == "Expression" or _is_returned(value)
        yield from ((key, child, "" if is_wrapper else key) for key, child in value.items())


def _called_by(holder: dict[str, Json]) -> str | None:
    """Returns the lower-case name of the resource that takes an object's `parameters`, if there is one."""
    reference = holder if "referenceName" in holder else holder.get("pipelineReference") or holder.get("pipeline")
    if not reference:
        return None
    name = dig(reference, "referenceName")
    return name.lower() if isinstance(name, str) and "@" not in name else ANY


def _is_secure_activity(activity: dict[str, Json]) -> bool:
    # The output of Set Variable is its input.
    sets_variable = "variableName" in activity["typeProperties"]
    return _is_on(dig(activity, "policy", "secureInput")) or (
        sets_variable and _is_on(dig(activity, "policy", "secureOutput"))
    )


def _holds_headers(key: str | int) -> bool:
    return isinstance(key, str) and key.lower().endswith("headers")


@lru_cache(maxsize=16384)
def _suspicion_of_key(parent: str, key: str) -> Suspicion:
    if parent in _MAPPINGS:
        return Suspicion.NONE
    if parent == "authHeaders" and key != "type":
        return Suspicion.CERTAIN
    if _holds_headers(parent):
        return Suspicion.IDENTIFIER if _STANDARD_HEADER.fullmatch(key) else suspicion_of_header(key)
    # Here the name is one of Data Factory's own, and not a column's.
    is_setting = parent == "typeProperties" and suspicion_of(key) is Suspicion.LIKELY
    return Suspicion.CERTAIN if is_setting else suspicion_of(key)


@lru_cache(maxsize=65536)
def _is_plain(parent: str, key: str, text: str) -> bool:
    """Whether a member needs no visit, unless its place makes it secret. Most of a factory is such text."""
    is_passed_on = "@" in text or key in _VALUE_KEYS or key == "items"
    return not is_passed_on and _secret_spans(text, _suspicion_of_key(parent, key)) == ()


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
    results = typed_texts(text) if suspicion >= Suspicion.WEAK else ()
    if not results and is_secret_value(suspicion, text):
        return None
    spans = inline_spans(text, by_look=suspicion is not Suspicion.IDENTIFIER)
    if suspicion is Suspicion.SECURE_INPUT and not results:
        spans += password_like_spans(text)
    # Beside a computed part, a short piece is a prefix or a separator more often than a token.
    level = suspicion if suspicion is Suspicion.CERTAIN else Suspicion.WEAK
    for joined in results:
        is_input = suspicion is Suspicion.SECURE_INPUT
        spans += joined.traced(password_like_spans(joined.text) if is_input else _typed_values(joined.text, level))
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
