"""JFR bytes for each sample, over ten minutes of javac at 10 ms. Time does not count here, so the
three profilers run side by side."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from support import jvm, rivals, spark, stacks

SECONDS = int(os.environ.get("SECONDS_EACH", 600))


def bytes_per_sample(arena, profiler):
    arena.box.compile("Recompile.java", ".", arena.jdk)
    command = [arena.jdk / "bin/java", *arena.flags(profiler, 10), "-Xmx512m", "-cp", "."]
    jvm.run([*command, "Recompile", str(SECONDS), *arena.javac()[1:]], arena.folder, SECONDS + 300)
    samples = stacks.total(spark.read(arena.box, "out.jfr"))
    print(f"{profiler}: {samples} samples")
    return [(arena.folder / "out.jfr").stat().st_size / samples]


with ExitStack() as stack, ThreadPoolExecutor(3) as pool:
    profilers = rivals.EVERY[1:]
    arenas = [stack.enter_context(rivals.arena()) for _ in profilers]
    sizes = dict(zip(profilers, pool.map(bytes_per_sample, arenas, profilers), strict=True))
    rivals.show(f"JFR bytes for each sample, over {SECONDS} s", "bytes", sizes, 1)
