"""The scale figures as Markdown tables, and each limit held against them."""

from collections.abc import Iterator, Sequence
from statistics import median

from benchmarks.markdown import table
from benchmarks.scale.floods import FLOODS, MOST_MEGABYTES, MOST_SECONDS
from benchmarks.scale.measurement import Measurement
from benchmarks.scale.subjects import OFFLINE, REAL, SYNTHETIC, THROTTLED
from benchmarks.scale.tour import BASELINE

_MOST_PLAN_MEGABYTES = 600
_MOST_OVER_BASELINE = 10

_Grid = dict[str, dict[str, Measurement]]
"""By subject, then by title."""


def tables(measurements: Sequence[Measurement]) -> dict[str, str]:
    sections: dict[str, _Grid] = {name: {} for name in (SYNTHETIC, REAL, THROTTLED, OFFLINE, FLOODS)}
    for each in measurements:
        sections[each.section].setdefault(each.subject, {})[each.title] = each
    return {
        "sizes": _sizes(sections[SYNTHETIC]),
        "limits": table(["Limit", "Measured", "Met"], list(_limits(sections))),
        "real": _real(sections[REAL]),
        "floods": table(
            ["Input", "Cases", "Slowest", "Most MB", f"Refused within {MOST_SECONDS} s and {MOST_MEGABYTES:,} MB"],
            [_floods(kind, list(cases.values())) for kind, cases in sections[FLOODS].items()],
        ),
    }


def _sizes(grid: _Grid) -> str:
    sizes = " / ".join(grid)
    rows = []
    for command in dict.fromkeys(each.command for commands in grid.values() for each in commands.values()):
        found = [each for commands in grid.values() for each in commands.values() if each.command == command]
        cli, api = ([each for each in found if each.api is is_api] for is_api in (False, True))
        rows.append([command, *_series(cli), *_series(api)])
    return table(["Command", f"CLI, s: {sizes}", "MB", f"API, s: {sizes}", "MB"], rows)


def _series(found: Sequence[Measurement]) -> list[str]:
    seconds = " / ".join("failed" if each.fault else f"{each.cpu:.1f}" for each in found)
    return [seconds, str(max(each.megabytes for each in found))] if found else ["-", "-"]


def _real(grid: _Grid) -> str:
    rows = []
    for title, is_api in (("CLI", False), ("API", True)):
        if found := [each for commands in grid.values() for each in commands.values() if each.api is is_api]:
            worst = max(found, key=lambda each: (bool(each.fault), each.cpu))
            cost = "failed" if worst.fault else f"{worst.cpu:.2f} s"
            middle, largest = median(each.cpu for each in found), max(each.megabytes for each in found)
            costliest = f"{cost} ({worst.command}; {worst.subject})"
            rows.append([title, str(len(grid)), str(len(found)), f"{middle:.2f} s", costliest, str(largest)])
    return table(["Through", "Factories", "Runs", "Median CPU", "Most CPU", "Most MB"], rows)


def _limits(sections: dict[str, _Grid]) -> Iterator[list[str]]:
    grid = sections[SYNTHETIC]
    if growth := _growth(grid):
        smaller, larger = (int(size.replace(",", "")) for size in list(grid)[-2:])
        worst, factor = max(growth, key=growth.__getitem__), larger / smaller
        limit = f"{factor:g} times the factory costs at most {factor:g} times the CPU"
        ran = not any(each.fault for commands in grid.values() for each in commands.values())
        yield [limit, f"{_times(growth[worst])} ({worst})", _verdict(ran and growth[worst] <= factor)]
    for size, commands in list(grid.items())[-1:]:
        plans = [each for command, each in commands.items() if command.startswith("plan")]
        ran = not any(each.fault for each in (*plans, commands[BASELINE]))
        largest, slowest = max(plans, key=lambda each: each.megabytes), max(plans, key=lambda each: each.cpu)
        limit = f"A plan of {size} takes under {_MOST_PLAN_MEGABYTES} MB"
        is_small = largest.megabytes < _MOST_PLAN_MEGABYTES
        yield [limit, f"{largest.megabytes} MB ({largest.title})", _verdict(ran and is_small)]
        ratio = slowest.cpu / commands[BASELINE].cpu
        limit = f"And under {_MOST_OVER_BASELINE} times the CPU of {BASELINE}"
        yield [limit, f"{_times(ratio)} ({slowest.title})", _verdict(ran and ratio < _MOST_OVER_BASELINE)]
    for size, commands in sections[THROTTLED].items():
        for each in commands.values():
            yield [
                f"A first release of {size} completes under throttling",
                f"{each.wall:.0f} s",
                _verdict(not each.fault),
            ]
    for commands in sections[OFFLINE].values():
        for command, each in commands.items():
            yield [f"`{command}` loads no Azure SDK", f"{each.cpu:.2f} s of CPU", _verdict(not each.fault)]


def _growth(grid: _Grid) -> dict[str, float]:
    """Of CPU, from the second largest factory to the largest."""
    if len(grid) < 2:
        return {}
    smaller, larger = list(grid.values())[-2:]
    pairs = ((command, smaller[command], each) for command, each in larger.items() if command != BASELINE)
    return {command: large.cpu / small.cpu for command, small, large in pairs if not (small.fault or large.fault)}


def _floods(kind: str, cases: Sequence[Measurement]) -> list[str]:
    worst = max(cases, key=lambda each: (bool(each.fault), each.wall))
    verdict = "not refused" if worst.fault else _verdict(worst.wall <= MOST_SECONDS)
    largest = max(each.megabytes for each in cases)
    return [kind, str(len(cases)), f"{worst.wall:.1f} s ({worst.command})", str(largest), verdict]


def _times(ratio: float) -> str:
    return f"{ratio:.1f}x"


def _verdict(is_met: bool) -> str:
    return "yes" if is_met else "no"
