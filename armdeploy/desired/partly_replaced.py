"""Refuses a value that `replace` changed, and that still holds dev's secret or one of dev's addresses."""

import re
from collections.abc import Iterator, Mapping, Sequence

from armdeploy.adf.addresses import address_spans, mailbox_spans, own_names, top_level_domain_spans
from armdeploy.adf.kinds import GLOBAL_PARAMETERS
from armdeploy.adf.resources import Resource
from armdeploy.config.group import Group
from armdeploy.config.replacing import DEV_WORD, MICROSOFTS_DEV, WORD
from armdeploy.core.jsonvalues import Json, strings_in
from armdeploy.core.paths import PropertyPath, format_path, leaves
from armdeploy.core.problems import Problem
from armdeploy.desired.model import Origin
from armdeploy.secrets.inline import inline_spans
from armdeploy.secrets.structure import typed_in_secrets
from armdeploy.secrets.values import Secret, is_asterisks

_ORDINARY_WORDS = ("device", "devops", "developer", "latest", "attest")
# A number, or a letter or two, turns up inside any name.
_SHORTEST_WORD = 3


class PartlyReplaced:
    """Judges replaced values. `supplied` is what the group sets itself, and so is never dev's."""

    def __init__(self, group: Group, supplied: Json = ()) -> None:
        self._group, self._supplied = group, "\n".join(strings_in(supplied)).lower()
        entries = {old.lower(): new.lower() for old, new in group.replacer.entries.items()}
        old = [word for word, new in entries.items() if word != new]
        signs = [word for word in old if len(word) >= _SHORTEST_WORD and not word.isdigit()]
        target = WORD.findall(f"{group.environment} {group.target.factory}".lower())
        # For a target such as adf-dev2, `dev` is no sign of the factory that published.
        signs += [] if any(map(DEV_WORD.search, target)) else ["dev", "sandbox"]
        self._sign = _any_of(signs)
        # The company's own name may have those letters too.
        company = (word for word in target if word not in signs)
        harmless = [*entries.values(), *(word for word in (*company, *_ORDINARY_WORDS) if word not in old)]
        self._harmless = _any_of([word for word in harmless if self._sign.search(word)])
        self._new_word = _any_of([word for word in entries.values() if len(word) >= _SHORTEST_WORD])

    def problems(self, resource: Resource, origins: Mapping[PropertyPath, Origin]) -> Iterator[Problem]:
        if not any(origin.replaced for origin in origins.values()):
            return
        typed = typed_in_secrets(resource.properties, secure_inputs=False)
        secret_paths = {path for path, text in typed if self._is_devs_secret(text, path)}
        for path, leaf in leaves(resource.properties):
            ends = range(len(path), 0, -1)
            origin = next((origins[path[:end]] for end in ends if path[:end] in origins), None)
            text = leaf.outline if isinstance(leaf, Secret) else leaf
            if not (origin and origin.replaced and isinstance(text, str)):
                continue
            if any(path[:end] in secret_paths for end in ends):
                yield self._problem(resource, path, origin, None)
            elif address := next(self._dev_addresses(text, path), None):
                yield self._problem(resource, path, origin, address)

    def _is_devs_secret(self, text: str, path: PropertyPath) -> bool:
        # All of a SecureString counts as secret, even a connection string with no password.
        is_plain_connection = ";" in text and any(address_spans(text, path)) and not inline_spans(text)
        return not (is_plain_connection or is_asterisks(text) or text.lower() in self._supplied)

    def _dev_addresses(self, text: str, path: PropertyPath) -> Iterator[str]:
        domain_starts = {end: start for start, end in top_level_domain_spans(text)}
        for start, end in address_spans(text, path):
            address = text[start:end].lower()
            # api-prod.contoso.dev names its environment. api.contoso.dev may be dev's.
            judged = text[start : domain_starts.get(end, end)].lower() if self._new_word.search(address) else address
            if address not in self._supplied and any(map(self._names_dev, own_names(MICROSOFTS_DEV.sub("", judged)))):
                yield address
        for start, end in mailbox_spans(text):
            name = text[start:end].lower()
            # In dev.patel, it is a first name.
            if name not in self._supplied and self._group.replacer.words_in(name.partition(".")[2] or name):
                yield name

    def _names_dev(self, name: str) -> bool:
        return self._sign.search(self._harmless.sub(" ", name)) is not None

    def _problem(self, resource: Resource, path: PropertyPath, origin: Origin, address: str | None) -> Problem:
        place, names = format_path(path), origin.replaced_parameters
        if names:
            way = f"set '{names[0]}' under `parameters`"
        elif resource.type == GLOBAL_PARAMETERS:
            way = f"set '{resource.name}' under `global_parameters`"
        else:
            way = f"add the patch {{resource: {resource.label}, path: '{place}', value: ...}}"
        if address:
            held, hint = f"{address}, which looks like dev's", f"Add `replace: {{{address}: ...}}`, or {way}."
        else:
            held, hint = "dev's secret", f"`replace` never changes a secret, so {way}, with a $(VARIABLE)."
        return Problem(
            "dev-value",
            f"`replace` changes only part of {place} in {resource.label}. It still holds {held}.",
            f"{hint} If this is intended, pass --allow 'dev-value:{resource.label}'.",
            origin.set_at or self._group.location,
            (*resource.labels, *names, *filter(None, [address])),
            resource.folder,
        )


def _any_of(words: Sequence[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, sorted(words, key=len, reverse=True))) or "(?!)")
