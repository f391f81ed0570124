"""Over ten minutes of javac at 10 ms: JFR bytes for each sample, and Straddle's share of the CPU
time. The three profilers run side by side, each in a process of its own that reaps its helper."""

import os
from concurrent.futures import ProcessPoolExecutor

from support import rivals, spark, stacks

SECONDS = int(os.environ.get("SECONDS_EACH", 600))


def bytes_per_sample(profiler):
    with rivals.arena() as arena:
        arena.box.compile("Recompile.java", ".", arena.jdk)
        arguments = ["-Xmx512m", "-cp", ".", "Recompile", SECONDS, *arena.javac()[1:]]
        is_metered = profiler in rivals.AGENTS
        result = arena.run(profiler, arguments, metered=is_metered, timeout=SECONDS + 300)
        samples = stacks.total(spark.read(arena.box, "out.jfr"))
        share = f", own share {result.own_ns / result.cpu_ns:.2%}" if is_metered else ""
        print(f"{profiler}: {samples} samples{share}", flush=True)
        return [(arena.folder / "out.jfr").stat().st_size / samples]


if __name__ == "__main__":
    profilers = rivals.EVERY[1:]
    with ProcessPoolExecutor(len(profilers)) as pool:
        sizes = dict(zip(profilers, pool.map(bytes_per_sample, profilers), strict=True))
    rivals.show(f"JFR bytes for each sample, over {SECONDS} s", "bytes", sizes, 1)
