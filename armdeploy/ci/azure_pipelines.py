"""Logging commands, which tell a pipeline agent of problems, the summary page and output variables."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from armdeploy.report.advice import advice_groups
from armdeploy.report.document import Finding, Report, Totals
from armdeploy.report.formats import render
from armdeploy.report.lines import escape_control

# An agent shows no more than this of each kind.
_MOST_ISSUES = 10

CONNECTION_VARIABLE = "ARMDEPLOY_SERVICE_CONNECTION"
"""Set by the task, to the id of the service connection to sign in with."""


def in_pipeline(environ: Mapping[str, str]) -> bool:
    return environ.get("TF_BUILD", "").lower() == "true"


def issue_commands(report: Report) -> Iterator[str]:
    for kind, findings in (("error", report.problems), ("warning", list(_one_for_each_rule(report.advice)))):
        yield from (_issue(kind, finding) for finding in findings[:_MOST_ISSUES])


def _one_for_each_rule(advice: list[Finding]) -> Iterator[Finding]:
    for group in advice_groups(advice):
        first, *others = group.findings
        more = f" And {len(others):,} more like it." if others else ""
        yield first.model_copy(
            update={"message": first.message + more, "hint": "\n".join([first.hint, *group.reasons]).strip()}
        )


def summary_commands(report: Report, environ: Mapping[str, str]) -> Iterator[str]:
    try:
        yield command("task.uploadsummary", {}, str(_write_summary(report, environ)))
    except OSError as error:
        # The release is over by now, and must not fail for this.
        yield command("task.logissue", {"type": "warning"}, f"Cannot write the summary page: {error.strerror}.")
    totals = report.totals or Totals()
    outputs = {
        "verdict": report.verdict,
        "hasChanges": str(report.has_changes).lower(),
        "creates": totals.create,
        "updates": totals.update,
        "deletes": totals.delete,
        "resends": totals.resend,
        "problems": len(report.problems),
    }
    for name, value in outputs.items():
        yield command("task.setvariable", {"variable": name, "isoutput": "true"}, str(value))


def _write_summary(report: Report, environ: Mapping[str, str]) -> Path:
    # A folder of its own, since the file's name titles the section.
    folder = Path(tempfile.mkdtemp(prefix="armdeploy-", dir=environ.get("AGENT_TEMPDIRECTORY") or None))
    environment = re.sub(r"[^\w-]", "", report.environment or "")
    summary = folder / f"armdeploy {report.command} {environment}.md"
    summary.write_text(render(report, "markdown"), encoding="utf-8", errors="backslashreplace")
    return summary


def _issue(kind: str, finding: Finding) -> str:
    properties = {"type": kind, "sourcepath": finding.file, "linenumber": finding.line, "code": finding.code}
    return command("task.logissue", properties, " ".join([finding.message, *finding.hint.split("\n")]).strip())


def command(name: str, properties: Mapping[str, object], data: str) -> str:
    pairs = "".join(
        f"{key}={_escaped(str(value)).replace(';', '%3B').replace(']', '%5D')};"
        for key, value in properties.items()
        if value
    )
    return f"##vso[{name}{' ' if pairs else ''}{pairs}]{_escaped(data)}"


def _escaped(text: str) -> str:
    return escape_control(text).replace("%", "%AZP25")


def oidc_request_uri(environ: Mapping[str, str]) -> str:
    """Returns the URL at which a job gets a federated assertion. Not every kind of job has it in a variable."""
    project = f"{environ.get('SYSTEM_COLLECTIONURI', '').rstrip('/')}/{environ.get('SYSTEM_TEAMPROJECTID')}"
    hub, plan, job = map(environ.get, ("SYSTEM_HOSTTYPE", "SYSTEM_PLANID", "SYSTEM_JOBID"))
    built = f"{project}/_apis/distributedtask/hubs/{hub}/plans/{plan}/jobs/{job}/oidctoken"
    return environ.get("SYSTEM_OIDCREQUESTURI") or built
