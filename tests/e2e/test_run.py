"""`straddle run`. The cases without a JVM are in java-test/programs/family.cpp."""

import os
import re
import signal
import subprocess

import pytest

from support import jvm, stacks, stalls

BURNERS = ["in_parent", "before_exit", "before_kill", "after_exec", "in_grandchild"]


def run(box, flags, *command, **keywords):
    return box.straddle("run", "-f", "out.collapsed", *flags.split(), "--", *command, **keywords)


def family(box, flags, case, **keywords):
    return run(box, flags, box.workloads / "family", case, **keywords)


def whole(found):
    return stacks.where(found, stacks.is_whole)


def test_deep_recursion_linked_by_lld_is_whole_with_its_page_faults(box):
    jvm.require_root()
    assert b"Linker: Debian LLD" in (box.workloads / "family").read_bytes()
    result = family(box, "-i 2ms", "deep")
    assert result.stdout == "5000\n"
    found = stacks.containing(result.stacks, "touch_pages")
    assert stacks.total(found) > 250
    assert whole(found) == found
    assert {(s[0], s.count("descend"), s[s.index("descend") - 1]) for s in found} == {
        ("_start", 5001, "main")
    }
    assert stacks.where(found, lambda stack: any("page_fault_[k]" in frame for frame in stack))


@pytest.mark.parametrize(
    "user", [{}, {"user": jvm.NOBODY, "group": jvm.NOBODY}], ids=["own", "user"]
)
def test_children_are_followed_however_they_end(box, user):
    if user:
        jvm.require_root()
    result = family(box, "-i 1ms -f out.html", "children", **user)
    assert result.stdout == "4\n"
    for function in BURNERS:
        assert stacks.total(stacks.containing(whole(result.stacks), function)) == stalls.approx(
            200, abs=20
        ), function
    assert len(set(re.findall(r"family pid=\d+", result.read("out.html")))) >= 5
    assert "Wrote" in result.stderr


def test_child_of_a_threaded_process_is_followed(box):
    found = whole(family(box, "-i 1ms", "threaded").stacks)
    for function in ("on_thread", "before_exit"):
        assert stacks.total(stacks.containing(found, function)) == stalls.approx(200, abs=10)


def test_live_memory_is_kept_apart_by_process(box):
    found = family(box, "--nativemem --live --total", "children").stacks
    for function in BURNERS:
        assert stacks.total(stacks.containing(found, function)) == pytest.approx(8 << 20, rel=0.01)


def test_wall_and_page_faults_work_in_children(box):
    found = whole(family(box, "--wall 2ms --total", "semaphore").stacks)
    assert stacks.total(stacks.containing(found, "wait_for_other")) > 0.4e9
    assert stacks.containing(family(box, "-e page-faults -i 64", "deep").stacks, "touch_pages")


def test_wakers_reach_across_processes(box):
    found = stacks.containing(
        family(box, "--nativelock --wakers --total", "semaphore").stacks, "wait_for_other"
    )
    woken = stacks.containing(found, "wake_other")
    assert stacks.total(woken) > 0.9 * stacks.total(found) > 0.3e9


def test_program_sees_no_handler_or_thread_of_ours_and_may_take_our_signal(box):
    result = family(box, "-i 1ms", "look")
    assert result.stdout == "1 1 1\n"
    assert stacks.total(stacks.containing(whole(result.stacks), "before_exit")) == stalls.approx(
        200, abs=10
    )


@pytest.mark.parametrize("flags", ["", "--all-user"])
def test_daemon_gets_its_descriptors_and_is_still_sampled(box, flags):
    result = family(box, f"-i 1ms {flags}", "daemon")
    assert result.stdout == "0\n"
    burned = stacks.total(stacks.containing(whole(result.stacks), "before_exit"))
    assert burned == stalls.approx(200, abs=40)


@pytest.mark.parametrize(
    "change", ["setpriv --reuid=65534 --regid=65534 --clear-groups", "unshare --user"]
)
def test_calls_that_need_a_single_thread_work_beside_ours(box, change):
    jvm.require_root()
    result = run(box, "--wall 5ms", *change.split(), box.workloads / "family", "execed")
    assert stacks.containing(result.stacks, "after_exec")


def test_programs_own_signal_still_ends_its_read(box):
    assert family(box, "-i 1ms", "read", timeout=60).stdout == "1\n"


@pytest.mark.full
@pytest.mark.long
def test_more_threads_than_the_table_holds(box):
    found = family(box, "-i 1ms", "threads", timeout=400).stacks
    assert stacks.total(stacks.containing(found, "on_thread")) == stalls.approx(200, abs=10)


def java(box, jdk, *arguments):
    return [
        jdk / "bin/java",
        f"-Djava.library.path={box.workloads}",
        "-cp",
        box.workloads / "classes",
        *arguments,
    ]


def test_java_has_its_java_frames_and_its_own_streams(box, jdk):
    result = run(box, "-i 1ms -t --quiet", *java(box, jdk, "Names", "cpp"))
    assert result.stdout == ""
    assert "JAVA_TOOL_OPTIONS" not in result.stderr
    [(hottest, _)] = stacks.in_user_space(stacks.of_thread(result.stacks, "main")).most_common(1)
    assert hottest == (
        "Names.main",
        "Names.cpp",
        "Java_Names_cpp",
        "store::query<long>",
        "store::Table<long>::scan",
    )


def test_jvm_still_writes_its_crash_log(box):
    run(box, "-i 1ms", *java(box, jvm.DEFAULT_JDK, "Host", "crashes"), status=-signal.SIGABRT)
    assert list(box.folder.glob("hs_err_pid*.log"))
    assert "host_burn" in (box.folder / "out.collapsed").read_text()


def test_host_that_creates_a_jvm_later(box):
    command = [box.workloads / "engine", f"-Djava.class.path={box.workloads}/classes"]
    found = whole(run(box, "-i 1ms -e cpu,alloc", *command, stdin=subprocess.DEVNULL).stacks)
    [(stack, _)] = stacks.containing(found, "Engine.evaluate").most_common(1)
    assert stack[0] == "_start"
    assert {"main", "engine::run_query", "engine::call_java"} < set(stack)


def test_status_and_streams_pass_through(box):
    (box.folder / "input").write_text("in\n")
    with open(box.folder / "input") as file:
        result = box.straddle(
            "run", "--", "sh", "-c", "cat; echo err >&2; exit 7", stdin=file, status=7
        )
    assert result.stdout == "in\n"
    assert result.stderr.startswith("err\n")
    assert "Total samples" in result.stderr
    run(box, "", "sh", "-c", "kill -USR1 $$", status=-signal.SIGUSR1)


def test_signal_to_the_command_reaches_the_program(box):
    script = "trap 'exit 9' TERM; echo ready; while :; do :; done"
    command = [box.build / "bin/straddle", "run", "-f", "out.txt", "--", "sh", "-c", script]
    with subprocess.Popen(
        command, cwd=box.folder, stdout=subprocess.PIPE, start_new_session=True
    ) as process:
        try:
            process.stdout.readline()
            process.terminate()
            assert process.wait(60) == 9
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    assert (box.folder / "out.txt").exists()


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ([], 2, "give a command"),
        (["--", "no-such-program"], 127, "cannot run no-such-program: No such file"),
        (["-i", "soon", "--", "touch", "ran"], 2, "bad value in interval=soon"),
        (["-f", "/dev/null/out.html", "--", "touch", "ran"], 2, "Not a directory"),
    ],
)
def test_mistakes_are_told_before_the_program_runs(box, arguments, status, cause):
    assert cause in box.straddle("run", *arguments, status=status).stderr
    assert not (box.folder / "ran").exists()


@pytest.mark.full
@pytest.mark.long
def test_cargo_bench_with_criterion(box):
    jvm.require_root()
    manifest = jvm.TOOLS / "criterion/Cargo.toml"
    command = [
        "cargo",
        "bench",
        "-q",
        "--offline",
        "--manifest-path",
        manifest,
        "--",
        "--profile-time",
        "3",
    ]
    found = stacks.containing(
        run(box, "-i 1ms", *command, timeout=400).stacks, "sorting::fill_and_sort"
    )
    assert stacks.total(whole(found)) >= 0.999 * stacks.total(found) > 300
    assert all("sorting::main" in stack for stack in whole(found))
    assert stacks.where(found, lambda stack: any("page_fault_[k]" in frame for frame in stack))
