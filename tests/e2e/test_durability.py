"""A profile survives its process, other processes, and a full disk."""

import random
import re
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import jvm, stacks, stalls

LONG = [pytest.mark.full, pytest.mark.long]
INTERVAL = 0.02


def start_jvm(box, options, *arguments):
    command = [
        jvm.DEFAULT_JDK / "bin/java",
        box.agent(f"start,{options}"),
        "-XX:-UsePerfData",
        "-Xshare:auto",
    ]
    command += [f"-Djava.library.path={box.workloads}", "-cp", box.workloads / "classes"]
    pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*command, *map(str, arguments)], cwd=box.folder, **pipes)


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def jfr_summary(box, name):
    """Returns None for a file that does not open."""
    command = [jvm.jdk_of_at_least(17) / "bin/jfr", "-J-XX:TieredStopAtLevel=1", "summary", name]
    run = subprocess.run(command, cwd=box.folder, capture_output=True, text=True, timeout=120)
    return run.stdout if run.returncode == 0 else None


def jfr_samples(box, name):
    return int(re.search(r"jdk.ExecutionSample +(\d+)", jfr_summary(box, name))[1])


def is_in_mid_flush(path):
    data = path.read_bytes()
    return int.from_bytes(data[8:16]) != len(data)


def kill_after(box, number, seconds):
    """Returns for how long the main thread was sampled."""
    files = ",".join(f"file={number}.{extension}" for extension in ("jfr", "html", "collapsed"))
    with start_jvm(
        box, f"wall={INTERVAL}s,filter=main,{files}", "Waits", "blocked", 100_000
    ) as process:
        try:
            # By now the JVM has started, and so has named the thread.
            wait_until(lambda: b"wait_on_threads" in read_or_nothing(box.folder / f"{number}.jfr"))
            time.sleep(seconds)
        finally:
            process.kill()
        killed = time.time()
    header = (box.folder / f"{number}.jfr").read_bytes()
    return killed - int.from_bytes(header[32:40]) / 1e9


def read_or_nothing(path):
    return path.read_bytes() if path.exists() else b""


def last_sample_seconds(box, name):
    """Since the recording's start, by the JDK's reader."""
    tool = jvm.jdk_of_at_least(17) / "bin/jfr"
    command = [
        tool,
        "-J-XX:TieredStopAtLevel=1",
        "-J-Duser.timezone=UTC",
        "print",
        "--stack-depth",
        "1",
        "--events",
        "ExecutionSample",
        name,
    ]
    times = re.findall(r"startTime = (\d+):(\d+):([\d.]+)", jvm.run(command, box.folder).stdout)
    start = int.from_bytes((box.folder / name).read_bytes()[32:40]) / 1e9
    return max(
        (int(h) * 3600 + int(m) * 60 + float(s) - start + 1) % 86400 - 1 for h, m, s in times
    )


@pytest.mark.parametrize(("kills", "longest"), [(3, 3), pytest.param(50, 14, marks=LONG)])
def test_kill_9_at_random_moments(box, browser, kills, longest):
    moments = [random.Random(number).uniform(0, longest) for number in range(kills)]
    with ThreadPoolExecutor(10) as pool:
        lifetimes = list(pool.map(lambda n: kill_after(box, n, moments[n]), range(kills)))
    torn = [n for n in range(kills) if is_in_mid_flush(box.folder / f"{n}.jfr")]
    assert len(torn) <= 1
    jfr_loss, other_loss = [], []
    for number, lifetime in enumerate(lifetimes):
        if number in torn:
            box.straddle("repair", f"{number}.jfr")
        assert jfr_summary(box, f"{number}.jfr")
        jfr_loss.append(lifetime - last_sample_seconds(box, f"{number}.jfr"))
        found = stacks.parse((box.folder / f"{number}.collapsed").read_text())
        other_loss.append(lifetime - stacks.total(found) * INTERVAL)
    print(
        f"{len(torn)} torn; lost at most {max(jfr_loss):.2f} s of JFR, "
        f"{max(other_loss):.2f} s of the rest"
    )
    assert max(jfr_loss) <= 2
    assert max(other_loss) <= 10

    with browser.new_context() as context:
        page = context.new_page()
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        for number in range(kills):
            page.goto((box.folder / f"{number}.html").as_uri())
            assert "this is a checkpoint" in page.text_content("#notes")
        assert errors == []


def test_exit_on_out_of_memory_keeps_the_files(box):
    flags = ["-Xmx32m", "-XX:+ExitOnOutOfMemoryError"]
    box.profile("interval=5ms,file=out.jfr", *flags, "Endings", 3000, status=3)
    assert jfr_samples(box, "out.jfr") >= 200


def test_native_crash_keeps_the_files(box):
    run = box.profile("file=out.jfr,file=out.txt", "Host", "crashes", status=-signal.SIGABRT)
    assert jfr_summary(box, "out.jfr")
    assert "this is a checkpoint" in run.read("out.txt")


def test_finished_profile_is_no_checkpoint(box):
    assert "checkpoint" not in box.profile("file=out.txt", "Names", "cpp").read("out.txt")


def test_second_process_with_the_same_names_adds_its_pid(box):
    options = "wall=10ms,file=out.jfr,file=out.collapsed"
    with start_jvm(box, options, "Waits", "blocked", 100_000) as first:
        try:
            wait_until(lambda: (box.folder / "out.collapsed").exists())
            with start_jvm(box, options, "Names", "cpp") as second:
                log = second.communicate(timeout=120)[1]
            wait_until(lambda: b"in_poll" in read_or_nothing(box.folder / "out.jfr"))
        finally:
            first.terminate()
    assert f"so this one writes {box.folder}/out-{second.pid}.jfr" in log
    assert "Names.cpp" in (box.folder / f"out-{second.pid}.collapsed").read_text()
    assert "in_poll" in (box.folder / "out.collapsed").read_text()
    assert jfr_samples(box, "out.jfr") > 0
    assert jfr_samples(box, f"out-{second.pid}.jfr") > 0
    # Once both have ended, the name is free again.
    assert "another process" not in box.java(f"start,{options}", "-version").stderr


FILL_A_SMALL_DISK = """
set -e
mkdir disk
mount -t tmpfs -o size=2m none disk
"$@" &
until grep -qs in_poll disk/out.collapsed; do sleep 0.05; done
# What the agent frees meanwhile is taken too.
while ! grep -qs 'cannot write.*out.jfr' log.txt; do
    cat /dev/zero >> disk/filler 2>/dev/null || sleep 0.05
done
kill $!
wait $! || true
ls -A disk > listing.txt
cp disk/out.* .
"""


def test_full_disk_keeps_the_last_good_files(box):
    jvm.require_root()
    agent = box.agent("start,wall=1ms,log=log.txt,file=disk/out.jfr,file=disk/out.collapsed")
    java = [jvm.DEFAULT_JDK / "bin/java", agent, f"-Djava.library.path={box.workloads}"]
    java += ["-cp", box.workloads / "classes", "Waits", "blocked", "100000"]
    run = jvm.run(["unshare", "--mount", "sh", "-c", FILL_A_SMALL_DISK, "sh", *java], box.folder)
    assert "out.jfr: No space left on device; it keeps the samples up to now" in run.read("log.txt")
    assert "out.collapsed: No space left on device" in run.read("log.txt")
    assert run.read("listing.txt").split() == ["filler", "out.collapsed", "out.jfr"]
    assert stacks.containing(run.stacks, "in_poll")
    assert jfr_samples(box, "out.jfr") > 1000


def test_loop_makes_a_series_that_adds_up(box, jdk):
    run = box.java(
        "start,interval=1ms,loop=300ms,threads,file=part-%n.collapsed",
        "-Dms=400",
        "CpuTime",
        "ratio",
        jdk=jdk,
    )
    parts = [stacks.parse(path.read_text()) for path in box.folder.glob("part-*.collapsed")]
    assert len(parts) >= 4
    sampled = sum(
        stacks.total(stacks.containing(stacks.of_thread(part, "main"), "three_parts"))
        for part in parts
    )
    assert sampled == stalls.approx(1200, rel=0.1)
    assert run.stderr.count("wrote") == len(parts)


def test_loop_reuses_a_limited_series(box):
    box.java("start,loop=200ms,file=part-%n{2}.jfr,file=last.txt", "Waits", "blocked", 1500)
    assert sorted(path.name for path in box.folder.iterdir()) == [
        "last.txt",
        "part-0.jfr",
        "part-1.jfr",
    ]
    assert jfr_summary(box, "part-0.jfr")
    assert jfr_summary(box, "part-1.jfr")


@pytest.mark.parametrize("option", ["chunktime=1s", "chunksize=10k"])
def test_chunks_hold_all_samples(box, option):
    run = box.profile(
        f"interval=1ms,{option},vmframes,file=out.jfr", "-Dms=700", "CpuTime", "ratio"
    )
    assert int(re.search(r"Chunks: (\d+)", jfr_summary(box, "out.jfr"))[1]) >= 2
    tool = jvm.jdk_of_at_least(17) / "bin/jfr"
    text = jvm.run(
        [tool, "print", "--stack-depth", "99", "--events", "ExecutionSample", "out.jfr"], box.folder
    ).stdout
    assert text.count("jdk.ExecutionSample {") == stacks.total(run.stacks)
    assert text.count(".three_parts()") == stacks.total(
        stacks.containing(run.stacks, "three_parts")
    )


def test_past_the_memory_limit_samples_are_still_counted(box):
    run = box.profile("interval=200us,memlimit=1m", "-Dchildless=true", "Stress", 2)
    lost = stacks.where(run.stacks, lambda stack: stack[-1].startswith("[lost: "))
    assert stacks.containing(lost, "[lost: memory limit]")
    assert stacks.where(run.stacks, stacks.is_whole)
    assert stacks.total(run.stacks) * 200_000 == pytest.approx(run.cpu_ns, rel=0.05)
    assert "raise memlimit=" in run.stderr


def test_very_few_samples_are_explained(box):
    run = box.java("start,interval=100ms,file=out.txt", "Names", "cpp")
    assert re.search(
        r"only \d samples?: the process used \d+ ms of CPU, and the interval is 100 ms", run.stderr
    )
    assert "try a shorter interval=" in run.read("out.txt")


PAST_THE_FILE_LIMIT = """
import ctypes, resource, signal, sys
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
library = ctypes.CDLL(sys.argv[1])
print(library.straddle_start(b"loglevel=none"), library.straddle_dump(b"file=out.html"))
"""


def test_file_size_limit_does_not_end_a_native_host(box):
    command = [sys.executable, "-c", PAST_THE_FILE_LIMIT, box.build / "lib/libstraddle.so"]
    assert jvm.run(command, box.folder).stdout == "0 3\n"
