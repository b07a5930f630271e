"""One example of each fault, as activities to add to a pipeline that declares DECLARED."""

from tests.support import resources as r

DECLARED = {
    "parameters": {"plantedDay": {"type": "string"}},
    "variables": {"plantedText": {"type": "String"}, "plantedList": {"type": "Array"}},
}


def after(activity, *names, on="Succeeded"):
    return {**activity, "dependsOn": [{"activity": name, "dependencyConditions": on.split()} for name in names]}


def reads(text, name="Planted"):
    return r.web(name, {"value": text, "type": "Expression"})


def loop(name, *activities, items="@range(0, 2)", **settings):
    return r.activity(name, "ForEach", items=items, activities=list(activities), **settings)


def branch(name, *activities):
    return r.activity(name, "IfCondition", expression="@true", ifTrueActivities=list(activities))


def switch(name, *values, activities=()):
    return r.activity(name, "Switch", on="a", cases=[{"value": v} for v in values], defaultActivities=list(activities))


def sets(variable, value, kind="SetVariable"):
    return r.activity("Planted", kind, variableName=variable, value=value)


def query(name, kind="Lookup", **settings):
    return r.activity(name, kind, source={}, dataset=r.reference("Dataset", "planted_plain"), **settings)


def uses(dataset, **arguments):
    return r.activity("Planted", "Delete", dataset={**r.reference("Dataset", dataset), "parameters": arguments})


def flow(name, script, sources=("src",), sinks=("dst",), dataset="planted_plain"):
    ends = {
        part: [{"name": each, "dataset": r.reference("Dataset", dataset)} for each in names]
        for part, names in (("sources", sources), ("sinks", sinks))
    }
    return r.resource("dataflows", name, {"type": "MappingDataFlow", "typeProperties": {**ends, "script": script}})


def needing(name, **declaration):
    settings = {"fileName": "@dataset().file"}
    return r.dataset(name, "planted", parameters={"file": {"type": "string", **declaration}}, typeProperties=settings)


SCRIPT = "source() ~> src\nsrc sink() ~> dst"
SUPPORT = [r.linked_service("planted"), r.dataset("planted_plain", "planted"), needing("planted_file")]

IN_ACTIVITIES = {
    "expression-syntax": [reads("@concat('a'")],
    "unknown-function": [reads("x@{concatenate('a')}")],
    "argument-count": [reads("@if(true, 1)")],
    "undefined-parameter": [reads("@pipeline().parameters.plantedDya")],
    "undefined-variable": [sets("plantedTxt", "a")],
    "unknown-system-variable": [reads("@pipeline().RunNumber")],
    "unknown-activity": [reads("@activity('Plantd').output")],
    "not-upstream": [r.wait("Earlier"), reads("@activity('Earlier').output")],
    "item-outside-loop": [reads("@item().name")],
    "lookup-shape": [query("Earlier"), after(reads("@activity('Earlier').output.value[0]"), "Earlier")],
    "self-reference": [sets("plantedText", "@concat(variables('PLANTEDTEXT'), 'a')")],
    "append-to-scalar": [sets("plantedText", "a", "AppendVariable")],
    "dangling-dependency": [branch("Around", r.wait("Inner")), after(r.wait("Planted"), "Inner")],
    "dependency-cycle": [after(r.wait("Planted"), "Second"), after(r.wait("Second"), "Planted")],
    "duplicate-activity": [r.wait("planted"), branch("Around", r.wait("Planted"))],
    "illegal-nesting": [branch("Around", loop("Planted", r.wait("Inner")))],
    "too-many-activities": [loop("Around", *(r.wait(f"Planted {n}") for n in range(120)))],
    "empty-container": [loop("Planted")],
    "missing-setting": [r.activity("Planted", "Copy", sink=None)],
    "switch-cases": [switch("Planted", "a", "A")],
    "out-of-range": [loop("Planted", r.wait("Inner"), batchCount=51)],
    "missing-reference": [uses("planted_plian")],
    "missing-argument": [uses("planted_file")],
}
IN_RESOURCES = {
    "undefined-global": [
        r.pipeline("planted_global", reads("@pipeline().globalParameters.plantedEvn")),
        r.global_parameters(plantedEnv="a"),
    ],
    "pipeline-cycle": [r.pipeline("planted", r.call("planted"))],
    "data-flow-script": [flow("planted", "source() ~> src")],
    "trigger-without-pipeline": [r.trigger("planted", None)],
    "illegal-name": [r.pipeline("plan.ted")],
}


def pipeline(*activities, name="p"):
    return r.pipeline(name, *activities, **DECLARED)


def resources_with(code):
    return IN_RESOURCES.get(code) or [pipeline(*IN_ACTIVITIES[code])]
