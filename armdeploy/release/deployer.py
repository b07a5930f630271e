"""Writes and deletes resources: deployments in ARM's limits, and deletions with referrers first."""

import itertools
import threading
import time
from collections.abc import Callable, Collection
from contextlib import suppress

from armdeploy.adf.graph import graph_among, needs, referrers, runs_on_events
from armdeploy.adf.resources import GLOBALS, Key, Resource
from armdeploy.azure.client import AzureError
from armdeploy.azure.deployments import CHANGES, RESEND, Deployments
from armdeploy.core import threads
from armdeploy.core.paths import dig
from armdeploy.core.problems import ArmdeployError, Problem, counted, some_of
from armdeploy.core.progress import Progress
from armdeploy.plan.model import Plan
from armdeploy.plan.stages import Stage, make_schedule
from armdeploy.release.outcome import problems_of
from armdeploy.release.payload import deployments_for
from armdeploy.release.triggers import TriggerController
from armdeploy.state.store import Azure


class Rollout:
    def __init__(
        self,
        plan: Plan,
        azure: Azure,
        switchboard: TriggerController,
        progress: Progress,
        check_owner: Callable[[], None],
    ) -> None:
        self._plan, self._azure, self._switchboard, self._progress = plan, azure, switchboard, progress
        self._check_owner = check_owner
        self._schedule = make_schedule(plan)
        self._deploying: str | None = None
        self._submitting = threading.Lock()
        self.attempted: set[Key] = set()
        self.written: set[Key] = set()
        self.deleted: set[Key] = set()

    def deploy_changes(self, purpose: str = CHANGES, verb: str = "Deploy") -> None:
        for stage in self._schedule.changes:
            self._run(stage, purpose, verb)

    def finish(self) -> list[Problem]:
        """What fails here undoes nothing. Starts may still be under way afterwards."""
        problems: list[Problem] = []
        self._start(self._schedule.starts)
        try:
            self._run(self._schedule.resend, RESEND, "Resend the secrets of")
        except ArmdeployError as error:
            problems += error.problems
            self._start(self._schedule.resend.start)
        going = [change.resource for change in self._plan.of("delete")]
        if problems and going:
            return [*problems, _not_deleted(going, "since the resend failed", "Mend that and release again.")]
        return problems or self._delete(going)

    def cancel(self, deployments: Deployments) -> None:
        """From another thread, once this one is halted."""
        # A full history sends any deployment under the first name.
        names = {self._deploying, CHANGES} if self._deploying else set()
        is_in_flight = not self._submitting.acquire(timeout=0.3)
        threads.parallel_map(names, deployments.cancel)
        if is_in_flight:
            # The cancel may have overtaken the submission.
            self._submitting.acquire()
            threads.parallel_map(names, deployments.cancel)

    def _run(self, stage: Stage, purpose: str, verb: str) -> None:
        if stage.stop or stage.writes:
            ownership = threads.spawn(self._check_owner)
            live = self._plan.live.resources
            moving = [key for key in stage.stop if self._event_field_changes(key, "scope")]
            self._switchboard.stop([live.get(key) or self._plan.wanted[key] for key in stage.stop], moving)
            ownership.result()
        if stage.stop:
            # The stops may have taken long.
            self._check_owner()
        if stage.writes:
            self._deploy(stage.writes, purpose, f"{verb} {counted(len(stage.writes), 'resource')}")
        self._start(stage.start)

    def _start(self, keys: Collection[Key]) -> None:
        afresh = [key for key in keys if key not in self._plan.live.resources or self._event_field_changes(key)]
        self._switchboard.start([self._plan.trigger_changes[key].resource for key in keys], afresh)

    def _event_field_changes(self, key: Key, *field: str) -> bool:
        old, new = self._plan.live.resources.get(key), self._plan.wanted.get(key)
        if old is None or new is None or not runs_on_events(old):
            return False
        return bool(dig(old.properties, "typeProperties", *field) != dig(new.properties, "typeProperties", *field))

    def _deploy(self, resources: list[Resource], purpose: str, title: str) -> None:
        with self._progress.step(title, len(resources)) as step:
            for count, (batch, body) in enumerate(self._payloads(resources)):
                if count:
                    self._check_owner()
                self._deploy_patiently(batch, body, purpose)
                step.advance(len(batch))

    def _payloads(self, resources: list[Resource]) -> list[tuple[list[Resource], object]]:
        plan = self._plan
        return list(deployments_for(plan.desired.target.factory, resources, needs(plan.wanted), plan.secret_paths))

    def _deploy_patiently(self, batch: list[Resource], body: object, purpose: str) -> None:
        client, began = self._azure.client, time.monotonic()
        self.attempted.update(each.key for each in batch)
        for failures in itertools.count(1):
            with self._submitting:
                self._deploying = purpose
                result = self._azure.deployments.run(purpose, body)
                self._deploying = None
            self.written |= result.written if result.errors else {each.key for each in batch}
            batch = [each for each in batch if each.key not in result.written]
            if not (result.errors and batch):
                return
            deadline = min(error.retry_for for error in result.errors)
            out_of_time = failures > 2 and time.monotonic() - began > deadline * client.time_scale
            if out_of_time or not all(error.is_transient for error in result.errors):
                raise ArmdeployError(*(problem for error in result.errors for problem in error.problems))
            client.sleep(min(0.25 * 2**failures, 10))
            self._check_owner()
            body = self._payloads(batch)[0][1]

    def _delete(self, going: list[Resource]) -> list[Problem]:
        problems = []
        if going or self._plan.dropped_globals:
            self._check_owner()
        if going:
            problems += self._delete_resources({each.key: each for each in going})
        if self._plan.dropped_globals and not problems:
            title = f"Drop {counted(len(self._plan.dropped_globals), 'global parameter')}"
            try:
                self._deploy([self._plan.wanted[GLOBALS]], CHANGES, title)
            except ArmdeployError as error:
                problems += error.problems
        return problems

    def _delete_resources(self, going: dict[Key, Resource]) -> list[Problem]:
        users = referrers(going.values())
        graph = graph_among(going, lambda key: users[key])

        def delete_one(key: Key) -> None:
            if self.deleted.issuperset(graph[key]):
                self._delete_patiently(going[key])
                self.deleted.add(key)
                step.advance()

        with self._progress.step(f"Delete {counted(len(going), 'resource')}", len(going)) as step:
            failures = threads.run_in_order(graph, delete_one)
            step.outcome = "failed" if failures else "done"
        problems = [problem for error in failures.values() for problem in problems_of(error)]
        blocked = [each for key, each in going.items() if key not in self.deleted and key not in failures]
        return problems + ([_not_deleted(blocked, "since what uses them is still there", "")] if blocked else [])

    def _delete_patiently(self, resource: Resource) -> None:
        factory = self._azure.factory
        if runs_on_events(resource):
            # If this fails, the deletion says whether that matters.
            with suppress(AzureError):
                factory.set_subscription(resource, enabled=False)
        for pause in (0.5, 2):
            try:
                return factory.delete(resource)
            except AzureError as error:
                # The service may not have noticed yet that the referrer is gone.
                if "referenced by" not in error.reason:
                    raise
                factory.client.sleep(pause)
        return factory.delete(resource)


def _not_deleted(resources: list[Resource], why: str, hint: str) -> Problem:
    return Problem("not-deleted", f"Not deleted, {why}: {some_of((each.label for each in resources), 50)}.", hint)
