"""Blanks the secrets in whole bodies, and names a variable for each gap when part of a body is written.

Each character of a secret becomes one SECRET_GAP, so a slice of a text has the same position in its blanked copy.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import count

from armdeploy.adf.normalization import ENCRYPTED_CREDENTIAL, encrypted_credential
from armdeploy.adf.resources import Resource
from armdeploy.authoring.secret_variables import variable_stem
from armdeploy.authoring.yaml_writing import with_macros_escaped
from armdeploy.config.variables import environment_name
from armdeploy.core.jsonvalues import Json, dig, map_leaves, strings_in, transform
from armdeploy.secrets import classifier
from armdeploy.secrets.connection_strings import parts_of
from armdeploy.secrets.repeats import DISTINCTIVE_LENGTH
from armdeploy.secrets.structure import SecureParameters, locate_secrets
from armdeploy.secrets.values import MASK, SECRET_GAP, is_asterisks

_GAPS = re.compile(f"{SECRET_GAP}+")
_MASKED_PART = re.compile(r"(?<==)\*{3,}(?=;|\Z)")
_PART_NAME = re.compile(r"""(?:\A|[;?&])\s*+([A-Za-z]{1,30})\s*+=["'{]?\Z""")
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
        holder = dig(copy, *("", *steps)[:-1])
        step = steps[-1] if steps else ""
        if isinstance(value, str):
            holder[step] = _blanked(holder[step], [(0, len(value))] if spans is None else spans)
        else:
            holder[step] = SECRET_GAP
    return copy[""]


def _blank_by_look(value: Json, key: str) -> Json:
    if not isinstance(value, str):
        return value
    is_mask = is_asterisks(value) and (len(value) >= len(MASK) or classifier.may_be_withheld(key))
    if is_mask or key == ENCRYPTED_CREDENTIAL:
        return SECRET_GAP * len(value)
    return _blanked(value, [found.span() for found in _MASKED_PART.finditer(value)]) if "=***" in value else value


def _blanked(text: str, spans: Iterable[tuple[int, int]]) -> str:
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
        yield from (value[gap.start() : gap.end()] for gap in _GAPS.finditer(blanked))


def with_stripped_parts(live: Resource, dev: Resource | None) -> Resource:
    """Puts asterisks where Azure took a secret out of a linked service's address.

    Only `encryptedCredential` shows that there was one. Writing the text back without it would erase the secret.
    """
    pointer, settings = encrypted_credential(live), live.properties.get("typeProperties")
    if not pointer or not isinstance(settings, dict) or (dev and encrypted_credential(dev) == pointer):
        return live
    in_dev = dig(dev.properties, "typeProperties") if dev else None
    completed = {"sasUri": MASK} if isinstance(settings.get("sasUri"), str) else {}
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
            return _blanked(text, [(at, at + len(s)) for at, known in starts for s in known if text.startswith(s, at)])

        return map_leaves(value, blank)

    def fill(self, value: Json, name: str, place: str) -> Json:
        """Escapes a blanked value's literal `$(`, and puts a variable in each gap. `name` starts their names."""

        def filled(text: Json) -> Json:
            if not isinstance(text, str) or SECRET_GAP not in text:
                return text
            # A $ before a variable would escape it.
            if f"${SECRET_GAP}" in text or not text.strip(SECRET_GAP):
                return self._variable(name, "", f"all of {place}")
            return _GAPS.sub(
                lambda gap: self._for_part(text[max(gap.start() - 40, 0) : gap.start()], name, place), text
            )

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
