import json

from armdeploy.adf.resources import Target, global_set
from armdeploy.core.jsonvalues import canonical
from armdeploy.secrets.values import map_secrets
from armdeploy.sources.expansion import expand
from armdeploy.sources.locate import read_source
from armdeploy.sources.template import load_template

LEFT_OUT = {"lastPublishTime", "runtimeState", "encryptedCredential"}


def pruned(value):
    if isinstance(value, dict):
        return {key: pruned(child) for key, child in value.items() if child is not None and key not in LEFT_OUT}
    return [pruned(item) for item in value] if isinstance(value, list) else value


def as_in_expected_file(resource):
    body = pruned(map_secrets(resource.properties, lambda secret: secret.value))
    if resource.type == "integrationRuntimes":
        body.pop("state", None)
    return {} if resource.type == "managedVirtualNetworks" else body


def load_and_expand(publish, spec):
    template = load_template(read_source(spec, publish, fetch=False))
    given = json.loads((publish / "prod.parameters.json").read_bytes())["parameters"]
    values = {name.lower(): holder["value"] for name, holder in given.items()}
    target = Target("00000000-0000-0000-0000-000000000000", "rg", values["factoryname"])
    return template, expand(template, values, target)


def assert_as_expected(publish, expansion):
    assert expansion.problems == [], publish
    actual = {str(key).lower(): as_in_expected_file(resource) for key, resource in expansion.resources.items()}
    expected = json.loads((publish / "expected.json").read_bytes())
    assert actual.keys() == expected.keys(), publish
    assert [label for label in expected if canonical(actual[label]) != canonical(expected[label])] == [], publish


def test_every_publish_expands_as_in_microsofts_engine(shared):
    publishes = sorted(path.parent for path in shared.glob("factories/*/*/expected.json"))
    assert publishes
    for publish in publishes:
        assert_as_expected(publish, load_and_expand(publish, ".")[1])


def test_a_linked_master_gives_what_its_full_template_gives(shared):
    publishes = sorted(path.parents[1] for path in shared.glob("factories/*/*/linkedTemplates/ArmTemplate_master.json"))
    assert publishes
    for publish in publishes:
        full, whole = load_and_expand(publish, ".")
        master, linked = load_and_expand(publish, "linkedTemplates")
        assert_as_expected(publish, linked)
        assert master.parameters == full.parameters
        assert linked.uses == whole.uses
        assert all(linked.resources[key].depends_on <= whole.resources[key].depends_on for key in whole.resources)


def test_published_global_parameters_are_found(shared):
    template, _ = load_and_expand(shared / "factories/runtimes/01", ".")
    assert (
        global_set(template.outside_global_parameters.resources.values()).properties["environment"]["value"] == "prod"
    )
