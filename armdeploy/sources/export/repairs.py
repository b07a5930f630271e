"""Finds what Studio, and so the export, changes or leaves out without a word. The template cannot show it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

from armdeploy.adf import kinds
from armdeploy.adf.activities import activities_in
from armdeploy.adf.resources import Key, Resource, key_of
from armdeploy.core.jsonvalues import Json, dig
from armdeploy.core.paths import PropertyPath, format_path, walk
from armdeploy.core.problems import Location, Problem
from armdeploy.core.similarity import did_you_mean
from armdeploy.sources.export.bodies import SHORTEST_RETRY_INTERVAL, Files, callers_in, retries_too_soon, runs_of
from armdeploy.sources.export.parameters import Collision
from armdeploy.sources.export.reading import GitFile, ResourceFile

NESTED_FILE = "nested-file"
NAME_COLLISION = "parameter-collision"

Harm: TypeAlias = Literal["none", "when written", "when running", "when deleted"]
"""What must happen to the resource, for a repair to be refused."""

_LONGEST_NAME = 260


@dataclass(frozen=True)
class Repair:
    key: Key
    problem: Problem
    harm: Harm


class _Found(NamedTuple):
    holder: Json
    """An object in the body."""
    key: str
    code: str
    text: str
    hint: str
    harm: Harm = "when written"


def repairs_in(resource: ResourceFile, references: list[dict[str, Json]], files: Files) -> Iterator[Repair]:
    """Takes a body that is not yet normalized."""
    found = [
        *_missing_pipelines(resource, files),
        *_unknown_arguments(resource, references, files),
        *_retries(resource),
    ]
    if not found:
        return
    paths = {id(value): path for path, value in walk(resource.properties) if isinstance(value, dict | list)}
    inactive = [each.path for each in activities_in(resource.properties) if not each.is_active]
    for each in found:
        path = (*paths.get(id(each.holder), ()), each.key)
        if not any(path[: len(start)] == start for start in inactive):
            message = f"In {resource.label}, {format_path(path)} {each.text}."
            yield _repair(resource, each.code, message, each.hint, ("properties", *path), each.harm)


def _missing_pipelines(resource: ResourceFile, files: Files) -> Iterator[_Found]:
    for run, pipeline in runs_of(resource, files):
        if pipeline is None and isinstance(run, dict):
            name = str(dig(run, "pipelineReference", "referenceName") or "(no name)")[:_LONGEST_NAME]
            text = f"refers to {kinds.PIPELINES}/{name}, which does not exist"
            hint = "The template leaves it out, as Studio does, so it never runs. Fix the name, or remove the entry."
            yield _Found(run, "pipelineReference", "missing-reference", text, hint, "when running")


def _unknown_arguments(resource: ResourceFile, references: list[dict[str, Json]], files: Files) -> Iterator[_Found]:
    for caller, target in callers_in(resource, references, files):
        arguments = caller["parameters"]
        declared = {name.lower() for name in target.parameter_names}
        for name in (name for name in arguments if name.lower() not in declared):
            text = f"is an argument that {target.label} does not declare"
            likely = did_you_mean(name[:_LONGEST_NAME], target.parameter_names)
            hint = f"{likely}The template leaves it out, as Studio does. Fix the name, or remove it."
            yield _Found(arguments, name, "unknown-argument", text, hint)


def _retries(resource: ResourceFile) -> Iterator[_Found]:
    for activity in activities_in(resource.properties) if resource.kind.type == kinds.PIPELINES else ():
        if retries_too_soon(activity.body):
            hint = f"The template raises it to {SHORTEST_RETRY_INTERVAL}, as Studio does. Write that, or more."
            yield _Found(activity.body["policy"], "retryIntervalInSeconds", "out-of-range", "is out of range", hint)


def nested_file(resource: ResourceFile) -> Repair:
    message = f"{resource.label} is in a subfolder, where neither Studio nor armdeploy reads it."
    hint = "Move the file up, or delete it. Studio's folders are the `folder` setting inside the file."
    return _repair(resource, NESTED_FILE, message, hint, ("name",), "when deleted")


def name_collision(resource: ResourceFile, collision: Collision) -> Repair:
    first, given = collision.wanted, collision.given
    message = (
        f"In {resource.label}, {format_path(collision.path[1:])} gets the parameter name '{first}' a second time. "
    )
    message += "Both places share that parameter." if given.lower() == first.lower() else f"It is called '{given}'."
    hint = (
        "The names follow the order and the values in the file, so an edit can move an environment's value to the "
        "other place. Give each place a name of its own, or use a trigger for each run."
    )
    return _repair(resource, NAME_COLLISION, message, hint, collision.path, "none")


def _repair(resource: ResourceFile, code: str, message: str, hint: str, path: PropertyPath, harm: Harm) -> Repair:
    file: GitFile = resource.file
    problem = Resource(resource.kind.type, resource.name, resource.properties).problem(code, message, hint)
    where = Location(file.file, file.lines.line_at(path))
    return Repair(key_of(resource.kind.type, resource.name), replace(problem, location=where), harm)
