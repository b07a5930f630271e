"""Reads the global parameters that dev keeps outside the template."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from armdeploy.adf.resources import Resources, global_parameters
from armdeploy.core.files import decode
from armdeploy.core.jsontext import parse_json
from armdeploy.core.jsonvalues import Json, lower_keys
from armdeploy.core.problems import Location, Problem, Refused
from armdeploy.sources.export.factory import DevFactory
from armdeploy.sources.locate import Source


@dataclass(frozen=True)
class OutsideGlobals:
    resources: Resources = field(default_factory=dict)
    """One for each global parameter."""
    problems: Sequence[Problem] = ()
    """Why they cannot be read. This refuses only a release that needs one."""

    @classmethod
    def of(cls, entries: Json, file: str) -> "OutsideGlobals":
        """Takes `{name: {"type": ..., "value": ...}}`, as it stands beside a template or in a factory's file."""
        given = entries.items() if isinstance(entries, dict) else [("", ())]
        tidy = {name: lower_keys(entry) for name, entry in given if entry is not None}
        if not all({"type", "value"} <= entry.keys() for entry in tidy.values()):
            hint = 'Each should read "name": {"type": ..., "value": ...}.'
            return cls(problems=[Problem("bad-template", "These are not global parameters.", hint, Location(file))])
        return cls({key: replace(each, location=Location(file)) for key, each in global_parameters(tidy).items()})

    @classmethod
    def in_git(cls, factory: DevFactory) -> "OutsideGlobals":
        if factory.ambiguity:
            return cls(problems=[factory.ambiguity])
        return cls.of(factory.global_parameters, factory.file.file) if factory.file else cls()


def globals_file_name(factory: str) -> str:
    return f"{factory}_GlobalParameters.json"


def read_outside_globals(source: Source, factory: str, *, is_linked: bool) -> OutsideGlobals:
    """Reads the file that an export leaves beside the template, or one folder above a linked master."""
    name = globals_file_name(factory)
    paths = [
        f"{up}{folder}{name}" for up in (("", "../") if is_linked else ("",)) for folder in ("globalParameters/", "")
    ]
    try:
        for path in paths:
            if (data := source.read_beside(path)) is not None:
                file = source.name_beside(path)
                return OutsideGlobals.of(parse_json(decode(data, file), file), file)
    except Refused as refusal:
        return OutsideGlobals(problems=refusal.problems)
    return OutsideGlobals()
