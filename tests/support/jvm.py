"""Runs real JVMs with the agent."""

import ctypes
import os
import shutil
import signal
import subprocess
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import stacks

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
TOOLS = Path(os.environ.get("STRADDLE_TOOLS", Path.home() / ".cache/straddle"))
DEFAULT_JDK = Path(os.environ.get("JAVA_HOME") or Path(shutil.which("javac")).resolve().parents[1])
NOBODY = 65534
# For `run` and its like. An ordinary user stays itself.
AS_USER = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
ALLOCATORS = {"glibc": "", "jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4"}


def unavailable(what):
    """In CI nothing may be skipped."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(what)


def require_root():
    if os.geteuid() != 0:
        unavailable("needs root")


def adopt_orphans():
    """Straddle's helper leaves its parent, and then becomes this process's child."""
    set_child_subreaper = 36
    ctypes.CDLL(None).prctl(set_child_subreaper, 1, 0, 0, 0)


def jdk_version(home):
    words = subprocess.check_output([home / "bin/javac", "-version"], stderr=subprocess.STDOUT)
    return int(words.split()[1].removeprefix(b"1.").replace(b"-", b".").split(b".")[0])


def jdk_of_at_least(version):
    for home in (DEFAULT_JDK, TOOLS / "java" / str(version)):
        if home.exists() and jdk_version(home) >= version:
            return home
    return unavailable(f"needs JDK {version} or later")


@dataclass
class Run:
    status: int
    stdout: str
    stderr: str
    cpu_ns: int
    folder: Path

    def read(self, name):
        return (self.folder / name).read_text(encoding="utf-8")

    @property
    def stacks(self):
        return stacks.parse(self.read("out.collapsed"))


def run(command, folder, timeout=120, status=0, **popen):
    """Runs a command in its own process group, which is ended afterwards. A hang is a failure."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        process = subprocess.Popen(
            command, cwd=folder, stdout=out, stderr=err, start_new_session=True, **popen
        )
        watchdog = threading.Timer(timeout, os.killpg, (process.pid, signal.SIGKILL))
        watchdog.start()
        try:
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        finally:
            watchdog.cancel()
            os.killpg(process.pid, signal.SIGKILL)
            _, code, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(code)
        out.seek(0)
        err.seek(0)
        texts = [file.read().decode(errors="replace") for file in (out, err)]
    result = Run(process.returncode, *texts, int((usage.ru_utime + usage.ru_stime) * 1e9), folder)
    assert result.status == status, (
        f"status {result.status} of {command[:8]}\n{result.stdout[-3000:]}\n{result.stderr[-3000:]}"
    )
    return result


class Sandbox:
    """A folder to run in. `build` is a copy of what was built, which any user can read."""

    def __init__(self, build, folder):
        self.build = build
        self.folder = folder
        self.workloads = build / "java-test"

    def straddle(self, *arguments, **keywords):
        return run([self.build / "bin/straddle", *map(str, arguments)], self.folder, **keywords)

    def agent(self, options):
        return f"-agentpath:{self.build}/lib/libstraddle.so={options}"

    def java(self, options, *arguments, jdk=DEFAULT_JDK, privilege=None, **keywords):
        """Runs a workload. `options` is None for no agent."""
        command = [jdk / "bin/java", *([] if options is None else [self.agent(options)])]
        command += [f"-Djava.library.path={self.workloads}", "-cp", self.workloads / "classes"]
        if privilege == "no perf":
            command.insert(0, self.build / "tests/without_perf")
        elif privilege == "user":
            keywords.update(AS_USER)
        elif privilege == "root":
            require_root()
        return run([*command, *map(str, arguments)], self.folder, **keywords)

    def profile(self, options, *arguments, **keywords):
        """The same, recording to out.collapsed."""
        return self.java(f"start,{options},file=out.collapsed", *arguments, **keywords)

    def compile(self, source, classpath, jdk):
        """Compiles one of java-test/tools into the folder."""
        source = ROOT / "java-test/tools" / source
        run([jdk / "bin/javac", "-proc:none", "-cp", classpath, "-d", ".", source], self.folder)
