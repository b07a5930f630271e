"""`python -m benchmarks scale`."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

from benchmarks import figures
from benchmarks.scale import subjects
from benchmarks.scale.floods import FLOODS, floods
from benchmarks.scale.measurement import Measurement
from benchmarks.scale.subjects import OFFLINE, SYNTHETIC, THROTTLED
from benchmarks.scale.tables import tables

_SECTIONS = (SYNTHETIC, THROTTLED, OFFLINE, FLOODS)


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--sizes", nargs="+", type=int, default=[20, 500, 5000], help="from 20 to 5000")
    parser.add_argument(
        "--factories",
        nargs="+",
        type=Path,
        default=[],
        metavar="DIR",
        help="real ones: a subfolder for each, with its publishes or with its Git-mode files in source/",
    )
    parser.add_argument("--largest", type=int, default=2, metavar="N", help="how many factories are taken from a DIR")
    parser.add_argument("--sections", nargs="*", choices=_SECTIONS, default=_SECTIONS)
    parser.add_argument("--repeats", type=int, default=3, help="the run with the least CPU counts")
    parser.add_argument("--out", type=Path, default=figures.SCRATCH / "scale.json")


def run(options: Namespace) -> int:
    if not all(20 <= size <= 5000 for size in options.sizes) or options.repeats < 1:
        sys.exit("--sizes go from 20 to 5000, and --repeats starts at 1.")
    if missing := [folder for folder in options.factories if not folder.is_dir()]:
        sys.exit(f"{missing[0]} is not a folder.")
    kept: dict[tuple[str, str, str, bool], Measurement] = {}
    for _ in range(options.repeats):
        for each in _measure(options):
            outcome = f"DOES NOT COUNT: {each.fault}" if each.fault else f"{each.cpu:.2f} s, {each.megabytes} MB"
            print(f"{each.title} on {each.subject} ({each.section}): {outcome}", file=sys.stderr)
            key = each.section, each.subject, each.command, each.api
            # A fault in any repeat stands.
            kept[key] = min(kept.get(key, each), each, key=lambda one: (not one.fault, one.cpu))
    figures.save(options.out, {**figures.circumstances(), "results": list(map(asdict, kept.values()))})
    print("CPU seconds and peak memory of armdeploy alone.", end="\n\n")
    print(*tables(list(kept.values())).values(), f"Saved in {options.out}", sep="\n\n")
    return 1 if any(each.fault for each in kept.values()) else 0


def _measure(options: Namespace) -> Iterator[Measurement]:
    if OFFLINE in options.sections:
        yield from subjects.offline_commands()
    if SYNTHETIC in options.sections:
        for size in sorted(set(options.sizes)):
            yield from subjects.synthetic_factory(size)
    if THROTTLED in options.sections:
        yield from subjects.throttled_first_release(max(options.sizes))
    if FLOODS in options.sections:
        yield from floods()
    for folder in options.factories:
        yield from subjects.real_factories(folder, options.largest)
