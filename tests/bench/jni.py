"""What the option `jni` adds to the CPU time of crossing the boundary."""

import tempfile
from pathlib import Path

from support import jvm


def costs(box, options):
    lines = box.java(options, "Boundary", "cost").stdout.splitlines()
    return {name: float(ns) for name, ns in (line.split(": ") for line in lines)}


def main():
    with tempfile.TemporaryDirectory() as folder:
        box = jvm.Sandbox(jvm.BUILD, Path(folder))
        bare, sampled = costs(box, None), costs(box, "start,file=out.html")
        for name, counted in costs(box, "start,jni,file=out.html").items():
            ratios = f"{sampled[name] / bare[name]:.2f}x sampled, {counted / bare[name]:.2f}x"
            print(f"{name}: {bare[name]:.0f} ns alone, {ratios} with jni ({counted:.0f} ns)")


if __name__ == "__main__":
    main()
