"""The event nativemem, on known amounts. See native_memory.cpp."""

import json
import os
import re

import pytest

from support import jvm, stacks

MIB = 1 << 20
CROSSING = ("NativeMemory.main", "NativeMemory.run", "Java_NativeMemory_run")
FAMILIES = [
    "malloc", "calloc", "realloc", "reallocarray", "memalign", "aligned_alloc", "posix_memalign",
    "strdup", "pointer", "new", "new_array", "aligned_new", "string",
    "size_24", "size_12288", "size_4194304",
]  # fmt: skip
# Megabytes allocated, and still in use.
LARGE = {
    "map_and_unmap": (8, 0),
    "unmap_in_part": (16, 10),
    "reserve_and_protect": (5, 5),
    "reserve_and_map_over": (7, 4),
    "remap": (11, 9),
    "map_file": (0, 0),
    "large_malloc": (96, 96),
    "failed_realloc": (6, 6),
    "freed_in_child": (11, 11),
}


def preloading(allocator):
    return {**os.environ, "LD_PRELOAD": jvm.ALLOCATORS[allocator]}


def view(box, event):
    box.straddle("convert", "--show", event, "--total", "out.jfr", "-f", "view.collapsed")
    return stacks.parse((box.folder / "view.collapsed").read_text())


def under(found, *frames):
    start = (*CROSSING, *frames)
    return stacks.total(stacks.where(found, lambda stack: stack[: len(start)] == start))


@pytest.mark.parametrize("allocator", jvm.ALLOCATORS)
def test_every_way_to_allocate_counts_once(box, allocator):
    run = box.profile(
        "nativemem=16k,total,file=out.jfr", "NativeMemory", "families", "large",
        env=preloading(allocator),
    )  # fmt: skip
    assert "warning" not in run.stderr
    live = view(box, "nativemem:live")
    for family in FAMILIES:
        # 3,072 samples at most, so a standard error is under 2%.
        assert under(run.stacks, "families", f"by_{family}") == pytest.approx(48 * MIB, rel=0.1), (
            family
        )
    assert under(live, "families") == 0
    assert set(stacks.containing(run.stacks, "by_malloc")) == {(*CROSSING, "families", "by_malloc")}
    found = {
        name: tuple(round(under(each, "large", name) / MIB, 1) for each in (run.stacks, live))
        for name in LARGE
    }
    assert found == LARGE


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_a_leak_is_the_top_of_live(box, allocator):
    run = box.profile("nativemem,live,total", "NativeMemory", "leak", env=preloading(allocator))
    [(stack, size)] = run.stacks.most_common(1)
    assert stack == (*CROSSING, "leak", "planted_leak")
    assert size == pytest.approx(32 * MIB, rel=0.55)  # 64 samples


def test_growth_has_what_raised_the_mark_and_not_the_java_heap(box, jdk):
    run = box.profile("nativemem,growth,total", "-Xms1g", "NativeMemory", "growth", jdk=jdk)
    assert run.stacks[(*CROSSING, "growth", "spike")] == pytest.approx(200 * MIB, rel=0.1)
    assert run.stacks[(*CROSSING, "growth", "above_the_mark")] == pytest.approx(150 * MIB, rel=0.1)
    assert under(run.stacks, "growth", "below_the_mark") == 0
    assert stacks.total(run.stacks) < 700 * MIB


def jfr_events(box, name):
    tool = jvm.jdk_of_at_least(17) / "bin/jfr"
    text = jvm.run([tool, "print", "--json", "--events", name, "out.jfr"], box.folder).stdout
    return [event["values"] for event in json.loads(text)["recording"]["events"]]


def converted(box, *flags):
    jar = jvm.TOOLS / "readers/jfr-converter.jar"
    command = [jvm.DEFAULT_JDK / "bin/java", "-jar", jar, *flags, "--total", "-o", "collapsed"]
    jvm.run([*command, "out.jfr", "converted.txt"], box.folder)
    found = stacks.parse((box.folder / "converted.txt").read_text())
    return stacks.mapped(found, lambda stack: stack[-1:])


@pytest.mark.full
def test_three_readers_open_both_events(box):
    box.profile("nativemem,total,file=out.jfr", "NativeMemory", "growth")
    sizes = [event["size"] for event in jfr_events(box, "profiler.Malloc")]
    assert sizes.count(100 * MIB) == 10
    assert converted(box, "--nativemem")[("below_the_mark",)] == 1000 * MIB
    leaks = converted(box, "--nativemem", "--leak", "--tail", "0")
    assert leaks[("above_the_mark",)] == 350 * MIB
    assert ("below_the_mark",) not in leaks
    assert mission_control_count(box, "profiler.Malloc") == len(sizes)

    run = box.profile("nativelock,total,file=out.jfr", "NativeLocks", "mutex")
    waited = stacks.total(stacks.containing(run.stacks, "wait_for_mutex"))
    events = jfr_events(box, "profiler.NativeLock")
    [event] = [e for e in events if e["eventThread"]["javaName"] == "mutex" and
               e["stackTrace"]["frames"][0]["method"]["name"] == "wait_for_mutex"]  # fmt: skip
    assert event["address"] != 0
    assert converted(box, "--nativelock")[("wait_for_mutex",)] == waited
    assert mission_control_count(box, "profiler.NativeLock") == len(events)


def mission_control_count(box, name):
    jdk = jvm.jdk_of_at_least(17)
    classpath = f"{jvm.TOOLS}/readers/*:."
    if not (box.folder / "MissionControlCount.class").exists():
        box.compile("MissionControlCount.java", classpath, jdk)
    command = [jdk / "bin/java", "-cp", classpath, "MissionControlCount", "out.jfr", name]
    run = jvm.run(command, box.folder)
    assert run.stderr == ""
    return int(run.stdout)


def test_nofree_follows_no_frees(box):
    box.profile("nativemem,nofree,file=out.jfr", "NativeMemory", "growth")
    assert [event["name"] for event in jfr_events(box, "straddle.Event")] == ["nativemem"]


@pytest.mark.parametrize("allocator", ["glibc", pytest.param("jemalloc", marks=pytest.mark.full)])
def test_a_hundred_restarts_under_load(box, allocator):
    command = [box.workloads / "restarts", box.build / "lib/libstraddle.so", "100"]
    run = jvm.run(
        [*command, "nativemem=4k,live,debuginfo=off"], box.folder, env=preloading(allocator)
    )
    assert "warning" not in run.stderr
    assert stacks.total(stacks.containing(run.stacks, "keep_through_libc")) == 40 * MIB


@pytest.mark.full
@pytest.mark.long
def test_a_hundred_restarts_of_both_events_in_a_stressed_jvm(box):
    classpath = f"{box.build}/jar/straddle.jar:{box.workloads}/classes"
    options = "cpu,nativemem=16k,live,growth,nativelock,wakers,held,debuginfo=off"
    run = box.java(None, "-cp", classpath, "StressRestarts", options, 100, 10, timeout=400)
    assert set(run.stdout.split()) == {"OK"}
    assert int(re.search(r"samples (\d+)", run.stderr)[1]) > 1000
