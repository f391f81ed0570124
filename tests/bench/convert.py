"""`straddle convert` against jfr-converter on a large JFR file, and on one a tenth its size.

Times are CPU times, the least of three runs in turn, and memory is the peak resident set.
"""

import hashlib
import random
import re
import sys
import tempfile
from pathlib import Path

from support import jvm, pages

STACKS, SAMPLES = 100_000, 5_000_000
COMMAND = jvm.BUILD / "bin/straddle"
CONVERTER = [jvm.DEFAULT_JDK / "bin/java", "-jar", jvm.TOOLS / "readers/jfr-converter.jar"]


def write_jfr(path, stack_count, sample_count):
    """Each stack branches off an earlier one. A few take most samples, which come in tens."""
    chance = random.Random(1)
    names = [f"org/example/part{n % 97}/Class{n % 1009}.method{n}" for n in range(stack_count // 5)]
    frames = [pages.Frame(chance.choice(["c2", "inlined"]), name) for name in names]
    profile = pages.Profile(cpu="ns")
    trunk = profile.stack(frames[:15])
    forks, leaves = [(trunk, 15)], []
    while len(leaves) < stack_count:
        stack, depth = chance.choice(forks)
        for _ in range(chance.randint(1, 8)):
            stack, depth = profile.stack([chance.choice(frames)], stack), depth + 1
            if depth < 30:
                forks.append((stack, depth))
        leaves.append(stack)
    for n in range(sample_count // 10):
        stack = leaves[n // 5 if n % 5 == 0 else int(stack_count * chance.random() ** 3)]
        profile.sample(stack, count=10, weight=10, thread=(stack % 16 + 1, "worker"), ms=n)
    path.write_bytes(profile.render("jfr"))


def measure(command, folder):
    """GNU time forks from a small process, so the peak is the command's own."""
    run = jvm.run(["time", "-f", "%M", *command], folder, timeout=900)
    return run.cpu_ns / 1e9, int(run.stderr.split()[-1]) / 1024


def digest(path):
    """Of the lines in any order, without jfr-converter's suffixes."""
    with path.open("rb") as lines:
        return sum(
            int(hashlib.md5(re.sub(rb"_\[.\]", b"", line)).hexdigest(), 16) for line in lines
        )


def main(folder):
    write_jfr(folder / "large.jfr", STACKS, SAMPLES)
    write_jfr(folder / "small.jfr", STACKS // 10, SAMPLES // 10)
    large, small = ((folder / name).stat().st_size for name in ("large.jfr", "small.jfr"))
    print(f"{SAMPLES:,} samples of {STACKS:,} stacks, {large / 1e6:.0f} MB")
    is_met = True
    for form in ("collapsed", "html"):
        commands = [
            [COMMAND, "convert", "large.jfr", "-f", f"ours.{form}"],
            [*CONVERTER, "-o", form, "large.jfr", f"theirs.{form}"],
            [COMMAND, "convert", "small.jfr", "-f", f"small.{form}"],
        ]
        rounds = [[measure(command, folder) for command in commands] for _ in range(3)]
        (seconds, memory), theirs, tenth = map(min, zip(*rounds, strict=True))
        growth = seconds / tenth[0]
        print(
            f"{form}: {seconds:.2f} s and {memory:.0f} MB; jfr-converter {theirs[0]:.2f} s and "
            f"{theirs[1]:.0f} MB, so {theirs[0] / seconds:.1f} times as fast; "
            f"{large / small:.1f} times the input takes {growth:.1f} times as long"
        )
        is_met &= theirs[0] >= 2 * seconds and memory < theirs[1] and growth < 2 * large / small
    assert digest(folder / "ours.collapsed") == digest(folder / "theirs.collapsed")
    return is_met


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        sys.exit(0 if main(Path(name)) else "a target was missed")
