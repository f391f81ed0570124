"""The event nativelock, on waits that the workload times itself. See native_locks.c."""

import json
import re
from collections import Counter

import pytest

from support import jvm, stacks

HOLD_NS = 300_000_000
CROSSING = ("NativeLocks$Waiter.run", "NativeLocks.run", "Java_NativeLocks_run")
WOKEN_BY = "[woken by]"
LOCKS = [
    kind + variant
    for kind in ("mutex", "read", "write", "semaphore")
    for variant in ("", "_timed", "_clock")
] + ["futex"]
CONDITIONS = ["condition", "condition_timed", "condition_clock"]
RUST_LOCKS = ["rust0", "rust1"]  # Mutex, RwLock
RUST_WAITS = ["rust2", "rust3"]  # Condvar, a channel


def measured(run):
    times = Counter()
    for line in run.stdout.splitlines():
        name, ns = line.split()
        times[name] += int(ns)
    return times


def view(run, event):
    command = [
        "convert",
        "--show",
        event,
        "--total",
        "--threads",
        "out.jfr",
        "-f",
        "view.collapsed",
    ]
    jvm.run([jvm.BUILD / "bin/straddle", *command], run.folder)
    return stacks.parse(run.read("view.collapsed"))


def waits_of(found, name):
    """Without the locks that the thread's start and its first calls may have met."""
    frame = "wait_here" if name.startswith("rust") else f"wait_for_{name}"
    own = stacks.mapped(
        stacks.of_thread(found, name), lambda s: [f.removesuffix("_[i]") for f in s]
    )
    return stacks.where(own, lambda stack: any(f.endswith(frame) for f in stack))


@pytest.fixture(scope="module")
def everything(module_box):
    cases = [*LOCKS, *CONDITIONS, *RUST_LOCKS, *RUST_WAITS, "hold"]
    options = "nativelock,wakers,held,total,threads,file=out.jfr"
    return module_box.profile(options, "NativeLocks", *cases)


def test_each_wait_has_its_time_its_stack_and_its_waker(everything):
    times = measured(everything)
    contention, for_work = everything.stacks, view(everything, "nativelock:wait")
    for name in LOCKS + CONDITIONS:
        own, other = (contention, for_work) if name in LOCKS else (for_work, contention)
        [(stack, ns)] = waits_of(own, name).items()
        at = stack.index(WOKEN_BY)
        assert stack[:at] == (*CROSSING, "meet", f"wait_for_{name}")
        assert stack[-1] == f"wake_{name}"
        assert stacks.is_whole(stack)
        assert HOLD_NS <= ns <= times[name]
        # A condition's waiter may have had to wait for its mutex too.
        assert name in CONDITIONS or not waits_of(other, name)


def test_rusts_locks_are_told_from_its_waits_for_work(everything):
    times = measured(everything)
    contention, for_work = everything.stacks, view(everything, "nativelock:wait")
    for name in RUST_LOCKS + RUST_WAITS:
        found = waits_of(contention if name in RUST_LOCKS else for_work, name)
        assert HOLD_NS <= stacks.total(found) <= times[name], name
        [(stack, _)] = found.most_common(1)
        assert stack[:3] == (CROSSING[0], "NativeLocks.rust", "Java_NativeLocks_rust")
        assert WOKEN_BY in stack


def test_held_has_contended_locks_alone(everything):
    times = measured(everything)
    held = view(everything, "nativelock:held")
    by_leaf = stacks.mapped(held, lambda stack: stack[-1:])
    for name in ("hold_long", "hold_briefly"):
        assert by_leaf[(name,)] == pytest.approx(times[name], rel=0.1)
    assert HOLD_NS <= by_leaf[("hold_first",)] <= times["hold_first"]
    assert ("hold_alone",) not in by_leaf
    assert (*CROSSING, "hold", "hold_long") in stacks.of_thread(held, "hold")


def test_locks_are_labelled_by_symbol_or_address(everything):
    tool = jvm.jdk_of_at_least(17) / "bin/jfr"
    command = [tool, "print", "--json", "--events", "straddle.Labels", "out.jfr"]
    events = json.loads(jvm.run(command, everything.folder).stdout)["recording"]["events"]
    labels = [event["values"]["labels"] for event in events]
    names = {label["value"] for label in labels if label and label["key"] == "lock"}
    assert {f"{name}_lock" for name in LOCKS + CONDITIONS} <= names
    assert any(name.startswith("locks::MUTEX") for name in names)
    assert any(re.fullmatch("0x[0-9a-f]+", name) for name in names)


def test_the_jvms_idle_threads_are_no_contention(box, jdk):
    run = box.profile("nativelock,total,threads", "NativeLocks", "mutex", jdk=jdk)
    [(stack, ns)] = waits_of(run.stacks, "mutex").items()
    assert stack == (*CROSSING, "meet", "wait_for_mutex")
    assert HOLD_NS <= ns <= measured(run)["mutex"]
    assert stacks.total(stacks.of_thread(run.stacks, "Signal Dispatcher")) < HOLD_NS


def test_short_waits_add_up(box):
    run = box.profile("nativelock=2ms,total", "NativeLocks", *["often"] * 16)
    # 16,000 waits make 2,000 samples or more, so a standard error is about 2%.
    assert run.stacks[(*CROSSING, "wait_often")] == pytest.approx(measured(run)["often"], rel=0.1)


@pytest.mark.parametrize("interval", ["10us", "200ms"], ids=["walked first", "walked from outside"])
def test_a_wait_that_never_ends_is_shown(box, interval):
    run = box.profile(f"nativelock={interval},total", "NativeLocks", "stuck")
    [(stack, ns)] = stacks.containing(run.stacks, "wait_for_ever").items()
    assert stack[-2:] == ("needs_frame_pointer", "wait_for_ever")
    assert len(stack) == 4 and stacks.is_whole(stack)  # under libc's two
    assert ns >= HOLD_NS


@pytest.mark.parametrize("options", ["nativelock", "nativelock,wakers,held"])
def test_calls_give_what_they_give_without_us(box, options):
    expected = box.java(None, "NativeLocks", "rules").stdout
    assert "pthread_mutex_lock(&mutex) = 130" in expected  # EOWNERDEAD
    run = box.profile(options, "NativeLocks", "rules")
    assert run.stdout == expected
    assert stacks.containing(run.stacks, "wait_until_signalled")


def test_a_hundred_restarts_under_load_and_a_dump_within_a_wait(box):
    command = [box.workloads / "restarts", box.build / "lib/libstraddle.so", "100"]
    run = jvm.run([*command, "nativelock,wakers,held,debuginfo=off"], box.folder)
    dumped, whole = (
        stacks.total(stacks.containing(found, "wait_through_dump"))
        for found in (stacks.parse(run.read("dump.collapsed")), run.stacks)
    )
    assert dumped >= 100_000_000
    assert whole >= dumped + 100_000_000
