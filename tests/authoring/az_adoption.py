"""Run inside a network namespace: az deploys a template, and armdeploy adopts the factory. Prints what it saw."""

import json
import sys
from pathlib import Path

from armdeploy.sandbox import Sandbox
from armdeploy.sandbox.tls import self_signed
from benchmarks.az import Az
from tests.sandbox.az_session import hold_the_first_poll
from tests.support.adopting import adopt, changes, group_text, without_groups
from tests.support.project import GROUP, SUBSCRIPTION, Project


def main(folder):
    """`folder` holds publish/ARMTemplateForFactory.json and values.json."""
    tls = self_signed(folder)
    with Sandbox(tls=tls) as sandbox:
        project = without_groups(Project(folder, sandbox))
        project.env["REQUESTS_CA_BUNDLE"] = str(tls[0])
        sandbox.before = hold_the_first_poll
        files = "--template-file", str(folder / "publish/ARMTemplateForFactory.json")
        values = "--parameters", f"@{folder / 'values.json'}"
        az = Az(folder / "az", sandbox.url, tls[0], SUBSCRIPTION)
        ran = az.run("deployment", "group", "create", "--resource-group", GROUP, *files, *values)
        assert ran.returncode == 0, ran.stderr
        print(json.dumps({"out": adopt(project).text, "group": group_text(project), "changes": changes(project)}))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
