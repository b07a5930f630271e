"""Where a plan's or a release's report goes: the screen, files and a pipeline's summary page."""

import sys
from collections.abc import Sequence
from pathlib import Path

from armdeploy.ci.azure_pipelines import issue_commands, summary_commands
from armdeploy.cli.session import Session
from armdeploy.cli.terminal import show, write
from armdeploy.core.files import display_path
from armdeploy.core.problems import Exit, Problem, Refused, WrongUsage
from armdeploy.report.build import Draft
from armdeploy.report.document import Report
from armdeploy.report.formats import SUFFIXES, render
from armdeploy.report.lines import line
from armdeploy.report.text import ending_lines, report_lines


class Outputs:
    def __init__(self, session: Session, environment: str, form: str, sandbox: bool) -> None:
        self.draft = Draft(session.command, environment, session.redactor, sandbox)
        self._session, self._form = session, form
        self._files: list[Path] = []
        self._previewed: Report | None = None
        session.on_error = self._publish_error

    def reserve(self, reports: Sequence[Path], *others: Path | None) -> None:
        """Now, since after a deployment it is too late to find that its report cannot be written."""
        for path in reports:
            if path.suffix.lower() not in SUFFIXES:
                hint = "End its name in .md, .html, .json or .txt."
                raise WrongUsage(Problem("usage", f"The format of the report {display_path(path)} is unknown.", hint))
            if any(other and other.resolve() == path.resolve() for other in others):
                raise WrongUsage(
                    Problem("usage", f"The report would overwrite {display_path(path)}.", "Give it its own name.")
                )
            _require_writable(path)
            self._files.append(path)

    def reserve_plan_file(self, path: Path) -> None:
        if path.resolve().parent == self._session.folder.path.resolve() and path.suffix.lower() in (".yml", ".yaml"):
            raise WrongUsage(
                Problem("usage", f"{display_path(path)} would be a variable group.", "Give --out another name.")
            )
        _require_writable(path)

    def preview(self, *, asking: bool) -> None:
        """The plan, before it is carried out."""
        if self._form == "text" or asking:
            self._previewed = self.draft.planned()
            show([*report_lines(self._previewed), line(0)], sys.stdout if self._form == "text" else sys.stderr)

    def publish(self, report: Report) -> bool:
        """False if a file could not be written after all."""
        self._session.display.close()
        # Files first: a cancelled run has seconds left.
        failures = [failure for path in self._files if (failure := _write_report(path, report))]
        if self._form != "text":
            write(sys.stdout, render(report, self._form))
            if report.problems:
                show(ending_lines(report, report.notes), sys.stderr)
        elif self._previewed:
            show(ending_lines(report, self._previewed.notes))
        else:
            show(report_lines(report))
        if failures:
            show([line(0, (failure, "red")) for failure in failures], sys.stderr)
        self._session.tell_agent(issue_commands(report), on_stdout=self._form == "text")
        self._session.tell_agent(summary_commands(report, self._session.environ), on_stdout=self._form == "text")
        return not failures

    def _publish_error(self, problems: Sequence[Problem], code: Exit) -> None:
        self.publish(self.draft.report("error" if code == Exit.FAILED else "refused", problems))


def _require_writable(path: Path) -> None:
    try:
        existed = path.exists() or path.is_symlink()
        path.open("a").close()
        if not existed:
            path.unlink()
    except OSError as error:
        message = f"Cannot write {display_path(path)}: {error.strerror}."
        raise Refused(Problem("unwritable-file", message, "Create its folder, or choose another path.")) from None


def _write_report(path: Path, report: Report) -> str | None:
    try:
        path.write_text(render(report, SUFFIXES[path.suffix.lower()]), encoding="utf-8")
    except OSError as error:
        return f"Cannot write {display_path(path)}: {error.strerror}."
    return None
