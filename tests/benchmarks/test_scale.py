"""The scale benchmark on its smallest factory, and the page that shows the figures."""

from benchmarks import page
from benchmarks.scale import call, subjects
from benchmarks.scale.measurement import Measurement
from benchmarks.scale.tables import tables
from benchmarks.scale.tour import BASELINE, PLAN, empty_project, imports_of
from benchmarks.scale.worker import Worker


def test_every_command_runs_and_leaves_the_right_factory():
    measurements = list(subjects.synthetic_factory(20, with_start_up=False))
    assert {each.title: each.fault for each in measurements if each.fault} == {}
    assert {"init", "generate", "rollback --to", "recover", "pull, API"} <= {each.title for each in measurements}


def test_a_method_that_raises_or_finds_problems_does_not_count():
    with Worker() as worker, empty_project() as (project, _, _):
        project.group("source: nowhere/")
        assert [worker.call(project, each).code for each in ("plan('prod')", "render('prod')", "typo()")] == [3, 3, 1]
        assert project.python("-P", call.__file__, "check()").code == 3


def test_help_and_check_load_no_azure_sdk():
    assert [each.fault for each in subjects.offline_commands()] == ["", ""]
    with empty_project() as (project, _, _):
        project.group("")
        assert "azure.core" in imports_of(project, "status", "prod"), "or the check above could not fail"


def test_peak_memory_is_the_commands_own_and_can_be_capped():
    ballast = b"x" * 200 * 2**20
    with empty_project() as (project, _, _):
        assert project.python("-c", "pass").megabytes < 100 < len(ballast) / 2**20
        assert project.python("-c", "b'x' * 200 * 2**20").megabytes > 200
        assert "MemoryError" in project.python("-c", "b'x' * 200 * 2**20", megabytes=100).output


def test_limits_that_are_passed_are_shown_as_not_met():
    def verdicts(cpu, megabytes):
        rows = [("500", PLAN, 1, 1, 50), ("5,000", PLAN, 1, cpu, megabytes), ("5,000", BASELINE, 1, 1, 50)]
        limits = tables([Measurement(subjects.SYNTHETIC, *row) for row in rows])["limits"]
        return [line.split("|")[-2].strip() for line in limits.splitlines()[2:]]

    assert verdicts(9, 599) == ["yes", "yes", "yes"]
    assert verdicts(11, 599) == ["no", "yes", "no"]
    assert verdicts(9, 601) == ["yes", "no", "yes"]


def test_the_manual_shows_the_published_figures():
    for name, text in page.redrawn((page.DOCS / page.PAGE).read_text(encoding="utf-8")).items():
        assert (page.DOCS / name).read_text(encoding="utf-8") == text, "Run `python -m benchmarks docs`."
