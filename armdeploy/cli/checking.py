"""The steps of `check`."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from armdeploy.adf.graph import dangling_references
from armdeploy.adf.normalization import masked_paths
from armdeploy.adf.resources import GLOBALS, Key
from armdeploy.authoring.fixing import FixResult, offer_new, remove_stale
from armdeploy.checks.advice import CODES, advise
from armdeploy.checks.environments import FORGOTTEN, forgotten_in
from armdeploy.ci.azure_pipelines import issue_commands
from armdeploy.cli.session import Session
from armdeploy.cli.survey import Survey, survey
from armdeploy.cli.terminal import show, write
from armdeploy.config.group import Group
from armdeploy.config.rules import Allowance
from armdeploy.core.problems import Exit, Problem, Refused, counted, some_of
from armdeploy.core.similarity import did_you_mean
from armdeploy.desired.model import Desired
from armdeploy.report.build import findings
from armdeploy.report.document import Report
from armdeploy.report.lines import BLANK, line, safe_json
from armdeploy.report.text import finding_section, headline, section
from armdeploy.sources.template import Template


@dataclass
class _Checked:
    summary: str = "not checked"
    problems: list[Problem] = field(default_factory=list)
    advice: list[Problem] = field(default_factory=list)
    notes: Sequence[str] = ()


def check(session: Session, environments: Sequence[str], *, fix: bool) -> Exit:
    names = [session.folder.files_for(name)[-1].stem for name in environments] or session.folder.environments
    if not names:
        raise Refused(Problem("no-groups", "There is no environment to check.", "Run `armdeploy init ENV...`."))
    templates: dict[str, Template] = {}
    found, mended = _fix(session, names, templates) if fix else (survey(session, names, templates), FixResult())
    results = {name: _check(session, name, found) for name in names}
    notes = list(dict.fromkeys(note for result in results.values() for note in result.notes))
    fixed, left = ([session.redactor.redact_known(each) for each in part] for part in (mended.done, mended.kept))
    # What stands in common.yml or the template is said once.
    problems = list(dict.fromkeys(each for result in results.values() for each in result.problems))
    advice = dict.fromkeys(each for result in results.values() for each in result.advice)
    report = Report(
        command="check",
        verdict="refused" if problems else "valid",
        headline=f"{counted(len(problems), 'problem')}." if problems else "No problems.",
        problems=findings(problems, session.redactor),
        advice=findings(advice, session.redactor),
        notes=[*fixed, *left, *map(session.redactor, notes)],
    )
    if session.as_json:
        write(sys.stdout, safe_json(report.model_dump()))
    else:
        show(
            [
                *(line(0, (f"{name}: ", "bold"), result.summary) for name, result in results.items()),
                *section("Fixed", (line(2, each) for each in fixed)),
                *section("Left for you", (line(2, each) for each in left)),
                *finding_section("Problems", report.problems, "red"),
                *finding_section("Advice", report.advice, "cyan"),
                *section("Notes", (line(2, note) for note in map(session.redactor, notes))),
                BLANK,
                headline(report),
            ]
        )
    session.tell_agent(issue_commands(report), on_stdout=not session.as_json)
    return Exit.REFUSED if problems else Exit.DONE


def _fix(session: Session, names: Sequence[str], templates: dict[str, Template]) -> tuple[Survey, FixResult]:
    done: list[str] = []
    # One edit can clear the way for another, and moves the lines that problems name.
    while True:
        found = survey(session, names, templates)
        steps = [remove_stale(names, list(found.read.values()), found.refused)]
        if not steps[0].done:
            steps += [offer_new(found.read[name]) for name in names if name in found.read]
        if not any(step.done for step in steps):
            return found, FixResult(done, [sentence for step in steps for sentence in step.kept])
        done += [sentence for step in steps for sentence in step.done]


def _check(session: Session, name: str, found: Survey) -> _Checked:
    if name in found.refused:
        return _Checked(problems=list(found.refused[name]))
    environment = found.read[name]
    desired = environment.desired
    problems = desired.rules.blocking([*desired.problems, *_dangling(desired), *_unknown_silences(environment.group)])
    has_globals = desired.merge_globals is None and GLOBALS in desired.resources
    advice = advise(
        desired.resources,
        desired.published,
        others=desired.ignored,
        global_parameters=list(desired.resources[GLOBALS].properties) if has_globals else None,
        environments=session.folder.environments,
    )
    advice += forgotten_in(environment, list(found.read.values()))
    state = counted(len(problems), "problem") if problems else "ok"
    summary = f"{state}; {counted(len(desired.resources), 'resource')} from {desired.revision.description}"
    return _Checked(summary, problems, desired.rules.unsilenced(advice), [*desired.notes, *_forewarnings(desired)])


def _unknown_silences(group: Group) -> Iterator[Problem]:
    codes = (*CODES, FORGOTTEN)
    for entry in (group.variables.expand_openly(each) for file in group.files.values() for each in file.silence):
        silence = Allowance.parse(entry)
        if silence.code not in codes:
            hint = f"{did_you_mean(silence.code, codes)}The codes are {', '.join(codes)}."
            yield Problem("bad-group", f"'{silence.code}' is no advice that can be silenced.", hint, entry.location)
        elif silence.pattern == "":
            message = f"The pattern after '{silence.code}:' is empty."
            yield Problem("bad-pattern", message, "Name what to silence, or leave the colon out.", entry.location)


def _forewarnings(desired: Desired) -> Iterator[str]:
    """Whether these refuse a release depends on the factory."""
    if desired.template_is_empty:
        yield "The template is empty, so a release would be refused rather than empty the factory."
    if masked := [each.label for each in desired.resources.values() if any(masked_paths(each))]:
        yield f"These have only asterisks for a secret, and need a patch before they can be written: {some_of(masked)}."


def _dangling(desired: Desired) -> list[Problem]:
    def exists(key: Key) -> bool:
        elsewhere = key in desired.ignored or desired.rules.ignores_label(str(key))
        return key in desired.resources or elsewhere

    hint = "Add it in dev. If it is managed elsewhere, list it under ignore:."
    return list(dangling_references(desired.resources.values(), exists, hint))
