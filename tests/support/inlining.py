"""Builds the plugins of java-test/inlining, and knows their answer."""

import re
import subprocess

from support import symbolizers
from support.jvm import ROOT

SOURCES = ROOT / "java-test/inlining"
CHAIN = ("engine::work", "engine::(anonymous namespace)::stir", "engine::Mixer<unsigned long>::mix")


def tool(folder, *command):
    subprocess.run(command, cwd=folder, check=True)


def build(folder, command="g++ -g", name="libplugin.so"):
    """`command` is a compiler with its flags."""
    words = command.split()
    if words[0] == "rustc":
        words += ["--edition=2021", "-Copt-level=2", "--crate-type=cdylib", SOURCES / "inlined.rs"]
        tool(folder, *words, "-o", name)
        return folder / name
    words += ["-O2", "-fPIC"]
    tool(folder, *words, "-c", SOURCES / "inlined.cpp", SOURCES / "other_unit.cpp")
    tool(folder, *words, "-shared", "-Wl,--build-id", "inlined.o", "other_unit.o", "-o", name)
    return folder / name


def lines(source="inlined.cpp"):
    """Those of the chain's calls and of its hot instruction, outermost first."""
    rows = (SOURCES / source).read_text().splitlines()
    marks = {row.partition("// at: ")[2]: number for number, row in enumerate(rows, 1)}
    return [marks[name] for name in ("work", "stir", "mix")]


def addresses_of(library, part=""):
    """Every address in the functions that have `part` in their symbols."""
    functions = symbolizers.functions_of(library)
    return [
        at for start, size, name in functions if part in name for at in range(start, start + size)
    ]


def build_id(library):
    notes = subprocess.check_output(["readelf", "--notes", library], text=True)
    return re.search(r"Build ID: (\w+)", notes)[1]


def has_chain(chains, names=CHAIN, source="inlined.cpp"):
    known = [(name, str(SOURCES / source), n) for name, n in zip(names, lines(source), strict=True)]
    return known[::-1] in chains
