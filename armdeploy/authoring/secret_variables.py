"""Puts a `$(VARIABLE)` wherever a value that is about to be written holds a secret."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count

from armdeploy.config.variables import MACRO
from armdeploy.core.jsontext import parse_json
from armdeploy.core.jsonvalues import Json
from armdeploy.core.paths import value_at
from armdeploy.core.problems import Refused
from armdeploy.secrets import classifier
from armdeploy.secrets.connection_strings import parts_of
from armdeploy.secrets.masking import mask_text
from armdeploy.secrets.values import MASK
from armdeploy.sources.expansion import Expansion
from armdeploy.sources.template import Parameter, Template, short_name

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
    def __init__(self, template: Template, expansion: Expansion) -> None:
        self._stems = _stems(template)
        self._in_secret_paths = {
            name
            for key, uses in expansion.uses.items()
            for path, names in uses.items()
            if path and _is_secret_path(expansion.resources[key].properties, path)
            for name in names
        }

    def whole(self, parameter: Parameter) -> str:
        """Returns the variable's name for the whole of a secure parameter."""
        return self._stems[parameter.name.lower()]

    def clear(self, parameter: Parameter, value: Json) -> CleanValue:
        """Replaces the secrets in a value with variables. `value` must have its literal `$(` escaped."""
        if isinstance(value, str) and (kept := _secret_macros(value)) is not None:
            return CleanValue(value, kept=kept)
        if parameter.secure and not (isinstance(value, str) and _ONLY_MACROS.fullmatch(value)):
            return CleanValue(f"$({self.whole(parameter)})", [self.whole(parameter)])
        remover = _SecretRemover(self.whole(parameter))
        if isinstance(value, str) and parameter.type in ("object", "array"):
            with suppress(Refused):
                inside = _SecretRemover(self.whole(parameter))
                if (parsed := inside.anywhere(parse_json(value, ""))) and (inside.result.made or inside.result.kept):
                    return CleanValue(parsed, inside.result.made, inside.result.kept)
        name = parameter.name.lower()
        by_path = name in self._in_secret_paths or classifier.is_named_like_secret(
            parameter.name.removesuffix("_value")
        )
        is_text = parameter.type == "string" and _is_literal_text(value)
        remover.result.value = remover.variable(value) if by_path and is_text else remover.anywhere(value)
        return remover.result


class _SecretRemover:
    def __init__(self, stem: str) -> None:
        self._stem = stem
        self.result = CleanValue()

    def variable(self, secret: Json) -> str:
        if isinstance(secret, str) and _ONLY_MACROS.fullmatch(secret):
            self.result.kept += MACRO.findall(secret)
            return secret
        # Two underscores, which no other parameter's stem has.
        name = f"{self._stem}__{len(self.result.made) + 1}" if self.result.made else self._stem
        self.result.made.append(name if classifier.has_secret_ending(name) else f"{name}__SECRET")
        return f"$({self.result.made[-1]})"

    def anywhere(self, value: Json, parent_key: str = "") -> Json:
        if isinstance(value, dict):
            return {
                key: self.variable(child) if _is_secret_member(parent_key, value, key) else self.anywhere(child, key)
                for key, child in value.items()
            }
        if isinstance(value, list):
            return [self.anywhere(item) for item in value]
        if not isinstance(value, str):
            return value
        return self.variable(value) if classifier.looks_random(value) else self._inside(value)

    def _inside(self, text: str) -> str:
        # A macro must count as one character, and only the masks may be asterisks.
        stand_ins: dict[str, str] = {}
        unused = (character for character in map(chr, count(_PRIVATE_USE)) if character not in text)
        hidden = re.sub(rf"{MACRO.pattern}|\*", lambda found: stand_ins.setdefault(found[0], next(unused)), text)
        back = {ord(character): original for original, character in stand_ins.items()}
        first, *rest = (piece.translate(back) for piece in mask_text(hidden).split(MASK))
        # A $ before a variable would escape it.
        if any(piece.endswith("$") for piece in (first, *rest)[:-1]):
            return self.variable(text)
        secrets = (secret.translate(back) for secret in classifier.inline_secrets(hidden))
        return first + "".join(self.variable(secret) + after for secret, after in zip(secrets, rest, strict=True))


def _secret_macros(text: str) -> list[str] | None:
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
    remover = _SecretRemover("")
    remover.anywhere(text)
    if remover.result.made or not all(map(_ONLY_MACROS.fullmatch, secrets)):
        return None
    return [*remover.result.kept, *MACRO.findall("".join(secrets))]


def _is_literal_text(value: Json) -> bool:
    return isinstance(value, str) and value[:1] not in ("", "@")


def _is_secret_member(parent_key: str, holder: dict[str, Json], key: str) -> bool:
    # A bare `key` is mostly the name in a pair of key and value.
    is_named = key.lower() != "key" and classifier.is_named_like_secret(key)
    return classifier.is_secret_property(parent_key, holder, key) or (is_named and _is_literal_text(holder[key]))


def _is_secret_path(properties: Json, path: tuple[Json, ...]) -> bool:
    holder, key = value_at(properties, path[:-1]), path[-1]
    if not isinstance(holder, dict) or key not in holder:
        return False
    return classifier.is_secret_property(path[-2] if len(path) > 1 else None, {**holder, key: "text"}, key)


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
