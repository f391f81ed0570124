"""What trace= adds to the CPU time of one short call. The lines for uprobes need root."""

import os
import shutil
import tempfile
from pathlib import Path

from support import jvm


def cost(box, options, calls, privilege):
    return float(box.java(options, "Traced", "cost", calls, privilege=privilege).stdout)


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        for part in ("lib", "java-test"):  # another user may not reach the build
            shutil.copytree(jvm.BUILD / part, folder / part)
        box = jvm.Sandbox(folder, folder)
        bare = cost(box, None, 10_000_000, "user")
        print(f"a call alone: {bare:.1f} ns")
        for engine, privilege in {"thunk": "user", "uprobes": "root"}.items():
            if privilege == "root" and os.geteuid() != 0:
                continue
            for what, threshold in {"counted": ":1s", "with its stack": ""}.items():
                options = f"start,trace=shape_cold{threshold},file={privilege}.collapsed"
                ns = cost(box, options, 20_000, privilege)
                print(f"{engine}, {what}: {ns:.0f} ns, {ns / bare:.0f}x")


if __name__ == "__main__":
    main()
