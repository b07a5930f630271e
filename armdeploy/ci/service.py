"""What armdeploy needs from a pipeline service. Azure Pipelines and GitHub Actions each implement it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, MutableMapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Literal

from armdeploy.core.problems import Problem, WrongUsage
from armdeploy.state.lock import Job

if TYPE_CHECKING:
    from armdeploy.report.document import Finding

Severity = Literal["error", "warning"]


@dataclass(frozen=True)
class Service(ABC):
    """Inputs and outputs are named here as in the Azure DevOps task, such as `dryRun`."""

    environ: Mapping[str, str]
    tell: Callable[[str], None]
    """Prints one line to the step's log, where the agent reads its commands."""

    sign_in_inputs: ClassVar[tuple[str, ...]]

    @classmethod
    @abstractmethod
    def is_running(cls, environ: Mapping[str, str]) -> bool:
        """Whether this process is in a step of this service."""

    @classmethod
    @abstractmethod
    def job(cls, environ: Mapping[str, str]) -> Job | None:
        """Returns the job of this service that this process is in, if any."""

    @abstractmethod
    def annotate(self, severity: Severity, finding: "Finding") -> None:
        """Shows a finding on the run's page, with its file and line."""

    @abstractmethod
    def add_summary(self, title: str, markdown: str) -> None:
        """Adds a section to the run's summary page. It may raise OSError."""

    @abstractmethod
    def set_output(self, name: str, value: str) -> None:
        """Passes one line of text to later steps. It may raise OSError."""

    @abstractmethod
    def mask(self, secret: str) -> None:
        """Has the agent hide one line of text in the rest of the job's log."""

    @abstractmethod
    def attach(self, file: Path) -> None:
        """Adds a file to the job's logs, if the service can."""

    @abstractmethod
    def save_state(self, name: str, value: str) -> None:
        """Keeps a value for this step's clean-up after the job."""

    @abstractmethod
    def state(self, name: str) -> str:
        """Returns what `save_state` kept, or empty text."""

    @abstractmethod
    def spell(self, name: str) -> str:
        """Returns the name of an input or output as this service's users write it."""

    @property
    @abstractmethod
    def is_debugging(self) -> bool:
        """Whether the run was started with detailed logs."""

    @abstractmethod
    def prepare_sign_in(self, environ: MutableMapping[str, str]) -> None:
        """Sets the variables with which a command signs in as the step's inputs say. Raises if they do not say."""

    def input(self, name: str) -> str:
        return self.environ.get(f"INPUT_{self.spell(name).upper()}", "").strip()


def wrong_input(message: str, hint: str = "Fix the step's inputs.") -> WrongUsage:
    return WrongUsage(Problem("usage", message, hint))


def one_line(finding: "Finding") -> str:
    return " ".join([finding.message, *finding.hint.split("\n")]).strip()
