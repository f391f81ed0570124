"""The `straddle` command against a running JVM."""

import json
import os
import pty
import re
import shutil
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from support import jvm, stacks, stalls
from support.live import Live, finish, interrupt, wait_until

WORK = ("Attached$Worker.run", "Attached.outer", "Attached.inner", "Attached.burn")
WORK += ("Java_Attached_burn", "hidden_burn")
LONG = [pytest.mark.full, pytest.mark.long]


def burned(found):
    return stacks.total(stacks.containing(found, "hidden_burn"))


def test_what_was_there_before_the_attach_is_covered(box, jdk):
    # Compiling in the foreground makes sure that the code is from before.
    with Live(box, "-Xbatch", "-XX:-TieredCompilation", jdk=jdk) as live:
        assert live.straddle("status").stdout == "Profiler is not active\n"
        assert live.straddle("start", "-e", "cpu", "-i", "1ms").stdout == "Profiling started\n"
        assert live.straddle("status").stdout.startswith("Profiling is running for ")
        live.ask("work 100")
        live.ask("native 100")
        live.ask("copy 2000")
        assert (
            "Attached.outer_[j];Attached.inner_[i]"
            in live.straddle("dump", "-o", "collapsed", "-a").stdout
        )
        run = live.straddle("stop", "-t", "-f", "out.collapsed", "-f", "flamegraph.html")
        live.end()
    assert f"Wrote {box.folder}/out.collapsed\nWrote {box.folder}/flamegraph.html\n" in run.stderr
    assert re.search(r"\d+ samples of cpu.*\n  Java .* native .* kernel .*\n", run.stderr)
    assert re.search(r"%  hidden_burn\n", run.stderr)
    assert "hidden_burn" in run.read("flamegraph.html")
    worker = stacks.of_thread(run.stacks, "worker")
    assert stacks.total(stacks.where(worker, lambda s: s[: len(WORK)] == WORK)) >= 90
    native = stacks.of_thread(run.stacks, "only-native")
    assert burned(stacks.containing(native, "native_loop")) >= 90
    copies = stacks.containing(run.stacks, "Attached.copies")
    assert stacks.where(copies, lambda s: re.match(r".*jlong_disjoint_arraycopy", s[-1]))
    assert "[straddle]" not in live.log.read_text()


def test_a_timed_run_by_pid_and_by_name(box, jdk):
    name = f"Unique{uuid.uuid4().hex}"
    source = f"package a.b; public class {name} {{ public static void main(String[] a) "
    source += 'throws Exception { System.out.println("ready"); System.in.read(); } }'
    (box.folder / f"{name}.java").write_text(source)
    jvm.run([jdk / "bin/javac", "-d", ".", f"{name}.java"], box.folder)
    main = ["-cp", box.folder, f"a.b.{name}", "secret"]
    with Live(box, jdk=jdk, main=main) as live:
        run = box.straddle("-e", "cpu", "-d", "0.1", name)
        assert f"Process             : {live.pid} a.b.{name}\n" in run.stdout
        assert f"Profiling {live.pid} (a.b.{name}) for 0.1 s\n" in run.stderr
        live.straddle("-d", "0.1", "-f", "flamegraph.html")
        assert "<html" in run.read("flamegraph.html")
        with Live(box, "-XX:-UsePerfData", jdk=jdk, main=main) as second:
            error = box.straddle("status", name.lower(), status=1).stderr
            table = box.straddle("ps").stdout
            assert second.straddle("status").stdout == "Profiler is not active\n"
    assert f"2 JVMs match '{name.lower()}'" in error
    version = r"(1\.8|\d\d)\S*"
    for text in (error, table):
        assert re.search(
            rf" {live.pid}  \S+ +{version} +a.b.{name}  \[Straddle loaded\]\n", text + "\n"
        )
        assert re.search(rf" {second.pid}  \S+ +\S+ +a.b.{name}\n", text)
    assert "secret" not in table
    assert f"no JVM is named '{name}'" in box.straddle("status", name, status=1).stderr


@pytest.mark.parametrize("flag", ["-XX:+UsePerfData", "-XX:-UsePerfData"])
def test_several_commands_at_once_to_a_jvm_that_is_starting(box, jdk, flag):
    late = ["sh", "-c", 'sleep 0.05; exec "$@"', "sh"]
    with Live(box, flag, jdk=jdk, wrapper=late, waits=False) as live:
        with ThreadPoolExecutor() as pool:
            answers = pool.map(lambda _: live.straddle("status").stdout, range(3))
            assert list(answers) == ["Profiler is not active\n"] * 3
        assert live.read() == "ready"
        live.end()
    assert not Path(f"/tmp/.attach_pid{live.pid}").exists()


def test_ctrl_c_keeps_the_profile(box):
    with Live(box) as live, live.timed_run("-i", "1ms", "-o", "collapsed") as command:
        live.ask("work 100")
        out, err = interrupt(command)
        assert live.straddle("status").stdout == "Profiler is not active\n"
        assert not list(Path("/tmp").glob(f".straddle-*-{live.pid}-*"))
    assert burned(stacks.parse(out)) >= 90
    assert "samples of cpu" in err and "\r" not in err


def test_progress_shows_on_a_terminal(box):
    with Live(box) as live:
        ours, its = pty.openpty()
        command = ["setsid", "-wc", box.build / "bin/straddle", "-f", "a.html", str(live.pid)]
        process = subprocess.Popen(command, cwd=box.folder, stdin=its, stdout=its, stderr=its)
        os.close(its)
        shown = b""
        while b"of 60 s" not in shown:
            shown += os.read(ours, 4096)
        os.write(ours, b"\x03")
        while b"a.html" not in shown:
            shown += os.read(ours, 4096)
        assert process.wait(120) == 0
        os.close(ours)
    assert re.search(rb"\r\[[# ]{20}\] \d+ of 60 s", shown)


def test_a_killed_command_leaves_no_recording_behind(box):
    with Live(box) as live:
        with live.timed_run("-d", "1", "-i", "1ms", "-f", "out.collapsed") as command:
            command.kill()
        wait_until(lambda: "not active" in live.straddle("status").stdout, "the timeout")
        assert (box.folder / "out.collapsed").exists()
        for left in Path("/tmp").glob(f".straddle-*-{live.pid}-*"):
            shutil.rmtree(left)


@pytest.mark.parametrize("least, status", [(90, 0), (100000, 3)])
def test_the_target_may_end_during_a_timed_run(box, least, status):
    arguments = ["-i", "1ms", "-f", "out.collapsed", "--min-samples", least]
    with Live(box) as live, live.timed_run(*arguments) as command:
        live.ask("work 100")
        live.end()
        _, err = finish(command, status)
    assert burned(stacks.parse((box.folder / "out.collapsed").read_text())) >= 90
    assert f"Process {live.pid} ended during the recording" in err and "hidden_burn" in err


def test_an_empty_profile_is_explained(box):
    with Live(box) as live:
        arguments = ["-d", "0.05", "-i", "1000s", "-f", "a.html"]
        run = live.straddle(*arguments)
        strict = live.straddle(*arguments, "--min-samples", 5, status=3)
        live.straddle("start", "-i", "1000s")
        stopped = live.straddle("stop", "--min-samples=5", status=3)
    for text in (run.stderr, run.read("a.html"), strict.stderr, stopped.stdout):
        assert re.search(r"the process used \d+ ms of CPU, and the interval is", text)
    assert "and --min-samples is 5" in strict.stderr


def test_states_and_actions(box):
    with Live(box) as live:
        assert f"straddle start {live.pid}" in live.straddle("stop", status=1).stderr
        live.straddle("-i", "1ms", "start")  # asprof takes the action anywhere
        assert "already started" in live.straddle("-d", "1", status=1).stderr
        live.ask("work 50")
        first = burned(stacks.parse(live.straddle("stop", "-o", "collapsed").stdout))
        live.ask("work 200")
        live.straddle("resume")
        live.ask("work 50")
        assert "hidden_burn" in live.straddle("stop").stdout
        both = burned(stacks.parse(live.straddle("dump", "-o", "collapsed", "-f", "-").stdout))
        assert (first, both) == (stalls.approx(50, abs=5), stalls.approx(100, abs=10))
        live.straddle("start", "-d", "0.1")
        wait_until(lambda: "not active" in live.straddle("status").stdout, "the timeout")
        assert "  wall\n" in live.straddle("list").stdout
        assert box.straddle("--version").stdout == "Straddle " + live.straddle("version").stdout
        assert '"worker"' in box.straddle("jcmd", live.pid, "Thread.print").stdout
        assert "Unknown" in box.straddle("jcmd", live.pid, "No.such", status=1).stderr
        thread = max(int(task) for task in os.listdir(f"/proc/{live.pid}/task"))
        assert box.straddle("status", thread).stdout == "Profiler is not active\n"


def test_names_of_files_are_the_callers(box):
    folder = box.folder / "100%p, sure"
    folder.mkdir()
    command = [box.build / "bin/straddle", "-d", "0.05", "--title", "a,b"]
    with Live(box) as live:
        command += ["-f", "new/%{WHO}-%p-%%.html", str(live.pid)]
        run = jvm.run(command, folder, env={"WHO": "me%t"})
        assert "a,b" in run.read(f"new/me%t-{live.pid}-%.html")
        assert "it is a folder" in live.straddle("-f", ".", status=1).stderr
        assert "NOT_SET is not set" in live.straddle("-f", "%{NOT_SET}", status=1).stderr
        assert "no regular file" in live.straddle("start", "-f", "/dev/null", status=2).stderr
        live.straddle("-d", "0.05", "-f", "/dev/null")
    assert Path("/dev/null").is_char_device()


@pytest.mark.parametrize(
    "arguments, message",
    [
        (["-d", "1"], "give the PID or the name"),
        (["-d", "soon", "PID"], "bad value in -d soon"),
        (["-i", "fast", "PID"], "interval"),
        (["--intervall", "1ms", "PID"], "did you mean --interval"),
        (["--min-samples", "-1", "PID"], "bad value in --min-samples"),
        (["strat", "PID"], "unknown command 'strat'"),
        (["stop", "PID", "PID"], "give one process"),
        (["PID", "-f"], "-f needs a value"),
    ],
)
def test_bad_usage(box, arguments, message):
    arguments = [99999999 if word == "PID" else word for word in arguments]
    assert message in box.straddle(*arguments, status=2).stderr


@pytest.mark.parametrize("is_deleted", [False, True])
def test_the_library_that_is_loaded_is_the_one_that_is_driven(box, jdk, is_deleted):
    copy = Path(shutil.copy(box.build / "lib/libstraddle.so", box.folder))
    with Live(box, f"-agentpath:{copy}=start,interval=1ms", jdk=jdk) as live:
        if is_deleted:
            copy.unlink()
        live.ask("work 50")
        assert burned(stacks.parse(live.straddle("stop", "-o", "collapsed").stdout)) >= 45
        assert f"{box.build}/lib" not in Path(f"/proc/{live.pid}/maps").read_text()
        live.end()


def test_a_copy_under_another_name_is_driven_too(box):
    copy = shutil.copy(box.build / "lib/libstraddle.so", box.folder / "libasyncProfiler.so")
    with Live(box, f"-agentpath:{copy}=start") as live:
        assert "is running" in live.straddle("status").stdout


@pytest.mark.parametrize("times", [5, pytest.param(50, marks=LONG)])
def test_100_ms_of_work_gives_100_samples(box, times):
    counts = []
    with Live(box) as live:
        for _ in range(times):
            stalls.begin_test()
            live.straddle("start", "-i", "1ms")
            live.ask("work 100")
            found = stacks.parse(live.straddle("stop", "-t", "-o", "collapsed").stdout)
            counts.append((stacks.total(stacks.of_thread(found, "worker")), stacks.total(found)))
            assert counts[-1][0] == stalls.approx(100, abs=10), counts
    print(json.dumps(counts))


def resources(live):
    allocated = live.ask("malloc 0")
    proc = Path(f"/proc/{live.pid}")
    status = dict(line.split(":", 1) for line in (proc / "status").read_text().splitlines())
    return {
        "allocated kB": allocated // 1024,
        "descriptors": len(os.listdir(proc / "fd")),
        "threads": int(status["Threads"]),
        "timers": (proc / "timers").read_text().count("ID:") if (proc / "timers").exists() else 0,
        "mappings": len((proc / "maps").read_text().splitlines()),
        "resident kB": int(status["RssAnon"].split()[0]),
    }


@pytest.mark.parametrize("cycles", [20, pytest.param(200, marks=LONG)])
def test_cycles_leak_nothing(box, cycles):
    def cycle(count):
        for number in range(count):
            live.straddle("start", "-i", "1ms", "-f", "own.jfr" if number % 2 else "own.html")
            live.ask("work 2")
            live.straddle("stop", "-f", "out.collapsed")
        # The JVM closes the command's connection after it has answered.
        wait_until(lambda: not any("socket" in link for link in links()[listening:]), "the close")
        return resources(live)

    def links():
        found = []
        for path in Path(f"/proc/{live.pid}/fd").iterdir():
            with suppress(FileNotFoundError):  # closed meanwhile
                found.append(os.readlink(path))
        return [link for link in found if "socket" in link]

    # Nothing else may grow: no compiler, and a heap that is all there.
    flags = ["-Xint", "-XX:+UseSerialGC", "-Xms32m", "-Xmx32m", "-XX:+AlwaysPreTouch"]
    with Live(box, *flags, "-XX:+StartAttachListener") as live:
        wait_until(Path(f"/tmp/.java_pid{live.pid}").exists, "the listener")
        listening = len(links())
        before = cycle(6)
        after = cycle(cycles)
        assert not list(Path("/tmp").glob(f".straddle-*-{live.pid}-*"))
    print(before, after)
    # The JVM keeps a record of each request to load an agent, and a cycle makes three.
    assert after.pop("allocated kB") - before.pop("allocated kB") < 256 + cycles
    assert after.pop("resident kB") - before.pop("resident kB") < 2048
    assert after.pop("mappings") - before.pop("mappings") < 10
    assert after == before


@pytest.mark.full
def test_many_classes_do_not_hold_up_jdk_8(box):
    """It makes jmethodIDs in quadratic time."""

    def listener_ticks():
        tasks = (path.read_text() for path in Path(f"/proc/{live.pid}/task").glob("*/stat"))
        fields = next(task for task in tasks if "(Attach Listener)" in task).split(")")[1].split()
        return int(fields[11]) + int(fields[12])

    with Live(box, jdk=jvm.TOOLS / "java/8", main=["Crowded", "60000"]) as live:
        live.straddle("start", "-i", "1ms")
        assert listener_ticks() < os.sysconf("SC_CLK_TCK")
        live.ask("work 50")
        found = stacks.parse(live.straddle("stop", "-o", "collapsed").stdout)
    assert stacks.total(stacks.where(found, lambda stack: stack[: len(WORK)] == WORK)) >= 45
