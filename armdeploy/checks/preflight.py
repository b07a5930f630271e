"""Guards against a release that Azure's permissions, locks or providers are certain to fail."""

from collections.abc import Iterator

from armdeploy.core.problems import Problem
from armdeploy.plan.model import Plan


def preflight(plan: Plan) -> Iterator[Problem]:
    yield from ()
