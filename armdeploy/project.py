"""The Python API: the same actions as the command line, with results in place of text and exit codes."""

import gc
import json
import logging
import math
import os
import signal
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeVar, Unpack, cast

from pydantic import ConfigDict, JsonValue, NonNegativeInt, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from armdeploy.actions.check import check
from armdeploy.actions.connections import Connections, SignIn
from armdeploy.actions.context import Callbacks, Context
from armdeploy.actions.diff import diff
from armdeploy.actions.export import export
from armdeploy.actions.history import history
from armdeploy.actions.maintenance import pause, resume
from armdeploy.actions.plan import plan, saved_form
from armdeploy.actions.pull import pull
from armdeploy.actions.recover import recover
from armdeploy.actions.release import release
from armdeploy.actions.render import render as render_json
from armdeploy.actions.rollback import rollback
from armdeploy.actions.status import status, status_of_all, status_report
from armdeploy.actions.validate import validate
from armdeploy.config.group import Flags
from armdeploy.config.rules import Selection
from armdeploy.core.files import DEFAULT_GROUPS
from armdeploy.core.jsonvalues import OBJECTS_BETWEEN_COLLECTIONS, Json
from armdeploy.core.problems import ArmdeployError, Exit, Location, Problem, Refused, WrongUsage
from armdeploy.core.progress import BackgroundListener, Step
from armdeploy.core.threads import CANCELLING
from armdeploy.plan.saved import SavedPlan
from armdeploy.report.build import findings
from armdeploy.report.document import ChangeEntry, Finding, HeldBackEntry, Report
from armdeploy.report.formats import FORMATS, Format, render
from armdeploy.report.history import History
from armdeploy.report.status import Statuses
from armdeploy.state.drift import Status

if TYPE_CHECKING:
    from azure.core.credentials import TokenCredential


_SECONDS_FOR_LISTENER_AFTER_CANCEL = 1

_Result = TypeVar("_Result")
_Path: TypeAlias = str | os.PathLike[str]
_Several: TypeAlias = str | list[str] | tuple[str, ...] | set[str]


class Options(TypedDict, total=False):
    """The same as --source, --set, --allow and, if `delete` is False, --no-delete."""

    source: _Path | None
    values: Mapping[str, str | bool | int | float | list[JsonValue] | dict[str, JsonValue]] | None
    allow: _Several
    delete: bool


class PlanOptions(Options, total=False):
    """Also --only, --except, --from and, if `verify` is False, --no-verify."""

    only: _Several
    exclude: _Several
    promote_from: str | None
    verify: bool


@with_config(ConfigDict(strict=True, extra="forbid", hide_input_in_errors=True))
class _Arguments(PlanOptions, total=False):
    environments: tuple[str, ...] | bool
    patterns: tuple[str, ...]
    sandbox: bool
    dry_run: bool
    to: NonNegativeInt | None


_ARGUMENTS = TypeAdapter(_Arguments)


@contextmanager
def _collecting_seldom() -> Iterator[None]:
    """Raises the garbage collector's threshold for one call. By default, collecting takes a third of the call."""
    usual = gc.get_threshold()
    # Zero is off. Of calls that overlap, only the first changes it, so the program gets its own setting back.
    is_changed = 0 < usual[0] < OBJECTS_BETWEEN_COLLECTIONS
    try:
        if is_changed:
            gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
        yield
    finally:
        if is_changed:
            gc.set_threshold(*usual)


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

    @_collecting_seldom()
    def render(self, form: Format = "text") -> str:
        if form not in FORMATS:
            raise WrongUsage(Problem("usage", f"There is no format '{form}'.", f"Use {', '.join(FORMATS)}."))
        return render(self.report, form)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.report.environment or self.report.command}: {self.report.headline}>"


@dataclass(frozen=True, repr=False)
class Plan(_Reported):
    """What a release would do. One that has problems cannot be released."""

    environment: str
    _flags: Callable[[], Flags]
    """A function, so that printing or storing the plan's fields cannot show a secret from `values`."""
    _saved: SavedPlan | None

    @property
    def has_changes(self) -> bool:
        return self.report.has_changes


@dataclass(frozen=True, repr=False)
class Outcome(_Reported):
    """How a release, rollback or check ended."""

    @property
    def succeeded(self) -> bool:
        return self.report.severity != "bad"


@dataclass(frozen=True, repr=False)
class Diff(_Reported):
    """What changes from one source or live factory to another."""

    @property
    def has_changes(self) -> bool:
        return self.report.has_changes


@dataclass(frozen=True, repr=False)
class Pulled(_Reported):
    """What `pull` brought into Git-mode files."""

    files: list[Path]
    """Those that were written or deleted, or would be in a dry run."""

    @property
    def left(self) -> list[HeldBackEntry]:
        """The parts of the hotfixes that cannot go into the files, each with what to do."""
        return list(self.report.held_back)


class Project:
    """The folder that holds `variable_groups/`."""

    def __init__(
        self,
        root: _Path = ".",
        *,
        groups: _Path = DEFAULT_GROUPS,
        sandbox: bool = False,
        credential: "TokenCredential | None" = None,
        environ: Mapping[str, str] | None = None,
        on_step: Callable[[Step], None] | None = None,
    ) -> None:
        _validate(sandbox=sandbox)
        self._groups, self._sandbox = Path(root, groups).absolute(), sandbox
        self._environ, self._on_step = os.environ if environ is None else environ, on_step
        self._sign_in: SignIn = lambda target, environ: (target, environ, credential)

    def plan(self, environment: str, **options: Unpack[PlanOptions]) -> Plan:
        """Compares the source with the live factory. It only reads. What would refuse a release is in `problems`."""

        def action(context: Context) -> Plan:
            try:
                report, checked = plan(context, environment)
            except Refused as refusal:
                return Plan(context.report.failed(refusal.problems, Exit.REFUSED), environment, lambda: flags, None)
            return Plan(report, environment, lambda: flags, saved_form(context, checked))

        flags = _plan_flags(options, environment)
        return self._run("plan", flags, action)

    def release(self, plan: Plan) -> Outcome:
        """Applies a plan. Raises Refused if it has problems, or if anything that it rests on has changed since."""
        if not isinstance(plan, Plan):
            raise TypeError('release() takes what plan() returns, as in project.release(project.plan("prod"))')
        if plan._saved is None:
            raise Refused(*map(_problem, plan.problems))
        action = partial(release, environment=plan.environment, approved=plan._saved)
        return Outcome(self._run("release", plan._flags(), action))

    def rollback(
        self,
        environment: str,
        *,
        to: int | None = None,
        backup: _Path | None = None,
        dry_run: bool = False,
        **options: Unpack[Options],
    ) -> Outcome:
        """Undoes the last release, or goes back to the factory as release `to` left it."""
        _validate(to=to, dry_run=dry_run)
        action = partial(
            rollback, environment=environment, to=to, backup=Path(backup) if backup else None, dry_run=dry_run
        )
        return Outcome(self._run("rollback", _flags(options, environment), action))

    def pause(self, environment: str, *patterns: str, dry_run: bool = False, **options: Unpack[Options]) -> Outcome:
        """Stops the running triggers whose names match, or all of them, until `resume`."""
        _validate(dry_run=dry_run)
        action = partial(pause, environment=environment, patterns=patterns, dry_run=dry_run)
        return Outcome(self._run("pause", _flags(options, environment, *patterns), action))

    def resume(self, environment: str, *, dry_run: bool = False, **options: Unpack[Options]) -> Outcome:
        """Starts the triggers that `pause` stopped."""
        _validate(dry_run=dry_run)
        action = partial(resume, environment=environment, dry_run=dry_run)
        return Outcome(self._run("resume", _flags(options, environment), action))

    def recover(self, environment: str, **options: Unpack[Options]) -> list[str]:
        """Cleans up after a release that was killed. Returns what it did, and raises if something is left."""

        def action(context: Context) -> list[str]:
            if (result := recover(context, environment)).problems:
                raise ArmdeployError(*result.problems)
            return result.messages

        return self._run("recover", _flags(options, environment), action)

    def validate(self, *, base: _Path | None = None, **options: Unpack[Options]) -> Outcome:
        """Finds the faults in the source itself. With `base`, only those that this other source lacks. Offline."""
        action = partial(validate, base=None if base is None else os.fspath(base))
        return Outcome(self._run("validate", _flags(options), action))

    def status(self, environment: str, **options: Unpack[Options]) -> Status:
        return self._run("status", _flags(options, environment), partial(status, environment=environment))

    def statuses(self, **options: Unpack[Options]) -> Statuses:
        """Returns every environment's status, or the problems that kept it from being read."""
        return self._run("status", _flags(options), status_of_all)

    def hotfixes(self, environment: str | None = None, **options: Unpack[Options]) -> Diff:
        """Returns what was changed by hand since the last release, as `status --diff` does. By default, everywhere."""
        flags = _flags(options, *([] if environment is None else [environment]))
        return Diff(self._run("status", flags, partial(status_report, environment=environment, with_diff=True)))

    def pull(
        self, environment: str, *patterns: str, out: _Path, dry_run: bool = False, **options: Unpack[Options]
    ) -> Pulled:
        """Brings hotfixes into the Git-mode files in `out`. Raises Refused on a conflict, with nothing written."""
        _validate(patterns=patterns, dry_run=dry_run)
        action = partial(pull, environment=environment, patterns=patterns, out=Path(out), dry_run=dry_run)
        result = self._run("pull", _flags(options, environment), action)
        return Pulled(result.report, result.files)

    def diff(self, old: _Path, new: _Path, *, environments: bool = False) -> Diff:
        """Compares two sources, or an environment's live factory by its name. It only reads.

        With `environments`, the report also lists what changes for each environment alone.
        """
        _validate(environments=environments)
        action = partial(diff, old=os.fspath(old), new=os.fspath(new), environments=environments)
        return Diff(self._run("diff", Flags(), action))

    def history(self, environment: str, **options: Unpack[Options]) -> History:
        """Lists the releases, newest first."""
        return self._run("history", _flags(options, environment), partial(history, environment=environment))

    def check(self, *environments: str, **options: Unpack[Options]) -> Outcome:
        """Checks the variable groups against the template, offline. By default it checks every environment."""
        return Outcome(
            self._run("check", _flags(options, *environments), partial(check, environments=environments)).report
        )

    def export(self, out: _Path, *, factory: str | None = None, **options: Unpack[Options]) -> list[Path]:
        """Validates Git-mode files and writes their template. Returns the files. Raises Refused for a fault."""
        return self._run("export", _flags(options), partial(export, out=Path(out), factory=factory)).files

    def render(self, environment: str, *, out: _Path | None = None, **options: Unpack[Options]) -> list[Json]:
        """Returns what would be deployed, with secrets masked. With `out`, it also writes that as Git-mode files."""
        flags = _flags(options, environment)
        action = partial(render_json, environment=environment, out=None if out is None else Path(out))
        return list(json.loads(self._run("render", flags, action))["resources"])

    # Around the whole method, so that the first collection after it finds the context unused, and frees the factory.
    @_collecting_seldom()
    def _run(self, command: str, flags: Flags, action: Callable[[Context], _Result]) -> _Result:
        cancelled, connections = threading.Event(), Connections(self._sign_in)
        with (
            _cleaning_up_before_exit(cancelled),
            self._callbacks(cancelled) as callbacks,
            Context(command, self._groups, flags, self._environ, self._sandbox, callbacks, connections) as context,
        ):
            try:
                return action(context)
            except ArmdeployError as error:
                kind = type(error) if isinstance(error, Refused | WrongUsage) else ArmdeployError
                problems = context.report.with_pasteable_hints(error.problems)
                redacted = kind(*map(_problem, findings(problems, context.redactor)))
        # Raised out here, so that the first error, which may echo a secret, is not chained to it.
        raise redacted

    @contextmanager
    def _callbacks(self, cancelled: threading.Event) -> Iterator[Callbacks]:
        listener = BackgroundListener(self._report_step)
        try:
            yield Callbacks(on_step=listener, on_cancel=cancelled.set)
        except KeyboardInterrupt:
            cancelled.set()
        finally:
            listener.close(_SECONDS_FOR_LISTENER_AFTER_CANCEL if cancelled.is_set() else math.inf)
            if cancelled.is_set():
                # The run has cleaned up, and the caller's program should stop too.
                raise KeyboardInterrupt from None

    def _report_step(self, step: Step) -> None:
        try:
            if self._on_step:
                self._on_step(step)
        except BaseException:
            # Even after sys.exit, the listener gets the later steps.
            logging.getLogger("armdeploy").exception("on_step failed")


@contextmanager
def _cleaning_up_before_exit(cancelled: threading.Event) -> Iterator[None]:
    """Treats a signal that would kill the program as Ctrl+C, and lets it kill the program after the block."""
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1 and not cancelled.is_set():
            raise KeyboardInterrupt

    is_main = threading.current_thread() is threading.main_thread()
    fatal = [number for number in CANCELLING if is_main and signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in fatal:
            signal.signal(number, interrupt)
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


def _validate(**arguments: object) -> None:
    """Refuses what Python would take in another sense, such as delete="false" or a None among the values."""
    try:
        _ARGUMENTS.validate_python(arguments)
    except ValidationError as error:
        first = error.errors()[0]
        name = ".".join(map(str, first["loc"][: 2 if first["loc"][0] == "values" else 1]))
        raise WrongUsage(Problem("usage", f"The argument '{name}' is wrong: {first['msg']}.")) from None


def _plan_flags(options: PlanOptions, environment: str) -> Flags:
    _validate(**options)
    selection = Selection(_listed(options.get("only", ())), _listed(options.get("exclude", ())))
    if "only" in options and not selection.only:
        raise WrongUsage(Problem("usage", "The argument 'only' is empty.", "Leave it out to release everything."))
    shared = cast(Options, {name: value for name, value in options.items() if name in Options.__annotations__})
    flags, verify = _flags(shared, environment), options.get("verify", True)
    return replace(flags, selection=selection, verify=verify, promoted_from=options.get("promote_from"))


def _listed(several: _Several) -> tuple[str, ...]:
    return (several,) if isinstance(several, str) else tuple(several)


def _flags(options: Options, *environments: str) -> Flags:
    _validate(**{"environments": environments, **options})
    if others := sorted(options.keys() - Options.__annotations__.keys()):
        raise WrongUsage(Problem("usage", f"The argument '{others[0]}' is wrong: this method does not take it."))
    source, values, allow = options.get("source"), options.get("values") or {}, options.get("allow", ())
    assignments = [f"{name}={each if isinstance(each, str) else json.dumps(each)}" for name, each in values.items()]
    return Flags(
        None if source is None else os.fspath(source), assignments, (), _listed(allow), options.get("delete", True)
    )


def _problem(finding: Finding) -> Problem:
    return Problem(
        finding.code, finding.message, finding.hint, Location(finding.file, finding.line) if finding.file else None
    )
