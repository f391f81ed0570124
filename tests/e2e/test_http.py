"""The pprof endpoint of a C++ host with an embedded JVM, through the real clients."""

import contextlib
import os
import re
import socket
import subprocess
import tempfile
import urllib.error
import urllib.parse
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import jvm, stacks

pytestmark = pytest.mark.xdist_group("http")
TOKEN = "a-token-for-the-test"
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextlib.contextmanager
def serving(box, options):
    """Gives the endpoint's URL. Afterwards the host must end well."""
    command = [
        box.workloads / "engine",
        f"-Djava.class.path={box.workloads}/classes",
        box.agent(options),
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, cwd=box.folder, text=True, **pipes) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            yield re.search(r"serving (http://[^/]*)", process.stderr.readline())[1]
            process.communicate(timeout=60)
            assert process.returncode == 0
        finally:
            process.kill()


@pytest.fixture(scope="module")
def url(module_box):
    with serving(module_box, "start,interval=1ms,http=0,file=out.txt") as found:
        yield found


def client(box, *command):
    """Returns {function: (own amount, with its callees)} and the total, in the output's units."""
    env = {k: v for k, v in os.environ.items() if "proxy" not in k.lower()} | {
        "PPROF_TMPDIR": tempfile.mkdtemp(dir=box.folder)
    }
    text = jvm.run(command, box.folder, env=env, timeout=300).stdout
    rows = re.findall(r"^ *([\d.]+)\w* +\S+% +\S+% +([\d.]+)\w* +\S+% +(.*)$", text, re.M)
    found = {}
    for own, below, shown in rows:  # a function that is also inlined has two
        name = shown.removesuffix(" (inline)")
        before = found.get(name, (0, 0))
        found[name] = (before[0] + float(own), before[1] + float(below))
    assert found, text
    return found


def perl(box, *arguments):
    return client(box, "google-pprof", "--text", *arguments)


def go(box, *arguments, unit="ms"):
    return client(
        box, "go", "tool", "pprof", "-text", "-nodefraction=0", f"-unit={unit}", *arguments
    )


def assert_named(found):
    assert not [
        name
        for name in found
        if re.fullmatch(r"(0x)?[0-9a-f]{6,}|<unknown>|\[(engine|anon)\]", name)
    ]


def assert_cpu(found):
    assert_named(found)
    query = found["engine::run_query"][1]
    assert found["main"][1] >= query > 0
    assert query >= found["engine::scan_rows"][1] + found["engine::call_java"][1] >= 0.8 * query
    assert found["engine::call_java"][1] >= found["Engine.evaluate"][0] > 0


def assert_memory(found):
    assert_named(found)
    assert "engine::scan_rows" not in found  # it only burns CPU
    kept = found["engine::cache_page"][1]
    assert found["engine::run_query"][1] >= kept > 0
    assert found.get("engine::sort_buffer", (0, 0))[1] <= 3.5


def assert_growth(found):
    """The peak of each round comes with the buffer, a megabyte above the last."""
    assert_named(found)
    assert found["engine::run_query"][1] >= found["engine::sort_buffer"][1] >= 3


def fetch(url, **keywords):
    try:
        with OPENER.open(urllib.request.Request(url, **keywords), timeout=120) as reply:
            return reply.status, reply.read()
    except urllib.error.HTTPError as error:
        return error.code, error.read()


def test_all_clients_and_routes_at_once(box, url):
    checks = [
        lambda: assert_cpu(perl(box, "--seconds=4", f"{url}/pprof/profile")),
        lambda: assert_cpu(perl(box, f"{url}/pprof/profile?seconds=4")),
        lambda: assert_cpu(go(box, f"{url}/pprof/profile?seconds=4")),
        lambda: assert_cpu(go(box, f"{url}/debug/pprof/profile?seconds=4")),
        lambda: assert_memory(go(box, f"{url}/pprof/heap?seconds=4", unit="MB")),
        lambda: assert_memory(go(box, f"{url}/debug/pprof/heap?seconds=4", unit="MB")),
        lambda: assert_memory(perl(box, f"{url}/pprof/heap?seconds=4")),
    ]
    with ThreadPoolExecutor(len(checks)) as pool:
        for done in [pool.submit(check) for check in checks]:
            done.result()


def test_running_recording_answers_at_once_and_keeps_only_its_own_events(box):
    with serving(box, "start,nativemem,nativelock,http=0,file=out.txt,file=out.collapsed") as url:
        assert_cpu(go(box, f"{url}/debug/pprof/profile?seconds=3"))
        # The default of 30 s would apply otherwise.
        for route, check in {"heap": assert_memory, "growth": assert_growth}.items():
            check(perl(box, f"{url}/pprof/{route}"))
            check(go(box, f"{url}/pprof/{route}", unit="MB"))
            check(go(box, f"{url}/debug/pprof/{route}", unit="MB"))
        for found in (
            perl(box, f"{url}/pprof/contention"),
            go(box, f"{url}/pprof/contention"),
            go(box, f"{url}/debug/pprof/contention"),
        ):
            assert found["engine::run_query"][1] >= found["engine::read_catalog"][1] > 0
    assert "scan_rows" not in (box.folder / "out.txt").read_text()
    allocated = stacks.parse((box.folder / "out.collapsed").read_text())
    assert stacks.containing(allocated, "engine::sort_buffer")


def test_totals_equal_those_of_the_recording(box):
    with serving(box, "start,interval=2ms,http=0,file=out.collapsed") as url:
        jvm.run(
            ["wget", "-q", "--no-proxy", "-O", "cpu.prof", f"{url}/pprof/profile?seconds=2"],
            box.folder,
        )
        data = (box.folder / "cpu.prof").read_bytes()
    words = memoryview(data[: len(data) // 8 * 8]).cast("Q")
    at, samples = 5, 0
    while list(words[at : at + 3]) != [0, 1, 0]:
        samples += words[at]
        at += 2 + words[at + 1]
    engine = box.workloads / "engine"
    assert words[3] == 2000
    assert sum(own for own, _ in perl(box, engine, "cpu.prof").values()) == samples
    assert sum(own for own, _ in go(box, engine, "cpu.prof").values()) == 2 * samples
    assert 0 < samples < stacks.total(stacks.parse((box.folder / "out.collapsed").read_text()))


def test_saved_copies_and_the_binary_name_native_frames(box, url):
    engine = box.workloads / "engine"
    routes = {
        "cpu.prof": "pprof/profile",
        "heap.prof": "pprof/heap",
        "cpu.pb.gz": "debug/pprof/profile",
    }
    with ThreadPoolExecutor(4) as pool:
        remote = pool.submit(perl, box, "--seconds=3", engine, f"{url}/pprof/profile")
        commands = [
            ["wget", "-q", "--no-proxy", "-O", name, f"{url}/{route}?seconds=3"]
            for name, route in routes.items()
        ]
        list(pool.map(lambda command: jvm.run(command, box.folder), commands))
    for found in (remote.result(), perl(box, engine, "cpu.prof")):
        assert found["engine::run_query"][1] > found["engine::scan_rows"][1] > 0
    assert perl(box, engine, "heap.prof")["engine::cache_page"][1] > 0
    assert_cpu(go(box, "cpu.pb.gz"))


def test_index_links_to_live_flame_graphs(url):
    for folder in ("", "pprof/", "debug/pprof/"):
        link = re.search(
            r'href="([^"]*flamegraph/profile[^"]*)', fetch(f"{url}/{folder}")[1].decode()
        )[1]
        assert (
            urllib.parse.urljoin(f"{url}/{folder}", link) == f"{url}/flamegraph/profile?seconds=10"
        )
    status, page = fetch(f"{url}/flamegraph/profile?seconds=1")
    assert status == 200
    assert b"engine::scan_rows" in page
    assert fetch(f"{url}/pprof/cmdline")[1].endswith(b"/engine\n")


def connect(url):
    return socket.create_connection(("127.0.0.1", int(url.rsplit(":", 1)[1])), timeout=60)


HOST = b"Host: localhost\r\n"
REFUSED = [
    (b"\x16\x03\x01\x00\xff\r\n\r\n", 400),
    (b"GET /pprof/cmdline\r\n\r\n", 400),
    (b"DELETE / HTTP/1.1\r\n\r\n", 405),
    (b"GET /" + b"a" * 2000 + b" HTTP/1.1\r\n\r\n", 414),
    (b"GET / HTTP/1.1\r\n" + b"A: b\r\n" * 5000, 431),
    (b"POST /pprof/symbol HTTP/1.1\r\nContent-Length: 99999999999999999999999\r\n\r\n", 413),
    (b"POST /pprof/symbol HTTP/1.1\r\nContent-Length: -1\r\n\r\n", 400),
    (b"POST /pprof/symbol HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n", 411),
    (b"GET / HTTP/1.1\r\nHost: example.org\r\n\r\n", 403),
    (b"GET / HTTP/1.1\r\n\r\n", 403),
    (b"GET / HTTP/1.1\r\n" + HOST + b"Sec-Fetch-Site: cross-site\r\n\r\n", 403),
    (b"GET /pprof/profile?seconds=1,file=x HTTP/1.1\r\n" + HOST + b"\r\n", 400),
    (b"GET /pprof/profile?seconds=999999 HTTP/1.1\r\n" + HOST + b"\r\n", 400),
    (b"GET /../etc/passwd HTTP/1.1\r\n" + HOST + b"\r\n", 404),
]


def test_stalled_oversized_and_malformed_requests_leave_it_working(url):
    with contextlib.ExitStack() as stalled:
        for _ in range(100):
            stalled.enter_context(connect(url)).sendall(b"GET /pprof/sym")
        for request, status in REFUSED:
            with connect(url) as connection:
                connection.sendall(request)
                assert connection.recv(12) == b"HTTP/1.1 %d" % status, request[:60]
        assert fetch(f"{url}/pprof/symbol") == (200, b"num_symbols: 1\n")
        assert fetch(f"{url}/pprof/symbol", data=b"+zz+0x1++\0" * 1000) == (200, b"")


def test_token_is_needed_where_one_is_set(box):
    with serving(box, f"http=localhost:0,httptoken={TOKEN}") as url:
        assert fetch(f"{url}/pprof/cmdline")[0] == 403
        assert fetch(f"{url}/{TOKEN}x/pprof/cmdline")[0] == 403
        assert fetch(f"{url}/pprof/cmdline", headers={"Authorization": f"Bearer {TOKEN}"})[0] == 200
        assert_cpu(perl(box, "--seconds=2", f"{url}/{TOKEN}/pprof/profile"))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("http=0.0.0.0:0", "0.0.0.0 is not a loopback address, so it needs httptoken="),
        ("http=here", "bad value in http=here"),
        ("http=0,httptoken=short", "must be 8 to 255"),
    ],
)
def test_endpoint_that_cannot_be_had_says_why(box, options, cause):
    assert cause in box.java(options, "-version").stderr
