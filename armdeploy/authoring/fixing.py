"""Removes stale overrides and offers new parameters, for `check --fix`."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from armdeploy.adf.kinds import GLOBAL_PARAMETERS, TRIGGERS
from armdeploy.adf.resources import key_of
from armdeploy.authoring.editing import Edit, EditedFile
from armdeploy.authoring.offers import offer_parameter, offer_plain_value, plain_value_entry, untouched_offer
from armdeploy.authoring.renames import Renames, Successors
from armdeploy.authoring.secret_gaps import parameters_with_gaps
from armdeploy.authoring.secret_variables import SecretVariables
from armdeploy.authoring.yaml_writing import scalar
from armdeploy.config.overrides import LINKED_MASTER_PARAMETERS
from armdeploy.config.rules import is_glob, matches
from armdeploy.core.files import display_path
from armdeploy.core.jsonvalues import ABSENT, strings_in
from armdeploy.core.problems import Location, Problem, counted, some_of
from armdeploy.core.similarity import closest
from armdeploy.core.yamltext import Text
from armdeploy.desired.model import Environment
from armdeploy.secrets.masking import mask
from armdeploy.secrets.structure import SecureParameters
from armdeploy.sources.expansion import expand_as_published

# After any other problem, the desired state may lack resources or properties that the template has.
_HARMLESS_TO_DESIRED_STATE = ("stale-override", "unset-parameter", "dev-value", "placeholder", "same-factory")
_OFFERED = {"parameters": "parameter", "global_parameters": "global parameter", "patches": "credential"}

_UNSURE = "that cannot be done with certainty, as where an anchor or alias is involved; edit it yourself"


@dataclass(frozen=True)
class WrittenOverride:
    path: Path
    section: str
    key: str | int
    """A name, or a patch's position in its file."""
    title: str
    location: Location


@dataclass(frozen=True)
class FixDecision:
    """One environment's opinion of an override. With no new name and no objection, it may be removed."""

    stale: bool = True
    new_name: str | None = None
    objection: str | None = None


def decisions(environment: Environment) -> dict[WrittenOverride, FixDecision]:
    return dict(_Reviewer(environment).all())


class _Reviewer:
    def __init__(self, environment: Environment) -> None:
        self._environment, self._group, self._found = environment, environment.group, environment.diagnostics
        self._renames = Renames(environment)
        self._in_use = FixDecision(stale=False, objection=f"{environment.name} still uses it")
        self._stale_words = {word.lower() for word in self._found.stale_words}
        self._triggers = [each for each in self._found.published.values() if each.type == TRIGGERS]

    def all(self) -> Iterator[tuple[WrittenOverride, FixDecision]]:
        for path, overrides in self._group.parameter_files.items():
            yield from ((_entry(path, "parameters", each.name), self._parameter(each.name)) for each in overrides)
        before = 0
        for path, file in self._group.files.items():
            yield from ((_entry(path, "parameters", name), self._parameter(name)) for name in file.parameters)
            yield from ((_entry(path, "global_parameters", n), self._global(n)) for n in file.global_parameters)
            yield from ((_entry(path, "triggers", name), self._trigger(name)) for name in file.triggers)
            yield from ((_entry(path, "replace", word), self._word(word)) for word in file.replace)
            yield from ((_entry(path, "rename", label), self._rename(label)) for label in file.rename)
            for position, patch in enumerate(file.patches):
                title = f"the patch of {patch.path} in {patch.resource}"
                entry = WrittenOverride(path, "patches", position, title, patch.resource.location)
                yield entry, self._patch(before + position, patch.resource, patch.path)
            before += len(file.patches)

    def _parameter(self, name: Text) -> FixDecision:
        if name.lower() in self._environment.template.parameters or name.lower() in LINKED_MASTER_PARAMETERS:
            return self._in_use
        if new_name := self._renames.certain_name(name):
            decision = self._stale([name], None)
            return decision if decision.objection else FixDecision(new_name=new_name)
        return self._stale([name], self._renames.of_parameter(name))

    def _global(self, name: Text) -> FixDecision:
        published, origins = self._found.published, self._environment.desired.origins
        if name.lower() in self._refused_globals and not self._environment.scope.owns_globals:
            return FixDecision(objection="it may be added on purpose; rename, remove or allow it yourself")
        if not self._environment.scope.owns_globals or key_of(GLOBAL_PARAMETERS, name) in published:
            return self._in_use
        undecided = [
            each.name
            for key, each in published.items()
            if key.type == GLOBAL_PARAMETERS
            and not any(o.decided and not o.replaced for o in origins.get(key, {}).values())
        ]
        return self._stale([name], self._renames.of_global(name, undecided), needs_resources=True)

    @cached_property
    def _refused_globals(self) -> set[str]:
        stale = (each for each in self._group.rules.blocking(self._found.problems) if each.code == "stale-override")
        lines = {(each.location, *each.subjects[:1]) for each in stale}
        return {name.lower() for name in self._group.global_parameters if (name.location, name) in lines}

    def _trigger(self, name: Text) -> FixDecision:
        exact = self._group.variables.expand_public(name)
        if is_glob(exact) or any(matches(exact, each.name, each.folder) for each in self._triggers):
            return self._in_use
        named = {each.lower() for each in self._group.trigger_names}
        likely = self._renames.of_trigger(exact, [each for each in self._triggers if each.name.lower() not in named])
        return self._stale([f"{TRIGGERS}/{exact}"], likely, needs_resources=True)

    def _word(self, word: Text) -> FixDecision:
        exact = self._group.variables.expand_public(word)
        if exact.lower() not in self._stale_words:
            return self._in_use
        words = self._published_words
        # A word that dev does have is no typing mistake.
        likely = None if any(exact.lower() in each for each in words) else closest(exact, words)
        successors = Successors([likely], "the template holds that similar word") if likely else None
        return self._stale([exact], successors, needs_resources=True)

    @cached_property
    def _published_words(self) -> set[str]:
        """The words in dev's values, without secrets."""
        template = self._environment.template
        secure = SecureParameters(self._found.published.values())
        texts = [text for each in self._found.published.values() for text in strings_in(mask(each.properties, secure))]
        defaults = {
            name: template.published_value(name) for name, each in template.parameters.items() if not each.secure
        }
        texts += strings_in(
            parameters_with_gaps(template, {n: each for n, each in defaults.items() if each is not ABSENT})
        )
        return {word for text in texts for word in re.findall(r"[\w-]+", text.lower())}

    def _rename(self, label: Text) -> FixDecision:
        exact = self._group.variables.expand_public(label)
        stale = {name.lower(): likely for name, likely in self._found.stale_renames.items()}
        if exact.lower() not in stale:
            return self._in_use
        likely = stale[exact.lower()]
        return self._stale(
            [exact], Successors(likely, "nothing else renames that") if likely else None, needs_resources=True
        )

    def _patch(self, position: int, *subjects: Text) -> FixDecision:
        if position not in self._found.stale_patches:
            return self._in_use
        expanded = map(self._group.variables.expand_public, subjects)
        likely = self._found.stale_patches[position]
        successors = Successors([likely], "that has its path or a similar name") if likely else None
        return self._stale(expanded, successors, needs_resources=True)

    def _stale(
        self, subjects: Iterable[str], likely: Successors | None, *, needs_resources: bool = False
    ) -> FixDecision:
        name, found = self._environment.name, self._found
        if self._group.rules.allows(Problem("stale-override", "", subjects=tuple(subjects))):
            return FixDecision(stale=False, objection=f"{name} allows it")
        if found.template_is_empty:
            return FixDecision(objection=f"the template of {name} is empty, as after a broken publish")
        if needs_resources and any(problem.code not in _HARMLESS_TO_DESIRED_STATE for problem in found.problems):
            return FixDecision(objection=f"the other problems of {name} may hide what it matches; fix those first")
        if likely:
            names = some_of((f"'{each}'" for each in likely.names), 3)
            which = f"one of {names}" if len(likely.names) > 1 else names
            return FixDecision(objection=f"it may be {which} now, as {likely.reason}; rename or remove it yourself")
        return FixDecision()


def _entry(path: Path, section: str, name: Text) -> WrittenOverride:
    noun = section.removesuffix("s").replace("_", " ") if section.endswith("s") else f"`{section}` entry"
    return WrittenOverride(path, section, str(name), f"the {noun} '{name}'", name.location)


@dataclass
class FixResult:
    """What was fixed and what was left, as sentences. Line numbers are from before the edits."""

    done: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)


def remove_stale(chosen: Collection[str], every: Sequence[Environment], unread: Collection[str]) -> FixResult:
    """Removes or renames the chosen environments' stale overrides, if every environment that reads them agrees."""
    by_override: defaultdict[tuple[Path, str, str | int], list[FixDecision]] = defaultdict(list)
    stale: dict[tuple[Path, str, str | int], WrittenOverride] = {}
    for environment in every:
        for entry, decision in decisions(environment).items():
            identity = entry.path.resolve(), entry.section, entry.key
            by_override[identity].append(decision)
            if decision.stale and environment.name in chosen:
                stale[identity] = entry
    result = FixResult()
    own_files = {list(each.group.files)[-1] for each in every}
    edits: defaultdict[Path, dict[Edit, WrittenOverride]] = defaultdict(dict)
    for identity, entry in stale.items():
        unchecked = () if entry.path in own_files else unread
        if objection := _objection(entry, by_override[identity], unchecked, every[0].group.root):
            result.kept.append(f"{entry.location}: kept {entry.title}: {objection}.")
        else:
            edits[entry.path][Edit(entry.section, entry.key, by_override[identity][0].new_name)] = entry
    groups = {path for each in every for path in each.group.files}
    new_names = {
        path: _edit(EditedFile(path, is_json=path not in groups), wanted, result) for path, wanted in edits.items()
    }
    for group in (each.group for each in every):
        # An offer is in the environment's own file, and the renamed entry in any file that it reads.
        read = {path.resolve() for path in (*group.files, *group.parameter_files)}
        if names := [name for path, each in new_names.items() if path.resolve() in read for name in each]:
            _withdraw_offers(list(group.files)[-1], names, result)
    return result


def _objection(entry: WrittenOverride, said: list[FixDecision], unchecked: Collection[str], root: Path) -> str | None:
    if objection := next((decision.objection for decision in said if decision.objection), None):
        return objection
    if len({decision.new_name for decision in said}) > 1:
        names = some_of(sorted({f"'{decision.new_name}'" for decision in said if decision.new_name}))
        return f"it is {names} now, but not for every environment; rename or remove it yourself"
    if unchecked:
        return f"{some_of(unchecked)} cannot be checked, and may still use it"
    if not entry.path.resolve().is_relative_to(root.resolve()):
        return f"its file is outside {root}"
    return None


def _edit(file: EditedFile, wanted: dict[Edit, WrittenOverride], result: FixResult) -> list[str]:
    """Returns the new names of the entries that it renamed."""
    made = set(file.apply(list(reversed(wanted))))
    file.save()
    for edit, entry in wanted.items():
        if edit not in made:
            change = f"renamed to '{edit.new_name}'" if edit.new_name else "removed"
            result.kept.append(f"{entry.location}: kept {entry.title}: it should be {change}, but {_UNSURE}.")
        elif edit.new_name:
            result.done.append(f"{entry.location}: renamed {entry.title} to '{edit.new_name}'.")
        else:
            result.done.append(f"{entry.location}: removed {entry.title}.")
    return [edit.new_name for edit in wanted if edit in made and edit.new_name]


def _withdraw_offers(path: Path, names: Iterable[str], result: FixResult) -> None:
    file = EditedFile(path, is_json=False)
    for name in names:
        if file.remove_comments(untouched_offer(name)):
            result.done.append(f"{display_path(path)}: removed the comment that offered '{name}'.")
    file.save()


def offer_new(environment: Environment) -> FixResult:
    """Adds what is undecided to the environment's file as comments, so that the user chooses the values."""
    path, result = list(environment.group.files)[-1], FixResult()
    file = EditedFile(path, is_json=False)
    for section, offers in _new_offers(environment, file.text).items():
        what = f"{counted(len(offers), _OFFERED[section])} as comments: {some_of(offers)}"
        if file.add_comments(section, list(offers.values())):
            result.done.append(f"{display_path(path)}: offered {what}.")
        else:
            result.kept.append(f"{display_path(path)}: found no safe place to offer {what}.")
    file.save()
    return result


def _new_offers(environment: Environment, text: str) -> dict[str, dict[str, str]]:
    """Returns the lines that the file lacks, by section and name."""
    template, found = environment.template, environment.diagnostics
    unset = (each.subjects[0].lower() for each in found.problems if each.code == "unset-parameter" and each.subjects)
    new = [
        template.parameters[name]
        for name in unset
        if name in template.parameters and name not in found.parameters.set_at
    ]
    offers: dict[str, dict[str, str]] = {}
    new = [each for each in new if not _is_offered(each.name, text)]
    if not (new or found.undecided):
        return offers
    variables = SecretVariables(template, expand_as_published(template))
    if new:
        offers["parameters"] = {each.name: offer_parameter(each, template, variables) for each in new}
    for value in found.undecided:
        section, entry = plain_value_entry(value)
        if f"# {entry}   #" not in text:
            offers.setdefault(section, {})[value.resource.name] = offer_plain_value(value, variables)
    return offers


def _is_offered(name: str, text: str) -> bool:
    return re.search(rf"#\s*(?:{re.escape(name)}|{re.escape(scalar(name))}):", text, re.IGNORECASE) is not None
