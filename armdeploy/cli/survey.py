"""Reads every environment for `check`, which holds them against each other."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from armdeploy.checks.environments import Environment
from armdeploy.cli.session import Session
from armdeploy.config.group import Flags, load_group
from armdeploy.core.problems import Problem, Refused
from armdeploy.desired.build import build_desired
from armdeploy.sources.template import Template


@dataclass
class Survey:
    read: dict[str, Environment] = field(default_factory=dict)
    refused: dict[str, Sequence[Problem]] = field(default_factory=dict)


def survey(session: Session, chosen: Collection[str], templates: dict[str, Template]) -> Survey:
    """The flags are for the chosen environments; the others are read as their files have them."""
    result = Survey()
    for name in session.folder.environments:
        try:
            group = load_group(session.folder, name, session.flags if name in chosen else Flags(), session.environ)
            if group.source not in templates:
                templates[group.source] = session.template(group, fetch=False)
            template = templates[group.source]
            result.read[name] = Environment(group, template, build_desired(template, group, session.redactor))
        except Refused as refusal:
            result.refused[name] = refusal.problems
    return result
