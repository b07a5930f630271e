"""`check`: validates the variable groups against the template and each other, offline, and can fix them."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from armdeploy.actions.context import Context
from armdeploy.adf.normalization import masked_paths
from armdeploy.authoring.fixing import FixResult, offer_new, remove_stale
from armdeploy.authoring.offers import with_dev_values
from armdeploy.checks.registry import by_rule, offline_advice, offline_problems, silence_problems, validate_environment
from armdeploy.config.group import Flags
from armdeploy.core.problems import Problem, Refused, counted, some_of
from armdeploy.desired.global_parameters import inherits_outside, unset_outside_globals
from armdeploy.desired.model import Environment
from armdeploy.report.build import findings
from armdeploy.report.document import Report
from armdeploy.sources.locate import read_source
from armdeploy.sources.template import Template, load_template


@dataclass(frozen=True)
class CheckResult:
    report: Report
    summaries: dict[str, str]
    """One line for each environment."""
    fixes: FixResult
    notes: list[str]


@dataclass
class _Environments:
    read: dict[str, Environment] = field(default_factory=dict)
    refused: dict[str, Sequence[Problem]] = field(default_factory=dict)


def check(context: Context, environments: Sequence[str] = (), *, fix: bool = False) -> CheckResult:
    names = [context.folder.files_for(name)[-1].stem for name in environments] or context.folder.environments
    if not names:
        raise Refused(Problem("no-groups", "There is no environment to check.", "Run `armdeploy init ENV...`."))
    read = partial(_read_all, context, names, {})
    found, fixes = _fix(names, read) if fix else (read(), FixResult())
    summaries, problems, advice, notes = {}, list[Problem](), list[Problem](), list[str]()
    for name in names:
        if (environment := found.read.get(name)) is None:
            summaries[name] = "not checked"
            problems += found.refused[name]
            continue
        refused, advised = validate_environment(environment)
        own, desired = [*with_dev_values(_problems(environment), environment), *refused], environment.desired
        source = environment.template.source.description_with_commit
        resources = f"{counted(len(desired.inputs.evaluated), 'resource')} from {source}"
        summaries[name] = f"{counted(len(own), 'problem') if own else 'ok'}; {resources}"
        problems += own
        advice += advised
        advice += offline_advice(environment, list(found.read.values()), context.folder.environments)
        notes += [*environment.diagnostics.notes, *_warnings(environment)]
    # A problem in common.yml or the template is reported once.
    problems, redactor = list(dict.fromkeys(problems)), context.redactor
    notes = list(map(redactor, dict.fromkeys(notes)))
    fixes = FixResult(*(list(map(redactor.redact_known, part)) for part in (fixes.done, fixes.kept)))
    report = Report(
        command="check",
        verdict="refused" if problems else "valid",
        headline=f"{counted(len(problems), 'problem')}." if problems else "No problems.",
        problems=findings(problems, redactor),
        advice=findings(by_rule(advice), redactor),
        notes=[*fixes.done, *fixes.kept, *notes],
    )
    return CheckResult(report, summaries, fixes, notes)


def _read_all(context: Context, chosen: Collection[str], templates: dict[str, Template]) -> _Environments:
    """Reads every environment, to compare them. The flags apply only to the chosen ones."""
    result = _Environments()
    for name in context.folder.environments:
        try:
            group = context.group(name, context.flags if name in chosen else Flags())
            if group.source not in templates:
                templates[group.source] = load_template(read_source(group.source, group.root, fetch=False))
            result.read[name] = context.build(templates[group.source], group)
        except Refused as refusal:
            result.refused[name] = refusal.problems
    return result


def _fix(names: Sequence[str], read: Callable[[], _Environments]) -> tuple[_Environments, FixResult]:
    done: list[str] = []
    # One edit can make another possible, and moves the lines that problems name.
    while True:
        found = read()
        steps = [remove_stale(names, list(found.read.values()), found.refused)]
        if not steps[0].done:
            steps += [offer_new(found.read[name]) for name in names if name in found.read]
        if not any(step.done for step in steps):
            return found, FixResult(done, [sentence for step in steps for sentence in step.kept])
        done += [sentence for step in steps for sentence in step.done]


def _problems(environment: Environment) -> list[Problem]:
    rules = environment.scope.rules
    return rules.blocking([*offline_problems(environment), *silence_problems(rules.silence)])


def _warnings(environment: Environment) -> Iterator[str]:
    """Yields what may refuse a release, depending on the live factory."""
    if environment.diagnostics.template_is_empty:
        yield "The template is empty, so a release would be refused rather than empty the factory."
    unset, outside = unset_outside_globals(environment), environment.template.outside_global_parameters
    yield from (f"{each.location}: {each.message}" for each in outside.problems if unset)
    if names := [
        each.name for key, each in outside.resources.items() if key in unset and not inherits_outside(environment, each)
    ]:
        yield (
            f"{environment.name} neither sets nor inherits these global parameters, which stand outside the template: "
            f"{some_of(names)}. A release is refused if its factory lacks one."
        )
    if masked := [each.label for each in environment.desired.resources.values() if any(masked_paths(each))]:
        yield f"These have only asterisks for a secret, and need a patch before they can be written: {some_of(masked)}."
