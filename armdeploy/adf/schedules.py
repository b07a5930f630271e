"""A trigger's schedules: each pipeline that it runs, with the arguments that it passes."""

from collections.abc import Iterable

from armdeploy.adf.kinds import TRIGGERS
from armdeploy.adf.resources import Resource
from armdeploy.core.jsonvalues import Json, dig, lower_keys
from armdeploy.core.paths import PropertyPath, blanked


def pipeline_calls(trigger: Resource, secret_paths: Iterable[PropertyPath] = ()) -> list[tuple[str, Json]]:
    """Lists each pipeline's name and arguments. Secret arguments are left out, since Azure may hide them."""
    body = trigger.properties if trigger.type == TRIGGERS else {}
    for path in {*secret_paths, *trigger.secrets}:
        body = blanked(body, path)
    several = body.get("pipelines")
    calls = [*(several if isinstance(several, list) else ()), body.get("pipeline")]
    named = ((dig(call, "pipelineReference", "referenceName"), call) for call in calls)
    return [(name, lower_keys(dig(call, "parameters"))) for name, call in named if isinstance(name, str)]
