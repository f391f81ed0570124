"""JVMs that keep running, for the `straddle` command to attach to."""

import contextlib
import os
import select
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from support import jvm

# A root of its own, with the system's programs, the workloads at /app, and none of our files. Its
# /tmp is a link, which leads elsewhere if it is followed from outside.
CONTAINER = """
root=$1 app=$2 jdk=$3 enter=$4 setup=$5; shift 5
mount -t tmpfs -o mode=755 tmpfs $root && cd $root
for part in usr etc bin sbin lib lib64; do
    if [ -L /$part ]; then cp -P /$part .
    elif [ -d /$part ]; then mkdir $part; mount --rbind /$part $part; fi
done
mkdir -p app jdk proc dev/shm var/tmp scratch old
mount --bind $app app; mount --bind $jdk jdk; mount -t proc proc proc
for part in null random urandom; do touch dev/$part; mount --bind /dev/$part dev/$part; done
for part in scratch var/tmp dev/shm; do mount -t tmpfs tmpfs $part; done
ln -s /scratch tmp
eval "$setup"
if [ $enter = chroot ]; then exec chroot . "$@"; fi
pivot_root . old; cd /; umount -l old; exec "$@"
"""


def wait_until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting for {what}"
        time.sleep(0.02)
    return result


def children(pid):
    found = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(path.read_text().rpartition(")")[2].split()[1]) == pid:
                found.append(int(path.parent.name))
    return found


class Live:
    """Attached.java, as a context. `container` is a shell command that changes the new root."""

    def __init__(
        self,
        box,
        *flags,
        jdk=jvm.DEFAULT_JDK,
        main=("Attached",),
        user=False,
        container=None,
        enter="pivot_root",
        wrapper=(),
        workloads=None,
        waits=True,
        **popen,
    ):
        self.box = box
        workloads = workloads or box.workloads
        command = []
        if user or container is not None:
            jvm.require_root()
        if container is not None:
            if subprocess.run(["unshare", "-mpf", "true"], check=False).returncode != 0:
                jvm.unavailable("needs namespaces")
            root = tempfile.mkdtemp(dir=box.folder)
            command = ["unshare", "-mpf", "--kill-child", "sh", "-ec", CONTAINER, "sh"]
            command += [root, workloads, jdk, enter, container]
            jdk, workloads = Path("/jdk"), Path("/app")
        if user:
            command += ["setpriv", f"--reuid={jvm.NOBODY}", f"--regid={jvm.NOBODY}"]
            command += ["--clear-groups"]
        command += [*wrapper, jdk / "bin/java", f"-Djava.library.path={workloads}"]
        command += ["-cp", workloads / "classes", *flags, *main]
        self.log = Path(tempfile.mkdtemp(dir=box.folder)) / "stderr"
        self.log.parent.chmod(0o755)
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command,
                cwd=self.log.parent,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                bufsize=0,
                start_new_session=True,
                **popen,
            )
        self.pid = self.process.pid
        self.is_contained = container is not None
        self.waits = waits

    def __enter__(self):
        try:
            assert not self.waits or self.read() == "ready", self.log.read_text()
            if self.is_contained:
                (self.pid,) = children(self.process.pid)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *details):
        # An orderly end removes its socket and its counters from /tmp.
        self.process.stdin.close()
        try:
            self.process.wait(20)
        except subprocess.TimeoutExpired:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        self.process.stdout.close()

    def read(self):
        assert select.select([self.process.stdout], [], [], 120)[0], "the JVM does not answer"
        return self.process.stdout.readline().decode().strip()

    def ask(self, line):
        """Anything else on its stdout, such as a thread dump, fails here."""
        self.process.stdin.write(f"{line}\n".encode())
        return int(self.read())

    def end(self):
        self.process.stdin.write(b"exit\n")
        assert self.process.wait(120) == 0
        assert self.process.stdout.read() == b""

    def straddle(self, *arguments, **keywords):
        return self.box.straddle(*arguments, self.pid, **keywords)

    def inside(self, path):
        return Path(f"/proc/{self.pid}/root{path}")

    @contextlib.contextmanager
    def timed_run(self, *arguments, **popen):
        """Yields the command's process once it samples."""
        command = [self.box.build / "bin/straddle", *map(str, [*arguments, self.pid])]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=self.box.folder, **pipes, **popen) as process:
            try:
                line = process.stderr.readline()
                assert line.startswith(f"Profiling {self.pid} "), line
                yield process
            finally:
                process.kill()


def finish(process, status=0):
    out, err = process.communicate(timeout=120)
    assert process.returncode == status, err
    return out, err


def interrupt(process, status=0):
    process.send_signal(signal.SIGINT)
    return finish(process, status)
