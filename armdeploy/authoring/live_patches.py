"""Writes the patches and `ignore` entries for what still differs from a live factory once its parameters are set.

A patch is in force where a release would otherwise send a dev value or erase a secret. Any other is only offered.
"""

from collections.abc import Iterator, Mapping
from enum import Enum
from glob import escape

from armdeploy.adf.kinds import CREDENTIALS, GLOBAL_PARAMETERS, RUNTIMES
from armdeploy.adf.normalization import CREDENTIAL_PATH, encrypted_credential, masked_paths
from armdeploy.adf.resources import DEFAULT_RUNTIME, Key, Resource, Resources, key_of, report_order
from armdeploy.authoring.entries import Entries, Entry, item, patch
from armdeploy.authoring.live_differences import Difference, EnvironmentWords, differences
from armdeploy.authoring.secret_gaps import has_gap, is_free_of_secrets, with_gaps
from armdeploy.authoring.secret_variables import GapVariables
from armdeploy.azure.factory import LiveFactory
from armdeploy.config.placeholders import placeholder_form
from armdeploy.core.jsonvalues import ABSENT, Json, dig, map_leaves
from armdeploy.core.paths import PropertyPath, format_path, overlap, value_at, with_value
from armdeploy.core.problems import Location, counted, some_of
from armdeploy.core.yamltext import MAX_BYTES, Text
from armdeploy.desired.model import Environment, Origin
from armdeploy.desired.plain_values import paths_to_decide
from armdeploy.plan.compare import Comparison, compare
from armdeploy.secrets.classifier import find_typed_secrets
from armdeploy.secrets.computed import is_computed
from armdeploy.secrets.values import SECRET_GAP, Secret

# The rest of the group has to fit in the file too.
_ROOM_FOR_OFFERS = MAX_BYTES // 2


class _Why(Enum):
    """The reason that stands above a patch, in the order that they are written."""

    OWN_VALUE = "This factory has its own address or name here. Remove a patch only if dev's value is meant for it."
    OWN_SECRET = "This factory has its own secret here, which a release would otherwise replace or erase."
    NEEDED_SECRET = "Studio did not publish these secrets, and every release writes the resource for another one."
    ASTERISKS = "Studio published asterisks for these secrets. A release that writes one is refused without its patch."
    POINTER = (
        "Dev's encryptedCredential is of no use here. A release that writes one of these is refused without its\n"
        "patch. The secret itself must then come from a parameter or another patch."
    )
    EXPRESSION = (
        "Dev has an expression here, and Azure hides what this factory has. A release sends the expression. Remove\n"
        "the # only if the factory has a fixed secret there."
    )
    OTHER = (
        "The factory differs from the template here. If it is a hotfix or this environment's own value, remove the #\n"
        "to keep it. If it is work in dev that is not released yet, delete the line: the next release brings it."
    )

    @property
    def is_offer(self) -> bool:
        return self in (_Why.ASTERISKS, _Why.POINTER, _Why.EXPRESSION, _Why.OTHER)


class LivePatches:
    def __init__(
        self,
        factory: LiveFactory,
        completed: Resources,
        blanked: Mapping[Key, Json],
        variables: GapVariables,
        words: EnvironmentWords,
    ) -> None:
        """`completed` and `blanked` are in ARM's form, with asterisks or gaps for the secrets that Azure hides."""
        self._live, self._completed, self._blanked = factory.resources, completed, blanked
        self._variables, self._words = variables, words
        self._lines: dict[_Why, list[str]] = {why: [] for why in _Why}
        self._labels: dict[_Why, dict[str, None]] = {why: {} for why in _Why}
        self._room, self._too_long = _ROOM_FOR_OFFERS, dict[str, None]()
        self._with_placeholder: dict[str, None] = {}
        self._only_here: list[str] = []
        self._only_in_dev: list[str] = []
        self.places: set[tuple[Key, PropertyPath]] = set()
        """Where a patch is in force."""

    def add(self, built: Environment, entries: Entries) -> None:
        scope, desired = built.scope, built.desired
        ignored = scope.ignored_keys(self._live)
        for key in sorted(desired.resources.keys() - ignored, key=report_order):
            self._add_resource(desired.resources[key], desired.origins.get(key, {}))
        entries.patches += [
            Entry(text, why.value, why.is_offer) for why, texts in self._lines.items() for text in texts
        ]
        reason = "An offered patch holds text that looks like a placeholder. If you take that patch, take this too."
        entries.allow += [Entry(item(f"placeholder:{escape(each)}"), reason, True) for each in self._with_placeholder]
        others = self._live.keys() - desired.resources.keys() - ignored - {DEFAULT_RUNTIME}
        self._only_here = [self._live[key].label for key in sorted(others, key=report_order) if scope.may_delete(key)]
        reason = "Only this factory has these. Remove the # from what someone else manages, or a release may delete it."
        entries.ignore += [Entry(item(escape(label)), reason, is_offer=True) for label in self._only_here]

    def undecided(self) -> Iterator[str]:
        """Says what the user has to look at."""
        texts = {
            _Why.OTHER: "The factory differs from the template in {}. A release overwrites that, unless you take the "
            "patches that are offered.",
            _Why.OWN_VALUE: "Patches keep this factory's own values in {}. Check that none hides new work.",
            _Why.ASTERISKS: "Studio published asterisks in {}. Take the patch that is offered before you change one.",
            _Why.EXPRESSION: "Dev has an expression in {}, where the factory hides its value. If that is a fixed "
            "secret, take the patch that is offered.",
            _Why.POINTER: "Dev's encryptedCredential is in {}. Take the patch that is offered before you change one.",
        }
        yield from (text.format(some_of(self._labels[why])) for why, text in texts.items() if self._labels[why])
        if self._too_long:
            yield f"The file had no room for the patches of {some_of(self._too_long)}. The plan shows what differs."
        if self._only_here:
            yield f"Only the factory has {some_of(self._only_here)}. A release may delete what you do not ignore."
        if self._only_in_dev:
            number = counted(len(self._only_in_dev), "resource")
            yield f"The factory lacks {number} of the template, which a release creates: {some_of(self._only_in_dev)}."

    def _add_resource(self, resource: Resource, origins: Mapping[PropertyPath, Origin]) -> None:
        live = self._live.get(resource.key)
        if live is None:
            self._only_in_dev.append(resource.label)
            return self._add_unpublished_secrets(resource, None, origins, is_resent=False)
        # A plan leaves dev's encryptedCredential out of the comparison too.
        has_pointer = encrypted_credential(resource) and not _is_decided(CREDENTIAL_PATH, origins)
        body = with_value(resource.properties, CREDENTIAL_PATH, ABSENT) if has_pointer else resource.properties
        comparison = compare(resource.with_properties(body) if has_pointer else resource, live)
        blanked = self._blanked[live.arm_key]
        is_resent = comparison.hides
        for difference in differences(comparison.new, comparison.old) if comparison.differs else ():
            value = ABSENT if difference.live is ABSENT else value_at(blanked, difference.live_path)
            value = self._variables.blank_known(value)
            why = self._reason(resource, Difference(difference.path, difference.dev, value), origins)
            if not (why.is_offer and difference.is_covered):
                self._patch(resource, difference, value, why)
                is_resent |= not why.is_offer and has_gap(value)
        before = len(self.places)
        for path in self._dev_secrets(resource, comparison, origins):
            value, dev = value_at(blanked, path), _plain(value_at(resource.properties, path))
            is_shown = value is not ABSENT and not has_gap(value)
            # An expression from a parameter is decided with that parameter.
            if (is_shown and is_free_of_secrets(dev)) or (is_computed(dev) and path in origins):
                continue
            why = _Why.EXPRESSION if is_computed(dev) else _Why.OWN_SECRET
            self._patch(resource, Difference(path, "", ""), value if has_gap(value) else SECRET_GAP, why)
        return self._add_unpublished_secrets(resource, live, origins, is_resent=is_resent or len(self.places) > before)

    def _reason(self, resource: Resource, difference: Difference, origins: Mapping[PropertyPath, Origin]) -> _Why:
        path = difference.path
        # Keeping a whole list of activities would hold back all later work on the pipeline.
        if str(path[-1]).lower().endswith("activities") or difference.live is ABSENT:
            return _Why.OTHER
        if has_gap(difference.live) or dig(difference.live, "type") == "AzureKeyVaultSecret":
            return _Why.OWN_SECRET
        # A runtime that a release creates has no nodes.
        if path[-2:] == ("connectVia", "referenceName") and key_of(RUNTIMES, str(difference.dev)) not in self._live:
            return _Why.OWN_VALUE
        is_parameter = any(path[:end] in origins for end in range(1, len(path) + 1))
        is_identity = resource.type == CREDENTIALS and path in paths_to_decide(resource)
        is_own = is_parameter or is_identity or resource.type == GLOBAL_PARAMETERS or self._words.explain(difference)
        return _Why.OWN_VALUE if is_own else _Why.OTHER

    def _dev_secrets(
        self, resource: Resource, comparison: Comparison, origins: Mapping[PropertyPath, Origin]
    ) -> list[PropertyPath]:
        """Lists where the template holds a secret of dev's, and Azure hides whether this factory has the same."""
        if not comparison.hides:
            return []
        typed = [path for path, _ in find_typed_secrets(resource.properties)] if resource.kind.drops_secrets else []
        live, masked = self._completed[resource.arm_key].properties, {*masked_paths(resource), CREDENTIAL_PATH}
        return [
            path
            for path in dict.fromkeys([*resource.secrets, *typed])
            if not (path in masked or _is_decided(path, origins) or comparison.differs_at(path))
            and not self._is_patched(resource, path)
            and _plain(value_at(resource.properties, path)) not in (None, value_at(live, path))
        ]

    def _add_unpublished_secrets(
        self, resource: Resource, live: Resource | None, origins: Mapping[PropertyPath, Origin], *, is_resent: bool
    ) -> None:
        blanked = self._blanked[live.arm_key] if live else {}
        for path in masked_paths(resource):
            if not self._is_patched(resource, path) and path != CREDENTIAL_PATH:
                published = _plain(value_at(resource.properties, path))
                known = (value_at(blanked, path), with_gaps(published))
                value = next((each for each in known if isinstance(each, str) and has_gap(each)), SECRET_GAP)
                self._patch(
                    resource, Difference(path, "", ""), value, _Why.NEEDED_SECRET if is_resent else _Why.ASTERISKS
                )
        pointer = encrypted_credential(resource)
        if (
            pointer
            and not (live and pointer == encrypted_credential(live))
            and not _is_decided(CREDENTIAL_PATH, origins)
        ):
            why = _Why.NEEDED_SECRET if is_resent else _Why.POINTER
            self._patch(resource, Difference(CREDENTIAL_PATH, "", ABSENT), ABSENT, why)
            path = ("typeProperties", "connectionString")
            has_none = isinstance(text := value_at(resource.properties, path), str) and not has_gap(with_gaps(text))
            if has_none and has_gap(value := value_at(blanked, path)) and not self._is_patched(resource, path):
                self._patch(resource, Difference(path, "", ""), value, why)

    def _is_patched(self, resource: Resource, path: PropertyPath) -> bool:
        return any((resource.key, path[:end]) in self.places for end in range(1, len(path) + 1))

    def _patch(self, resource: Resource, difference: Difference, value: Json, why: _Why) -> None:
        path, label = difference.path, resource.arm_label
        key = next((step for step in reversed(path) if isinstance(step, str) and step != "value"), "")
        name = key if resource.type == GLOBAL_PARAMETERS else f"{resource.name}_{key}"
        value = self._variables.fill(value, name, f"{format_path(path)} of {resource.label}")
        # A patch takes the type of what it replaces, so a value of another type is added afresh.
        texts = [patch(label, path)] if difference.changes_type else []
        texts.append(patch(label, path, value, add=difference.changes_type or difference.dev is ABSENT))
        self._labels[why][resource.label] = None
        if not why.is_offer:
            self.places.add((resource.key, path))
        elif (size := sum(len(text.encode()) + 5 for text in texts)) > self._room:
            self._too_long[resource.label] = None
            return
        else:
            self._room -= size
        self._lines[why] += texts
        if why.is_offer and placeholder_form(map_leaves(value, _as_typed)):
            self._with_placeholder[label] = None


def _is_decided(path: PropertyPath, origins: Mapping[PropertyPath, Origin]) -> bool:
    return any(each and origin.decided and overlap(each, path) for each, origin in origins.items())


def _as_typed(leaf: Json) -> Json:
    return Text(leaf, Location("")) if isinstance(leaf, str) else leaf


def _plain(value: Json) -> Json:
    return value.value if isinstance(value, Secret) else value
