"""The process's CPU time under `wall` at 50 ms with 2,000 idle threads, and the EINTRs of threads
that block all the time."""

import statistics
import tempfile
import zipfile
from pathlib import Path

from support import jvm, rivals

ROUNDS = rivals.rounds(3)
MEASURED_MS = 8000

with tempfile.TemporaryDirectory() as name:
    box = jvm.Sandbox(jvm.BUILD, Path(name))
    other = zipfile.ZipFile(jvm.TOOLS / "clients/async-profiler.jar").extract(
        "linux-x64/libasyncProfiler.so", name
    )
    options = "start,event=wall,interval=50ms,file=out.jfr"
    agents = {
        "no agent": [],
        "Straddle": [box.agent(options)],
        "async-profiler": [f"-agentpath:{other}={options}"],
    }
    steady = {label: [] for label in agents}
    whole = {label: [] for label in agents}
    for _ in range(ROUNDS):
        for label, agent in agents.items():
            run = box.java(None, *agent, "Waits", "idle", MEASURED_MS)
            steady[label].append(int(run.stdout.split()[-1]) / 1e6)
            whole[label].append(run.cpu_ns / 1e6)
    for title, times in (
        (f"during {MEASURED_MS} ms of idleness", steady),
        ("from start to exit", whole),
    ):
        added = {
            label: statistics.median(ms) - statistics.median(times["no agent"])
            for label, ms in times.items()
        }
        print(
            f"CPU added {title}, to {statistics.median(times['no agent']):.0f} ms: "
            f"Straddle {added['Straddle']:.1f} ms, async-profiler "
            f"{added['async-profiler']:.1f} ms, "
            f"ratio {added['Straddle'] / added['async-profiler']:.2f}"
        )

    run = box.java("start,wall=1ms,file=out.txt", "Waits", "restless", 20000)
    print("wall at 1 ms, on threads that block all the time:", ", ".join(run.stdout.splitlines()))
