"""On javac, RocksDB and Spark: the profiler's share of the CPU time and the quality of its stacks
at 10 ms, and the slowdown at 1 ms."""

import re
import statistics
from functools import partial

from support import jvm, rivals, spark, stacks

FIRST_FRAME = re.compile(r"_*clone3?$|_start$|start_thread$|thread_start$|libc\.so\.6|java\+0x")
# The other profilers' words for a stack that breaks off, and everyone's for a frame without a name.
BROKEN = re.compile(r"\[?(unknown|not_walkable|break_|no_Java_frame|GC_active|deopt$|skipped)")
UNNAMED = re.compile(r"\+0x[0-9a-f]+$|\.so(\.\d+)*$|^\[?unknown|^\[vdso\]$")
T_95 = {1: 12.71, 2: 4.3, 3: 3.18, 4: 2.78, 5: 2.57, 6: 2.45, 7: 2.36, 8: 2.31, 9: 2.26}


def is_whole(stack, profiler):
    """The JDK's recorder has only Java frames, so its stacks need only not be cut."""
    is_rooted = profiler == rivals.JDK or FIRST_FRAME.search(stack[0])
    return is_rooted and stacks.is_whole(stack) and not any(map(BROKEN.match, stack))


def score(arena, arguments, profiler):
    result = arena.run(profiler, arguments, metered=profiler in rivals.AGENTS)
    found = spark.read(arena.box, "out.jfr", "--vmframes")
    total = stacks.total(found)
    whole = stacks.total(stacks.where(found, lambda stack: is_whole(stack, profiler)))
    frames = sum(len(stack) * n for stack, n in found.items())
    unnamed = sum(sum(bool(UNNAMED.search(f)) for f in stack) * n for stack, n in found.items())
    return {
        "own": result.own_ns / result.cpu_ns,
        "(handlers": result.handler_ns / result.cpu_ns,
        "threads": result.threads_ns / result.cpu_ns,
        "helper)": result.helper_ns / result.cpu_ns,
        "whole": whole / total,
        "accounted": total * 1e7 / (result.cpu_ns - result.helper_ns),
        "named": 1 - unnamed / frames,
    }


def with_interval(ratios):
    half = T_95.get(len(ratios) - 1, 2.2) * statistics.stdev(ratios) / len(ratios) ** 0.5
    return f"{statistics.mean(ratios):.3f} +- {half:.3f}"


def show_slowdown(name, times):
    print(f"{name} at 1 ms, time over that without an agent, with 95% confidence:")
    for profiler, runs in times.items():
        if profiler != rivals.NONE:
            ratios = [a / b for a, b in zip(runs, times[rivals.NONE], strict=True)]
            print(f"  {profiler:15}{with_interval(ratios)}")
    ratios = [a / b for a, b in zip(times[rivals.STRADDLE], times[rivals.ASYNC], strict=True)]
    print(f"  ratio {with_interval(ratios)}, target 1", flush=True)


with rivals.arena() as arena:
    print(f"JDK {jvm.jdk_version(arena.jdk)}")
    programs = {"javac": arena.javac(), "RocksDB": arena.rocksdb(), "Spark": arena.spark()}
    for name, arguments in programs.items():
        scores = rivals.in_turn(
            rivals.rounds(3), rivals.EVERY[1:], partial(score, arena, arguments)
        )
        print(f"{name} at 10 ms, medians; the target for our own share is under 1%:")
        for profiler, runs in scores.items():
            keys = list(runs[0])[4 if profiler == rivals.JDK else 0 :]
            cells = (f"{key} {statistics.median(run[key] for run in runs):.2%}" for key in keys)
            print(f"  {profiler:15}{', '.join(cells)}", flush=True)
        measure = partial(arena.run, arguments=arguments, ms=1)
        results = rivals.in_turn(max(rivals.rounds(5), 2), rivals.EVERY, measure)
        show_slowdown(name, rivals.each(results, lambda result: result.wall_ns))
