"""Fails, kills and delays a release at each of its writing requests."""

import shutil
import threading
from contextlib import contextmanager

import pytest

from armdeploy.sandbox import DROP, Behaviour, Hold, Reply, Settings
from tests.support import resources as r
from tests.support.fixtures import SurprisingSandbox, chosen_surprises
from tests.support.project import Project

JOB = {"SYSTEM_JOBID": "job", "BUILD_BUILDID": "1"}
BYSTANDERS = [r.pipeline("bystander"), r.trigger("bystander", "bystander"), r.trigger("idle", "bystander", "Stopped")]
RESENT = r.linked_service("s", "Sftp", password=r.secure_string("a-secret"))


def version(n, own):
    edited = [r.dataset("d", "s", description=str(n)), r.pipeline("p", r.lookup("d"), r.wait(seconds=n))]
    triggers = [r.trigger("clock", "p", interval=n), r.event_trigger("blob", "p", path=f"/{n}/blobs/")]
    return [*BYSTANDERS, RESENT, *edited, *triggers, r.pipeline(own), r.trigger(own, own)]


STAYING = {"bystander", "clock", "blob"}
CHANGED = ("datasets/d", "pipelines/p", "triggers/clock", "triggers/blob", "triggers/new")
PLANNED = {"linkedservices/s", "datasets/d", "pipelines/p", "triggers/clock", "triggers/blob"} | {
    f"{kind}/{name}" for kind in ("pipelines", "triggers") for name in ("old", "new")
}


class Tripwire:
    """Fires at one request, named by its method, its path and how many like it came before."""

    def __init__(self, target=None, action=None):
        self.seen, self._target, self._action = [], target, action
        self._lock = threading.Lock()

    def __call__(self, request):
        if request.method == "GET":
            return None
        with self._lock:
            name = request.method, request.path, sum(seen[:2] == (request.method, request.path) for seen in self.seen)
            self.seen.append(name)
        return self._action() if name == self._target else None

    @property
    def fired(self):
        return self._target in self.seen


@contextmanager
def ready_to_release(folder, behaviour):
    with SurprisingSandbox(chosen_surprises()) as sandbox:
        sandbox.settings = Settings(behaviour=behaviour)
        project = Project(folder, sandbox)
        project.released(*version(1, "old"))
        project.publish(*version(2, "new"))
        yield project


def every_write(tmp_path, behaviour):
    with ready_to_release(tmp_path / "undisturbed", behaviour) as project:
        project.sandbox.before = watch = Tripwire()
        project.release()
    assert len(watch.seen) >= 15
    return watch.seen


def at_every_write(tmp_path, behaviour, attempt):
    for n, target in enumerate(every_write(tmp_path, behaviour)):
        with ready_to_release(tmp_path / str(n), behaviour) as project:
            # Only a repeated request depends on timing, and may not come.
            assert attempt(project, target, project.factory.contents()) or target[2] > 0, target
            assert {event.key for event in project.factory.events} <= PLANNED
            project.release(env=JOB)
            assert project.factory.running() == STAYING | {"new"}
            assert project.plan("--exit-code").changes == ["resend linkedServices/s"]
            assert "a-secret" in str(project.factory.contents())
            project.run("status", "prod", "--exit-code")


both_ways = pytest.mark.parametrize(
    ("behaviour", "when"), [(Behaviour(), "before"), (Behaviour.opposite(), "after")], ids=["assumed", "opposite"]
)


@both_ways
def test_a_failure_at_any_write(tmp_path, behaviour, when):
    def attempt(project, target, before):
        tripwire = Tripwire(target, lambda: Reply.error(403, "AuthorizationFailed", "Not this one"))
        setattr(project.sandbox, when, tripwire)
        result = project.release(code=None, env=JOB)
        setattr(project.sandbox, when, None)
        project.sandbox.wait_until_idle()
        running = project.factory.running()
        if result.json["verdict"] in ("undone", "error"):
            assert (result.code, project.factory.contents(), running) == (1, before, STAYING | {"old"})
        else:
            assert result.code == (0 if result.json["verdict"] == "done" else 1)
            # A trigger is in the wrong state only if that is the request that failed, and then it is named.
            wrong = running ^ (STAYING | {"new"})
            assert all(f"triggers/{name}" in result.err for name in wrong), result.err
            assert "old" not in running or "new" not in running
        return tripwire.fired

    at_every_write(tmp_path, behaviour, attempt)


@both_ways
def test_a_kill_at_any_write(tmp_path, behaviour, when):
    def attempt(project, target, before):
        def kill():
            process.kill()
            return DROP

        tripwire = Tripwire(target, kill)
        setattr(project.sandbox, when, tripwire)
        process = project.fork("release", "prod", "--yes", env=JOB)
        output, _ = process.communicate(timeout=60)
        assert tripwire.fired or process.returncode == 0, output
        project.sandbox.wait_until_idle()
        setattr(project.sandbox, when, None)
        for folder in (".armdeploy", "publish"):
            shutil.rmtree(project.root / folder)
        project.run("recover", "prod", "--yes", env=JOB)
        is_deployed = all(project.factory.contents().get(key) != before.get(key) for key in CHANGED)
        assert project.factory.running() == STAYING | {"new" if is_deployed else "old"}
        project.publish(*version(2, "new"))
        return tripwire.fired

    at_every_write(tmp_path, behaviour, attempt)


RIVAL = {"SYSTEM_JOBID": "job", "BUILD_BUILDID": "2"}


@pytest.mark.parametrize("takeover", [False, True], ids=["polite", "takeover"])
def test_any_write_delayed_past_a_rivals_whole_release(tmp_path, takeover):
    for n, target in enumerate(every_write(tmp_path, Behaviour())):
        with ready_to_release(tmp_path / str(n), Behaviour()) as project:
            hold = Hold()
            project.sandbox.before = Tripwire(target, lambda hold=hold: hold)
            process = project.fork("release", "prod", "--yes", env=JOB)
            while not hold.wait(0.05) and process.poll() is None:
                pass
            project.sandbox.before = None
            project.publish(*version(3, "theirs"))
            rival = project.release("--allow", "mass-delete", *["--allow", "takeover"] * takeover, code=None, env=RIVAL)
            assert rival.code == 0 or (rival.codes == ["takeover"] and not takeover), (target, rival.text)
            theirs = project.factory.contents()
            if hold.request:
                # As in Azure, a deployment takes a moment before its first write.
                if not rival.code and "/deployments/" in hold.request.path:
                    project.sandbox.on_write = lambda *_, late=process: late.wait(60) and None
                hold.land()
            output, _ = process.communicate(timeout=60)
            project.sandbox.wait_until_idle()
            project.sandbox.on_write = None
            if rival.code:
                assert (process.returncode, project.factory.running()) == (0, STAYING | {"new"}), (target, output)
            else:
                assert project.factory.contents() == theirs, (target, output)
                assert project.factory.running() == STAYING | {"theirs"}, (target, output)
                assert project.history()[0].items() >= {**rival.json["run"], "outcome": "done"}.items(), target
            project.run("status", "prod", "--exit-code")
            project.rollback("--to", "1", "--allow", "mass-delete", env=RIVAL)
            assert project.factory.running() == STAYING | {"old"}, target
