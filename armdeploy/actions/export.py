"""`export`: validates Git-mode files, and writes the template that Studio would publish from them."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import TypeAdapter

from armdeploy.actions.context import Context
from armdeploy.actions.validate import validate_export
from armdeploy.adf.resources import global_set
from armdeploy.checks.registry import validate_allowances
from armdeploy.config.shared_settings import shared_settings
from armdeploy.core.files import replace_all
from armdeploy.core.jsonvalues import Json
from armdeploy.core.problems import Problem, Refused, WrongUsage, counted
from armdeploy.report.build import findings
from armdeploy.report.document import Report
from armdeploy.sources.export.factory import is_factory_name
from armdeploy.sources.locate import FULL, read_source
from armdeploy.sources.outside_globals import globals_file_name
from armdeploy.sources.template import Template, load_template

PARAMETERS_FILE = "ARMTemplateParametersForFactory.json"


@dataclass(frozen=True)
class ExportResult:
    files: list[Path]
    report: Report


def export(context: Context, out: Path, factory: str | None = None) -> ExportResult:
    """Raises Refused, with nothing written, if the files have a fault that is not allowed."""
    if factory is not None and not is_factory_name(factory):
        raise WrongUsage(Problem("usage", "--factory is not a factory's name.", "Use letters, digits and hyphens."))
    flags = replace(context.flags, source=context.flags.source or str(context.groups.absolute().parent))
    settings, redactor = shared_settings(context.groups, flags, context.environ), context.redactor
    validate_allowances(settings.rules.allow)
    source = read_source(settings.source, settings.root, fetch=False, prefer_git_mode=True)
    template = load_template(source, factory)
    if template.export is None:
        message = "The source holds a template, and no Git-mode files to export."
        raise Refused(Problem("bad-source", message, "Name the branch or folder that Studio saves to, such as main."))
    problems, advice = validate_export(template, settings.rules, redactor)
    if problems:
        raise Refused(*problems)
    contents = {FULL: template.export.content, PARAMETERS_FILE: template.export.parameters_file()}
    files = {name: _as_bytes(each) for name, each in (contents | _outside_globals(template, out)).items()}
    replace_all(out, files, "Nothing was written. Check the folder, or give --out another.")
    notes = [f"Read {counted(len(template.main.resources), 'resource')} from {source.description_with_commit}."]
    if template.published_factory is None:
        notes.append("The files do not tell the factory's name, so factoryName has no default. --factory gives it one.")
    report = Report(
        command="export",
        verdict="valid",
        headline="Exported.",
        advice=findings(advice, redactor),
        notes=list(map(redactor, notes)),
    )
    return ExportResult([out / name for name in files], report)


def _outside_globals(template: Template, out: Path) -> dict[str, Json]:
    """Returns the file of the global parameters that the template lacks. A release of the export reads it."""
    outside, factory = template.outside_global_parameters, template.published_factory
    if outside.problems:
        raise Refused(*outside.problems)
    if factory is None and outside.resources:
        message = "There are files of several factories, and the file of global parameters is named after one."
        raise Refused(Problem("several-factories", message, "Name the dev factory with --factory NAME."))
    # An earlier export's file must not keep what has been removed since.
    if factory and (outside.resources or (out / globals_file_name(factory)).exists()):
        return {globals_file_name(factory): global_set(outside.resources.values()).properties}
    return {}


def _as_bytes(content: Json) -> bytes:
    try:
        # With indents, the standard library takes as long as all the rest of an export.
        return TypeAdapter(Json).dump_json(content, indent=2) + b"\n"
    except ValueError:
        # Half a surrogate pair can only be written as an escape.
        return json.dumps(content, indent=2).encode() + b"\n"
