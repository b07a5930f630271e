"""Random histories of a factory. The expectations come from a model that shares no logic with armdeploy."""

import copy
import random
import shutil
from collections import Counter
from dataclasses import dataclass, field
from itertools import count

import pytest

from armdeploy.sandbox import Reply
from tests.support import resources as r

PASSWORD = "entered-by-hand"
GUARDS = {"lost-schedule", "new-schedule", "drift", "lost-credential", "mass-delete", "running-trigger"}


@dataclass
class Job:
    """One table to load. Its pipeline and trigger may be renamed, but it stays the same schedule."""

    table: int
    pipeline: str
    trigger: str
    started_in_dev: bool
    interval: int = 1
    edits: int = 0


@dataclass
class Dev:
    rng: random.Random
    jobs: dict = field(default_factory=dict)
    removed: dict = field(default_factory=dict)
    numbers: count = field(default_factory=count)
    service_edits: int = 0

    def add(self, pipeline=None):
        n = next(self.numbers)
        self.jobs[n] = Job(n, pipeline or f"p{n}", f"t{n}", self.rng.random() < 0.5)

    def change(self):
        """Makes one change. It is one kind at a time, so that the source never both drops and adds a schedule."""
        rng, job = self.rng, self.rng.choice(list(self.jobs.values()))
        what = rng.choice(
            ["add", "split", "rename", "rename both", "state", "edit", "time", "remove", "return", "service"]
        )
        if what in ("add", "split"):
            self.add(job.pipeline if what == "split" else None)
        if what.startswith("rename"):
            job.trigger, job.started_in_dev = f"t{next(self.numbers)}", rng.random() < 0.5
        if what == "rename both":
            old, new = job.pipeline, f"p{next(self.numbers)}"
            for each in (*self.jobs.values(), *self.removed.values()):
                each.pipeline = new if each.pipeline == old else each.pipeline
        job.started_in_dev ^= what == "state"
        job.edits += what == "edit"
        job.interval += what == "time"
        self.service_edits += what == "service"
        if what == "remove" and len(self.jobs) > 2:
            self.removed[job.table] = self.jobs.pop(job.table)
        if what == "return" and self.removed:
            self.jobs.update([self.removed.popitem()])

    def resources(self):
        edits = Counter()
        for job in self.jobs.values():
            edits[job.pipeline] += job.edits
        steps = [r.web(f"Step {n}", f"https://example.com/{n}?sig=typed-in-{n}") for n in range(3)]
        parameters = {"PrimaryKey": {"type": "string", "defaultValue": "OrderId"}}
        made = [r.pipeline(name, *steps, description=str(n), parameters=parameters) for name, n in edits.items()]
        for job in self.jobs.values():
            made.append(
                r.trigger(job.trigger, job.pipeline, "Started" if job.started_in_dev else "Stopped", job.interval)
            )
            made[-1]["properties"]["pipelines"][0]["parameters"] = {"table": job.table}
        service = r.linked_service("s", "Sftp", host="h", port=self.service_edits)
        return [*made, service, *(r.dataset(f"d{n}", "s") for n in range(6))]


def new_dev(seed):
    dev = Dev(random.Random(seed))
    for _ in range(4):
        dev.add()
    return dev


def triggers(project):
    """For each table, its trigger's name and pipeline, and whether it runs."""
    running, found = project.factory.running(), {}
    for key, body in project.factory.contents().items():
        if key.startswith("triggers/"):
            [call], name = body["pipelines"], key.partition("/")[2]
            assert call["parameters"]["table"] not in found
            found[call["parameters"]["table"]] = name, call["pipelineReference"]["referenceName"], name in running
    return found


def hotfix(project, rng):
    """Changes one random string of a pipeline. Returns its key and the mark that it left."""
    key = rng.choice(sorted(key for key in project.factory.contents() if key.startswith("pipelines/")))
    body, mark = copy.deepcopy(project.factory.contents()[key]), f"Hotfix{rng.randrange(10**9)}"
    step = rng.choice(body["activities"])["typeProperties"]
    holder, name = rng.choice(
        [(body, "description"), (body["parameters"]["PrimaryKey"], "defaultValue"), (step, "url"), (step, "password")]
    )
    holder[name] = holder.get(name, "") + mark
    project.factory.put(*key.split("/"), body)
    return key, mark


@pytest.mark.parametrize("seed", range(12))
def test_no_green_release_changes_a_schedule_or_loses_a_hotfix_or_password(project, seed):
    dev = new_dev(seed)
    rng, marks, was_running, released = dev.rng, {}, {}, 0
    project.released(*dev.resources())
    for _ in range(14):
        by_hand = rng.choice(["hotfix", "start", "stop", "password", None, None])
        if by_hand == "hotfix":
            key, mark = hotfix(project, rng)
            marks[mark] = key
        elif by_hand == "password":
            body = project.factory.contents()["linkedservices/s"]
            body["typeProperties"]["password"] = r.secure_string(PASSWORD)
            project.factory.put("linkedServices", "s", body)
            marks[PASSWORD] = "linkedservices/s"
        elif by_hand:
            getattr(project.factory, by_hand)(rng.choice(list(triggers(project).values()))[0])
        dev.change()
        project.publish(*dev.resources())
        ignore = rng.choice(["[]", "[]", "['linkedServices/*']", "['datasets/*']"])
        project.group(f"ignore: {ignore}")
        before, allowed = triggers(project), []
        result = project.release(code=None)
        if result.code:
            assert result.code == 3, result.text
            assert set(result.codes) <= GUARDS, result.text
            assert triggers(project) == before
            # The engineer keeps every schedule as it is, and gives up only what the refusal named.
            states = {job.trigger: before[table][2] for table, job in dev.jobs.items() if table in before}
            rules = {name: "started" if runs else "stopped" for name, runs in states.items()}
            needs_rules = {"lost-schedule", "new-schedule"} & set(result.codes)
            project.group(f"ignore: {ignore}\ntriggers: {rules if needs_rules else {}}")
            assert not needs_rules or any(
                before[each][2] != dev.jobs[each].started_in_dev for each in before.keys() & dev.jobs
            )
            drifted = [each["message"] for each in result.json["problems"] if each["code"] == "drift"]
            assert all(any(key in message.lower() for key in marks.values()) for message in drifted), result.text
            allowed = [code for code in result.codes if "schedule" not in code]
            project.release(*(word for code in allowed for word in ("--allow", code)))
        else:
            released += 1
        after, everything = triggers(project), str(project.factory.contents())
        assert after.keys() == dev.jobs.keys()
        for table, (name, pipeline, runs) in after.items():
            if table in before:
                assert runs == before[table][2], (table, result.text)
            elif was_running.get(table) == (name, pipeline, True):
                assert runs, (table, result.text)
        was_running |= before
        for mark in [mark for mark in marks if mark not in everything]:
            assert ("lost-credential" if mark == PASSWORD else "drift") in allowed, (marks[mark], result.text)
            del marks[mark]
    assert released >= 3


@pytest.mark.parametrize("seed", range(10))
def test_rollback_finds_any_earlier_release_from_an_empty_folder(either_way, seed):
    project, dev = either_way, new_dev(seed)
    rng, left_by = dev.rng, {0: ({}, set())}
    lifted = [word for code in ("mass-delete", "lost-schedule", "new-schedule") for word in ("--allow", code)]
    project.env["PW"] = "the-password"
    for _ in range(9):
        what = (
            rng.choice(["release", "release", "release", "fail", "fail to undo", "rollback"])
            if len(left_by) > 1
            else "release"
        )
        if what == "rollback":
            result = project.rollback("--to", rng.choice(list(left_by)), *lifted)
        else:
            for _ in range(rng.randint(1, 3)):
                dev.change()
            secret = r.linked_service("k", "Sftp", port=rng.randrange(2), password=r.secure_string(r.parameter("pw")))
            project.publish(*dev.resources(), secret, parameters={"pw": r.SECURE})
            project.group(
                f"parameters: {{pw: $(PW)}}\ntriggers: {{'*{rng.randrange(10)}': {rng.choice(['started', 'stopped'])}}}"
            )
            refused = Reply.error(400, "No", "No")
            writes = iter([None] * rng.randrange(3) + [refused])
            project.sandbox.on_write = (
                (lambda *_, writes=writes: next(writes, None)) if what.startswith("fail") else None
            )
            if what == "fail to undo":
                project.sandbox.before = lambda request, no=refused: no if request.path.endswith("-undo") else None
            result = project.release(*lifted, code=None)
            assert result.code in ((0, 1) if what.startswith("fail") else (0,)), result.text
            project.sandbox.on_write = project.sandbox.before = None
            project.forget()
        if number := result.json["run"]["number"]:
            left_by[number] = project.factory.contents(), project.factory.running()
    for folder in (".armdeploy", "publish"):
        shutil.rmtree(project.root / folder)
    project.group("parameters: {pw: $(PW)}")
    for target in rng.sample(sorted(left_by), 2):
        project.rollback("--to", target, *lifted)
        assert (project.factory.contents(), project.factory.running()) == left_by[target]
        project.run("status", "prod", "--exit-code")
