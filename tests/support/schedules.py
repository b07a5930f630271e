"""Pipelines and triggers for the tests of schedules."""

from datetime import UTC, datetime, timedelta

from armdeploy.sandbox import Reply
from tests.support import resources as r

DAY = 86400
LOAD = [r.web(f"Step {n}", f"https://example.com/{n}") for n in range(3)]
P, Q = r.pipeline("p", *LOAD), r.pipeline("q", r.activity("Note", "Fail", message="q"))
PADDING = [r.pipeline(f"pad {n}", r.wait(seconds=n)) for n in range(40)]


def trigger(name, *calls, state="Started", **more):
    """Each call is a pipeline's name, or that and its arguments."""
    made = r.trigger(name, None, state, **more)
    for call in calls:
        pipeline, arguments = (call, {}) if isinstance(call, str) else call
        entry = {"pipelineReference": r.reference("Pipeline", pipeline), "parameters": arguments}
        made["properties"]["pipelines"].append(entry)
    return made


def stopped(name, *calls, **more):
    return trigger(name, *calls, state="Stopped", **more)


def refuse(*endings, status=403):
    return lambda request: Reply.error(status, "No", "No way") if request.path.endswith(endings) else None


def hours_ago(hours):
    return (datetime.now(UTC) - timedelta(hours=hours, minutes=1)).strftime("%Y-%m-%dT%H:%M:00Z")
