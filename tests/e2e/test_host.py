"""A profiled program behaves as it does without us. The cases are in java-test/native/host.c."""

import signal
import subprocess

import pytest

from support import stacks
from support.jvm import DEFAULT_JDK


def run_case(box, case, options="interval=1ms", **keywords):
    run = box.profile(options, "Host", case, **keywords)
    assert run.stdout == "0\n"
    return run


def burned(run):
    return stacks.total(stacks.containing(stacks.where(run.stacks, stacks.is_whole), "host_burn"))


@pytest.mark.parametrize("privilege", ["root", "user", "no perf"])
def test_waits_see_no_eintr(box, privilege):
    run_case(box, "waits", "interval=100us", privilege=privilege)


@pytest.mark.parametrize(
    "case",
    [
        "keeps_errno",
        "alignment_checks",
        "own_eintr",
        "waits_for_any_signal",
        "many_threads_and_select",
        "cancels_threads",
    ],
)
def test_host_sees_no_difference(box, case):
    run_case(box, case, "interval=100us")


@pytest.mark.parametrize("case", ["own_handlers", "resets_handlers", "small_stack", "forks"])
def test_host_is_unharmed_and_still_sampled(box, case):
    """The case burns 400 samples. After a changed handler, we are back within a round of 100."""
    run = run_case(box, case)
    assert burned(run) > 100
    assert run.stderr.count("wrote") == 1


@pytest.mark.parametrize(
    "case", ["wild_stack", "wild_stack_with_crash_handler", "wild_stack_on_alternate_stack"]
)
def test_faults_of_the_walk_are_contained_and_marked(box, jdk, case):
    run = run_case(box, case, jdk=jdk)
    wild = stacks.containing(run.stacks, "spin_with_wild_unwind_data")
    [(stack, count)] = stacks.in_user_space(wild).most_common(1)
    assert stack == ("Host.main", "Host.run", "[broken: bad stack]", "spin_with_wild_unwind_data")
    assert count > 20


def test_stack_goes_through_a_signal_handler(box):
    run = run_case(box, "signal_frame")
    [(stack, _)] = stacks.in_user_space(run.stacks).most_common(1)
    assert stack[:4] == ("Host.main", "Host.run", "Java_Host_run", "signal_frame")
    assert stack[-2:] == ("burn_in_handler", "host_burn")


def test_descriptors_that_the_host_took_over_are_left_alone(box):
    run = run_case(box, "reuses_descriptors", "interval=1ms,file=out.jfr")
    assert run.read("own.txt") == ""
    assert "out.jfr: Bad file descriptor" in run.stderr


def test_exit_from_native_code_writes_the_profile(box):
    assert burned(box.profile("interval=1ms", "Host", "exits", status=7)) > 350


def test_native_crash_still_gets_the_jvms_report(box, jdk):
    box.profile("interval=1ms", "Host", "crashes", jdk=jdk, status=-signal.SIGABRT)
    [report] = box.folder.glob("hs_err_pid*.log")
    assert "[libhost.so+" in report.read_text(errors="replace").split("Problematic frame")[1][:100]


def test_preloaded_libjsig_does_not_hide_our_fault_handler(box):
    env = {"LD_PRELOAD": str(next(DEFAULT_JDK.rglob("libjsig.so")))}
    assert stacks.containing(run_case(box, "wild_stack", env=env).stacks, "[broken: bad stack]")


def test_sigterm_writes_the_profile(box):
    command = [
        DEFAULT_JDK / "bin/java",
        box.agent("start,file=out.collapsed"),
        f"-Djava.library.path={box.workloads}",
    ]
    command += ["-cp", box.workloads / "classes", "-Dms=300", "CpuTime", *["ratio"] * 50]
    with subprocess.Popen(command, cwd=box.folder, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM
    assert "three_parts" in (box.folder / "out.collapsed").read_text()
