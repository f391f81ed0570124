"""Sampling at the highest rate against churn, and memory against generated classes."""

import re

import pytest

from support import stacks

LONG = [pytest.mark.full, pytest.mark.long]


@pytest.mark.parametrize(
    ("seconds", "walker"), [(5, "auto"), (5, "asgct"), pytest.param(60, "auto", marks=LONG)]
)
def test_churn_neither_crashes_nor_hangs(box, jdk, seconds, walker):
    options = f"interval=100us,walker={walker},jstackdepth=300,file=out.jfr"
    run = box.profile(options, "-Xmx256m", "Stress", seconds, jdk=jdk, timeout=seconds + 90)
    assert run.stdout == "OK\n"
    found = run.stacks
    print(f"{stacks.total(found)} samples;", run.stderr.splitlines()[-1])
    for frame in ("burn_in_a", "burn_in_b", "Classes.generate", "Stress.fail", "Stress.garbage"):
        assert stacks.containing(found, frame)


@pytest.mark.parametrize("count", [pytest.param(200_000, marks=LONG)])
def test_memory_over_generated_classes_is_bounded(box, jdk, count):
    def resident_kb(options):
        heap = ["-Xms64m", "-Xmx64m", "-XX:+AlwaysPreTouch", "-XX:+UseSerialGC"]
        # C2's working memory alone differs by over 10 MB from run to run.
        flags = [*heap, "-XX:TieredStopAtLevel=1"]
        run = box.java(options, *flags, "Classes", count, 100, jdk=jdk, timeout=600)
        assert int(re.search(r"unloaded (\d+)", run.stdout)[1]) > 0.95 * count
        return [int(kb) for kb in re.findall(r"resident (\d+)", run.stdout)]

    bare = resident_kb(None)
    added = [a - b for a, b in zip(resident_kb("start,file=out.collapsed"), bare, strict=True)]
    print("kB added at each quarter:", added)
    assert added[-1] < 48_000
    # The budget of jmethodIDs is spent within the first half.
    assert added[-1] - added[1] < 12_000


def test_sampling_through_many_starts_of_the_jvm(box, jdk):
    """The JVM's first milliseconds run code that never runs again."""
    for _ in range(40):
        assert box.profile("interval=100us,alluser", "-version", jdk=jdk).stacks
