"""`python -m benchmarks docs`: publishes the latest figures, and redraws the manual's tables and chart from them."""

import json
import re
import shutil
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from armdeploy.core.jsonvalues import Json
from benchmarks import figures
from benchmarks.releases import tables as release_tables
from benchmarks.releases.chart import chart
from benchmarks.releases.command import standings_of
from benchmarks.releases.standings import TARGETS
from benchmarks.scale import tables as scale_tables
from benchmarks.scale.measurement import Measurement
from benchmarks.scale.subjects import OFFLINE, SYNTHETIC, THROTTLED

DOCS = Path(__file__).parents[1] / "docs"
PAGE, CHART = "reference/performance.md", "images/performance.svg"

_SECTIONS = {SYNTHETIC, THROTTLED, OFFLINE}
_BLOCK = re.compile(r"(<!-- figures: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--figures", type=Path, metavar="DIR", default=figures.SCRATCH, help="has the new figures")


def run(options: Namespace) -> int:
    figures.PUBLISHED.mkdir(exist_ok=True)
    for name in ("releases.json", "scale.json"):
        new, published = options.figures / name, figures.PUBLISHED / name
        if new.exists() and new.resolve() != published.resolve():
            if not _is_whole(json.loads(new.read_text())):
                sys.exit(f"{new} is from a partial, interrupted or faulty run, so it is not published.")
            shutil.copyfile(new, published)
            print(f"Published {new}")
    for name, text in redrawn((DOCS / PAGE).read_text(encoding="utf-8")).items():
        (DOCS / name).parent.mkdir(exist_ok=True)
        (DOCS / name).write_text(text, encoding="utf-8")
        print(f"Wrote docs/{name}")
    return 0


def _is_whole(saved: Json) -> bool:
    if "cases" not in saved:
        measurements = [Measurement(**each) for each in saved["results"]]
        return not any(each.fault for each in measurements) and {each.section for each in measurements} >= _SECTIONS
    standings = standings_of(saved)
    judged = {(each.case.workload, each.case.resend) for each in standings if each.misses is not None}
    return judged == TARGETS.keys() and all(each.is_whole for each in standings)


def redrawn(page: str) -> dict[str, str]:
    """The page and its chart as the published figures make them."""
    releases, scale = (json.loads((figures.PUBLISHED / f"{name}.json").read_text()) for name in ("releases", "scale"))
    standings = standings_of(releases)
    own, rivals = (
        max(result["load"] for result in releases["results"] if (result["contender"] == "armdeploy") == is_own)
        for is_own in (True, False)
    )
    load = f"The load average was at most {own} as armdeploy's trials ended, and {rivals} as the rivals' did."
    az = f", azure-cli {releases['az']}" if releases["az"] else ""
    blocks = {
        "releases-run": f"`{releases['command']}` on {releases['machine']}{az}. {load}",
        "scale-run": f"`{scale['command']}` on {scale['machine']}.",
        **release_tables.tables(standings),
        **scale_tables.tables([Measurement(**each) for each in scale["results"]]),
    }
    return {
        PAGE: _BLOCK.sub(lambda match: f"{match[1]}\n{blocks[match[2]]}\n\n{match[3]}", page),
        CHART: chart([each for each in standings if release_tables.is_headline(each.case)]),
    }
