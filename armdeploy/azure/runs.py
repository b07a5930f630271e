"""Queries, starts, reads and cancels pipeline runs."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from armdeploy.adf.kinds import PIPELINES
from armdeploy.adf.normalization import parse_time
from armdeploy.adf.resources import Key, key_of
from armdeploy.azure.client import MOST_PAGES, AzureError
from armdeploy.azure.factory import Factory
from armdeploy.core.jsonvalues import Json, dig

KEPT_FOR = 45 * 86400
"""Azure keeps a run for this many seconds."""

_IN_PROGRESS = ("Queued", "InProgress", "Canceling")
_ENDED = ("succeeded", "failed", "cancelled", "canceled")
# In seconds. A plan goes on without an answer, so a query is not tried for long.
_PAUSES = (0.5, 1, 2)


@dataclass(frozen=True)
class PipelineRun:
    id: str
    pipeline: str
    status: str
    started: float | None = None
    invoked_by: str = ""
    """The name of a trigger or of an activity, or `Manual`."""
    parent: str | None = None
    """The id of the run whose activity started it."""
    message: str = field(default="", repr=False)

    @property
    def key(self) -> Key:
        return key_of(PIPELINES, self.pipeline)

    @property
    def has_ended(self) -> bool:
        return self.status.lower() in _ENDED

    @property
    def succeeded(self) -> bool:
        return self.status.lower() == "succeeded"


@dataclass(frozen=True)
class PipelineRuns:
    factory: Factory

    def in_progress(self) -> list[PipelineRun]:
        return [each for each in self._runs("Status", *_IN_PROGRESS) if not each.has_ended]

    def of_pipeline(self, pipeline: str, since: float) -> list[PipelineRun]:
        """Lists the runs that were queued or started since then, by Azure's clock."""
        runs = self._runs("PipelineName", pipeline, since=since)
        return [each for each in runs if each.key == key_of(PIPELINES, pipeline) and (each.started or since) >= since]

    def read(self, run_id: str) -> PipelineRun | None:
        try:
            reply = self.factory.client.send("GET", self.factory.url("pipelineruns", run_id), "read a pipeline run")
        except AzureError as error:
            if error.status == 404:
                return None
            raise
        return _run({"runId": run_id, **reply.body}) if isinstance(reply.body, dict) else None

    def start(self, pipeline: str, arguments: Mapping[str, Json], request_id: str) -> str:
        """Sends the request once, since a second one may start a second run. Returns the run's id."""
        url, operation = self.factory.url(PIPELINES, pipeline, "createRun"), f"start a run of {pipeline}"
        headers = {"x-ms-client-request-id": request_id}
        reply = self.factory.client.send("POST", url, operation, dict(arguments), retry=False, headers=headers)
        if not isinstance(run_id := dig(reply.body, "runId"), str) or not run_id:
            raise AzureError(operation, 502, "BadAnswer", "The answer names no run.")
        return run_id

    def cancel(self, run_id: str) -> None:
        """Cancels a run and those that it started. One that has ended is left as it is."""
        url = f"{self.factory.url('pipelineruns', run_id, 'cancel')}&isRecursive=true"
        try:
            self.factory.client.send("POST", url, f"cancel the run {run_id}")
        except AzureError:
            if not ((run := self.read(run_id)) and run.has_ended):
                raise

    def last_failure(self, run_id: str) -> tuple[str, str] | None:
        """Returns the activity that failed last, and its error. An earlier failure may have been handled."""
        with suppress(AzureError):
            items = self._query(("pipelineruns", run_id, "queryActivityruns"), [], None)
            failed = [each for each in items if str(dig(each, "status")).lower() == "failed"]
            if last := max(failed, key=lambda each: seconds_of(dig(each, "activityRunEnd")) or 0, default=None):
                return str(dig(last, "activityName")), str(dig(last, "error", "message") or "")
        return None

    def _runs(self, operand: str, *values: str, since: float | None = None) -> Iterator[PipelineRun]:
        filters = [{"operand": operand, "operator": "In" if values[1:] else "Equals", "values": values}]
        return (_run(each) for each in self._query(("queryPipelineRuns",), filters, since) if dig(each, "runId"))

    def _query(self, path: tuple[str, ...], filters: list[Json], since: float | None) -> Iterator[Json]:
        # A day ahead, as this machine's clock may be behind Azure's.
        now, day = datetime.now(UTC), timedelta(days=1)
        after = datetime.fromtimestamp(since, UTC) if since else now - timedelta(seconds=KEPT_FOR)
        window = {"lastUpdatedAfter": after.isoformat(), "lastUpdatedBefore": (max(now, after) + day).isoformat()}
        token = None
        for _ in range(MOST_PAGES):
            body = {**window, "filters": filters, **({"continuationToken": token} if token else {})}
            page = self._page(self.factory.url(*path), body)
            yield from page["value"]
            if not (token := page.get("continuationToken")):
                return
        raise AzureError("query the runs", 200, "BadListing", f"The answer goes on for over {MOST_PAGES} pages.")

    def _page(self, url: str, body: Json) -> Json:
        client = self.factory.client

        def send() -> Json:
            return client.with_own_throttle().send("POST", url, "query the runs", body, retry=False).body

        page = client.retry_error(send, lambda error: error.is_transient, _PAUSES)
        if not isinstance(dig(page, "value"), list):
            raise AzureError("query the runs", 200, "BadListing", "The answer is not a listing.")
        return page


def seconds_of(timestamp: Json) -> float | None:
    time = parse_time(timestamp)
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp() if time else None


def _run(item: Json) -> PipelineRun:
    return PipelineRun(
        str(item["runId"]),
        str(item.get("pipelineName") or ""),
        str(item.get("status")),
        seconds_of(item.get("runStart")),
        str(dig(item, "invokedBy", "name") or ""),
        dig(item, "invokedBy", "pipelineRunId"),
        str(item.get("message") or ""),
    )
