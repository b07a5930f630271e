"""Takes one factory through every command, in the order of a team's life with it."""

import json
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from pathlib import Path

from armdeploy.core.jsonvalues import Json
from armdeploy.desired.parameters import has_usable_default
from armdeploy.sandbox import Factory, Sandbox
from armdeploy.sources.export.layout import RENDER_MANIFEST
from armdeploy.sources.locate import read_source
from armdeploy.sources.template import load_template
from benchmarks.project import FACTORY, GROUP, PLACE, RELEASE, SUBSCRIPTION, TARGET, Cost, Project
from benchmarks.scale import call
from benchmarks.scale.measurement import Measurement, Subject
from benchmarks.scale.worker import Worker

BASELINE = "json.load and imports"
PLAN = "plan"
SOURCE = "publish"

_OLD, _NEW, _RENDERED, _STAGING = f"HEAD~1:{SOURCE}", f"HEAD:{SOURCE}", "factory", "adf-sales-staging"
_TARGET = ("--subscription", SUBSCRIPTION, "--resource-group", GROUP, "--factory", FACTORY)
_MADE_UP: dict[str, Json] = {"int": 1, "bool": False, "array": [], "object": {}, "secureobject": {}}
_SECONDS_BETWEEN = 10
"""Straight after another run, `pause`, `resume` and `recover` wait, and read the factory twice."""
_LOAD_AND_IMPORT = """
import gc, json, sys
gc.disable()
for name in sys.argv[2:]:
    try:
        __import__(name)
    except Exception:
        pass
json.load(open(sys.argv[1], encoding="utf-8-sig"))
"""


@dataclass(frozen=True)
class Publish:
    write: Callable[[Project], None]
    """Writes the folder SOURCE, and the variable group."""
    faults: Callable[[Factory], list[str]] = lambda factory: []
    allow: tuple[str, ...] = ()
    is_sound: bool = True
    """Whether it is known to pass `validate`."""

    @property
    def flags(self) -> list[str]:
        return [f"--allow={code}" for code in self.allow]


@contextmanager
def empty_project() -> Iterator[tuple[Project, Sandbox, Factory]]:
    """The sandbox runs in this process, so none of its cost falls to armdeploy."""
    with tempfile.TemporaryDirectory() as root, Sandbox(logging=False) as sandbox:
        yield Project(Path(root), sandbox.url), sandbox, sandbox.add_factory(*PLACE)


@dataclass
class Tour:
    subject: Subject
    project: Project
    sandbox: Sandbox
    factory: Factory
    worker: Worker
    _: KW_ONLY
    with_start_up: bool
    """Without it, each run is a fork of the worker, and not a new program."""

    def take(self, earlier: Publish | None, latest: Publish) -> Iterator[Measurement]:
        """Without an earlier publish there are no changes to release, roll back or recover."""
        self.project.git("init")
        self._publish(earlier or latest)
        yield from self._begin(earlier or latest)
        self._publish(latest, is_new=bool(earlier))
        yield from self._review(latest)
        if earlier:
            yield from self._release_changes(earlier, latest)
        yield from self._operate(earlier or latest)
        if earlier:
            yield self._recover(latest, is_api=False)
            # The killed release's deployment went on, and the next one needs something to write.
            self._command("rollback", "prod", "--yes", *latest.flags).must_succeed()
            yield self._recover(latest, is_api=True)

    def _begin(self, first: Publish) -> Iterator[Measurement]:
        init = ("init", "prod", "--source", SOURCE, *_TARGET, "--groups")
        yield from self._run("--help", "--help")
        yield from self._run("init", *init, "new_groups")
        yield from self._run("check", "check", api="check()")
        yield from self._run("render", "render", "prod", api="render('prod')")
        yield from self._run("plan, first, html", "plan", "prod", "--format", "html", *first.flags)
        yield from self._run("release, first", *RELEASE, *first.flags, leaves=first)
        yield from self._run("release, no change", *RELEASE, *first.flags, leaves=first)
        yield from self._run("status", "status", "prod", "--exit-code", api="status('prod')")
        yield from self._run("init --from-factory", *init, "adopted_groups", "--from-factory")
        rows = "".join(f'pipeline,"{name}",+concurrency,2\n' for name in self._pipelines(share=4))
        self.project.write("config.csv", f"type,name,path,value\n{rows}")
        if rows:
            yield from self._run("init --tools-config", *init, "imported_groups", "--tools-config", "config.csv")

    def _review(self, latest: Publish) -> Iterator[Measurement]:
        plan, project = ("plan", "prod", *latest.flags), self.project
        yield from self._run("validate", "validate", api="validate()", may_refuse=not latest.is_sound)
        base = ("validate", "--base", _OLD)
        yield from self._run("validate --base", *base, api=f"validate(base={_OLD!r})", may_refuse=not latest.is_sound)
        yield from self._run("diff", "diff", _OLD, _NEW, api=f"diff({_OLD!r}, {_NEW!r})")
        yield from self._run("diff, live", "diff", "prod", SOURCE, api=f"diff('prod', {SOURCE!r})")
        each = f"diff({_OLD!r}, {_NEW!r}, environments=True)"
        yield from self._run("diff --environments", "diff", _OLD, _NEW, "--environments", api=each)
        yield from self._run(PLAN, *plan, api=f"plan('prod', allow={latest.allow})")
        yield from self._run("plan, all formats", *plan, *(f"--report=plan.{end}" for end in ("json", "md", "html")))
        if self.with_start_up:
            modules = imports_of(project, *plan)
            cost = project.python("-c", _LOAD_AND_IMPORT, str(project.template_file), *modules)
            yield self.subject.measured(BASELINE, cost)

    def _release_changes(self, earlier: Publish, latest: Publish) -> Iterator[Measurement]:
        release, rollback = (*RELEASE, *latest.flags), ("rollback", "prod", "--yes", *latest.flags)
        only = f"plan('prod', only='pipelines/*', allow={latest.allow})"
        yield from self._run("plan --only", "plan", "prod", "--only", "pipelines/*", *latest.flags, api=only)
        yield from self._run("release --only", *release, "--only", "pipelines/*")
        yield from self._run("rollback --to", *rollback, "--to", "1", leaves=earlier)
        yield from self._run("release --only", api=f"release(project.{only})")
        yield from self._run("rollback --to", api=f"rollback('prod', to=1, allow={latest.allow})", leaves=earlier)
        yield from self._run("release", *release, leaves=latest)
        yield from self._run("rollback", *rollback, leaves=earlier)
        yield from self._run("release", api=f"release(project.plan('prod', allow={latest.allow}))", leaves=latest)
        yield from self._run("rollback", api=f"rollback('prod', allow={latest.allow})", leaves=earlier)

    def _operate(self, deployed: Publish) -> Iterator[Measurement]:
        project = self.project
        yield from self._run("history", "history", "prod", api="history('prod')")
        yield from self._run("pause", "pause", "prod", "--yes")
        yield from self._run("resume", "resume", "prod", "--yes", leaves=deployed)
        yield from self._run("pause", api="pause('prod')")
        yield from self._run("resume", api="resume('prod')", leaves=deployed)

        self.sandbox.add_factory(SUBSCRIPTION, GROUP, _STAGING)
        group = (project.root / "variable_groups/prod.yml").read_text(encoding="utf-8")
        project.write("variable_groups/staging.yml", group.replace(FACTORY, _STAGING))
        promote = ("plan", "staging", "--from", "prod", *deployed.flags)
        method = f"plan('staging', promote_from='prod', allow={deployed.allow})"
        yield from self._run("plan --from, first", *promote, api=method)
        (project.root / "variable_groups/staging.yml").unlink()

        yield from self._run("render --out", "render", "prod", "--out", _RENDERED, api="render('prod', out='rendered')")
        # Without its manifest, the folder passes for dev's own.
        (project.root / _RENDERED / RENDER_MANIFEST).unlink(missing_ok=True)
        files = _RENDERED if project.template_file.exists() else SOURCE
        project.commit(files)
        export = f"export('exported', source={files!r})"
        yield from self._run(
            "export", "export", "--source", files, "--out", "exported", api=export, may_refuse=not deployed.is_sound
        )
        project.write("git_groups/prod.yml", group_for(project, files))
        plan = ("plan", "prod", "--groups", "git_groups", "--allow", "same-factory", *deployed.flags)
        yield from self._run("plan, Git-mode", *plan, may_refuse=not deployed.is_sound)

        for name, body in self._pipelines(share=100).items():
            if (project.root / files / "pipeline" / f"{name}.json").exists():
                self.factory.put("pipelines", name, {**body, "description": "A hotfix"})
        yield from self._run("status --diff", "status", "prod", "--diff", api="hotfixes('prod')")
        yield from self._run("pull", "pull", "prod", "--out", files)
        project.git("restore", files)
        yield from self._run("pull", api=f"pull('prod', out={files!r})")

    def _recover(self, latest: Publish, *, is_api: bool) -> Measurement:
        running = self.factory.running()
        was_killed = self._kill((*RELEASE, *latest.flags, "--allow=drift"))
        command = ("recover", "prod", "--yes", "--allow", "takeover")
        recovery = self._call("recover('prod', allow='takeover')") if is_api else self._command(*command)
        off = sorted(running - self.factory.running())
        fault = f"{off[0]} is still off" if off else "" if was_killed else "The release was not killed"
        return self.subject.measured("recover", recovery, fault, 0, is_api)

    def _run(
        self, title: str, *arguments: str, api: str = "", leaves: Publish | None = None, may_refuse: bool = False
    ) -> Iterator[Measurement]:
        """Runs the command, if there are arguments, and then the method of `project` that `api` calls."""
        for is_api in [False] * bool(arguments) + [True] * bool(api):
            self.sandbox.advance_clock(_SECONDS_BETWEEN)
            cost = self._call(api) if is_api else self._command(*arguments)
            fault = "; ".join(leaves.faults(self.factory)[:5]) if leaves else ""
            code = call.REFUSED if may_refuse and cost.code == call.REFUSED else 0
            yield self.subject.measured(title, cost, fault, code, is_api)

    def _command(self, *arguments: str) -> Cost:
        return self.project.armdeploy(*arguments) if self.with_start_up else self.worker.run(self.project, arguments)

    def _call(self, method: str) -> Cost:
        if self.with_start_up:
            return self.project.python("-P", call.__file__, method)
        return self.worker.call(self.project, method)

    def _publish(self, publish: Publish, *, is_new: bool = True) -> None:
        if is_new:
            publish.write(self.project)
        self.project.commit(SOURCE, "variable_groups", *map(str, self.project.root.glob("*.parameters.json")))

    def _pipelines(self, share: int) -> dict[str, Json]:
        """Returns one in `share` of the live pipelines, by name."""
        listed = self.factory.documents.listed("pipelines")
        return {each.address.name: each.written for each in list(listed)[::share]}

    def _kill(self, release: tuple[str, ...]) -> bool:
        """At its deployment's first write, when its triggers are stopped."""
        killed, project, quiet = threading.Lock(), self.project, subprocess.DEVNULL
        command = [sys.executable, "-m", "armdeploy", *release]
        with subprocess.Popen(command, cwd=project.root, env=project.environment, stdout=quiet, stderr=quiet) as run:
            self.sandbox.on_write = lambda key, properties: run.kill() if killed.acquire(blocking=False) else None
        self.sandbox.on_write = None
        self.sandbox.wait_until_idle()
        self.sandbox.advance_clock(_SECONDS_BETWEEN)
        return killed.locked()


def group_for(project: Project, source: str, parameter_file: Path | None = None) -> str:
    """Returns a variable group that inherits all it can. The file, or else a made-up value, gives the rest."""
    settings: dict[str, Json] = {"source": source, "inherit": ["*"]}
    if parameter_file and parameter_file.exists():
        project.write(project.parameters_file, parameter_file.read_bytes())
        settings["parameter_files"] = [project.parameters_file.name]
    else:
        template = load_template(read_source(source, project.root, fetch=False))
        unset = (each for each in template.parameters.values() if not has_usable_default(each, template))
        settings["parameters"] = {each.name: _MADE_UP.get(each.type.lower(), "made-up") for each in unset}
    settings.setdefault("parameters", {})["factoryName"] = FACTORY
    return TARGET + "".join(f"{name}: {json.dumps(value)}\n" for name, value in settings.items())


def imports_of(project: Project, *arguments: str) -> list[str]:
    lines = project.python("-X", "importtime", "-m", "armdeploy", *arguments).output.splitlines()
    return [line.rpartition("|")[2].strip() for line in lines[1:] if line.startswith("import time:")]
