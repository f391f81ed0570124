import shutil
import tempfile
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from support import jvm, pages, stalls

JDK_VERSIONS = ["8", "11", "17", "21", "25"]


def pytest_addoption(parser):
    parser.addoption("--all-jdks", action="store_true", help="use every JDK, not only the default")


def pytest_runtest_setup():
    stalls.begin_test()


def pytest_generate_tests(metafunc):
    if "jdk" in metafunc.fixturenames:
        homes = {"default": jvm.DEFAULT_JDK}
        if metafunc.config.getoption("--all-jdks"):
            homes = {f"jdk{v}": (jvm.TOOLS / "java" / v).resolve() for v in JDK_VERSIONS}
        marks = pytest.mark.every_jdk
        metafunc.parametrize("jdk", [pytest.param(h, id=i, marks=marks) for i, h in homes.items()])


@pytest.fixture(scope="session")
def public_build():
    """pytest's own temporary folders are closed to other users."""
    with tempfile.TemporaryDirectory(prefix="straddle-") as name:
        folder = Path(name)
        for part in ("lib", "bin", "jar", "faulty", "java-test", "tests/without_perf"):
            if not (jvm.BUILD / part).exists():
                continue
            (folder / part).parent.mkdir(exist_ok=True)
            copy = shutil.copytree if (jvm.BUILD / part).is_dir() else shutil.copy
            copy(jvm.BUILD / part, folder / part)
        for path in [folder, *folder.rglob("*")]:
            path.chmod(0o755)
        yield folder


def new_sandbox(build):
    folder = Path(tempfile.mkdtemp(dir=build))
    folder.chmod(0o777)
    return jvm.Sandbox(build, folder)


@pytest.fixture
def box(public_build):
    sandbox = new_sandbox(public_build)
    yield sandbox
    shutil.rmtree(sandbox.folder)


@pytest.fixture(scope="module")
def module_box(public_build):
    return new_sandbox(public_build)


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield pages.launch(playwright)
