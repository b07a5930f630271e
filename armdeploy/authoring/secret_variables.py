"""Puts a `$(VARIABLE)` in each gap that `secret_gaps.py` leaves in a value, and names the variables."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count

from armdeploy.adf.kinds import GLOBAL_PARAMETERS
from armdeploy.authoring.secret_gaps import (
    GAPS,
    blanked_spans,
    has_gap,
    is_safe_expression,
    parameters_with_gaps,
    with_gaps,
    with_named_gaps,
)
from armdeploy.authoring.yaml_writing import with_macros_escaped
from armdeploy.config.variables import MACRO, environment_name
from armdeploy.core.jsontext import parse_json
from armdeploy.core.jsonvalues import ABSENT, Json, map_leaves, strings_in
from armdeploy.core.paths import value_at
from armdeploy.core.problems import Refused
from armdeploy.desired.model import PlainValue
from armdeploy.secrets import classifier
from armdeploy.secrets.connection_strings import parts_of
from armdeploy.secrets.repeats import DISTINCTIVE_LENGTH
from armdeploy.secrets.structure import SecureParameters
from armdeploy.secrets.values import SECRET_GAP, is_asterisks
from armdeploy.sources.expansion import Expansion
from armdeploy.sources.template import Parameter, Template, short_name

# Asterisks and SECRET_GAP would be taken for a secret that is blanked already.
_SWAPPED = re.compile(rf"{MACRO.pattern}|[*{SECRET_GAP}]")
_PART_NAME = re.compile(r"""(?:\A|[;?&])\s*+([A-Za-z]{1,30})\s*+=["'{]?\Z""")
_ONLY_MACROS = re.compile(r"(?:\$\([^()\n]+\))+")
# Azure DevOps reserves names that start like this.
_RESERVED = re.compile(r"ENDPOINT|INPUT|SECRET|PATH|SECUREFILE|[0-9]|\Z")
_PRIVATE_USE = 0xF0000


@dataclass
class CleanValue:
    """A value with no secret left in it."""

    value: Json = None
    made: list[str] = field(default_factory=list)
    """The variables that now stand for its secrets."""
    kept: list[str] = field(default_factory=list)
    """The variables that it already had in a secret's place."""


class SecretVariables:
    """Clears the values of a template's parameters. Each parameter has its own variables, named after it."""

    def __init__(self, template: Template, expansion: Expansion) -> None:
        self._template, self._stems = template, _stems(template)
        self._secure = SecureParameters(expansion.resources.values())

    def whole(self, parameter: Parameter) -> str:
        """Returns the variable's name for the whole of a secure parameter."""
        return self._stems[parameter.name.lower()]

    @cached_property
    def published(self) -> dict[str, CleanValue]:
        """Dev's values of the parameters that are not secure, by lower-case name."""
        template = self._template
        values = {name: template.published_value(name) for name, each in template.parameters.items() if not each.secure}
        return self.clear({name: with_macros_escaped(each) for name, each in values.items() if each is not ABSENT})

    def holds_secret(self, plain: PlainValue) -> bool:
        value = value_at(with_gaps(plain.resource.properties, self._secure), plain.path)
        return has_gap(with_named_gaps(plain.resource.name if plain.resource.type == GLOBAL_PARAMETERS else "", value))

    def clear(self, values: Mapping[str, Json]) -> dict[str, CleanValue]:
        """Replaces the secrets in values, by lower-case name, with variables. Their literal `$(` must be escaped."""
        parameters, stand_ins = self._template.parameters, _StandIns(list(values.values()))
        hidden = {name: stand_ins.hide(_parsed(parameters[name], value)) for name, value in values.items()}
        blanked = parameters_with_gaps(self._template, hidden)
        result = {}
        for name, value in values.items():
            stem = self._stems[name]
            if isinstance(value, str) and (kept := _secret_macros(value, stand_ins)) is not None:
                result[name] = CleanValue(value, kept=kept)
            elif parameters[name].secure and is_safe_expression(hidden[name]):
                result[name] = CleanValue(value)
            elif parameters[name].secure and not (isinstance(value, str) and _ONLY_MACROS.fullmatch(value)):
                result[name] = CleanValue(f"$({stem})", [stem])
            else:
                filled = _Filler(stem, stand_ins).fill(hidden[name], blanked[name])
                result[name] = filled if filled.made or filled.kept else CleanValue(value)
        return result


def _parsed(parameter: Parameter, value: Json) -> Json:
    if isinstance(value, str) and parameter.type in ("object", "array"):
        with suppress(Refused):
            return parse_json(value, "")
    return value


class _StandIns:
    """Swaps each `$(name)` for one character, so that it is judged as the text that it stands for, and is never cut."""

    def __init__(self, values: Json) -> None:
        taken = set("".join(strings_in(values)))
        self._unused = (character for character in map(chr, count(_PRIVATE_USE)) if character not in taken)
        self._characters: dict[str, str] = {}
        self._originals: dict[int, str] = {}

    def hide(self, value: Json) -> Json:
        return map_leaves(value, lambda leaf: _SWAPPED.sub(self._character, leaf) if isinstance(leaf, str) else leaf)

    def restore(self, text: str) -> str:
        return text.translate(self._originals)

    def _character(self, found: re.Match[str]) -> str:
        if found[0] not in self._characters:
            self._characters[found[0]] = next(self._unused)
            self._originals[ord(self._characters[found[0]])] = found[0]
        return self._characters[found[0]]


class _Filler:
    """Puts a variable in each gap of one value. A gap that holds only variables keeps them."""

    def __init__(self, stem: str, stand_ins: _StandIns) -> None:
        self._stem, self._restore, self._result = stem, stand_ins.restore, CleanValue()

    def fill(self, value: Json, blanked: Json) -> CleanValue:
        self._result.value = self._filled(value, blanked)
        return self._result

    def _filled(self, value: Json, blanked: Json) -> Json:
        if isinstance(blanked, dict):
            return {key: self._filled(value[key], child) for key, child in blanked.items()}
        if isinstance(blanked, list):
            return [self._filled(*pair) for pair in zip(value, blanked, strict=True)]
        if not isinstance(value, str):
            return self._variable("") if blanked == SECRET_GAP else value
        # A $ before a variable would escape it.
        if f"${SECRET_GAP}" in blanked:
            return self._variable(value)
        return self._restore(GAPS.sub(lambda gap: self._variable(value[gap.start() : gap.end()]), blanked))

    def _variable(self, hidden: str) -> str:
        secret, made = self._restore(hidden), self._result.made
        if _ONLY_MACROS.fullmatch(secret):
            self._result.kept += MACRO.findall(secret)
            return secret
        # Two underscores, which no other parameter's stem has.
        name = f"{self._stem}__{len(made) + 1}" if made else self._stem
        made.append(name if classifier.has_secret_ending(name) else f"{name}__SECRET")
        return f"$({made[-1]})"


def _secret_macros(text: str, stand_ins: _StandIns) -> list[str] | None:
    """Lists the variables in a connection string's secret parts. None if it has no variable, or a real secret."""
    parts = parts_of(text) if any(MACRO.findall(text)) else None
    if not parts or len(parts) < 2:
        return None
    values = {name: value.strip("\"'{}") for name, value in parts.items()}
    secrets = [
        value
        for name, value in values.items()
        if classifier.is_named_like_secret(name) or classifier.looks_random(value)
    ]
    hidden = stand_ins.hide(text)
    filled = _Filler("", stand_ins).fill(hidden, with_gaps(hidden))
    if filled.made or not all(map(_ONLY_MACROS.fullmatch, secrets)):
        return None
    return [*filled.kept, *MACRO.findall("".join(secrets))]


class GapVariables:
    """Names the variables for gaps. No name is given twice, and each ends so that the variable is a secret."""

    def __init__(self, taken: Iterable[str] = (), known_secrets: Iterable[str] = ()) -> None:
        self._taken = set(map(environment_name, taken))
        distinctive = {each for each in known_secrets if len(each) >= DISTINCTIVE_LENGTH and not is_asterisks(each)}
        self._known: dict[str, list[str]] = {}
        for each in distinctive:
            self._known.setdefault(each[:DISTINCTIVE_LENGTH], []).append(each)
        self.made: dict[str, str] = {}
        """What each variable stands for."""

    def blank_known(self, value: Json) -> Json:
        """Blanks the copies of a secret that stand where nothing marks them as one."""

        def blank(text: Json) -> Json:
            if not isinstance(text, str) or not self._known:
                return text
            starts = ((at, self._known.get(text[at : at + DISTINCTIVE_LENGTH], ())) for at in range(len(text)))
            return blanked_spans(
                text, [(at, at + len(s)) for at, known in starts for s in known if text.startswith(s, at)]
            )

        return map_leaves(value, blank)

    def fill(self, value: Json, name: str, place: str) -> Json:
        """Escapes a blanked value's literal `$(`, and puts a variable in each gap. `name` starts their names."""

        def filled(text: Json) -> Json:
            if not isinstance(text, str) or SECRET_GAP not in text:
                return text
            # A $ before a variable would escape it.
            if f"${SECRET_GAP}" in text or not text.strip(SECRET_GAP):
                return self._variable(name, "", f"all of {place}")
            return GAPS.sub(lambda gap: self._for_part(text[max(gap.start() - 40, 0) : gap.start()], name, place), text)

        return map_leaves(with_macros_escaped(self.blank_known(value)), filled)

    def _for_part(self, before: str, name: str, place: str) -> str:
        part = found[1] if (found := _PART_NAME.search(before)) else ""
        stem = re.sub(r"(?i)[_. ]connectionstring\Z", "", name)
        return self._variable(stem, part, f"only the {part or 'secret part'} in {place}")

    def _variable(self, name: str, part: str, meaning: str) -> str:
        stem = variable_stem(f"{name}_{part}")
        head, _, last = (stem if classifier.has_secret_ending(stem) else f"{stem}_SECRET").rpartition("_")
        # The number stands before the ending. Counting on from the names made keeps a long run of clashes quick.
        numbers = count(2 if len(self.made) < 100 else len(self.made))
        variable = f"{head}_{last}".lstrip("_")
        while variable in self._taken:
            variable = f"{head or 'ADF'}_{next(numbers)}_{last}"
        self._taken.add(variable)
        self.made[variable] = meaning
        return f"$({variable})"


def _stems(template: Template) -> dict[str, str]:
    stems: dict[str, str] = {}
    taken: set[str] = set()
    for name in template.parameters:
        stems[name] = next(stem for stem in _spellings(name) if stem not in taken)
        taken.add(stems[name])
    return stems


def variable_stem(name: str) -> str:
    """Spells a name so that a shell and a pipeline both take it for a variable."""
    stem = "_".join(re.findall(r"[A-Z0-9]+", short_name(name).upper()))
    return f"ADF_{stem}".rstrip("_") if _RESERVED.match(stem) else stem


def _spellings(name: str) -> Iterator[str]:
    stem = variable_stem(name)
    yield stem
    yield from (f"{stem}_{number}" for number in count(2))
