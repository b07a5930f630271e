"""Every guard and piece of advice, with its code and whether it can be lifted, and the functions that run them."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import chain

from armdeploy.adf.resources import Resource, Resources, global_set, report_order
from armdeploy.checks import (
    advice,
    credentials,
    cycles,
    deletions,
    history,
    invalid_settings,
    monitoring,
    patterns,
    preflight,
    runtimes,
    schedules,
    selection,
    triggers,
    writes,
)
from armdeploy.checks.dev_values import dev_values
from armdeploy.checks.environments import FORGOTTEN, forgotten_in
from armdeploy.checks.validation import scopes
from armdeploy.checks.validation.reads import UNDEFINED_GLOBAL
from armdeploy.checks.validation.references import MISSING_REFERENCE
from armdeploy.checks.validation.rules import ADVISING, REFUSING, faults_in
from armdeploy.checks.validation.wording import Wording
from armdeploy.config.rules import Allowance, Rules
from armdeploy.core.problems import Location, Problem, Refused, WrongUsage
from armdeploy.core.similarity import did_you_mean
from armdeploy.desired.model import Environment, Goal
from armdeploy.plan.model import Plan
from armdeploy.secrets.structure import SecureParameters
from armdeploy.sources.export.repairs import NAME_COLLISION, NESTED_FILE

WRITTEN_SECRET = "written-secret"
_OTHER_NAMES = {"missing-global-parameter": UNDEFINED_GLOBAL}
"""Codes that `silence:` takes too."""


class Allow(Enum):
    """Where a guard can be lifted."""

    NEVER = auto()
    FLAG = auto()
    """Only with --allow, for one run."""
    PATTERN = auto()
    """With --allow, or in a variable group for what a pattern names."""
    OFFLINE = auto()
    """As PATTERN, but never in a plan, since Azure is certain to refuse the release."""
    ANYWHERE = auto()


@dataclass(frozen=True)
class Guard:
    """A check that refuses. With no function, it only names a code for --allow, which other code consults."""

    code: str
    allow: Allow = Allow.NEVER
    on_plan: Callable[[Plan], Iterable[Problem]] | None = None
    offline: Callable[[Goal], Iterable[Problem]] | None = None


@dataclass(frozen=True)
class Advice:
    """A check that never refuses. `silence:` turns it off."""

    code: str
    rule: Callable[[Resource, advice.AdviceContext], str | None] | None = None
    why: str = ""


CHECKS: tuple[Guard | Advice, ...] = (
    Guard("stale-override", Allow.PATTERN, patterns.near_misses),
    Guard("placeholder", Allow.PATTERN),
    Guard("dev-value", Allow.PATTERN, offline=dev_values),
    Guard("same-factory", Allow.FLAG),
    Guard("selection", on_plan=selection.unmatched_patterns),
    Guard("promotion"),
    Guard("smoke-test", on_plan=writes.missing_smoke_tests),
    Guard("takeover", Allow.FLAG),
    Guard("preflight", Allow.FLAG, preflight.preflight),
    Guard("git-factory", Allow.ANYWHERE, history.git_factory),
    Guard("older-source", Allow.FLAG, history.older_source),
    Guard("lost-record", Allow.FLAG, history.lost_record),
    Guard("partial-rollback", Allow.FLAG, history.partial_rollback),
    Guard("read-back", Allow.PATTERN),
    Guard("mass-delete", Allow.FLAG, deletions.mass_delete),
    Guard("mass-delete", Allow.FLAG, deletions.mass_delete_of_monitoring),
    Guard("delete-infrastructure", Allow.PATTERN),
    Guard("running-trigger", Allow.PATTERN, deletions.running_trigger),
    Guard("drift", Allow.PATTERN, history.drift),
    Guard("drift", Allow.PATTERN, monitoring.name_taken),
    Guard("unknown-base", Allow.PATTERN),
    Guard("live-value", Allow.PATTERN),
    Guard("backfill", Allow.PATTERN, triggers.backfill),
    Guard("tumbling-window", on_plan=triggers.fixed_window),
    Guard("trigger-cannot-start", on_plan=triggers.stopped_upstream),
    Guard("lost-schedule", Allow.PATTERN, schedules.lost_schedule),
    Guard("lost-schedule", Allow.PATTERN, schedules.ended_by_dates),
    Guard("lost-schedule", Allow.PATTERN, schedules.skipped_windows),
    Guard("lost-schedule", Allow.PATTERN, schedules.waiting_window),
    Guard("lost-schedule", Allow.PATTERN, selection.lost_schedule),
    Guard("new-schedule", Allow.PATTERN, selection.double_schedule),
    Guard("new-schedule", Allow.PATTERN, schedules.new_schedule),
    Guard("new-schedule", Allow.PATTERN, schedules.double_schedule),
    Guard("missing-argument", Allow.PATTERN, selection.missing_argument),
    Guard(MISSING_REFERENCE, Allow.OFFLINE, scopes.missing_in_plan),
    Guard(MISSING_REFERENCE, Allow.OFFLINE, monitoring.missing_action_groups),
    Guard(monitoring.DIAGNOSTIC_CONFLICT, Allow.PATTERN, monitoring.diagnostic_conflicts),
    Guard("masked-secret", on_plan=credentials.masked_secrets),
    Guard("lost-credential", Allow.PATTERN, credentials.lost_credential),
    Guard("runtime-kind", on_plan=writes.runtime_kind),
    Guard("private-endpoint", on_plan=writes.private_endpoints),
    Guard("too-large", on_plan=writes.sizes),
    Guard("started-runtime", Allow.PATTERN, runtimes.started_runtime),
    Guard(runtimes.NEEDS_NODE, Allow.PATTERN, runtimes.needs_node),
    Guard(cycles.PIPELINE_CYCLE, Allow.PATTERN, cycles.in_plan),
    Guard(cycles.REFERENCE_CYCLE, Allow.PATTERN),
    # `CheckedPlan` finds the faults of all validation rules, and their advice, in one pass.
    *(Guard(code, Allow.PATTERN) for code in REFUSING),
    # What the export of Git-mode files leaves out.
    Guard("unknown-argument", Allow.PATTERN),
    Guard(NESTED_FILE, Allow.PATTERN),
    Advice(
        WRITTEN_SECRET,
        advice.written_secret,
        "Anyone who can read the repository has it, for ever. Change it, and keep the new one in Key Vault.",
    ),
    Advice(
        "environment-name",
        advice.named_after_environment,
        "A name is the same in every environment, so it misleads in all but one. Name it for its job.",
    ),
    Advice(
        "seven-day-timeout",
        advice.seven_day_timeouts,
        "An activity that hangs will run, and cost money, for a week before anyone is told. Set a real timeout.",
    ),
    Advice(
        "parallel-set-variable",
        advice.racing_variables,
        "All iterations share one variable and overwrite each other. "
        "Make the loop sequential, or move its body to a pipeline of its own.",
    ),
    Advice("unused", advice.unused, "It must still be configured, secured and released everywhere. Delete it in dev."),
    Advice(
        "ignored-time-zone",
        invalid_settings.ignored_time_zone,
        "Azure reads a time that ends in Z as UTC, whatever the time zone says. For local time, remove the Z.",
    ),
    Advice(FORGOTTEN),
    Advice(NESTED_FILE),
    Advice(NAME_COLLISION),
    *map(Advice, ADVISING),
    # Guards whose findings are advice where they stop no release.
    Advice(runtimes.NEEDS_NODE),
    Advice(cycles.PIPELINE_CYCLE),
    Advice(cycles.REFERENCE_CYCLE),
    *map(Advice, (MISSING_REFERENCE, *REFUSING)),
)
GUARDS = [check for check in CHECKS if isinstance(check, Guard)]
ADVICE = {check.code: check for check in CHECKS if isinstance(check, Advice)}
ALLOWABLE = {guard.code: guard.allow for guard in GUARDS if guard.allow is not Allow.NEVER}


class CheckedPlan:
    """A plan with the verdict of every guard. Making one runs them, so a release cannot get an unchecked plan."""

    def __init__(self, plan: Plan) -> None:
        found = offline_problems(plan)
        found += (problem for guard in GUARDS if guard.on_plan for problem in guard.on_plan(plan))
        faults, self.validation_advice = scopes.in_plan(plan)
        self._plan, self._found = plan, tuple(dict.fromkeys([*found, *faults]))

    @property
    def plan(self) -> Plan:
        return self._plan

    @property
    def problems(self) -> list[Problem]:
        return [each for each in self._found if not self._is_allowed(each)]

    @property
    def allowed(self) -> list[Problem]:
        return list(filter(self._is_allowed, self._found))

    def _is_allowed(self, problem: Problem) -> bool:
        return ALLOWABLE.get(problem.code) is not Allow.OFFLINE and self._plan.rules.allows(problem)


def offline_problems(goal: Goal) -> list[Problem]:
    """Lists what can be found without Azure, whether it is allowed or not."""
    found = (problem for guard in GUARDS if guard.offline for problem in guard.offline(goal))
    return [*goal.diagnostics.problems, *found]


def validate_environment(environment: Environment) -> tuple[list[Problem], list[Problem]]:
    """Returns the faults that `check` refuses, and those that are advice: a plan judges them by what it would do."""
    desired, scope = environment.desired, environment.scope
    every = {**scope.ignored, **desired.resources}
    factory = scopes.new_factory(
        every, scope.rules, global_set(every.values()).properties if scope.owns_globals else None
    )
    wording = Wording(factory.resources, desired.origins, environment.diagnostics.locate)
    problems, others = list[Problem](), list[Problem]()
    for each in (
        *scopes.missing_offline(desired.resources, factory, scope.rules),
        *faults_in(desired.resources, factory),
    ):
        is_refused = each.refuses and each.code in (MISSING_REFERENCE, *invalid_settings.REFUSED_BY_CHECK)
        offers_allow = is_refused and each.code != MISSING_REFERENCE
        (problems if is_refused else others).append(wording.problem(each, offers_allow=offers_allow))
    # A factory that already holds the cycle, or the runtime, takes these.
    others += cycles.cycles_among(desired.resources.values(), "create")
    others += runtimes.needs_node_in_new_factory(environment)
    others += [each.problem for each in environment.template.repairs if not scope.rules.ignores_label(str(each.key))]
    return scope.rules.blocking(problems), unsilenced(scope.rules, scope.rules.blocking(others))


def unsilenced(rules: Rules, found: Iterable[Problem]) -> list[Problem]:
    silence = tuple(replace(each, code=_OTHER_NAMES.get(each.code, each.code)) for each in rules.silence)
    return replace(rules, silence=silence).unsilenced(found)


def by_rule(found: Iterable[Problem]) -> list[Problem]:
    """Puts the advice of each rule together, with the faults that would refuse a release first."""
    ranks = {code: (code not in ALLOWABLE, rank) for rank, code in enumerate(ADVICE)}
    return sorted(dict.fromkeys(found), key=lambda each: ranks[each.code])


def advise(
    resources: Resources,
    published: Resources,
    *,
    others: Resources,
    environments: Collection[str],
    only: str | None = None,
    parameters: SecureParameters | None = None,
) -> list[Problem]:
    """Gives at most one finding for each resource and rule. `others` is what else the factory will hold."""
    context = advice.AdviceContext(
        published,
        {key for resource in chain(resources.values(), others.values()) for key in resource.references},
        advice.environment_words(environments),
        parameters or SecureParameters(published.values()),
    )
    return [
        resource.problem(each.code, f"{resource.label} {message}.", each.why)
        for resource in (resources[key] for key in sorted(resources, key=report_order))
        for each in ADVICE.values()
        if each.rule and only in (None, each.code) and (message := each.rule(resource, context))
    ]


def validate_allowances(allowances: Iterable[Allowance]) -> None:
    """Raises WrongUsage for a bad --allow, and Refused for a bad `allow:` in a variable group."""
    faults = [(each.location, fault) for each in allowances if (fault := _allowance_fault(each))]
    if in_flags := [Problem("bad-allow", *fault, Location("--allow")) for where, fault in faults if where is None]:
        raise WrongUsage(*in_flags)
    if faults:
        raise Refused(*(Problem("bad-allow", *fault, where) for where, fault in faults))


def silence_problems(silences: Iterable[Allowance]) -> Iterator[Problem]:
    for each in silences:
        if each.code not in ADVICE and each.code not in _OTHER_NAMES:
            hint = f"{did_you_mean(each.code, ADVICE)}The codes are {', '.join(ADVICE)}."
            yield Problem("bad-group", f"'{each.code}' is not advice that can be silenced.", hint, each.location)
        elif each.pattern == "":
            message = f"The pattern after '{each.code}:' is empty."
            yield Problem("bad-pattern", message, "Name what to silence, or leave the colon out.", each.location)


def _allowance_fault(allowance: Allowance) -> tuple[str, str] | None:
    code, allow = allowance.code, ALLOWABLE.get(allowance.code)
    if allow is None:
        hint = f"{did_you_mean(code, ALLOWABLE)}The guards are {', '.join(sorted(ALLOWABLE))}."
        return f"'{code}' is not a guard that can be allowed.", hint
    if allowance.pattern == "":
        return f"The pattern after '{code}:' is empty.", "Name what to allow."
    once = f"To lift it for one run, pass --allow {code}."
    if allowance.location and allow is Allow.FLAG:
        return f"'{code}' cannot be allowed in a file.", once
    if allowance.location and allow in (Allow.PATTERN, Allow.OFFLINE) and allowance.pattern is None:
        return f"In a file, write '{code}:PATTERN' to say what it is allowed for.", once
    return None


def plan_advice(checked: CheckedPlan, environments: Sequence[str], parameters: SecureParameters) -> list[Problem]:
    plan = checked.plan
    changed = {change.key: change.resource for change in plan.of("create", "update")}
    if not changed or plan.desired.restoring:
        return []
    after = plan.afterwards
    found = advise(
        changed,
        plan.diagnostics.published,
        others={key: each for key, each in after.items() if key not in changed},
        environments=environments,
        parameters=parameters,
    )
    return by_rule(unsilenced(plan.rules, [*found, *plan.rules.blocking(checked.validation_advice)]))


def offline_advice(environment: Environment, every: Sequence[Environment], names: Sequence[str]) -> list[Problem]:
    resources, scope = environment.desired.resources, environment.scope
    published = environment.diagnostics.published
    found = advise(resources, published, others=scope.ignored, environments=names)
    return unsilenced(scope.rules, [*found, *forgotten_in(environment, every)])
