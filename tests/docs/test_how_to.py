"""Runs the tutorial and each how-to page that has a `console` block, from top to bottom, in a new folder.

The tutorial starts with nothing in it. A how-to page starts after `armdeploy init --example`.

- A `console` block is run. Each command must exit with 0, or with N if its line ends in `# exit N`.
- A `shell` block needs Azure or a pipeline, and is not run.
- A `diff` block after a line that ends in "`FILE`:" edits that file.
- A `yaml`, `json` or `txt` block after such a line is added to the end of that file.
- A `text` block is output. Each line must be in the output of the last `console` block. `...` matches anything.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"
TUTORIAL = DOCS / "tutorial.md"
HOW_TO = [page for page in sorted(DOCS.glob("how-to/*.md")) if "```console" in page.read_text(encoding="utf-8")]
BLOCK = re.compile(r"(?:`([^`\n]+)`:\n+)?^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
GIT = {
    **{f"GIT_{role}_{part}": "test@example.com" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")},
    "GIT_CONFIG_GLOBAL": os.devnull,
}


def in_shell(project, script):
    path = os.pathsep.join((str(Path(sys.executable).parent), os.environ["PATH"]))
    environment = {**os.environ, **project.env, **GIT, "PATH": path}
    done = subprocess.run(
        ["bash", "-e", "-c", script], cwd=project.root, env=environment, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, script + done.stdout + done.stderr
    return done.stdout + done.stderr


def run_block(project, block):
    """Runs plain armdeploy commands in this process, which is far quicker. Any other block is one shell script."""
    lines = [line for line in block.replace("\\\n", "").splitlines() if line.strip()]
    if not all(line.startswith("armdeploy ") and not re.search(r"[|&>$;]", line) for line in lines):
        return in_shell(project, block)
    codes = (int(found[1]) if (found := re.search(r"# exit (\d)$", line)) else 0 for line in lines)
    return "".join(
        project.run(*shlex.split(line, comments=True)[1:], code=code).text
        for line, code in zip(lines, codes, strict=True)
    )


def assert_shown(expected, output):
    words = " ".join(output.split())
    for line in expected.splitlines():
        assert re.search(".*".join(re.escape(" ".join(part.split())) for part in line.split("...")), words), (
            f"{line}\nis not in\n{output}"
        )


def edited(text, diff):
    lines = diff.splitlines(keepends=True)
    old, new = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
    assert text.count(old) == 1, f"{old}must stand once in\n{text}"
    return text.replace(old, new)


@pytest.mark.parametrize("page", [TUTORIAL, *HOW_TO], ids=lambda page: page.name)
def test_the_commands_work_as_written(project, page):
    project.root /= "reader"
    project.root.mkdir()
    if page != TUTORIAL:
        project.run("init", "--example")
    output = None
    for file, language, block in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "console":
            output = run_block(project, block)
        elif language == "text":
            assert_shown(block, output)
        elif file and language != "shell":
            path = project.root / file
            text = path.read_text(encoding="utf-8") if path.exists() else ""
            project.write(file, edited(text, block) if language == "diff" else text + block)
    assert output
    assert project.sandbox.requests == [], "A command lacks --sandbox."
