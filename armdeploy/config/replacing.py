"""Applies the entries of `replace` to a text or a value: whole words, ignoring case, in one pass, longest first."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Generic, NamedTuple, TypeVar

from armdeploy.adf.addresses import address_spans, looks_like_sql, mailbox_spans, top_level_domain_spans
from armdeploy.core.jsonvalues import Json, strings_in, transform
from armdeploy.core.paths import PropertyPath
from armdeploy.secrets.inline import inline_spans

_Word = TypeVar("_Word", bound=str)

_LETTER_OR_DIGIT = r"[^\W_]"
WORD = re.compile(rf"({_LETTER_OR_DIGIT}++)")
DEV_WORD = re.compile(r"(?:dev|development|sandbox)[0-9]{0,3}\Z")
"""The end of a lower-case word that names dev, such as `dev2` or `stsalesdev`."""
MICROSOFTS_DEV = re.compile(r"(?<![\w-])dev\.(?:azuresynapse\.|azure\.com)", re.IGNORECASE)
"""Synapse and Azure DevOps have `dev` in their host names, in every environment."""


class Replaced(NamedTuple, Generic[_Word]):
    value: Json
    words: tuple[_Word, ...]
    """The entries that changed something."""


class Replacer(Generic[_Word]):
    """`Replacer({"dev": "prod"}).in_text("kv-dev").value` is `kv-prod`. A password inside a text never changes."""

    def __init__(self, entries: Mapping[_Word, str]) -> None:
        self.entries = entries
        self._words = sorted(filter(None, entries), key=len, reverse=True)
        self._pattern = re.compile("|".join(map(_whole_word, self._words)) or "(?!)", re.IGNORECASE)
        self._search_terms = {max(re.split(r"[^a-z0-9_.-]", word.lower()), key=len) for word in self._words}

    def may_match(self, text: str) -> bool:
        """A quick test, which also works on JSON text."""
        return any(map(text.lower().__contains__, self._search_terms))

    def words_in(self, value: Json) -> set[_Word]:
        texts = filter(self.may_match, strings_in(value))
        return {self._word(found) for text in texts for found in self._pattern.finditer(text)}

    def in_text(self, text: str) -> Replaced[_Word]:
        """Replaces in the text of a parameter or global parameter. In SQL, only addresses change."""
        if not self.may_match(text):
            return Replaced(text, ())
        return self.in_addresses(text) if looks_like_sql(text) else self._replace(text, self._pattern.finditer(text))

    def in_value(self, value: Json) -> Replaced[_Word]:
        """Replaces in each text of a parameter's or global parameter's value. Keys and references stay."""
        words: list[_Word] = []

        def change(part: Json, key: str) -> Json:
            if not isinstance(part, str) or key == "referenceName":
                return part
            result = self.in_text(part)
            words.extend(result.words)
            return result.value

        return Replaced(transform(value, change), tuple(dict.fromkeys(words)))

    def in_addresses(self, text: str, path: PropertyPath = (), keep: Collection[_Word] = ()) -> Replaced[_Word]:
        """Replaces only in host names and resource ids. `path` is where the text stands in its resource."""
        matches = [found for found in self._pattern.finditer(text) if self._word(found) not in keep]
        inside = _positions(address_spans(text, path) if matches else ())
        return self._replace(text, (found for found in matches if not inside.isdisjoint(range(*found.span()))))

    def _replace(self, text: str, matches: Iterable[re.Match[str]]) -> Replaced[_Word]:
        changing = [found for found in matches if self.entries[self._word(found)] not in (found[0], self._word(found))]
        secret = _positions(inline_spans(text) if changing else ())
        domains = _positions(top_level_domain_spans(text) if changing else ())
        mailboxes = {at: span for span in (mailbox_spans(text) if changing else ()) for at in range(*span)}
        pieces, words, position = [], [], 0
        for found in changing:
            is_microsofts = found[0].lower() == "dev" and MICROSOFTS_DEV.match(text, found.start())
            # The `dev` of dev.patel@ is a person's name, and nothing tells it from that of dev-alerts@.
            mailbox = mailboxes.get(found.start())
            is_part_of_mailbox = mailbox and found.end() <= mailbox[1] and found.span() != mailbox
            is_spared = is_microsofts or is_part_of_mailbox or found.start() in domains
            if not is_spared and secret.isdisjoint(range(*found.span())):
                words.append(self._word(found))
                pieces += [text[position : found.start()], self.entries[words[-1]]]
                position = found.end()
        return Replaced("".join(pieces) + text[position:], tuple(dict.fromkeys(words)))

    def _word(self, found: re.Match[str]) -> _Word:
        return self._words[(found.lastindex or 1) - 1]


def _whole_word(word: str) -> str:
    """An entry such as `-dev` brings its own boundary."""
    before = f"(?<!{_LETTER_OR_DIGIT})" if word[0].isalnum() else ""
    after = f"(?!{_LETTER_OR_DIGIT})" if word[-1].isalnum() else ""
    return f"{before}{re.escape(word)}{after}()"


def _positions(spans: Iterable[tuple[int, int]]) -> set[int]:
    return {position for start, end in spans for position in range(start, end)}
