"""Output that nobody reads for now, or that cannot be written."""

import os
import random
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import armdeploy
from armdeploy.sandbox import Reply
from tests.support import resources as r

termios = pytest.importorskip("termios", reason="Windows has no pseudo-terminals")
needs_full_disk = pytest.mark.skipif(not Path("/dev/full").exists(), reason="No device stands for a full disk")
RELEASE = ("release", "prod", "--yes", "--verbose", "--report", "run.json")


@pytest.fixture
def edited(project):
    project.released(r.pipeline("p"), r.trigger("t", "p"))
    project.publish(r.pipeline("p"), r.trigger("t", "p", interval=2))
    return project


def eventually(is_true):
    give_up_at = time.monotonic() + 40
    while not is_true():
        assert time.monotonic() < give_up_at
        time.sleep(0.02)


def report_of(project):
    with suppress(FileNotFoundError):
        return (project.root / "run.json").read_text()
    return ""


@contextmanager
def blocked(project, kind, *arguments):
    """Runs a command whose output is not taken. Gives the process, and a function that reads all of it."""
    ours, theirs = os.openpty() if kind == "terminal" else os.pipe()
    if kind == "terminal":
        termios.tcflow(theirs, termios.TCOOFF)
    else:
        os.set_blocking(theirs, False)
        with suppress(BlockingIOError):
            while True:
                os.write(theirs, b"\n" * 4096)
        os.set_blocking(theirs, kind == "pipe")

    def read():
        if kind == "terminal":
            termios.tcflow(theirs, termios.TCOON)
        os.close(theirs)
        shown = b""
        # Linux reports the closing of a terminal's other side as an error.
        with suppress(OSError):
            while chunk := os.read(ours, 65536):
                shown += chunk
        return shown.decode()

    env = {"TF_BUILD": "True", "AGENT_TEMPDIRECTORY": str(project.root), "TERM": "xterm", "COLUMNS": "300"}
    with project.start(*arguments, stdout=theirs, stderr=theirs, env=env) as process:
        try:
            yield process, read
        finally:
            process.kill()
            os.close(ours)


@pytest.mark.parametrize("kind", ["pipe", "non-blocking pipe", "terminal"])
def test_a_release_ends_while_its_output_is_blocked_and_nothing_is_lost(edited, kind):
    with blocked(edited, kind, *RELEASE) as (process, read):
        eventually(lambda: '"done"' in report_of(edited))
        assert edited.events() == ["stop triggers/t", "write triggers/t", "start triggers/t"]
        shown = read()
        assert process.wait(30) == 0
    marks = ["interval", "/t/stop 200", "/t/start 200", "Released", "task.uploadsummary"]
    assert sorted(marks, key=shown.index) == marks


@pytest.mark.parametrize("reader", ["returns", "stays away"])
def test_a_cancelled_release_cleans_up_while_its_output_is_blocked(edited, reader):
    go = threading.Event()
    edited.sandbox.on_write = lambda *_: process.send_signal(signal.SIGINT) or (go.wait(60) and None)
    with blocked(edited, "pipe", *RELEASE) as (process, read):
        eventually(lambda: '"cancelled"' in report_of(edited))
        go.set()
        assert edited.factory.running() == {"t"}
        if reader == "returns":
            assert "Cancelled midway" in read()
        else:
            eventually(lambda: process.terminate() or process.poll() is not None)
        assert process.wait(30) in (1, -signal.SIGTERM)


FLOOD = """
import random, sys, tempfile, tracemalloc
from armdeploy.cli.output import background_output
tempfile.tempdir, sizes = sys.argv[1], random.Random(7)
with background_output():
    tracemalloc.start()
    for n in range(3000):
        (sys.stderr if n % 50 == 0 else sys.stdout).write(f"{n} {'é' * sizes.randrange(5000)}\\n")
    open("peak", "w").write(str(tracemalloc.get_traced_memory()[1]))
    sys.exit()
"""


@pytest.mark.parametrize("folder", [".", "missing"])
def test_a_large_backlog_waits_on_disk_if_it_can_and_arrives_in_order(tmp_path, folder):
    command, peak, sizes = [sys.executable, "-c", FLOOD, folder], tmp_path / "peak", random.Random(7)
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        eventually(lambda: peak.exists() and peak.read_text())
        shown = process.stdout.read().decode()
    assert shown.splitlines() == [f"{n} {'é' * sizes.randrange(5000)}" for n in range(3000)]
    assert folder == "missing" or int(peak.read_text()) < 3_000_000 < len(shown)


def run_into(project, stdout, *arguments):
    with project.start(*arguments, stdout=stdout, stderr=subprocess.PIPE) as process:
        said = process.communicate(timeout=60)[1]
    assert "Traceback" not in said
    return process.returncode, said


@needs_full_disk
@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("render prod", 1),
        ("--help", 1),
        ("check", 1),
        ("plan prod --format json --exit-code", 1),
        ("release prod --dry-run", 1),
        ("release prod --yes", 0),
    ],
)
def test_a_full_disk_fails_a_command_whose_product_is_its_output(edited, command, code):
    with Path("/dev/full").open("w") as full:
        ended, said = run_into(edited, full, *command.split())
    assert (ended, said.splitlines()[-1]) == (code, "Cannot write the output: No space left on device.")


@pytest.mark.parametrize("fails", [False, True])
def test_a_closed_pipe_leaves_a_releases_exit_code_as_it_is(edited, fails):
    replies = iter([Reply.error(400, "BadRequest", "No")] * fails)
    edited.sandbox.on_write = lambda *_: next(replies, None)
    ours, theirs = os.pipe()
    os.close(ours)
    with edited.start(*RELEASE, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
    assert (process.returncode, edited.factory.running()) == (int(fails), {"t"})
    assert ('"undone"' if fails else '"done"') in report_of(edited)


def test_a_release_needs_no_output_streams_at_all(edited):
    with edited.start(*RELEASE, preexec_fn=lambda: os.closerange(1, 3)) as process:
        assert process.wait(60) == 0
    assert edited.events()[-1] == "start triggers/t"


def test_a_blocked_listener_holds_no_release_up_and_then_gets_every_step_in_order(edited):
    heard = []

    def listener(step):
        if step.title.startswith("Stop"):
            eventually(lambda: "start triggers/t" in edited.events())
        heard.append((step, step.title.split()[0], step.outcome))

    api = armdeploy.Project(edited.root, environ=edited.env, on_step=listener)
    assert api.release(api.plan("prod")).succeeded
    told = [(word, outcome) for _, word, outcome in heard if word in ("Stop", "Start")]
    assert told == [("Stop", "running"), ("Stop", "done"), ("Start", "running"), ("Start", "done")]
    assert len(heard) == 2 * len({step for step, *_ in heard})


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_program_after_the_clean_up_even_if_its_listener_hangs(edited, number):
    go = threading.Event()
    edited.sandbox.on_write = lambda *_: process.send_signal(number) or (go.wait(60) and None)
    code = (
        "import armdeploy, signal, time; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "plan = armdeploy.Project().plan('prod')\n"
        "armdeploy.Project(on_step=lambda _: time.sleep(600)).release(plan)"
    )
    process = subprocess.Popen([sys.executable, "-c", code], cwd=edited.root, env=os.environ | edited.env)
    try:
        assert process.wait(40) == -number
        assert edited.factory.running() == {"t"}
    finally:
        go.set()
        process.kill()
