import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from oven.pipeline import build
from oven.pipeline.demo import write_demo_inputs

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The slow tier also has the tests from end to end, and those on real data."""
    for item in items:
        if item.path.parent.name == "e2e" or "real_data" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # so that no test can ask for credentials
    os.environ["OVEN_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data is absent")
    return folder


@pytest.fixture(scope="session")
def demo_config(tmp_path_factory):
    return write_demo_inputs(tmp_path_factory.mktemp("inputs"))


@pytest.fixture(scope="session")
def demo_build(demo_config, tmp_path_factory):
    return build(demo_config, tmp_path_factory.mktemp("demo") / "out", workers=1)


@pytest.fixture
def inputs(demo_config, tmp_path):
    """A copy of the demo's inputs that a test may change."""
    return Path(shutil.copytree(demo_config.parent, tmp_path / "inputs"))


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    names = ("chromium", "chromium-browser", "google-chrome")
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("Chromium is not on the PATH")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def tab(browser):
    tab, errors = browser.new_page(), []
    tab.set_default_timeout(10_000)
    tab.on("pageerror", lambda error: errors.append(error))
    yield tab
    tab.close()
    assert not errors
