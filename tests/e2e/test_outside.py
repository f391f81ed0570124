"""Processes with no JVM, profiled from outside. The requests are in java-test/outside/server.c."""

import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support import jvm, stacks, stalls

pytestmark = pytest.mark.xdist_group("outside")

NAP_NS = 20e6


class Server:
    def __init__(self, box, *wrapper, **identity):
        self.box = box
        self.identity = identity
        shutil.copy(box.workloads / "libserver.so", box.folder)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        self.process = subprocess.Popen(
            [*wrapper, box.workloads / "server"], cwd=box.folder, **pipes, **identity
        )
        self.pid = self.process.pid
        self.ask("nothing")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.communicate(timeout=60)
        assert self.process.returncode == 0

    def ask(self, request):
        print(request, file=self.process.stdin)
        return int(self.process.stdout.readline())

    def straddle(self, words, **keywords):
        return self.box.straddle(*words.split(), self.pid, **self.identity, **keywords)

    def record(self, flags, *requests, output=""):
        self.straddle(f"start {flags}")
        self.answers = [self.ask(request) for request in requests]
        return self.straddle(f"stop {output} -f out.html -f out.collapsed")

    def has_collector(self):
        listening = rf" 00010000 .* (@straddle-outside-\d+-{self.pid}-)"
        return re.search(listening, Path("/proc/net/unix").read_text())


@pytest.fixture(scope="module")
def shared_server(module_box):
    jvm.require_root()
    with Server(module_box) as server:
        yield server


@pytest.fixture
def server(shared_server):
    yield shared_server
    if shared_server.has_collector():
        shared_server.straddle("stop")


def wait_until(condition):
    end = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.02)


def count(found, frame):
    return stacks.total(stacks.containing(stacks.where(found, stacks.is_whole), frame))


def from_main(found):
    return stacks.mapped(stacks.containing(found, "main"), lambda s: s[s.index("main") :])


def about(samples, per_ms=1):
    """The kernel's clock also runs while the hypervisor has the CPU."""
    return stalls.approx(samples * 1.1, abs=samples * 0.25, per_ms=per_ms)


def test_threads_and_late_libraries_are_followed_but_no_children(server):
    result = server.record("-i 2ms -t", "query", "thread", "library", "child")
    main = stacks.of_thread(result.stacks, "server")
    queries = stacks.containing(main, "query")
    assert {(s[0], *s[s.index("query") - 2 : s.index("query")]) for s in queries} == {
        ("_start", "main", "serve")
    }
    assert count(main, "query") == about(50)
    assert count(main, "in_library") == about(50)
    assert count(stacks.of_thread(result.stacks, "worker"), "on_thread") == about(50)
    assert not stacks.containing(result.stacks, "in_child")
    assert f"server pid={server.pid}" in result.read("out.html")
    assert "libstraddle" not in Path(f"/proc/{server.pid}/maps").read_text()


def test_children_are_followed_through_fork_and_exec(server):
    result = server.record("-i 2ms --children", "child")
    assert count(result.stacks, "in_child") == about(50)
    assert count(result.stacks, "after_exec") == about(50)
    assert len(set(re.findall(r"(?:server|exe) pid=\d+", result.read("out.html")))) >= 2


def test_stack_deeper_than_the_copy_is_marked_with_a_hint(server):
    result = server.record("-i 2ms", "deep")
    found = stacks.containing(result.stacks, "query")
    assert {stack[:2] for stack in found} == {("[truncated]", "descend")}
    assert min(stack.count("descend") for stack in found) > 100
    assert "`straddle run` gives whole stacks" in result.stderr


def test_depth_limit_keeps_both_ends(server):
    found = server.record("-j 4 --trace nap", "naps").stacks
    assert [(s[0], *s[2:]) for s in found] == [("_start", "[truncated]", "take_naps", "nap")]


def test_start_with_a_closed_stdin(server):
    server.straddle("start -i 1ms", preexec_fn=lambda: os.close(0))
    server.ask("query")
    assert stacks.total(server.straddle("stop -f out.collapsed").stacks) == about(100)


@pytest.fixture
def pinned_server(server):
    """The kernel tells of a ring's losses with its next record, and each CPU has its own ring."""
    allowed = os.sched_getaffinity(server.pid)
    os.sched_setaffinity(server.pid, {min(allowed)})
    yield server
    os.sched_setaffinity(server.pid, allowed)


def test_samples_that_find_no_room_are_counted(pinned_server):
    server = pinned_server
    server.straddle("start -i 200us")
    socket = server.has_collector()[1]
    listing = subprocess.check_output(["ss", "-xlpH"], text=True)
    collector = int(re.search(rf"{socket}.*pid=(\d+)", listing)[1])
    os.kill(collector, signal.SIGSTOP)
    try:
        server.ask("query")
    finally:
        os.kill(collector, signal.SIGCONT)
    server.straddle("dump")
    server.ask("query")
    found = server.straddle("stop -f out.collapsed").stacks
    assert found[("[lost: queue full]",)] > 100
    assert stacks.total(found) == about(1000, per_ms=5)


def test_offcpu_has_waits_that_began_before_it(server):
    server.straddle("start --offcpu 1ms --total")
    started = time.monotonic_ns()
    time.sleep(0.1)
    idle_ns = time.monotonic_ns() - started
    assert count(server.straddle("dump -f out.collapsed").stacks, "await_request") >= idle_ns - 1e6
    napped_ns = server.ask("naps")
    server.ask("query")
    found = server.straddle("stop -f out.collapsed").stacks
    assert 10 * NAP_NS - 2e6 <= count(found, "take_naps") <= napped_ns + 10e6
    assert count(found, "query") == stalls.approx(0, abs=10e6, per_ms=1e6)


def test_calls_are_timed_in_each_process(server):
    result = server.record(
        "--trace nap --trace missing --children", "naps", "twins", output="-f out.txt"
    )
    calls = from_main(result.stacks)
    assert calls.pop(("main", "serve", "take_naps", "nap")) == 10
    assert 10 < calls.pop(("main", "serve", "nap_in_two", "take_naps", "nap")) <= 20
    assert not calls
    assert "trace=missing matched nothing" in result.stderr
    found = server.record("--trace nap --total", "naps").stacks
    assert count(found, "nap") >= server.answers[0]


def check_pairs(run):
    """The release on another thread, and the one of a lock that was not taken, end nothing."""
    times = {stack[-2:]: ns for stack, ns in run.stacks.items()}
    assert set(times) == {("hold_locks", "release"), ("hold_locks", "release_and_yield")}
    assert all(stack[0] == "_start" for stack in run.stacks)
    assert times["hold_locks", "release"] >= 3 * NAP_NS
    assert times["hold_locks", "release_and_yield"] >= 2 * NAP_NS
    assert set(re.findall(r'"(0x[a-d]0)"', run.read("out.html"))) == {"0xa0", "0xb0"}


def test_pair_is_timed_by_first_argument_from_outside(server):
    check_pairs(server.record("--trace acquire..release* --total", "locks"))


def run(box, program, flags, *requests, status=7, **keywords):
    words = ["run", "-f", "out.html", "-f", "out.collapsed", *flags.split(), "--"]
    return box.straddle(*words, box.workloads / program, *requests, status=status, **keywords)


@pytest.mark.parametrize("program", ["server", "server_static"])
def test_pair_is_timed_under_run(box, program):
    jvm.require_root()
    result = run(box, program, "--trace acquire..release* --trace acquire..absent --total", "locks")
    check_pairs(result)
    assert "no function that can be probed fits 'absent'" in result.stderr


def test_agent_decodes_a_function_that_has_probes_already(box):
    """Probes stay across exec, so the outer command's are there when the last agent starts."""
    jvm.require_root()
    inner = [box.build / "bin/straddle", "run", "--trace", "nap", "-f", "out.collapsed", "--"]
    outer = ["run", "--outside", "--trace", "nap", "-f", "outer.txt", "--"]
    result = box.straddle(*outer, *inner, box.workloads / "server", "query", "become", status=7)
    assert count(result.stacks, "nap") == 10


def test_pair_without_privileges_says_what_it_needs(box):
    assert (
        "a pair needs uprobes"
        in run(box, "server", "--trace acquire..release", "locks", **jvm.AS_USER).stderr
    )


def test_run_falls_back_for_a_static_program(box):
    result = run(box, "server_static", "-i 2ms", "query", "thread", "child")
    for function in ("query", "on_thread", "in_child", "after_exec"):
        assert count(result.stacks, function) == about(50), function
    assert "is static" in result.stderr
    assert (
        "nativemem cannot be recorded"
        in run(box, "server_static", "--nativemem", status=125).stderr
    )


def test_ordinary_user_has_cpu_and_an_own_collector(box):
    jvm.require_root()
    with Server(box, **jvm.AS_USER) as server:
        assert "needs root" in server.straddle("start -e offcpu", status=1).stderr
        assert "need root" in server.straddle("start --trace nap", status=1).stderr
        server.straddle("start -i 5ms -f out.collapsed")
        server.ask("query")
        assert "no recording" in box.straddle("stop", server.pid, status=1).stderr
    wait_until(lambda: not server.has_collector())
    assert count(stacks.parse((box.folder / "out.collapsed").read_text()), "query") == about(20)


def test_process_in_a_container_with_a_deleted_library(box):
    jvm.require_root()
    script = 'mount -t tmpfs none /mnt && cp "$0" libserver.so /mnt && cd /mnt && exec ./server'
    with Server(box, "unshare", "--pid", "--mount", "--fork", "sh", "-c", script) as server:
        server.pid = int(subprocess.check_output(["pgrep", "-P", str(server.pid)]))
        server.ask("library")
        Path(f"/proc/{server.pid}/root/mnt/libserver.so").unlink()
        called = server.record("--trace in_library", "library").stacks
        sampled = server.record("-i 2ms", "library").stacks
    assert [(stack[0], stack[-1], n) for stack, n in called.items()] == [
        ("_start", "in_library", 1)
    ]
    assert count(sampled, "in_library") == about(50)


def test_perf_events_by_name(server):
    found = server.record("-e context-switches", "naps").stacks
    assert count(found, "nap") >= 10


def test_commands_tell_the_state(server):
    assert "not active" in server.straddle("status").stdout
    assert "no recording" in server.straddle("stop", status=1).stderr
    assert "from outside a process" in server.straddle("start -e alloc", status=2).stderr
    server.straddle("start -i 2ms")
    assert "has a recording already" in server.straddle("start", status=1).stderr
    assert "running" in server.straddle("status").stdout
    server.ask("query")
    server.straddle("stop -f /dev/null/out.html", status=1)
    assert "query" in server.straddle("stop --min-samples 9999", status=3).stdout
    assert not server.has_collector()


def test_timed_run_ends_with_its_process(box):
    with Server(box) as server:
        command = [
            box.build / "bin/straddle",
            "-d",
            "100",
            "-i",
            "2ms",
            "-o",
            "collapsed",
            str(server.pid),
        ]
        timed = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        assert "from outside" in timed.stderr.readline()
        server.ask("query")
    out, err = timed.communicate(timeout=60)
    assert (timed.returncode, count(stacks.parse(out), "query")) == (0, about(50))
    assert "ended during the recording" in err


@pytest.mark.full
def test_fifty_short_recordings_make_one_mean(server):
    for number in range(50):
        server.straddle("start")
        server.ask("query")
        server.straddle(f"stop --min-samples 5 -f runs/{number}.jfr")
    mean = server.box.straddle("merge", "--mean", "--total", "-f", "out.collapsed", "runs").stacks
    assert count(mean, "query") == about(100e6, per_ms=1e6 / 50)
