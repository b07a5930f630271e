"""Reads the templates that a git source held before the current one."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from armdeploy.core.problems import ArmdeployError
from armdeploy.sources.locate import read_source
from armdeploy.sources.template import Template, load_template

_PUBLISHES_BACK = 10


def earlier_publishes(template: Template, spec: str, root: Path) -> Iterator[Template]:
    """Yields earlier publishes, newest first, as far as the clone has them. `spec` is what named the source."""
    commit = template.source.commit
    if commit is None or (root / spec).exists():
        return
    with suppress(ArmdeployError):
        for back in range(1, _PUBLISHES_BACK + 1):
            earlier = f"{commit}~{back}:{spec.partition(':')[2]}".removesuffix(":")
            yield load_template(read_source(earlier, root, fetch=False))
