"""What a profiler adds to a small program at 10 ms: time, memory, and the wait for an attach."""

import time
from functools import partial

from support import live, rivals


def attach_ms(arena, profiler):
    """async-profiler's jar has no asprof, so our client loads it, with one request to the JVM."""
    with live.Live(arena.box, jdk=arena.jdk) as host:
        words = ["start", "-e", "cpu", "-f", "out.jfr", host.pid]
        if profiler == rivals.ASYNC:
            options = arena.options(profiler, 10, arena.folder / "out.jfr")
            words = [
                "jcmd",
                host.pid,
                "JVMTI.agent_load",
                arena.libraries[profiler],
                f'"{options}"',
            ]
        if profiler == rivals.JDK:
            words = ["jcmd", host.pid, "JFR.start", "settings=profile"]
        began = time.monotonic()
        answer = arena.box.straddle(*words).stdout
        ms = (time.monotonic() - began) * 1000
        assert profiler != rivals.ASYNC or "return code: 0" in answer, answer
        return ms


with rivals.arena() as arena:
    empty = partial(arena.run, arguments=arena.workload("Sizes", "threads", 0))
    results = rivals.in_turn(rivals.rounds(21), rivals.EVERY, empty)
    times = rivals.added(rivals.each(results, lambda result: result.wall_ns / 1e6))
    rivals.show("Time added from start to exit of an empty program", "ms", times, 0.25)

    busy = partial(arena.run, arguments=arena.workload("Sizes", "java", 1500))
    results = rivals.in_turn(rivals.rounds(3), rivals.EVERY, busy)
    memory = rivals.added(rivals.each(results, lambda result: result.peak_kb / 1024))
    rivals.show("Peak resident memory added to a program of 1.5 s", "MB", memory, 0.4)

    waits = rivals.in_turn(rivals.rounds(9), rivals.EVERY[1:], partial(attach_ms, arena))
    rivals.show("Attach until sampling is live", "ms", waits, 0.33)
