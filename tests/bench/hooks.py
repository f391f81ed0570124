"""What the hooks add to the smallest calls, in the calling thread's CPU time: a malloc and free of
64 bytes, and an uncontended mutex's lock and unlock. Each run also times the calls without hooks;
see paired.h. The run without the agent shows that the two loops are alike."""

import statistics
import tempfile
from pathlib import Path

from support import jvm

ROUNDS = 5
CASES = {
    "NativeMemory": [None, "nativemem,live"],
    "NativeLocks": [None, "nativelock", "nativelock,wakers,held"],
}

with tempfile.TemporaryDirectory() as name:
    box = jvm.Sandbox(jvm.BUILD, Path(name))
    for workload, settings in CASES.items():
        for options in settings:
            agent = options and f"start,{options},file=out.jfr"
            runs = [box.java(agent, workload, "loop").stdout.split() for _ in range(ROUNDS)]
            ratios = [float(imported) / float(unhooked) for imported, unhooked in runs]
            plain = statistics.median(float(unhooked) for _, unhooked in runs)
            print(
                f"{workload}, {options or 'no agent'}: ratio {statistics.median(ratios):.2f} "
                f"({min(ratios):.2f} to {max(ratios):.2f}) to a pair of {plain:.1f} ns"
            )
