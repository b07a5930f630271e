"""Writes and deletes resources, and keeps a log of how far it got."""

import threading
from collections.abc import Callable, Collection
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace

from armdeploy.adf.graph import delete_order, graph_among, longest_chain, needs, runs_on_events, write_order
from armdeploy.adf.resources import Key, Resource, keyed
from armdeploy.azure.client import Attempt, AzureError
from armdeploy.azure.deployments import CHANGES, LATE, Deployments, Submission
from armdeploy.core.jsonvalues import Json
from armdeploy.core.problems import ArmdeployError, Problem, counted, some_of
from armdeploy.core.progress import Progress
from armdeploy.core.threads import parallel_map, run_in_order
from armdeploy.plan.model import Plan
from armdeploy.release.early_reads import DELETE, WRITE, EarlyReads
from armdeploy.release.outcome import problems_of
from armdeploy.release.payload import deployments_for
from armdeploy.state.clients import FactoryClients
from armdeploy.state.lock import Lock


@dataclass(frozen=True)
class WriteLog:
    """Keys are in ARM's form: one stands for all global parameters."""

    attempted: frozenset[Key] = frozenset()
    written: frozenset[Key] = frozenset()
    deleted: frozenset[Key] = frozenset()
    is_repeated: bool = False
    """Whether a deployment or a direct write was sent twice, so that it may have written twice."""
    direct: frozenset[Key] = frozenset()
    """Those of `attempted` that went into no deployment."""

    def merged(self, more: "WriteLog") -> "WriteLog":
        return WriteLog(
            self.attempted | more.attempted,
            self.written | more.written,
            self.deleted | more.deleted,
            self.is_repeated or more.is_repeated,
            self.direct | more.direct,
        )


class Deployer:
    def __init__(self, clients: FactoryClients, progress: Progress, lock: Lock, early_reads: EarlyReads) -> None:
        self._clients, self._progress, self._lock, self._early_reads = clients, progress, lock, early_reads
        self._has_repeated_deployment = False
        self._submission: Submission | None = None
        self._last_of_changes: Submission | None = None
        self._submitting, self._writing_directly, self._logging = threading.Lock(), threading.Lock(), threading.Lock()
        self.log = WriteLog()

    def deploy(
        self,
        plan: Plan,
        resources: list[Resource],
        purpose: str,
        title: str,
        checkpoint: Callable[[], None] = lambda: None,
    ) -> None:
        """Deploys in as many batches as ARM's limits need. `purpose` names the deployment.

        `checkpoint` is called before each batch and each poll. If it raises, the undo cancels the deployment.
        """

        def requests(resources: list[Resource]) -> list[tuple[list[Resource], Json]]:
            order = write_order(resources, plan.live.resources)
            return list(deployments_for(plan.desired.target, resources, order, plan.arm_secret_paths))

        def on_poll() -> None:
            checkpoint()
            self._lock.check_ahead()

        with self._progress.step(title, len(resources)) as step:
            for number, (batch, body) in enumerate(requests(resources)):
                checkpoint()
                if number:
                    self._lock.check()
                self._deploy_with_retry(batch, body, purpose, lambda rest: requests(rest)[0][1], on_poll)
                step.advance(len(batch))

    def write_directly(self, plan: Plan, resources: list[Resource], title: str) -> None:
        """Writes without a deployment. Nothing can cancel that, so it returns only when every request has ended."""
        to_write, written = keyed(resources), set[Key]()
        graph = graph_among(to_write, write_order(resources, plan.live.resources))
        was_repeated = threading.Event()

        def before_retry() -> None:
            was_repeated.set()
            self._note(WriteLog(is_repeated=True))
            self._lock.check()

        factory = replace(self._clients.factory, client=replace(self._clients.client, before_retry=before_retry))

        def write(resource: Resource) -> None:
            # With the etag, a request that lands late overwrites no later release. A stop has changed a trigger's
            # etag, but Azure refuses to write one that runs again.
            etag = None if resource.key in plan.trigger_changes else plan.live.resources[resource.key].etag
            try:
                factory.write(resource, etag)
            except AzureError as error:
                # A start that got no answer may have landed after the stop.
                runs_again = resource.key in plan.trigger_changes and error.code == "TriggerEnabledCannotUpdate"
                # The etag may be old, or an unanswered copy of this request has changed it. Azure's status for that
                # is not known.
                has_other_etag = etag and not (error.is_transient or error.status in (401, 403))
                if not (runs_again or has_other_etag):
                    raise
                self._lock.check()
                if runs_again and resource.key not in plan.live.paused:
                    factory.stop(resource)
                factory.write(resource)

        def write_one(key: Key) -> None:
            if written.issuperset(graph[key]):
                self._note(WriteLog(attempted=frozenset([key]), direct=frozenset([key])))
                # A trigger is read back after its start.
                with nullcontext() if key in plan.trigger_changes else self._early_reads.beside(to_write[key], WRITE):
                    write(to_write[key])
                self._note(WriteLog(written=frozenset([key])))
                written.add(key)
                step.advance()

        with self._writing_directly, self._progress.step(title, len(resources)) as step:
            failures = run_in_order(graph, write_one)
            if was_repeated.is_set():
                # The unanswered copy may still land. It must do so before a start or an undo.
                self._clients.client.sleep(LATE)
            if failures:
                raise ArmdeployError(*(problem for error in failures.values() for problem in problems_of(error)))

    def delete(self, resources: Collection[Resource]) -> list[Problem]:
        """Deletes referrers first. A failure holds back only what the failed resource uses."""
        to_delete, deleted = keyed(resources), set[Key]()
        graph = graph_among(to_delete, delete_order(resources))

        def delete_one(key: Key) -> None:
            if deleted.issuperset(graph[key]):
                with self._early_reads.beside(to_delete[key], DELETE):
                    self._delete_with_retry(to_delete[key])
                deleted.add(key)
                step.advance()

        with self._progress.step(f"Delete {counted(len(to_delete), 'resource')}", len(to_delete)) as step:
            failures = run_in_order(graph, delete_one)
            step.outcome = "failed" if failures else "done"
        self._note(WriteLog(deleted=frozenset(deleted)))
        problems = [problem for error in failures.values() for problem in problems_of(error)]
        blocked = [each for key, each in to_delete.items() if key not in deleted and key not in failures]
        return problems + ([not_deleted(blocked, "since what uses them is still there", "")] if blocked else [])

    @property
    def may_still_write(self) -> bool:
        return bool(self._submission and self._submission.correlation_id and not self._submission.has_ended)

    @property
    def is_writing_directly(self) -> bool:
        return self._writing_directly.locked()

    def changes_ended_at(self) -> Json:
        """Asks Azure when the last deployment of changes ended."""
        return self._last_of_changes and self._clients.deployments.ended_at(self._last_of_changes)

    def end_deployment(self) -> None:
        """Returns once the last deployment is seen to have ended, so that an undo is not overtaken by it."""
        if self._submission:
            self._clients.deployments.end(self._submission)

    def cancel_late(self, deployments: Deployments) -> None:
        """Cancels the deployment of a run that lost its lock, unless that name now holds the rival's."""
        if self._submission and self.may_still_write:
            with suppress(AzureError):
                deployments.end(self._submission)

    def cancel(self, deployments: Deployments) -> None:
        """Cancels the running deployment, and lets direct writes end. Call it from another thread, after a halt."""
        # With a full history, any deployment may have been sent under the first name.
        names = {self._submission.purpose, CHANGES} if self._submission and not self._submission.has_ended else set()
        is_in_flight = not self._submitting.acquire(timeout=0.3)
        parallel_map(names, deployments.cancel)
        if is_in_flight:
            # The cancel may have arrived before the submission.
            self._submitting.acquire()
            parallel_map(names, deployments.cancel)
        if self._writing_directly.acquire(timeout=WRITE):
            self._writing_directly.release()

    def _note(self, more: WriteLog) -> None:
        with self._logging:
            self.log = self.log.merged(more)

    def _deploy_with_retry(
        self,
        batch: list[Resource],
        body: Json,
        purpose: str,
        body_for: Callable[[list[Resource]], Json],
        on_poll: Callable[[], None],
    ) -> None:
        """After a transient failure, submits the resources that were not written."""
        self._note(WriteLog(attempted=frozenset(keyed(batch))))
        is_first, depth = True, longest_chain(graph_among(keyed(batch), needs(keyed(batch))))

        def submit() -> list[AzureError]:
            nonlocal batch, is_first
            if not is_first:
                self._lock.check()
            with self._submitting:
                self._submission = submission = Submission(purpose, depth if is_first else 1)
                self._last_of_changes = submission if purpose == CHANGES else self._last_of_changes
                result = self._clients.deployments.run(
                    submission, body if is_first else body_for(batch), self._lock.check, on_poll
                )
            self._has_repeated_deployment |= submission.is_repeated
            if result.was_cancelled and self._has_repeated_deployment and is_first:
                # A late copy of this deployment, or of an earlier one, may have replaced it.
                self._clients.deployments.wait_until_idle(submission.purpose)
                is_first = False
                self._note(WriteLog(is_repeated=True))
                return submit()
            written = result.written if result.errors else set(keyed(batch))
            self._note(WriteLog(written=frozenset(written), is_repeated=submission.is_repeated))
            batch, is_first = [each for each in batch if each.key not in written], False
            return result.errors if batch else []

        def pause(attempt: Attempt[list[AzureError]]) -> float | None:
            if not (attempt.result and all(error.is_transient for error in attempt.result)):
                return None
            is_late = attempt.number > 2 and attempt.waited > min(error.retry_for for error in attempt.result)
            return None if is_late else min(0.25 * 2.0**attempt.number, 10)

        if errors := self._clients.client.retry(submit, pause):
            raise ArmdeployError(*(problem for error in errors for problem in error.problems))

    def _delete_with_retry(self, resource: Resource) -> None:
        factory = replace(self._clients.factory, client=replace(self._clients.client, before_retry=self._lock.check))
        if runs_on_events(resource):
            # If this fails, the deletion says whether that matters.
            with suppress(AzureError):
                factory.set_subscription(resource, enabled=False)
        # Azure may not have noticed yet that the referrer is gone.
        factory.client.retry_error(
            lambda: factory.delete(resource), lambda error: "referenced by" in error.reason, (0.5, 2)
        )


def not_deleted(resources: list[Resource], why: str, hint: str) -> Problem:
    return Problem("not-deleted", f"Not deleted, {why}: {some_of((each.label for each in resources), 50)}.", hint)
