"""Runs a program with no agent, Straddle, async-profiler and the JDK's recorder, all alike."""

import os
import platform
import shutil
import statistics
import tempfile
import time
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from support import jvm, spark

NONE, STRADDLE, ASYNC, JDK = "no agent", "Straddle", "async-profiler", "JDK recorder"
AGENTS = (STRADDLE, ASYNC)
EVERY = (NONE, *AGENTS, JDK)


@dataclass
class Result:
    wall_ns: int
    cpu_ns: int  # with the helper's
    peak_kb: int
    helper_ns: int
    # These come from the meter.
    signals: int = 0
    handler_ns: int = 0
    threads_ns: int = 0

    @property
    def own_ns(self):
        return self.handler_ns + self.threads_ns + self.helper_ns


def rounds(default):
    return int(os.environ.get("ROUNDS", default))


class Arena:
    def __init__(self, folder):
        self.box = jvm.Sandbox(jvm.BUILD, folder)
        self.folder = folder
        self.jdk = jvm.jdk_of_at_least(17)
        jar = zipfile.ZipFile(jvm.TOOLS / "clients/async-profiler.jar")
        self.libraries = {
            STRADDLE: jvm.BUILD / "lib/libstraddle.so",
            ASYNC: jar.extract("linux-x64/libasyncProfiler.so", folder),
        }

    def options(self, profiler, ms, file="out.jfr"):
        if profiler == STRADDLE:
            return f"start,event=cpu,interval={ms}ms,file={file}"
        # The way in which it restarts perf events can freeze these kernels.
        event = "ctimer" if platform.release().startswith(("6.16.", "6.17.")) else "cpu"
        return f"start,event={event},interval={ms}ms,cstack=vmx,file={file}"

    def flags(self, profiler, ms):
        if profiler in AGENTS:
            return [f"-agentpath:{self.libraries[profiler]}={self.options(profiler, ms)}"]
        events = "".join(
            f",+jdk.{name}Sample#enabled=true,+jdk.{name}Sample#period={ms}ms"
            for name in ("Execution", "NativeMethod")
        )
        recorder = [
            "-Xlog:jfr+startup=off",
            "-XX:FlightRecorderOptions:stackdepth=2048",
            f"-XX:StartFlightRecording:filename=out.jfr,settings=none{events}",
        ]
        return recorder if profiler == JDK else []

    def run(self, profiler, arguments, ms=10, metered=False, timeout=900):
        """Leaves out.jfr in the folder."""
        for name in ("db", "table"):
            shutil.rmtree(self.folder / name, ignore_errors=True)
        env = {**os.environ, "SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost"}
        meter = ["env", f"LD_PRELOAD={jvm.BUILD}/tests/meter.so"] if metered else []
        command = ["/usr/bin/time", "-o", "peak", "-f", "%M", *meter, self.jdk / "bin/java"]
        command += [*self.flags(profiler, ms), *map(str, arguments)]
        began = time.monotonic_ns()
        cpu_ns = jvm.run(command, self.folder, timeout, env=env).cpu_ns
        wall_ns = time.monotonic_ns() - began
        helper_ns = reap_orphans()
        readings = []
        for path in self.folder.glob("meter.*"):
            readings = map(int, path.read_text().split())
            path.unlink()
        peak_kb = int((self.folder / "peak").read_text())
        return Result(wall_ns, cpu_ns + helper_ns, peak_kb, helper_ns, *readings)

    def workload(self, *arguments):
        folder = self.box.workloads
        return [f"-Djava.library.path={folder}", "-cp", folder / "classes", *arguments]

    def javac(self):
        sources = self.folder / "sources"
        zipfile.ZipFile(jvm.TOOLS / "readers/commons-lang3-sources.jar").extractall(sources)
        flags = ["-nowarn", "-encoding", "UTF-8", "-d", "classes"]
        return ["com.sun.tools.javac.Main", *flags, *sorted(sources.rglob("*.java"))]

    def rocksdb(self):
        classpath = f"{jvm.TOOLS}/rocksdb/*:."
        self.box.compile("RocksLoad.java", classpath, self.jdk)
        return [f"-Djava.io.tmpdir={self.folder}", "-cp", classpath, "RocksLoad", "db"]

    def spark(self):
        classpath = f"{spark.home_of('spark')}/jars/*:."
        self.box.compile("ParquetJob.java", classpath, self.jdk)
        packages = ("java.lang", "java.lang.invoke", "java.nio", "java.util", "sun.nio.ch")
        flags = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in packages]
        flags += ["-Dspark.master=local[2]", "-Dspark.ui.enabled=false", "-Dspark.app.name=job"]
        flags += [f"-Djava.io.tmpdir={self.folder}", "-Xmx1g"]
        return [*flags, "-cp", classpath, "ParquetJob", "table"]


def reap_orphans():
    """Returns the CPU time of the helpers that we adopted."""
    ns = 0
    while True:
        try:
            usage = os.wait3(0)[2]
        except ChildProcessError:
            return ns
        ns += int((usage.ru_utime + usage.ru_stime) * 1e9)


@contextmanager
def arena():
    jvm.adopt_orphans()
    with tempfile.TemporaryDirectory() as name:
        yield Arena(Path(name))


def in_turn(count, profilers, measure):
    """Gives each profiler's results. The order rotates, so that drift favours none."""
    results = {profiler: [] for profiler in profilers}
    for turn in range(count):
        for at in range(len(profilers)):
            profiler = profilers[(turn + at) % len(profilers)]
            results[profiler].append(measure(profiler))
    return results


def each(results, figure):
    return {profiler: [figure(result) for result in runs] for profiler, runs in results.items()}


def added(figures):
    """Over the median without an agent."""
    bare = statistics.median(figures[NONE])
    return {name: [x - bare for x in runs] for name, runs in figures.items() if name != NONE}


def show(title, unit, figures, target=None):
    medians = {profiler: statistics.median(runs) for profiler, runs in figures.items()}
    print(title)
    for profiler, runs in figures.items():
        print(
            f"  {profiler:15}{medians[profiler]:9.2f} {unit} ({min(runs):.2f} to {max(runs):.2f})"
        )
    aim = f", target {target}" if target else ""
    print(f"  ratio {medians[STRADDLE] / medians[ASYNC]:.2f}{aim}", flush=True)
