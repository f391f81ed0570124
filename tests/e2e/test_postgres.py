"""The recipes of docs/outside.md, on Debian's PostgreSQL under pgbench."""

import contextlib
import re
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from support import jvm, stacks

pytestmark = [pytest.mark.full, pytest.mark.xdist_group("postgres")]

DROP_ROOT = ["setpriv", f"--reuid={jvm.NOBODY}", f"--regid={jvm.NOBODY}", "--clear-groups"]
MAY_PROBE = ["--inh-caps=+sys_admin", "--ambient-caps=+sys_admin"]
FILES = ["--total", "-f", "out.html", "-f", "out.collapsed"]
PAIR = "LWLockAcquire..LWLockRelease:100us"
CLIENTS = 6


class Cluster:
    def __init__(self, box):
        self.box = box
        found = sorted(Path("/usr/lib/postgresql").glob("*/bin/pgbench"))
        self.tools = found[-1].parent if found else jvm.unavailable("needs PostgreSQL")
        self.tool("initdb", "--no-sync", "--no-locale", "-A", "trust", "-U", "bench", "data")
        with self.running(*DROP_ROOT):
            self.bench("-i", "-I", "dtGp")

    def tool(self, name, *arguments):
        return jvm.run([self.tools / name, *arguments], self.box.folder, **jvm.AS_USER)

    def bench(self, *arguments):
        return self.tool("pgbench", *self.address, *arguments, "postgres")

    def load(self):
        """Each commit waits for the log to be flushed."""
        assert (
            "failed transactions: 0"
            in self.bench("-n", "-N", "-c", str(CLIENTS), "-t", "100").stdout
        )

    @contextlib.contextmanager
    def running(self, *wrapper):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = str(free.getsockname()[1])
        self.address = ["-h", "127.0.0.1", "-p", port, "-U", "bench"]
        command = [
            *wrapper,
            self.tools / "postgres",
            "-D",
            "data",
            "-h",
            "127.0.0.1",
            "-p",
            port,
            "-k",
            "",
        ]
        command += ["-c", "commit_delay=500", "-c", "commit_siblings=0", "-c", "jit=off"]
        log = self.box.folder / "log"
        with log.open("w") as output:
            process = subprocess.Popen(command, cwd=self.box.folder, stderr=output)
        try:
            end = time.monotonic() + 60
            while "ready to accept" not in log.read_text():
                assert process.poll() is None and time.monotonic() < end, log.read_text()
                time.sleep(0.05)
            yield process.pid
        finally:
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=120) == 0, log.read_text()

    def results(self):
        run = jvm.Run(0, "", "", 0, self.box.folder)
        found = run.stacks, run.read("out.html")
        for path in self.box.folder.glob("out.*"):
            path.unlink()  # the next may be another user's
        return found

    def attached(self, *flags):
        with self.running(*DROP_ROOT) as pid:
            self.box.straddle("start", "--children", *flags, pid)
            self.load()
            self.box.straddle("stop", *FILES, pid)
        return self.results()

    def under_run(self, *flags, before=(), after=()):
        with self.running(
            *before, self.box.build / "bin/straddle", "run", *FILES, *flags, "--", *after
        ):
            self.load()
        return self.results()


@pytest.fixture(scope="module")
def cluster(module_box):
    jvm.require_root()
    return Cluster(module_box)


def record(cluster, way, function):
    if way == "attached":
        return cluster.attached("--trace", function)
    if way == "outside":
        return cluster.under_run("--outside", "--trace", function, after=DROP_ROOT)
    return cluster.under_run("--signal", "28", "--trace", function, before=DROP_ROOT + MAY_PROBE)


def check_commits(found, page, frame):
    """Most of the time is that of commits, with whole stacks, in every backend."""
    commits = stacks.containing(stacks.containing(found, "XLogFlush"), frame)
    whole = stacks.where(commits, lambda s: stacks.is_whole(s) and "PostgresMain" in s)
    assert stacks.total(whole) > 0.3 * stacks.total(found), stacks.top(found)
    assert len(set(re.findall(r"postgres pid=\d+", page))) >= CLIENTS
    return whole


@pytest.mark.parametrize("way", ["attached", "outside", "agent"])
def test_lock_waits_by_stack_and_backend(cluster, way):
    found, page = record(cluster, way, "PGSemaphoreLock")
    waits = check_commits(found, page, "LWLockAcquireOrWait")
    assert {stack[-1] for stack in waits} == {"PGSemaphoreLock"}


@pytest.mark.parametrize("way", ["attached", "outside", "agent"])
def test_time_from_acquire_to_release_by_lock(cluster, way):
    found, page = record(cluster, way, PAIR)
    assert stacks.where(found, lambda s: s[-1] == "LWLockRelease" and s[0] == "_start"), stacks.top(
        found
    )
    assert re.search(r'"0x[0-9a-f]{12}"', page)


def test_native_locks_and_their_wakers_need_no_privileges(cluster):
    found, page = cluster.under_run("--nativelock", "--wakers", before=DROP_ROOT)
    waits = check_commits(found, page, "PGSemaphoreLock")
    woken = stacks.where(waits, lambda s: s[-2:] == ("LWLockRelease", "PGSemaphoreUnlock"))
    assert stacks.total(woken) > 0.5 * stacks.total(waits), stacks.top(found)
