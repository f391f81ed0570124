"""The C API, straddle.jar, and async-profiler's clients."""

import re
import zipfile

import pytest

from support import jvm, stacks, stalls

CLIENTS = f"{jvm.TOOLS}/clients/*"


def api_user(box, case, *flags, agent=None, **keywords):
    classpath = f"{box.build}/jar/straddle.jar:{box.workloads}/api"
    flags = [f"-Djava.io.tmpdir={box.folder}", *flags, "-cp", classpath]
    return box.java(agent, *flags, "ApiUser", case, **keywords)


def jfr_text(box, name, *events):
    tool = jvm.jdk_of_at_least(17) / "bin/jfr"
    command = [tool, "-J-Dfile.encoding=UTF-8", "-J-Dstdout.encoding=UTF-8", "print"]
    return jvm.run([*command, "--events", ",".join(events), name], box.folder).stdout


def check_only_the_recorded_part(run, callers):
    found = stacks.in_user_space(run.stacks)
    [(hottest, count)] = found.most_common(1)
    assert hottest[-len(callers) - 2 :] == (*callers, "record", "while_recording")
    assert count == stalls.approx(100, abs=20)
    assert not stacks.containing(found, "before_start") + stacks.containing(found, "after_stop")
    assert stacks.containing(stacks.parse(run.read("early.collapsed")), "while_recording")


def test_c_api_without_a_jvm(box):
    run = jvm.run([box.workloads / "api_user"], box.folder)
    check_only_the_recorded_part(run, ["main"])
    assert run.stdout == run.read("out.collapsed")
    assert re.search('key = "phase"\n +value = "one"', jfr_text(box, "out.jfr", "straddle.Labels"))


def test_the_header_is_c89_and_cpp(box):
    for language in (["gcc", "-xc", "-std=c89"], ["g++", "-xc++"]):
        flags = ["-pedantic", "-Wall", "-Werror", "-fsyntax-only"]
        jvm.run([*language, *flags, jvm.ROOT / "include/straddle.h"], box.folder)


def test_c_api_finds_the_jvm(box, jdk):
    callers = ["ApiUser.main", "ApiUser.recordNatively", "Java_ApiUser_recordNatively"]
    check_only_the_recorded_part(api_user(box, "native", jdk=jdk), callers)


def test_c_api_keeps_a_pending_exception(box):
    run = api_user(box, "throwing", "-Xcheck:jni", status=1)
    assert "ArithmeticException: on its way" in run.stderr
    assert "exception pending" not in run.stdout


def test_java_api(box, jdk):
    run = api_user(box, "calls", "-Xcheck:jni", jdk=jdk)
    # JDK 8's own launcher gets one warning for passing the arguments.
    assert len(run.stdout.splitlines()) == (jvm.jdk_version(jdk) == 8), run.stdout
    for part in ("ApiUser.beforePause", "ApiUser.afterPause"):
        assert run.stacks[("ApiUser.main", "ApiUser.calls", part, "ApiUser.burn")] > 0, stacks.top(
            run.stacks
        )
    assert "ApiUser.afterPause" in run.read("a,b.collapsed")


def test_labels_nest_and_outlast_a_recording(box):
    api_user(box, "calls")
    values = re.findall('value = "(.*)"', jfr_text(box, "out.jfr", "straddle.Labels"))
    assert values[values.index("inner") + 1] == "outer é\U0001f600"


def test_class_loaders_share_the_jars_agent_and_its_helper(box):
    run = api_user(box, "loaders", privilege="user")
    [agent] = run.stdout.split()
    [folder] = box.folder.glob("straddle-*")
    assert agent == f"{folder}/libstraddle.so"
    assert folder.stat().st_mode & 0o777 == 0o700
    assert "straddle" in jvm.run([folder / "straddle", "--help"], box.folder).stdout
    assert stacks.containing(run.stacks, "ApiUser.burn")

    # A later process takes the same folder, and mends it.
    (folder / "libstraddle.so").write_bytes(b"damaged")
    assert api_user(box, "loaders", privilege="user").stdout == run.stdout
    # It does not trust a folder that others can write to.
    folder.chmod(0o777)
    assert str(folder) not in api_user(box, "loaders", privilege="user").stdout


def test_the_jar_uses_an_agent_that_is_loaded(box):
    run = api_user(box, "loaders", agent="")
    assert run.stdout == f"{box.build}/lib/libstraddle.so\n"
    assert not list(box.folder.glob("straddle-*"))


def test_the_jar_says_why_it_cannot_load(box):
    run = api_user(box, "loaders", "-Dstraddle.tmpdir=missing", status=1)
    assert re.search("cannot load Straddle through missing: .*-Dstraddle.tmpdir=", run.stderr)


def test_the_jar_is_for_java_8():
    with zipfile.ZipFile(jvm.BUILD / "jar/straddle.jar") as jar:
        classes = [name for name in jar.namelist() if name.endswith(".class")]
        assert {jar.read(name)[7] for name in classes} == {52}


@pytest.fixture(scope="module")
def client_classpath(module_box):
    sources = ["AsyncProfilerClient.java", "jmh/Sum.java"]
    command = [jvm.DEFAULT_JDK / "bin/javac", "-source", "8", "-target", "8", "-cp", CLIENTS]
    command += ["-processor", "org.openjdk.jmh.generators.BenchmarkProcessor", "-d", "."]
    jvm.run([*command, *(jvm.ROOT / "java-test/tools" / s for s in sources)], module_box.folder)
    return f"{CLIENTS}:{module_box.folder}"


def execution_samples(box, name):
    summary = jvm.run([jvm.jdk_of_at_least(17) / "bin/jfr", "summary", name], box.folder).stdout
    return int(re.search(r"jdk.ExecutionSample +(\d+)", summary)[1])


@pytest.mark.xdist_group("api clients")
@pytest.mark.parametrize("route", ["System.load", "-agentpath", "another copy"])
def test_async_profilers_jar_drives_every_client_sequence(box, client_classpath, route):
    library = box.build / "lib/libstraddle.so"
    if route == "another copy":
        (box.folder / "libother.so").write_bytes(library.read_bytes())
        library = box.folder / "libother.so"
    agent = None if route == "System.load" else ""
    arguments = ["event=wall,interval=10ms,alloc=2m,lock=10ms"]
    arguments += [] if route == "-agentpath" else [library]
    run = box.java(agent, "-cp", client_classpath, "AsyncProfilerClient", *arguments)
    assert run.stdout == box.straddle("version").stdout.split()[-1] + "\n"

    threads = {s[0].split(" tid=")[0] for s in stacks.parse(run.read("filter.collapsed"))}
    assert threads == {"[chosen", "[main"}
    for name in ("flink.html", "cassandra.out", "executor.html"):
        assert run.read(name).lower().startswith("<!doctype html>")
    if route == "System.load":
        first, last = (execution_samples(box, f"spark{i}.jfr") for i in (0, 2))
        assert 0 < first < last


@pytest.mark.xdist_group("api clients")
def test_jmh_writes_every_output(box, client_classpath):
    profiler = f"async:libPath={box.build}/lib/libstraddle.so;dir=out;interval=1000000;output="
    for outputs in ("text,flamegraph,collapsed", "jfr"):
        arguments = ["-f", 1, "-wi", 1, "-w", "20ms", "-i", 1, "-r", "300ms", "-foe", "true"]
        arguments += ["-prof", profiler + outputs]
        flags = ["-Djmh.ignoreLock=true", f"-Djava.io.tmpdir={box.folder}", "-cp", client_classpath]
        box.java(None, *flags, "org.openjdk.jmh.Main", *arguments)
    files = {path.name: path for path in (box.folder / "out").rglob("*.*")}
    assert "jmh.Sum.add" in files["summary-cpu.txt"].read_text()
    assert stacks.containing(stacks.parse(files["collapsed-cpu.csv"].read_text()), "jmh/Sum.add")
    for direction in ("forward", "reverse"):
        page = files[f"flame-cpu-{direction}.html"].read_text()
        assert page.lower().startswith("<!doctype html>")
    assert execution_samples(box, files["jfr-cpu.jfr"]) > 0
