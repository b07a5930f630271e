import os
from dataclasses import replace

import pytest

from armdeploy.sandbox import Behaviour, Sandbox, Settings, Surprises
from tests.support.project import Project


class SurprisingSandbox(Sandbox):
    """Keeps its surprises when a test assigns settings that have none."""

    def __init__(self, surprises):
        super().__init__(Settings(surprises=surprises))
        self.surprises = surprises

    @Sandbox.settings.setter
    def settings(self, settings):
        kept = self.surprises if settings.surprises == Surprises() else settings.surprises
        Sandbox.settings.fset(self, replace(settings, surprises=kept))


def surprises_named(text):
    """Reads ARMDEPLOY_TEST_SURPRISES: `1` for all, or the names of switches with commas between them."""
    names = {name.strip() for name in text.split(",")} - {"", "0"}
    return replace(Surprises.all() if "1" in names else Surprises(), **dict.fromkeys(names - {"1"}, True))


def chosen_surprises():
    return surprises_named(os.environ.get("ARMDEPLOY_TEST_SURPRISES", ""))


@pytest.fixture
def project(tmp_path, request):
    left_out = [name for marker in request.node.iter_markers("without_surprises") for name in marker.args]
    with SurprisingSandbox(replace(chosen_surprises(), **dict.fromkeys(left_out, False))) as sandbox:
        yield Project(tmp_path, sandbox)


@pytest.fixture
def surprising(project):
    """A project whose sandbox has all surprises on."""
    project.sandbox.surprises = Surprises.all()
    project.sandbox.settings = replace(project.sandbox.settings, surprises=Surprises.all())
    return project


@pytest.fixture(params=["assumed", "opposite"])
def either_way(request, project):
    """A project, once with what we assume of Azure where its behaviour is unknown, and once with the opposite."""
    if request.param == "opposite":
        project.sandbox.settings = Settings(behaviour=Behaviour.opposite())
    return project


echoing = pytest.mark.without_surprises("added_fields", "respelt_values")
"""For a test that needs Azure to show a body as it was sent, such as one that armdeploy did not write."""
