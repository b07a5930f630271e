"""No dev value reaches another factory undecided."""

import json
import random
import re
import shutil

import pytest

from tests.authoring.test_fix import commit
from tests.groups.helpers import (
    common,
    declared,
    only_problem,
    parameter_file,
    place,
    problems,
    publish_parameters,
    values,
)
from tests.support import resources as r
from tests.support.fixtures import echoing
from tests.support.project import FACTORY, GROUP, SUBSCRIPTION

STUDIO = "publish/adf-dev/ARMTemplateParametersForFactory.json"
BESIDE = "publish/adf-dev/globalParameters/adf-dev_GlobalParameters.json"
INIT = (
    "init",
    "prod",
    "--source=publish",
    f"--subscription={SUBSCRIPTION}",
    f"--resource-group={GROUP}",
    f"--factory={FACTORY}",
)


@pytest.fixture(autouse=True)
def nothing_inherited(project):
    common(project, "")


def credential(name, identity, key="resourceId", type="ManagedIdentity"):
    return r.resource("credentials", name, {"type": type, "typeProperties": {key: identity}})


def reader(*names):
    calls = [r.web(f"Use {name}", f"@pipeline().globalParameters.{name}") for name in names]
    return r.pipeline("Reader", *calls)


def entries(**given):
    return {name: {"type": "int" if type(each) is int else "string", "value": each} for name, each in given.items()}


def live_globals(project):
    return {
        name: each["value"] for name, each in (project.factory.contents().get("globalparameters/default") or {}).items()
    }


def group_text(project, name="prod"):
    return (project.root / f"variable_groups/{name}.yml").read_text()


def init(project, *arguments):
    shutil.rmtree(project.root / "variable_groups")
    return project.run(*INIT, *arguments)


# Studio's own parameters file


@pytest.mark.parametrize("flags", [(), ("--override-parameters", f"-factoryName {FACTORY}")])
def test_studios_file_decides_only_what_someone_changed_in_it(project, flags):
    publish_parameters(project, vault="kv-dev", size=declared("int", 4), blank={"type": "string"}, edited="dev")
    project.write(STUDIO, parameter_file(factoryName="ADF-dev", Vault="kv-dev", size=4, blank="", edited="prod"))
    project.group(f"parameter_files: {STUDIO}")
    found = project.refused(*flags).json["problems"]
    assert [(each["code"], each["message"].split("'")[1]) for each in found] == [
        ("unset-parameter", name) for name in ("vault", "size", "blank")
    ]
    assert STUDIO in found[0]["message"]
    common(project, "parameters: {vault: kv-prod, blank: x}\ninherit: size")
    assert values(project, *flags) == {"vault": "kv-prod", "size": 4, "blank": "x", "edited": "prod"}


@pytest.mark.parametrize(
    ("old", "declaration"),
    [("https://kv-dev.vault.azure.net/", "kv-dev2"), ("stsalesdev", {"type": "string"}), ("Server=sql-dev", r.SECURE)],
)
def test_an_old_copy_of_studios_file_is_refused_where_it_names_dev(project, old, declaration):
    publish_parameters(project, vault=declaration, synapse="dev", other="dev")
    own = {"synapse": "https://ws.dev.azuresynapse.net", "other": "kv-devices"}
    project.write("copy.json", parameter_file(factoryName=r.DEV, vault=old, **own))
    project.group("parameter_files: copy.json\ninherit: '*'")
    result = project.refused()
    assert [(each["code"], each["file"]) for each in result.json["problems"]] == [("dev-value", "copy.json")]
    assert old not in result.text
    project.plan("--allow", "dev-value:vault")
    project.group("parameter_files: copy.json\nparameters: {vault: kv-prod}")
    assert values(project).items() >= own.items()
    assert "'vault' has a word that names dev" in init(project, "--parameter-file", "copy.json").out
    assert "'vault'" in only_problem(project)["message"]


@pytest.mark.parametrize(("dev", "value", "code"), [("adf-lab", "kv-lab", 3), ("acme-adf-lab", "kv-acme", 0)])
def test_the_word_by_which_the_factories_differ_names_dev(project, dev, value, code):
    publish_parameters(project, vault="kv-new", factoryName=dev)
    project.write("copy.json", parameter_file(factoryName=dev, vault=value))
    project.group("parameter_files: copy.json")
    project.plan(code=code)


def test_an_old_copy_is_known_by_an_earlier_publish(project):
    for vault in ("kv-one", "kv-two", "kv-three"):
        publish_parameters(project, vault=vault, edited="a", shared="kv-prod" if vault == "kv-one" else vault)
        commit(project)
    project.write("copy.json", parameter_file(factoryName=r.DEV, vault="kv-one", edited="b", shared="kv-prod"))
    project.group("source: adf_publish:publish\nparameter_files: copy.json")
    assert "'vault' has the value that dev had earlier" in only_problem(project)["message"]
    init(project, "--source=adf_publish:publish", "--parameter-file", "copy.json")
    assert "'vault' is neither set nor inherited" in only_problem(project)["message"]


def test_a_teams_own_file_may_repeat_devs_value(project):
    publish_parameters(project, vault="shared")
    project.write("prod.json", parameter_file(factoryName=FACTORY, vault="shared"))
    project.group("parameter_files: prod.json")
    assert values(project) == {"vault": "shared"}


def test_studios_file_is_not_imported_where_it_repeats_dev(project):
    publish_parameters(project, vault="kv-dev", edited="dev")
    project.write(STUDIO, parameter_file(factoryName=r.DEV, vault="kv-dev", edited="prod"))
    assert (
        "names the dev factory"
        in init(project, "--parameter-file", STUDIO, "--override-parameters", f"-factoryName {FACTORY}").out
    )
    assert "'vault'" in only_problem(project)["message"]


@pytest.mark.parametrize("imported", [False, True])
@pytest.mark.parametrize(("factory", "own"), [(r.DEV, "[own].[T]"), (FACTORY, "[[own].[T]")])
def test_studios_escaped_brackets_arrive_single(project, factory, own, imported):
    escaped = "[[sales].[Orders]"
    publish_parameters(project, tables=declared("array", [escaped]), map=declared("object", {escaped: {"t": escaped}}))
    given = {"tables": [escaped, "[[own].[T]", "[[x] y"], "map": {escaped: {"t": escaped}, "more": 1}}
    project.write("prod.json", parameter_file(factoryName=factory, **given))
    project.group("parameter_files: prod.json")
    if imported:
        init(project, "--parameter-file", "prod.json")
    single = escaped[1:]
    assert values(project) == {"tables": [single, own, "[[x] y"], "map": {single: {"t": single}, "more": 1}}


# What init and check --fix offer


def publish_one_of_each(project):
    more = r.global_parameters(stage="dev-stage", apiKey="hunter2"), credential("etl", "/dev-identity")
    publish_parameters(project, {"url": "https://dev.example.com/", "size": declared("int", 4)}, *more)


@pytest.mark.parametrize("offered_by", ["init", "check --fix"])
def test_removing_every_comment_mark_ships_nothing(project, offered_by):
    publish_one_of_each(project)
    if offered_by == "init":
        init(project)
    else:
        project.run("check", "--fix", code=3)
        assert "Fixed" not in project.run("check", "--fix", code=3).out
    offered = group_text(project)
    assert all(f"# dev: {each}" in offered for each in ("https://dev.example.com/", "4", "dev-stage", "/dev-identity"))
    assert "hunter2" not in offered
    for name in ("common", "prod"):
        project.write(f"variable_groups/{name}.yml", re.sub(r"(?m)^( +)# ", r"\1", group_text(project, name)))
    assert project.refused().codes == ["unset-parameter"]
    project.write("variable_groups/prod.yml", group_text(project).replace("value: }", "value: /prod-identity}"))
    assert [each["code"] for each in problems(project)] == ["unset-parameter"] * 4
    project.write("variable_groups/prod.yml", group_text(project).replace(":   # dev", ": 7   # dev"))
    project.release()
    assert "dev" not in json.dumps(project.factory.contents())


def test_init_offers_the_global_parameters_beside_the_template_that_are_read(project):
    project.publish(reader("stage"))
    project.write(BESIDE, entries(stage="DEV", unread="x"))
    init(project)
    assert "global_parameters:\n  # stage:   # dev: DEV\n\n" in group_text(project)


# Global parameters and credentials in the template


@pytest.mark.parametrize(
    ("group", "result"),
    [
        ("", None),
        ("inherit: [stage, '*e', credentials/*]", None),
        ("global_parameters: {Stage: PROD}", "PROD"),
        ("patches: {resource: globalParameters/default, path: stage.value, value: PROD}", "PROD"),
        ("ignore: globalParameters/stage", "PROD"),
        ("inherit: globalparameters/STAGE", "DEV"),
        ("inherit: '*'", "DEV"),
    ],
)
def test_a_plain_global_parameter_is_set_or_inherited(project, group, result):
    project.factory.put("globalParameters", "default", entries(stage="PROD"))
    project.publish(r.global_parameters(stage="DEV"))
    project.group(group)
    if result is None:
        (problem,) = project.refused().json["problems"]
        assert problem["code"] == "unset-parameter"
        assert "globalParameters/stage" in problem["hint"]
    else:
        project.release()
        assert live_globals(project) == {"stage": result}


@pytest.mark.parametrize("value", [[], {"host": "dev", "port": r.parameter("port")}, "[concat('d', 'ev')]"])
def test_a_global_parameter_with_any_plain_part_needs_a_decision(project, value):
    project.publish(
        r.resource("globalparameters", "default", {"a": {"type": "object", "value": value}}), parameters={"port": "1"}
    )
    project.group("parameters: {port: 2}")
    assert only_problem(project)["code"] == "unset-parameter"


def test_what_the_template_works_out_from_the_target_or_a_parameter_needs_none(project):
    identity = "[resourceId('Microsoft.ManagedIdentity/userAssignedIdentities', 'etl')]"
    whole = r.resource("credentials", "whole", r.parameter("body"))
    parameters = {"body": declared("object", {})}
    project.publish(
        r.global_parameters(me=r.parameter("factoryName")), credential("etl", identity), whole, parameters=parameters
    )
    project.group("parameters: {body: {type: ManagedIdentity, typeProperties: {resourceId: /prod}}}")
    assert problems(project, code=0) == []


def test_inheriting_one_covers_the_parameter_that_fills_only_it(project):
    resources = r.global_parameters(a=r.parameter("a"), b=r.parameter("b")), credential("etl", r.parameter("id"))
    project.publish(
        *resources, r.linked_service("Api", url=r.parameter("b")), parameters=dict.fromkeys(["a", "b", "id"], "dev")
    )
    project.group("inherit: [globalParameters/*, credentials/etl]")
    assert "parameter 'b'" in only_problem(project)["message"]


@pytest.mark.parametrize(
    ("type", "key"), [("ManagedIdentity", "resourceId"), ("ServicePrincipal", "servicePrincipalId")]
)
@echoing
def test_a_credentials_identity_is_set_or_inherited(project, type, key):
    project.put("credentials", "etl", credential("etl", "prod", key, type))
    project.publish(credential("etl", "dev", key, type))
    (problem,) = project.refused().json["problems"]
    assert problem["code"] == "unset-parameter"
    project.group("patches: " + re.search(r"\{.*\}", problem["hint"])[0].replace("...", "prod"))
    assert project.plan().changes == []
    project.group("inherit: credentials/etl")
    assert project.plan().changes == ["update credentials/etl"]
    project.group(f"target: {{factory: {r.DEV}}}")
    assert problems(project, code=0) == []


def test_only_those_two_types_can_be_inherited(project):
    project.publish(r.pipeline("Load"))
    project.group("inherit: pipelines/Load")
    assert only_problem(project)["code"] == "bad-pattern"


# Global parameters beside the template


@pytest.mark.parametrize("file", [BESIDE, BESIDE.replace("globalParameters/", "")])
def test_one_that_is_read_and_lacking_is_released_once_decided(project, file):
    project.factory.put("globalParameters", "default", entries(own="prod", other="prod"))
    project.publish(reader("size", "Stage", "own"))
    project.write(file, entries(size=5, stage="DEV", own="dev", unread="dev"))
    project.group("inherit: '*'")
    assert "size, stage, own" in project.run("check").out
    assert [each["code"] for each in project.refused().json["problems"]] == ["unset-parameter"] * 2
    project.group("inherit: globalParameters/*\nglobal_parameters: {SIZE: '7'}")
    project.release()
    assert live_globals(project) == {"size": 7, "stage": "DEV", "own": "prod", "other": "prod"}
    assert project.plan().changes == []


def test_an_inherited_one_follows_dev_for_as_long_as_it_is_inherited(project):
    project.publish(reader("size"))
    project.group("inherit: globalParameters/size")
    for size in (5, 6):
        project.write(BESIDE, entries(size=size))
        project.release()
        assert live_globals(project) == {"size": size}
    project.group("")
    assert project.refused().codes == ["unset-parameter"]


@pytest.mark.parametrize("rolled_back", [False, True])
def test_an_earlier_value_of_dev_does_not_stay_undecided(project, rolled_back):
    project.publish(reader("stage"))
    project.write(BESIDE, entries(stage="DEV"))
    project.group("inherit: globalParameters/stage")
    project.release()
    if rolled_back:
        project.group("global_parameters: {stage: PROD}")
        project.release()
        project.rollback()
    project.write(BESIDE, entries(stage="DEV2"))
    project.group("")
    assert project.refused().codes == ["unset-parameter"]


def test_a_name_that_dev_lacks_and_nothing_reads_is_stale(project):
    project.publish(reader("env", "extra"))
    project.write(BESIDE, entries(env="DEV", unread="dev"))
    group = "inherit: globalParameters/*\nglobal_parameters: {ENV: PROD, extra: a, unread: b}"
    project.group(group)
    project.release()
    project.group(group := group.replace("ENV", "evn"))
    assert (project.refused().codes, place(only_problem(project))) == (["stale-override"], "prod.yml:2")
    assert "added on purpose" in project.run("check", "--fix", code=3).out
    assert group_text(project) == group
    project.group("global_parameters: {env: PROD, new: c}\nallow: stale-override:new")
    project.release()
    assert live_globals(project) == {"env": "PROD", "extra": "a", "unread": "b", "new": "c"}


def test_the_way_out_of_a_dev_value_in_an_inherited_one_works(project):
    publish_parameters(project, {"url": "https://dev.example.com/"}, reader("api"))
    project.write(BESIDE, entries(api="https://dev.example.com/"))
    group = "parameters: {url: 'https://prod.example.com/'}\ninherit: globalParameters/*\n"
    project.group(group)
    (problem,) = project.refused().json["problems"]
    project.group(group + re.search("`(global_parameters.*?)`", problem["hint"])[1].replace("...", "prod"))
    project.release()
    assert live_globals(project) == {"api": "prod"}


def test_one_that_the_group_once_set_stays(project):
    project.publish(reader("stage"))
    project.write(BESIDE, entries(stage="DEV"))
    for group in ("inherit: globalParameters/stage", "global_parameters: {stage: PROD}", ""):
        project.group(group)
        project.release()
    assert live_globals(project) == {"stage": "PROD"}


def test_a_saved_plan_notices_that_an_inherited_one_changed(project):
    project.publish(reader("size"))
    project.group("inherit: globalParameters/size")
    project.write(BESIDE, entries(size=5))
    project.plan("--out", "saved")
    project.write(BESIDE, entries(size=6))
    assert project.refused("--plan", "saved").codes == ["stale-plan"]


@pytest.mark.parametrize("content", ["{broken", [], {"stage": "DEV"}])
def test_a_broken_file_refuses_only_a_release_that_needs_it(project, content):
    project.publish(reader("stage"))
    project.write(BESIDE, content)
    assert [each["file"] for each in project.refused().json["problems"]] == [BESIDE]
    project.factory.put("globalParameters", "default", entries(stage="PROD"))
    project.release()
    assert BESIDE in init(project).out


def test_an_approved_plan_decides_what_it_showed(project):
    """As with a plan that was saved before global parameters needed an entry."""
    project.publish(r.global_parameters(stage="DEV"), credential("etl", "/dev"))
    project.group("inherit: [globalParameters/*, credentials/*]")
    project.plan("--out", "saved")
    project.group("")
    project.publish(r.global_parameters(stage="DEV 2"), credential("etl", "/dev"))
    assert project.refused("--plan", "saved").codes == ["stale-plan"]
    project.publish(r.global_parameters(stage="DEV"), credential("etl", "/dev"))
    project.release("--plan", "saved")
    assert project.refused().codes == ["unset-parameter"]


# Placeholders and empty variables


@pytest.mark.parametrize("text", ["#{sql}#", "a=#{Sql.Host}#;b", "${sql}", "${{ secrets.SQL }}", "__sql__", "x$(sql)"])
def test_a_placeholder_in_a_parameter_file_is_refused_unseen(project, text):
    publish_parameters(project, login=r.SECURE)
    project.write("prod.json", parameter_file(login=text))
    project.group("parameter_files: prod.json")
    result = project.refused()
    assert (result.codes, result.json["problems"][0]["file"]) == (["placeholder"], "prod.json")
    assert "sql" not in result.text.lower()
    project.release("--allow", "placeholder:login")


@pytest.mark.parametrize(
    ("group", "flags"),
    [
        ("parameters: {a: '#{x}#'}", ()),
        ("parameters: {a: $(v)}\nvariables: {v: $(w), w: __x__}", ()),
        ("inherit: a\nglobal_parameters: {g: [{k: '${x}'}]}", ()),
        ("inherit: a\npatches: {resource: linkedServices/Api, path: description, add: true, value: '#{x}#'}", ()),
        ("", ("--set", "a=#{x}#")),
        ("parameters: {a: $(v)}", ("--set", "v=#{x}#")),
        ("", ("--override-parameters", "-a ${x}")),
    ],
)
def test_a_placeholder_is_found_in_any_file_or_flag(project, group, flags):
    publish_parameters(project, a="dev")
    project.group(group)
    assert only_problem(project, *flags)["code"] == "placeholder"


@pytest.mark.parametrize("text", ["a__b__", "__a", "____", "$5 {x}", "@{item()}#", "$.a", "$(FROM_OUTSIDE)", "$$(x)"])
def test_other_text_and_values_from_the_environment_are_no_placeholder(project, text):
    publish_parameters(project, a="dev")
    project.group(f"parameters: {{a: '{text}'}}\nvariables: {{unused: __x__}}")
    assert problems(project, code=0, env={"FROM_OUTSIDE": "#{x}#"}) == []


def test_a_variable_that_arrives_empty_is_missing(project):
    publish_parameters(project, url="dev")
    project.group("parameters:\n  url: https://$(lake).dfs.core.windows.net")
    problem = only_problem(project, env={"LAKE": ""})
    assert (problem["code"], place(problem)) == ("missing-variable", "prod.yml:2")
    assert values(project, "--set", "lake=") == {"url": "https://.dfs.core.windows.net"}


# dev-value and secrets


@pytest.mark.parametrize(
    ("given", "secret", "code"),
    [
        ("$(SQL_SECRET)", "Server=shared.example.com", 0),
        ("Server=$(SQL_SECRET);Database=sales", "shared.example.com", 0),
        ("Server=shared.$(SQL_SECRET)", "example.com", 0),
        ("Server=shared.example.com;Password=$(SQL_SECRET)", "hunter2", 0),
        ("Server=prod.example.com;Password=$(SQL_SECRET)", "hunter2", 3),
    ],
)
def test_a_plan_without_a_secret_agrees_with_the_release(project, given, secret, code):
    publish_parameters(
        project, {"sql": "Server=shared.example.com"}, r.pipeline("p", r.web("Call", "https://shared.example.com"))
    )
    project.group(f"parameters:\n  sql: {given}")
    project.plan(code=code)
    project.release(code=code, env={"SQL_SECRET": secret})


# Two environments, one factory


def test_two_environments_cannot_name_one_factory(project):
    project.released(r.pipeline("Load"))
    project.group("variables: {name: ADF-prod}\ntarget: {factory: $(name), subscription: $(FROM_THE_STAGE)}", "prod-eu")
    assert only_problem(project, env={"FROM_THE_STAGE": SUBSCRIPTION})["code"] == "same-factory"
    assert project.plan(code=3).codes == project.refused().codes == ["same-factory"]
    project.run("status", "prod")
    project.rollback()


@pytest.mark.parametrize("other", ["target: {factory: $(FACTORY)}", "target: {factory: adf-eu}", "broken: ["])
def test_a_factory_that_each_stage_names_for_itself_is_not_the_same(project, other):
    project.publish(r.pipeline("Load"))
    project.group("target: {factory: $(FACTORY)}")
    project.group(other, "prod-eu")
    project.plan(env={"FACTORY": FACTORY})


@pytest.mark.parametrize("way_out", ["flag", "renamed", "moved"])
@pytest.mark.parametrize("variable", ["FACTORY", "ONLY_IN_ITS_STAGE"])
def test_the_record_shows_that_another_environment_releases_to_the_factory(project, way_out, variable):
    project.publish(r.pipeline("Load"))
    project.env["FACTORY"] = FACTORY
    project.group("target: {factory: $(FACTORY)}")
    other = project.group(f"target: {{factory: $({variable})}}", "eu")
    project.run("release", "eu", "--yes", env={variable: FACTORY})
    assert project.plan(code=3).codes == project.refused().codes == ["same-factory"]
    if way_out == "renamed":
        other.unlink()
    elif way_out == "moved":
        project.group("target: {factory: adf-eu}", "eu")
    project.release(*["--allow=same-factory"] * (way_out == "flag"))
    project.release()


# The rule as a whole


class RandomProject:
    """Dev values in every kind of place, and a group that treats each in some way. `DEV-name` is a dev value."""

    def __init__(self, rng):
        self.rng, self.on_purpose = rng, set()
        self.group = {"parameters": {}, "global_parameters": {}, "patches": [], "inherit": [], "parameter_files": []}
        self.parameters, self.studio, self.globals, self.resources = {}, {}, {}, []
        self.is_outside, self.star, self.care = rng.random() < 0.5, rng.random() < 0.2, rng.choice([0.7, 0.95, 1])
        self.group["inherit"] += ["*"] * self.star
        for n in range(rng.randrange(1, 4)):
            self.resources.append(r.linked_service(f"s{n}", url=self.parameter(f"p{n}")))
            self.global_parameter(f"g{n}")
            self.credential(f"c{n}")
        self.resources += [reader(*self.globals), *([] if self.is_outside else [r.global_parameters(**self.globals)])]

    def treat(self, name, label, set_it, *, by_star=True):
        way = self.rng.choice(["set", "inherit"]) if self.rng.random() < self.care else "forget"
        if way == "set":
            set_it()
        elif way == "inherit":
            self.group["inherit"].append(self.rng.choice([label, label.upper(), f"{label}*"]))
        if way == "inherit" or (way == "forget" and self.star and by_star):
            self.on_purpose.add(name)

    def parameter(self, name):
        self.parameters[name] = self.studio[name] = f"DEV-{name}"
        self.treat(name, name, lambda: self.rng.choice([self.studio, self.group["parameters"]]).update({name: "prod"}))
        return r.parameter(name)

    def global_parameter(self, name):
        if not self.is_outside and self.rng.random() < 0.3:
            self.globals[name] = self.parameter(name)
            return
        self.globals[name] = f"DEV-{name}"
        label, given = f"globalParameters/{name}", self.group["global_parameters"]
        self.treat(name, label, lambda: given.update({name: "prod"}), by_star=not self.is_outside)

    def credential(self, name):
        self.resources.append(credential(name, f"DEV-{name}"))
        patch = {"resource": f"credentials/{name}", "path": "typeProperties.resourceId", "value": "prod"}
        self.treat(name, patch["resource"], lambda: self.group["patches"].append(patch))

    def write(self, project):
        project.publish(*self.resources, parameters=self.parameters)
        project.write(STUDIO, parameter_file(factoryName=r.DEV, **self.studio))
        project.write(BESIDE, entries(**{name: f"DEV-{name}" for name in self.globals}))
        project.group(json.dumps({**self.group, "parameter_files": [STUDIO]}))


@pytest.mark.parametrize("seed", range(3))
def test_after_exit_0_every_dev_value_in_the_target_was_inherited_on_purpose(project, seed):
    rng, codes = random.Random(seed), set()
    for _ in range(12):
        project.sandbox.remove_factory(SUBSCRIPTION, GROUP, FACTORY)
        project.factory = project.sandbox.add_factory(SUBSCRIPTION, GROUP, FACTORY)
        made = RandomProject(rng)
        made.write(project)
        project.forget()
        result = project.release(code=None)
        codes.add(result.code)
        if result.code:
            assert (result.codes, made.care < 1, project.writes()) == (["unset-parameter"], True, [])
        else:
            assert set(re.findall(r"DEV-(\w+)", json.dumps(project.factory.contents()))) == made.on_purpose
            assert live_globals(project).keys() == made.globals.keys()
    assert codes == {0, 3}
