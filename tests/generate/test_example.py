from pathlib import Path

import pytest

from armdeploy.checks.registry import advise
from armdeploy.config.folder import GroupFolder
from armdeploy.config.group import Flags, load_group
from armdeploy.desired.replacements import replaced_parameters
from armdeploy.sources.expansion import expand
from armdeploy.sources.generate.render import generate_resources
from armdeploy.sources.locate import read_source
from armdeploy.sources.template import load_template

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("environment", ["staging", "prod"])
@pytest.mark.parametrize("publish", ["source", "sandbox_start"])
def test_the_example_is_whole_and_earns_no_advice(environment, publish):
    group = load_group(GroupFolder.open(ROOT / "variable_groups"), environment, Flags(), {})
    generated, problems = generate_resources(group)
    assert (len(generated), problems) == (6, [])
    template = load_template(read_source(getattr(group, publish), ROOT, fetch=False))
    decided = [*group.inherit, *replaced_parameters(template, group, ()), "factoryname"]
    assert set(map(str.lower, decided)) == set(template.parameters)
    published = expand(template, {"factoryname": group.target.factory}, group.target).resources
    resources = published | {resource.key: resource for resource in generated}
    assert {key for resource in resources.values() for key in resource.references} <= resources.keys()
    assert advise(resources, published, others={}, environments=["staging", "prod"]) == []
