"""The way from a command's options to a reviewed plan, and from there to a release."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import typer

from armdeploy.azure.factory import LiveFactory
from armdeploy.checks.registry import review
from armdeploy.cli.outputs import Outputs
from armdeploy.cli.reach import reach_azure
from armdeploy.cli.session import Session
from armdeploy.cli.signals import cancellably
from armdeploy.config.group import Group
from armdeploy.config.rules import Allowance
from armdeploy.core.problems import Exit, Problem, Refused, some_of
from armdeploy.desired.model import Desired
from armdeploy.plan.model import Plan
from armdeploy.plan.planner import make_plan
from armdeploy.plan.saved import SavedPlan
from armdeploy.release.phases import Release
from armdeploy.release.recovery import Recovery
from armdeploy.state.lock import live_rival, this_owner
from armdeploy.state.record import Record, StateSnapshot
from armdeploy.state.store import Azure


class Planning:
    def __init__(self, session: Session, outputs: Outputs, environment: str, *, in_sandbox: bool) -> None:
        self._session, self._outputs = session, outputs
        self._environment, self._in_sandbox = environment, in_sandbox
        self._azure: Azure | None = None
        self._me = this_owner(session.environ)
        self._saved: SavedPlan | None = None
        self._will_write = False
        self._asking = False
        self.unrestored: Sequence[Problem] = ()
        """What a rollback must leave; it fails the run, though it does not stop it."""

    def group(self) -> Group:
        group = self._session.group(self._environment)
        self._outputs.draft.target = group.target
        if self._saved:
            carried = tuple(map(Allowance.parse, self._saved.allow))
            rules = replace(
                group.rules, allow=(*group.rules.allow, *carried), delete=group.rules.delete and self._saved.delete
            )
            return replace(group, rules=rules)
        return group

    def follow(self, saved_plan: Path) -> None:
        self._saved = SavedPlan.load(saved_plan, self.group().target)

    def saved_form(self, plan: Plan) -> SavedPlan:
        return SavedPlan.of(plan, sandbox=self._in_sandbox)

    def plan_release(self) -> Plan:
        group = self.group()
        with self._session.progress.step(f"Read {group.source}"):
            desired = self._session.desired(group, fetch=True)
        self._outputs.draft.revision = desired.revision
        self._outputs.draft.notes += desired.notes
        # What can be known offline is refused before anyone signs in.
        if problems := desired.rules.blocking(
            [*desired.problems, *(desired.missing_secrets if self._will_write else ())]
        ):
            raise Refused(*problems)
        return self.plan(desired, *self.read(group))

    def read(self, group: Group) -> tuple[LiveFactory, Record | None]:
        """A run that will write meets no other: it is refused by a live one, and settles a dead one first."""
        azure = self._azure = self._azure or reach_azure(self._session, group, in_sandbox=self._in_sandbox)
        live, snapshot = azure.read(self._session.progress, to_write=self._will_write)
        if snapshot.record and snapshot.record.underway:
            if not self._will_write:
                self._note_unfinished(snapshot)
            else:
                self._settle(azure, group, snapshot, snapshot.record)
                live, snapshot = azure.read(self._session.progress, to_write=self._will_write)
        return live, snapshot.record

    def plan(self, desired: Desired, live: LiveFactory, record: Record | None) -> Plan:
        plan = review(make_plan(desired, live, record))
        self._outputs.draft.take(plan, self._session.folder.environments)
        if problems := [*(self._saved.moved(self.saved_form(plan)) if self._saved else ()), *plan.problems]:
            raise Refused(*problems)
        return plan

    def finish_dry(self, code: Exit = Exit.DONE) -> None:
        draft = self._outputs.draft
        draft.notes += [f"{problem.message} {problem.hint}".strip() for problem in self.unrestored]
        raise typer.Exit(code if self._outputs.publish(draft.planned()) else Exit.FAILED)

    def run(self, make: Callable[[], Plan], *, yes: bool, dry_run: bool) -> None:
        self._session.require_someone_to_ask(yes or dry_run)
        self._will_write, self._asking = not dry_run, not yes
        plan = make()
        if dry_run:
            self.finish_dry()
        if has_work := bool(plan.changes or plan.trigger_changes):
            self._outputs.preview(asking=self._asking)
        if self._asking and has_work:
            self._session.confirm(f"Apply this to {plan.desired.target.factory}?")
            # Minutes may have passed at the prompt.
            self._saved = self.saved_form(plan)
            plan = make()
        assert self._azure
        session = self._session
        outcome = cancellably(
            Release(plan, self._azure, self._me, session.progress, session.redactor, session.folder.root)
        )
        if self.unrestored:
            result = "incomplete" if outcome.result == "done" else outcome.result
            outcome = replace(outcome, result=result, problems=[*outcome.problems, *self.unrestored])
        is_published = self._outputs.publish(self._outputs.draft.ended(outcome, session.progress.steps))
        raise typer.Exit(Exit.DONE if outcome.result == "done" and is_published else Exit.FAILED)

    def _note_unfinished(self, snapshot: StateSnapshot) -> None:
        rival = live_rival(snapshot, self._me)
        dead = "An earlier release never finished. The next one settles it first, or `armdeploy recover` does now."
        self._outputs.draft.notes.append(f"{rival.message} This plan may show its work half done." if rival else dead)

    def _settle(self, azure: Azure, group: Group, snapshot: StateSnapshot, record: Record) -> None:
        rival = live_rival(snapshot, self._me)
        if rival and not group.rules.allows(rival):
            raise Refused(rival)
        if self._asking:
            self._session.confirm("An earlier release never finished. Settle it first?")
        settlement = cancellably(Recovery(azure, record, snapshot.time, self._me, group.rules, self._session.progress))
        names = f", starting {some_of(each.label for each in settlement.started)}" if settlement.started else ""
        self._outputs.draft.notes.append(f"An earlier release never finished, and was settled first{names}.")
        self._outputs.draft.notes += [problem.message for problem in settlement.problems]
