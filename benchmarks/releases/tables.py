"""The release figures as Markdown tables, for the terminal and the manual alike."""

from collections.abc import Sequence

from benchmarks.markdown import spread, table
from benchmarks.releases.contenders import ARMDEPLOY, AZ, INSTANT, MICROSOFT, TOOLS
from benchmarks.releases.standings import MOST_OVER_FLOOR, TARGETS, Standing
from benchmarks.releases.trial import ASSUMED_WIDTH, Case

TITLES = {
    ARMDEPLOY: "armdeploy",
    MICROSOFT: "Microsoft's flow",
    INSTANT: "Microsoft's flow, instant polling",
    AZ: "Microsoft's flow, real az",
    TOOLS: "azure.datafactory.tools",
}


def is_headline(case: Case) -> bool:
    return case.width == ASSUMED_WIDTH and (case.workload, case.resend) in TARGETS


def tables(standings: Sequence[Standing]) -> dict[str, str]:
    headline = [each for each in standings if is_headline(each.case)]
    return {
        "times": _times(headline),
        "pauses": _pauses(headline),
        "targets": _targets(headline),
        "variants": _variants([each for each in standings if not is_headline(each.case)]),
    }


def title_of(case: Case) -> str:
    return case.workload + (", one resend" if case.resend else "")


def _times(standings: Sequence[Standing]) -> str:
    rows = [
        [title_of(each.case), *(spread([one.wall for one in each.results.get(name, ())]) for name in TITLES)]
        for each in standings
    ]
    return table(["Seconds", *TITLES.values()], rows)


def _pauses(standings: Sequence[Standing]) -> str:
    rows = [
        [title_of(each.case), *(spread([one.pause for one in each.results.get(name, ())]) for name in TITLES)]
        for each in standings
        if any(one.pause for one in each.own)
    ]
    return table(["Longest pause, s", *TITLES.values()], rows)


def _targets(standings: Sequence[Standing]) -> str:
    rows = [
        [
            title_of(each.case),
            spread(each.speedups),
            spread(each.over_real),
            spread(each.over_floor, 2),
            spread([result.requests for result in each.own], 0),
            _target(each),
            "not judged" if each.misses is None else f"no: {', '.join(each.misses)}" if each.misses else "yes",
        ]
        for each in standings
    ]
    headings = ["Faster than the replay, x", "Than the real rival, x", "Over the floor, x", "Requests"]
    return table(["Workload", *headings, "Target", "Met"], rows)


def _target(standing: Standing) -> str:
    target = TARGETS[standing.case.workload, standing.case.resend]
    parts = [f"{ratio}x" for ratio in (target.over_replay, target.over_real, MOST_OVER_FLOOR)]
    parts += [f"{target.requests} requests"] if target.requests else []
    return ", ".join([*parts, f"pause {target.pause} s" if target.pause else "no pause"])


def _variants(standings: Sequence[Standing]) -> str:
    rows = [
        [
            title_of(each.case),
            str(each.case.width),
            spread([result.wall for result in each.own]),
            spread(each.speedups),
            spread([result.pause for result in each.own if result.pause]),
        ]
        for each in standings
    ]
    return table(["Workload", "ARM's writes at once", "armdeploy, s", "Faster, x", "Longest pause, s"], rows)
