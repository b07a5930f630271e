"""What every action works with: the project's folder, the caller's options and callbacks, and the way to Azure."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import wait
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar

from armdeploy.actions.connections import Connections
from armdeploy.checks.registry import validate_allowances
from armdeploy.ci.detection import current_job
from armdeploy.config.folder import GroupFolder
from armdeploy.config.group import Flags, Group, load_group
from armdeploy.config.targets import Targets
from armdeploy.core.problems import Problem, Refused
from armdeploy.core.progress import Progress, Step
from armdeploy.core.threads import spawn
from armdeploy.desired.build import build_environment
from armdeploy.desired.model import Environment
from armdeploy.report.build import ReportBuilder
from armdeploy.report.document import Report
from armdeploy.report.next_steps import Invocation
from armdeploy.secrets.masking import Redactor
from armdeploy.sources.lineage import commit_of_folder
from armdeploy.sources.locate import read_source
from armdeploy.sources.template import Template, load_template
from armdeploy.state.backup import FOLDER, SANDBOX_FOLDER, Backup, backups_in, local_folder
from armdeploy.state.clients import FactoryClients
from armdeploy.state.lock import this_owner
from armdeploy.state.record import Owner

if TYPE_CHECKING:
    from armdeploy.release.run import Operator

_Result = TypeVar("_Result")


def _ignore(*_: object) -> None:
    pass


@dataclass(frozen=True)
class Callbacks:
    on_step: Callable[[Step], None] = _ignore
    """Called when a step starts and when it ends, from any thread."""
    on_plan: Callable[[Report], None] = _ignore
    """Called before a plan that changes something is carried out."""
    confirm: Callable[[str], bool] | None = None
    """Answers a question. Without it, actions go ahead and do not ask."""
    on_cancel: Callable[[], None] = _ignore
    """Called after Ctrl+C, before the run cleans up."""


@dataclass
class Context:
    """Use it in a `with` block, which closes the sandbox if one was opened."""

    command: str
    groups: Path
    flags: Flags
    environ: Mapping[str, str]
    in_sandbox: bool = False
    callbacks: Callbacks = field(default_factory=Callbacks)
    connections: Connections = field(default_factory=Connections)
    cleanup: ExitStack = field(default_factory=ExitStack)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connections.close()
        self.cleanup.close()

    @property
    def redactor(self) -> Redactor:
        return self.connections.redactor

    @cached_property
    def progress(self) -> Progress:
        return Progress(self.callbacks.on_step)

    @cached_property
    def folder(self) -> GroupFolder:
        return GroupFolder.open(self.groups)

    @cached_property
    def owner(self) -> Owner:
        return this_owner(current_job(self.environ))

    @property
    def backup_folder(self) -> str:
        """Under `.armdeploy/`. The sandbox has its own, as its factories have the real ones' names."""
        return SANDBOX_FOLDER if self.in_sandbox else FOLDER

    def local_backups(self, group: Group) -> Iterator[tuple[Path, Backup]]:
        return backups_in(local_folder(group.root, self.backup_folder), group.target)

    def operator(self, group: Group) -> "Operator":
        from armdeploy.release.run import Operator  # Offline commands start faster without it.

        return Operator(
            self.owner,
            lambda backup: backup.write(group.root, self.backup_folder, group.environment),
            commit_of_folder(self.folder.path),
        )

    def group(self, environment: str, flags: Flags | None = None) -> Group:
        """Loads the environment's variable group, and names it and its target in the report."""
        self.report.environment = environment
        group = load_group(self.folder, environment, flags or self.flags, self.environ)
        self.report.target = group.target
        validate_allowances(group.rules.allow)
        return group

    def environment(
        self, group: Group, *, fetch: bool, source: str | None = None, root: Path | None = None
    ) -> Environment:
        return self.build(load_template(read_source(source or group.source, root or group.root, fetch=fetch)), group)

    def build(self, template: Template, group: Group) -> Environment:
        built = build_environment(template, group, self.redactor)
        clashes = () if group.approved else self._targets.clashes(group)
        return replace(built, diagnostics=replace(built.diagnostics, problems=[*clashes, *built.diagnostics.problems]))

    @cached_property
    def _targets(self) -> Targets:
        return Targets(self.folder)

    @cached_property
    def report(self) -> ReportBuilder:
        """Filled in as a plan, release or rollback goes on, so that one that fails early still has a report."""
        return ReportBuilder(self.command, self.redactor, self.in_sandbox, Invocation(self.groups, self.flags))

    def connect(self, group: Group) -> FactoryClients:
        """Connects to the group's factory, once."""
        if self.in_sandbox:
            return self.connections.to(group, lambda: self._connect_in_sandbox(group))
        return self.connections.to(group, lambda: self.connections.signed_in(group.target, self.environ))

    def read_ahead(self, group: Group) -> None:
        # Connecting to the sandbox would create its files.
        if not self.in_sandbox:
            self.connections.read_ahead(group, self.environ)

    @cached_property
    def _connect_in_sandbox(self) -> Callable[[Group], FactoryClients]:
        from armdeploy.actions.sandbox import open_sandbox  # It is slow to load.

        return open_sandbox(self)

    def confirm(self, question: str) -> None:
        if self.callbacks.confirm and not self.callbacks.confirm(question):
            raise Refused(Problem("declined", "Not confirmed."))

    def run_cancellable(self, run: Callable[[], _Result], cancel: Callable[[], _Result]) -> _Result:
        """Calls `run` in another thread, so that this one is free to call `cancel` on Ctrl+C."""
        try:
            running = spawn(run)
            # In short waits, as Windows delivers no signal during a long one.
            while not wait([running], timeout=0.25).done:
                pass
        except KeyboardInterrupt:
            self.callbacks.on_cancel()
            return cancel()
        return running.result()
