"""What `replace` spares, and the values that it leaves half dev's."""

import pytest

from armdeploy.config.replacing import Replacer
from tests.groups.helpers import common, declared, only_problem, publish_parameters, values
from tests.support import resources as r

REPLACE = "replace: {dev: prod}\n"
SECRET = "AbCdEf0123456789AbCdEf0123456789"
WITH_SECRET = [f"Server=sql-dev.x.com;User ID=u;Password={SECRET}", f"https://fn-dev.x.com/api/x?code={SECRET}"]
WITH_ADDRESS = [
    "https://stsalesdev.blob.core.windows.net/dev",
    "Server=sqldev01;Database=sales_dev",
    "abfss://dev@stdevsales.dfs.core.windows.net/",
    "https://sandbox.x.com/dev",
    "https://api.contoso.dev/dev",
    "/subscriptions/1/resourceGroups/rg-dev/providers/Microsoft.Storage/storageAccounts/stsalesdev",
    "Server=sql-dev;User ID=svc-dev@corp.com",
]


@pytest.mark.parametrize("text", [*WITH_SECRET, *WITH_ADDRESS])
def test_a_partly_replaced_parameter_is_refused_until_it_is_decided(project, text):
    publish_parameters(project, target=text)
    project.group(REPLACE)
    problem = only_problem(project)
    assert problem["code"] == "dev-value"
    assert "'target' under `parameters`" in problem["hint"]
    assert SECRET not in str(problem)
    project.group(REPLACE + "allow: ['dev-value:target']")
    project.run("check")


@pytest.mark.parametrize(
    "resource",
    [
        r.pipeline("p", r.web("Call", WITH_SECRET[1])),
        r.global_parameters(lake=WITH_ADDRESS[0]),
        r.global_parameters(call={"url": "https://dev.x.com", "password": SECRET}),
    ],
)
def test_other_replaced_values_are_judged_too(project, resource):
    project.publish(resource)
    project.group(REPLACE)
    assert only_problem(project)["code"] == "dev-value"


def test_a_global_parameter_outside_the_template_is_judged_too(project):
    project.publish(r.pipeline("p", r.web("Call", "@pipeline().globalParameters.lake")))
    outside = {"lake": {"type": "string", "value": WITH_ADDRESS[0]}}
    project.write("publish/adf-dev/globalParameters/adf-dev_GlobalParameters.json", outside)
    common(project, REPLACE)
    assert "dev-value" in project.run("release", "prod", "--yes", code=3).text
    common(project, "replace: {dev: prod, stsalesdev: stsalesprod}")
    project.release()


def test_a_patch_inside_a_replaced_object_decides_that_part(project):
    publish_parameters(project, both=declared("object", {"a": "dev", "b": WITH_ADDRESS[0]}))
    project.group(REPLACE + """patches: {resource: linkedServices/Api, path: 'typeProperties."both.".b', value: x}""")
    assert values(project) == {"both": {"a": "prod", "b": "x"}}


@pytest.mark.parametrize("new", ["prod", "dev2"])
def test_values_with_no_sign_of_dev_count_as_set(project, new):
    texts = [
        "Server=sql01.database.windows.net;Database=sales_WORD",
        "https://ws-WORD.dev.azuresynapse.net",
        "https://dev.azure.com/org/WORD",
        "https://hub-WORD.azure-devices.net",
        "https://devops.corp.com/WORD",
        "https://api-WORD.contoso.dev",
        "/subscriptions/1/resourceGroups/rg-WORD/providers/Microsoft.DevTestLab/labs/one",
        "dev.patel@corp.com;ops@WORD.corp.com",
    ]
    publish_parameters(project, {f"p{n}": text.replace("WORD", "dev") for n, text in enumerate(texts)})
    project.group(f"replace: {{dev: {new}}}")
    project.run("check")
    assert list(values(project).values()) == [text.replace("WORD", new) for text in texts]


@pytest.mark.parametrize(
    ("entry", "text", "expected"),
    [
        ("dev", "api.contoso.dev", None),
        ("dev", "https://contoso.DEV:443/v1", None),
        ("dev", "ops@contoso.dev", None),
        ("dev", "dev.patel@corp.com, dev-alerts@corp.com", None),
        ("dev", "config.dev.json", "config.new.json"),
        ("dev", "dev@corp.com", "new@corp.com"),
        ("dev", "abfss://raw-dev@lake.dfs.core.windows.net", "abfss://raw-new@lake.dfs.core.windows.net"),
        ("contoso.dev", "https://api.contoso.dev", "https://api.new"),
        ("dev-alerts", "dev-alerts@corp.com", "new@corp.com"),
        ("dev.patel@corp.com", "dev.patel@corp.com", "new"),
    ],
)
def test_a_top_level_domain_and_part_of_a_mailbox_name_stay(entry, text, expected):
    assert Replacer({entry: "new"}).in_text(text).value == (expected or text)
