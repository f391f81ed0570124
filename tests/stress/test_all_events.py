"""All events in one recording, against churn."""

import json
import re

from support import jvm, stacks

BY_TIME = "wall=1ms,offcpu=2ms,page-faults,context-switches"
NATIVE = "nativemem=64k,live,growth,nativelock,wakers,held,trace=plugin_run_threads"
ALL = f"event=cpu,interval=1ms,{BY_TIME},lock,{NATIVE},jni"


def test_all_events_together_leave_the_host_right(box, jdk):
    alloc = ",alloc=64k" if jvm.jdk_version(jdk) > 8 else ""
    run = box.profile(
        f"{ALL}{alloc},jstackdepth=200,file=out.jfr",
        "-Xmx256m",
        "Stress",
        2,
        jdk=jdk,
        privilege="root",
        timeout=200,
    )
    assert run.stdout == "OK\n"
    events = json.loads(box.straddle("top", "--json", "out.jfr").stdout)["events"]
    assert {
        "cpu",
        "wall",
        "offcpu",
        "page-faults",
        "context-switches",
        "lock",
        "nativemem:growth",
        "nativelock:held",
        "trace:plugin_run_threads",
    } <= set(events)


def test_a_hundred_starts_and_stops_of_wall_and_perf_events(box):
    classpath = f"{box.build}/jar/straddle.jar:{box.workloads}/classes"
    options = f"{BY_TIME},jstackdepth=200,debuginfo=off,quiet"
    run = box.java(
        None, "-cp", classpath, "StressRestarts", options, 100, 10, privilege="root", timeout=400
    )
    assert set(run.stdout.split()) == {"OK"}
    assert int(re.search(r"samples (\d+)", run.stderr)[1]) > 1000


def test_wall_and_perf_events_open_in_the_three_readers(box):
    run = box.profile(
        "event=page-faults,wall=5ms,offcpu=5ms,context-switches,file=out.jfr",
        "Waits",
        "faults",
        4000,
        privilege="root",
    )
    jdk = jvm.jdk_of_at_least(17)
    summary = jvm.run([jdk / "bin/jfr", "summary", "out.jfr"], box.folder).stdout
    classpath = f"{jvm.TOOLS}/readers/*:."
    box.compile("MissionControlCount.java", classpath, jdk)
    for name in ("jdk.ExecutionSample", "straddle.Sample"):
        command = [jdk / "bin/java", "-cp", classpath, "MissionControlCount", "out.jfr", name]
        count = int(jvm.run(command, box.folder).stdout)
        assert count == int(re.search(rf"{name} +(\d+)", summary)[1]) > 0
    command = [
        jdk / "bin/java",
        "-jar",
        jvm.TOOLS / "readers/jfr-converter.jar",
        "--cpu",
        "-o",
        "collapsed",
    ]
    jvm.run([*command, "out.jfr", "converted.txt"], box.folder)
    assert stacks.total(stacks.parse(run.read("converted.txt"))) == stacks.total(run.stacks)
