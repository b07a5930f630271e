"""Guards that compare the plan with the last release."""

from collections.abc import Iterator

from armdeploy.core.problems import Problem, format_time
from armdeploy.plan.model import Plan
from armdeploy.state.drift import drift_of


def drift(plan: Plan) -> Iterator[Problem]:
    for change in plan.changes:
        if plan.record and (live := change.live) and (how := drift_of(live, plan.record)):
            verb = "delete" if change.action == "delete" else "overwrite"
            yield live.problem(
                "drift",
                f"Someone {how} {live.label} outside armdeploy, and this would {verb} it.",
                "To keep their work, make the same change in dev or list the resource under `ignore`. "
                f"To {verb} it, pass --allow 'drift:{live.label}'.",
            )


def older_source(plan: Plan) -> Iterator[Problem]:
    new, last = plan.desired.revision, plan.record and plan.record.last
    if (
        not plan.desired.restoring
        and last
        and last.commit_time
        and new.commit_time
        and new.commit_time < last.commit_time
    ):
        yield Problem(
            "older-source",
            f"The source, commit {str(new.commit)[:10]} of {format_time(new.commit_time)}, is older than the one last "
            f"released, {str(last.commit)[:10]} of {format_time(last.commit_time)}.",
            "Release the latest publish. To go back on purpose, pass --allow older-source.",
            subjects=(str(new.commit), new.description),
        )


def git_factory(plan: Plan) -> Iterator[Problem]:
    factory = plan.desired.target.factory
    if plan.live.has_git:
        yield Problem(
            "git-factory",
            f"{factory} is connected to Git, like a dev factory. After a release it would differ from its repository.",
            "Check target.factory. If this is intended, add git-factory to the `allow` list.",
            subjects=(factory,),
        )
