"""Stacks through the JVM's own machinery: its upcalls, stubs and intrinsics, and a host's JVM."""

import re

from support import jvm, stacks

# What stands between Machinery.upcalls and Machinery.burn, for each reason to call Java.
UPCALLS = {
    "initialiser": r"InterpreterRuntime::.*InstanceKlass::.*;Machinery\$Initialised\.<clinit>",
    "loader": r"Machinery\$Asking.run;InterpreterRuntime::_new;.*SystemDictionary::[^;]*"
    r";Machinery\$Loader.loadClass",
    "reflection": r"java/lang/reflect/Method.invoke;.*"
    r"(invoke0;JVM_InvokeMethod;Reflection::.*|DirectMethodHandle\$Holder.invokeStatic)",
}


def assert_known_upcalls(found, root):
    """A stripped JVM has no names for its own functions, so there any will do."""
    burning = stacks.containing(found, "Machinery.burn")
    left = stacks.mapped(burning, lambda stack: stack[: stack.index("Machinery.burn")])
    for middle in UPCALLS.values():
        if any("libjvm.so+" in frame for stack in left for frame in stack):
            middle = re.sub(r"\w+::\w*", "libjvm", middle).replace("libjvm;", "libjvm.*;")
        pattern = re.compile(f"{root};Machinery.main;Machinery.upcalls;{middle}")
        known = stacks.where(left, lambda s, pattern=pattern: pattern.fullmatch(";".join(s)))
        assert stacks.total(known) > 100, stacks.top(left)
        left -= known
    return left


def test_upcalls_made_by_the_jvm(box, jdk):
    found = box.profile("interval=200us,threads", "Machinery", "upcalls", 60, jdk=jdk).stacks
    left = assert_known_upcalls(found, r"\[main tid=\d+\]")
    assert not left, stacks.top(left)


def test_host_that_embeds_the_jvm(box, jdk):
    library = next(jdk.rglob("server/libjvm.so"))
    options = [box.agent("start,interval=200us,file=out.collapsed")]
    options.append(f"-Djava.class.path={box.workloads}/classes")
    found = jvm.run([box.workloads / "embedder", library, *options], box.folder).stacks
    query = r"engine::query;(JNIEnv_::\w+;)?(jni_CallStaticVoidMethodA|libjvm.so\+\w+)"
    left = assert_known_upcalls(found, rf"_start;[^;]+;[^;]+;main;{query}")
    attached = re.compile(rf"(_*clone3?|libc.so.6\+\w+);.*;engine::serve;{query};Machinery.main;")
    assert stacks.total(left) > 200
    assert all(attached.match(";".join(stack)) for stack in left), stacks.top(left)


def assert_whole(found, least):
    # The constructors of a library that is being loaded are unknown code.
    found = stacks.where(found, lambda stack: not any("NativeLibrar" in frame for frame in stack))
    whole = stacks.where(found, stacks.is_whole)
    print(f"whole: {stacks.total(whole)} of {stacks.total(found)}")
    assert stacks.total(found) > least
    assert stacks.total(whole) >= 0.999 * stacks.total(found), stacks.top(found - whole)
    working = stacks.containing(whole, "Machinery.repeat")
    adrift = stacks.where(working, lambda stack: stack[0] != "Machinery.main")
    assert not adrift, stacks.top(adrift)
    return stacks.in_user_space(working)


def test_stubs_and_intrinsics_stand_on_their_callers(box, jdk):
    # With -Xbatch the code is compiled in time, however busy the machine is.
    found = box.profile("interval=100us", "-Xbatch", "Machinery", "intrinsics", 80, jdk=jdk).stacks
    working = assert_whole(found, 10000)
    for stub, caller in (
        ("arraycopy", "Machinery.copy"),
        ("updateBytesCRC32", "Machinery.checksum"),
    ):
        own = stacks.containing(working, caller)
        assert stacks.total(stacks.where(own, lambda s, stub=stub: stub in s[-1])) > 100, (
            stacks.top(own)
        )
    astray = stacks.where(
        working,
        lambda s: (
            s[-1] == "updateBytesCRC32"
            and "java/util/zip/CRC32.update" not in s
            and "Machinery.checksum" not in s
        ),
    )
    assert not astray, stacks.top(astray)


def test_streams(box):
    assert_whole(box.profile("interval=100us", "Machinery", "streams", 700).stacks, 10000)
