"""The time in the signal handler for one sample at 1 ms: walk, store and all else that it does. The
JDK's recorder has no handler to time."""

from functools import partial

from support import rivals

with rivals.arena() as arena:
    for title, arguments, target in (
        ("200 native frames", arena.workload("Sizes", "native", 1500), 0.33),
        ("200 Java frames", arena.workload("Sizes", "java", 1500), 0.5),
        ("javac", arena.javac(), 0.5),
    ):
        measure = partial(arena.run, arguments=arguments, ms=1, metered=True)
        results = rivals.in_turn(rivals.rounds(5), rivals.AGENTS, measure)
        means = rivals.each(results, lambda result: result.handler_ns / result.signals / 1000)
        rivals.show(f"Mean time for a sample, {title}", "us", means, target)
