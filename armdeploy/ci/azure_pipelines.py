"""Azure Pipelines: its logging commands, and the variables that describe a job."""

import re
import tempfile
from collections.abc import Mapping, MutableMapping
from pathlib import Path
from typing import TYPE_CHECKING

from armdeploy.azure.client import segment
from armdeploy.ci.service import Service, Severity, one_line, wrong_input
from armdeploy.ci.sign_in import CONNECTION_VARIABLE
from armdeploy.report.lines import escape_control
from armdeploy.state.lock import Job

if TYPE_CHECKING:
    from armdeploy.report.document import Finding


# A job's id alone repeats from run to run.
_JOB = (
    *("SYSTEM_COLLECTIONID", "SYSTEM_PLANID", "BUILD_BUILDID", "RELEASE_DEPLOYMENTID"),
    *("SYSTEM_JOBID", "SYSTEM_STAGEATTEMPT", "SYSTEM_JOBATTEMPT"),
)
_REQUESTED_FOR = (
    *("RELEASE_DEPLOYMENT_REQUESTEDFOR", "RELEASE_REQUESTEDFOR", "BUILD_REQUESTEDFOR", "BUILD_REQUESTEDFOREMAIL"),
)


class AzurePipelines(Service):
    sign_in_inputs = ("azureSubscription",)

    @classmethod
    def is_running(cls, environ: Mapping[str, str]) -> bool:
        return environ.get("TF_BUILD", "").lower() == "true"

    @classmethod
    def job(cls, environ: Mapping[str, str]) -> Job | None:
        if not (environ.get("SYSTEM_JOBID") or environ.get("BUILD_BUILDID")):
            return None
        pipeline = environ.get("RELEASE_DEFINITIONNAME") or environ.get("BUILD_DEFINITIONNAME") or "a pipeline"
        run = environ.get("RELEASE_RELEASEID") or environ.get("BUILD_BUILDID") or "?"
        return Job(
            id="/".join(environ.get(name, "") for name in _JOB),
            description=f"{pipeline}, run {run}, job {environ.get('SYSTEM_JOBID', '?')}",
            person=next(filter(None, map(environ.get, _REQUESTED_FOR)), None),
            url=environ.get("RELEASE_RELEASEWEBURL") or _run_url(environ),
        )

    def annotate(self, severity: Severity, finding: "Finding") -> None:
        where = {"sourcepath": finding.file, "linenumber": finding.line}
        self._command("task.logissue", one_line(finding), type=severity, **where, code=finding.code)

    def add_summary(self, title: str, markdown: str) -> None:
        # A folder of its own, since the file's name titles the section.
        folder = Path(tempfile.mkdtemp(prefix="armdeploy-", dir=self.environ.get("AGENT_TEMPDIRECTORY") or None))
        summary = folder / (re.sub(r"[^\w -]", "", title) + ".md")
        summary.write_text(markdown, encoding="utf-8", errors="backslashreplace")
        self._command("task.uploadsummary", str(summary))

    def set_output(self, name: str, value: str) -> None:
        self._command("task.setvariable", value, variable=name, isoutput="true")

    def mask(self, secret: str) -> None:
        self.tell(f"##vso[task.setsecret]{secret.replace('%', '%AZP25')}")

    def attach(self, file: Path) -> None:
        self._command("task.uploadfile", str(file))

    def save_state(self, name: str, value: str) -> None:
        self._command("task.settaskvariable", value, variable=name)

    def state(self, name: str) -> str:
        return self.environ.get(f"VSTS_TASKVARIABLE_{name.upper()}", "")

    def spell(self, name: str) -> str:
        return name

    @property
    def is_debugging(self) -> bool:
        return self.environ.get("SYSTEM_DEBUG", "").lower() == "true"

    def prepare_sign_in(self, environ: MutableMapping[str, str]) -> None:
        if not (connection := self.input("azureSubscription")):
            raise wrong_input("This command needs a service connection, in the input 'azureSubscription'.")
        environ[CONNECTION_VARIABLE] = connection
        environ["SYSTEM_OIDCREQUESTURI"] = _oidc_request_uri(environ)

    def _command(self, name: str, data: str, **properties: object) -> None:
        pairs = "".join(
            f"{key}={_escaped(str(value)).replace(';', '%3B').replace(']', '%5D')};"
            for key, value in properties.items()
            if value
        )
        self.tell(f"##vso[{name}{' ' if pairs else ''}{pairs}]{_escaped(data)}")


def _escaped(text: str) -> str:
    return escape_control(text).replace("%", "%AZP25")


def _run_url(environ: Mapping[str, str]) -> str | None:
    collection, project, run = map(environ.get, ("SYSTEM_COLLECTIONURI", "SYSTEM_TEAMPROJECT", "BUILD_BUILDID"))
    if not (collection and project and run):
        return None
    return f"{collection.rstrip('/')}/{segment(project)}/_build/results?buildId={segment(run)}"


def _oidc_request_uri(environ: Mapping[str, str]) -> str:
    """Returns the URL at which a job gets a federated assertion. Not every kind of job has it in a variable."""
    project = f"{environ.get('SYSTEM_COLLECTIONURI', '').rstrip('/')}/{environ.get('SYSTEM_TEAMPROJECTID')}"
    hub, plan, job = map(environ.get, ("SYSTEM_HOSTTYPE", "SYSTEM_PLANID", "SYSTEM_JOBID"))
    built = f"{project}/_apis/distributedtask/hubs/{hub}/plans/{plan}/jobs/{job}/oidctoken"
    return environ.get("SYSTEM_OIDCREQUESTURI") or built
