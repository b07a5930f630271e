"""A team's folder, and armdeploy run in it as a process of its own."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from benchmarks.synthetic import SECRET, SECRET_PARAMETER, Model, parameter_file, template

SUBSCRIPTION, GROUP, FACTORY = PLACE = "00000000-0000-0000-0000-000000000000", "rg-sales", "adf-sales-prod"
TARGET = f"target: {{subscription: {SUBSCRIPTION}, resource_group: {GROUP}, factory: {FACTORY}}}\n"
RELEASE = ("release", "prod", "--yes")

# Nothing else, so that no token, proxy or pipeline variable reaches what is measured.
_PASSED_ON = ("PATH", "PYTHONPATH", "PYTHONPYCACHEPREFIX", "ARMDEPLOY_TEST_SOCKET_LOG")


@dataclass(frozen=True)
class Cost:
    code: int
    wall: float
    cpu: float
    megabytes: float
    output: str

    def must_succeed(self) -> "Cost":
        if self.code:
            raise RuntimeError(f"Exit {self.code}: {self.output[-2000:]}")
        return self


def bare_environment() -> dict[str, str]:
    return {name: os.environ[name] for name in _PASSED_ON if name in os.environ}


class Project:
    def __init__(self, root: Path, endpoint: str) -> None:
        self.root = root
        self.template_file = root / "publish" / "ARMTemplateForFactory.json"
        self.parameters_file = root / "prod.parameters.json"
        self.environment = bare_environment() | {"ARMDEPLOY_ENDPOINT": endpoint, "SFTP_PASSWORD": SECRET}

    def write(self, name: str | Path, content: str | bytes) -> None:
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)

    def group(self, text: str) -> None:
        self.write("variable_groups/prod.yml", TARGET + text)

    def publish(self, model: Model) -> None:
        published = template(model)
        self.write(self.template_file, json.dumps(published, indent="\t"))
        self.write(self.parameters_file, json.dumps(parameter_file(model), indent="\t"))
        has_secret = SECRET_PARAMETER in published["parameters"]
        secret = f"parameters: {{{SECRET_PARAMETER}: $(SFTP_PASSWORD)}}\n" if has_secret else ""
        self.group(f"source: publish\nparameter_files: [{self.parameters_file.name}]\n{secret}")

    def git(self, *arguments: str) -> None:
        person = ("-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com", "-c", "gc.auto=0")
        subprocess.run(
            ["git", *person, *arguments], cwd=self.root, env=self.environment, capture_output=True, check=True
        )

    def commit(self, *paths: str) -> None:
        self.git("add", *paths)
        self.git("commit", "--allow-empty", "--message", "Publish")

    def armdeploy(self, *arguments: str, seconds: int = 3600, megabytes: int = 0) -> Cost:
        return self.python("-m", "armdeploy", *arguments, seconds=seconds, megabytes=megabytes)

    def python(self, *arguments: str, seconds: int = 3600, megabytes: int = 0) -> Cost:
        """Killed after `seconds`. `megabytes` caps its address space."""
        with tempfile.NamedTemporaryFile() as report:
            stopwatch = [sys.executable, "-IS", str(Path(__file__).with_name("stopwatch.py")), report.name]
            ran = subprocess.run(
                [*stopwatch, str(seconds), str(megabytes), sys.executable, *arguments],
                cwd=self.root,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
                check=True,
            )
            return Cost(**json.load(report), output=ran.stdout)
