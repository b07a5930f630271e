"""The report's sections, in the order in which an approver needs them, and their form for a terminal or a log."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from armdeploy.core.problems import some_of
from armdeploy.report.advice import AdviceGroup, advice_groups
from armdeploy.report.answers import (
    by_outcome,
    negative_answers,
    schedules_by_urgency,
    triggers_by_urgency,
    value_groups,
)
from armdeploy.report.change_lines import body_lines, changes_lines, flow_lines, outcome_mark, value_lines
from armdeploy.report.document import ChangeEntry, EnvironmentEntry, Finding, ReasonEntry, Report
from armdeploy.report.lines import BLANK, Line, line, signed_line

NOT_READ = "The factory was not read for a plan, so this does not say what would change."

_WHERE_ALL_IS = "--report plan.html or --report plan.txt has all."
_MOST_FINDINGS = 100
_MOST_OF_ONE_RULE = 5
_MOST_VALUES = 15
_MOST_NAMES = 20
# How much of an appendix a terminal or a log gets.
_MOST_IN_APPENDIX = 10
_MOST_APPENDIX_LINES = 200
_STYLES = {"good": "bold green", "pending": "bold", "bad": "bold red"}


@dataclass(frozen=True)
class _Details:
    """A change's title and more lines, which are made only as far as they are read."""

    change: ChangeEntry
    lines: Callable[[ChangeEntry], Iterator[Line]]
    where: str

    def __iter__(self) -> Iterator[Line]:
        what = {"create": "new", "delete": "deleted"}.get(self.change.action, "changed")
        yield line(2, (self.change.label, "bold"), (f"  ({what}{self.where})", "dim"))
        yield from self.lines(self.change)


class Section(NamedTuple):
    title: str
    entries: Sequence[Iterable[Line]]
    """An entry's first line can stand without the rest."""
    is_vital: bool = False
    is_diff: bool = False
    lists_findings: bool = False
    is_appendix: bool = False
    """Whether it shows more of resources that are listed already. An entry is then shown whole or not at all."""
    most: int | None = None
    """How many entries a screen or a comment gets, each of them whole."""
    subject: str = ""
    """A user's name that ends the title."""


def sections(report: Report) -> list[Section]:
    has_failed = report.state is not None
    planned = ", as planned" if has_failed else ""
    drop = outcome_mark(report.drop_outcome if has_failed else None)
    dropped = [[signed_line(2, "-", (f"global parameter {name}", "bold red"), drop)] for name in report.drops]
    deletions = changes_lines(report.deletions, with_outcomes=has_failed)
    changes = changes_lines(report.of("create", "update"), with_outcomes=has_failed)
    values = [list(value_lines(group)) for group in value_groups(report.values)]
    resends = [each.label + outcome_mark(each.outcome if has_failed else None)[0][1:] for each in report.of("resend")]
    schedules = (
        line(2, (f"{s.action:<7}", "bold"), s.trigger, (f" {s.verb} ", "dim"), f"{s.pipeline} {s.when}".rstrip())
        for s in schedules_by_urgency(report)
    )
    held_back = (line(2, f"{each.action:<7}", each.resource, (f": {each.reason}", "dim")) for each in report.held_back)
    steps = (line(2, f"{step.outcome:<7}{step.seconds:6.1f} s  {step.title}") for step in report.steps)
    runs = (line(2, (each.pipeline, "bold"), f" {each.in_words}", (f": {each.effect}", "dim")) for each in report.runs)
    tests = (line(2, f"{each.outcome:<10}", each.in_words) for each in report.verifications)
    every = [
        Section("Problems", finding_entries(report.problems, "red"), is_vital=True, lists_findings=True),
        _outcome_section(report),
        Section("Deletions", [*dropped, *deletions], is_vital=True, is_diff=True),
        Section("Deletions deferred to the next release", _with_reasons(report.deferred), is_vital=True),
        Section(f"Schedules{planned}", _each_alone(schedules), is_vital=True),
        _trigger_section(report),
        Section(f"Environment values{planned}", values, is_vital=True, is_diff=True, most=_MOST_VALUES),
        Section("Runs in progress", _each_alone(runs)),
        Section("Smoke tests", _each_alone(tests)),
        Section("Brought along by the selection", _with_reasons(report.brought_along)),
        Section("Changes", changes, is_diff=True),
        *(section for each in report.environments for section in _environment_sections(each)),
        Section("Explained by the variable groups", changes_lines(report.explained), is_diff=True),
        *_appendices(report),
        Section("Commits since the deployed one", _each_alone(line(2, each) for each in report.commit_lines)),
        Section("Allowed", finding_entries(_allowed(report), "yellow"), lists_findings=True),
        Section("Resent, as Azure hides their secrets", [[line(2, some_of(resends, _MOST_NAMES))]] if resends else []),
        Section(report.kept_title, _with_reasons(report.kept)),
        Section("Held back", _each_alone(held_back)),
        Section("Advice", advice_entries(report.advice)),
        Section("Notes", _each_alone(line(2, note) for note in report.notes)),
        Section("Steps", _each_alone(steps)),
    ]
    return [section for section in every if section.entries]


def _trigger_section(report: Report) -> Section:
    triggers = triggers_by_urgency(report)
    if report.state is None:
        rows = (line(2, (f"{t.action:<6}", "bold"), t.name, (f"  ({t.reason})", "dim")) for t in triggers)
        return Section("Triggers", _each_alone(rows), is_vital=True)
    rows = (
        line(2, (f"{t.ended:<8}", "bold red" if t.is_wrongly_off else "bold"), t.name, (f"  ({t.ending})", "dim"))
        for t in triggers
    )
    return Section("Triggers, as they ended", _each_alone(rows), is_vital=True)


def _appendices(report: Report) -> list[Section]:
    changes = [
        *((each, "") for each in report.of("create", "update")),
        *((each, f" in {environment.name}") for environment in report.environments for each in environment.changes),
        *((each, "") for each in report.deletions),
    ]
    flows = [
        _Details(each, lambda change: flow_lines(change.activities), where)
        for each, where in changes
        if each.activities and (each.action == "create" or any(d.changes_flow for d in each.differences))
    ]
    bodies = [_Details(each, body_lines, where) for each, where in changes if each.body]
    return [
        Section("Flow", flows, is_diff=True, is_appendix=True),
        Section("New and deleted resources in full", bodies, is_diff=True, is_appendix=True),
    ]


def _environment_sections(environment: EnvironmentEntry) -> list[Section]:
    problems, changes = finding_entries(environment.problems, "red"), environment.changes
    entries = changes_lines(changes) or [[line(2, "No changes.")]] * (not problems)
    return [
        Section("Problems in", problems, is_vital=True, lists_findings=True, subject=environment.name),
        Section("In", entries, is_diff=True, subject=environment.name),
    ]


def finding_entries(findings: Sequence[Finding], colour: str, indent: int = 2) -> list[list[Line]]:
    return [
        [
            line(
                indent,
                (f"{each.location}: " if each.location else "", "bold"),
                each.message,
                (f" [{each.code}]", colour),
            ),
            *(line(indent + 2, (hint, "dim")) for hint in each.hint.split("\n") if hint),
        ]
        for each in findings
    ]


def advice_entries(advice: Sequence[Finding]) -> list[list[Line]]:
    """Returns one entry for each rule."""
    return [list(_advice_lines(group)) for group in advice_groups(advice)]


def _advice_lines(group: AdviceGroup) -> Iterator[Line]:
    reasons = [line(4, (reason, "dim")) for reason in group.reasons]
    if len(group.findings) == 1:
        yield from (*finding_entries(group.findings, "cyan")[0], *reasons)
        return
    yield line(2, f"{len(group.findings):,} findings", (f" [{group.code}]", "cyan"))
    yield from reasons
    for each in group.findings[:_MOST_OF_ONE_RULE]:
        yield line(4, "- ", (f"{each.location}: " if each.location else "", "bold"), each.message)
        yield from (line(6, (hint, "dim")) for hint in each.hint.split("\n") if hint)
    if (more := len(group.findings) - _MOST_OF_ONE_RULE) > 0:
        yield line(4, f"... and {more:,} more, which --format json lists.")


def _allowed(report: Report) -> list[Finding]:
    return [each.model_copy(update={"hint": ""}) for each in report.allowed]


def _with_reasons(entries: Iterable[ReasonEntry]) -> list[list[Line]]:
    return _each_alone(line(2, each.resource, (f": {each.reason}", "dim")) for each in entries)


def _each_alone(lines: Iterable[Line]) -> list[list[Line]]:
    return [[each] for each in lines]


def render_text(report: Report) -> str:
    return "".join(f"{each}\n" for each in report_lines(report, is_whole=True))


def report_lines(report: Report, *, is_whole: bool = False) -> Iterator[Line]:
    """A file gets the appendices whole. On a screen they would bury the plan."""
    yield from _heading(report)
    yield BLANK
    yield headline(report)
    yield from _state(report)
    if report.totals is None and report.is_of_plan:
        yield line(0, (NOT_READ, "dim"))
    elif report.totals and report.severity == "bad":
        yield line(0, f"The plan: {report.totals.in_words}.")
    if report.allowed:
        yield line(0, (f"Allowed: {report.allowed_in_words}.", "yellow"))
    if answers := negative_answers(report):
        yield line(0, " ".join(answers.values()))
    for part in sections(report):
        yield from section(f"{part.title} {part.subject}".strip(), _shown(part, is_whole))
    yield from _backup(report)


def _shown(part: Section, is_whole: bool) -> Iterator[Line]:
    if part.lists_findings:
        yield from _first_findings(part.entries, 2)
    elif part.is_appendix and not is_whole:
        yield from _short_entries(part.entries)
    else:
        most = None if is_whole else part.most
        yield from chain.from_iterable(part.entries[:most])
        if most and len(part.entries) > most:
            yield line(2, (f"... and {len(part.entries) - most:,} more. {_WHERE_ALL_IS}", "dim"))


def _short_entries(entries: Sequence[Iterable[Line]]) -> Iterator[Line]:
    room, left_out = _MOST_APPENDIX_LINES, len(entries)
    for entry in entries if len(entries) <= _MOST_IN_APPENDIX else ():
        if len(lines := list(islice(entry, room + 1))) <= room:
            room, left_out = room - len(lines), left_out - 1
            yield from lines
    if left_out:
        count = f"{left_out:,} more" if left_out < len(entries) else f"{left_out:,}"
        yield line(2, (f"{count} left out for length. {_WHERE_ALL_IS}", "dim"))


def _state(report: Report) -> Iterator[Line]:
    if state := report.state:
        yield line(0, (state.summary, "bold"))
        for step in state.next_steps:
            yield from (line(2, (step.command, "bold cyan")), line(4, step.purpose))


def _outcome_section(report: Report) -> Section:
    rows = (
        line(2, (f"{outcome.replace('-', ' '):<15}", "bold"), some_of(labels, _MOST_NAMES))
        for outcome, labels in by_outcome(report).items()
    )
    return Section("Changes, as they ended", _each_alone(rows), is_vital=True)


def ending_lines(report: Report, notes_shown: Sequence[str]) -> Iterator[Line]:
    """Yields the end of a release's output, when its plan was shown before it."""
    if report.state:
        yield from (BLANK, *_state(report))
    yield from finding_section("Problems", report.problems, "red")
    if report.state:
        for part in (_outcome_section(report), _trigger_section(report)):
            yield from section(part.title, _first_findings(part.entries, 2))
    yield from section("Notes", (line(2, note) for note in report.notes if note not in notes_shown))
    yield BLANK
    yield headline(report)
    yield from (line(0, (f"{title}: {text}", "dim")) for title, text in report.provenance if title == "Run")
    yield from _backup(report)


def offline_lines(report: Report, notes: Sequence[str]) -> Iterator[Line]:
    """Yields the findings and the verdict of a command that makes no plan."""
    yield from finding_section("Problems", report.problems, "red")
    yield from finding_section("Allowed", _allowed(report), "yellow")
    yield from section("Advice", chain.from_iterable(advice_entries(report.advice)))
    yield from section("Notes", (line(2, note) for note in notes))
    yield BLANK
    yield headline(report)


def headline(report: Report) -> Line:
    return line(0, (report.headline, _STYLES[report.severity]))


def section(title: str, lines: Iterable[Line]) -> list[Line]:
    body = list(lines)
    return [BLANK, line(0, (title, "bold underline")), *body] if body else []


def finding_section(title: str, findings: Sequence[Finding], colour: str) -> list[Line]:
    return section(title, finding_lines(findings, colour, 2))


def finding_lines(findings: Sequence[Finding], colour: str, indent: int) -> Iterator[Line]:
    return _first_findings(finding_entries(findings, colour, indent), indent)


def _first_findings(entries: Sequence[Iterable[Line]], indent: int) -> Iterator[Line]:
    for entry in entries[:_MOST_FINDINGS]:
        yield from entry
    if len(entries) > _MOST_FINDINGS:
        yield line(indent, f"... and {len(entries) - _MOST_FINDINGS:,} more, which --format json lists.")


def _backup(report: Report) -> list[Line]:
    return [line(0, (f"Backup: {report.backup}", "dim"))] if report.backup else []


def _heading(report: Report) -> Iterator[Line]:
    where = " (sandbox)" if report.target and report.target.sandbox else ""
    yield line(0, (f"armdeploy {report.command} {report.environment or ''}".strip() + where, "bold"))
    if target := report.target:
        yield line(2, ("Target  ", "dim"), f"{target.factory} in {target.resource_group}")
        yield line(10, (f"subscription {target.subscription}", "dim"))
    if source := report.source:
        yield line(2, ("Source  ", "dim"), source.description)
        if source.commit:
            yield line(10, (f"commit {source.commit[:10]}, {source.commit_time}", "dim"))
    yield from (line(2, (f"{title:<8}", "dim"), text) for title, text in report.provenance)
