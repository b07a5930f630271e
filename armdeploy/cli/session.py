"""One command's input and output: prompts, reports, and the one place where an error becomes an exit code."""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

from armdeploy.actions.context import Callbacks, Context
from armdeploy.ci.detection import current_service
from armdeploy.ci.publishing import publish_findings, publish_report, publish_status
from armdeploy.ci.service import Service
from armdeploy.cli.output import set_stdout_is_product
from armdeploy.cli.startup import Startup
from armdeploy.cli.terminal import can_ask, show, write
from armdeploy.core.files import display_path, writing
from armdeploy.core.problems import ArmdeployError, Exit, Problem, WrongUsage, counted, internal_error
from armdeploy.core.threads import CANCELLING
from armdeploy.report.build import findings
from armdeploy.report.document import Report, Verdict
from armdeploy.report.formats import SUFFIXES, Format, render
from armdeploy.report.history import History, history_json, history_lines
from armdeploy.report.lines import BLANK, Line, line
from armdeploy.report.status import Statuses, status_json, status_lines, statuses_json, statuses_lines
from armdeploy.report.text import ending_lines, finding_lines, finding_section, offline_lines, report_lines, section
from armdeploy.state.drift import Status

if TYPE_CHECKING:
    from armdeploy.actions.check import CheckResult
    from armdeploy.actions.init import InitResult

# What these make is not their output, so they have done their job even if nobody can read it.
_MAKING_CHANGES = ("release", "rollback", "recover", "pause", "resume", "pull", "init", "generate", "export")


class Session:
    def __init__(self, startup: Startup) -> None:
        command, options = startup.command, startup.options
        self.options, self.display = options, startup.display
        self._form: Format = "json" if options.plain_form == "json" else options.form
        confirm = None if options.yes else self._confirm
        callbacks = Callbacks(self.display.on_step, self._preview, confirm, _ignore_signals)
        self.context = Context(
            command, options.groups, startup.flags, os.environ, options.sandbox, callbacks, startup.connections
        )
        self._has_report = False
        self._report_files: list[Path] = []
        self._previewed: Report | None = None
        set_stdout_is_product(command not in _MAKING_CHANGES)

    @contextmanager
    def boundary(self) -> Iterator["Session"]:
        try:
            with self.context, closing(self.display):
                yield self
        except typer.Exit:
            raise
        except ArmdeployError as error:
            self._fail(error.problems, error.exit_code)
        except KeyboardInterrupt:
            self._fail([Problem("cancelled", "Cancelled.")], Exit.FAILED)
        except Exception as error:
            if self.options.verbose:
                write(sys.stderr, "".join(traceback.format_tb(error.__traceback__)))
            self._fail([internal_error(error)], Exit.FAILED)

    def require_terminal(self, is_needed: bool = True) -> None:
        if is_needed and not can_ask():
            message = f"There is no terminal in which to confirm the {self.context.command}."
            raise WrongUsage(Problem("usage", message, "Pass --yes to go ahead without asking."))

    def start_report(self, environment: str | None, files: Sequence[Path], *other_files: Path | None) -> None:
        """Checks the report files now. After a deployment it is too late to find that one cannot be written."""
        self._has_report, self.context.report.environment = True, environment
        for path in files:
            name = display_path(path)
            if path.suffix.lower() not in SUFFIXES:
                hint = "End its name in .md, .html, .json or .txt."
                raise WrongUsage(Problem("usage", f"The format of the report {name} is unknown.", hint))
            if any(each and each.resolve() == path.resolve() for each in other_files):
                raise WrongUsage(Problem("usage", f"The report would overwrite {name}.", "Give it its own name."))
            _require_writable(path)
            self._report_files.append(path)

    def reserve_plan_file(self, path: Path) -> None:
        if path.resolve().parent == self.context.folder.path.resolve() and path.suffix.lower() in (".yml", ".yaml"):
            message = f"{display_path(path)} would be a variable group."
            raise WrongUsage(Problem("usage", message, "Give --out another name."))
        _require_writable(path)

    def end(self, report: Report, code: Exit = Exit.DONE) -> NoReturn:
        if report.verdict in ("changes", "no-changes"):
            # A plan, or a dry run.
            set_stdout_is_product(True)
        is_published = self._publish(report)
        raise typer.Exit(code if is_published and report.severity != "bad" else Exit.FAILED)

    def end_check(self, result: "CheckResult") -> NoReturn:
        opening = [
            *(line(0, (f"{name}: ", "bold"), summary) for name, summary in result.summaries.items()),
            *section("Fixed", (line(2, each) for each in result.fixes.done)),
            *section("Left for you", (line(2, each) for each in result.fixes.kept)),
        ]
        self._end_offline(result.report, opening, result.notes)

    def end_validate(self, report: Report) -> NoReturn:
        self._end_offline(report, [line(0, note) for note in report.notes], ())

    def _end_offline(self, report: Report, opening: Sequence[Line], notes: Sequence[str]) -> NoReturn:
        if self._form == "json":
            write(sys.stdout, render(report, "json"))
        else:
            show([*opening, *offline_lines(report, notes)])
        if service := self._service():
            publish_findings(service, report)
        raise typer.Exit(Exit.REFUSED if report.problems else Exit.DONE)

    def show_status(self, status: Status) -> None:
        if self._form == "json":
            write(sys.stdout, status_json(status))
        else:
            show(status_lines(status))
        if service := self._service():
            publish_status(service, status_lines(status), is_clean=status.is_clean)

    def show_statuses(self, statuses: Statuses) -> None:
        if self._form == "json":
            write(sys.stdout, statuses_json(statuses))
        else:
            show(statuses_lines(statuses))
        if service := self._service():
            publish_status(service, statuses_lines(statuses), is_clean=statuses.is_clean)

    def show_history(self, history: History) -> None:
        if self._form == "json":
            write(sys.stdout, history_json(history))
        else:
            show(history_lines(history))

    def show_init(self, result: "InitResult") -> None:
        self.display.close()
        self.say([f"Read {counted(result.parameters, 'parameter')} from {result.source}."])
        self.say(f"Wrote {display_path(path)}" for path in result.files)
        secrets = (line(2, (name, "bold"), f" for {env}: {meaning}") for name, env, meaning in result.secrets)
        show(finding_section("Not carried over", result.not_imported, "yellow"))
        show(section("Secrets, which were not written: set these in the environment", secrets))
        undecided = result.undecided or (["Nothing."] if result.plans else [])
        show(section("With these groups", (line(2, each) for each in result.plans)))
        show(section("Left to decide", (line(2, each) for each in undecided)))
        show(section("Next", (line(2, step) for step in result.next_steps)))

    def show_example(self) -> None:
        steps = ("check", "plan prod --sandbox", "release prod --sandbox", "status prod --sandbox")
        self.say(["Wrote example/ (a published factory) and variable_groups/ (staging and prod)."])
        show(section("Next, with no Azure account", (line(2, f"armdeploy {step}") for step in steps)))

    def say(self, texts: Iterable[str]) -> None:
        show(line(0, text) for text in texts)

    def _preview(self, report: Report) -> None:
        if self._form == "text" or not self.options.yes:
            self._previewed = report
            show([*report_lines(report), BLANK], sys.stdout if self._form == "text" else sys.stderr)

    def _confirm(self, question: str) -> bool:
        self.require_terminal()
        write(sys.stderr, f"\n{question} [y/N] ")
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    def _publish(self, report: Report) -> bool:
        """Writes the report everywhere that it goes. Returns False if a file could not be written."""
        self.display.close()
        # Files first: a cancelled run has seconds left.
        failures = [failure for path in self._report_files if (failure := _write_report(path, report))]
        if self._form != "text":
            write(sys.stdout, render(report, self._form))
            if report.problems:
                show(ending_lines(report, report.notes), sys.stderr)
        else:
            show(ending_lines(report, self._previewed.notes) if self._previewed else report_lines(report))
        show([line(0, (failure, "red")) for failure in failures], sys.stderr)
        if service := self._service():
            publish_report(service, report)
        return not failures

    def _fail(self, problems: Sequence[Problem], code: Exit) -> NoReturn:
        if self._has_report:
            self._publish(self.context.report.failed(problems, code))
            raise typer.Exit(code)
        found = findings(problems, self.context.redactor)
        verdict: Verdict = "error" if code == Exit.FAILED else "refused"
        report = Report(command=self.context.command, verdict=verdict, headline=found[0].message, problems=found)
        show(finding_lines(found, "red", 0), sys.stderr)
        if self._form == "json":
            write(sys.stdout, render(report, "json"))
        if service := self._service(is_failure=True):
            publish_findings(service, report)
        raise typer.Exit(code)

    def _service(self, *, is_failure: bool = False) -> Service | None:
        """Returns the pipeline service, if any. It reads both streams, so its commands need not spoil a document."""
        stream = sys.stdout if self._form == "text" and not is_failure else sys.stderr
        return current_service(os.environ, lambda command: write(stream, f"{command}\n"))


def _ignore_signals() -> None:
    """Ignores further signals. An agent sends SIGTERM 7.5 s after SIGINT, while triggers may be starting."""
    for number in CANCELLING if threading.current_thread() is threading.main_thread() else ():
        signal.signal(number, signal.SIG_IGN)


def _require_writable(path: Path) -> None:
    with writing(path, "Create its folder, or choose another path."):
        existed = path.exists() or path.is_symlink()
        path.open("a").close()
        if not existed:
            path.unlink()


def _write_report(path: Path, report: Report) -> str | None:
    try:
        path.write_text(render(report, SUFFIXES[path.suffix.lower()]), encoding="utf-8")
    except OSError as error:
        return f"Cannot write {display_path(path)}: {error.strerror}."
    return None
