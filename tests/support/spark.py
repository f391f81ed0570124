"""Runs jobs on a Spark cluster of two executors, all on loopback."""

import os
import re

from support import jvm, stacks

PLUGIN = "straddle.spark.StraddlePlugin"


def home_of(name):
    found = next((jvm.TOOLS / name).rglob("pyspark/jars"), None)
    return found.parent if found else jvm.unavailable(f"needs {name} in {jvm.TOOLS}")


class Cluster:
    def __init__(self, box, job, spark="spark", jdk=None):
        self.box, self.job = box, job
        self.jdk = jdk or jvm.jdk_of_at_least(17)
        installed = home_of(spark)
        box.compile(f"{job}.java", f"{installed}/jars/*", self.jdk)
        classes = [path.name for path in box.folder.glob(f"{job}*.class")]
        jvm.run([self.jdk / "bin/jar", "cf", "job.jar", *classes], box.folder)
        # The workers put their folders under Spark's home.
        self.home = box.folder / "spark"
        self.home.mkdir()
        for part in ("bin", "jars"):
            (self.home / part).symlink_to(installed / part)
        (self.home / "RELEASE").touch()
        (box.folder / "tmp").mkdir()
        self.scala = next(self.home.glob("jars/spark-core_*")).name[11:15]

    def submit(self, conf, *arguments, master="local-cluster[2,1,1024]", executor_flag=""):
        """`conf` lacks the keys' `spark.`. The plugin's jar is added if it is named there."""
        temporary = f"-Djava.io.tmpdir={self.box.folder}/tmp"
        conf = {
            "ui.enabled": "false",
            "cores.max": 2,
            "scheduler.minRegisteredResourcesRatio": 1,
            "scheduler.maxRegisteredResourcesWaitingTime": "200s",
            "driver.extraJavaOptions": f"{temporary} -XX:TieredStopAtLevel=1",
            "executor.extraJavaOptions": f"{temporary} {executor_flag}",
            **conf,
        }
        command = [self.home / "bin/spark-submit", "--master", master, "--class", self.job]
        for key, value in conf.items():
            command += ["--conf", f"spark.{key}={value}"]
        if PLUGIN in conf.get("plugins", ""):
            command += ["--jars", self.box.build / "jar/straddle.jar"]
        env = {
            "PATH": os.environ["PATH"],
            "JAVA_HOME": str(self.jdk),
            "SPARK_HOME": str(self.home),
            "SPARK_LOCAL_IP": "127.0.0.1",
            "SPARK_LOCAL_HOSTNAME": "localhost",
            "SPARK_SCALA_VERSION": self.scala,
        }
        command += ["job.jar", *map(str, arguments)]
        run = jvm.run(command, self.box.folder, timeout=600, env=env)
        (self.box.folder / "driver.log").write_text(run.stderr)
        return run

    def warnings(self):
        """The plugin's, of the driver and the first executors. A later one may miss the end."""
        logs = [self.box.folder / "driver.log", *self.home.glob("work/*/[01]/stderr")]
        return [line for log in logs for line in re.findall(r"WARN Straddle: .*", log.read_text())]


def comet_conf():
    jar = next((jvm.TOOLS / "comet").glob("*.jar"), None) or jvm.unavailable("needs Comet")
    return {
        "driver.extraClassPath": jar,
        "executor.extraClassPath": jar,
        "plugins": "org.apache.spark.CometPlugin",
        "shuffle.manager": "org.apache.spark.sql.comet.execution.shuffle.CometShuffleManager",
        "memory.offHeap.enabled": "true",
        "memory.offHeap.size": "1g",
        "sql.shuffle.partitions": 4,
    }


def read(box, path, *flags):
    return stacks.parse(box.straddle("convert", path, "-o", "collapsed", *flags).stdout)


def by_label(box, path, key, *flags):
    """Samples by the label's value, and under None those without it."""
    found = read(box, path, "--by", key, *flags)
    counts = stacks.mapped(found, lambda stack: re.findall(rf"^\[{key}=(.*)\]$", stack[0]))
    return {value[0] if value else None: count for value, count in counts.items()}
