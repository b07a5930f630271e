"""`validate`: finds the faults in a source itself, with dev's values. It needs no Azure and no variable groups."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

from armdeploy.actions.context import Context
from armdeploy.adf.resources import GLOBALS, parse_label, split_globals
from armdeploy.checks.cycles import cycles_among
from armdeploy.checks.registry import advise, by_rule, silence_problems, validate_allowances
from armdeploy.checks.validation.model import Fault
from armdeploy.checks.validation.rules import ILLEGAL_NAME, faults_in, new_faults, not_among
from armdeploy.checks.validation.scopes import missing_offline, new_factory
from armdeploy.checks.validation.wording import Wording
from armdeploy.config.group import from_here
from armdeploy.config.rules import Rules
from armdeploy.config.shared_settings import shared_settings
from armdeploy.core.problems import Problem, Refused, counted
from armdeploy.report.build import findings
from armdeploy.report.document import Report
from armdeploy.secrets.masking import Redactor
from armdeploy.sources.expansion import expand_as_published
from armdeploy.sources.locate import Source, read_source
from armdeploy.sources.template import Template, load_template


@dataclass(frozen=True)
class _Found:
    faults: list[Fault]
    problems: list[Problem]
    """Those of a whole resource or of several: a cycle, or an entry of the template that cannot be read."""
    advice: list[Problem]


class _Validation:
    def __init__(self, template: Template, rules: Rules, redactor: Redactor) -> None:
        self._template, self._rules = template, rules
        self._expansion = expand_as_published(template)
        every = {key: each.without_service_fields() for key, each in self._expansion.resources.items()}
        self._factory = new_factory(split_globals(every), rules)
        self.resources = {key: each for key, each in self._factory.resources.items() if not rules.ignores(each)}
        for secret in (secret for each in every.values() for secret in each.secrets.values()):
            redactor.learn(secret.value)

    def find(self) -> _Found:
        unread = self._expansion.problems
        broken = {parse_label(label) for each in unread for label in each.subjects}
        whole = {key: each for key, each in self.resources.items() if key not in broken}
        # A name that comes from a parameter without a default is no fault, and may be any name.
        problems = [each for each in unread if each.code != "unset-parameter"]
        missing = [
            replace(each, refuses=len(problems) == len(unread))
            for each in missing_offline(whole, self._factory, self._rules)
            if not any(key.name == each.name.lower() for key in broken)
        ]
        problems = [replace(each, code=ILLEGAL_NAME) if each.code == "bad-name" else each for each in problems]
        cycles = cycles_among(self.resources.values(), "create")
        return _Found(
            [*missing, *faults_in(whole, self._factory)],
            [*problems, *cycles],
            list(self._template.export.dropped_runs if self._template.export else ()),
        )

    def find_with_general_advice(self) -> _Found:
        every, own_globals = self._factory.resources, self._expansion.resources.get(GLOBALS)
        files = self._template.source.git_files
        known = list(own_globals.properties) if own_globals and not (files and len(files.specs) > 1) else None
        advice = advise(self.resources, every, others=every, global_parameters=known, environments=())
        located = [replace(each, location=every[parse_label(each.subjects[0])].location) for each in advice]
        found = self.find()
        return replace(found, advice=[*found.advice, *located])

    def worded(self, found: _Found) -> tuple[list[Problem], list[Problem]]:
        """Returns the problems, allowed or not, and the advice."""
        resources = self._factory.resources
        wording = Wording(resources, locate=self._template.location_of_property)

        def located(problem: Problem) -> Problem:
            resource = resources.get(parse_label(problem.subjects[0])) if problem.subjects else None
            return replace(problem, location=wording.location(resource)) if resource else problem

        problems = [*map(located, found.problems), *(wording.problem(each) for each in found.faults if each.refuses)]
        advice = [*(wording.problem(each) for each in found.faults if not each.refuses), *found.advice]
        return problems, by_rule(self._rules.unsilenced(self._rules.blocking(advice)))


def validate_template(template: Template, rules: Rules, redactor: Redactor) -> tuple[list[Problem], list[Problem]]:
    """Returns the problems that `rules` do not allow, and the advice. `redactor` learns the template's secrets."""
    validation = _Validation(template, rules, redactor)
    problems, advice = validation.worded(validation.find())
    return rules.blocking(problems), advice


def validate(context: Context, base: str | None = None) -> Report:
    """Validates the source. With `base`, it reports only what that source lacks."""
    settings, redactor = shared_settings(context.groups, context.flags, context.environ), context.redactor
    rules = settings.rules
    validate_allowances(rules.allow)
    template = _load(read_source(settings.source, settings.root, fetch=False))
    validation = _Validation(template, rules, redactor)
    found = validation.find_with_general_advice()
    notes = [f"Read {counted(len(validation.resources), 'resource')} from {template.source.description}."]
    if base is not None:
        try:
            source = read_source(from_here(base) or base, settings.root, fetch=False)
            earlier = _Validation(_load(source), rules, redactor).find_with_general_advice()
        except Refused as refusal:
            # The change may repair the base, or add the first factory. A base that does not exist is a mistake.
            if refusal.problems[0].code in ("bad-source", "missing-source", "several-factories"):
                raise
            notes.append(f"The base cannot be read, so every fault counts as new. {refusal.problems[0].message}")
        else:
            count, found = _refusals(found), _new(found, earlier)
            if old := count - _refusals(found):
                notes.append(f"Left out: {counted(old, 'fault')} that {source.description} has too.")
    every, advice = validation.worded(found)
    problems = [*silence_problems(rules.silence), *rules.blocking(every)]
    noun = "problem" if base is None else "new problem"
    return Report(
        command="validate",
        verdict="refused" if problems else "valid",
        headline=f"{counted(len(problems), noun)}." if problems else f"No {noun}s.",
        problems=findings(problems, redactor),
        allowed=findings(filter(rules.allows, every), redactor),
        advice=findings(advice, redactor),
        notes=list(map(redactor, notes)),
    )


def _load(source: Source) -> Template:
    """Git-mode files may hold the files of several factories. No fault depends on which of them is dev's."""
    if (files := source.git_files) and files.specs and not files.chosen_factory:
        source = replace(source, git_files=replace(files, chosen_factory=min(files.specs)))
    return load_template(source)


def _refusals(found: _Found) -> int:
    return len(found.problems) + sum(each.refuses for each in found.faults)


def _new(found: _Found, earlier: _Found) -> _Found:
    def identity(problem: Problem) -> Hashable:
        return problem.code, frozenset(map(str.lower, problem.subjects))

    return _Found(
        new_faults(found.faults, earlier.faults),
        not_among(found.problems, earlier.problems, identity),
        not_among(found.advice, earlier.advice, identity),
    )
