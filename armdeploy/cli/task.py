"""The Azure DevOps task: turns its inputs into a command. It runs as `main` in its step, and `post` after the job."""

import os
import re
import sys
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from armdeploy.ci.azure_pipelines import CONNECTION_VARIABLE, command, oidc_request_uri
from armdeploy.cli.app import main as command_line
from armdeploy.cli.terminal import write
from armdeploy.config.variables import environment_name, marked_secret
from armdeploy.core.files import STATE_FOLDER
from armdeploy.core.problems import Exit, Problem, WrongUsage
from armdeploy.secrets.repeats import DISTINCTIVE_LENGTH
from armdeploy.state.backup import FOLDER

COMMANDS = ("release", "plan", "check", "status", "rollback", "recover")
_WRITING = ("release", "rollback", "recover")

# The agent keeps a task variable from the main step for the post-job step, where post.js looks for it.
_UNFINISHED = "unsettledSince"


@dataclass(frozen=True)
class Option:
    kind: Literal["text", "lines", "switch"]
    flags: dict[str, str]
    """The flag that it becomes, for each command that takes it."""


def _for(flag: str, *commands: str) -> dict[str, str]:
    return dict.fromkeys(commands, flag)


OPTIONS = {
    "groups": Option("text", _for("--groups", *COMMANDS)),
    "source": Option("text", _for("--source", "release", "plan", "check", "rollback")),
    "overrideParameters": Option("text", _for("--override-parameters", "release", "plan", "check", "rollback")),
    "set": Option("lines", _for("--set", *COMMANDS)),
    "allow": Option("lines", _for("--allow", "release", "plan", "check", "rollback", "recover")),
    "planFile": Option("text", {"release": "--plan", "plan": "--out"}),
    "reports": Option("lines", _for("--report", "release", "plan", "rollback")),
    "to": Option("text", _for("--to", "rollback")),
    "backup": Option("text", _for("--backup", "rollback")),
    "dryRun": Option("switch", _for("--dry-run", "release", "rollback")),
    "noDelete": Option("switch", _for("--no-delete", "release", "plan", "rollback")),
    "failOnChanges": Option("switch", _for("--exit-code", "plan", "status")),
    "sandbox": Option("switch", _for("--sandbox", "release", "plan", "status", "rollback", "recover")),
}


@dataclass(frozen=True)
class Inputs:
    environ: Mapping[str, str]

    def text(self, name: str) -> str:
        return self.environ.get(f"INPUT_{name.upper()}", "").strip()

    def is_on(self, name: str) -> bool:
        # A misspelt variable must not turn a dry run into a release.
        if (value := self.text(name).lower()) not in ("true", "false", ""):
            raise _wrong(f"The input '{name}' is neither true nor false.")
        return value == "true"

    @property
    def command(self) -> str:
        if (command := self.text("command").lower()) not in COMMANDS:
            raise _wrong(f"The input 'command' is not one of {', '.join(COMMANDS)}.")
        return command

    @property
    def connection(self) -> str:
        """The service connection's id, or "" if the command does not reach Azure."""
        if self.command == "check" or self.is_on("sandbox"):
            return ""
        # Without one, armdeploy would sign in as whoever last did on this agent.
        if not self.text("azureSubscription"):
            raise _wrong(f"The command {self.command} needs a service connection, in the input 'azureSubscription'.")
        return self.text("azureSubscription")

    @property
    def writes(self) -> bool:
        return self.command in _WRITING and not self.is_on("dryRun")

    def arguments(self) -> list[str]:
        if self.command != "check" and not self.text("environment"):
            raise _wrong(f"The command {self.command} needs the input 'environment'.")
        if self.command == "recover" and self.is_on("dryRun"):
            raise _wrong("The command recover has no dry run; status shows what it would find.")
        return self._command_line(self.command, list(OPTIONS))

    def recovery_arguments(self) -> list[str]:
        """Returns the `recover` command. It leaves `allow` out, so that a takeover cannot hit a live release."""
        return self._command_line("recover", [name for name in OPTIONS if name != "allow"])

    def _command_line(self, command: str, names: list[str]) -> list[str]:
        line = [command, *(flag for name in names for flag in self._flags(command, name))]
        line += ["--yes"] if command in _WRITING else []
        line += ["--verbose"] if command != "check" and self.environ.get("SYSTEM_DEBUG", "").lower() == "true" else []
        return [*line, "--", self.text("environment")] if self.text("environment") else line

    def _flags(self, command: str, name: str) -> Iterator[str]:
        option = OPTIONS[name]
        if (flag := option.flags.get(command)) is None:
            return
        if option.kind == "switch":
            yield from [flag] if self.is_on(name) else []
            return
        text = self._with_secrets_named(self.text(name)) if name in ("overrideParameters", "set") else self.text(name)
        values = text.split("\n") if option.kind == "lines" else [text]
        yield from (f"{flag}={value.strip()}" for value in values if value.strip())

    def _with_secrets_named(self, text: str) -> str:
        """Turns the secrets that the agent pasted in back into $(name), so that they are masked and sent securely."""
        names = marked_secret(self.environ)
        by_value = {self.environ.get(f"SECRET_{environment_name(name)}", ""): name for name in names}
        values = [value for value in by_value if value.strip() and value.lower() not in ("true", "false")]
        if not values:
            return text
        forms = map(_pasted, sorted(values, key=len, reverse=True))
        return re.sub("|".join(forms), lambda found: f"$({by_value[found[0]]})", text)


def _pasted(secret: str) -> str:
    """Returns the pattern of a secret in an input. The shorter it is, the more often innocent text holds it too."""
    if len(secret) >= DISTINCTIVE_LENGTH:
        # After a $, the variable would be escaped.
        return rf"(?<!\$){re.escape(secret)}"
    if len(secret) > 3:
        return rf"(?<=[^\w$(-]){re.escape(secret)}(?![\w-]|\s*=)"
    return rf"""(?<=[= "']){re.escape(secret)}(?![^\s"';]|\s*=)"""


def _wrong(message: str) -> WrongUsage:
    return WrongUsage(Problem("usage", message, "Fix the task's inputs."))


def run_main(inputs: Inputs) -> int:
    arguments = inputs.arguments()
    _choose_connection(inputs)
    if not inputs.writes:
        return _run(arguments)
    # Set by an earlier failed attempt, if the step has retryCountOnTaskFailure.
    earlier = _unfinished_since()
    since = earlier or time.time()
    # Set before the run, because a killed process cannot set it afterwards.
    _tell("task.settaskvariable", str(since), variable=_UNFINISHED)
    code = _run(arguments)
    if code == Exit.DONE or (code in (Exit.USAGE, Exit.REFUSED) and not earlier):
        _tell("task.settaskvariable", "", variable=_UNFINISHED)
        _attach_backups(inputs, since)
    return code


def run_post(inputs: Inputs) -> int:
    _attach_backups(inputs, _unfinished_since())
    _choose_connection(inputs)
    return _run(inputs.recovery_arguments())


def _unfinished_since() -> float:
    return float(os.environ.get(f"VSTS_TASKVARIABLE_{_UNFINISHED.upper()}") or 0)


def _choose_connection(inputs: Inputs) -> None:
    os.environ[CONNECTION_VARIABLE] = inputs.connection
    os.environ["SYSTEM_OIDCREQUESTURI"] = oidc_request_uri(os.environ)


def _run(arguments: list[str]) -> int:
    """Runs the command in this process, so that it gets signals and no process list shows the arguments."""
    try:
        command_line(arguments)
    except SystemExit as ending:
        return int(ending.code or 0)
    return Exit.DONE


def _attach_backups(inputs: Inputs, since: float) -> None:
    """Adds new backups to the job's logs, if asked to. They hold the secrets that are typed into the factory."""
    if inputs.text("attachBackup").lower() == "true":
        for backup in sorted(Path(inputs.text("groups")).absolute().parent.glob(f"{STATE_FOLDER}/{FOLDER}/*.json")):
            if backup.stat().st_mtime >= since:
                _tell("task.uploadfile", str(backup))


def _tell(name: str, data: str, **properties: str) -> None:
    write(sys.stdout, f"{command(name, properties, data)}\n")


if __name__ == "__main__":
    try:
        sys.exit({"main": run_main, "post": run_post}[sys.argv[1]](Inputs(os.environ)))
    except WrongUsage as error:
        _tell("task.logissue", str(error), type="error")
        sys.exit(error.exit_code)
