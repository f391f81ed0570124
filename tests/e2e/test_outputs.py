"""One recording in every format, each read by a reader that is not ours."""

import json
import os
import re
import xml.etree.ElementTree as ET
from collections import Counter

import pytest

from support import formats, jvm, pages, stacks

HOSTILE_NAME = '</script><b id="x">;\né\U0001f600'


@pytest.fixture(scope="module")
def recording(module_box):
    """Long enough for several flushes, with Java, native, kernel and marked frames."""
    options = "interval=2ms,vmframes,threads,file=out.jfr,file=out.txt,"
    options += "file=out.svg,file=out.json.gz,file=out.pb.gz"
    return module_box.profile(
        options, "-Dms=400", "CpuTime", "ratio", "syscalls", "attach", "blocked"
    )


def plain(found):
    """Without what only some readers add: threads, and suffixes for the kind of frame."""
    return stacks.mapped(
        found,
        lambda stack: [
            re.sub(r"_\[.\]$", "", f).replace(";", "|") for f in stack if " tid=" not in f
        ],
    )


def jfr_tool(recording, *arguments, jdk=None):
    tool = (jdk or jvm.jdk_of_at_least(17)) / "bin/jfr"
    return jvm.run([tool, *arguments, "out.jfr"], recording.folder).stdout


def jfr_events(recording, name):
    text = jfr_tool(recording, "print", "--json", "--stack-depth", "9999", "--events", name)
    return [event["values"] for event in json.loads(text)["recording"]["events"]]


def frame_name(frame):
    method = frame["method"]
    is_java = frame["type"] not in ("Native", "C++", "Kernel")
    return f"{method['type']['name']}.{method['name']}" if is_java else method["name"]


def test_jfr_print_gives_the_same_stacks(recording):
    events = jfr_events(recording, "jdk.ExecutionSample")
    found = Counter(tuple(map(frame_name, reversed(e["stackTrace"]["frames"]))) for e in events)
    assert plain(found) == plain(recording.stacks)

    sample = next(e for e in events if e["stackTrace"]["frames"][0]["method"]["name"] == "one_part")
    leaf = sample["stackTrace"]["frames"][0]
    assert (leaf["type"], leaf["method"]["modifiers"]) == ("Native", 0x100)
    assert leaf["method"]["type"]["name"] == "libcpu_time.so"
    assert sample["sampledThread"]["javaName"] == "main"


def test_every_jdks_jfr_tool_opens_it(recording, jdk):
    count = stacks.total(recording.stacks)
    assert re.search(rf"jdk.ExecutionSample +{count} ", jfr_tool(recording, "summary", jdk=jdk))
    text = jfr_tool(recording, "print", jdk=jdk)
    assert text.count("jdk.ExecutionSample {") == count
    assert "libcpu_time.so.three_parts()" in text


def test_mission_control_gives_the_same_stacks(recording, module_box):
    jdk = jvm.jdk_of_at_least(17)
    classpath = f"{jvm.TOOLS}/readers/*:."
    module_box.compile("MissionControlStacks.java", classpath, jdk)
    command = [jdk / "bin/java", "-cp", classpath, "MissionControlStacks", "out.jfr"]
    run = jvm.run(command, recording.folder)
    assert run.stderr == ""
    # It spells every class with dots.
    expected = stacks.mapped(plain(recording.stacks), lambda s: [f.replace("/", ".") for f in s])
    found = stacks.mapped(stacks.parse(run.stdout), lambda s: [f.replace("/", ".") for f in s])
    assert found == expected


def test_jfr_converter_gives_the_same_stacks_and_threads(recording):
    jar = jvm.TOOLS / "readers/jfr-converter.jar"
    command = [jvm.DEFAULT_JDK / "bin/java", "-jar", jar, "--cpu", "--threads", "-o", "collapsed"]
    jvm.run([*command, "out.jfr", "converted.txt"], recording.folder)
    found = stacks.parse(recording.read("converted.txt"))
    assert plain(found) == plain(recording.stacks)
    assert plain(stacks.of_thread(found, "main")) == plain(
        stacks.of_thread(recording.stacks, "main")
    )


def test_jfr_states_its_settings_version_and_quality(recording):
    settings = {e["name"]: e["value"] for e in jfr_events(recording, "jdk.ActiveSetting")}
    assert (settings["event"], settings["interval"]) == ("cpu", "2000000")
    assert [e["formatVersion"] for e in jfr_events(recording, "straddle.Recording")] == [1]
    libraries = {e["frameClass"]: e for e in jfr_events(recording, "jdk.NativeLibrary")}
    assert re.fullmatch("[0-9a-f]{40}", libraries["libcpu_time.so"]["buildId"])

    quality = {e["reason"]: e for e in jfr_events(recording, "straddle.SampleQuality")}
    count = stacks.total(recording.stacks)
    blocked = stacks.total(stacks.containing(recording.stacks, "[signal blocked]"))
    assert sum(e["samples"] for e in quality.values()) == count
    assert quality["whole"]["samples"] == stacks.total(
        stacks.where(recording.stacks, stacks.is_whole)
    )
    assert quality["[signal blocked]"]["share"] == pytest.approx(blocked / count)


def test_text_has_the_same_totals_and_states_its_quality(recording):
    text = recording.read("out.txt")
    count = stacks.total(recording.stacks)
    blocked = stacks.total(stacks.containing(recording.stacks, "[signal blocked]"))
    assert f"Total samples       : {count}\n" in text
    assert f"[signal blocked]    : {blocked} ({100 * blocked / count:.2f}%)\n" in text

    [(stack, most)] = recording.stacks.most_common(1)
    share = f"{100 * most / count:.2f}%"
    frames = "".join(f"  [{i:2}] {frame}\n" for i, frame in enumerate(reversed(stack)))
    assert f"--- {most * 2000000} ns ({share}), {most} samples\n{frames}" in text
    own = stacks.total(stacks.where(recording.stacks, lambda s: s[-1] == "three_parts"))
    assert re.search(rf"  ---\n +{own * 2000000} +[\d.]+% +{own}  three_parts\n", text)


def test_a_threads_name_stays_text(box):
    run = box.profile("threads,file=out.jfr,file=out.txt", "Names", "thread")
    assert stacks.of_thread(run.stacks, HOSTILE_NAME.replace(";", "|").replace("\n", " "))
    assert HOSTILE_NAME.replace("\n", " ") in run.read("out.txt")
    names = {e["sampledThread"]["javaName"] for e in jfr_events(run, "jdk.ExecutionSample")}
    assert HOSTILE_NAME in names


def test_svg_draws_the_same_stacks(recording):
    assert formats.svg_stacks(recording.folder / "out.svg") == recording.stacks


def test_firefox_has_the_same_stacks_and_a_track_for_each_thread(recording):
    profile = formats.firefox_profile(recording.folder / "out.json.gz")
    assert formats.firefox_stacks(profile) == recording.stacks
    assert profile["meta"]["interval"] == 2
    tracks = {f"[{t['name']} tid={t['tid']}]" for t in profile["threads"] if t["name"] != "thread"}
    assert {stack[0] for stack in recording.stacks if " tid=" in stack[0]} >= tracks != set()


@pytest.mark.full
def test_go_pprof_gives_the_same_stacks_mappings_and_threads(recording):
    found = formats.pprof_stacks(recording.folder, "-sample_index=samples", "out.pb.gz")
    assert plain(found) == plain(recording.stacks)
    main = formats.pprof_stacks(
        recording.folder, "-sample_index=samples", "-tagfocus=thread=^main$", "out.pb.gz"
    )
    assert main == stacks.of_thread(recording.stacks, "main")
    raw = formats.go_tool(recording.folder, "tool", "pprof", "-raw", "out.pb.gz").stdout
    assert "PeriodType: cpu nanoseconds\nPeriod: 2000000\n" in raw
    assert re.search(r"/libcpu_time.so [0-9a-f]{40} \[FN\]", raw)


@pytest.mark.full
def test_go_pprof_shows_inlined_functions_and_lines(box):
    profile = pages.Profile(cpu="ns")
    profile.sample([pages.Frame("c2", "a/B$C.outer", 7), pages.Frame("inlined", "a/D.inner", 9)])
    (box.folder / "x.pb.gz").write_bytes(profile.render("pprof"))
    text = formats.go_tool(box.folder, "tool", "pprof", "-traces", "-lines", "x.pb.gz").stdout
    assert re.search(r"1ms +a/D.inner a/D.java:9 \(inline\)\n +a/B\$C.outer a/B.java:7\n", text)


@pytest.mark.full
def test_gos_pprof_files_are_read_and_written_again(box):
    (box.folder / "heap.go").write_text(
        'package main\nimport ("os"; "runtime"; "runtime/pprof")\nvar kept [][]byte\n'
        "func grow() { kept = append(kept, make([]byte, 1<<22)) }\n"
        "func main() { for i := 0; i < 9; i++ { grow() }; runtime.GC()\n"
        'f, _ := os.Create("go.pb.gz"); pprof.WriteHeapProfile(f) }\n'
    )
    formats.go_tool(box.folder, "run", "heap.go")
    box.straddle("convert", "go.pb.gz", "-f", "ours.pb.gz")
    found = [
        formats.pprof_stacks(box.folder, f"-sample_index={index}", name)
        for index, name in (("inuse_objects", "go.pb.gz"), ("samples", "ours.pb.gz"))
    ]
    assert +found[0] == +found[1]
    top = json.loads(box.straddle("top", "go.pb.gz", "--json").stdout)
    assert (top["event"], top["unit"], top["functions"][0]["name"]) == (
        "inuse_space",
        "bytes",
        "main.grow",
    )


def test_hostile_text_stays_text_in_every_format(box):
    raw = "]]></text><b a='\"'>&amp;;\n\r\x1b[2J\u2028\uffff\\%s\udcff\U0001f600"
    text = raw.replace("\udcff", "\ufffd")
    line = re.sub("[\n\r\x1b\u2028]", " ", text)
    profile = pages.Profile(cpu="ns")
    profile.sample([pages.Frame("native", f"f{raw}")], thread=(5, f"t{raw}"), key=f"v{raw}")
    (box.folder / "in.html").write_bytes(profile.render("flamegraph"))
    outputs = [f"-fx.{name}" for name in ("jfr", "pb.gz", "collapsed", "txt", "svg", "json.gz")]
    run = box.straddle("convert", "in.html", "-t", "--by", "key", "--title", raw, *outputs)

    def names(form):
        return (f"[key=v{form}]", f"[t{form} tid=5]", f"f{form}")

    assert stacks.parse(run.read("x.collapsed")) == {names(line.replace(";", "|")): 1}
    assert all(f"] {name}" in run.read("x.txt") for name in names(line))
    in_xml = re.sub("[\n\r\x1b]", " ", text).replace("\uffff", "\ufffd")
    assert formats.svg_stacks(box.folder / "x.svg") == {names(in_xml): 1}
    assert ET.parse(box.folder / "x.svg").find(f"{formats.SVG}text").text == in_xml
    firefox = formats.firefox_profile(box.folder / "x.json.gz")
    assert formats.firefox_stacks(firefox) == {names(text): 1}
    assert (firefox["meta"]["product"], firefox["threads"][0]["name"]) == (text, f"t{text}")
    for name in ("x.jfr", "x.pb.gz"):
        top = json.loads(box.straddle("top", name, "-t", "--by", "key", "--json").stdout)
        assert {function["name"] for function in top["functions"]} == set(names(text))
        assert box.straddle("top", name, "--limit", "1").stdout.endswith(f"f{line}\n")
        diff = json.loads(box.straddle("diff", name, "in.html", "--json").stdout)
        assert [function["name"] for function in diff["functions"]] == [f"f{text}"]


def test_the_hosts_locale_changes_no_number(box):
    (box.folder / "comma.def").write_text(
        'LC_NUMERIC\ndecimal_point ","\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n'
    )
    (box.folder / "comma.map").write_text(
        "<code_set_name> ANSI_X3.4-1968\nCHARMAP\n<U0000>..<U007F> \\x00\nEND CHARMAP\n"
    )
    jvm.run(
        ["localedef", "-c", "-f", "./comma.map", "-i", "./comma.def", "./comma"],
        box.folder,
        status=1,
    )
    env = {
        **os.environ,
        "LOCPATH": str(box.folder),
        "LC_ALL": "",
        "LANG": "C",
        "LC_NUMERIC": "comma",
    }
    assert jvm.run(["/usr/bin/printf", "%.1f", "1"], box.folder, env=env).stdout == "1,0"
    options = "interval=2500us,file=out.svg,file=out.json.gz,file=out.txt"
    run = box.profile(options, "-Dms=50", "CpuTime", "ratio", env=env)
    assert "cpu every 2.5 ms" in run.read("out.txt")
    assert not re.search(r"\d,\d+ ?(%|s)", run.read("out.txt"))
    assert formats.svg_stacks(box.folder / "out.svg") == run.stacks
    assert formats.firefox_profile(box.folder / "out.json.gz")["meta"]["interval"] == 2.5
