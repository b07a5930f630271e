"""An evaluated body shares its unchanged parts with the template, so that nothing may change one in place."""

import json

from armdeploy.actions.context import Context
from armdeploy.checks.registry import CheckedPlan
from armdeploy.config.group import Flags
from armdeploy.plan.planner import make_plan
from armdeploy.release.run import Release
from tests.support import resources as r

GROUP = """
inherit: "*"
replace: {api-dev: api-prod}
rename: {pipelines/Child: Renamed}
global_parameters: {size: 2}
patches:
  - {resource: pipelines/Parent, path: "activities[Wait].typeProperties.waitTimeInSeconds", value: 9}
  - {resource: triggers/Nightly, path: typeProperties.recurrence.startTime, value: $(NOW), once: true}
"""


def test_overrides_a_plan_and_a_release_leave_the_template_as_it_was(project):
    project.released(r.pipeline("Parent", r.wait()))
    project.group(GROUP)
    project.publish(
        r.pipeline("Parent", r.wait(), r.call("Child"), r.web("Get", "https://api-dev.contoso.com")),
        r.pipeline("Child"),
        r.linked_service("Api", password=r.secure_string("tulips-4711")),
        r.trigger("Nightly", "Parent"),
        r.global_parameters(size=1),
    )
    with Context("release", project.root / "variable_groups", Flags(), project.env) as context:
        group = context.group("prod")
        template = context.environment(group, fetch=False).template
        clients = context.connect(group)
        live, snapshot = clients.read(context.progress)
        checked = CheckedPlan(make_plan(context.build(template, group), live, snapshot.record))
        context.report.add_plan(checked, ["prod"])
        Release(checked, clients, context.operator(group), context.progress, context.redactor).run()
    assert project.factory.running() == {"nightly"}
    assert template.main.content == json.loads(template.main.text)
