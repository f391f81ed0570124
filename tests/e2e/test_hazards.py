"""Hosts that hooks, probes or signals could harm. Each checks itself; see java-test/hazards."""

import os

import pytest

from support import jvm, stacks


def host(box, case, options, wrapper=(), **keywords):
    library = box.build / "lib/libstraddle.so"
    command = [*wrapper, box.workloads / "hazards", case, box.workloads, library, options]
    return jvm.run(command, box.folder, timeout=60, **keywords)


def calls(run, function):
    return stacks.total(stacks.containing(run.stacks, function))


def test_parks_survive_restarts_with_a_thunk_round_the_hook(box):
    classes = f"{box.workloads}/classes:{box.build}/jar/straddle.jar"
    # Only at the JVM's start does the hook come after the tracer, and so get a thunk.
    arguments = ["-cp", classes, "ParkRestarts", "lock", "lock"]
    run = box.java("start,lock,trace=*.park", *arguments, timeout=60)
    assert run.stdout.split() == ["true"] * 3
    assert "would not bind" not in run.stderr and "matched nothing" not in run.stderr


def test_a_plugin_stays_loaded_while_another_imports_from_it(box):
    run = host(box, "closed_provider", "trace=hazard_provided", **jvm.AS_USER)
    assert calls(run, "hazard_import") == 2


@pytest.mark.parametrize("case", ["deep_after_start", "deep_before_start"])
def test_the_dependency_of_a_deeply_bound_plugin_keeps_its_allocator(box, case):
    run = host(box, case, "nativemem", env={**os.environ, "LD_PRELOAD": "libjemalloc.so.2"})
    assert "cannot be preloaded" not in run.stderr


def test_a_forked_child_of_a_run_traces_new_matches(box):
    jvm.require_root()
    command = [box.workloads / "hazards", "new_match_in_child", box.workloads]
    patterns = ["--trace", "hazard_v*", "--trace", "hazard_p*"]
    run = box.straddle("run", *patterns, "-f", "out.txt", "--", *command)
    assert "no uprobe" not in run.stderr
    for function in ("hazard_version", "hazard_provided"):
        assert f"trace:{function}" in run.read("out.txt")


def test_a_forked_child_holds_no_probes(box):
    jvm.require_root()
    assert calls(host(box, "inherited_probes", "trace=hazard_provided"), "hazard_provided") == 1


def test_urgent_data_is_signalled_after_a_thread_took_our_signal_to_its_end(box):
    jvm.require_root()
    assert calls(host(box, "urgent_data", "trace=hazard_provided"), "[signal blocked]") == 1


def test_a_probed_library_may_be_overwritten_and_loaded_at_once(box):
    jvm.require_root()
    assert stacks.total(host(box, "overwritten", "trace=hazard_version").stacks) == 6


@pytest.mark.parametrize("event", ["cpu", "wall", "offcpu", "nativemem"])
def test_our_threads_leave_the_host_its_sigurg(box, event):
    assert "wrote" in host(box, "signal_descriptor", f"event={event},file=own.jfr").stderr


def test_a_signal_at_each_page_fault_would_hang(box):
    run = host(box, "faults_in_vdso", "event=page-faults,interval=1")
    assert "every second fault" in run.stderr
    assert calls(run, "faults_in_vdso") >= 40


def test_walk_of_a_copy_can_read_what_follows_the_stack(box):
    jvm.require_root()
    run = host(box, "stack_below_program", "event=context-switches")
    whole = stacks.where(run.stacks, stacks.is_whole)
    assert stacks.total(stacks.containing(whole, "sleep_below_program")) >= 20


def test_walk_of_a_copy_ends_where_the_copy_does(box):
    jvm.require_root()
    run = host(box, "untouched_stack", "event=context-switches")
    sleeping = stacks.containing(run.stacks, "sleep_under_untouched_pages")
    assert stacks.total(sleeping) >= 20
    assert {stack[:2] for stack in sleeping} == {("[truncated]", "sleep_under_untouched_pages")}


def test_a_sample_may_be_pending_across_exec(box):
    assert "failed" not in host(box, "exec_with_pending_sample", "interval=1ms,file=out.jfr").stderr


def test_forks_of_a_large_process_finish(box):
    assert calls(host(box, "large_forks", "interval=100us"), "large_forks") > 0


def test_rings_take_none_of_the_hosts_locked_memory(box):
    jvm.require_root()
    # The allowance is each user's, so this is one that no other test has.
    user = ["setpriv", "--reuid=65533", "--regid=65533", "--clear-groups"]
    user += ["--inh-caps=+perfmon", "--ambient-caps=+perfmon"]
    assert "no kernel frames" not in host(box, "locked_memory", "event=cpu", user).stderr
