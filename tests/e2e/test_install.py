"""`make install` and `make dist`, as an ordinary user meets their results."""

import os
import re
import shutil
import subprocess
import tarfile

import pytest

from support import inlining, jvm, live, stacks

PARTS = [
    "bin/straddle",
    "lib/libstraddle.so",
    "include/straddle.h",
    "share/java/straddle.jar",
    "share/man/man1/straddle.1",
    "share/bash-completion/completions/straddle",
    "share/doc/straddle/LICENSE",
]


def make(folder, *arguments):
    env = {name: value for name, value in os.environ.items() if not name.startswith("MAKE")}
    jvm.run(["make", "-j2", *arguments], folder, timeout=900, env=env)


@pytest.fixture(scope="module")
def installed(module_box):
    """Staged, and then moved."""
    make(jvm.ROOT, "install", f"DESTDIR={module_box.folder}/stage", "PREFIX=/opt/my tools")
    return (module_box.folder / "stage/opt/my tools").rename(module_box.folder / "moved")


def assert_profiles_with_inlined_frames(box, tree):
    assert [part for part in PARTS if not (tree / part).is_file()] == []
    # The workload's own library, with debug info.
    flags = ["-O2", "-g", "-shared", "-fPIC", "-D_GNU_SOURCE", "-o", "libattached.so"]
    flags += [f"-I{jvm.DEFAULT_JDK}/include", f"-I{jvm.DEFAULT_JDK}/include/linux"]
    inlining.tool(box.folder, "cc", *flags, jvm.ROOT / "java-test/native/attached.c")
    library_path = f"-Djava.library.path={box.folder}"

    agent = f"-agentpath:{tree}/lib/libstraddle.so=start,file={box.folder}/flag.collapsed"
    with live.Live(box, library_path, agent, **jvm.AS_USER) as host:
        host.ask("work 300")
    with live.Live(box, library_path, **jvm.AS_USER) as host:
        command = tree / "bin/straddle"
        jvm.run([command, "start", str(host.pid)], box.folder, **jvm.AS_USER)
        host.ask("work 300")
        jvm.run([command, "stop", "-f", "pid.collapsed", str(host.pid)], box.folder, **jvm.AS_USER)
    for name in ("flag", "pid"):
        found = stacks.parse((box.folder / f"{name}.collapsed").read_text())
        [(stack, _)] = found.most_common(1)
        assert stack[1] == "Attached.outer" and stack[-2:] == ("spin_for", "spin"), stack


def test_installed_tree_profiles_by_flag_and_by_pid(box, installed):
    assert_profiles_with_inlined_frames(box, installed)


def test_uninstall_leaves_no_file(box):
    for target in ("install", "uninstall"):
        make(jvm.ROOT, target, f"PREFIX={box.folder}")
    assert [path for path in box.folder.rglob("*") if not path.is_dir()] == []


def test_man_page_has_every_command_and_flag(box, installed):
    page = installed / "share/man/man1/straddle.1"
    run = jvm.run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=500n", page], box.folder)
    assert run.stderr == ""
    commands = re.findall(r"^  straddle ([a-z]+)", box.straddle("--help").stdout, re.MULTILINE)
    assert len(commands) > 15
    for command in commands:
        assert f"straddle {command}" in run.stdout
        for flag in re.findall(r"--[a-z-]+", box.straddle(command, "--help").stdout):
            assert flag in run.stdout


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("con", ["convert"]),
        ("top --so", ["--sort"]),
        ("top --sort ", ["self", "total"]),
        ("--walker a", ["auto", "asgct"]),
        ("start -e nativ", ["nativemem", "nativelock"]),
        ("-o coll", ["collapsed"]),
        ("start -f ", []),
        ("convert ", []),
        ("run -- ls --", []),
    ],
)
def test_completion(box, installed, line, expected):
    script = (
        '. "$1"; shift; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _straddle; echo "${COMPREPLY[@]}"'
    )
    words = [installed / PARTS[5], installed / PARTS[0], *line.split(" ")]
    assert jvm.run(["bash", "-c", script, "-", *words], box.folder).stdout.split() == expected


@pytest.mark.full
@pytest.mark.long
def test_fresh_clone_installs(box):
    subprocess.run(["git", "clone", "-q", f"file://{jvm.ROOT}", box.folder / "clone"], check=True)
    make(box.folder / "clone", "install", f"PREFIX={box.folder}/prefix")
    shutil.rmtree(box.folder / "clone")
    assert_profiles_with_inlined_frames(box, box.folder / "prefix")


# A root with glibc 2.17 and nothing else, but for a JDK that runs on it and the folder.
OLD_ROOT = """
sysroot=$1 jdk=$2 build=$3; shift 3
mkdir root && mount -t tmpfs -o mode=755 tmpfs root && cp -a $sysroot/lib64 root/
mkdir -p root/proc root/tmp root/dev root/$jdk root/$build && chmod 1777 root/tmp
for part in $jdk $build; do mount --bind $part root/$part; done
for part in null urandom; do touch root/dev/$part; mount --bind /dev/$part root/dev/$part; done
mount -t proc proc root/proc
exec unshare --root root --wd $PWD --setgid 65534 --setuid 65534 "$@"
"""


@pytest.mark.full
@pytest.mark.long
def test_tarball_runs_here_and_on_glibc_2_17(box):
    jvm.require_root()
    make(jvm.ROOT, "dist")
    (tarball,) = (jvm.BUILD / "dist").glob("*.tar.gz")
    with tarfile.open(tarball) as archive:
        archive.extractall(box.folder, filter="tar")
    tree = box.folder / tarball.name.removesuffix(".tar.gz")
    assert "libdw.a" in (tree / "share/doc/straddle/third-party/README.txt").read_text()
    assert_profiles_with_inlined_frames(box, tree)

    # conda-forge builds its JDKs for that glibc. Our workloads are built for this machine's.
    sysroot = jvm.TOOLS / "sysroot/x86_64-conda-linux-gnu/sysroot"
    jdk = jvm.TOOLS / "jdk8"
    flags = [f"--sysroot={sysroot}", f"-B{sysroot}/usr/lib64", f"-L{sysroot}/lib64", "-pthread"]
    flags += ["-O2", "-g", "-shared", "-fPIC", "-D_GNU_SOURCE", f"-I{jdk}/include"]
    source = jvm.ROOT / "java-test/native/sizes.c"
    inlining.tool(box.folder, "cc", *flags, f"-I{jdk}/include/linux", "-o", "libsizes.so", source)
    java = [jdk / "bin/java", "-Djava.library.path=.", "-cp", box.workloads / "classes"]
    job = ["Sizes", "native", "300"]
    agent = f"-agentpath:{tree}/lib/libstraddle.so=start,file=out.collapsed"
    for command in (
        [*java, agent, *job],
        [tree / "bin/straddle", "run", "-f", "out.collapsed", "--", *java, *job],
    ):
        script = ["unshare", "-m", "sh", "-ec", OLD_ROOT, "sh", sysroot, jdk, box.build]
        [(stack, _)] = jvm.run([*script, *command], box.folder).stacks.most_common(1)
        assert stack[0] == "Sizes.main" and stack[-2:] == ("spin_for", "spin"), stack
        (box.folder / "root").rmdir()
        (box.folder / "out.collapsed").unlink()
