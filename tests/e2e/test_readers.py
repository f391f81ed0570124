"""Files that other tools wrote, that people saved, or that a kill tore."""

import fcntl
import gzip
import json
import random
import re
import shutil
import zipfile
from collections import Counter

import pytest

from support import jvm, stacks

SEEDS = jvm.ROOT / "tests/fuzz/seeds"
COLLAPSED = "main;parse;caf\u00e9 12\nmain;a/B.run;read_[k] 3\nmain 1\n"
PERF = (SEEDS / "perf_script/kinds.txt").read_text()


def collapsed(box, name, *options):
    return stacks.parse(box.straddle("convert", name, "-o", "collapsed", *options).stdout)


def failure(box, content, *options):
    (box.folder / "in").write_bytes(content)
    return box.straddle("convert", "in", *options, status=1).stderr


def jfr_tool(box, *arguments, **keywords):
    return jvm.run([jvm.jdk_of_at_least(17) / "bin/jfr", *arguments], box.folder, **keywords).stdout


def record_with_jdk(box, jdk):
    flag = "-XX:StartFlightRecording=filename=jdk.jfr,settings=profile"
    box.java(None, flag, "Recorded", jdk=jdk)


@pytest.fixture(scope="module")
def ours(module_box):
    options = "event=cpu,interval=2ms,wall=200ms,threads,file=ours.jfr"
    return module_box.profile(options, "-Dseconds=2", "Demo")


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a bom": lambda text: text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "blank lines": lambda text: ("\n \n" + text.replace("\n", " \n\n")).encode(),
    "comments": lambda text: ("# run 7\n#\n" + text).encode(),
    "no last newline": lambda text: text.rstrip().encode(),
    "spaces for tabs": lambda text: text.expandtabs().encode(),
    "gzip": lambda text: gzip.compress(text.encode("utf-16")),
}


@pytest.mark.parametrize("text", [COLLAPSED, PERF], ids=["collapsed", "perf"])
def test_text_as_people_save_it_gives_the_same(box, text):
    (box.folder / "clean").write_text(text, encoding="utf-8")
    expected = collapsed(box, "clean", "-t", "--lines")
    assert len(expected) >= 2
    for name, save in SAVED_AS.items():
        (box.folder / "saved").write_bytes(save(text))
        assert collapsed(box, "saved", "-t", "--lines") == expected, name


def test_lines_that_straddle_the_reading_window(box):
    lines = [f"main;{'f' * (i % 977)}x{i} {i + 1}" for i in range(3000)] + ["g" * 900000 + " 1"]
    (box.folder / "in").write_bytes("\r\n".join([*lines, "oops"]).encode())
    assert "line 3002: expected frames" in box.straddle("convert", "in", status=1).stderr
    (box.folder / "in").write_bytes("\r\n".join(lines).encode())
    assert collapsed(box, "in") == stacks.parse("\n".join(lines))


def test_perf_script_frames_and_events(box):
    (box.folder / "in").write_text(PERF)
    java = ("[broken: unknown code]", "app/Job.run", "app/Job.step", "libx.so+0x2000")
    native = ("ns::outer(int)", "inner (work.c:12)", "do_syscall_64_[k]")
    assert collapsed(box, "in", "-t", "--lines", "--total") == {
        ("[my worker 2 tid=12]", *java, *native): 250000,
        ("[dd tid=13]", "main"): 250000,
    }
    assert collapsed(box, "in", "-e", "sched:sched_switch") == {("wait",): 1}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            b"stack samples\na;b 1\n",
            "line 1: expected frames between ';', then a space and a count",
        ),
        (b"a;b 1\n\na;c\n", "line 3: expected frames"),
        (b"a;b 1\r\na;c -4\r\n", "line 2: its count is negative"),
        (b"a;b 1,024\n", "line 1: its count is not a plain number"),
        (b"a;b 99999999999999999999\n", "line 1: its count does not fit"),
        (b"17\n", "line 1: it has a count, but no stack"),
        (b"a;b 1\n" * 9 + b"a\0b 1\n", "line 10: it holds a NUL byte"),
        ("a 1\nb ".encode("utf-16") + b"\x00\xd8x\x00", "line 2: it is not valid UTF-16"),
        (PERF.encode() + b"Warning: lost chunks\n", "line 16: expected a sample or a frame"),
        (b"PERFILE2" + bytes(90), "give the output of `perf script`"),
        (b"FLR\0\0\0\0\x09" + bytes(90), "version 0.9 of JFR"),
        (b"FLR\0\0\2\0\0", "torn or damaged before its first names"),
        (bytes(range(200)), "it is not JFR, HTML, pprof"),
        (gzip.compress(b"a 1\n" * 99)[:-8] + bytes(8), "its gzip data is damaged"),
        (b"a;" * 200000 + b"b 1\n", "line 1: it has more than 131072 frames"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_bad_input_is_refused_with_its_cause(box, content, message):
    assert message in failure(box, content, "-f", "out.html")
    assert [path.name for path in box.folder.iterdir()] == ["in"]


def test_input_past_the_limits_is_refused_without_reading_it(box):
    line = gzip.compress(b"x" * (1 << 24)) * 1024
    assert "line 1: it is longer than 32 MiB" in failure(box, line)
    header = b"FLR\0\0\2\0\0" + (1 << 40).to_bytes(8, "big") + bytes(51) + b"\1"
    for start, message in [(header, "a chunk larger than 1 GiB"), (b"<html>", "larger than 1 GiB")]:
        with (box.folder / "in").open("wb") as file:
            file.write(start)
            file.truncate(1 << 36)
        assert message in box.straddle("convert", "in", status=1).stderr


def test_a_cut_gzip_file_gives_its_whole_lines(box):
    text = "".join(f"main;f{i} 1000\n" for i in range(5000))
    (box.folder / "in").write_bytes(gzip.compress(text.encode())[:5000])
    run = box.straddle("convert", "in", "-o", "collapsed")
    assert "gzip data is cut short" in run.stderr
    assert len(run.stdout) > 1000
    assert text.startswith(run.stdout)


def test_our_jfr_gives_what_the_agent_wrote(ours, module_box):
    assert collapsed(module_box, "ours.jfr", "-t") == ours.stacks
    with (module_box.folder / "ours.jfr").open("rb") as file:
        run = module_box.straddle("convert", "-", "-t", "-o", "collapsed", stdin=file)
    assert (stacks.parse(run.stdout), run.stderr.count("torn")) == (ours.stacks, 0)


def test_the_jdks_jfr_gives_what_its_tool_prints(box, jdk):
    record_with_jdk(box, jdk)
    kinds = "jdk.ExecutionSample,jdk.JavaMonitorEnter,jdk.ObjectAllocation*"
    tool = jdk if jvm.jdk_version(jdk) > 17 else jvm.jdk_of_at_least(17)
    command = [
        tool / "bin/jfr",
        "-J-Dfile.encoding=UTF-8",
        "print",
        "--json",
        "--stack-depth",
        "99",
        "--events",
        kinds,
    ]
    command.insert(1, "-J-Dstdout.encoding=UTF-8")
    printed = json.loads(jvm.run([*command, "jdk.jfr"], box.folder).stdout)["recording"]["events"]
    cpu, allocated, waits = Counter(), 0, 0
    for event in printed:
        values = event["values"]
        if event["type"] == "jdk.ExecutionSample":
            thread = values["sampledThread"]
            frames = [f["method"]["name"] for f in reversed(values["stackTrace"]["frames"])]
            cpu[f"[{thread['javaName']} tid={thread['osThreadId']}]", *frames] += 1
        allocated += (
            values.get("weight") or values.get("tlabSize") or values.get("allocationSize", 0)
        )
        waits += event["type"] == "jdk.JavaMonitorEnter"

    def methods(stack):
        return [stack[0], *(f.rsplit(".", 1)[1] for f in stack[1:] if f != "[truncated]")]

    assert stacks.mapped(collapsed(box, "jdk.jfr", "-e", "cpu", "-t"), methods) == cpu
    allocations = collapsed(box, "jdk.jfr", "-e", "alloc", "--total")
    assert stacks.total(allocations) == allocated
    assert any(s[-2:] == ("Recorded.allocate", "byte[]_[i]") for s in allocations)
    locks = stacks.containing(collapsed(box, "jdk.jfr", "-e", "lock"), "java.lang.Object_[i]")
    assert 0 < stacks.total(locks) <= waits


def test_the_jdks_chunks_beside_ours_count_nothing_twice(ours, module_box):
    record_with_jdk(module_box, jvm.jdk_of_at_least(17))
    parts = [(module_box.folder / name).read_bytes() for name in ("ours.jfr", "jdk.jfr")]
    for order in (parts, parts[::-1]):
        (module_box.folder / "joined.jfr").write_bytes(b"".join(order))
        assert collapsed(module_box, "joined.jfr", "-t") == ours.stacks
        assert collapsed(module_box, "joined.jfr", "-e", "jdk:cpu") == collapsed(
            module_box, "jdk.jfr"
        )


@pytest.mark.full
def test_async_profilers_jfr_gives_what_its_converter_does(box):
    with zipfile.ZipFile(jvm.TOOLS / "clients/async-profiler.jar") as jar:
        library = jar.extract("linux-x64/libasyncProfiler.so", box.folder)
    options = "start,event=cpu,interval=2ms,wall=10ms,alloc,lock,nativemem=100k,file=async.jfr"
    box.java(None, f"-agentpath:{library}={options}", "Recorded")

    def plain(stack):
        return [re.sub(r"_\[.\]$", "", f).replace("/", ".") for f in stack if f != "[truncated]"]

    converter = [jvm.DEFAULT_JDK / "bin/java", "-jar", jvm.TOOLS / "readers/jfr-converter.jar"]
    leaks = ["--nativemem", "--leak", "--tail", "0"]
    for event in ("cpu", "wall", "alloc", "lock", "nativemem", "nativemem:live"):
        total = [] if event in ("cpu", "wall") else ["--total"]
        choice = leaks if event == "nativemem:live" else [f"--{event}"]
        jvm.run(
            [*converter, *choice, *total, "-o", "collapsed", "async.jfr", "theirs.txt"], box.folder
        )
        theirs = stacks.parse((box.folder / "theirs.txt").read_text())
        found = collapsed(box, "async.jfr", "-e", event, "--vmframes", *total)
        assert theirs
        assert stacks.mapped(found, plain) == stacks.mapped(theirs, plain), event


@pytest.mark.full
def test_real_perf_script_gives_the_totals_of_perf_report(box):
    perf = shutil.which("perf") or jvm.unavailable("needs perf")
    loop = "i=0; while [ $i -lt 60000 ]; do i=$((i+1)); done"
    jvm.run([perf, "record", "-q", "-N", "-g", "-e", "cpu-clock", "sh", "-c", loop], box.folder)
    report = jvm.run(
        [perf, "report", "--stdio", "-g", "none", "--sort", "comm", "-n", "--no-children"],
        box.folder,
    )
    count = sum(map(int, re.findall(r"^ +[\d.]+% +(\d+)", report.stdout, re.MULTILINE)))
    found = []
    for flags in ([], ["--header", "-F", "+pid"], ["-F", "comm,tid,ip,sym,dso"], ["-G"]):
        (box.folder / "in").write_text(jvm.run([perf, "script", *flags], box.folder).stdout)
        found.append(collapsed(box, "in"))
        assert stacks.total(found[-1]) == count > 0, flags
    assert found[0] == found[1] == found[2]


def flush_ends(data):
    """Where our checkpoints end, by the sizes of the events."""
    ends, at = [], 68
    while at < len(data):
        size = shift = 0
        while True:
            byte = data[at + shift // 7]
            size |= (byte & 127) << shift
            shift += 7
            if byte < 128:
                break
        if data[at + shift // 7] == 1:
            ends.append(at + size)
        at += size
    return ends


def test_repair_makes_a_torn_file_open(ours, module_box):
    box = module_box
    data = (box.folder / "ours.jfr").read_bytes()
    ends = flush_ends(data)
    assert len(ends) >= 2
    chance = random.Random(1)
    within = [chance.randrange(ends[-2] + 1, ends[-1]) for _ in range(2)]
    torn = {f"cut at {at}": data[:at] for at in (ends[-2], *within, len(data) - 1)}
    torn["a flush without its header"] = data + data[ends[-2] : within[0]]
    torn["half a header"] = data + data[:40]
    torn["a second chunk"] = data + data[: within[1]]
    torn["a whole chunk after it"] = data[: within[1]] + data
    torn["zeros"] = data[: within[0]] + bytes(len(data) - within[0])
    whole = collapsed(box, "ours.jfr", "-t")
    (box.folder / "torn.jfr").write_bytes(data[: ends[-2]])
    earlier = collapsed(box, "torn.jfr", "-t")
    assert earlier
    for name, content in torn.items():
        (box.folder / "torn.jfr").write_bytes(content)
        run = box.straddle("convert", "torn.jfr", "-t", "-o", "collapsed")
        found = stacks.parse(run.stdout)
        assert "the file is torn" in run.stderr, name
        other = whole if "chunk" in name else Counter()
        assert earlier + other <= found <= whole + other, name
        assert "Repaired torn.jfr" in box.straddle("repair", "torn.jfr").stdout
        assert "needs no repair" in box.straddle("repair", "torn.jfr").stdout
        assert collapsed(box, "torn.jfr", "-t") == found
        count = stacks.total(found + collapsed(box, "torn.jfr", "-e", "wall"))
        printed = re.search(r"jdk.ExecutionSample +(\d+)", jfr_tool(box, "summary", "torn.jfr"))
        assert int(printed[1]) == count, name
    assert jfr_tool(box, "print", "torn.jfr").count("jdk.ExecutionSample {") == count


def test_zeros_in_the_place_of_the_end_invent_no_sample(ours, box):
    data = (ours.folder / "ours.jfr").read_bytes()
    whole = collapsed(box, ours.folder / "ours.jfr", "-t")
    start, end = flush_ends(data)[-2:]
    for at in [*range(start + 1, start + 60), *range(start + 60, end - 64, (end - start) // 60)]:
        (box.folder / "torn.jfr").write_bytes(data[:at] + bytes(len(data) - at))
        assert collapsed(box, "torn.jfr", "-t") <= whole, at


def test_repair_leaves_alone_what_it_cannot_help(ours, box):
    data = (ours.folder / "ours.jfr").read_bytes()
    path = box.folder / "in.jfr"
    for content, message in [(data[:3000], "before its first names"), (b"a 1\n", "it is not JFR")]:
        path.write_bytes(content)
        assert message in box.straddle("repair", "in.jfr", status=1).stderr
        assert (path.read_bytes(), list(box.folder.iterdir())) == (content, [path])
    path.write_bytes(data + b"half a flush")
    with path.open("rb") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert "still writing it" in box.straddle("repair", "in.jfr", status=1).stderr
        box.straddle("repair", "in.jfr", "-f", "copy.jfr")
    assert (box.folder / "copy.jfr").read_bytes() == data
