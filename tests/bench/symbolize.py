"""Names 10,000 addresses in a large Rust and a large C++ library, beside llvm-symbolizer."""

import os
import subprocess
import tempfile
import time

from support import jvm, symbolizers

COUNT = 10_000


def measure(command, addresses):
    """Returns the output, CPU and wall seconds, and the sum of each process's peak resident MB."""
    with tempfile.TemporaryFile("w+") as source, tempfile.TemporaryFile("w+") as out:
        source.write(symbolizers.as_input(addresses))
        source.seek(0)
        start = time.monotonic()
        # Through a shell, since a process starts with the peak of the one that forked it.
        detached = ["sh", "-c", 'exec 3<&0; "$@" <&3 &', "sh", *command]
        subprocess.run(detached, stdin=source, stdout=out, check=True)
        usages = []
        try:
            while True:
                usages.append(os.wait3(0)[2])
        except ChildProcessError:
            wall_s = time.monotonic() - start
        out.seek(0)
        cpu_s = sum(usage.ru_utime + usage.ru_stime for usage in usages)
        return out.read(), cpu_s, wall_s, sum(usage.ru_maxrss for usage in usages) / 1024


def main():
    # So that the helper process, which nobody waits for, is measured too.
    jvm.adopt_orphans()
    for language, library in symbolizers.LARGE.items():
        addresses = symbolizers.addresses_in(library, COUNT)
        print(f"{language}: {library.name}, {library.stat().st_size >> 20} MB, {COUNT} addresses")
        ours = measure(symbolizers.straddle_command(library), addresses)
        theirs = measure(symbolizers.llvm_command(library), addresses)
        for name, (_, cpu_s, wall_s, peak_mb) in {"straddle": ours, "llvm": theirs}.items():
            print(f"  {name:9} {cpu_s:6.2f} s CPU {wall_s:6.2f} s wall {peak_mb:6.0f} MB")
        frames = sum(map(len, symbolizers.parse_straddle(ours[0])))
        print(f"  ratio     {ours[1] / theirs[1]:6.2f} of the CPU time, for {frames} frames")


if __name__ == "__main__":
    main()
