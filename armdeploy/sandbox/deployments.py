"""Deployments: their entries in a resource group's history, and how they run."""

import json
import threading
import time
from collections import defaultdict, deque
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from http import HTTPStatus
from uuid import uuid4

from armdeploy.core.jsonvalues import Json, dig
from armdeploy.sandbox.exchange import Rejected, Reply, crashed
from armdeploy.sandbox.factory import Factories
from armdeploy.sandbox.lag import Lag
from armdeploy.sandbox.monitor import Monitoring
from armdeploy.sandbox.shared import SharedState
from armdeploy.sandbox.template import Expansion, Step

_STATUS_NAMES = {status.value: status.phrase.replace(" ", "") for status in HTTPStatus}

_STORED_AS = "deployment"
_QUOTA, _PRUNED_ABOVE, _PRUNED_TO = 800, 700, 600


@dataclass
class Deployment:
    """One entry of the history. It is plain JSON without secrets, so it can be stored as it is."""

    group_id: str
    name: str
    started: str
    timestamp: str
    state: str = "Accepted"
    correlation_id: str = field(default_factory=lambda: str(uuid4()))
    tags: Json = None
    template_hash: str = "0"
    parameters: dict[str, Json] = field(default_factory=dict)
    outputs: dict[str, Json] = field(default_factory=dict)
    resource_types: list[str] = field(default_factory=list)
    dependencies: list[Json] = field(default_factory=list)
    operations: list[Json] = field(default_factory=list)
    failures: list[Json] = field(default_factory=list)

    @classmethod
    def of(cls, expansion: Expansion, group_id: str, name: str, tags: Json, now: str) -> "Deployment":
        return cls(
            group_id,
            name,
            started=now,
            timestamp=now,
            tags=tags,
            template_hash=expansion.template_hash,
            parameters=expansion.parameters,
            outputs=expansion.outputs,
            resource_types=sorted({step.type.partition("/")[2] for step in expansion.steps if not step.monitored}),
            dependencies=[
                {"dependsOn": [need.described() for need in step.needs], **step.described()}
                for step in expansion.steps
                if step.needs
            ],
        )

    @property
    def id(self) -> str:
        return f"{self.group_id}/providers/Microsoft.Resources/deployments/{self.name}"

    @property
    def is_active(self) -> bool:
        return self.state in ("Accepted", "Running")

    def status(self) -> dict[str, Json]:
        return {"status": self.state, **self._error()}

    def view(self) -> dict[str, Json]:
        types = [{"resourceType": name, "locations": [None]} for name in self.resource_types]
        properties = {
            "templateHash": self.template_hash,
            **({"parameters": self.parameters} if self.parameters else {}),
            "mode": "Incremental",
            "provisioningState": self.state,
            "timestamp": self.timestamp,
            "duration": _duration(self.started, self.timestamp),
            "correlationId": self.correlation_id,
            "providers": [{"namespace": "Microsoft.DataFactory", "resourceTypes": types}] if types else [],
            "dependencies": self.dependencies,
            **self._error(),
        }
        if self.state == "Succeeded":
            properties |= {"outputs": self.outputs} if self.outputs else {}
            properties["outputResources"] = [{"id": each["targetResource"]["id"]} for each in self.operations]
        tags = {"tags": self.tags} if self.tags else {}
        identity = {"id": self.id, "name": self.name, "type": "Microsoft.Resources/deployments"}
        return {**identity, **tags, "properties": properties}

    def operation_view(self, operation: dict[str, Json]) -> dict[str, Json]:
        operation_id = operation["trackingId"].replace("-", "")[:16].upper()
        return {"id": f"{self.id}/operations/{operation_id}", "operationId": operation_id, "properties": {**operation}}

    def begin_operation(self, step: Step, now: str) -> dict[str, Json]:
        operation = {
            "provisioningOperation": "Create",
            "provisioningState": "Running",
            "timestamp": now,
            "duration": "PT0S",
            "trackingId": str(uuid4()),
            "targetResource": step.described(),
        }
        self.operations.append(operation)
        return operation

    def end_operation(self, operation: dict[str, Json], now: str, failure: Reply | None, *, nested: bool) -> None:
        status = _STATUS_NAMES.get(failure.status, str(failure.status)) if failure else "OK"
        operation |= {
            "provisioningState": "Failed" if failure else "Succeeded",
            "duration": _duration(operation["timestamp"], now),
            "timestamp": now,
            "statusCode": status,
        }
        if failure:
            error = dig(failure.body, "error") or {"code": status, "message": "The resource could not be written."}
            operation["statusMessage"] = {"status": "Failed", "error": error}
            in_a_string = json.dumps({"error": error}, indent=2).replace("\n", "\r\n")
            self.failures.append({"code": status, "message": in_a_string} if nested else error)

    def end(self, state: str, now: str) -> None:
        self.state, self.timestamp = state, now
        for operation in self.operations:
            if operation["provisioningState"] == "Running":
                operation["provisioningState"] = "Canceled"

    def _error(self) -> dict[str, Json]:
        if self.state != "Failed":
            return {}
        message = (
            "At least one resource deployment operation failed. Please list deployment operations for details."
            " Please see https://aka.ms/arm-deployment-operations for usage details."
        )
        return {"error": {"code": "DeploymentFailed", "target": self.id, "message": message, "details": self.failures}}


def _duration(start: str, end: str) -> str:
    return f"PT{(datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds():.7f}S"


class History:
    """Each resource group's deployments, with their quota. Callers hold the sandbox's lock."""

    def __init__(self, shared: SharedState) -> None:
        self._shared = shared
        self.lag = Lag(shared)
        self.bodies: dict[str, bytes] = {}
        """Each deployment as it was sent, by its id in lower case. It may hold secrets, so it is not stored."""
        self.replaced: dict[str, Json] = {}
        """How each replaced deployment ended, by its correlation id."""
        self._groups: defaultdict[str, dict[str, Deployment]] = defaultdict(dict)
        for group, row in shared.store.rows(_STORED_AS):
            deployment = Deployment(**row)
            self._groups[group][deployment.name.lower()] = deployment
            if deployment.is_active:
                deployment.end("Canceled", deployment.timestamp)

    def newest_first(self, group_id: str) -> list[Deployment]:
        return list(reversed(self._groups[group_id.lower()].values()))

    def find(self, group_id: str, name: str) -> Deployment | None:
        return self._groups[group_id.lower()].get(name.lower())

    def get(self, group_id: str, name: str) -> Deployment:
        if deployment := self.find(group_id, name):
            return deployment
        raise not_found(name)

    def accept(self, deployment: Deployment) -> None:
        """Adds a deployment, which is active until `end`."""
        group = self._groups[deployment.group_id.lower()]
        previous = group.get(deployment.name.lower())
        if previous and previous.is_active:
            if self._shared.behaviour.active_deployment_conflicts:
                raise _still_active(previous)
            self.end(previous, "Canceled")
        if not previous and (count := len(group)) >= _QUOTA:
            # As in Azure, the refusal itself starts the pruning, so a second try passes.
            self._prune(deployment.group_id)
            message = (
                f"Creating the deployment '{deployment.name}' would exceed the quota of '{_QUOTA}'. The current"
                f" deployment count is '{count}', please delete some deployments before creating a new one."
            )
            raise Rejected(409, "DeploymentQuotaExceeded", message)
        if previous:
            self.replaced[previous.correlation_id] = previous.status()
        invisible_reads = self._shared.settings.surprises.invisible_reads
        self.lag.note_write(deployment.id, previous and previous.view(), invisible_reads)
        self._add(deployment)
        self._shared.begin_work()
        self._prune(deployment.group_id)

    def end(self, deployment: Deployment, state: str) -> None:
        if deployment.is_active:
            deployment.end(state, self._shared.clock.timestamp())
            self._shared.end_work()
            self._save(deployment)

    def remove(self, deployment: Deployment) -> None:
        if deployment.is_active:
            raise _still_active(deployment)
        group, name = deployment.group_id.lower(), deployment.name.lower()
        del self._groups[group][name]
        self.bodies.pop(deployment.id.lower(), None)
        self.lag.note_write(deployment.id, deployment.view())
        self._shared.store.remove(_STORED_AS, group, name)

    def fill(self, group_id: str, count: int) -> None:
        now = self._shared.clock.timestamp()
        for _ in range(count):
            deployment = Deployment(group_id, "", now, now, "Succeeded")
            deployment.name = f"other-{deployment.correlation_id}"
            self._add(deployment)

    def _add(self, deployment: Deployment) -> None:
        group, name = self._groups[deployment.group_id.lower()], deployment.name.lower()
        group.pop(name, None)
        group[name] = deployment
        self._save(deployment)

    def _save(self, deployment: Deployment) -> None:
        self._shared.store.save(_STORED_AS, deployment.group_id.lower(), deployment.name.lower(), vars(deployment))

    def _prune(self, group_id: str) -> None:
        group = self._groups[group_id.lower()]
        if len(group) > _PRUNED_ABOVE and not self._shared.access.locks_on(group_id):
            for deployment in [each for each in group.values() if not each.is_active][: len(group) - _PRUNED_TO]:
                self.remove(deployment)


def not_found(name: str) -> Rejected:
    return Rejected(404, "DeploymentNotFound", f"Deployment '{name}' could not be found.")


def _still_active(deployment: Deployment) -> Rejected:
    started = datetime.fromisoformat(deployment.started)
    message = (
        f"Unable to edit or replace deployment '{deployment.name}': previous deployment from '{started:%x %X}'"
        f" is still active (expiration time is '{started + timedelta(days=7):%x %X}')."
    )
    return Rejected(409, "DeploymentActive", message)


class DeploymentRun:
    def __init__(
        self,
        shared: SharedState,
        factories: Factories,
        monitoring: Monitoring,
        history: History,
        deployment: Deployment,
        steps: list[Step],
    ) -> None:
        self._shared, self._factories, self._history, self._deployment = shared, factories, history, deployment
        self._monitoring = monitoring
        self._ready = deque(step for step in steps if not step.needs)
        self._unmet = {step: len(step.needs) for step in steps}
        self._dependents = defaultdict(list)
        for step in steps:
            for need in step.needs:
                self._dependents[need].append(step)
        self._workers = 0

    def start(self, not_before: float) -> None:
        """Starts the run at `not_before`, a `time.monotonic()`. Call it with the lock held."""
        self._deployment.state = "Running"
        self._add_worker(not_before)

    def _add_worker(self, not_before: float = 0) -> None:
        self._workers += 1
        threading.Thread(target=self._work, args=(not_before,), name="sandbox-deployment", daemon=True).start()

    def _work(self, not_before: float) -> None:
        self._shared.wait(not_before - time.monotonic())
        while step := self._take():
            self._run(step)

    def _take(self) -> Step | None:
        """Returns the next step for this worker. The last worker to find none ends the deployment."""
        with self._shared.lock:
            if self._shared.closing.is_set():
                self._history.end(self._deployment, "Canceled")
            if self._ready and self._deployment.is_active:
                step = self._ready.popleft()
                if self._ready and self._workers < self._shared.settings.arm_width:
                    self._add_worker()
                return step
            self._workers -= 1
            if not self._workers:
                self._history.end(self._deployment, "Failed" if self._deployment.failures else "Succeeded")
            return None

    def _run(self, step: Step) -> None:
        shared, deployment = self._shared, self._deployment
        with shared.lock:
            if not deployment.is_active:
                return
            operation = deployment.begin_operation(step, shared.clock.timestamp())
        failure = shared.ask_write_hook(step.key, step.body.get("properties"))
        with shared.after(shared.delays.write):
            if not deployment.is_active or shared.closing.is_set():
                return
            failure = failure or self._write(step)
            nested = shared.behaviour.nested_failure_details
            deployment.end_operation(operation, shared.clock.timestamp(), failure, nested=nested)
            for dependent in () if failure else self._dependents[step]:
                self._unmet[dependent] -= 1
                if not self._unmet[dependent]:
                    self._ready.append(dependent)

    def _write(self, step: Step) -> Reply | None:
        try:
            self._shared.access.check_locks("write", step.id)
            if step.monitored:
                self._monitoring.write(step.monitored, step.body, step.exposed)
            elif step.address:
                factory = self._factories.get(step.factory_id)
                with factory.lagging(step.address):
                    factory.write(step.address, step.body.get("properties"), exposed=step.exposed)
            else:
                self._factories.write(step.factory_id, step.body, step.exposed)
        except Rejected as rejection:
            return rejection.reply
        except Exception:
            return crashed()
        return None
