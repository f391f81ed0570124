"""alloc, live, lock and jfrsync, against the known answers of JavaEvents."""

import json
import re
from collections import Counter

import pytest

from support import jvm, stacks, stalls

CROSSING = ("JavaEvents.cross", "Java_JavaEvents_cross", "call_back")
ALLOCATOR = "JavaEvents$Allocator"
WAITER = "JavaWaits$Waiter"
CONCURRENT = "java.util.concurrent"
LOCK_CLASSES = {
    "monitor": "JavaWaits$Guarded",
    "native": "JavaWaits$Guarded",
    "reentrant": f"{CONCURRENT}.locks.ReentrantLock$NonfairSync",
    "semaphore": f"{CONCURRENT}.Semaphore$NonfairSync",
    "stamped": f"{CONCURRENT}.locks.StampedLock",
    "own": "JavaWaits$OwnLock",
}
LONG = [pytest.mark.full, pytest.mark.long]
ways_in = pytest.mark.parametrize("way", ["start", pytest.param("attach", marks=LONG)])


def default_and_long(*versions):
    """Gives `home`: the default JDK, and these too in the long runs."""
    homes = [pytest.param(jvm.TOOLS / "java" / str(v), id=f"jdk{v}", marks=LONG) for v in versions]
    return pytest.mark.parametrize("home", [pytest.param(jvm.DEFAULT_JDK, id="default"), *homes])


def record(box, options, *arguments, way="start", **keywords):
    """Records weights into out.collapsed, from the JVM's start or from an attach."""
    if way == "start":
        return box.profile(f"{options},total", "JavaEvents", *arguments, **keywords)
    flags = " ".join("--" + option.replace("=", " ") for option in options.split(","))
    attach = f"-Dattach={box.build}/bin/straddle start {flags} --total -f out.collapsed"
    return box.java(None, attach, "JavaEvents", *arguments, **keywords)


def truth(run):
    """Also asserts that the JVM has printed nothing of its own."""
    return {part: int(amount) for part, amount in map(str.split, run.stdout.splitlines())}


def plain(found):
    """The JNI function's name differs between JDKs, and with their symbols. A class has `_[i]`."""
    jni_function = re.compile(r"(checked_)?jni_Call|libjvm\.so\+")
    return stacks.mapped(
        found, lambda stack: [f.removesuffix("_[i]") for f in stack if not jni_function.match(f)]
    )


def allocation(*leaf):
    return ("JavaEvents.main", "JavaEvents.allocate", *CROSSING, f"{ALLOCATOR}.run", *leaf)


@ways_in
def test_alloc_gives_bytes_by_stack_and_class(box, jdk, way):
    if jvm.jdk_version(jdk) == 8:
        run = record(box, "alloc=16k", "alloc", jdk=jdk, way=way, status=int(way == "attach"))
        told = run.stderr if way == "start" else run.read("attach.log")
        assert "'alloc' needs JDK 11 or later, and this is JDK 8" in told
        return
    run = record(box, "alloc=16k", "alloc", jdk=jdk, way=way)
    natively = ("JavaEvents.allocateNatively", "Java_JavaEvents_allocateNatively", "make_array")
    leaves = {
        "bytes": (f"{ALLOCATOR}.bytes", "byte[]"),
        "items": (f"{ALLOCATOR}.items", "JavaEvents$Item"),
        "medium": (f"{ALLOCATOR}.medium", "java.lang.String[][]"),
        "large": (f"{ALLOCATOR}.large", "long[]"),
        "native": (*natively, "short[]"),
    }
    # Each part has about 4,000 samples, so 10% is six standard errors.
    found = {part: plain(run.stacks)[allocation(*leaf)] for part, leaf in leaves.items()}
    print({part: round(found[part] / truth(run)[part], 3) for part in found})
    assert found == pytest.approx({part: truth(run)[part] for part in found}, rel=0.1), stacks.top(
        run.stacks
    )


@default_and_long(11, 21, 25)
def test_live_holds_what_survives(box, home):
    # One collection frees more samples than the queue holds.
    flags = ["-Xmn400m", "-Xmx600m", "JavaEvents", "live"]
    run = box.profile("alloc=4k,live,total", *flags, jdk=home)
    found = plain(run.stacks)
    leak = found[allocation(f"{ALLOCATOR}.leak", "byte[]")]
    print(round(leak / (truth(run)["leak"] / 2), 3))
    assert leak == pytest.approx(truth(run)["leak"] / 2, rel=0.1)
    assert stacks.total(stacks.containing(found, f"{ALLOCATOR}.run")) < 1.01 * leak
    assert "may be garbage" not in run.stderr


def test_live_says_when_no_collection_has_tried_it(box):
    run = box.profile("alloc=16k,live", "-Xmn500m", "-Xmx600m", "JavaEvents", "alloc")
    assert re.search(r"\d+% of alloc:live was allocated since the last collection", run.stderr)


@pytest.mark.full
@pytest.mark.long
@pytest.mark.parametrize("collector", ["Z", "Shenandoah", "Parallel"])
def test_live_with_other_collectors(box, collector):
    flags = [f"-XX:+Use{collector}GC", "-Xmx300m", "JavaEvents", "live"]
    run = box.profile("alloc=8k,live,total", *flags, jdk=jvm.jdk_of_at_least(25))
    found = stacks.containing(run.stacks, f"{ALLOCATOR}.run")
    assert stacks.total(found) == pytest.approx(truth(run)["leak"] / 2, rel=0.1)


def test_a_jvm_that_exits_on_a_full_heap_is_not_held_up(box):
    flags = ["-Xmx32m", "-XX:+ExitOnOutOfMemoryError", "JavaEvents", "end", "full"]
    run = box.profile("alloc=16k,live,lock,total", *flags, status=3)
    assert "gave up" not in run.stderr
    if jvm.jdk_version(jvm.DEFAULT_JDK) <= 17:  # later ones run no exit handlers
        assert 15e6 < stacks.total(stacks.containing(run.stacks, f"{ALLOCATOR}.leak")) < 36e6


def check_waits(run, parts):
    """Returns each part's heaviest stack."""
    heaviest = {}
    for part in parts:
        method = "Java_JavaEvents_lockNatively" if part == "native" else f"{WAITER}.{part}"
        own = stacks.containing(plain(run.stacks), method)
        own = stacks.where(own, lambda stack: f"{WAITER}.run" in stack)
        assert own, f"no {part} in\n{stacks.top(run.stacks, 10)}"
        [(heaviest[part], waited)] = own.most_common(1)
        print(part, round(waited / truth(run)[part], 3))
        assert waited == stalls.approx(truth(run)[part], rel=0.1, per_ms=1e6), part
        assert heaviest[part][-1] == LOCK_CLASSES[part]
        assert stacks.is_whole(heaviest[part])
    return heaviest


@ways_in
def test_lock_gives_time_by_stack_and_class(box, jdk, way):
    run = record(box, "lock", "lock", jdk=jdk, way=way)
    leaves = {"native": ("JavaEvents.lockNatively", "Java_JavaEvents_lockNatively", "take_monitor")}
    for part, stack in check_waits(run, LOCK_CLASSES).items():
        own = tuple(f for f in stack[:-1] if not f.startswith(("java/", "jdk/", "sun/")))
        leaf = leaves.get(part, (f"{WAITER}.hold", f"{WAITER}.{part}"))
        assert own == ("JavaWaits$Crossing.run", *CROSSING, f"{WAITER}.run", *leaf)
        assert stack[0] == "java/lang/Thread.run"
        assert stack[-2].endswith("/Unsafe.park") == (part not in ("monitor", "native"))
    idle = re.compile(r"\.await|\.getTask|Object\.wait")
    # On its way there a thread may wait for a class to be linked, under a lock that is an int[].
    assert not stacks.where(run.stacks, lambda s: any(map(idle.search, s)) and s[-1] != "int[]_[i]")


def test_lock_rebinds_a_park_that_has_run_before_the_attach(box):
    check_waits(record(box, "lock", "lock", way="attach"), LOCK_CLASSES)


def test_short_waits_add_up(box):
    # About 3,000 samples, so 10% is over five standard errors.
    run = record(box, "lock=20ms", "short")
    found = stacks.containing(
        run.stacks, "java/util/concurrent/locks/ReentrantReadWriteLock$ReadLock.lock"
    )
    print(round(stacks.total(found) / truth(run)["short"], 3))
    assert stacks.total(found) == pytest.approx(truth(run)["short"], rel=0.1)


@pytest.mark.full
@pytest.mark.parametrize(("version", "way"), [(21, "start"), (25, "start"), (25, "attach")])
def test_virtual_threads_wait_too(box, version, way):
    run = record(box, "lock=1ms", "virtual", jdk=jvm.jdk_of_at_least(version), way=way)
    for stack in check_waits(run, ["reentrant", "semaphore", "monitor", "own"]).values():
        assert "java/lang/VirtualThread.run" in stack


def with_api(box, agent, *arguments, **keywords):
    classpath = f"{box.workloads}/classes:{box.build}/jar/straddle.jar"
    flags = [f"-Djava.io.tmpdir={box.folder}", "-cp", classpath]
    return box.java(agent, *flags, *arguments, env={"TMPDIR": str(box.folder)}, **keywords)


@default_and_long(8, 11, 21, 25)
def test_starts_and_stops_under_load(box, home):
    events = "lock" if jvm.jdk_version(home) == 8 else "alloc=16k,live,lock"
    options = f"{events},show=lock,quiet,file=out.collapsed"
    run = with_api(box, None, "JavaEvents", "cycles", 100, options, jdk=home)
    assert run.stdout == ""
    assert stacks.containing(run.stacks, f"{WAITER}.hold")


@pytest.mark.full
@pytest.mark.long
@pytest.mark.parametrize("version", [21, 25])
def test_starts_and_stops_among_virtual_threads(box, version):
    flags = ["-Dvirtual=true", "-Xcheck:jni", "-XX:+UseZGC", "JavaEvents", "cycles", 30]
    options = "lock,alloc=16k,live,quiet,file=out.collapsed"
    run = with_api(box, None, *flags, options, jdk=jvm.jdk_of_at_least(version))
    assert run.stdout == ""
    assert stacks.containing(plain(run.stacks), LOCK_CLASSES["reentrant"])


def test_the_recorder_thread_stops_and_starts_them(box):
    options = "lock,alloc=16k,live,loop=1,timeout=2,file=%n.jfr,file=%n.collapsed"
    run = with_api(box, None, "-Xcheck:jni", "JavaEvents", "cycles", 1, options)
    assert run.stdout == ""
    for name in sorted(path.name for path in box.folder.glob("*.collapsed"))[:2]:
        found = plain(stacks.parse(run.read(name)))
        assert stacks.containing(found, LOCK_CLASSES["monitor"])
        assert stacks.containing(found, LOCK_CLASSES["reentrant"])


def jfr_tool(box, *arguments, jdk=None):
    tool = (jdk or jvm.jdk_of_at_least(17)) / "bin/jfr"
    return jvm.run([tool, *arguments, "out.jfr"], box.folder).stdout


def jfr_counts(box, jdk=None):
    rows = re.findall(r"^ (\S+\.\S+) +(\d+) +\d+$", jfr_tool(box, "summary", jdk=jdk), re.MULTILINE)
    counts = Counter()
    for name, count in rows:
        counts[name] += int(count)
    return counts


@pytest.fixture(scope="module")
def synced(module_box):
    options = "alloc=64k,lock,cpu,jfrsync=profile,total,show=alloc,file=out.jfr,file=out.txt"
    return module_box.profile(options, "JavaEvents", "live", "lock")


@pytest.mark.xdist_group("java events")
def test_jfr_print_reads_ours_beside_the_jdks(synced, module_box):
    def events(name):
        text = jfr_tool(module_box, "print", "--json", "--events", name)
        return [event["values"] for event in json.loads(text)["recording"]["events"]]

    allocations = events("jdk.ObjectAllocationInNewTLAB")
    assert sum(event["tlabSize"] for event in allocations) == stacks.total(synced.stacks)
    sizes = Counter((e["objectClass"]["name"], e["allocationSize"]) for e in allocations)
    assert sizes.most_common(1)[0][0] == ("[B", 1016)
    assert "JavaWaits$Guarded" in {
        e["monitorClass"]["name"] for e in events("jdk.JavaMonitorEnter")
    }
    parked = {event["parkedClass"]["name"] for event in events("jdk.ThreadPark")}
    assert LOCK_CLASSES["semaphore"].replace(".", "/") in parked

    # Both recorders keep the same time, and only ours samples.
    [collection] = [e for e in events("jdk.GarbageCollection") if e["cause"] == "System.gc()"]
    before = [event for event in allocations if event["startTime"] < collection["startTime"]]
    assert 0.9 * len(allocations) < len(before) < len(allocations)
    cpu = re.search(r"cpu every.*?Total samples +: (\d+)", synced.read("out.txt"), re.DOTALL)
    assert jfr_counts(module_box)["jdk.ExecutionSample"] == int(cpu[1])


@pytest.mark.xdist_group("java events")
def test_mission_control_reads_ours_beside_the_jdks(synced, module_box):
    jdk = jvm.jdk_of_at_least(17)
    classpath = f"{jvm.TOOLS}/readers/*:."
    module_box.compile("MissionControlCounts.java", classpath, jdk)
    command = [jdk / "bin/java", "-cp", classpath, "MissionControlCounts", "out.jfr"]
    found = Counter()
    for name, count in map(str.split, jvm.run(command, synced.folder).stdout.splitlines()):
        found[name] += int(count)
    expected = jfr_counts(module_box)
    names = ["ObjectAllocationInNewTLAB", "JavaMonitorEnter", "ThreadPark", "GarbageCollection"]
    for name in [*names, "ExecutionSample"]:
        assert found[f"jdk.{name}"] == expected[f"jdk.{name}"] > 0, name


@pytest.mark.xdist_group("java events")
def test_jfr_converter_reads_ours_beside_the_jdks(synced):
    def convert(event):
        jar = jvm.TOOLS / "readers/jfr-converter.jar"
        command = [jvm.DEFAULT_JDK / "bin/java", "-jar", jar, event, "--total", "-o", "collapsed"]
        jvm.run([*command, "out.jfr", "converted.txt"], synced.folder)
        return stacks.parse(synced.read("converted.txt"))

    assert stacks.total(convert("--alloc")) == stacks.total(synced.stacks)
    waits = stacks.where(convert("--lock"), lambda s: s[-1].startswith(LOCK_CLASSES["stamped"]))
    assert stacks.total(waits) == pytest.approx(truth(synced)["stamped"], rel=0.1)


def check_synced(box, run, jdk=None):
    counts = jfr_counts(box, jdk)
    assert counts["jdk.GarbageCollection"] > 0 and counts["straddle.Recording"] > 0, run.stderr
    assert not list(box.folder.glob("straddle-jdk-*"))
    return counts


@default_and_long(8, 11, 21, 25)
def test_jfrsync_at_the_jvms_exit(box, home):
    run = with_api(box, "start,jfrsync,file=out.jfr", "JavaEvents", "end", "exit", jdk=home)
    assert check_synced(box, run, home)["jdk.NativeMethodSample"] == 0
    assert truth(run)


@pytest.mark.parametrize("end", ["stop", "halt"])
def test_jfrsync_takes_a_list_of_events(box, end):
    agent = "start,jfrsync=+jdk.GarbageCollection+jdk.ThreadStart,file=out.jfr"
    counts = check_synced(box, with_api(box, agent, "JavaEvents", "end", end))
    assert counts["jdk.ThreadStart"] > 0 == counts["jdk.GCHeapSummary"]


def test_jfrsync_takes_a_settings_file_after_an_attach(box):
    (box.folder / "own.jfc").write_text(
        '<configuration version="2.0"><event name="jdk.GarbageCollection">'
        '<setting name="enabled">true</setting></event></configuration>'
    )
    attach = f"-Dattach={box.build}/bin/straddle start --jfrsync {box.folder}/own.jfc -f out.jfr"
    check_synced(box, with_api(box, None, attach, "JavaEvents", "end", "return"))


@pytest.mark.parametrize(
    ("options", "flags", "message"),
    [
        ("jfrsync=nonsense,file=out.jfr", [], "jfrsync=nonsense: .*give default, profile"),
        ("jfrsync,file=out.jfr", ["--limit-modules=java.base"], "needs the JDK's recorder"),
        ("jfrsync=+jdk.ThreadStart,file=out.txt", [], "named no JFR file"),
    ],
)
def test_jfrsync_says_why_it_did_nothing(box, options, flags, message):
    run = with_api(box, f"start,{options}", *flags, "JavaEvents", jdk=jvm.jdk_of_at_least(11))
    assert re.search(message, run.stderr)
    assert not list(box.folder.glob("straddle-jdk-*"))


@pytest.mark.full
@pytest.mark.long
def test_jfrsync_starts_and_stops_under_load(box):
    options = "jfrsync=+jdk.ThreadSleep,quiet,file=out.jfr"
    run = with_api(box, None, "JavaEvents", "cycles", 100, options)
    assert run.stdout == ""
    assert jfr_counts(box)["jdk.ThreadSleep"] > 0
    assert not list(box.folder.glob("straddle-jdk-*"))
