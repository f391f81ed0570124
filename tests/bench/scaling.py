"""How Straddle's CPU time and memory grow with a job of ten times the size, at 10 ms."""

import shutil
import statistics
from functools import partial

from support import rivals

JOBS = {"threads": 500, "libraries": 200, "classes": 5000, "native": 1000}


def added(arena, kind, size):
    """CPU ms and peak MB: of the job, and what Straddle adds."""
    heap = ["-Xms256m", "-Xmx256m", "-XX:+AlwaysPreTouch"]
    measure = partial(arena.run, arguments=[*heap, *arena.workload("Sizes", kind, size)])
    results = rivals.in_turn(rivals.rounds(3), (rivals.NONE, rivals.STRADDLE), measure)
    figures = []
    for figure in (lambda result: result.cpu_ns / 1e6, lambda result: result.peak_kb / 1024):
        runs = rivals.each(results, figure)
        bare = statistics.median(runs[rivals.NONE])
        figures.append((bare, statistics.median(runs[rivals.STRADDLE]) - bare))
    return figures


with rivals.arena() as arena:
    for number in range(10 * JOBS["libraries"]):
        shutil.copy(arena.box.workloads / "libplugin_a.so", arena.folder / f"{number}.so")
    for kind, size in JOBS.items():
        print(f"{'ms of running' if kind == 'native' else kind}, {size} and {10 * size}:")
        small, large = added(arena, kind, size), added(arena, kind, 10 * size)
        for unit, before, after in zip(("ms of CPU", "MB"), small, large, strict=True):
            print(
                f"  {before[1]:.1f} and {after[1]:.1f} {unit} added ({after[1] / before[1]:.1f}x), "
                f"to {before[0]:.0f} and {after[0]:.0f}",
                flush=True,
            )
