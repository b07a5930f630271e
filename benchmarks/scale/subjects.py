"""What the commands are measured on: synthetic factories, real ones, and generated resources."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from random import Random

from armdeploy.core.jsonvalues import Json
from armdeploy.sandbox import Settings
from benchmarks.project import FACTORY, RELEASE, Project
from benchmarks.scale.measurement import Measurement, Subject
from benchmarks.scale.tour import Publish, empty_project, imports_of, tour
from benchmarks.synthetic import Model, make_factory
from benchmarks.workloads import faults, make_workload

SYNTHETIC, REAL, THROTTLED, OFFLINE = "synthetic", "real", "throttled", "offline"
RESOURCES_PER_SOURCE_FILE = 5

_TEMPLATE = "ARMTemplateForFactory.json"
_TABLE_PIPELINE = """\
{"name": "Load {{ name }}", "properties": {"activities": [
{% for column in columns %}
  {"name": "Check {{ column.name }}", "type": "Wait", "dependsOn": [],
   "description": "{{ column.type }} in {{ folder }}", "typeProperties": {"waitTimeInSeconds": {{ loop.index }} } },
{% endfor %}
]}}
"""


def synthetic_factory(size: int) -> Iterator[Measurement]:
    """Its changes are those of the busy workload, in proportion to its size."""
    workload, subject = make_workload("busy", 1, size, resend=True), Subject(SYNTHETIC, f"{size:,}")
    yield from tour(subject, _publish_of(workload.before), _publish_of(workload.after))
    yield _export(subject, workload.before)
    yield _generation(subject, size // RESOURCES_PER_SOURCE_FILE)


def real_factories(folder: Path) -> Iterator[Measurement]:
    """A subfolder for each factory. Where it holds several publishes, the last two by path are taken."""
    for factory in sorted(folder.resolve().iterdir()):
        if publishes := [_publish_at(template) for template in sorted(factory.rglob(_TEMPLATE))[-2:]]:
            yield from tour(Subject(REAL, factory.name), publishes[0] if len(publishes) > 1 else None, publishes[-1])


def throttled_first_release(size: int) -> Iterator[Measurement]:
    model = make_factory(size, Random(1))
    with empty_project() as (project, sandbox, factory):
        sandbox.settings = Settings(throttle=True)
        project.publish(model)
        cost = project.armdeploy(*RELEASE)
        yield Subject(THROTTLED, f"{size:,}").measured("release, first", cost, "; ".join(faults(factory, model)[:5]))


def offline_commands() -> Iterator[Measurement]:
    with empty_project() as (project, _, _):
        project.publish(make_factory(20, Random(1)))
        for command in ("--help", "check"):
            loaded = [name for name in imports_of(project, command) if name.partition(".")[0] in ("azure", "msal")]
            fault = f"It loads {loaded[0]}" if loaded else ""
            yield Subject(OFFLINE, "20").measured(command, project.armdeploy(command), fault)


def _publish_of(model: Model) -> Publish:
    return Publish(
        lambda project: project.publish(model), lambda project: project.template_file, partial(faults, model=model)
    )


def _publish_at(template: Path) -> Publish:
    def write(project: Project) -> None:
        parameter_files = [str(path) for path in template.parent.glob("prod.parameters.json")]
        settings: dict[str, Json] = {"source": str(template), "parameter_files": parameter_files, "inherit": ["*"]}
        settings["parameters"] = {"factoryName": FACTORY}
        project.group("".join(f"{name}: {json.dumps(value)}\n" for name, value in settings.items()))

    return Publish(
        write, lambda project: template, flags=("--allow", "delete-infrastructure", "--allow", "mass-delete")
    )


def _export(subject: Subject, model: Model) -> Measurement:
    with empty_project() as (project, _, _):
        project.publish(model)
        project.armdeploy("render", "prod", "--out", "factory").must_succeed()
        return subject.measured("export", project.armdeploy("export", "--source", "factory", "--out", "exported"))


def _generation(subject: Subject, files: int) -> Measurement:
    columns = "".join(f"  - {{name: column_{number}, type: String}}\n" for number in range(12))
    with empty_project() as (project, _, _):
        project.group("generate: [{template: table.json.j2, each: tables/*.yml}]\n")
        project.write("table.json.j2", _TABLE_PIPELINE)
        for number in range(files):
            project.write(f"tables/{number}.yml", f"name: T{number}\nfolder: uploads/{number}\ncolumns:\n{columns}")
        cost = project.armdeploy("generate", "prod", "--out", "factory")
        made = len(list(project.root.glob("factory/pipeline/*.json")))
        return subject.measured("generate", cost, "" if made == files else f"It wrote {made} of {files} pipelines")
