"""One recording in every format, each read by a reader that is not ours."""

import json
import re
from collections import Counter

import pytest

from support import jvm, stacks

HOSTILE_NAME = '</script><b id="x">;\né\U0001f600'


@pytest.fixture(scope="module")
def recording(module_box):
    """Long enough for several flushes, with Java, native, kernel and marked frames."""
    options = "interval=2ms,vmframes,threads,file=out.jfr,file=out.txt"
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
