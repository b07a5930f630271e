"""The manual's links lead somewhere, and its lists match the code."""

import re
from pathlib import Path

import pytest

from armdeploy.checks.registry import CHECKS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/**/*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_every_guard_and_piece_of_advice_is_described():
    text = "".join(prose(ROOT / f"docs/reference/{name}.md") for name in ("guards", "advice", "validation"))
    assert [check.code for check in CHECKS if not re.search(f"`(--allow )?{check.code}", text)] == []


def test_every_code_of_a_problem_can_be_looked_up():
    text = "".join(prose(ROOT / f"docs/reference/{name}.md") for name in ("guards", "advice", "validation"))
    sources = (path.read_text(encoding="utf-8") for path in ROOT.glob("armdeploy/**/*.py"))
    raised = re.compile(r'\b(?:Problem|problem|Fault|refused|unusable)\(\s*"([a-z]+(?:-[a-z]+)*)",')
    codes = {code for source in sources for code in raised.findall(source)}
    assert "bad-pattern" in codes
    assert sorted(code for code in codes if not re.search(f"`(--allow )?{code}[`:]", text)) == []


def test_the_architecture_page_names_every_module():
    named = set(re.findall(r"^\| `([\w/]+\.py)` \|", prose(ROOT / "docs/explanation/architecture.md"), re.MULTILINE))
    modules = {path.relative_to(ROOT / "armdeploy").as_posix() for path in ROOT.glob("armdeploy/**/[!_]*.py")}
    assert named == {each for each in modules if not each.startswith("sandbox/")}
