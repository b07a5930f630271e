import pytest

from armdeploy.adf.resources import key_of
from armdeploy.core.problems import Refused
from tests.template.builders import document, expanded, load, resource, text

LOAD = key_of("pipelines", "Load")
URI = "[concat(parameters('containerUri'), '/ArmTemplate_0.json', parameters('containerSasToken'))]"
CHUNK = document(resource("pipelines", "Load", {"url": "[parameters('inner')]"}), inner=text())
BESIDE = {"ArmTemplate_0.json": CHUNK, "ArmTemplate_1.json": b"a stale chunk"}
INNER = {"inner": {"value": "[concat('https://', parameters('host'))]"}}


def master(uri=URI, passed=INNER, **keys):
    parameters = {"factoryName": {"value": "[parameters('factoryName')]"}} | passed
    properties = {"templateLink": {"uri": uri}, "parameters": parameters}
    link = {"name": "ArmTemplate_0", "type": "Microsoft.Resources/deployments", "properties": properties} | keys
    return document(link, host=text("dev"), containerUri=text(), containerSasToken=text())


def test_a_master_passes_its_parameters_to_the_files_that_it_links():
    assert list(load(master(), BESIDE).parameters) == ["factoryname", "host"]
    expansion = expanded(master(), BESIDE, host="[prod]")
    assert expansion.resources[LOAD].properties == {"url": "https://[prod]"}
    assert expansion.resources[LOAD].location.file == "dev/ArmTemplate_0.json"
    assert (expansion.uses, expansion.problems) == ({LOAD: {("url",): {"host"}}}, [])


def test_the_digest_covers_the_linked_files():
    assert load(master(), BESIDE).digest != load(master(), {"ArmTemplate_0.json": document()}).digest


def test_a_link_has_a_condition_too():
    assert expanded(master(condition=False), BESIDE).resources == {}


def test_global_parameters_are_one_folder_up():
    beside = BESIDE | {"../globalParameters/adf-dev_GlobalParameters.json": {"a": {"type": "int", "value": 1}}}
    assert load(master(), beside).outside_global_parameters.resources.keys() == {("globalParameters", "a")}


@pytest.mark.parametrize(
    ("uri", "beside", "message"),
    [
        (URI, {}, "links ArmTemplate_0.json, which is not beside it"),
        (URI, {"ArmTemplate_0.json": b"{"}, "Not valid JSON"),
        ("https://example.com/ArmTemplate_0.json", BESIDE, "does not start from containerUri"),
        ("[deployment().properties.templateLink.uri]", BESIDE, "'deployment' needs an answer from Azure"),
    ],
)
def test_a_link_that_cannot_be_followed_is_refused(uri, beside, message):
    with pytest.raises(Refused, match=message):
        load(master(uri), beside)


@pytest.mark.parametrize(
    ("content", "beside", "message"),
    [
        (master(passed={}), BESIDE, "passes no value for the parameter 'inner'"),
        (master(passed={"inner": {"reference": {}}}), BESIDE, "passes 'inner' without a 'value'"),
        (master(copy={"count": 2}), BESIDE, "copy loop"),
        (master(), {"ArmTemplate_0.json": master()}, "Microsoft.Resources/deployments"),
    ],
)
def test_problems(content, beside, message):
    (problem,) = expanded(content, beside).problems
    assert message in problem.message
