"""Blanks what must not be written into a variable group: all that a report masks, and more, as Git keeps it for ever.

Each character of a secret becomes one SECRET_GAP, so a slice of a text has the same position in its blanked copy.
"""

import re
from collections.abc import Iterable, Iterator, Mapping

from armdeploy.adf.normalization import ENCRYPTED_CREDENTIAL, encrypted_credential
from armdeploy.adf.resources import Resource, Target
from armdeploy.core.jsonvalues import Json, dig, map_leaves, strings_in, transform, values_in
from armdeploy.core.paths import value_at
from armdeploy.secrets import classifier
from armdeploy.secrets.computed import is_computed
from armdeploy.secrets.connection_strings import has_only_known_parts, parts_of
from armdeploy.secrets.looks import Span, is_more_than_a_word, is_placeholder
from armdeploy.secrets.names import Suspicion, suspicion_of
from armdeploy.secrets.repeats import DISTINCTIVE_LENGTH
from armdeploy.secrets.structure import SecureParameters, locate_secrets
from armdeploy.secrets.values import MASK, SECRET_GAP, is_asterisks, map_secrets
from armdeploy.sources.expansion import expand
from armdeploy.sources.template import Template

GAPS = re.compile(f"{SECRET_GAP}+")
_MASKED_PART = re.compile(r"(?<==)\*{3,}(?=;|\Z)")
_NAMED_PART = re.compile(r"""[?&;] ?([\w-]{1,60}+)=((?:(?!@\{)[^\s&;"'\\\0])++)""")
# For a parameter whose value is not in question.
_ANY_VALUE = "\ue000"
# Which part holds the secret, by the part that says who signs in.
_SECRET_PARTS = {
    "sharedaccesskeyname": "SharedAccessKey",
    **dict.fromkeys(("accountname", "accountendpoint"), "AccountKey"),
    "blobendpoint": "SharedAccessSignature",
    "uid": "Pwd",
    **dict.fromkeys(("user id", "user", "username", "user name", "userid"), "Password"),
}


def has_gap(value: Json) -> bool:
    return any(SECRET_GAP in text for text in strings_in(value))


def with_gaps(body: Json, parameters: SecureParameters | None = None) -> Json:
    """Returns a copy in which every secret is blanked, and so is every mask that stands for one."""
    copy = {"": transform(body, _blank_by_look)}
    for steps, value, spans in locate_secrets(body, parameters):
        if spans is None and is_computed(value):
            continue
        holder = dig(copy, *("", *steps)[:-1])
        step = steps[-1] if steps else ""
        if isinstance(value, str):
            holder[step] = blanked_spans(holder[step], [(0, len(value))] if spans is None else spans)
        else:
            holder[step] = SECRET_GAP
    return copy[""]


def _blank_by_look(value: Json, key: str) -> Json:
    if not isinstance(value, str):
        return value
    is_mask = is_asterisks(value) and (len(value) >= len(MASK) or classifier.may_be_withheld(key))
    if is_mask or key == ENCRYPTED_CREDENTIAL:
        return SECRET_GAP * len(value)
    if "=" not in value:
        return value
    return blanked_spans(value, [*(found.span() for found in _MASKED_PART.finditer(value)), *_doubtful_parts(value)])


def _doubtful_parts(text: str) -> Iterator[Span]:
    """Finds parts of an address, such as `?code=Prod-pw-4711x`, that a report shows as they may be ordinary data."""
    for found in _NAMED_PART.finditer(text):
        name, value = found.groups()
        may_be_secret = is_more_than_a_word(value) or (
            name.lower() in ("code", "key") and len(value) >= DISTINCTIVE_LENGTH
        )
        if may_be_secret and suspicion_of(name) >= Suspicion.WEAK and not is_placeholder(value):
            yield found.span(2)


def with_named_gaps(name: str, value: Json) -> Json:
    """Blanks the value of a parameter or global parameter. A name like a secret's, or a random look, is enough."""

    def blank(part: Json, key: str) -> Json:
        if not isinstance(part, str) or _is_expression(part):
            return part
        # A bare `key` is mostly the name in a pair of key and value.
        is_named = key.lower() != "key" and classifier.is_named_like_secret(key)
        return SECRET_GAP * len(part) if is_named or classifier.looks_random(part) else part

    name = name.removesuffix("_value")
    is_named = isinstance(value, str) and not _is_expression(value) and classifier.is_named_like_secret(name)
    return SECRET_GAP * len(value) if is_named else transform(with_gaps({name: value})[name], blank)


def _is_expression(text: str) -> bool:
    return text.startswith("@") or is_computed(text)


def reads_its_secret(value: Json) -> bool:
    """Whether a value has an expression where a secret would be: as a whole, or in a connection string."""
    if parts := parts_of(value) if isinstance(value, str) else None:
        return any(classifier.is_secret_part(name) and is_computed(text) for name, text in parts.items())
    return is_computed(value)


def is_free_of_secrets(value: Json) -> bool:
    """Whether a secure value is sure to hold none. Only an expression or a connection string can show that."""
    parts = parts_of(value) if isinstance(value, str) else None
    if not parts or len(parts) < 2:
        return is_computed(value)
    typed = {name: text for name, text in parts.items() if text and not is_computed(text)}
    return not has_gap(with_gaps(value)) and not any(
        classifier.is_secret_part(name) or classifier.is_named_like_secret(name) or classifier.looks_random(text)
        for name, text in typed.items()
    )


def is_safe_expression(value: Json) -> bool:
    """Whether a secure value from a team's file may be copied. A part of unknown name may be its secret."""
    if not (isinstance(value, str) and "@" in value and is_free_of_secrets(value)):
        return False
    parts = parts_of(value) or {}
    return reads_its_secret(value) or (has_only_known_parts(parts) and any(map(is_computed, parts.values())))


def parameters_with_gaps(template: Template, values: Mapping[str, Json]) -> dict[str, Json]:
    """Blanks parameters' values, by lower-case name. Each is also judged by the places that it fills."""
    if not values:
        return {}
    unknown = (name for name, each in template.parameters.items() if each.secure or not each.has_default)
    expansion = expand(template, {**dict.fromkeys(unknown, _ANY_VALUE), **values}, Target("id", "group", "factory"))
    resources = {
        key: each.with_properties(map_secrets(each.properties, lambda secret: secret.value))
        for key, each in expansion.resources.items()
    }
    secure, result = SecureParameters(resources.values()), dict(values)
    for key, resource in resources.items():
        uses = {path: names for path, names in expansion.uses[key].items() if path or key in expansion.from_parameters}
        blanked = with_gaps(resource.properties, secure) if uses else None
        for path, names in uses.items():
            if has_gap(place := value_at(blanked, path)):
                secrets = set(secrets_behind(value_at(resource.properties, path), place))
                is_whole = isinstance(place, str) and not place.strip(SECRET_GAP)
                result |= {name: _without(result[name], secrets, is_whole) for name in names if name in values}
    return {name: with_named_gaps(template.parameters[name].name, value) for name, value in result.items()}


def _without(value: Json, secrets: set[str], is_whole: bool) -> Json:
    """Blanks these secrets in a value, or all of it."""

    def blank(leaf: Json) -> Json:
        if not isinstance(leaf, str):
            return SECRET_GAP if is_whole or str(leaf) in secrets else leaf
        # A template may join a text with others to make a secret.
        if is_whole or (leaf is value and any(leaf in each for each in secrets)):
            return SECRET_GAP * len(leaf)
        return blanked_spans(leaf, [found.span() for each in secrets for found in re.finditer(re.escape(each), leaf)])

    return map_leaves(value, blank)


def blanked_spans(text: str, spans: Iterable[tuple[int, int]]) -> str:
    characters = list(text)
    for start, end in spans:
        characters[start:end] = SECRET_GAP * (end - start)
    return "".join(characters)


def secrets_behind(value: Json, blanked: Json) -> Iterator[str]:
    """Yields the text that each gap in a blanked copy stands for."""
    if isinstance(blanked, dict):
        yield from (text for key, child in blanked.items() for text in secrets_behind(value[key], child))
    elif isinstance(blanked, list):
        yield from (text for pair in zip(value, blanked, strict=True) for text in secrets_behind(*pair))
    elif isinstance(blanked, str) and isinstance(value, str) and SECRET_GAP in blanked:
        yield from (value[gap.start() : gap.end()] for gap in GAPS.finditer(blanked))
    elif blanked == SECRET_GAP:
        yield from (str(leaf) for leaf in values_in(value) if leaf and type(leaf) in (str, int))


def with_stripped_parts(live: Resource, dev: Resource | None) -> Resource:
    """Puts asterisks where Azure took a secret out of a linked service's address.

    Only `encryptedCredential` shows that there was one. Writing the text back without it would erase the secret.
    """
    pointer, settings = encrypted_credential(live), live.properties.get("typeProperties")
    if not pointer or not isinstance(settings, dict) or (dev and encrypted_credential(dev) == pointer):
        return live
    in_dev = dig(dev.properties, "typeProperties") if dev else None
    address = settings.get("sasUri")
    completed = {"sasUri": MASK} if isinstance(address, str) and not is_computed(address) else {}
    text = settings.get("connectionString")
    if isinstance(text, str) and (names := _stripped_parts(text, settings, in_dev if isinstance(in_dev, dict) else {})):
        completed["connectionString"] = ";".join([text.rstrip("; "), *(f"{name}={MASK}" for name in names)])
    return live.with_properties({**live.properties, "typeProperties": settings | completed})


def _stripped_parts(text: str, settings: dict[str, Json], in_dev: dict[str, Json]) -> list[str]:
    parts, dev_text = parts_of(text) or {}, in_dev.get("connectionString")
    if not parts or any(classifier.is_secret_part(name) and value for name, value in parts.items()):
        return []
    dev_parts = (parts_of(dev_text) or {}) if isinstance(dev_text, str) else {}
    spellings = {name.lower(): name for name in _SECRET_PARTS.values()}
    if known := [spellings.get(name, name) for name in dev_parts if classifier.is_secret_part(name)]:
        return known
    # Azure may leave a secret setting out, so dev's count too. It never leaves out a Key Vault reference.
    keys = {*settings, *(key for key, value in in_dev.items() if dig(value, "secretName") is None)}
    beside = {key.lower() for key in keys - {ENCRYPTED_CREDENTIAL} if classifier.may_be_withheld(key)}
    likely = next((secret for login, secret in _SECRET_PARTS.items() if login in parts), None)
    if beside & {"password", "pwd", "accountkey"} or (beside and not likely):
        return []
    return [likely or "Password"]
