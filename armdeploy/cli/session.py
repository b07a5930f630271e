"""One command's surroundings, and the one boundary at which an error becomes a message and an exit code."""

import os
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path

import typer

from armdeploy.ci.azure_pipelines import in_pipeline, issue_commands
from armdeploy.cli.terminal import Display, show, write
from armdeploy.config.group import Flags, Group, GroupFolder, load_group
from armdeploy.core.problems import ArmdeployError, Exit, Problem, Refused, WrongUsage, internal_error
from armdeploy.core.progress import Progress
from armdeploy.desired.build import build_desired
from armdeploy.desired.model import Desired
from armdeploy.report.build import findings
from armdeploy.report.document import Report
from armdeploy.report.lines import safe_json
from armdeploy.report.text import finding_lines
from armdeploy.secrets.masking import Redactor
from armdeploy.sources.locate import read_source
from armdeploy.sources.template import Template, load_template


class Session:
    def __init__(
        self, command: str, groups: Path, flags: Flags, *, as_json: bool = False, verbose: bool = False
    ) -> None:
        self.command, self.flags, self.as_json, self.verbose = command, flags, as_json, verbose
        self.environ = os.environ
        self.redactor = Redactor()
        self.display = Display()
        self.progress = Progress(self.display.hear)
        self.cleanup = ExitStack()
        self.on_error: Callable[[Sequence[Problem], Exit], None] = self._print_problems
        self._groups = groups

    @cached_property
    def folder(self) -> GroupFolder:
        return GroupFolder.open(self._groups)

    def group(self, environment: str) -> Group:
        return load_group(self.folder, environment, self.flags, self.environ)

    def template(self, group: Group, *, fetch: bool, source: str | None = None) -> Template:
        return load_template(read_source(source or group.source, group.root, fetch=fetch))

    def desired(self, group: Group, *, fetch: bool) -> Desired:
        return build_desired(self.template(group, fetch=fetch), group, self.redactor)

    def require_someone_to_ask(self, yes: bool) -> None:
        if not (yes or sys.stdin.isatty()):
            message = f"There is no terminal to confirm the {self.command} at."
            raise WrongUsage(Problem("usage", message, "Pass --yes to go ahead without asking."))

    def confirm(self, question: str) -> None:
        write(sys.stderr, f"\n{question} [y/N] ")
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise Refused(Problem("declined", "Not confirmed."))

    def tell_agent(self, commands: Iterator[str], *, on_stdout: bool) -> None:
        """An agent reads both streams, so a document on standard output can stay whole."""
        if in_pipeline(self.environ):
            write(sys.stdout if on_stdout else sys.stderr, "".join(f"{command}\n" for command in commands))

    @contextmanager
    def boundary(self) -> Iterator["Session"]:
        try:
            with self.cleanup, closing(self.display):
                yield self
        except typer.Exit:
            raise
        except ArmdeployError as error:
            self._end(error.problems, error.exit_code)
        except KeyboardInterrupt:
            self._end([Problem("cancelled", "Cancelled.")], Exit.FAILED)
        except Exception as error:
            if self.verbose:
                write(sys.stderr, "".join(traceback.format_tb(error.__traceback__)))
            self._end([internal_error(error)], Exit.FAILED)

    def _end(self, problems: Sequence[Problem], code: Exit) -> None:
        self.on_error(problems, code)
        raise typer.Exit(code)

    def _print_problems(self, problems: Sequence[Problem], code: Exit) -> None:
        found = findings(problems, self.redactor)
        report = Report(
            command=self.command,
            verdict="error" if code == Exit.FAILED else "refused",
            headline=found[0].message,
            problems=found,
        )
        show(finding_lines(found, "red", 0), sys.stderr)
        if self.as_json:
            write(sys.stdout, safe_json(report.model_dump()))
        self.tell_agent(issue_commands(report), on_stdout=False)
