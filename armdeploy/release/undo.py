"""Takes back a failed deployment, or the change to a trigger that will not start. Each is a plan from the backup."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from armdeploy.adf.graph import reach, referrers
from armdeploy.adf.kinds import LINKED_SERVICES, RUNTIMES, TRIGGERS
from armdeploy.adf.resources import Key, Resources, keyed, labels_of, parse_label
from armdeploy.azure.factory import LiveFactory
from armdeploy.checks.writes import kind_of_runtime
from armdeploy.config.rules import Allowance, Rules
from armdeploy.core.problems import ArmdeployError, Problem, some_of
from armdeploy.plan.model import Plan
from armdeploy.plan.planner import make_plan
from armdeploy.plan.restore import goal_from_backup
from armdeploy.plan.restore_secrets import SecretSources, unverified_secret
from armdeploy.plan.stages import make_stages
from armdeploy.release import phases
from armdeploy.release.context import Phase, RunContext, RunState, run_phase
from armdeploy.release.outcome import collecting
from armdeploy.release.read_back import read_back_after_starts
from armdeploy.secrets.classifier import find_typed_secrets

_UNDO_PHASES: tuple[Phase, ...] = (
    phases.start_triggers,
    phases.delete_resources,
    phases.drop_global_parameters,
    read_back_after_starts,
)


def undo(run: RunContext, state: RunState) -> RunState:
    run.triggers.wait()
    run.triggers.keep_paused(run.plan.left_paused - run.plan.joining)
    problems = list(_still_unverified(run, state))
    with collecting(problems):
        if not run.deployer.log.attempted:
            return replace(state.with_problems(problems), undone=not problems)
        with run.progress.step("Find what was written"):
            # After a takeover, the deployment of that name is no longer ours to cancel.
            run.lock.check()
            run.deployer.end_deployment()
            live = _read_after_failure(run, problems)
        before, attempted = run.plan.live.resources, run.deployer.log.attempted
        written = {
            key
            for key, each in live.resources.items()
            if each.arm_key in attempted and (key not in before or each.text != before[key].text)
        }
        reported = {
            each.key
            for each in run.plan.of("create", "update")
            if each.is_visible and each.key in run.deployer.log.written
        }
        if unseen := labels_of(run.plan.wanted[key] for key in reported - written):
            problems.append(
                Problem("not-restored", f"Azure reports {some_of(unseen)} as written, and does not show it.")
            )
        runtimes = [live.resources[key] for key in sorted(written - before.keys()) if _awaits_node(run.plan, key)]
        result = _take_back(run, live, written - keyed(runtimes).keys(), run.backup.was_running)
        hint = "Register its node in Studio, then release again."
        kept = [
            each.problem("not-restored", f"The new {each.label} stays, as it needs a node.", hint) for each in runtimes
        ]
        resent = [each for each in run.plan.of("resend") if each.resource.arm_key in attempted]
        if resent and not run.plan.of("create", "update"):
            message = "This release only resent secrets, and that cannot be undone."
            problems.append(Problem("not-restored", message, "If a secret is wrong, fix it and release again."))
        state = replace(
            result,
            problems=(*state.problems, *problems, *result.problems, *kept),
            notes=[*state.notes, *result.notes],
            deployed=False,
            unverified=result.unverified + len(resent),
            verifications=state.verifications,
        )
        return replace(state, undone=not (problems or result.problems or kept))
    hint = "Release again to complete it, or run `armdeploy rollback`."
    return state.with_problems([*problems, Problem("not-restored", "The undo failed too.", hint)])


def _read_after_failure(run: RunContext, problems: list[Problem]) -> LiveFactory:
    """Reads what may have been written. If Azure Monitor does not answer, the factory can still be undone."""
    factory = run.clients.factory
    touched = {key: each for key, each in factory.monitoring.items() if key in run.deployer.log.attempted}
    try:
        live = replace(factory, monitoring=touched).read_after_writes()
    except ArmdeployError as error:
        if not touched:
            raise
        problems += error.problems
        live, touched = replace(factory, monitoring={}).read_after_writes(), {}
    before = run.plan.live.resources.items()
    unread = {key: each for key, each in before if not each.kind.in_factory and key not in touched}
    return replace(live, resources={**unread, **live.resources})


def _still_unverified(run: RunContext, state: RunState) -> Iterator[Problem]:
    """An undo takes back only this run. If an earlier one was never verified, the fault may lie in that."""
    record, has_failed = run.plan.record, any(not each.succeeded for each in state.verifications)
    if has_failed and record and record.has_unverified_changes:
        message = "The release before this one was never verified, and its changes are still deployed."
        yield Problem("not-restored", message, "Release a fix, or take it back with `armdeploy rollback`.")


def restart_predecessors(run: RunContext, state: RunState) -> RunState:
    """Starts each old trigger again whose successors all failed to start."""
    run.triggers.wait()
    back = run.triggers.fall_back(run.plan.handovers, _changing_triggers(run.plan))
    return replace(state.with_problems(back.problems), fallen_back=back.restarted, abandoned=back.abandoned)


def restore_refused_triggers(run: RunContext, state: RunState) -> RunState:
    """Takes back the edit or the handover of a trigger that Azure refuses to start.

    The triggers with which it exchanges work go back too, so that no schedule is lost or doubled.
    """
    plan, log, triggers = run.plan, run.triggers.log, _changing_triggers(run.plan)
    handovers = plan.handovers
    # `restart_predecessors` has done all that can be done for these.
    restartable = handovers.restartable(log.failures.keys())
    taking_over = {new for new, olds in handovers.predecessors.items() if not olds <= restartable}
    if not (refused := log.refused & (taking_over | plan.edited_triggers)):
        return state
    group = handovers.going_back_with(refused) - state.abandoned
    updated = group & handovers.updated
    successors = {key for key in group if not plan.runs_before(key)}
    stopped = reach(successors, referrers(each for key, each in triggers.items() if key in log.started).__getitem__)
    run.triggers.stop([triggers[key] for key in stopped])
    run.triggers.abandon(successors)
    # A window that depends on one of them could not start either.
    off = set(filter(plan.runs_before, log.refused | stopped))
    states = {triggers[key].label: plan.runs_before(key) for key in group | off}
    result = _take_back(run, run.clients.factory.read(), updated, states)
    run.triggers.wait()
    restored = updated & result.written.keys()
    endings = dict.fromkeys(restored, "has its earlier settings back") | dict.fromkeys(successors, "stays off")
    because = f", since it works together with {some_of(labels_of(triggers[key] for key in refused))}."
    hint = "Fix the trigger in dev, or the cause, and release again."
    problems = [
        triggers[key].problem(
            "trigger-restored",
            f"{triggers[key].label} {ending}" + (f". {log.reasons[key]}" if key in refused else because),
            hint,
        )
        for key, ending in sorted(endings.items())
    ]
    return replace(
        state.with_problems([*problems, *result.problems]),
        written={**state.written, **result.written},
        read=state.read | updated,
        fallen_back=state.fallen_back | restored | (group - updated - successors),
        abandoned=state.abandoned | successors,
    )


def _changing_triggers(plan: Plan) -> Resources:
    return {key: change.resource for key, change in plan.trigger_changes.items()}


def _take_back(run: RunContext, live: LiveFactory, keys: Collection[Key], was_running: dict[str, bool]) -> RunState:
    plan = _plan_undo(run, live, keys, was_running)
    # Reading the factory took time.
    run.lock.check()
    direct = {key for key in run.deployer.log.direct if key.type == TRIGGERS and not run.plan.secret_paths(key)}
    undoing = replace(run, plan=plan, stages=make_stages(plan, direct), is_undo=True)
    result = phases.retire_triggers(undoing, phases.deploy_changes(undoing, RunState(notes=plan.diagnostics.notes)))
    for phase in _UNDO_PHASES:
        result = run_phase(phase, undoing, result)
    assert plan.desired.restoring
    kept = [Problem("not-restored", f"{each.label} is not removed: {each.reason}.") for each in plan.kept]
    unverified = [
        each.problem("not-restored", unverified_secret(each), "") for each in plan.desired.restoring.unverified
    ]
    result = result.with_problems([*plan.diagnostics.not_restored, *kept, *unverified])
    return replace(result, unverified=len(unverified))


def _plan_undo(run: RunContext, live: LiveFactory, keys: Collection[Key], was_running: dict[str, bool]) -> Plan:
    failed = run.plan
    backup = run.backup.changed(
        resources=[saved for saved in run.backup.resources if saved.resource().key in keys],
        created=[label for label in run.backup.created if parse_label(label) in keys],
        recreated={},
        was_running=was_running,
    )
    # All that the undo deletes was created a moment ago.
    rules = Rules(
        pause=failed.rules.pause,
        drain=failed.rules.drain,
        ignore=failed.rules.ignore,
        allow=(Allowance("delete-infrastructure"),),
    )
    desired, sources = failed.desired, SecretSources(failed.afterwards.get, before_run=failed.live.resources)
    scope = replace(failed.scope, rules=rules)
    goal = goal_from_backup(backup, desired.environment, desired.target, scope, live.resources, sources)
    return make_plan(goal, live, None)


def _awaits_node(plan: Plan, key: Key) -> bool:
    """Whether it is a self-hosted runtime without whose node the release cannot store a secret."""
    if key.type != RUNTIMES or kind_of_runtime(plan.wanted[key]) != "selfhosted":
        return False
    services = (each for each in plan.wanted.values() if each.type == LINKED_SERVICES and key in each.references)
    return any(each.secrets or any(find_typed_secrets(each.properties)) for each in services)
