"""The library with corrupted reads and failing allocations; see faults/faults.c."""

import os
import re

import pytest

from support import jvm, stacks

LONG = [pytest.mark.full, pytest.mark.long]
EVENTS = (
    "event=cpu,interval=500us,wall=1ms,page-faults,alloc=16k,lock,nativemem=16k,live,nativelock"
)
FILES = "file=out.jfr,file=out.html,file=out.collapsed"


def faulty(box, options, *arguments, jdk=jvm.DEFAULT_JDK, **faults):
    agent = f"-agentpath:{box.build}/faulty/libstraddle.so={options}"
    env = {**os.environ, **{f"FAULT_{name.upper()}": str(n) for name, n in faults.items()}}
    return box.java(None, agent, *arguments, jdk=jdk, env=env, timeout=240)


def test_failed_reads_give_marked_stacks_and_no_wrong_ones(box, jdk):
    options = "start,threads,interval=200us,file=out.collapsed"
    run = faulty(box, options, "-Xbatch", "Crossings", "c", 2, jdk=jdk, unmapped=1000)
    found = stacks.containing(
        stacks.of_thread(stacks.in_user_space(run.stacks), "measured"), "burn"
    )
    whole = stacks.where(found, stacks.is_whole)
    assert stacks.total(found - whole) > 200
    assert stacks.total(whole) > 200
    assert len(whole) == 1, stacks.top(whole)


@pytest.mark.parametrize("fault", ["unmapped", "nearby"])
def test_host_survives_corrupted_reads(box, jdk, fault):
    options = "start,interval=100us,wall=1ms,jstackdepth=300,file=out.collapsed"
    run = faulty(box, options, "-Xmx256m", "Stress", 2, jdk=jdk, **{fault: 300})
    assert run.stdout == "OK\n"
    marked = stacks.where(run.stacks, lambda stack: any("[broken" in frame for frame in stack))
    assert stacks.total(marked) > 200


@pytest.mark.parametrize("step", [37, pytest.param(1, marks=LONG)])
def test_each_allocation_of_a_recording_may_fail(box, step):
    classpath = f"{box.build}/jar/straddle.jar:{box.workloads}/classes"
    options = f"{EVENTS},{FILES},loglevel=none"
    run = faulty(box, "", "-cp", classpath, "Starved", options, step=step)
    cycles, errors = map(int, run.stdout.split())
    failures = re.findall(r"fault: allocation (\d+)", run.stderr)
    print(f"{len(failures)} allocations failed in {cycles} recordings, giving {errors} errors")
    assert int(failures[-1]) > 200
    assert 0 < errors < cycles


@pytest.mark.parametrize("step", [17, pytest.param(1, marks=LONG)])
def test_each_allocation_of_the_first_start_may_fail(box, step):
    """These include the ones that a process makes only once."""
    unprofiled = 0
    for allocation in range(1, 200, step):
        run = faulty(box, f"start,{EVENTS},jni,{FILES}", "-version", allocation=allocation)
        assert f"fault: allocation {allocation}\n" in run.stderr
        assert "Runtime Environment" in run.stderr
        unprofiled += "the application runs unprofiled" in run.stderr
    assert unprofiled > 0
