"""Builds the report as a run goes on. All text passes the redactor here, so no renderer can leak a secret."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from armdeploy.adf.resources import Key, Target, labels_of
from armdeploy.checks.patterns import unmatched_ignores
from armdeploy.checks.registry import CheckedPlan, plan_advice
from armdeploy.core.files import display_path
from armdeploy.core.jsonvalues import Json
from armdeploy.core.paths import value_at
from armdeploy.core.problems import Exit, Problem, counted, format_time, some_of
from armdeploy.core.progress import Step
from armdeploy.core.shell import requote
from armdeploy.desired.model import Revision
from armdeploy.plan.diff import Diff, Side
from armdeploy.plan.model import Plan
from armdeploy.release.outcome import RunResult, nothing_written
from armdeploy.report import document
from armdeploy.report.describing import Describer, secure_parameters
from armdeploy.report.factory_state import with_ending
from armdeploy.report.headline import brought_back, diff_headline, headline_of, totals_of
from armdeploy.report.held_back import brought_along, held_back
from armdeploy.report.next_steps import Invocation, with_environment
from armdeploy.report.runs import deferred_deletions, runs_in_progress, smoke_tests
from armdeploy.report.schedules import schedule_entries
from armdeploy.secrets.masking import Redactor
from armdeploy.secrets.repeats import DISTINCTIVE_LENGTH
from armdeploy.secrets.structure import SecureParameters, typed_in_secrets
from armdeploy.secrets.values import is_secure_string

NO_RECORD = (
    "This factory has no release record, so armdeploy cannot tell hotfixes from changes. The first release writes one."
)

# These problems may echo a request. armdeploy's other messages quote no value.
_MAY_ECHO_SECRETS = ("azure", "sign-in", "internal", "trigger-left-off", "trigger-restored", "verify-failed")


@dataclass
class ReportBuilder:
    """Collects what is known so far, so that a run that ends early still has a report."""

    command: str
    redactor: Redactor
    sandbox: bool = False
    invocation: Invocation = field(default_factory=Invocation)
    environment: str | None = None
    target: Target | None = None
    revision: Revision | None = None
    notes: list[str] = field(default_factory=list)
    recovered: int | None = None
    """If a dead run was recovered first: how many triggers that started."""
    _unverified: int = 0
    _deferred: Collection[Key] = ()
    _notes_on_runs: Sequence[str] = ()
    _planned: dict[str, object] = field(default_factory=dict)
    _plan: Plan | None = None
    _old_secrets: list[str] = field(default_factory=list, repr=False)

    def add_plan(self, checked: CheckedPlan, environments: Sequence[str]) -> None:
        plan = checked.plan
        self._plan, self.revision = plan, plan.desired.revision
        self._old_secrets = replaced_secrets(plan)
        redactor = self.redactor.including(self._old_secrets)
        commits = plan.past.lineage and plan.past.lineage.new
        runs, self._notes_on_runs = runs_in_progress(plan)
        # Masking and the advice on written secrets both search each new body.
        parameters = secure_parameters(plan, searches={})
        self._planned = {
            **_changes_of(plan, redactor, parameters),
            "allowed": findings(checked.allowed, redactor),
            "advice": findings(plan_advice(checked, environments, parameters), redactor),
            "deployed": document.RunEntry.of(plan.record.last) if plan.record and plan.record.last else None,
            "commits": commits and document.Reach(count=commits.count, names=list(map(redactor, commits.newest))),
            "undoes": list(plan.desired.restoring.undoes) if plan.desired.restoring else [],
            "dropped_global_parameters": [each.name for each in plan.dropped_globals],
            "kept": [document.ReasonEntry(resource=each.label, reason=each.reason) for each in plan.kept],
            # A mistyped pattern holds everything back, and that list would bury the problem.
            "held_back": [] if any(each.code == "selection" for each in checked.problems) else held_back(plan),
            "brought_along": brought_along(plan),
            "runs": runs,
            "verifications": list(smoke_tests(plan)),
            "triggers": [
                document.TriggerEntry(
                    action=change.action, type=key.type, name=change.resource.name, reason=change.reason
                )
                for key, change in plan.shown_trigger_changes.items()
            ],
        }

    def pasteable(self, text: str) -> str:
        """Puts this run's environment into the commands that the text suggests. A diff may have two."""
        if self.environment and self.target and self.command != "diff":
            return with_environment(text, self.environment, self.target, self.invocation, sandbox=self.sandbox)
        return text

    def with_pasteable_hints(self, problems: Iterable[Problem]) -> list[Problem]:
        return [replace(each, hint=self.pasteable(each.hint)) for each in problems]

    def described(self, diff: Diff) -> list[document.ChangeEntry]:
        """Returns a diff's changes, for the `explained` and `environments` of `compared`."""
        return Describer(diff, self.redactor).changes if diff.changes else []

    def compared(
        self,
        diff: Diff,
        old: Side,
        new: Side,
        explained: Sequence[document.ChangeEntry] = (),
        environments: Sequence[document.EnvironmentEntry] = (),
    ) -> document.Report:
        totals = totals_of(diff)
        has_changes = diff.has_changes or any(each.changes for each in environments)
        report = document.Report(
            command=self.command,
            verdict="changes" if has_changes else "no-changes",
            headline=diff_headline(totals, len(explained), environments, is_new=not old.exists),
            explained=list(explained),
            environments=list(environments),
            sides=[
                document.SideEntry(**dict(_source(each.revision)), environment=each.environment, exists=each.exists)
                for each in (old, new)
            ],
            totals=totals,
            notes=self.notes,
        )
        return report.model_copy(update=_changes_of(diff, self.redactor) | {"has_changes": has_changes})

    def planned(self) -> document.Report:
        return self.report("changes" if self._plan and self._plan.has_changes else "no-changes")

    def failed(self, problems: Sequence[Problem], code: Exit) -> document.Report:
        """Returns the report of a run that ended with an error before it changed the factory."""
        report = self.report("error" if code == Exit.FAILED else "refused", problems)
        was_to_write = report.verdict == "error" and self.command in ("release", "rollback")
        if was_to_write and self._plan:
            return with_ending(report, self._plan, nothing_written(self._plan), self.invocation)
        return report

    def ended(self, outcome: RunResult, steps: Iterable[Step]) -> document.Report:
        self._unverified, self._deferred = outcome.unverified, outcome.deferred
        report = self.report(outcome.result, outcome.problems, outcome.notes)
        entries = [
            document.StepEntry(title=step.title, outcome=step.outcome, seconds=round(step.seconds, 2)) for step in steps
        ]
        backup, run = outcome.backup and display_path(outcome.backup), outcome.run and document.RunEntry.of(outcome.run)
        assert self._plan
        about_runs = {
            "verifications": list(smoke_tests(self._plan, outcome.verifications)),
            "deferred": deferred_deletions(self._plan, outcome.deferred),
        }
        report = report.model_copy(update={"steps": entries, "backup": backup, "run": run, **about_runs})
        return with_ending(report, self._plan, outcome.ending, self.invocation) if outcome.ending else report

    def report(
        self, verdict: document.Verdict, problems: Sequence[Problem] = (), notes: Sequence[str] = ()
    ) -> document.Report:
        plan, target, revision = self._plan, self.target, self.revision
        echoed = typed_secrets(plan) if plan and any(map(may_echo_secrets, problems)) else []
        redactor = self.redactor.including(self._old_secrets)
        of_plan = list(_notes_on(plan)) if plan else []
        every_note = dict.fromkeys([*self.notes, *of_plan, *self._notes_on_runs, *notes])
        report = document.Report(
            command=self.command,
            verdict=verdict,
            headline=headline_of(
                verdict,
                plan,
                problems,
                recovered=self.recovered,
                unverified=self._unverified,
                deferred=self._deferred,
            ),
            environment=self.environment,
            target=document.TargetEntry(**vars(target), sandbox=self.sandbox) if target else None,
            source=_source(revision) if revision and revision.description else None,
            totals=totals_of(plan) if plan else None,
            problems=findings(self.with_pasteable_hints(problems), redactor, echoed),
            notes=[redactor(self.pasteable(note)) for note in every_note],
        )
        if self.command == "diff":
            headline = f"Not compared: {counted(len(problems), 'problem')}."
            return report.model_copy(update={"headline": headline, "environment": None, "target": None})
        return report.model_copy(update=self._planned)


def _source(revision: Revision) -> document.SourceEntry:
    time = format_time(revision.commit_time) if revision.commit_time else None
    return document.SourceEntry(description=revision.description, commit=revision.commit, commit_time=time)


def _changes_of(plan: Plan, redactor: Redactor, parameters: SecureParameters | None = None) -> dict[str, object]:
    """Returns the report's fields that a plan and a diff share."""
    describer = Describer(plan, redactor, parameters) if plan.changes else None
    return {
        "changes": describer.changes if describer else [],
        "values": describer.values if describer and not isinstance(plan, Diff) else [],
        "graph": describer.impact_graph() if describer else [],
        "schedules": schedule_entries(plan, redactor),
        "has_changes": plan.has_changes,
    }


def _notes_on(plan: Plan) -> Iterator[str]:
    yield from plan.diagnostics.notes
    if not (plan.record or plan.past.trace or plan.desired.maintenance):
        yield NO_RECORD
    yield from unmatched_ignores(plan)
    staying = (plan.afterwards[key] for key in plan.stopped_by_hand & plan.afterwards.keys())
    if off := labels_of(each for each in staying if not (plan.runs_afterwards(each.key) or plan.rules.ignores(each))):
        yield (
            f"Someone has stopped {some_of(off, 20)}, and armdeploy does not start it. "
            "Start it by hand, or say under `triggers` whether it is started or stopped."
        )
    if paused := labels_of(plan.afterwards[key] for key in plan.paused_afterwards):
        yield f"These stay paused until `armdeploy resume {plan.desired.environment}`: {some_of(paused, 50)}."
    if skipped := labels_of(plan.not_resent):
        yield f"The secrets of {some_of(skipped)} are not resent while it is started. To change one, stop it first."
    if again := brought_back(plan):
        yield f"A rollback took back the same change to {some_of(again, 20)}."


def may_echo_secrets(problem: Problem) -> bool:
    return problem.code in _MAY_ECHO_SECRETS


def findings(problems: Iterable[Problem], redactor: Redactor, sent: Sequence[str] = ()) -> list[document.Finding]:
    """`sent` lists more secrets, for the messages that may echo a request."""
    of_echo = redactor.including(sent) if sent else redactor
    return [
        document.Finding(
            code=problem.code,
            message=(of_echo if may_echo_secrets(problem) else redactor.redact_known)(problem.message),
            hint=requote(redactor.redact_known(problem.hint), problem.subjects),
            file=problem.location.file if problem.location else None,
            line=problem.location.line if problem.location else None,
        )
        for problem in problems
    ]


def replaced_secrets(plan: Plan) -> list[str]:
    """Lists the live values at secret paths, so that they are also masked if someone typed them elsewhere."""
    held = (
        value_at(change.live.properties, path)
        for change in plan.of("update", "delete")
        if change.live
        for path in plan.secret_paths(change.key)
    )
    return _distinctive(value["value"] if is_secure_string(value) else value for value in held)


def typed_secrets(plan: Plan) -> list[str]:
    """Lists the typed-in secrets that a release or its undo sends, since Azure's errors may echo them."""
    bodies = filter(None, (each for change in plan.changes for each in (change.resource, change.live)))
    parameters = secure_parameters(plan)
    found = (typed_in_secrets(each.properties, parameters, name=each.name) for each in bodies)
    return list({secret for secrets in found for _, secret in secrets})


def _distinctive(values: Iterable[Json]) -> list[str]:
    return list({value for value in values if isinstance(value, str) and len(value) >= DISTINCTIVE_LENGTH})
