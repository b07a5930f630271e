"""Tells what a person decided in a parameter file from what Studio wrote there."""

from dataclasses import replace
from pathlib import PurePath

from armdeploy.arm.values import member
from armdeploy.config.overrides import FileOverride, Override
from armdeploy.core.jsonvalues import ABSENT, Json, canonical, map_leaves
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
    published = template.published_value(parameter.name)
    spellings = member(parameter.declaration, "defaultValue"), published
    given = canonical(override.value), canonical(unescaped(override, template).value)
    is_its_name = parameter.name.lower() == template.factory_parameter and template.published_factory is not None
    return is_its_name or any(each is not ABSENT and canonical(each) in given for each in spellings)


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
