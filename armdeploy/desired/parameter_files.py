"""Tells what a person decided in a parameter file from what Studio wrote there."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import PurePath

from armdeploy.arm.values import member
from armdeploy.config.overrides import FileOverride, Override
from armdeploy.config.replacing import DEV_WORD, MICROSOFTS_DEV, WORD
from armdeploy.core.jsonvalues import ABSENT, Json, canonical, map_leaves, strings_in
from armdeploy.core.problems import some_of
from armdeploy.sources.earlier_publishes import HistoryUnread
from armdeploy.sources.template import Template

_STUDIOS_NAME = "armtemplateparametersforfactory.json"


def is_from_studio(override: Override, template: Template) -> bool:
    """Whether it stands in Studio's own parameters file, which names the factory that published."""
    if not isinstance(override, FileOverride):
        return False
    if template.published_factory is None:
        return PurePath(override.location.file).name.lower() == _STUDIOS_NAME
    return (override.factory or "").lower() == template.published_factory.lower()


def repeats_dev(override: Override, template: Template) -> bool:
    """Whether Studio's own file only says what the template does. Studio leaves a blank where that has no value."""
    parameter = template.parameters.get(override.name.lower())
    if parameter is None or not is_from_studio(override, template):
        return False
    if override.value in ("", {}, []) and (parameter.secure or not parameter.has_default):
        return True
    is_its_name = parameter.name.lower() == template.factory_parameter and template.published_factory is not None
    return is_its_name or _is_published(override, template)


def _is_published(override: Override, template: Template) -> bool:
    if (parameter := template.parameters.get(override.name.lower())) is None:
        return False
    spellings = member(parameter.declaration, "defaultValue"), template.published_value(parameter.name)
    given = canonical(override.value), canonical(unescaped(override, template).value)
    return any(each is not ABSENT and canonical(each) in given for each in spellings)


def old_dev_values(
    overrides: Iterable[Override], template: Template, earlier: Iterable[Template], environment: str, factory: str
) -> Iterator[tuple[Override, str]]:
    """Yields the entries of Studio's file that differ from the template and may still be dev's, with the reason.

    `environment` and `factory` name the target. `earlier` is read only if words leave a doubt.
    """
    dev_name, own_name = _words(template.published_factory), _words(factory)
    own = {*_words(environment), *own_name} - set(dev_name)
    # In adf-sales-lab and adf-sales-prod, `lab` names dev. A number, or a letter or two, turns up everywhere.
    swapped = set(dev_name) - set(own_name) if len(dev_name) == len(own_name) else set()
    naming_dev = {word for word in swapped if len(word) > 2 and not word.isdigit()}
    # For a target such as adf-dev2, `dev` is no sign of the factory that published.
    is_dev_too = any(map(DEV_WORD.search, [*_words(environment), *own_name]))
    in_doubt = []
    for each in overrides:
        if not is_from_studio(each, template) or _is_published(each, template):
            continue
        words = set(_words(each.value))
        names_target = not own.isdisjoint(words)
        if (not is_dev_too and any(map(DEV_WORD.search, words))) or (naming_dev & words and not names_target):
            yield each, "has a word that names dev"
        elif not names_target:
            in_doubt.append(each)
    if in_doubt:
        yield from _published_earlier(in_doubt, earlier)


def _published_earlier(in_doubt: list[Override], earlier: Iterable[Template]) -> Iterator[tuple[Override, str]]:
    try:
        for publish in earlier:
            found = [each for each in in_doubt if _is_published(each, publish)]
            yield from ((each, "has the value that dev had earlier") for each in found)
            if not (in_doubt := [each for each in in_doubt if each not in found]):
                return
    except HistoryUnread as why:
        yield from ((each, f"may have a value that dev had earlier ({why})") for each in in_doubt)


def notes_on_edits(overrides: Iterable[Override], template: Template) -> Iterator[str]:
    """Names what counts as set in Studio's file. Where git has no history, an old value looks just like an edit."""
    by_file: dict[str, list[str]] = {}
    for each in overrides:
        if is_from_studio(each, template):
            by_file.setdefault(each.location.file, []).append(each.name)
    for file, names in by_file.items():
        yield (
            f"{file} looks like Studio's own file. These differ from the template, and so count as set: "
            f"{some_of(names, 20)}. Check that none is an old value of dev's. Then write the target's name as its "
            "factoryName."
        )


def _words(value: Json) -> list[str]:
    return [word for text in strings_in(value) for word in WORD.findall(MICROSOFTS_DEV.sub("", text).lower())]


def unescaped(override: Override, template: Template) -> Override:
    """Undoes the `[[` that Studio also writes into its parameters file, where ARM would keep both brackets.

    In any other file, that is done only for text that was copied from the template's default.
    """
    parameter = template.parameters.get(override.name.lower())
    if parameter is None or not isinstance(override, FileOverride):
        return override
    from_studio, default = is_from_studio(override, template), canonical(member(parameter.declaration, "defaultValue"))

    def plain(leaf: Json) -> Json:
        return leaf[1:] if is_escaped(leaf) and (from_studio or canonical(leaf) in default) else leaf

    return replace(override, value=map_leaves(override.value, plain, plain))


def is_escaped(value: Json) -> bool:
    return isinstance(value, str) and value.startswith("[[") and value.endswith("]")
