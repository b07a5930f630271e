"""What the phases of a run work with, and the state that they pass on."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from armdeploy.adf.resources import GLOBALS, Key, Resource, Resources
from armdeploy.azure.runs import PipelineRun
from armdeploy.core.problems import Problem
from armdeploy.core.progress import Progress
from armdeploy.plan.model import Change, Plan
from armdeploy.plan.stages import Stages
from armdeploy.release.deployer import Deployer
from armdeploy.release.early_reads import EarlyReads
from armdeploy.release.outcome import Verification, problems_of
from armdeploy.release.triggers import TriggerController
from armdeploy.state import transitions
from armdeploy.state.backup import Backup
from armdeploy.state.clients import FactoryClients
from armdeploy.state.lock import Lock


@dataclass(frozen=True)
class RunContext:
    plan: Plan
    stages: Stages
    backup: Backup
    clients: FactoryClients
    lock: Lock
    triggers: TriggerController
    deployer: Deployer
    early_reads: EarlyReads
    progress: Progress
    wait_until_safe: Callable[[], None]
    """Waits until the backup is stored and the lock is confirmed. Nothing is deployed or deleted before that."""
    is_undo: bool = False


@dataclass(frozen=True)
class RunState:
    problems: tuple[Problem, ...] = ()
    notes: Sequence[str] = ()
    deployed: bool = False
    """Whether all creations and updates were written. What fails after that undoes nothing."""
    may_delete: bool = True
    dropped_globals: bool = False
    undone: bool = False
    read: frozenset[Key] = frozenset()
    """The changes that were read back."""
    written: Mapping[Key, transitions.Written] = field(default_factory=dict)
    """What was written and read back, by the run or by its undo."""
    wrong_triggers: Sequence[Resource] = ()
    fallen_back: frozenset[Key] = frozenset()
    """Triggers that run as they did before, because a start failed."""
    abandoned: frozenset[Key] = frozenset()
    """Triggers that stay off, because the ones that they replace run on."""
    found: Resources | None = None
    """The factory as it was read after a failed deployment and its undo."""
    unverified: int = 0
    """How many resources the undo gave their earlier settings with today's secret."""
    verifications: tuple[Verification, ...] = ()
    needed_by: Mapping[Key, list[PipelineRun]] = field(default_factory=dict)
    """The deletions that wait, each with the pipeline runs that may need it."""
    deployed_at: float | None = None
    """When the deployment ended, by Azure's clock. It is known only if pipeline runs are in progress."""
    deferred: Mapping[Key, str] = field(default_factory=dict)
    """The deletions that are left for the next release, each with the reason."""

    def with_problems(self, problems: Iterable[Problem]) -> "RunState":
        return replace(self, problems=(*self.problems, *problems))


Phase: TypeAlias = Callable[[RunContext, RunState], RunState]


def run_phase(phase: Phase, run: RunContext, state: RunState) -> RunState:
    """Turns a phase's error into problems, so that the later phases still start the triggers and free the lock."""
    try:
        return phase(run, state)
    except Exception as error:
        return replace(state.with_problems(problems_of(error)), may_delete=False)


def triggers_due(run: RunContext, state: RunState) -> list[Resource]:
    """Lists the triggers that should be running by now, and are not known to be."""
    log, changes = run.triggers.log, run.plan.trigger_changes
    if not state.deployed:
        # After a cancel nothing is undone, so a successor that has switched does its predecessor's work.
        edited = run.plan.edited_triggers
        switched = set() if state.problems else (edited & run.deployer.log.written) | (log.started - edited)
        replaced = run.plan.handovers.replaced(switched)
        stopped = (each for key, each in log.stopped.items() if key not in replaced)
        return [each for each in stopped if each.key not in changes or changes[each.key].running_before]
    return [
        change.resource
        for key, change in changes.items()
        if (change.running_after or key in state.fallen_back)
        and key not in state.abandoned
        and (key in log.stopped or not (change.running_before or key in log.started))
    ]


def start_what_is_due(run: RunContext, state: RunState) -> None:
    run.triggers.wait()
    failed = run.triggers.log.failures
    run.triggers.start([each for each in triggers_due(run, state) if each.key not in failed])
    run.triggers.wait()


def applied_changes(run: RunContext, state: RunState) -> list[Change]:
    """Lists the changes that Azure has accepted."""
    log = run.deployer.log
    deleted = log.deleted | ({GLOBALS} if state.dropped_globals else set())
    written = log.written | (deleted & {GLOBALS})
    return [
        each for each in run.plan.changes if each.resource.arm_key in (deleted if each.action == "delete" else written)
    ]
