"""Wall-clock and off-CPU time, and perf events by name. See java-test/native/waits.c."""

import json
import re
from collections import Counter

import pytest

from support import jvm, stacks, stalls

THROUGH_JNI = ("Waits.main", "Waits.run", "Java_Waits_run")
LONG = [pytest.mark.full, pytest.mark.long]


def reported(run):
    return {name: int(n) for name, n in (line.rsplit(" ", 1) for line in run.stdout.splitlines())}


def amount_at(found, function):
    """On whole stacks. Also returns the stacks' frames down to the function."""
    own = stacks.containing(stacks.where(found, stacks.is_whole), function)
    return stacks.total(own), {stack[: stack.index(function) + 1] for stack in own}


def assert_shares(run, skipped=()):
    # Each stretch has at least 150 ticks, one in each interval, so it is off by at most 2.
    found = stacks.in_user_space(run.stacks)
    for function, ns in reported(run).items():
        sampled, paths = amount_at(found, function)
        if function in skipped:
            assert sampled < 0.1 * ns
            continue
        assert sampled == stalls.approx(ns, rel=0.1, per_ms=1e6), (function, stacks.top(found, 20))
        [path] = paths
        if function.endswith("_frame"):
            assert path[-3:] == ("start_thread", "native_thread", function) or path[-3].startswith(
                "libc"
            )
        elif function == "Waits.parkInJava":
            assert path[:4] == (*THROUGH_JNI, "shares")
            assert len(path) == 6
        else:
            assert path == (*THROUGH_JNI, "shares", function)


def test_wall_time_lands_on_exact_stacks(box, jdk):
    assert_shares(box.profile("wall=2ms,total,debuginfo=off", "Waits", "shares", 400, jdk=jdk))


@pytest.mark.parametrize("privilege", ["user", "no perf"])
def test_wall_needs_no_privileges(box, privilege):
    assert_shares(
        box.profile(
            "event=wall,interval=2ms,total,debuginfo=off",
            "Waits",
            "shares",
            400,
            privilege=privilege,
        )
    )


def test_offcpu_leaves_out_running_time(box):
    assert_shares(
        box.profile("offcpu=2ms,total,debuginfo=off", "Waits", "shares", 400), skipped=["in_burn"]
    )


def test_states_and_other_events_share_one_jfr_file(box):
    run = box.profile(
        "wall=5ms,event=cpu,interval=5ms,filter=main,file=out.jfr", "Waits", "shares", 200
    )
    tool = jvm.jdk_of_at_least(17) / "bin/jfr"
    text = jvm.run(
        [tool, "print", "--json", "--stack-depth", "99", "--events", "ExecutionSample", "out.jfr"],
        box.folder,
    ).stdout
    states = Counter()
    for event in json.loads(text)["recording"]["events"]:
        for frame in event["values"]["stackTrace"]["frames"]:
            states[frame["method"]["name"], event["values"]["state"]] += 1
    assert states["in_burn", "STATE_DEFAULT"] == stalls.approx(40, abs=4, per_ms=0.2)
    least = max(30 - 0.2 * stalls.watch.ms(), 1)
    assert states["in_burn", "STATE_RUNNABLE"] >= least
    assert states["in_poll", "STATE_SLEEPING"] >= least
    assert states["in_poll", "STATE_DEFAULT"] <= 1

    command = [jvm.DEFAULT_JDK / "bin/java", "-jar", jvm.TOOLS / "readers/jfr-converter.jar"]
    jvm.run([*command, "--wall", "-o", "collapsed", "out.jfr", "wall.txt"], box.folder)
    assert stacks.total(stacks.parse(run.read("wall.txt"))) == stacks.total(run.stacks)


def test_wall_leaves_cpu_time_where_it_is(box):
    options = "event=cpu,interval=1ms,wall=1ms"
    run = box.profile(options, "-Dms=300", "CpuTime", "syscalls", privilege="root")
    busy = stacks.containing(run.stacks, "busy_in_kernel")
    assert stacks.total(stacks.containing(busy, "vfs_read_[k]")) > 0.9 * stacks.total(busy) > 200


def test_filter_takes_names_and_patterns(box):
    run = box.profile("wall=5ms,threads,filter=native-*,filter=main", "Waits", "shares", 100)
    names = {re.sub(r" tid=.*", "", stack[0]) for stack in run.stacks}
    assert names == {"[main", "[native-waiter"}


def test_filter_takes_thread_ids(box):
    assert box.profile("wall=5ms,filter=1-4194304", "Waits", "shares", 20).stacks
    assert "check filter=" in box.profile("wall=5ms,filter=1", "Waits", "shares", 20).stderr


@pytest.mark.parametrize("privilege", ["root", "user"])
@pytest.mark.parametrize("ms", [1000, pytest.param(60_000, marks=LONG)])
def test_blocked_threads_see_no_eintr(box, ms, privilege):
    run = box.profile("wall=10ms,total", "Waits", "blocked", ms, privilege=privilege)
    assert reported(run) == {"waits": 4, "interrupted": 0}
    for function in ("in_poll", "in_epoll", "in_nanosleep", "in_semaphore"):
        assert amount_at(run.stacks, function)[0] >= (0.9 * ms - stalls.watch.ms()) * 1e6


@pytest.mark.parametrize("privilege", ["root", "user"])
def test_threads_that_block_as_they_are_sampled_see_no_eintr(box, privilege):
    run = box.profile("wall=500us", "Waits", "restless", 2000, privilege=privilege)
    print(reported(run))
    assert reported(run)["interrupted"] == 0
    assert stacks.containing(run.stacks, "wait_often")


def test_idle_threads_get_all_their_time(box):
    run = box.profile("wall=50ms,threads,total,filter=idle", "Waits", "idle", 1000)
    by_thread = stacks.mapped(
        stacks.containing(run.stacks, "java/util/concurrent/locks/LockSupport.park"),
        lambda s: s[:1],
    )
    assert len(by_thread) == 2000
    assert min(by_thread.values()) >= 2.7e9


@pytest.mark.parametrize("privilege", ["root", "user"])
def test_page_faults(box, privilege):
    run = box.profile("event=page-faults,total", "Waits", "faults", 10000, privilege=privilege)
    for function, faults in reported(run).items():
        sampled, paths = amount_at(run.stacks, function)
        assert sampled == pytest.approx(faults, rel=0.1)
        assert paths == {(*THROUGH_JNI, function)}


def test_context_switches_are_counted_without_a_signal(box, jdk):
    run = box.profile(
        "event=context-switches,total", "Waits", "switches", 50, jdk=jdk, privilege="root"
    )
    counts = reported(run)
    assert counts.pop("interrupted") == 0
    for function, switches in counts.items():
        sampled, paths = amount_at(run.stacks, function)
        assert sampled == pytest.approx(switches, rel=0.1), stacks.top(run.stacks)
        assert paths == {(*THROUGH_JNI, function)}
    assert stacks.containing(stacks.containing(run.stacks, "long_waits"), "schedule_[k]")


def test_perf_events_that_are_refused_say_why(box):
    run = box.profile("event=page-faults", "-version", privilege="no perf")
    assert "cannot open the perf event page-faults (Operation not permitted)" in run.stderr


def test_hardware_counter_works_or_says_that_there_is_none(box):
    run = box.profile("event=instructions,interval=1000000", "Waits", "shares", 100)
    if "no hardware counter for instructions" not in run.stderr:
        assert amount_at(run.stacks, "in_burn")[0] > 10
