"""`straddle symbolize`: debug info of every kind, against known answers and llvm-symbolizer."""

import http.server
import os
import random
import re
import shutil
import subprocess
import threading

import pytest

from support import inlining, symbolizers
from support.inlining import CHAIN, addresses_of, has_chain, tool
from support.jvm import unavailable

BARE = ("engine::work", "stir", "mix")  # all that clang's line tables have


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    """A library with ordinary debug info, addresses in it, and their chains."""
    library = inlining.build(tmp_path_factory.mktemp("plain"))
    addresses = addresses_of(library, "work") + addresses_of(library, "cpu_time")
    chains, warnings = symbolizers.straddle(library, addresses)
    assert has_chain(chains) and not warnings
    return library, addresses, chains


def assert_same(found, expected):
    """Row by row, since pytest takes minutes to describe how two long lists differ."""
    for ours, known in zip(found, expected, strict=True):
        assert ours == known


def assert_gives(chains, *arguments):
    found, warnings = symbolizers.straddle(*arguments)
    assert not warnings
    assert_same(found, chains)


def assert_agrees_with_llvm(library, addresses):
    ours, warnings = symbolizers.straddle(library, addresses, "--mangled")
    theirs = symbolizers.llvm(library, addresses)
    assert not warnings
    assert symbolizers.differences(library, addresses, ours, theirs)[:3] == []
    assert sum(len(chain) > 1 for chain in ours) > len(addresses) / 10


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("g++ -gdwarf-4", CHAIN),
        ("g++ -gdwarf-5", CHAIN),
        ("g++ -g -gdwarf64", CHAIN),
        ("g++ -g -flto", CHAIN),
        ("g++ -g -fdebug-types-section -fuse-ld=gold", CHAIN),
        ("clang++-14 -gdwarf-4", CHAIN),
        ("clang++-14 -gdwarf-5 -fuse-ld=mold", CHAIN),
        ("clang++-14 -gline-tables-only", BARE),
        ("clang++-14 -g -flto -fuse-ld=lld-14", CHAIN),
    ],
)
def test_cpp(tmp_path, command, names):
    library = inlining.build(tmp_path, command)
    assert has_chain(symbolizers.straddle(library, addresses_of(library, "work"))[0], names)
    assert_agrees_with_llvm(library, addresses_of(library))


@pytest.mark.parametrize(
    "flags",
    [
        "-Cdebuginfo=2",
        "-Cdebuginfo=1 -Clto -Csymbol-mangling-version=v0",
        pytest.param("-Cdebuginfo=line-tables-only", marks=pytest.mark.full),
        pytest.param("-Cdebuginfo=2 -Csplit-debuginfo=unpacked", marks=pytest.mark.full),
    ],
)
def test_rust(tmp_path, flags):
    help_text = subprocess.check_output(["rustc", "-Chelp"], text=True)
    if "line-tables-only" not in help_text:  # before 1.71, level 1 was just that
        flags = flags.replace("line-tables-only", "1").replace("-Csplit-debuginfo=unpacked", "")
    library = inlining.build(tmp_path, f"rustc {flags}")
    chains, _ = symbolizers.straddle(library, addresses_of(library, "work"))
    short = [[(re.split("::", f[0])[-1], *f[1:]) for f in chain] for chain in chains]
    assert has_chain(short, ("work", "stir", "mix"), "inlined.rs")
    assert "line-tables" in flags or "inlined::engine::stir" in {f[0] for c in chains for f in c}
    assert_agrees_with_llvm(library, symbolizers.addresses_in(library, 2000))


@pytest.mark.full
@pytest.mark.long
@pytest.mark.parametrize("language", symbolizers.LARGE)
def test_large_library(language):
    library = symbolizers.LARGE[language]
    assert_agrees_with_llvm(library, symbolizers.addresses_in(library, 10_000))


def test_lambda_without_a_linkage_name_is_qualified(plain):
    chains, _ = symbolizers.straddle(plain[0], addresses_of(plain[0], "with_lambda"))
    assert "with_lambda::{lambda}::operator()" in {frame[0] for chain in chains for frame in chain}


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld-14", "mold"])
def test_discarded_code_lends_no_name_or_line(tmp_path, linker):
    command = f"clang++-14 -g -ffunction-sections -Qunused-arguments -fuse-ld={linker}"
    kept = inlining.build(tmp_path, command, "kept.so")
    library = inlining.build(tmp_path, f"{command} -Wl,--gc-sections")
    assert len(addresses_of(kept, "unused")) > addresses_of(library, "work")[-1]
    assert not addresses_of(library, "unused")
    expected, _ = symbolizers.straddle(kept, addresses_of(kept, "work"))
    chains, _ = symbolizers.straddle(library, addresses_of(library, "work"))
    for chain, known in zip(chains, expected, strict=True):
        assert chain in (known, [known[0][:1], *known[1:]])


@pytest.mark.parametrize("method", ["zlib", "zlib-gnu", "zstd"])
def test_compressed(tmp_path, plain, method):
    library, addresses, chains = plain
    tool(tmp_path, "objcopy", f"--compress-debug-sections={method}", library, "packed.so")
    assert (tmp_path / "packed.so").stat().st_size < library.stat().st_size
    assert_gives(chains, tmp_path / "packed.so", addresses)


@pytest.mark.parametrize("compiler", ["g++", "clang++-14"])
@pytest.mark.parametrize("version", [4, 5])
def test_split(tmp_path, compiler, version):
    whole = inlining.build(tmp_path, f"{compiler} -gdwarf-{version}", "whole.so")
    library = inlining.build(tmp_path, f"{compiler} -gdwarf-{version} -gsplit-dwarf")
    addresses = addresses_of(library, "work")
    chains, warnings = symbolizers.straddle(library, addresses)
    assert has_chain(chains)
    assert not warnings
    assert_gives(chains, whole, addresses_of(whole, "work"))

    (tmp_path / "other_unit.dwo").rename(tmp_path / "inlined.dwo")
    chains, warnings = symbolizers.straddle(library, addresses)
    assert {tuple(frame[0] for frame in chain) for chain in chains} == {CHAIN[:1]}
    assert "inlined.dwo is missing or from another build" in warnings


def test_shared_file_of_dwz(tmp_path, plain):
    if not shutil.which("dwz"):
        unavailable("needs dwz")
    library, addresses, chains = plain
    for name in ("a.so", "b.so"):
        shutil.copy(library, tmp_path / name)
    tool(tmp_path, "dwz", "-m", "shared.debug", "a.so", "b.so")
    assert_gives(chains, tmp_path / "a.so", addresses)

    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "shared.debug").rename(tmp_path / "elsewhere/shared.debug")
    shutil.copy(library, tmp_path / "shared.debug")
    found, warnings = symbolizers.straddle(tmp_path / "a.so", addresses)
    assert_same(found, [[chain[-1][:1]] for chain in chains])
    assert "needs shared.debug, which is missing or from another build" in warnings
    flag = f"--debugdir={tmp_path}/elsewhere"
    assert_gives(chains, tmp_path / "a.so", addresses, flag)


@pytest.mark.parametrize("strip", ["--strip-debug", "--strip-all"])
def test_separate_debug_file(tmp_path, plain, strip):
    library, addresses, chains = plain
    tool(tmp_path, "objcopy", "--only-keep-debug", library, "plugin.dbg")
    tool(tmp_path, "objcopy", strip, "--add-gnu-debuglink=plugin.dbg", library, "lean.so")
    assert_gives(chains, tmp_path / "lean.so", addresses)
    assert_gives(chains, tmp_path / "plugin.dbg", addresses)


def test_mini_debug_info(tmp_path, plain):
    library, addresses, chains = plain
    tool(tmp_path, "objcopy", "--only-keep-debug", library, "mini")
    tool(tmp_path, "objcopy", "--strip-debug", "--strip-symbol=_Z11cpu_time_nsv", "mini")
    tool(tmp_path, "xz", "mini")
    add = "--add-section=.gnu_debugdata=mini.xz"
    tool(tmp_path, "objcopy", "--strip-all", add, library, "lean.so")
    found, _ = symbolizers.straddle(tmp_path / "lean.so", addresses)
    unnamed = f"lean.so+{addresses_of(library, 'cpu_time')[0]:#x}"
    assert_same(found, [[(c[-1][0].replace("cpu_time_ns", unnamed),)] for c in chains])

    os.truncate(tmp_path / "mini.xz", 200)
    tool(tmp_path, "objcopy", "--strip-all", add, library, "lean.so")
    found, warnings = symbolizers.straddle(tmp_path / "lean.so", addresses[:1])
    assert found == [[(f"lean.so+{addresses[0]:#x}",)]]
    assert "MiniDebugInfo is damaged" in warnings


@pytest.fixture
def server():
    """A debuginfod server that has the files in its `files`."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            content = self.server.files.get(self.path, b"")
            self.send_response(200 if content else 404)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.files = {}
        threading.Thread(target=running.serve_forever, args=(0.02,)).start()
        yield running
        running.shutdown()


@pytest.mark.parametrize("case", ["right", "other build", "absent", "not set up"])
def test_debuginfod(tmp_path, plain, server, case):
    library, addresses, chains = plain
    tool(tmp_path, "objcopy", "--strip-all", library, "lean.so")
    if case != "absent":
        served = inlining.build(tmp_path, "g++ -g1") if case == "other build" else library
        server.files[f"/buildid/{inlining.build_id(library)}/debuginfo"] = served.read_bytes()
    env = {"DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache")}
    if case != "not set up":
        env["DEBUGINFOD_URLS"] = f"http://127.0.0.1:{server.server_port}"
    found, warnings = symbolizers.straddle(tmp_path / "lean.so", addresses, env=env)
    if case == "right":
        assert_same(found, chains)
        assert not warnings
    else:
        assert found[0] == [(f"lean.so+{addresses[0]:#x}",)]
        assert ("another build" if case == "other build" else "no debug info of") in warnings
    assert (tmp_path / "cache").exists() == (case != "not set up")


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_file_without_section_headers_keeps_its_exports(tmp_path, style):
    library = inlining.build(tmp_path, f"g++ -Wl,--hash-style={style}")
    addresses = [addresses_of(library, name)[1] for name in ("plugin_run", "with_lambda", "work")]
    os.truncate(library, library.stat().st_size - 2500)
    names = [chain[0][0] for chain in symbolizers.straddle(library, addresses)[0]]
    assert names == ["plugin_run", "with_lambda", f"libplugin.so+{addresses[2] - 1:#x}"]


def test_stubs_of_the_c_librarys_indirect_functions():
    libc = subprocess.check_output(["gcc", "-print-file-name=libc.so.6"], text=True).strip()
    listing = subprocess.check_output(["objdump", "-d", "-j.plt", "-j.plt.sec", libc], text=True)
    stubs = [int(at, 16) for at in re.findall(r"(\w+) <\*ABS\*\+\w+@plt>:", listing)]
    assert "strlen@plt" in {chain[0][0] for chain in symbolizers.straddle(libc, stubs)[0]}


def test_damaged_debug_info_never_costs_the_symbol(tmp_path, plain):
    library, addresses, chains = plain
    listing = subprocess.check_output(["readelf", "-SW", library], text=True)
    sections = re.findall(r"\.debug_(?:info|abbrev|line|rnglists) +\w+ +\w+ (\w+) (\w+)", listing)
    chance = random.Random(1)
    warned = 0
    for start, size in [(int(start, 16), int(size, 16)) for start, size in sections] * 15:
        content = bytearray(library.read_bytes())
        for _ in range(8):
            content[start + chance.randrange(min(size, chance.choice([64, size])))] ^= 0xA5
        (tmp_path / "damaged.so").write_bytes(content)
        found, warnings = symbolizers.straddle(tmp_path / "damaged.so", addresses)
        assert_same([chain[-1][0] for chain in found], [chain[-1][0] for chain in chains])
        warned += "the debug info of damaged.so is" in warnings
    assert warned > 10


def test_answers_one_address_at_a_time_and_notices_an_overwritten_file(tmp_path, plain):
    library = shutil.copy(plain[0], tmp_path)
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(symbolizers.straddle_command(library), text=True, **pipes) as process:
        print(hex(plain[1][0]), file=process.stdin, flush=True)
        assert process.stdout.readline() == f"{plain[1][0]:#x}\n"
        assert process.stdout.readline().startswith("\tengine::work\t/")
        os.truncate(library, 100)
        out, warnings = process.communicate(hex(plain[1][0]), timeout=60)
    assert (process.returncode, out) == (0, f"{plain[1][0]:#x}\n\tlibplugin.so+{plain[1][0]:#x}\n")
    assert "has been overwritten" in warnings


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "needs a library"),
        (["missing.so"], 1, "cannot read missing.so: No such file"),
        ([__file__], 1, "is not a 64-bit ELF file"),
        (["/bin/sh", "12g"], 1, "'12g' is not an address"),
        (["--debugmem=lots", "/bin/sh"], 2, "--debugmem lots: "),
        (["--inline", "/bin/sh"], 2, "--inline is unknown"),
    ],
)
def test_bad_input(box, arguments, status, message):
    assert message in box.straddle("symbolize", *arguments, status=status).stderr
