"""The commands to run after a failure. People paste them, so each has the options that decide what it touches."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from armdeploy.adf.resources import Target
from armdeploy.config.group import Flags
from armdeploy.core.files import DEFAULT_GROUPS, display_path
from armdeploy.core.shell import join
from armdeploy.plan.model import Plan
from armdeploy.release.outcome import Ending
from armdeploy.report.document import NextStep, Report

_UNWRITTEN = ("failed", "undone", "not-attempted")
# Not `pause` or `resume`: without their patterns, they would touch every trigger.
_BARE_COMMAND = re.compile(r"`armdeploy (rollback|recover|history|plan|status)`")


@dataclass(frozen=True)
class Invocation:
    """What the run was given on the command line."""

    groups: Path = DEFAULT_GROUPS
    flags: Flags = field(default_factory=Flags)


def with_environment(text: str, environment: str, target: Target, invocation: Invocation, *, sandbox: bool) -> str:
    """Completes each command that the text names with no arguments. The code that words a hint knows none."""
    words = [environment, *_same_factory(target, invocation, sandbox=sandbox)]
    return _BARE_COMMAND.sub(lambda found: f"`armdeploy {found[1]} {join(words)}`", text)


def next_steps(
    report: Report, plan: Plan, outcomes: Counter[str], ending: Ending, invocation: Invocation
) -> Iterator[NextStep]:
    def step(command: str, purpose: str, *flags: str) -> NextStep:
        same = _same_factory(plan.desired.target, invocation, sandbox=bool(report.target and report.target.sandbox))
        words = ["armdeploy", command, plan.desired.environment, *flags, *same]
        return NextStep(command=join(words), purpose=purpose)

    if ending.is_taken_over:
        yield step("status", "Shows whether the other run has ended, and what the factory has.")
        return
    if ending.needs_recovery or any(each.is_wrongly_off or each.ended == "unknown" for each in report.triggers):
        yield step("recover", "Run this first. It starts the triggers that should be running.")
    run = "Run" if report.verdict == "cancelled" else "Fix the cause. Then run"
    again = f"{run} this, with any other options that you gave,"
    if plan.desired.maintenance:
        # A start that failed is no longer paused, so only `recover` tries it again.
        if not ending.is_deployed:
            yield step(plan.action, f"{again} to try again.", *plan.desired.maintenance.patterns)
        return
    if restoring := plan.desired.restoring:
        if set(outcomes) <= {"done"} and plan.diagnostics.not_restored:
            yield step("plan", "Shows how the factory now differs from the source.")
        else:
            to = [] if restoring.to is None else ["--to", str(restoring.to)]
            yield step("rollback", f"{again} to finish the rollback.", *to, *_same_changes(plan, invocation.flags))
        return
    has_written = any(each not in _UNWRITTEN for each in outcomes)
    purpose = f"{again} to {'finish the release' if has_written else 'try again'}."
    yield step("release", purpose, *_same_changes(plan, invocation.flags))
    if has_written and report.backup:
        yield step("rollback", "Or run this, to go back to the factory as it was before.")


def _same_factory(target: Target, invocation: Invocation, *, sandbox: bool) -> Iterator[str]:
    if invocation.groups.absolute() != DEFAULT_GROUPS.absolute():
        yield from ("--groups", display_path(invocation.groups))
    for assignment in invocation.flags.assignments:
        yield from ("--set", assignment) if _names_target(assignment, target) else ()
    if sandbox:
        yield "--sandbox"


def _same_changes(plan: Plan, flags: Flags) -> Iterator[str]:
    """Takes what it can from the plan, which also has the options of a saved plan."""
    if flags.source:
        yield from ("--source", flags.source)
    if origin := plan.desired.revision.promoted_from:
        yield from ("--from", origin)
    for option in plan.rules.selection.options:
        yield from option
    if not plan.rules.delete:
        yield "--no-delete"
    if not plan.rules.verify:
        yield "--no-verify"


def _names_target(assignment: str, target: Target) -> bool:
    """Whether the value is a part of the target's names, which the report shows. Another may be a secret."""
    value = assignment.partition("=")[2].lower()
    return any(value in name.lower() for name in (target.subscription, target.resource_group, target.factory))
