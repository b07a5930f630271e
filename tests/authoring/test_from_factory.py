import json
import random
import re

import pytest

from tests.groups.helpers import declared
from tests.groups.test_schema import accepts
from tests.support import resources as r
from tests.support.adopting import (
    TARGET,
    adopt,
    changes,
    deploy,
    group_text,
    publish_and_deploy,
    secret_variables,
    take_offers,
    without_groups,
)
from tests.support.fixtures import echoing
from tests.support.project import FACTORY_PATH, GROUP, SUBSCRIPTION

pytestmark = echoing

SQL = "Server=sql-prod.example.com;Database=sales;User ID=etl"
PASSWORD, DEV_PASSWORD = "Prod-pw-4711x", "Dev-pw-0815y"
ODD_TEXTS = (
    *('it\'s "quoted"', "two\nlines\r\n", "$(name) and $$(x)", "[dbo].[Orders]", "[[x", "#{token}#", "${x}", "__x__"),
    *(
        "007",
        "7",
        "true",
        "null",
        "",
        " padded ",
        "a: b # c",
        '{"a": 1}',
        "c:\\temp\\",
        "Zürich \u2028\xa0",
        "*",
        "- x",
    ),
    *("/**********/", "@concat('a', 'b')", "~", "100$"),
)


@pytest.fixture(autouse=True)
def no_groups(project):
    without_groups(project)


def sql(text, **more):
    return r.linked_service("Sql", "AzureSqlDatabase", connectionString=text, **more)


def setting(project, label):
    return project.factory.contents()[label.lower()]["typeProperties"]


def active_lines(project):
    return "\n".join(line for line in group_text(project).splitlines() if not line.lstrip().startswith("#"))


def test_a_reader_gets_each_parameter_from_the_factory(project):
    url = "[concat('https://', parameters('host'), ':', parameters('port'), '/', parameters('host'))]"
    resources = r.linked_service("Api", url=url, tier=r.parameter("tier"), tags=r.parameter("tags"))
    parameters = {"host": "a.example.com", "port": declared("int", 80), "tier": "S1", "tags": declared("object", {})}
    publish_and_deploy(project, resources, parameters=parameters, host="b.example.org", port=443, tags={"n": "7"})
    project.sandbox.set_role("reader", "reader")
    result = adopt(project, env={"ARMDEPLOY_TOKEN": "reader"})
    assert project.writes() == []
    assert "has no changes" in result.out
    assert "Left to decide\n  Nothing." in result.out
    assert re.search(r"host: b.example.org\n  port: 443\n.*inherit:\n  - tier", active_lines(project), re.DOTALL)
    assert accepts(group_text(project))
    assert changes(project) == []


def test_parameters_that_name_or_leave_out_a_resource_are_found(project):
    runtime = {**r.runtime("x"), "name": "[concat(parameters('factoryName'), '/', parameters('ir'))]"}
    optional = {**r.pipeline("Audit"), "condition": r.parameter("audit")}
    parameters = {"ir": "ir-one", "audit": declared("bool", False)}
    publish_and_deploy(project, runtime, optional, parameters=parameters, ir="ir-two", audit=True)
    adopt(project)
    assert "ir: ir-two" in group_text(project)
    assert changes(project) == []


def test_a_value_that_cannot_be_read_back_to_its_parameter_is_patched(project):
    service = r.linked_service("Api", region="[toUpper(parameters('region'))]", kind="[toUpper(parameters('kind'))]")
    publish_and_deploy(project, service, parameters={"region": "west", "kind": "a"}, region="north")
    adopt(project)
    assert '"NORTH"' in active_lines(project)
    assert "- kind" in active_lines(project)
    assert changes(project) == []


def test_what_the_factory_does_not_show_refuses_the_first_release(project):
    publish_and_deploy(project, r.pipeline("Old"))
    new = r.linked_service("New", url=r.parameter("url"))
    project.publish(r.pipeline("Old"), new, r.global_parameters(lake="stdev"), parameters={"url": "https://dev.x.com"})
    assert "Set or inherit url, globalParameters/lake" in adopt(project).out
    assert [each["code"] for each in project.refused().json["problems"]] == ["unset-parameter"] * 2


@pytest.mark.parametrize(
    ("published", "value", "kept"),
    [
        (r.parameter("secure"), f"{SQL};Password={PASSWORD}", f"{SQL};Password=$("),
        (r.parameter("plain"), f"{SQL};Password={PASSWORD}", f"{SQL};Password=$("),
        (r.parameter("secure"), f"AccountName=st;AccountKey={PASSWORD}", "AccountName=st;AccountKey=$("),
        (f"[concat('{SQL};Pwd=', parameters('secure'))]", PASSWORD, "secure: $("),
        (r.secure_string(r.parameter("secure")), PASSWORD, "secure: $("),
    ],
)
def test_a_hidden_password_becomes_a_variable_that_the_release_needs(either_way, published, value, kept):
    project = either_way
    parameters = {"secure": r.SECURE, "plain": f"{SQL};Password={DEV_PASSWORD}"}
    publish_and_deploy(project, sql(published), parameters=parameters, secure=value, plain=value)
    before, result = setting(project, "linkedServices/Sql"), adopt(project)
    assert kept in group_text(project)
    assert not re.search(f"{PASSWORD}|{DEV_PASSWORD}", group_text(project) + result.text)
    assert changes(project) == []
    assert project.refused().codes == ["missing-variable"]
    project.release(env=dict.fromkeys(secret_variables(result), PASSWORD))
    assert setting(project, "linkedServices/Sql") == before


def test_a_connection_string_with_no_secret_needs_no_variable(project):
    publish_and_deploy(project, sql(r.parameter("text")), parameters={"text": r.SECURE}, text="Server=x;Database=y")
    assert secret_variables(adopt(project)) == []
    assert project.release().changes == []


@pytest.mark.parametrize(
    "make",
    [
        lambda secret: sql(f"{SQL};Password={secret}"),
        lambda secret: r.linked_service("Ftp", "Sftp", password=r.secure_string(secret)),
        lambda secret: r.linked_service("Ftp", "Sftp", password=secret),
        lambda secret: r.pipeline("P", r.web("Call", "https://x.example.com", headers={"x-api-key": secret})),
        lambda secret: r.pipeline("P", r.web("Call", f"https://x.example.com/?sig={secret}&n=1")),
        lambda secret: r.pipeline("P", r.web("Call", "u", authentication={"password": r.secure_string(secret)})),
        lambda secret: r.global_parameters(db_password=secret),
    ],
)
def test_a_secret_that_is_typed_into_dev_never_replaces_the_factorys_own(either_way, make):
    project = either_way
    deploy(project, r.template([make(PASSWORD)]))
    project.publish(make(DEV_PASSWORD))
    before, result = project.factory.contents(), adopt(project)
    assert not re.search(f"{PASSWORD}|{DEV_PASSWORD}", group_text(project) + result.text)
    assert changes(project) == []
    assert project.refused().codes == ["missing-variable"]
    project.release(env=dict.fromkeys(secret_variables(result), PASSWORD))
    assert project.factory.contents() == before


def test_a_copy_of_a_secret_in_an_innocent_place_is_not_written(project):
    call = r.web("Call", "u", headers={"Authorization": r.parameter("a")}, body=r.parameter("b"))
    values = {"a": PASSWORD, "b": f"use {PASSWORD} now"}
    publish_and_deploy(project, r.pipeline("P", call), parameters={"a": "x", "b": "y"}, **values)
    result = adopt(project)
    assert PASSWORD not in group_text(project) + result.text
    assert changes(project) == []


def test_asterisks_and_a_published_credential_get_offers(project):
    def resources(password, **more):
        call = r.web("Call", "u", authentication={"password": r.secure_string(password)})
        return r.pipeline("P", call), sql(f"{SQL};Password={PASSWORD}" if password == PASSWORD else SQL, **more)

    deploy(project, r.template(resources(PASSWORD)))
    project.publish(*resources("**********", encryptedCredential="ZGV2"))
    before, result = project.factory.contents(), adopt(project)
    assert "asterisks in pipelines/P" in result.out
    assert "encryptedCredential is in linkedServices/Sql" in result.out
    assert project.release().changes == []
    take_offers(project)
    assert project.refused().codes == ["missing-variable"]
    project.release(env=dict.fromkeys(re.findall(r"\$\((\w+)\)", group_text(project)), PASSWORD))
    assert project.factory.contents() == before


def test_a_published_credential_does_not_block_a_resource_that_is_resent(project):
    deploy(project, r.template([sql(f"{SQL};Password={PASSWORD}")]))
    project.publish(sql(r.parameter("text"), encryptedCredential="ZGV2"), parameters={"text": r.SECURE})
    adopt(project)
    assert changes(project) == []


def test_hotfixes_and_what_only_the_factory_has_are_offered(project):
    publish_and_deploy(project, r.pipeline("A", r.wait()), r.pipeline("B", concurrency=2), r.pipeline("C"))
    project.put("pipelines", "A", r.pipeline("A", r.wait(seconds="9"), description="Fixed"))
    project.put("pipelines", "B", r.pipeline("B"))
    project.put("pipelines", "C", r.pipeline("C", r.wait(), r.wait("More [1]")))
    project.put("pipelines", "Ops [old]", r.pipeline("Ops"))
    out = " ".join(adopt(project).out.split())
    assert "differs from the template in pipelines/A, pipelines/B, pipelines/C" in out
    assert "Only the factory has pipelines/Ops [old]" in out
    assert len(changes(project)) == 4
    take_offers(project)
    assert changes(project) == []


@pytest.mark.parametrize(
    ("in_dev", "here"),
    [
        ("https://api-one.example.com/v1", "https://api-two.example.com/v1"),
        ("select * from sales_dev.orders", "select * from sales.orders"),
        ("11111111-0000-0000-0000-000000000000", "22222222-0000-0000-0000-000000000000"),
        ("landing/blue", "landing/green"),
    ],
)
def test_the_first_release_does_not_bring_a_value_that_is_typed_into_dev(project, in_dev, here):
    def resources(text, *more):
        return r.pipeline("P", r.web("Call", "u", body=text), *more), r.linked_service("L", zone=r.parameter("zone"))

    deploy(project, r.template(resources(here), {"zone": "green"}))
    project.publish(*resources(in_dev, r.wait("New work")), parameters={"zone": "blue"})
    adopt(project)
    assert project.release().changes == ["update pipelines/P"]
    call, _ = project.factory.contents()["pipelines/p"]["activities"]
    assert call["typeProperties"]["body"] == here


def test_an_address_of_dev_that_the_factory_already_holds_is_named(project):
    resources = r.linked_service("L", url=r.parameter("url")), r.pipeline("P", r.web("Call", "https://a.example.com/"))
    publish_and_deploy(project, *resources, parameters={"url": "https://a.example.com/"}, url="https://b.example.com/")
    assert "already uses an address of dev in pipelines/P" in adopt(project).out
    assert changes(project) == []


def test_global_parameters_outside_the_template_and_identities(project):
    def credential(name):
        settings = {"resourceId": f"{r.STORAGE}/{name}"}
        return r.resource("credentials", "etl", {"type": "ManagedIdentity", "typeProperties": settings})

    reader = r.pipeline("P", r.web("Call", "@concat(pipeline().globalParameters.lake, pipeline().globalParameters.n)"))
    deploy(project, r.template([reader, credential("two"), r.global_parameters(lake="b", n="1", other="x")]))
    project.publish(reader, credential("one"))
    in_dev = r.global_parameters(lake="a", n="1")["properties"]
    project.write("publish/adf-dev/globalParameters/adf-dev_GlobalParameters.json", in_dev)
    adopt(project)
    assert re.search(r'lake: "b".*- globalParameters/n.*storageAccounts/two', active_lines(project), re.DOTALL)
    assert changes(project) == []


def test_a_few_words_explain_many_differences(project):
    def resources(word):
        services = (r.linked_service(name, url=r.parameter(name)) for name in parameters)
        typed = r.pipeline(
            "P", r.web("Call", f"https://api-{word}.example.com/"), r.web("Same", "https://dev.azure.com")
        )
        return *services, typed, r.global_parameters(lake=f"lake-{word}", tool="dev")

    parameters = {f"p{number}": f"https://app{number}-dev.example.com/" for number in range(6)}
    values = {name: text.replace("dev", "prod") for name, text in parameters.items()} | {
        "p4": "x",
        "p5": parameters["p5"],
    }
    deploy(project, r.template(resources("prod"), parameters), **values)
    project.publish(*resources("dev"), parameters=parameters)
    adopt(project)
    assert "replace:\n  dev: prod\n\nparameters:\n  p4: x\n\n" in active_lines(project)
    assert not re.search("app0|api-|lake", group_text(project))
    assert changes(project) == []


def test_replace_never_decides_what_the_factory_does_not_show(project):
    parameters = {f"p{number}": f"https://app{number}-dev.example.com/" for number in range(4)}
    services = [r.linked_service(name, url=r.parameter(name)) for name in parameters]
    deploy(project, r.template(services, {name: text.replace("dev", "prod") for name, text in parameters.items()}))
    new = r.linked_service("New", url=r.parameter("new"))
    project.publish(*services, new, parameters={**parameters, "new": "https://stnewdev.example.com/dev"})
    adopt(project)
    assert project.refused().codes == ["unset-parameter"]


def test_a_key_vault_reference_is_not_replaced_by_devs_password(project):
    vault = r.linked_service("Vault", "AzureKeyVault", baseUrl="https://kv.vault.azure.net/")
    stored = {"type": "AzureKeyVaultSecret", "store": r.reference("LinkedService", "Vault"), "secretName": "ftp"}
    project.put("linkedServices", "Vault", vault)
    project.put("linkedServices", "Ftp", r.linked_service("Ftp", "Sftp", password=stored))
    project.publish(vault, r.linked_service("Ftp", "Sftp", password=r.secure_string(DEV_PASSWORD)))
    adopt(project)
    assert project.release().changes == []


def test_a_dev_value_that_common_lets_through_is_named(project):
    project.write("variable_groups/common.yml", 'inherit: "*"')
    project.publish(r.linked_service("New", url=r.parameter("url")), parameters={"url": "https://dev.example.com"})
    assert "does not show url. A release would send dev's value" in adopt(project).out


def test_a_second_environment_corrects_common_and_changes_no_file(project):
    service = r.linked_service("L", a=r.parameter("a"), b=r.parameter("b"), c=r.parameter("c"))
    published = json.loads(project.publish(service, parameters=dict.fromkeys("abc", "dev")).read_text())
    project.sandbox.add_factory(SUBSCRIPTION, GROUP, "adf-uat")
    deploy(project, published, FACTORY_PATH.replace("adf-prod", "adf-uat"), a="x-uat", c="own")
    target = f"target: {{subscription: {SUBSCRIPTION}, resource_group: {GROUP}, factory: adf-$(env)}}"
    text = f"source: publish\n{target}\nparameters: {{a: x-$(env), b: shared}}\ninherit: c\n"
    common = project.write("variable_groups/common.yml", text)
    project.run("init", "uat", "--from-factory")
    assert "parameters:\n  b: dev\n  c: own\n" in group_text(project, "uat")
    assert changes(project, "uat") == []
    project.forget()
    assert "would replace" in project.run("init", "uat", "--from-factory", code=3).err
    assert (common.read_text(), project.sandbox.requests) == (text, [])


@pytest.mark.parametrize(
    ("arguments", "code", "cause"),
    [
        (TARGET[:4], 2, "Pass --factory"),
        ((*TARGET[:5], "adf-prdo"), 1, "adf-prdo"),
        ((*TARGET, "--parameter-file", "x.json"), 2, "two places"),
        ((*TARGET, "--cloud", "mars"), 3, "'mars' is unknown"),
    ],
)
def test_nothing_is_written_if_the_factory_cannot_be_read(project, arguments, code, cause):
    project.publish(r.pipeline("P"))
    assert cause in project.run("init", "prod", "--from-factory", "--source", "publish", *arguments, code=code).err
    assert not (project.root / "variable_groups").exists()


def made_up_factory(chance):  # noqa: C901
    """Returns dev's resources, the factory's, the parameters, and the factory's values for them."""
    parameters, values = {}, {}

    def anything(depth=0):
        kinds = [lambda: chance.choice(ODD_TEXTS)] * 3 + [lambda: chance.choice([0, 7, 1.5, True])]
        if depth < 2:
            kinds += [lambda: [anything(depth + 1) for _ in range(chance.randint(1, 2))]]
            kinds += [lambda: {chance.choice(["a", "b.c", "$(k)", "x*"]): anything(depth + 1) for _ in range(2)}]
        return chance.choice(kinds)()

    def escaped(value):
        if isinstance(value, dict | list):
            return [*map(escaped, value)] if isinstance(value, list) else {k: escaped(v) for k, v in value.items()}
        return f"[{value}" if isinstance(value, str) and value[:1] + value[-1:] == "[]" else value

    def text_parameter():
        if parameters and chance.random() < 0.3:
            return chance.choice([name for name in parameters if isinstance(parameters[name], str)] or [new_text()])
        return new_text()

    def new_text():
        name, stem = f"p {len(parameters)}", chance.choice(["st", "kv-sales-", "sql."])
        parameters[name] = f"https://{stem}dev.example.com/{chance.randint(1, 3)}"
        values[name] = chance.choice([parameters[name], *[parameters[name].replace("dev", "prod")] * 3, *ODD_TEXTS[:9]])
        return name

    def one_setting():
        form = chance.randrange(5)
        if form == 0:
            return (r.parameter(text_parameter()),) * 2
        if form == 1:
            return (f"[concat('<', parameters('{text_parameter()}'), '|', parameters('{text_parameter()}'))]",) * 2
        if form == 2:
            name = f"p {len(parameters)}"
            parameters[name], values[name] = declared("object", {"a": 1}), {"a": anything(), "z": anything()}
            return (r.parameter(name),) * 2
        return escaped(anything()), escaped(anything())

    def settings():
        pairs = {f"s{number}": one_setting() for number in range(4)}
        return [{key: pair[side] for key, pair in pairs.items()} for side in (0, 1)]

    sides = [], []
    for number in range(4):
        name = f"Sql{number}_connectionString"
        parameters[name], values[name] = r.SECURE, f"{SQL}{number};Password={PASSWORD}"
        for side, service, activity in zip(sides, settings(), settings(), strict=True):
            side.append(r.linked_service(f"Sql{number}", connectionString=r.parameter(name), **service))
            side.append(
                r.pipeline(f"P{number}", r.activity(("Do", "Do [1]*")[number % 2], "Custom", command="run", **activity))
            )
    for side in sides:
        side.append(r.global_parameters(**{name: escaped(chance.choice(ODD_TEXTS)) for name in ("g", "h")}))
    return *sides, parameters, values


@pytest.mark.parametrize("seed", range(8))
def test_with_its_offers_taken_the_group_gives_any_factory_back(project, seed):
    in_dev, here, parameters, values = made_up_factory(random.Random(seed))
    deploy(project, r.template(here, parameters), **values)
    project.publish(*in_dev, parameters=parameters)
    before, result = project.factory.contents(), adopt(project)
    assert PASSWORD not in group_text(project) + result.text
    project.plan()
    take_offers(project)
    # A patch that is taken may replace a host which the factory still uses elsewhere.
    allow = "--allow", "dev-value"
    assert all(each.startswith("resend") for each in project.plan(*allow).changes)
    assert project.refused(*allow).codes == ["missing-variable"]
    project.release(*allow, env=dict.fromkeys(secret_variables(result), PASSWORD))
    assert project.factory.contents() == before


@pytest.mark.parametrize("groups", ["variable_groups", "deploy/groups"])
def test_the_sandbox_is_read_before_any_group_exists(project, groups):
    project.publish(r.pipeline("Load"))
    assert "A plan for prod has 1 change" in adopt(project, "--sandbox", "--groups", groups).out
    assert project.plan("--sandbox", "--groups", groups).changes == ["create pipelines/Load"]
    assert project.sandbox.requests == []
