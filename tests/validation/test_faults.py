"""Each rule: what it finds, and what only looks like a fault."""

import json
import random

import pytest

from armdeploy.adf.activities import activities_in
from armdeploy.checks import invalid_settings
from armdeploy.checks.validation.rules import ADVISING, REFUSING
from tests.support import resources as r
from tests.validation import faults as f

CODES = [*f.IN_ACTIVITIES, *f.IN_RESOURCES]


def validate(project, *resources, code=None):
    project.publish(*f.SUPPORT, *resources)
    return project.run("validate", "--format", "json", code=code)


def advice(result):
    return [each["code"] for each in result.json["advice"] if each["code"] != "unused"]


def test_every_rule_has_an_example():
    assert set(REFUSING) - set(CODES) == set(invalid_settings.REFUSED_BY_CHECK)
    assert set(ADVISING) == {code for code, _ in ADVISED}


@pytest.mark.parametrize("code", CODES)
def test_a_fault_is_refused_and_can_be_allowed(project, code):
    (problem,) = validate(project, *f.resources_with(code), code=3).json["problems"]
    assert problem["code"] == code
    if code in f.IN_ACTIVITIES and code != "too-many-activities":
        assert problem["message"].startswith("In pipelines/p, activity 'Planted'")
    project.run("validate", "--allow", f"{code}:pipelines/other", code=3)
    assert project.run("validate", "--format", "json", "--allow", f"{code}:p*").json["allowed"] == [problem]


@pytest.mark.parametrize(
    ("code", "meant"),
    [
        ("unknown-function", "concat"),
        ("undefined-parameter", "plantedDay"),
        ("undefined-variable", "plantedText"),
        ("unknown-activity", "Planted"),
        ("missing-reference", "planted_plain"),
    ],
)
def test_the_likely_name_is_suggested(project, code, meant):
    assert f"Did you mean '{meant}'?" in validate(project, *f.resources_with(code)).json["problems"][0]["hint"]


def run_flow(name, **arguments):
    reference = {**r.reference("DataFlow", name), "datasetParameters": arguments}
    return r.activity("Run", "ExecuteDataFlow", dataflow=reference)


def timed(**policy):
    return {**r.wait(), "policy": policy}


OFF = {"state": "Inactive", "onInactiveMarkAs": "Succeeded"}
OUTPUT = f.reads("@activity('A').output.value")
TRIGGER = r.trigger("t", "p")
TRIGGER["properties"]["pipelines"][0]["parameters"] = {"plantedDay": "@trigger().scheduledTime)"}
MORE_FAULTS = [
    ("expression-syntax", [f.pipeline(), TRIGGER]),
    ("expression-syntax", [f.pipeline(r.web("A", "u", body={"to": ["@item.x"]}))]),
    ("undefined-parameter", [r.linked_service("s", connectionString=r.secure_string("Server=@{linkedService().a}"))]),
    ("undefined-parameter", [r.dataset("d", "planted", typeProperties={"path": "@dataset()['a']"})]),
    ("undefined-variable", [f.pipeline(f.reads("@variables('gone')"))]),
    ("item-outside-loop", [f.pipeline(f.loop("A", r.wait(), items="@item().rows"))]),
    ("not-upstream", [f.pipeline(f.loop("Each", r.wait("A"), items="@activity('A').output"))]),
    (
        "lookup-shape",
        [f.pipeline(f.query("A", firstRowOnly=False), f.after(f.reads("@activity('a').output.firstRow"), "A"))],
    ),
    ("illegal-nesting", [f.pipeline(f.switch("S", "a", activities=[f.branch("If") | OFF]))]),
    ("switch-cases", [f.pipeline(f.switch("S", *map(str, range(26))))]),
    ("switch-cases", [f.pipeline(f.switch("S", ""))]),
    ("out-of-range", [f.pipeline(timed(timeout="12 hours"))]),
    ("out-of-range", [f.pipeline(timed(retry=-1, retryIntervalInSeconds=29))]),
    ("missing-argument", [f.flow("x", f.SCRIPT, dataset="planted_file"), f.pipeline(run_flow("x", src={"file": "a"}))]),
    ("missing-reference", [f.flow("x", f.SCRIPT, dataset="gone")]),
    ("missing-setting", [f.pipeline(r.lookup("planted_plain") | {"typeProperties": {"dataset": {}}})]),
    ("data-flow-script", [f.flow("x", None)]),
    ("lookup-shape", [f.pipeline(f.query("A"), f.after(f.reads("@activity('A').output.value[0]?.x"), "A"))]),
    (
        "lookup-shape",
        [
            f.pipeline(
                f.query("A"),
                f.after(OUTPUT, "A"),
                f.after(f.reads("@contains(string(activity('A').output), 'err')", "B"), "A"),
            )
        ],
    ),
]


@pytest.mark.parametrize(("code", "resources"), MORE_FAULTS)
def test_other_forms_of_a_fault(project, code, resources):
    assert validate(project, *resources, code=3).codes == [code]


@pytest.mark.parametrize(("passed", "codes"), [({}, ["missing-argument"]), ({"linkedService": {"u": "a"}}, [])])
def test_a_data_flows_inline_linked_service_needs_its_arguments(project, passed, codes):
    service, flow, run = r.linked_service("s", url="@linkedService().u"), f.flow("x", f.SCRIPT), run_flow("x")
    service["properties"]["parameters"] = {"u": {"type": "string"}}
    flow["properties"]["typeProperties"]["sources"] = [
        {"name": "src", "linkedService": r.reference("LinkedService", "s")}
    ]
    run["typeProperties"]["dataflow"]["linkedServiceParameters"] = {"src": passed}
    assert validate(project, service, flow, f.pipeline(run)).codes == codes


UNTIL = r.activity("Poll", "Until", expression="@activity('A').output.done", activities=[r.wait("A")])
SOUND = {
    "letter case": [f.reads("@CONCAT(Pipeline().Parameters.PLANTEDDAY, variables('plantedtext'), pipeline().runid)")],
    "optional and computed": [f.reads("@{pipeline()?.x}@{pipeline().parameters?.x}@{pipeline().parameters[guid()]}")],
    "not evaluated": [{**r.wait(), "description": "@broken("}, r.web("A", "@@id", body={"name": "@odata.etag"})],
    "typed password": [r.web("A", "u", authentication={"password": r.secure_string("@b3c!")})],
    "deactivated": [f.loop("Each", f.reads("@broken("), f.uses("gone") | {"name": "B"}) | OFF, f.loop("Empty") | OFF],
    "through a chain": [r.wait("A"), f.after(r.wait("B"), "A ", on="Failed"), f.after(f.loop("Each", OUTPUT), "B")],
    "into a container": [UNTIL, f.after(OUTPUT, "Poll")],
    "item": [
        f.loop("Each", f.branch("If", f.reads("@item()"))),
        r.activity("F", "Filter", items=[], condition="@item()"),
    ],
    "all rows": [f.query("A", firstRowOnly=False), f.after(OUTPUT, "A")],
    "rows decided at run time": [
        f.query("A", firstRowOnly={"value": "@true", "type": "Expression"}),
        f.after(OUTPUT, "A"),
    ],
    "tested first": [
        f.query("A"),
        f.after(f.reads("@if(contains(activity('A').output, 'value'), activity('A').output.value, 1)"), "A"),
    ],
    "return value": [r.activity("A", "SetVariable", variableName="pipelineReturnValue", setSystemVariable=True)],
    "computed settings": [
        timed(timeout="@pipeline().parameters.plantedDay", retry={"value": "@1", "type": "Expression"})
    ],
    "unknown type": [r.activity("A", "NewThing"), f.branch("Empty")],
    "one handler": [r.wait("A"), f.after(r.wait("B"), "A"), f.after(r.wait("C"), "B", on="Failed Skipped")],
    "path not taken": [r.wait("A") | OFF, f.after(OUTPUT, "A", on="Failed")],
    "good dates": [f.reads("@{utcNow('yyyyMMddHHmmss')}@{utcNow('hh:mm tt')}@{utcNow('''DD''dd')}")],
    "arguments": [f.uses("planted_file", FILE="a"), f.uses("defaulted") | {"name": "B"}, r.call("optional")],
    "data flow": [run_flow("x", src={"file": "a"}, dst={"file": "b"})],
}


@pytest.mark.parametrize("activities", SOUND.values(), ids=SOUND)
def test_what_only_looks_like_a_fault(project, activities):
    optional = f.pipeline(f.reads("@pipeline().parameters.plantedDay"), name="optional")
    others = optional, f.needing("defaulted", defaultValue=""), f.flow("x", f.SCRIPT, dataset="planted_file")
    assert advice(validate(project, f.pipeline(*activities), *others, code=0)) == []


HANDLER = f.after(r.wait("C"), "A", "B", on="Failed")
ADVISED = [
    ("unevaluated", f.pipeline(f.reads(" @pipeline().RunId"))),
    ("date-format", f.pipeline(f.reads("@utcNow('YYYY-MM-dd')"))),
    ("date-format", f.pipeline(f.reads("@addDays(utcNow(), 1, 'yyyy-mm-dd')"))),
    ("twelve-hour-clock", f.pipeline(f.reads("@utcNow('hh')"), f.reads("@utcNow('hh:mm')", "B"))),
    ("never-runs", f.pipeline(r.wait("A"), f.after(r.wait("B"), "A"), HANDLER, f.after(r.wait("D"), "C"))),
    (
        "metadata-field",
        f.pipeline(
            f.query("A", "GetMetadata", fieldList=["size"]), f.after(f.reads("@activity('A').output.exists"), "A")
        ),
    ),
    ("inactive-output", f.pipeline(r.wait("A") | OFF, f.after(OUTPUT, "A"))),
    ("wrong-type", f.pipeline(f.loop("Each", r.wait(), items="@{variables('plantedList')}"))),
    ("wrong-type", f.pipeline(f.sets("plantedText", "@split('a', ',')"))),
    ("unknown-argument", f.pipeline(f.uses("planted_plain", old="a"))),
    ("unsupported-nesting", f.pipeline(f.branch("If", f.switch("S", "a")))),
    ("empty-pipeline", r.resource("pipelines", "p", {"activities": []})),
    ("data-flow-ends", f.flow("x", f.SCRIPT, sinks=())),
]


@pytest.mark.parametrize(("code", "resource"), ADVISED)
def test_advice_refuses_nothing(project, code, resource):
    assert advice(validate(project, resource, code=0)) == [code]


@pytest.mark.parametrize(
    "settings",
    [
        {"password": "@hunter2(x"},
        {"password": "@hunter2()"},
        {"anything": r.secure_string("@variables('hunter2')")},
        {"body": "@concat('password=hunter2', oops())"},
        {"body": r.parameter("secure")},
    ],
)
def test_a_finding_quotes_no_secret(project, settings):
    parameters = {"secure": {**r.SECURE, "defaultValue": "@activity('hunter2')"}}
    project.publish(f.pipeline(r.web("A", "u", **settings)), parameters=parameters)
    assert "hunter2" not in project.run("validate", code=3).text


def test_odd_bodies_do_not_hide_a_fault(project):
    chance = random.Random(3)
    keys = """activities typeProperties type name cases policy timeout value dependsOn activity dependencyConditions
        referenceName parameters variableName items dataset dataFlow datasetParameters sources script state"""
    words = """ForEach Switch SetVariable Lookup ExecuteDataFlow MappingDataFlow DataFlowReference odd0
        @activity('odd0').output.value"""

    def odd(depth):
        if depth == 0 or chance.random() < 0.25:
            return chance.choice([None, 1, True, "", *words.split()])
        children = {key: odd(depth - 1) for key in chance.sample(keys.split(), 7)}
        return children if chance.random() < 0.7 else list(children.values())

    def body():
        return {key: odd(2) for key in keys.split()}

    resources = [f.pipeline(f.reads("@oops()"), body(), body(), name=f"odd{n}") for n in range(40)]
    resources += [
        r.resource(kind, f"odd{n}", body()) for n in range(10) for kind in ("dataflows", "datasets", "triggers")
    ]
    problems = validate(project, *resources, code=3).json["problems"]
    assert sum(each["code"] == "unknown-function" for each in problems) == 40


def published(shared):
    return [
        *shared.glob("factories/*/*/ARMTemplateForFactory.json"),
        *shared.glob("pairs/*/source"),
    ]


def test_real_factories_are_refused_only_for_a_real_fault(project, shared):
    results = {
        path.parent.relative_to(shared).as_posix(): project.run(
            "validate", "--format", "json", "--source", path, code=None
        ).codes
        for path in published(shared)
    }
    # Its ForEach reads all rows of a Lookup that gives only the first.
    assert {name: codes for name, codes in results.items() if codes} == {"factories/dual-write/02": ["lookup-shape"]}


def test_each_fault_is_found_in_each_real_factory(project, shared):
    for seed, folder in enumerate(sorted(path for path in shared.glob("factories/*") if path.is_dir())):
        chance = random.Random(seed)
        template = json.loads(max(folder.glob("*/ARMTemplateForFactory.json")).read_bytes())
        hosts = [each["properties"] for each in template["resources"] if each["type"].endswith("/pipelines")]
        # One run for all faults: each goes into its own copy of a real pipeline.
        for code, activities in f.IN_ACTIVITIES.items():
            host = json.loads(json.dumps(chance.choice(hosts) if hosts else {"activities": []}))
            lists = [host["activities"]]
            if code not in (
                "item-outside-loop",
                "illegal-nesting",
                "too-many-activities",
                "empty-container",
                "out-of-range",
                "duplicate-activity",
                "dangling-dependency",
            ):
                lists += [
                    each.setting("activities")
                    for each in activities_in(host)
                    if each.type == "foreach" and each.is_active
                ]
            chosen = chance.choice(lists)
            position = chance.randint(0, len(chosen))
            chosen[position:position] = activities
            host |= {part: {**host.get(part, {}), **more} for part, more in f.DECLARED.items()}
            template["resources"].append(r.resource("pipelines", f"with {code}", host))
        more = [each for group in f.IN_RESOURCES.values() for each in group]
        # Its own global parameters stay as they are: in the template, or not known.
        has_globals = any(
            each["type"].lower().endswith(("/globalparameters", "/factories")) for each in template["resources"]
        )
        template["resources"] += [
            *f.SUPPORT,
            *(each for each in more if not each["type"].endswith("/globalparameters")),
        ]
        source = project.write("planted.json", template)
        problems = project.run("validate", "--format", "json", "--source", source, code=3).json["problems"]
        expected = [code for code in CODES if has_globals or code != "undefined-global"]
        assert sorted(each["code"] for each in problems) == sorted(expected), folder.name
        assert all(
            f"pipelines/with {each['code']}" in each["message"] for each in problems if each["code"] in f.IN_ACTIVITIES
        )
