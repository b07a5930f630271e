"""Turns a value from a live factory into the one that dev's files should hold, or says why they must not hold it."""

from collections.abc import Iterable, Iterator
from functools import cached_property

from armdeploy.adf.addresses import address_spans
from armdeploy.adf.key_order import in_studio_order
from armdeploy.adf.kinds import GLOBAL_PARAMETERS
from armdeploy.adf.resources import Resource, Resources
from armdeploy.config.replacing import Replacer
from armdeploy.core.jsonvalues import Json, strings_in
from armdeploy.core.paths import PropertyPath, children, leaves
from armdeploy.core.yamltext import Text
from armdeploy.desired.model import Environment
from armdeploy.desired.renaming import apply_renames
from armdeploy.secrets.connection_strings import parts_of
from armdeploy.secrets.masking import Redactor
from armdeploy.secrets.structure import SecureParameters, typed_in_secrets
from armdeploy.secrets.values import is_asterisks

_NAMES_AND_PROSE = frozenset(("name", "referenceName", "activity", "description", "annotations", "type", "frequency"))
_WITH_USERS_KEYS = ("parameters", "baseParameters", "headers", "body")
_SHORTEST_VALUE = 3


class NotForDev(Exception):
    """Its text says why a value stays out of the files, and what to do. It never quotes the value."""

    def __init__(self, reason: str, path: PropertyPath = ()) -> None:
        super().__init__(reason)
        self.path = path


class DevForm:
    def __init__(self, environment: Environment, files: Resources, live: Resources, redactor: Redactor) -> None:
        """`environment` is built from the files, whose bodies are in `files`."""
        self._environment, self._files, self._live, self._redactor = environment, files, live, redactor
        entries = environment.group.replacer.entries
        self._back = Replacer(
            {new: str(old) for old, new in entries.items() if new.strip() and new.lower() != old.lower()}
        )
        self._parameters = SecureParameters([*live.values(), *environment.desired.resources.values()])
        self._is_in_dev: dict[str, bool] = {}

    def with_dev_names(self, resource: Resource) -> Resource:
        """Undoes `rename`, in the resource's own name and in its references."""
        return next(iter(apply_renames({resource.key: resource}, self._renames, may_keep_name=True).resources.values()))

    def secrets_of(self, live: Resource, file: Json) -> Redactor:
        """Returns a redactor of the secrets in a live resource, apart from those that its file has already."""
        own = set(strings_in(file))
        typed = {text for _, text in typed_in_secrets(live.properties, self._parameters, name=live.name)}
        return self._redactor.including([text for text in typed if not any(text in each for each in own)]).within(
            "\n".join(str(leaf) for _, leaf in leaves(live.properties))
        )

    def value(self, value: Json, path: PropertyPath, old: Json, secrets: Redactor, *, is_new: bool = False) -> Json:
        """Converts what a hotfix wrote at a path, where the file has `old`. `is_new` is for a whole resource."""
        if isinstance(value, dict | list):
            parts = {
                step: self.value(child, (*path, step), old, secrets, is_new=is_new)
                for step, child in children(value).items()
            }
            return (
                in_studio_order({key: parts[key] for key in value}, path)
                if isinstance(value, dict)
                else list(parts.values())
            )
        if secrets.redact_known(str(value)) != str(value) or (is_asterisks(value) and isinstance(old, str)):
            raise NotForDev("it holds a secret. Keep that in Key Vault, and make the change in dev", path)
        if not isinstance(value, str) or is_name_or_prose(path):
            return value
        return self._text(value, path, old, is_new)

    def _text(self, text: str, path: PropertyPath, old: Json, is_new: bool) -> str:
        # What the file says already is not the environment's, though it may be the same word.
        known = self._back.words_in(old)
        shared = self._back.words_in(
            [each[at:end] for each in strings_in(old) for at, end in address_spans(each, path)]
        )
        # In a new resource any value may become a parameter, where `replace` changes more than addresses.
        dev: str = (self._back.in_text(text) if is_new else self._back.in_addresses(text, path, keep=shared)).value
        words = self._back.words_in(dev) - known - self._back.words_in(list(self._back.entries.values()))
        if words or any(not self._dev_has(each) for each in self._own_values.words_in(dev)):
            name = self._environment.name
            raise NotForDev(f"it holds a value of {name}. Make the change in dev, and set that value for {name}", path)
        return dev

    @cached_property
    def _renames(self) -> dict[Text, Text]:
        return {
            Text(f"{label.partition('/')[0]}/{new}", label.location): Text(label.partition("/")[2], label.location)
            for label, new in self._environment.group.renames.items()
        }

    @cached_property
    def _own_values(self) -> Replacer[str]:
        """Finds the environment's own values: what its group sets, its global parameters and its factory."""
        target = self._environment.group.target
        given = [
            *(each.new for each in self._environment.diagnostics.replacements if not each.by_replace),
            *(each.properties[each.name] for each in self._live.values() if each.type == GLOBAL_PARAMETERS),
        ]
        texts = [leaf for each in given for path, leaf in leaves(each) if isinstance(leaf, str) and path != ("type",)]
        words = {target.subscription, *telling([target.resource_group, target.factory, *_with_parts(texts)])}
        return Replacer(dict.fromkeys(sorted(words), ""))

    def _dev_has(self, word: str) -> bool:
        if word not in self._is_in_dev:
            finder = Replacer({word: ""})
            bodies = (each.properties for each in self._files.values() if finder.may_match(each.text))
            texts = (leaf for body in bodies for path, leaf in leaves(body) if path[-1] not in ("description", "name"))
            self._is_in_dev[word] = any(map(finder.words_in, texts))
        return self._is_in_dev[word]


def is_name_or_prose(path: PropertyPath) -> bool:
    holder, key = ("", "", *(step for step in path if isinstance(step, str)))[-2:]
    return key in _NAMES_AND_PROSE and holder not in _WITH_USERS_KEYS


def _with_parts(texts: Iterable[str]) -> Iterator[str]:
    """Yields each text, its host names and resource ids, and the values in it if it is a connection string."""
    for text in texts:
        yield from (text, *(text[start:end] for start, end in address_spans(text)), *(parts_of(text) or {}).values())


def telling(texts: Iterable[str]) -> Iterator[str]:
    """Leaves out numbers, times and flags, which any environment may have."""
    for text in texts:
        is_common = text.lower() in ("true", "false") or not text.strip("0123456789.,:+-TZ* ")
        if len(text) >= _SHORTEST_VALUE and not is_common:
            yield text
