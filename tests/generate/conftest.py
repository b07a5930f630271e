from pathlib import Path

import pytest

from armdeploy.config.folder import GroupFolder
from armdeploy.config.group import Flags, load_group
from armdeploy.sources.generate.render import generate_resources

TARGET = "target: {subscription: s, resource_group: g, factory: f}\n"
GENERATOR = "generate: {template: templates/t.j2, each: sources/*.yml}\n"


class Project:
    def __init__(self, root: Path):
        self.root = root

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_bytes(text if isinstance(text, bytes) else text.encode())

    def generate(self, template, source="name: A", *, group="", generator=GENERATOR, environ=None):
        self.write({"templates/t.j2": template, "sources/a.yml": source})
        self.write({"variable_groups/prod.yml": TARGET + generator + group})
        self.group = load_group(GroupFolder.open(self.root / "variable_groups"), "prod", Flags(), environ or {})
        return generate_resources(self.group)

    def value(self, snippet, source="name: A", **options):
        """What a piece of a template becomes."""
        resources, problems = self.generate(self.around(snippet), source, **options)
        assert problems == []
        return resources[0].properties["value"]

    def problem(self, template, source="name: A", **options):
        resources, (problem,) = self.generate(template, source, **options)
        assert resources == []
        assert problem.hint
        f"{problem.message}{problem.hint}".encode()
        return problem

    @staticmethod
    def around(snippet):
        """A pipeline with the snippet on line 3."""
        return '{"name": "A",\n"properties": {"activities": [],\n"value": ' + snippet + "\n}}"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)
