"""Hosts that tracing or the hooks could harm. Each checks itself; see java-test/hazards."""

import os

import pytest

from support import jvm, stacks

AS_USER = {"user": jvm.NOBODY, "group": jvm.NOBODY} if os.geteuid() == 0 else {}


def host(box, case, options, **keywords):
    library = box.build / "lib/libstraddle.so"
    command = [box.workloads / "hazards", case, box.workloads, library, options]
    return jvm.run(command, box.folder, timeout=60, **keywords)


def calls(run, function):
    return stacks.total(stacks.containing(run.stacks, function))


def test_parks_survive_restarts_with_a_thunk_round_the_hook(box):
    classes = f"{box.workloads}/classes:{box.build}/jar/straddle.jar"
    options = ["lock,trace=*.park", "lock,trace=*.park", "lock"]
    run = box.java("", "-cp", classes, "ParkRestarts", *options, timeout=60)
    assert run.stdout.split() == ["true"] * 3
    assert "would not bind" not in run.stderr


def test_a_plugin_stays_loaded_while_another_imports_from_it(box):
    run = host(box, "closed_provider", "trace=hazard_provided", **AS_USER)
    assert calls(run, "hazard_import") == 2


@pytest.mark.parametrize("case", ["deep_after_start", "deep_before_start"])
def test_the_dependency_of_a_deeply_bound_plugin_keeps_its_allocator(box, case):
    run = host(box, case, "nativemem", env={**os.environ, "LD_PRELOAD": "libjemalloc.so.2"})
    assert "cannot be preloaded" not in run.stderr
