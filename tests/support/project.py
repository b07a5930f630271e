"""A team's folder and its sandbox, driven through the command line."""

import json
import os
import subprocess
import sys
from contextlib import chdir, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from textwrap import dedent

import pytest
import requests
from typer.main import get_command
from typer.testing import CliRunner

from armdeploy.cli.app import app
from tests.support.forking import Forked
from tests.support.resources import template

SUBSCRIPTION, GROUP, FACTORY = "00000000-0000-0000-0000-000000000000", "rg", "adf-prod"
TARGET = f"target: {{subscription: {SUBSCRIPTION}, resource_group: {GROUP}, factory: {FACTORY}}}"
# Most tests publish global parameters and credentials only to have some.
INHERIT = "inherit: [globalParameters/*, credentials/*]"
GROUP_PATH = f"/subscriptions/{SUBSCRIPTION}/resourceGroups/{GROUP}"
FACTORY_PATH = f"{GROUP_PATH}/providers/Microsoft.DataFactory/factories/{FACTORY}"
DEPLOYMENTS = "providers/Microsoft.Resources/deployments"
RELEASING = ("-changes", "-resend", "-undo")
COMMAND = [sys.executable, "-m", "armdeploy"]


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def codes(self):
        return sorted({problem["code"] for problem in self.json["problems"]})

    @property
    def changes(self):
        return sorted(f"{each['action']} {each['type']}/{each['name']}" for each in self.json["changes"])


@cache
def _command():
    """Built once. Typer's own runner builds it for every run, which takes as long as a small plan."""
    return get_command(app)


def _text_of(stream):
    return stream.getvalue().decode(errors="replace").replace("\r\n", "\n")


class Project:
    def __init__(self, root, sandbox):
        self.root, self.sandbox = root, sandbox
        self.factory = sandbox.add_factory(SUBSCRIPTION, GROUP, FACTORY)
        self.env = {"ARMDEPLOY_ENDPOINT": sandbox.url, "ARMDEPLOY_TIME_SCALE": "0.01"}
        self.write("variable_groups/common.yml", f"source: publish\n{TARGET}\n{INHERIT}\n")
        self.group("")

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        text = content if isinstance(content, str | bytes) else json.dumps(content, indent=1)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def group(self, text, environment="prod"):
        return self.write(f"variable_groups/{environment}.yml", dedent(text).lstrip("\n"))

    def publish(self, *resources, parameters=None):
        return self.write("publish/adf-dev/ARMTemplateForFactory.json", template(resources, parameters))

    def run(self, *arguments, code=0, env=None):
        """In this process. `code=None` accepts any exit code."""
        with chdir(self.root), CliRunner().isolation(env={**self.env, **(env or {})}) as (out, err, _):
            with pytest.raises(SystemExit) as ended:
                _command().main(list(map(str, arguments)), prog_name="armdeploy")
            sys.stdout.flush()
            sys.stderr.flush()
            result = Result(ended.value.code or 0, _text_of(out), _text_of(err))
        assert "[internal]" not in result.text, result.text
        assert code in (None, result.code), result.text
        return result

    def start(self, *arguments, env=None, **options):
        """In a process of its own, for signals, terminals and two runs at once."""
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, **options}
        environment = {**os.environ, **self.env, **(env or {})}
        return subprocess.Popen([*COMMAND, *map(str, arguments)], cwd=self.root, env=environment, text=True, **options)

    def fork(self, *arguments, env=None):
        """As `start`, and much quicker. A test of how the program starts, prints or exits needs `start`."""
        return Forked(list(map(str, arguments)), self.root, {**os.environ, **self.env, **(env or {})})

    def plan(self, *arguments, **options):
        return self.run("plan", "prod", "--format", "json", *arguments, **options)

    def release(self, *arguments, **options):
        return self.run("release", "prod", "--yes", "--format", "json", *arguments, **options)

    def rollback(self, *arguments, **options):
        return self.run("rollback", "prod", "--yes", "--format", "json", *arguments, **options)

    def refused(self, *arguments, **options):
        """A release that must be refused before any write."""
        self.forget()
        result = self.release(*arguments, code=3, **options)
        assert self.writes() == []
        return result

    def released(self, *resources, parameters=None):
        """Publishes and releases a starting point."""
        self.publish(*resources, parameters=parameters)
        self.release()
        self.forget()

    def put(self, kind, name, published, *, start=False):
        """By hand, as in Studio's live mode."""
        self.factory.put(kind, name, published["properties"])
        if start:
            self.factory.start(name)

    def call(self, method, path, body=None, *, under=FACTORY_PATH):
        """As another client would."""
        url = f"{self.sandbox.url}{under}/{path}?api-version=2018-06-01"
        with self.without_surprises():
            response = requests.request(method, url, json=body, headers={"Authorization": "Bearer other"}, timeout=30)
        response.raise_for_status()
        return response

    @contextmanager
    def without_surprises(self):
        """Keeps the test's own requests from landing late, and reads after them from lagging."""
        settings = self.sandbox.settings
        self.sandbox.settings = replace(
            settings, surprises=replace(settings.surprises, late_requests=False, lag_seconds=0)
        )
        try:
            yield
        finally:
            self.sandbox.settings = settings

    def forget(self):
        self.sandbox.wait_until_idle()
        self.sandbox.requests.clear()
        self.factory.events.clear()

    def writes(self):
        return [
            request for request in self.sandbox.requests if request.method != "GET" and "/query" not in request.path
        ]

    def events(self):
        events = [f"{event.action} {event.key}" for event in self.factory.events]
        # A late request takes effect twice.
        return list(dict.fromkeys(events)) if self.sandbox.settings.surprises.late_requests else events

    def deployments(self):
        """The bodies submitted, each once, other than those of the record and the history."""
        sent = [each for each in self.writes() if each.method == "PUT" and each.path.endswith(RELEASING)]
        return [json.loads(body)["properties"] for body in dict.fromkeys(each.body for each in sent)]

    def written_directly(self):
        """The properties that were sent without a deployment, by label."""
        sent = [each for each in self.writes() if each.method == "PUT" and "/factories/" in each.path]
        return {"/".join(each.path.split("/")[-2:]): json.loads(each.body)["properties"] for each in sent}

    def history(self, **options):
        return self.run("history", "prod", "--format", "json", **options).json["releases"]

    def stored(self):
        """The names of the entries in the resource group's deployment history."""
        self.sandbox.wait_until_idle()
        return [each["name"] for each in self.call("GET", DEPLOYMENTS, under=GROUP_PATH).json()["value"]]

    def prune(self, *endings):
        """Deletes entries of the deployment history, as Azure does. By default it deletes all."""
        while names := [name for name in self.stored() if name.endswith(endings or "")]:
            for name in names:
                self.call("DELETE", f"{DEPLOYMENTS}/{name}", under=GROUP_PATH)
        self.forget()
