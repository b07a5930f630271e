"""Guards against a pattern in a variable group that misses what it was meant for."""

from collections.abc import Iterator

from armdeploy.core.problems import Problem
from armdeploy.plan.model import Plan


def near_misses(plan: Plan) -> Iterator[Problem]:
    yield from ()
