"""Sets the results of each workload side by side, and holds armdeploy's against its targets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import NamedTuple

from benchmarks.releases.contenders import ARMDEPLOY, CONTENDERS, REPLAYS
from benchmarks.releases.race import case_for
from benchmarks.releases.trial import ASSUMED_WIDTH, Case, Result
from benchmarks.workloads import SIZE, WORKLOADS


class Target(NamedTuple):
    over_replay: float
    over_real: float
    """Like `over_replay`, how many times as fast armdeploy must be."""
    real_seconds: float
    """The fastest real rival's time, against another stand-in with the same delays."""
    pause: float = 0
    requests: int | None = None


# By workload, and whether it has a resend.
TARGETS = {
    ("nothing", False): Target(2.7, 4.5, 20),
    ("nothing", True): Target(1.9, 3, 20),
    ("typical", False): Target(1.9, 2.5, 38, pause=9, requests=55),
    ("busy", False): Target(8, 8, 162, pause=10),
    ("first", False): Target(8.4, 8.4, 500),
}
MOST_OVER_FLOOR = 1.1


@dataclass(frozen=True)
class Standing:
    """One workload at one width, with or without a resend, over all its seeds."""

    case: Case
    results: dict[str, list[Result]]
    """By contender; only those that count."""
    is_whole: bool
    """Whether every trial that was due has ended, and ended right."""

    @property
    def own(self) -> list[Result]:
        return self.results.get(ARMDEPLOY, [])

    @property
    def speedups(self) -> list[float]:
        """For each seed, against whichever replay was faster on it."""
        if not self.is_whole:
            # The replay that failed may have been the faster one.
            return []
        replays = [result for name in REPLAYS for result in self.results.get(name, ())]
        pairs = [(own, [each.wall for each in replays if each.case.seed == own.case.seed]) for own in self.own]
        return [min(walls) / own.wall for own, walls in pairs if walls]

    @property
    def over_floor(self) -> list[float]:
        return [result.wall / result.floor for result in self.own]

    @property
    def target(self) -> Target | None:
        is_standard = (self.case.width, self.case.size, self.case.time_scale) == (ASSUMED_WIDTH, SIZE, 1)
        return TARGETS.get((self.case.workload, self.case.resend)) if is_standard else None

    @property
    def over_real(self) -> list[float]:
        return [self.target.real_seconds / result.wall for result in self.own] if self.target else []

    @property
    def misses(self) -> list[str] | None:
        """Judges the pause by the worst seed, and the rest by the median, to one decimal. None if it cannot judge."""
        if not ((target := self.target) and self.is_whole and self.results.keys() >= {ARMDEPLOY, *REPLAYS}):
            return None
        missed = {
            "replay": round(median(self.speedups), 1) < target.over_replay,
            "real rival": round(median(self.over_real), 1) < target.over_real,
            "pause": max(result.pause for result in self.own) > target.pause,
            "requests": median(result.requests for result in self.own) > (target.requests or math.inf),
            "floor": round(median(self.over_floor), 1) > MOST_OVER_FLOOR,
        }
        return [name for name, is_missed in missed.items() if is_missed]


def make_standings(cases: Sequence[Case], results: Sequence[Result]) -> list[Standing]:
    counted = {(result.contender, result.case): result for result in results if not result.faults}
    entered = [name for name in CONTENDERS if any(result.contender == name for result in results)]
    groups: dict[Case, list[Case]] = {}
    for case in sorted(cases, key=lambda case: (WORKLOADS.index(case.workload), case.resend, case.width)):
        groups.setdefault(replace(case, seed=0), []).append(case)
    standings = []
    for group, members in groups.items():
        due = [(name, case_for(name, case)) for name in entered for case in members]
        by_contender: dict[str, list[Result]] = {}
        for entry in filter(counted.__contains__, due):
            by_contender.setdefault(entry[0], []).append(counted[entry])
        standings.append(Standing(group, by_contender, all(entry in counted for entry in due)))
    return standings
