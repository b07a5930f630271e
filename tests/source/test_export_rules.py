"""The rules by which Git-mode files become a template."""

import json
import random
from copy import deepcopy

import pytest

from armdeploy.adf.resources import key_of
from armdeploy.core.paths import parse_path, value_at, walk, with_value
from armdeploy.core.problems import Refused
from armdeploy.sources.expansion import expand_as_published
from tests.source.git_mode import DEFINITION, TYPE, factory_file, git_files, load
from tests.support import resources as r

VAULT = {"type": "AzureKeyVaultSecret", "store": r.reference("LinkedService", "Vault"), "secretName": "sql"}
ENCRYPTED = {"encryptedCredential": "ew0KICAi"}


def expression(text):
    return {"value": text, "type": "Expression"}


def exported(folder, *resources, definition=None, more=None):
    files = git_files(*resources) | ({} if definition is None else {DEFINITION: definition}) | (more or {})
    return load(folder, files).main.content


def parameters(content):
    found = content["parameters"].items()
    return {name: (each["type"], each.get("defaultValue")) for name, each in found if name != "factoryName"}


def entry(content, name):
    return next(each for each in content["resources"] if each["name"].endswith(f"/{name}')]"))


@pytest.mark.parametrize(
    ("connector", "settings", "secrets"),
    [
        ("AzureFunction", {"x": 1}, "functionKey"),
        ("Sftp", {"x": 1}, ""),
        ("Sftp", ENCRYPTED, "password"),
        ("Sftp", {"authenticationType": "SshPublicKey", **ENCRYPTED}, "privateKeyContent passPhrase"),
        ("Sftp", {"password": VAULT, **ENCRYPTED}, ""),
        ("HDInsightOnDemand", ENCRYPTED, "servicePrincipalKey clusterPassword clusterSshPassword"),
        ("AzureBlobFS", ENCRYPTED, "accountKey"),
        ("AzureBlobFS", {"servicePrincipalId": "i", **ENCRYPTED}, "servicePrincipalKey"),
        (
            "AzureBlobFS",
            {"servicePrincipalId": "i", "servicePrincipalCredentialType": "ServicePrincipalKey", **ENCRYPTED},
            "servicePrincipalCredential",
        ),
        ("AzureBlobStorage", {"sasUri": "https://st", **ENCRYPTED}, "sasUri"),
        ("AzureSqlDatabase", {"connectionString": "Server=s", **ENCRYPTED}, "connectionString"),
        ("Odbc", {"connectionString": "DSN=d", **ENCRYPTED}, "connectionString password"),
        ("Informix", {"connectionString": "DSN=d", **ENCRYPTED}, "connectionString credential password"),
        ("SqlServer", {"connectionString": "Server=s", "userName": "u", **ENCRYPTED}, "password"),
        ("Salesforce", ENCRYPTED, "password securityToken"),
    ],
)
@pytest.mark.parametrize("definition", [None, {}])
def test_an_encrypted_credential_becomes_secure_parameters(tmp_path, connector, settings, secrets, definition):
    content = exported(tmp_path, r.linked_service("L", connector, **settings), definition=definition)
    needed = {name for name, declared in parameters(content).items() if declared == ("secureString", None)}
    assert needed == {f"L_{key}" for key in secrets.split()}
    assert "ew0KICAi" not in json.dumps(content)


@pytest.mark.parametrize(
    ("definition", "value"),
    [(None, "[parameters('L_connectionString')]"), ({}, r.secure_string("[parameters('L_connectionString')]"))],
)
def test_a_plain_connection_string_is_its_own_default(tmp_path, definition, value):
    content = exported(tmp_path, r.linked_service("L", connectionString="Server=s"), definition=definition)
    assert parameters(content) == {"L_connectionString": ("secureString", "Server=s")}
    assert entry(content, "L")["properties"]["typeProperties"]["connectionString"] == value


def test_of_a_key_vault_reference_only_the_name_is_a_parameter(tmp_path):
    service = r.linked_service(
        "L", connectionString=VAULT | {"secretName": expression("@linkedService().s")}, url=VAULT
    )
    content = exported(tmp_path, service, r.linked_service("vault", x=1))
    assert parameters(content) == {
        "L_properties_typeProperties_connectionString_secretName": ("string", "@linkedService().s"),
        "L_properties_typeProperties_url": ("object", VAULT),
    }
    assert entry(content, "L")["dependsOn"] == ["[concat(variables('factoryId'), '/linkedServices/vault')]"]


@pytest.mark.parametrize(
    ("rule", "naming", "expected"),
    [
        ("=", [], {"My P_properties_0_typeProperties_waitTimeInSeconds": ("int", 5)}),
        ("=", ["name"], {"My P_properties_W_typeProperties_waitTimeInSeconds": ("int", 5)}),
        ("-::int", [], {"My P_properties_0_typeProperties": ("int", None)}),
        ("=:-wait", [], {"My P_wait": ("int", 5)}),
        ("-x:wait:string", [], {"My P_properties_0_typeProperties_wait": ("string", None)}),
        ("|", [], {"My P_properties_0_typeProperties_waitTimeInSeconds": ("secureString", None)}),
        ("wait", [], {}),
    ],
)
def test_the_definitions_grammar(tmp_path, rule, naming, expected):
    section = {"properties": {"activities": [{"typeProperties": {"*": rule}}, *naming]}}
    content = exported(tmp_path, r.pipeline("My P", r.wait("W", 5)), definition={f"{TYPE}/pipelines": section})
    assert parameters(content) == expected


def test_a_connectors_section_replaces_the_star_and_the_file_replaces_the_default(tmp_path):
    section = {key: {"properties": {"typeProperties": {name: "="}}} for key, name in (("*", "a"), ("Sftp", "b"))}
    services = [r.linked_service(name, name, a="", b="b", url="u") for name in ("Sftp", "Ftp")]
    content = exported(tmp_path, *services, definition={f"{TYPE}/linkedServices": section})
    assert set(parameters(content)) == {"Sftp_properties_typeProperties_b", "Ftp_properties_typeProperties_a"}


def test_a_name_that_became_a_parameter_is_one_in_the_dependency(tmp_path):
    section = {"*": {"properties": {"linkedServiceName": {"referenceName": "=:-service"}}}}
    content = exported(tmp_path, r.dataset("D", "L"), r.linked_service("L"), definition={f"{TYPE}/datasets": section})
    needed = "[concat(variables('factoryId'), '/linkedServices/', parameters('D_service'))]"
    assert entry(content, "D")["dependsOn"] == [needed]


@pytest.mark.parametrize("section", [{"name": "="}, {"dependsOn": ["="]}, {"*": "-"}, {"properties": "=::text"}])
def test_a_definition_that_would_break_the_template_is_refused_at_its_line(tmp_path, section):
    with pytest.raises(Refused) as caught:
        exported(tmp_path, r.pipeline("P"), definition={f"{TYPE}/pipelines": section})
    (problem,) = caught.value.problems
    assert (problem.code, problem.location.line) == ("bad-definition", 3)
    assert problem.location.file.endswith(DEFINITION)


def test_two_runs_of_one_pipeline_keep_their_own_arguments(tmp_path):
    runs = [{"pipelineReference": r.reference("Pipeline", "P"), "parameters": {"day": day}} for day in "aba"]
    files = git_files(r.pipeline("P", parameters={"day": {"type": "string"}}), r.trigger("T", None, pipelines=runs))
    template = load(tmp_path, files)
    assert list(parameters(template.main.content)) == [f"T_properties_P_parameters_day{end}" for end in ("", "_2")]
    assert expand_as_published(template).resources[key_of("triggers", "T")].properties["pipelines"] == runs


@pytest.mark.parametrize(
    ("activity", "path", "expected"),
    [
        (r.web("A", "u"), "typeProperties.body", {}),
        (r.activity("A", "SetVariable"), "policy", {"secureOutput": False, "secureInput": False}),
        (r.wait("A") | {"policy": {"retryIntervalInSeconds": 5}}, "policy.retryIntervalInSeconds", 30),
        (
            r.activity("A", "Script", scripts=[{"text": "a @{b}"}]),
            "typeProperties.scripts[0].text",
            expression("a @{b}"),
        ),
        (
            r.activity("A", "X", storedProcedureParameters={"a": {"value": "@b"}, "c": expression("@d")}),
            "typeProperties.storedProcedureParameters",
            {"a": {"value": expression("@b")}, "c": expression("@d")},
        ),
        (
            r.activity("A", "ExecuteDataFlow", dataflow=r.reference("DataFlow", "f")),
            "typeProperties.dataflow.datasetParameters",
            {"in": {}, "out": {}},
        ),
        (
            r.activity("A", "Lookup", dataset=r.reference("Dataset", "D") | {"parameters": {"TABLE": "@a", "old": 1}}),
            "typeProperties.dataset.parameters",
            {"table": "@a"},
        ),
    ],
)
def test_an_activity_is_written_as_studio_writes_it_at_any_depth(tmp_path, activity, path, expected):
    flow = r.resource("dataflows", "F", {"typeProperties": {"sources": [{"name": "in"}], "sinks": [{"name": "out"}]}})
    switch = r.activity("S", "Switch", cases=[{"value": "1", "activities": [activity]}])
    content = exported(tmp_path, r.pipeline("P", switch), flow, r.dataset("D", "L", parameters={"table": {}}))
    inner = parse_path(f"activities[S].typeProperties.cases[0].activities[A].{path}")
    assert value_at(entry(content, "P")["properties"], inner) == expected


def test_the_factory_template_comes_before_all_else(tmp_path):
    more = factory_file(env="dev") | {"publish_config.json": {"includeFactoryTemplate": True}}
    content = exported(tmp_path, r.network(), r.endpoint("E"), more=more)
    assert entry(content, "default/E")["dependsOn"] == [
        "[variables('factoryId')]",
        "[concat(variables('factoryId'), '/managedVirtualNetworks/default')]",
    ]
    names = {"dataFactory_location", "dataFactory_properties_globalParameters_env_value", "E_properties_groupId"}
    assert names < set(parameters(content))


def test_any_text_comes_through_the_template_unchanged(tmp_path):
    rng = random.Random(1)
    texts = ["".join(rng.choices(["[", "]", "'", "a", " ", "concat('x')"], k=rng.randrange(5))) for _ in range(300)]
    settings = {"url": texts, "other": texts, "keys": dict.fromkeys(texts, 1), "host": "[dbo].[t]"}
    template = load(tmp_path, git_files(r.linked_service("Bob's", **settings)))
    assert (
        expand_as_published(template).resources[key_of("linkedServices", "Bob's")].properties["typeProperties"]
        == settings
    )


def test_a_value_of_any_shape_is_exported_or_refused(tmp_path):
    flow = r.activity("F", "ExecuteDataFlow", dataflow=r.reference("DataFlow", "F"))
    files = git_files(
        r.pipeline("P", r.lookup("D"), r.web("W", "u"), flow),
        r.dataset("D", "L", typeProperties={"location": {"fileName": "@a"}}, parameters={"a": {}}),
        r.linked_service("L", connectionString=VAULT, authenticationType="Basic", **ENCRYPTED),
        r.trigger("T", "P"),
    )
    files |= factory_file(a="1") | {"publish_config.json": '{"includeFactoryTemplate": true}'}
    contents, rng = {name: json.loads(text) for name, text in files.items()}, random.Random(2)
    places = [(name, path) for name, content in contents.items() for path, _ in walk(content) if path]
    outcomes = set()
    for name, path in places:
        for odd in rng.sample([None, 1.5, "x", [], [1], {}, {"a": []}, True], 3):
            try:
                template = load(tmp_path, contents | {name: with_value(deepcopy(contents[name]), path, odd)})
                expand_as_published(template)
                outcomes.add("exported")
            except Refused:
                outcomes.add("refused")
    assert outcomes == {"exported", "refused"}


def test_an_expression_without_its_text_may_be_a_parameter_without_a_default(project, tmp_path):
    definition = {f"{TYPE}/pipelines": {"properties": {"activities": [{"typeProperties": {"*": "-"}}]}}}
    pipeline = r.pipeline("P", r.wait(seconds={"type": "Expression"}))
    assert list(parameters(exported(tmp_path / "files", pipeline, definition=definition)).values()) == [
        ("object", None)
    ]
    project.run("export", "--source", tmp_path / "files", "--out", "out")


@pytest.mark.parametrize("bracket", ["[", "\\u005b", "\\u005B"])
def test_text_that_looks_like_an_expression_is_escaped_however_the_file_spells_it(tmp_path, bracket):
    text = '{"name": "p", "properties": {"description": "?dbo].[orders]"}}'.replace("?", bracket)
    assert (
        entry(exported(tmp_path, more={"pipeline/p.json": text}), "p")["properties"]["description"] == "[[dbo].[orders]"
    )
