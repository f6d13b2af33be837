import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The directory of real data beside the checkout. Where it is absent a test skips."""
    directory = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not directory.is_dir():
        pytest.skip("the real data in ../shared/data is absent")
    return directory


@pytest.fixture(scope="session", autouse=True)
def _session_home(tmp_path_factory):
    """Isolates session-scoped fixtures from the user's directories."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NAPARI_COLON_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(autouse=True)
def user_home(tmp_path_factory, monkeypatch):
    """An empty directory that replaces the user's settings, cache and data."""
    directory = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("NAPARI_COLON_HOME", str(directory))
    return directory


def pytest_addoption(parser):
    parser.addoption("--gui-only", action="store_true", help="of the tests chosen, run only those in tests/gui")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--gui-only"):
        items[:] = [item for item in items if item.path.is_relative_to(Path(__file__).parent / "gui")]


def pytest_sessionfinish(session):
    """In CI a skipped test fails the run."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter.stats.get("skipped") and session.exitstatus == pytest.ExitCode.OK:
        reporter.write_line("\nTests were skipped, which CI does not allow.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
