"""`python -m benchmarks releases`."""

import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict, replace
from pathlib import Path

from armdeploy.core.jsonvalues import Json
from benchmarks import figures
from benchmarks.az import az_version, why_az_cannot_run
from benchmarks.releases.chart import chart
from benchmarks.releases.contenders import AZ, CONTENDERS
from benchmarks.releases.race import make_cases, race
from benchmarks.releases.standings import Standing, make_standings
from benchmarks.releases.tables import is_headline, tables
from benchmarks.releases.trial import ASSUMED_WIDTH, Case, Result
from benchmarks.workloads import SIZE, WORKLOADS


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=list(CONTENDERS))
    parser.add_argument("--widths", nargs="+", type=int, default=[ASSUMED_WIDTH, 4, 64], help="ARM's writes at once")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3, 4, 5], help="first takes one")
    parser.add_argument("--time-scale", type=float, default=1, help="multiplies delays, but not throttling or az")
    parser.add_argument("--size", type=int, default=SIZE, help="resources in the factory, from 20")
    parser.add_argument("--out", type=Path, default=figures.SCRATCH / "releases.json")


def run(options: Namespace) -> int:
    if options.size < 20 or options.time_scale <= 0 or min(options.widths) < 1:
        sys.exit("--size starts at 20, and --time-scale and --widths are positive.")
    if AZ in options.contenders and (reason := why_az_cannot_run()):
        sys.exit(f"{reason}. Mend that, or leave {AZ} out with --contenders.")
    base = Case("", size=options.size, time_scale=options.time_scale)
    cases = make_cases(base, options.workloads, options.widths, options.seeds)
    # With no change there is no deployment, so the width does not matter.
    cases = [each for each in cases if each.workload != "nothing" or each.width == options.widths[0]]
    cases += [replace(each, resend=True) for each in cases if each.workload == "nothing"]
    results: list[Result] = []
    heading = {**figures.circumstances(), "az": az_version(), "cases": list(map(asdict, cases))}

    def note(result: Result) -> None:
        case = result.case
        where = f"{case.workload}{' with a resend' if case.resend else ''}, seed {case.seed}, width {case.width}"
        outcome = f"DOES NOT COUNT: {'; '.join(result.faults[:5])}" if result.faults else f"{result.wall:.1f} s"
        print(f"{result.contender} on {where}: {outcome}", file=sys.stderr)
        results.append(result)
        # After each trial, so that an interrupted run keeps what it has.
        figures.save(options.out, {**heading, "results": list(map(asdict, results))})

    race(cases, options.contenders, note)
    standings = make_standings(cases, results)
    options.out.with_suffix(".svg").write_text(chart([each for each in standings if is_headline(each.case)]))
    print("From the sandbox, a stand-in for Azure. Medians, with the range over seeds.", end="\n\n")
    print(*tables(standings).values(), f"Saved in {options.out}, with a chart beside it", sep="\n\n")
    return 1 if any(result.faults for result in results) else 0


def standings_of(saved: Json) -> list[Standing]:
    return make_standings([Case(**each) for each in saved["cases"]], list(map(Result.from_json, saved["results"])))
