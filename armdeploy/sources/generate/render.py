"""Renders each generator's template once for each of its YAML files."""

import glob
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from jinja2 import Template, TemplateNotFound, TemplateSyntaxError
from jinja2.exceptions import SecurityError

from armdeploy.adf.kinds import Kind
from armdeploy.adf.resources import Key, Resource
from armdeploy.config.group import Group, portable
from armdeploy.config.schema import Generator
from armdeploy.core.files import display_path
from armdeploy.core.jsonvalues import Json, map_leaves
from armdeploy.core.problems import Location, Problem, Refused, collecting_refusals, some_of
from armdeploy.core.yamltext import Text, load_yaml, typed
from armdeploy.sources.generate import environment
from armdeploy.sources.generate.loader import RELATIVE_TO, Loader
from armdeploy.sources.generate.marks import Fault, whole_characters
from armdeploy.sources.generate.output import assemble, read_resource, stated_kind

_SUFFIXES = (".yml", ".yaml")


def generate_resources(group: Group) -> tuple[list[Resource], list[Problem]]:
    """Renders every generator. If there is any problem, the resources are incomplete and must not be released."""
    resources: dict[Key, Resource] = {}
    problems: list[Problem] = []
    for generator in group.generate:
        with collecting_refusals(problems):
            for resource in _Run(group, generator, problems).resources():
                first = resources.setdefault(resource.key, resource)
                if first is not resource:
                    problems.append(_duplicate(resource, first))
    return list(resources.values()), list(dict.fromkeys(problems))


def _duplicate(resource: Resource, first: Resource) -> Problem:
    also = "twice from this file" if first.location == resource.location else f"from {first.location} too"
    hint = "Give each a name of its own; names ignore case."
    return resource.problem("duplicate-resource", f"{resource.label} is generated {also}.", hint, resource.location)


class _Run:
    def __init__(self, group: Group, generator: Generator, problems: list[Problem]) -> None:
        self._group, self._generator, self._problems = group, generator, problems
        self._loader = Loader(group.root)
        self._variables = environment.TemplateVariables(group.variables, generator.template.location)
        self._sandbox = environment.TemplateEnvironment(self._loader, self._variables)

    def resources(self) -> list[Resource]:
        generator, expand = self._generator, self._group.variables.expand_public
        known = len(self._problems)
        kind = None
        with collecting_refusals(self._problems):
            sources = find_sources(self._group.root, expand(generator.each))
        with collecting_refusals(self._problems), self._errors_at(generator.template.location):
            template = self._sandbox.get_template(str(expand(generator.template)))
        if generator.type is not None:
            with collecting_refusals(self._problems), self._errors_at(generator.type.location):
                kind = stated_kind(expand(generator.type))
        return self._render_all(template, kind, sources) if len(self._problems) == known else []

    def _render_all(self, template: Template, kind: Kind | None, sources: list[Path]) -> list[Resource]:
        resources: list[Resource] = []
        # A fault in the template is one problem, however many files meet it.
        met_by: dict[Problem, list[str]] = {}
        for path in sources:
            source = Location(display_path(path))
            try:
                resources += self._render(template, kind, path, source)
            except Refused as refusal:
                for problem in refusal.problems:
                    met_by.setdefault(problem, []).append(source.file)
                if refusal.problems[0].code == environment.RUNAWAY_CODE:
                    break
        for problem, files in met_by.items():
            in_source = problem.location and problem.location.file == files[0]
            message = problem.message if in_source else f"For {some_of(files)}: {_continued(problem.message)}"
            self._problems.append(replace(problem, message=message))
        return resources

    def _render(self, template: Template, kind: Kind | None, path: Path, source: Location) -> list[Resource]:
        values, start = read_values(path), Location(str(template.filename))
        self._sandbox.budget.reset()
        with self._errors_at(start):
            output = assemble(template.render(values), self._loader.lines, start, self._variables)
            items = output if isinstance(output, list) else [output]
            return [read_resource(item, kind, source, self._variables) for item in items]

    @contextmanager
    def _errors_at(self, fallback: Location) -> Iterator[None]:
        """Turns any error in a template into a problem at that template's line."""
        try:
            yield
        except Refused:
            raise
        except Exception as error:
            problem = self._explain(error).problem
            lines = [
                Location(frame.f_code.co_filename, line)
                for frame, line in traceback.walk_tb(error.__traceback__)
                if frame.f_code.co_filename in self._loader.files
            ]
            raise Refused(replace(problem, location=problem.location or [fallback, *lines][-1])) from None

    def _explain(self, error: Exception) -> Fault:
        if isinstance(error, Fault):
            return error
        if isinstance(error, TemplateNotFound):
            return self._loader.not_found(str(error.name))
        if isinstance(error, TemplateSyntaxError):
            hint = "Fix it there. For a literal {{, {% or {#, put the text between {% raw %} and {% endraw %}."
            where = Location(str(error.filename), error.lineno)
            return Fault("bad-template", f"Not a valid template: {str(error.message).rstrip('.')}.", hint, where)
        if isinstance(error, RecursionError):
            return environment.runaway("calls, includes or nests without end")
        if isinstance(error, SecurityError):
            return Fault("bad-template", f"Templates run in a sandbox: {str(error).rstrip('.')}.", "Leave it out.")
        hint = "Check the values that this line uses; text and numbers are joined with ~."
        return Fault("bad-template", f"The template failed: {str(error).rstrip('.')[:200]}.", hint)


def _continued(sentence: str) -> str:
    return sentence[:1].lower() + sentence[1:]


class _TypedNumber(float):
    """Prints as it was typed: 0.00001, not 1e-05."""

    text: str

    def __str__(self) -> str:
        return self.text


def find_sources(root: Path, pattern: Text) -> list[Path]:
    """Lists the matching files. `*.yml` also matches `.yaml` and `.YML`, as a missed file's resources are deleted."""
    stem, dot, suffix = portable(pattern).rpartition(".")
    any_yaml = (dot + suffix).lower() in _SUFFIXES and "*" in stem.rpartition("/")[2]
    # Unlike Path.glob, this passes over hidden files, such as an editor's lock.
    names = glob.glob(f"{stem}.*" if any_yaml else portable(pattern), root_dir=root, recursive=True)  # noqa: PTH207
    paths = [root / name for name in sorted(set(names)) if not any_yaml or name.lower().endswith(_SUFFIXES)]
    if files := [path for path in paths if not path.is_dir()]:
        return files
    folder = f"For the files in that folder, write {pattern.rstrip('/')}/*.yml. " if paths else ""
    hint = f"{folder}{RELATIVE_TO} To delete the last generated resources, remove this entry."
    raise Refused(Problem("no-sources", f"No file matches {pattern}.", hint, pattern.location))


def read_values(path: Path) -> dict[str, Json]:
    content = load_yaml(path)
    if not isinstance(content, dict):
        message = "The file is empty." if content is None else "The file is not a mapping."
        hint = "Write `name: value` lines, with a space after each colon, or delete the file."
        raise Refused(Problem("bad-source", message, hint, Location(display_path(path), 1)))
    for key in content:
        if key == environment.NAMESPACE:
            message = f"In a template, '{environment.NAMESPACE}' stands for the environment's variables."
            raise Refused(Problem("bad-source", message, "Give this key another name.", key.location))
    return dict(map_leaves(content, _value, _text))


def _value(value: Json) -> Json:
    plain = typed(value)
    if isinstance(plain, float):
        plain = _TypedNumber(plain)
        plain.text = str(value)
    return _text(value) if isinstance(plain, str) or value == "-0" else plain


def _text(text: Json) -> str:
    try:
        return whole_characters(str(text))
    except UnicodeError:
        hint = "Type the character itself, or put the text in single quotes."
        raise Refused(Problem("bad-source", "A \\u escape stands for half a character.", hint, text.location)) from None
