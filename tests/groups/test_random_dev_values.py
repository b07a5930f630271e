"""In random projects, no dev value reaches another factory undecided."""

import json
import random
import re

import pytest

from tests.groups.dev_values import BESIDE, STUDIO, credential, entries, live_globals, reader
from tests.groups.helpers import common, parameter_file
from tests.support import resources as r
from tests.support.project import FACTORY, GROUP, SUBSCRIPTION


@pytest.fixture(autouse=True)
def nothing_inherited(project):
    common(project, "")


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
