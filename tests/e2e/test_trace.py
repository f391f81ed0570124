"""trace=FUNCTION, by uprobes as root and by thunks as an ordinary user. See Traced.java."""

import ctypes
import json
import re
from collections import Counter, defaultdict

import pytest

from support import jvm, stacks

pytestmark = pytest.mark.xdist_group("trace")

PATTERNS = [
    "lib_wait", "lib_rarely_slow:100ms", "lib_*", "shape_*", "hidden_wait", "plugin_step",
    "engine::Stage::step", "*::parser::parse", "Traced$Inner.wide_call", "Traced.registered",
    "Traced.tail", "wcslen", "_setjmp", "no_such_*", "no.Such.method",
]  # fmt: skip
ONCE = ("Traced.main", "Traced.once", "Java_Traced_once")
QUICK = ("Traced.main", "Traced.quick", "Java_Traced_quick")


def frame_name(frame):
    method = frame["method"]
    is_java = frame["type"] not in ("Native", "C++", "Kernel")
    return f"{method['type']['name']}.{method['name']}" if is_java else method["name"]


class Traces:
    """What the JDK's own reader finds in out.jfr, by function."""

    def __init__(self, run, is_root):
        self.run = run
        self.is_root = is_root
        self.times = {
            name: (int(inside), int(outside))
            for name, inside, outside in re.findall(r"time (\S+) (\d+) (\d+)", run.stdout)
        }
        tool = jvm.jdk_of_at_least(17) / "bin/jfr"
        command = [tool, "print", "--json", "--stack-depth", "99", "--events", "straddle.*"]
        events = defaultdict(list)
        text = jvm.run([*command, "out.jfr"], run.folder).stdout
        for event in json.loads(text)["recording"]["events"]:
            events[event["type"].removeprefix("straddle.")].append(event["values"])
        names = {e["id"]: e["name"].removeprefix("trace:") for e in events["Event"]}
        self.engines = {names[e["id"]]: e["engine"] for e in events["Event"]}
        self.counters = defaultdict(dict)
        for event in events["Counter"]:
            self.counters[event["subject"]][event["name"]] = event["value"]
        self.calls = defaultdict(Counter)
        self.ns = defaultdict(Counter)
        for event in events["Sample"]:
            frames = [frame_name(f) for f in reversed(event["stackTrace"]["frames"])]
            if "Traced.main" in frames:
                frames = frames[frames.index("Traced.main") :]
            self.calls[names[event["event"]]][tuple(frames)] += event["samples"]
            self.ns[names[event["event"]]][tuple(frames)] += event["weight"]

    def check_time(self, name, ns):
        """The callee's own clock readings are inside the call, and the caller's outside."""
        inside, outside = self.times[name]
        assert inside <= ns <= outside, name

    def ends(self, function):
        counters = self.counters[function]
        return counters["calls"], counters.get("unfinished", 0)


def record(box, patterns, privilege, *arguments, **keywords):
    options = ",".join(f"trace={pattern}" for pattern in patterns) + ",total,file=out.jfr"
    run = box.profile(options, *arguments, privilege=privilege, **keywords)
    return Traces(run, privilege == "root")


@pytest.fixture(scope="module", params=["root", "user"])
def traces(request, module_box):
    folder = module_box.folder / request.param
    folder.mkdir()
    folder.chmod(0o777)
    return record(jvm.Sandbox(module_box.build, folder), PATTERNS, request.param, "Traced")


def test_times_and_stacks_through_a_jni_crossing(traces):
    waits = ("Traced.waits", "Java_Traced_waits")
    long = ("Traced.main", "Traced.slowPath", *waits, "wait_long", "lib_wait")
    short = ("Traced.main", "Traced.fastPath", *waits, "wait_short", "lib_wait")
    [native] = stacks.containing(traces.calls["lib_wait"], "wait_natively")
    tail = ("Traced.main", "Traced.tail", "lib_wait")
    assert traces.engines["lib_wait"] == ("uprobes" if traces.is_root else "thunks")
    # The call in a forked child is not among them.
    assert traces.calls["lib_wait"] == {
        long: 5, short: 10, native: 4, tail: 1,
    }  # fmt: skip
    assert stacks.is_whole(native) and native[-2:] == ("wait_natively", "lib_wait")
    times = traces.run.stacks
    for name, stack in {"wait_long": long, "wait_short": short, "tail": tail}.items():
        traces.check_time(name, times[stack])
    traces.check_time("wait_natively", traces.ns["lib_wait"][native])


def test_counters_agree_with_the_samples(traces):
    for function, counters in traces.counters.items():
        buckets = {int(n.split("_")[1]): v for n, v in counters.items() if n.startswith("under_")}
        assert sum(buckets.values()) == counters["calls"], function
        assert sum(n // 2 * v for n, v in buckets.items()) <= counters["total_ns"], function
        assert sum(n * v for n, v in buckets.items()) > counters["total_ns"], function
        if function != "lib_rarely_slow":
            assert stacks.total(traces.calls[function]) == counters["calls"], function
            assert stacks.total(traces.ns[function]) == counters["total_ns"], function


def test_a_threshold_limits_the_stacks_and_not_the_counts(traces):
    assert traces.ends("lib_rarely_slow") == (100, 0)
    [(stack, count)] = traces.calls["lib_rarely_slow"].items()
    assert stack == (*ONCE, "lib_rarely_slow")
    # Two calls sleep. A starved machine can hold up another.
    counters = traces.counters["lib_rarely_slow"]
    assert 2 <= count <= sum(counters.get(f"under_{2**i}_ns", 0) for i in range(27, 40))


def test_exceptions_and_longjmp_pass_through(traces):
    for function in ("lib_throw", "lib_jump"):
        assert traces.ends(function) == (20, 20)
        assert traces.calls[function] == {(*QUICK, "throw_and_jump", function): 20}


def test_each_level_of_a_recursion_is_a_call(traces):
    found = stacks.mapped(
        traces.calls["lib_recurse"], lambda s: [f for f in s if "lambda" not in f]
    )
    assert found == {(*QUICK, *["lib_recurse"] * depth): 1 for depth in (1, 2, 3, 4)}


def test_arguments_and_results_pass_through(traces):
    """The workload checks their values."""
    for function in ("lib_block", "lib_varying"):
        assert traces.calls[function] == {(*QUICK, "pass_arguments", function): 1}
    counters = traces.counters["lib_pair"]
    assert (counters["calls"], counters.get("untimed")) == ((2, None) if traces.is_root else (1, 1))
    assert ("lib_pair are counted as `untimed`" in traces.run.stderr) != traces.is_root


def check_shapes(traces, functions):
    expected = {
        "shape_tail": (3, 0), "shape_tail_by_plt": (3, 0), "shape_tail_if_positive": (4, 0),
        "shape_switch": (4, 0), "shape_leaves_if_negative": (4, 0), "shape_cold": (2, 0),
        "shape_tail_to_thrower": (3, 3), "shape_thrower": (9, 3), "shape_loop_at_entry": (1, 0),
        "shape_empty": (1, 0), "shape_with_data": (1, 0),
    }  # fmt: skip
    for function in functions or expected:
        assert traces.ends(function) == expected[function], function
        for stack in traces.calls[function]:
            assert list(stack[-2:]) in (
                ["run_shapes", function],
                ["time_shapes", function],
            )
        if function in traces.times:
            traces.check_time(function, traces.ns[function][(*ONCE, "time_shapes", function)])


def test_a_call_lasts_until_its_tail_calls_return(traces):
    check_shapes(traces, None)
    traces.check_time("tail", traces.counters["Traced.tail"]["total_ns"])
    if traces.is_root:
        probed = {f for f, engine in traces.engines.items() if engine == "uprobes"}
        assert {f for f in traces.engines if f.startswith("shape_")} - probed == {"shape_with_data"}
        assert "shape_with_data in libtraced_callee.so has no uprobe" in traces.run.stderr
        assert "shape_leaves_if_negative may end in a tail call" in traces.run.stderr


def test_a_template_is_one_function(traces):
    assert traces.calls["engine::Stage::step"] == {
        (*QUICK, f"engine::Stage<{n}>::step"): 1 for n in (1, 2)
    }


def test_functions_that_only_uprobes_reach(traces):
    if not traces.is_root:
        for pattern in ("hidden_wait", "*::parser::parse"):
            assert re.search(
                rf"trace={re.escape(pattern)} left out .* need root", traces.run.stderr
            )
        return
    assert traces.calls["hidden_wait"] == {(*ONCE, "hidden_wait"): 3}
    traces.check_time("hidden_wait", traces.counters["hidden_wait"]["total_ns"])
    assert traces.ends("panics::parser::parse") == (10, 10)
    [stack] = traces.calls["panics::parser::parse"]
    assert stack[:3] == ("Traced.main", "Traced.panics", "Java_Traced_panics")
    assert stack[-1] == "panics::parser::parse" and stacks.is_whole(stack)


def test_libraries_that_come_and_go_and_lose_their_file(traces):
    callers = ("Traced.main", "Traced.usePlugins", "Traced.plugin", "Java_Traced_plugin")
    assert traces.calls["plugin_step"] == {(*callers, "plugin_run", "plugin_step"): 35}


def test_the_c_library_is_timed_at_its_imports(traces):
    assert traces.engines["wcslen"] == "thunks"
    assert traces.calls["wcslen"][(*ONCE, "call_the_c_library", "wcslen")] == 5


def test_a_thread_that_blocks_signals_is_still_counted(traces):
    callers = ("[signal blocked]",) if traces.is_root else (*ONCE, "call_with_signals_blocked")
    assert traces.calls["lib_unmasked"] == {(*callers, "lib_unmasked"): 30}


def test_notes_explain_what_is_missing(traces):
    log = traces.run.stderr
    assert "trace=no_such_* matched nothing: no loaded library has such a symbol" in log
    assert "trace=no.Such.method matched nothing: no library has the method's" in log
    assert "_setjmp gets no thunk, because it may return twice" in log
    assert ("because uprobes need root" in log) != traces.is_root
    assert "trace=lib_wait" not in log


def test_the_other_jfr_readers_open_it(traces, module_box):
    jdk = jvm.jdk_of_at_least(17)
    classpath = f"{jvm.TOOLS}/readers/*:{module_box.folder}"
    module_box.compile("MissionControlSamples.java", classpath, jdk)
    command = [jdk / "bin/java", "-cp", classpath, "MissionControlSamples", "out.jfr"]
    run = jvm.run(command, traces.run.folder)
    assert run.stderr == ""
    assert int(run.stdout) == sum(map(stacks.total, traces.ns.values()))
    jar = jvm.TOOLS / "readers/jfr-converter.jar"
    command = [jdk / "bin/java", "-jar", jar, "-o", "collapsed", "out.jfr", "converted.txt"]
    assert jvm.run(command, traces.run.folder).stderr == ""


def give_up_capabilities():
    """Root then gains none at exec. For other users it fails, and changes nothing."""
    set_securebits, no_root = 28, 1
    ctypes.CDLL(None).prctl(set_securebits, ctypes.c_ulong(no_root), 0, 0, 0)


@pytest.mark.parametrize("privilege", ["root", "user"])
def test_jni_methods_interpreted_and_compiled(box, jdk, privilege):
    patterns = ["Traced$Inner.*", "registered_natively", "Java_Traced_tail"]
    arguments = ["-Xbatch", "-Xcheck:jni", "Traced", "methods"]
    if privilege == "root":
        traces = record(box, patterns, privilege, *arguments, jdk=jdk)
    else:  # another user may not reach this JDK
        traces = record(box, patterns, None, *arguments, jdk=jdk, preexec_fn=give_up_capabilities)
    assert traces.engines["registered_natively"] == ("uprobes" if traces.is_root else "thunks")
    # JDK 8's launcher earns a warning by itself.
    assert not [line for line in traces.run.stdout.splitlines() if "CallStaticObject" not in line]
    callers = ("Traced.main", "Traced.callMethods")
    wide = ("Traced$Inner.wide_call", "Java_Traced_00024Inner_wide_1call")
    assert traces.calls == {
        "Traced$Inner.wide_call": {(*callers, *wide): 1000},
        "registered_natively": {(*callers, "Traced.registered", "registered_natively"): 1000},
        "Java_Traced_tail": {("Traced.main", "Traced.tail", "Java_Traced_tail"): 1000},
    }


def test_kernels_before_6_10_get_a_perf_event_for_each_site(box):
    def pretend_to_be_old():
        uname26 = 0x20000
        assert ctypes.CDLL(None).personality(uname26) >= 0

    patterns = ["shape_tail_if_positive", "lib_wait"]
    traces = record(box, patterns, "root", "Traced", preexec_fn=pretend_to_be_old)
    assert traces.engines == dict.fromkeys(patterns, "uprobes")
    assert "uprobe" not in traces.run.stderr
    check_shapes(traces, patterns[:1])
    assert traces.ends("lib_wait") == (20, 0)
    assert stacks.total(stacks.where(traces.calls["lib_wait"], stacks.is_whole)) == 20


def test_beside_other_events_and_their_hooks(box):
    options = "trace=pthread_create,trace=lib_wait,cpu,interval=1ms,wall=5ms,file=out.jfr"
    for privilege in ("user", "root"):
        traces = Traces(box.profile(options, "Traced", privilege=privilege), privilege == "root")
        assert traces.calls["pthread_create"][(*ONCE, "pthread_create")] == 1
        assert stacks.total(stacks.where(traces.calls["lib_wait"], stacks.is_whole)) == 20
        (box.folder / "out.jfr").unlink()


def test_a_pattern_without_a_match_still_gives_files(box):
    options = "trace=no_such_*,trace=lib_j*,file=a.jfr,file=a.html,file=a.txt"
    run = box.profile(options, "Traced", "methods")
    assert "trace=lib_j* matched 1 function, but no call returned" in run.stderr
    assert not run.stacks
    assert "trace=no_such_* matched nothing" in run.read("a.txt")


def restart(box, times, options, privilege):
    classes = f"{box.workloads}/classes:{box.build}/jar/straddle.jar"
    arguments = ["-cp", classes, "TracedRestarts", times, options]
    return box.java("", *arguments, privilege=privilege, timeout=300)


@pytest.mark.full
@pytest.mark.parametrize("privilege", ["root", "user"])
def test_a_hundred_starts_and_stops_under_load(box, privilege):
    patterns = ["lib_throw", "lib_jump", "lib_block", "shape_tail_*", "Traced$Inner.*", "lib_wait"]
    options = ",".join(f"trace={pattern}" for pattern in patterns) + ",loglevel=none"
    run = restart(box, 100, options, privilege)
    samples = list(map(int, run.stdout.split()))
    assert len(samples) == 100 and min(samples) >= 20


@pytest.mark.parametrize("privilege", ["root", "user"])
def test_a_method_that_was_bound_before_needs_uprobes(box, privilege):
    run = restart(box, 1, "trace=Traced.quick", privilege)
    assert (int(run.stdout) > 0) == (privilege == "root")
    note = "left out Traced.quick: a thunk needs the JVM to bind the method during a recording"
    assert (note in run.stderr) == (privilege == "user")
