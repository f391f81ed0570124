"""Sampled time against the kernel's clocks."""

import resource

import pytest

from support import stacks

LONG = [pytest.mark.full, pytest.mark.long]
INTERVALS = {"10ms": 10_000_000, "1ms": 1_000_000}


def reported(run):
    """The CPU time of each function, as the workload measured it."""
    return {name: int(ns) for name, ns in (line.rsplit(" ", 1) for line in run.stdout.splitlines())}


def assert_time_lands(run, interval_ns):
    whole = stacks.where(run.stacks, stacks.is_whole)
    shares = {"all": stacks.total(run.stacks) * interval_ns / run.cpu_ns}
    for function, ns in reported(run).items():
        shares[function] = stacks.total(stacks.containing(whole, function)) * interval_ns / ns
    print(shares, "whole:", stacks.total(whole) * interval_ns / run.cpu_ns)
    assert shares == pytest.approx(dict.fromkeys(shares, 1), abs=0.05)
    return whole


@pytest.mark.parametrize("interval", INTERVALS)
@pytest.mark.parametrize("privilege", ["root", "user", "no perf"])
def test_time_lands_where_it_was_spent(box, privilege, interval):
    # Samples are periodic, so each stretch of work is off by less than one. The smallest function
    # has 100 in two stretches: a standard error under 1%.
    modes = ["ratio", "syscalls", "late", "attach"]
    run = box.profile(f"interval={interval},threads", "CpuTime", *modes, privilege=privilege)
    assert len(reported(run)) == 6
    whole = assert_time_lands(run, INTERVALS[interval])
    assert stacks.total(whole) * INTERVALS[interval] == pytest.approx(run.cpu_ns, rel=0.05)

    assert stacks.containing(stacks.of_thread(whole, "plugin-worker"), "burn_in_a")
    attached = stacks.of_thread(whole, "attached later")
    [(upcall, _)] = stacks.in_user_space(stacks.containing(attached, "CpuTime.burn")).most_common(1)
    assert upcall[-5] == "attaching_thread"
    assert upcall[-3:] == ("CpuTime.attached", "CpuTime.burn", "Java_CpuTime_burn")

    busy = stacks.containing(whole, "busy_in_kernel")
    in_kernel = stacks.total(stacks.where(busy, lambda stack: stack[-1].endswith("_[k]")))
    if privilege == "root":
        assert in_kernel > 0.8 * stacks.total(busy)
        assert stacks.containing(busy, "vfs_read_[k]")
    if privilege == "no perf":
        assert in_kernel == 0
        assert run.stderr.count("perf_events is not available") == 1


@pytest.mark.parametrize(
    ("threads", "privilege", "interval"),
    [
        (2000, None, "1ms"),
        pytest.param(20000, "root", "10ms", marks=pytest.mark.full),
        pytest.param(20000, "user", "10ms", marks=LONG),
        pytest.param(20000, "root", "1ms", marks=LONG),
        pytest.param(20000, "user", "1ms", marks=LONG),
    ],
)
def test_threads_of_two_milliseconds(box, threads, privilege, interval):
    # First periods are spread evenly, so the error is far below the 1.4% of independent draws.
    run = box.profile(
        f"interval={interval}", f"-Dthreads={threads}", "CpuTime", "short", privilege=privilege
    )
    assert_time_lands(run, INTERVALS[interval])


@pytest.mark.parametrize("event", ["cpu", "ctimer"])
def test_blocked_signal_is_shown_as_such(box, event):
    run = box.profile(f"event={event},interval=1ms", "CpuTime", "blocked")
    blocked_ns = stacks.total(stacks.containing(run.stacks, "[signal blocked]")) * 1_000_000
    assert blocked_ns == pytest.approx(reported(run)["[signal blocked]"], rel=0.05)


def test_threads_past_the_descriptor_budget_get_timers(box):
    def few_descriptors():
        resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))

    run = box.profile("interval=1ms", "CpuTime", "late", preexec_fn=few_descriptors)
    assert "got a CPU timer in place of a perf event" in run.stderr
    assert_time_lands(run, 1_000_000)


def test_alluser_leaves_out_kernel_frames_but_not_their_time(box):
    run = box.profile("interval=1ms,alluser", "CpuTime", "syscalls")
    assert stacks.in_user_space(run.stacks) == run.stacks
    assert_time_lands(run, 1_000_000)
