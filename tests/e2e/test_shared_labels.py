"""The labels of a process, and of the threads that native code started."""

from support import jvm, spark, stacks


def test_only_native_threads_get_the_workers_labels(box):
    classpath = f"{box.build}/jar/straddle.jar:{box.workloads}/classes:."
    box.compile("SharedLabels.java", classpath, jvm.DEFAULT_JDK)
    flags = ["-Dms=100", f"-Djava.io.tmpdir={box.folder}", "-cp", classpath]
    box.java(None, *flags, "SharedLabels")
    found = stacks.where(spark.read(box, "out.jfr", "--by", "*"), stacks.is_whole)

    def labels_under(frame):
        own = stacks.containing(found, frame)
        return {" ".join(name for name in stack if name[0] == "[" and "=" in name) for stack in own}

    assert labels_under("burn_in_a") == {"[host=here] [stage=1]"}
    assert labels_under("CpuTime.attached") == {"[host=here] [stage=2]"}
    assert labels_under("CpuTime.ratio") == {"[host=here]"}
    assert labels_under("CpuTime.systemCalls") == {"[host=here] [own=yes]"}
