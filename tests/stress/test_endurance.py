"""All events at their highest rates against churn, with each collector and allocator."""

import itertools
import os
import re
import statistics
import subprocess
import time
from pathlib import Path

import pytest

from support import jvm

COLLECTORS = ["G1GC", "ParallelGC", "ZGC", "ShenandoahGC"]
BY_TIME = "event=cpu,interval=100us,wall=1ms,offcpu=1ms,page-faults,context-switches"
NATIVE = "nativemem=16k,live,growth,nativelock,wakers,held,trace=plugin_run_threads,jni"
SAMPLES_PER_JDK = 2_000_000


def options_for(jdk):
    alloc = ",alloc=16k" if jvm.jdk_version(jdk) > 8 else ""
    return f"{BY_TIME},{NATIVE},lock{alloc},jstackdepth=200,quiet"


def flags_for(collector):
    return ["-Xms256m", "-Xmx256m", "-XX:+UnlockExperimentalVMOptions", f"-XX:+Use{collector}"]


def set_ups(jdk):
    """JDK 8 has two of the collectors, and not every build of the others has Shenandoah."""

    def has(collector):
        command = [jdk / "bin/java", *flags_for(collector), "-version"]
        return subprocess.run(command, capture_output=True, check=False).returncode == 0

    return list(itertools.product(filter(has, COLLECTORS), jvm.ALLOCATORS.values()))


def endure(box, jdk, collector, allocator, cycles, ms):
    """Returns the number of samples."""
    classpath = f"{box.build}/jar/straddle.jar:{box.workloads}/classes"
    arguments = ["-cp", classpath, "StressRestarts", f"{options_for(jdk)},file=out.jfr", cycles, ms]
    env = {**os.environ, "LD_PRELOAD": allocator}
    run = box.java(
        "", *flags_for(collector), *arguments, jdk=jdk, privilege="root", env=env, timeout=300
    )
    assert set(run.stdout.split()) == {"OK"}, (collector, allocator)
    return int(re.search(r"samples (\d+)", run.stderr)[1])


def test_one_collector_and_allocator(box, jdk):
    chosen = {8: (1, 0), 11: (0, 2), 17: (3, 1), 21: (2, 2)}.get(jvm.jdk_version(jdk), (0, 1))
    every = set_ups(jdk)
    collector, allocator = every[(chosen[0] * len(jvm.ALLOCATORS) + chosen[1]) % len(every)]
    assert endure(box, jdk, collector, allocator, 2, 1000) > 5000


@pytest.mark.full
@pytest.mark.long
@pytest.mark.endurance
def test_every_collector_and_allocator(box, jdk):
    every = set_ups(jdk)
    samples = 0
    while samples < SAMPLES_PER_JDK:
        samples += sum(endure(box, jdk, *set_up, 3, 2000) for set_up in every)
    print(f"{samples} samples with {len(every)} pairs of collector and allocator")


@pytest.mark.full
def test_lock_beside_virtual_threads_that_others_look_at(box):
    """A JVMTI call that waits for them all would deadlock."""
    jdk = (jvm.TOOLS / "java/21").resolve()
    assert box.profile("lock=0", "Stress", 5, "virtual", jdk=jdk, timeout=60).stdout == "OK\n"


@pytest.mark.full
@pytest.mark.long
@pytest.mark.endurance
def test_resident_memory_is_flat_for_half_an_hour(box):
    jvm.require_root()
    jdk, minutes = jvm.jdk_of_at_least(21), 30
    command = [
        jdk / "bin/java",
        box.agent(f"start,{options_for(jdk)},loop=20s,file=out.jfr"),
        *flags_for("G1GC"),
        "-XX:+AlwaysPreTouch",
        f"-Djava.library.path={box.workloads}",
        *("-cp", box.workloads / "classes", "Stress", str(60 * minutes + 30)),
    ]
    with subprocess.Popen(command, cwd=box.folder, stdout=subprocess.PIPE, text=True) as process:
        try:
            readings = []
            began = time.monotonic()
            for second in range(60 * minutes):
                time.sleep(max(began + second + 1 - time.monotonic(), 0))
                status = Path(f"/proc/{process.pid}/status").read_text()
                assert process.poll() is None
                readings.append(int(re.search(r"VmRSS:\s+(\d+)", status)[1]) / 1024)
            assert process.communicate(timeout=120)[0] == "OK\n"
        finally:
            process.kill()
    medians = [statistics.median(readings[at : at + 300]) for at in range(0, len(readings), 300)]
    print("resident MB in each five minutes:", [round(mb) for mb in medians])
    assert max(medians[2:]) < 1.05 * medians[1]
