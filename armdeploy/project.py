"""The Python API: the same actions as the command line, with results in place of text and exit codes."""

import json
import logging
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from armdeploy.actions.check import check
from armdeploy.actions.context import Callbacks, Context
from armdeploy.actions.plan import plan
from armdeploy.actions.recover import recover
from armdeploy.actions.release import release
from armdeploy.actions.rollback import rollback
from armdeploy.actions.status import status
from armdeploy.config.group import DEFAULT_FOLDER, Flags
from armdeploy.core.jsontext import Json
from armdeploy.core.problems import ArmdeployError, Location, Problem, Refused, WrongUsage
from armdeploy.core.progress import Step
from armdeploy.plan.saved import SavedPlan
from armdeploy.report.build import findings
from armdeploy.report.document import ChangeEntry, Finding, Report
from armdeploy.report.formats import SUFFIXES, render
from armdeploy.state.drift import Status

if TYPE_CHECKING:
    from azure.core.credentials import TokenCredential


@dataclass(frozen=True)
class _Reported:
    report: Report = field(repr=False)
    """The JSON report, as an object. Secrets are masked in it."""

    @property
    def changes(self) -> list[ChangeEntry]:
        return list(self.report.changes)

    @property
    def problems(self) -> list[Finding]:
        return list(self.report.problems)

    def render(self, form: Literal["text", "markdown", "html", "json"] = "text") -> str:
        if form not in SUFFIXES.values():
            raise WrongUsage(Problem("usage", f"There is no format '{form}'.", "Use text, markdown, html or json."))
        return render(self.report, form)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.report.environment or self.report.command}: {self.report.headline}>"


@dataclass(frozen=True, repr=False)
class Plan(_Reported):
    """What a release would do. One that has problems cannot be released."""

    environment: str
    _flags: Flags
    _saved: SavedPlan | None

    @property
    def has_changes(self) -> bool:
        return self.report.has_changes


@dataclass(frozen=True, repr=False)
class Outcome(_Reported):
    """How a release, rollback or check ended."""

    @property
    def succeeded(self) -> bool:
        return self.report.mood != "bad"


class Project:
    """The folder that holds `variable_groups/`."""

    def __init__(
        self,
        root: str | os.PathLike[str] = ".",
        *,
        groups: str | os.PathLike[str] = DEFAULT_FOLDER,
        sandbox: bool = False,
        credential: "TokenCredential | None" = None,
        environ: Mapping[str, str] | None = None,
        on_step: Callable[[Step], None] | None = None,
    ) -> None:
        self._groups, self._sandbox = Path(root, groups).absolute(), sandbox
        self._credential, self._environ, self._on_step = credential, environ, on_step

    def plan(
        self,
        environment: str,
        *,
        source: str | os.PathLike[str] | None = None,
        values: Mapping[str, Json] | None = None,
        allow: str | Iterable[str] = (),
        delete: bool = True,
    ) -> Plan:
        """Compares the source with the live factory. It only reads. What would refuse a release is in `problems`."""
        flags = _flags(source, values, allow, delete)
        with self._context(flags) as context:
            report = context.new_report("plan", environment)
            try:
                saved = SavedPlan.of(plan(context, environment, report).plan, sandbox=self._sandbox)
            except Refused as refusal:
                return Plan(report.failed(refusal.problems, refusal.exit_code), environment, flags, None)
            return Plan(report.planned(), environment, flags, saved)

    def release(self, plan: Plan) -> Outcome:
        """Applies a plan. Raises Refused if it has problems, or if anything that it rests on has changed since."""
        if not isinstance(plan, Plan):
            raise TypeError('release() takes what plan() returns, as in project.release(project.plan("prod"))')
        if plan._saved is None:
            raise Refused(*map(_problem, plan.problems))
        with self._context(plan._flags) as context:
            report = context.new_report("release", plan.environment)
            return Outcome(release(context, plan.environment, report, approved=plan._saved))

    def rollback(
        self,
        environment: str,
        *,
        backup: str | os.PathLike[str] | None = None,
        source: str | os.PathLike[str] | None = None,
        values: Mapping[str, Json] | None = None,
        allow: str | Iterable[str] = (),
        delete: bool = True,
        dry_run: bool = False,
    ) -> Outcome:
        """Undoes the last release."""
        with self._context(_flags(source, values, allow, delete)) as context:
            report, path = context.new_report("rollback", environment), None if backup is None else Path(backup)
            return Outcome(rollback(context, environment, report, backup=path, dry_run=dry_run))

    def recover(
        self, environment: str, *, values: Mapping[str, Json] | None = None, allow: str | Iterable[str] = ()
    ) -> list[str]:
        """Cleans up after a release that was killed. Returns what it did, and raises if something is left."""
        with self._context(_flags(None, values, allow)) as context:
            result = recover(context, environment)
            if result.problems:
                raise ArmdeployError(*result.problems)
            return result.messages

    def status(self, environment: str, *, values: Mapping[str, Json] | None = None) -> Status:
        with self._context(_flags(None, values)) as context:
            return status(context, environment)

    def check(
        self,
        *environments: str,
        source: str | os.PathLike[str] | None = None,
        values: Mapping[str, Json] | None = None,
        allow: str | Iterable[str] = (),
    ) -> Outcome:
        """Checks the variable groups against the template, offline. By default it checks every environment."""
        with self._context(_flags(source, values, allow)) as context:
            return Outcome(check(context, environments).report)

    @contextmanager
    def _context(self, flags: Flags) -> Iterator[Context]:
        cancelled = threading.Event()
        callbacks = Callbacks(on_step=self._report_step, on_cancel=cancelled.set)
        environ = os.environ if self._environ is None else self._environ
        context = Context(
            self._groups, flags, environ, self._sandbox, callbacks, lambda *where: (*where, self._credential)
        )
        failure = None
        try:
            with context:
                yield context
        except ArmdeployError as error:
            # Azure's errors may echo a request, with its secrets.
            kind = type(error) if isinstance(error, Refused | WrongUsage) else ArmdeployError
            failure = kind(*map(_problem, findings(error.problems, context.redactor)))
        if cancelled.is_set():
            # The run has cleaned up, and the caller's program should stop too.
            raise KeyboardInterrupt
        if failure:
            raise failure

    def _report_step(self, step: Step) -> None:
        try:
            if self._on_step:
                self._on_step(step)
        except Exception:
            # A fault in the caller's logging must not leave a trigger stopped.
            logging.getLogger("armdeploy").exception("on_step failed")


def _flags(
    source: str | os.PathLike[str] | None,
    values: Mapping[str, Json] | None,
    allow: str | Iterable[str] = (),
    delete: bool = True,
) -> Flags:
    assignments = [
        f"{name}={value if isinstance(value, str) else json.dumps(value)}" for name, value in (values or {}).items()
    ]
    allowances = [allow] if isinstance(allow, str) else list(allow)
    return Flags(None if source is None else os.fspath(source), assignments, (), allowances, delete)


def _problem(finding: Finding) -> Problem:
    return Problem(
        finding.code, finding.message, finding.hint, Location(finding.file, finding.line) if finding.file else None
    )
