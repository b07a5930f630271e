"""What the commands are measured on: synthetic factories, real ones, and generated resources."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from random import Random

from armdeploy.sandbox import Settings
from benchmarks.project import RELEASE, Project
from benchmarks.scale.measurement import Measurement, Subject
from benchmarks.scale.tour import SOURCE, Publish, Tour, empty_project, group_for, imports_of
from benchmarks.scale.worker import Worker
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


def synthetic_factory(size: int, *, with_start_up: bool = True) -> Iterator[Measurement]:
    """Its changes are those of the busy workload, in proportion to its size."""
    workload, subject = make_workload("busy", 1, size, resend=True), Subject(SYNTHETIC, f"{size:,}")
    with Worker() as worker, empty_project() as place:
        tour = Tour(subject, *place, worker, with_start_up=with_start_up)
        yield from tour.take(_publish_of(workload.before), _publish_of(workload.after))
    yield _generation(subject, size // RESOURCES_PER_SOURCE_FILE)


def real_factories(folder: Path, count: int) -> Iterator[Measurement]:
    """Takes the largest subfolders. Of several publishes in one, the last two by path are taken."""
    found = {each.name: sources for each in sorted(folder.resolve().iterdir()) if (sources := _sources_in(each))}
    with Worker() as worker:
        for name in sorted(found, key=lambda name: _size_of(found[name][-1]), reverse=True)[:count]:
            *earlier, latest = map(_publish_at, found[name])
            with empty_project() as place:
                tour = Tour(Subject(REAL, name), *place, worker, with_start_up=False)
                yield from tour.take(earlier[0] if earlier else None, latest)


def _sources_in(factory: Path) -> list[Path]:
    return [factory / "source"] if (factory / "source").is_dir() else sorted(factory.rglob(_TEMPLATE))[-2:]


def _size_of(source: Path) -> int:
    return sum(each.stat().st_size for each in (source, *source.rglob("*.json")))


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
    return Publish(lambda project: project.publish(model), partial(faults, model=model))


def _publish_at(source: Path) -> Publish:
    def write(project: Project) -> None:
        if source.is_dir():
            shutil.copytree(source, project.root / SOURCE)
        else:
            project.write(project.template_file, source.read_bytes())
        project.write("variable_groups/prod.yml", group_for(project, SOURCE, source.parent / "prod.parameters.json"))

    return Publish(write, allow=("delete-infrastructure", "mass-delete"), is_sound=False)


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
