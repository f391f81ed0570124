"""The JNI boundary report, on java-test's Boundary."""

import json
import re
import subprocess

import pytest

from support import stacks

COUNTS = {
    "chatty": {"calls": 3_001_000},
    "copy": {"calls": 5, "copies": 20, "copied_bytes": 80 << 20},
    "commit": {"calls": 1, "copies": 3, "copied_bytes": 48},
    "critical": {"calls": 5, "criticals": 5, "long_criticals": 5},
    "leak": {"calls": 5000, "global_refs": 10_000, "global_refs_kept": 5000},
    "tidy": {"calls": 5000, "global_refs": 5000},
    "strings": {"calls": 5, "copies": 30, "copied_bytes": 255},
    "fail": {"calls": 5, "copies": 10, "copied_bytes": 100},
    "callBack": {
        "calls": 1,
        "upcalls": 1000,
        "lookups": 1000,
        "copies": 1000,
        "copied_bytes": 16000,
    },
    "registered": {"calls": 5},
    "outside": {"calls": 1},
}
PLANTED = {"chatty": "chatty", "copy": "copies", "critical": "critical", "leak": "leak"}
PARTS = ("in_native", "in_transition", "in_jni_functions", "in_upcalls")


def report(box, name):
    """The workload's methods, and the kinds of their findings."""
    found = json.loads(box.straddle("jni", name, "--json").stdout)
    methods = {m.pop("name").removeprefix("Boundary."): m for m in found["methods"]}
    own = [f for f in found["findings"] if f["method"].startswith("Boundary.")]
    return methods, {f["method"].removeprefix("Boundary."): f["kind"] for f in own}


def counts(methods):
    return {
        name: {k: v for k, v in values.items() if v and not re.match("in_|critical_ns", k)}
        for name, values in methods.items()
        if name in COUNTS
    }


def test_planted_faults_are_named_with_exact_counts(box, jdk):
    run = box.profile("jni,interval=1ms,file=out.html,file=out.jfr", "Boundary", "all", jdk=jdk)
    methods, findings = report(box, "out.html")
    assert counts(methods) == COUNTS
    assert findings == PLANTED
    assert methods["critical"]["critical_ns"] >= 5 * 12_000_000
    assert methods["[outside native methods]"]["global_refs_kept"] == 3
    assert counts(report(box, "out.jfr")[0]) == COUNTS

    text = box.straddle("jni", "out.html").stdout
    assert re.search(r"- Boundary.chatty: 3 million calls( of (roughly )?\d+ ns each)?", text)
    assert (
        "- Boundary.copy: 80 MiB copied by array and string functions, in 20 copies of 4 MiB"
        in text
    )
    assert "- Boundary.critical: 5 critical sections of 10 ms or more" in text
    assert "- Boundary.leak: 5,000 global references never freed, of 10,000 made" in text
    assert re.search(r"^ +3001000 .* Boundary.chatty$", text, re.M)

    in_thunks = stacks.containing(run.stacks, "straddle_jni_thunks")
    assert in_thunks == stacks.where(in_thunks, stacks.is_whole), stacks.top(in_thunks)


def test_checked_jni_says_nothing_new(box, jdk):
    def said(options):
        run = box.java(options, "-Xcheck:jni", "Boundary", "checked", jdk=jdk)
        return run.stdout.replace("MethodV", "Method")

    assert said("start,jni,file=out.html") == said(None)
    assert counts(report(box, "out.html")[0]) == {k: v for k, v in COUNTS.items() if k != "commit"}


def test_time_is_split_without_the_option_too(box):
    run = box.profile("interval=1ms,file=out.html", "Boundary", "time")
    assert not any("straddle_jni" in frame for stack in run.stacks for frame in stack)
    methods, findings = report(box, "out.html")
    assert not any(method["calls"] for method in methods.values())
    for name, part, least in [
        ("compute", "in_native", 0.9),
        ("callJava", "in_upcalls", 0.9),
        ("readField", "in_jni_functions", 0.5),
        ("chatty", "in_transition", 0.5),
    ]:
        whole = sum(methods[name][each] for each in PARTS)
        assert whole == stacks.total(stacks.containing(run.stacks, f"Boundary.{name}")) * 1_000_000
        assert methods[name][part] > least * whole, name
    assert findings == {"chatty": "chatty", "readField": "functions"}

    from_text = report(box, "out.collapsed")[0]
    shares = [m["callJava"]["in_upcalls"] / m["compute"]["in_native"] for m in (methods, from_text)]
    assert shares[0] == pytest.approx(shares[1], rel=0.05)
    assert "record with the option jni" in box.straddle("jni", "out.html").stdout


def test_fast_field_getters_stay(box):
    run = box.profile("jni,interval=1ms", "Boundary", "time")
    reading = stacks.containing(run.stacks, "Boundary.readField")
    assert reading and not stacks.containing(reading, "jni_GetIntField")


def test_after_an_attach_all_but_the_calls_of_bound_methods_count(box, jdk):
    command = [jdk / "bin/java", f"-Djava.library.path={box.workloads}"]
    command += ["-cp", box.workloads / "classes", "Boundary", "wait"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=box.folder, **pipes) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            box.straddle("start", "--jni", process.pid)
            box.straddle("stop", process.pid)  # the next recording finds all set up
            box.straddle("start", "--jni", "-f", "out.html", process.pid)
            assert process.communicate("\n", timeout=120)[0] == "done\n"
        finally:
            process.kill()
    expected = {name: dict(values) for name, values in COUNTS.items()}
    for name in ("chatty", "copy", "registered"):
        del expected[name]["calls"]
    found = counts(report(box, "out.html")[0])
    assert {name: found.get(name, {}) for name in expected} == expected
    assert "calls are not counted for native methods that" in box.straddle("jni", "out.html").stdout


def test_bad_use_is_explained(box):
    assert "give one saved profile" in box.straddle("jni", status=2).stderr
    assert "missing.html" in box.straddle("jni", "missing.html", status=1).stderr
    (box.folder / "plain.collapsed").write_text("main;work 3\n")
    assert box.straddle("jni", "plain.collapsed").stdout == "No sample is in a native method.\n"
