"""Attaching across users and namespaces."""

import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support import jvm, stacks, stalls
from support.live import Live, children, finish, interrupt, wait_until


def burned(path):
    found = stacks.parse(path.read_text()) if path.exists() else {}
    return stacks.total(stacks.containing(found, "hidden_burn"))


def record(live, *arguments):
    with live.timed_run("-i", "1ms", *arguments) as command:
        live.ask("work 100")
        return interrupt(command)


def ticket(live):
    return list(Path("/tmp").glob(f".straddle-0-tickets/{live.pid}-*"))


def has_courier(box):
    for path in Path("/proc").glob("[0-9]*"):
        try:
            is_courier = (path / "comm").read_text() == "straddle-carry\n"
            if is_courier and box.folder.name.encode() in (path / "cmdline").read_bytes():
                return True
        except OSError:
            pass
    return False


def jfr_samples(path):
    summary = jvm.run([jvm.DEFAULT_JDK / "bin/jfr", "summary", path], path.parent).stdout
    return int(re.search(r"jdk.ExecutionSample +(\d+)", summary)[1])


def strip_workloads(box):
    """Returns workloads whose library has its symbols and DWARF in the folder `debug` alone."""
    app = box.folder / "app"
    shutil.copytree(box.workloads / "classes", app / "classes")
    (box.folder / "debug").mkdir(mode=0o700)
    includes = [f"-I{jvm.DEFAULT_JDK}/include{part}" for part in ("", "/linux")]
    source = jvm.ROOT / "java-test/native/attached.c"
    build = ["gcc", "-O2", "-g", "-shared", "-fPIC", "-D_GNU_SOURCE", "-Wl,--build-id", *includes]
    jvm.run([*build, "-o", "debug/libattached.so", source], box.folder)
    jvm.run(["strip", "-o", app / "libattached.so", "debug/libattached.so"], box.folder)
    return app


def test_root_to_another_users_jvm(box):
    """That user can read neither the library nor the folder of the profile."""
    closed = box.folder / "closed"
    closed.mkdir(mode=0o700)
    for part in ("bin/straddle", "lib/libstraddle.so"):
        shutil.copy(box.build / part, closed)
    with Live(box, user=True) as live:
        jvm.run([closed / "straddle", "status", str(live.pid)], closed)
        maps = Path(f"/proc/{live.pid}/maps").read_text()
        carried = Path(re.search(r"/\S*/libstraddle.so", maps)[0])
        assert carried.stat().st_uid == jvm.NOBODY and (carried.parent / "straddle").exists()
        _, err = record(live, "-f", "closed/out.collapsed", "-f", "open.collapsed")
        live.end()
        shutil.rmtree(carried.parent)
    assert f"Wrote {closed}/out.collapsed\n" in err
    assert burned(closed / "out.collapsed") >= 90 and burned(box.folder / "open.collapsed") >= 90
    assert (closed / "out.collapsed").stat().st_uid == 0


def test_an_ordinary_user_reaches_only_its_own(box):
    with Live(box, user=True) as own, Live(box) as other:
        assert "Total samples" in own.straddle("-d", "0.05", **jvm.AS_USER).stdout
        assert "belongs to user root" in other.straddle("status", status=1, **jvm.AS_USER).stderr
        error = own.straddle("-f", "/usr/out.html", status=1, **jvm.AS_USER).stderr
        assert "cannot write /usr/out.html: Permission denied" in error
        assert re.search(
            rf"{other.pid}  root .* Attached", box.straddle("ps", **jvm.AS_USER).stdout
        )
        other.end()


def test_root_follows_no_link_of_the_targets_user(box):
    jvm.require_root()
    closed = box.folder / "closed"
    closed.mkdir(mode=0o700)
    (closed / "precious").write_text("as it was")
    for name, to in (("file.txt", closed / "precious"), ("folder", closed)):
        (box.folder / name).symlink_to(to)
        os.lchown(box.folder / name, jvm.NOBODY, jvm.NOBODY)
    (box.folder / "ours.txt").symlink_to(closed / "wanted")
    (closed / "wanted").touch()
    with Live(box, user=True) as live:
        for name in ("file.txt", "folder/precious"):
            assert "a link that belongs to user" in live.straddle("-f", name, status=1).stderr
        live.straddle("-d", "0.05", "-f", "ours.txt")
        # Nor does what it puts into the spool come out.
        with live.timed_run("-f", "closed/out.txt") as command:
            spool = next(Path("/tmp").glob(f".straddle-*-{live.pid}-*/out.txt")).parent
            (spool / "precious").write_text("changed")
            interrupt(command)
    assert (closed / "precious").read_text() == "as it was"
    assert "Total samples" in (closed / "wanted").read_text()


def test_into_a_container(box, jdk):
    with Live(box, jdk=jdk, container="") as live:
        assert re.search(
            rf"{live.pid} .* Attached  \[pid 1 in a container\]", box.straddle("ps").stdout
        )
        _, err = record(live, "-f", "out-%p.collapsed")
        assert [path.name for path in live.inside("/scratch").glob(".straddle-*/*")] in (
            ["straddle", "libstraddle.so"],
            ["libstraddle.so", "straddle"],
        )
        live.end()
    assert f"Wrote {box.folder}/out-{live.pid}.collapsed\n" in err
    assert burned(box.folder / f"out-{live.pid}.collapsed") >= 90


@pytest.mark.parametrize(
    "keywords",
    [
        {"container": "", "enter": "chroot"},
        {"container": "", "user": True},
        {"container": "mount -o remount,noexec scratch; mount -o remount,ro var/tmp"},
        {"container": "", "wrapper": ["unshare", "--user", "--map-user=1000", "--map-group=1000"]},
    ],
    ids=["chroot", "other user", "noexec", "user namespace"],
)
def test_other_containers(box, keywords):
    with Live(box, **keywords) as live:
        out, _ = record(live, "-o", "collapsed")
        live.end()
    assert stacks.total(stacks.containing(stacks.parse(out), "hidden_burn")) >= 90


@pytest.mark.parametrize(
    "setup, message",
    [
        ("mount -o remount,ro scratch", "attach socket in its /tmp: Read-only file system"),
        (
            "for m in scratch var/tmp dev/shm .; do mount -o remount,bind,noexec $PWD/$m; done",
            "/tmp: mounted noexec; /var/tmp: mounted noexec",
        ),
        (
            "for m in scratch var/tmp dev/shm $PWD; do mount -o remount,size=200k $m; done",
            "No space left on device",
        ),
    ],
    ids=["read-only", "noexec", "full"],
)
def test_containers_that_leave_no_way_in(box, setup, message):
    with Live(box, container=setup) as live:
        assert message in live.straddle("status", status=1).stderr
        live.end()


def test_libpath_is_the_containers(box):
    setup = f"mkdir opt; cp {box.build}/lib/libstraddle.so opt"
    with Live(box, container=setup) as live:
        error = live.straddle("status", "--libpath", "/none.so", status=1).stderr
        assert "cannot load /none.so" in error
        live.straddle("status", "--libpath", "/opt/libstraddle.so")
        assert not list(live.inside("/scratch").glob(".straddle-*"))


def test_start_stop_and_resume_with_files_outside(box):
    with Live(box, container="") as live:
        run = live.straddle("start", "-i", "1ms", "-f", "out.collapsed", "-f", "out.jfr")
        assert f"Writing to {box.folder}/out.jfr\n" in run.stderr
        live.ask("work 100")
        live.straddle("dump", "-f", "out.jfr", "-f", "now.collapsed")
        assert burned(box.folder / "now.collapsed") >= 90
        assert f"Wrote {box.folder}/out.collapsed\n" in live.straddle("stop").stderr
        assert burned(box.folder / "out.collapsed") == stalls.approx(100, abs=10)
        live.straddle("resume")
        live.ask("work 100")
        live.straddle("stop")
        assert burned(box.folder / "out.collapsed") == stalls.approx(200, abs=20)
        assert jfr_samples(box.folder / "out.jfr") >= 180
        live.straddle("start")
        assert not ticket(live) and len(list(live.inside("/scratch").glob(".straddle-*"))) == 1


@pytest.mark.parametrize("is_killed", [False, True])
def test_the_profile_outlives_the_container(box, is_killed):
    with Live(box, container="") as live:
        live.straddle("start", "-i", "1ms", "-f", box.folder / "out.collapsed")
        assert has_courier(box)
        live.ask("work 100")
        if is_killed:
            wait_until(lambda: burned(box.folder / "out.collapsed") >= 90, "a checkpoint")
            os.kill(live.pid, signal.SIGKILL)
        else:
            live.end()
    wait_until(lambda: not has_courier(box), "the courier's end")
    assert burned(box.folder / "out.collapsed") >= 90 and not ticket(live)


def test_a_container_may_end_during_a_timed_run(box):
    with Live(box, container="") as live, live.timed_run("-i", "1ms", "-f", "a.folded") as command:
        live.ask("work 100")
        live.end()
        assert f"Wrote {box.folder}/a.folded" in finish(command)[1]
    assert burned(box.folder / "a.folded") >= 90


def test_a_loop_in_a_container(box):
    with Live(box, container="") as live:
        live.straddle("--loop", "0.2", "-f", box.folder / "part (%n{100}).txt")
        wait_until((box.folder / "part (2).txt").exists, "the third file")
        live.straddle("stop")
        wait_until(lambda: not has_courier(box), "the courier's end")
        live.straddle("-d", "0.01")
    assert "Total samples" in (box.folder / "part (0).txt").read_text()


def test_names_come_from_debug_files_outside(box):
    with Live(box, container="", workloads=strip_workloads(box)) as live:
        without, _ = record(live, "-o", "collapsed")
        out, _ = record(live, "-o", "collapsed", "--debugdir", "debug")
        assert not list(live.inside("/var/tmp").iterdir())
        plain = live.straddle("doctor").stdout
        helped = live.straddle("doctor", "--debugdir", "debug").stdout
    assert "libattached.so+0x" in without and "hidden_burn" not in without
    # Inlined functions show that the command was carried in too.
    assert ";hidden_burn;spin_for;spin " in out
    assert re.search(r"libattached.so +\.eh_frame +4 exports only +none\n", plain)
    assert re.search(rf"libattached.so .* functions +{box.folder}/debug/libattached.so\n", helped)
    assert "the library will be copied" not in plain and "pid 1 in a container" in plain


def test_jvms_with_one_number_in_one_tmp_are_not_confused(box):
    shared = box.folder / "shared"
    shared.mkdir()
    setup = f"mount --bind {shared} scratch"
    with (
        Live(box, "-XX:-UsePerfData", container=setup) as first,
        Live(box, "-XX:-UsePerfData", container=setup) as second,
    ):
        first.straddle("start")
        assert "not active" in second.straddle("status").stdout
        assert "no longer the attach socket" in first.straddle("status", status=1).stderr
        (shared / ".java_pid1").unlink()
        assert "is running" in first.straddle("status").stdout
        first.end()
        second.end()


@pytest.mark.full
@pytest.mark.long
def test_a_running_spark_executor(box):
    jdk = jvm.jdk_of_at_least(17)
    spark = next((jvm.TOOLS / "spark").rglob("pyspark/jars")).parent
    box.compile("ParquetJob.java", f"{spark}/jars/*", jdk)
    jvm.run([jdk / "bin/jar", "cf", "job.jar", "ParquetJob.class"], box.folder)
    home = box.folder / "spark"
    home.mkdir()
    for part in ("bin", "jars"):
        (home / part).symlink_to(spark / part)
    (home / "RELEASE").touch()
    command = [home / "bin/spark-submit", "--master", "local-cluster[1,1,1024]"]
    command += ["--conf", "spark.ui.enabled=false", "--class", "ParquetJob"]
    command += ["job.jar", box.folder / "table"]
    env = {
        "PATH": os.environ["PATH"],
        "JAVA_HOME": str(jdk),
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "localhost",
        "SPARK_SCALA_VERSION": "2.13",
    }

    def find_executor():
        assert job.poll() is None
        table = box.straddle("ps").stdout
        found = re.findall(r"(\d+) .*\.CoarseGrainedExecutorBackend", table)
        return next((int(pid) for pid in found if int(pid) in children(job.pid)), None)

    quiet = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    job = subprocess.Popen(command, cwd=box.folder, env=env, start_new_session=True, **quiet)
    try:
        executor = wait_until(lambda: time.sleep(0.5) or find_executor(), "the executor", 300)
        assert "Total samples" in box.straddle("-e", "cpu", "-d", "1", job.pid).stdout
        box.straddle("-d", "1", "-f", "first.html", "--min-samples", "1", executor)
        box.straddle("start", "-e", "cpu", executor)
        wait_until(lambda: list(box.folder.glob("table/**/*.parquet")), "the writing", 300)
        box.straddle("stop", "-f", "second.html", "--min-samples", "1", executor)
        # The executor ends before the time is up.
        run = box.straddle("-d", "400", "-f", "out.collapsed", executor, timeout=420)
        assert "rows 3000000" in job.communicate(timeout=120)[0]
    finally:
        if job.returncode is None:
            os.killpg(job.pid, signal.SIGKILL)
        job.wait()
    print(run.stderr)
    whole = stacks.where(run.stacks, stacks.is_whole)
    assert stacks.total(whole) >= 0.98 * stacks.total(run.stacks), stacks.top(run.stacks - whole)
    tasks = stacks.containing(whole, "org/apache/spark/scheduler/Task.run")
    assert stacks.where(tasks, lambda stack: any(frame.startswith("ZSTD_") for frame in stack))
