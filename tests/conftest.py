"""Keeps every test away from the user's own devices and caches, and lets none be skipped in CI."""

import itertools
import os
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="session", autouse=True)
def shared_home(tmp_path_factory):
    """One EDGEBENCH_HOME for the whole session, so that tests share what was built."""
    with pytest.MonkeyPatch.context() as patch:
        home = tmp_path_factory.mktemp("home")
        patch.setenv("EDGEBENCH_HOME", str(home))
        patch.setenv("EDGEBENCH_LOCK_FILE", str(home / "device.lock"))  # or tests would wait for real runs
        patch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        yield home


@pytest.fixture
def fresh_home(tmp_path, monkeypatch):
    """An EDGEBENCH_HOME with no devices and nothing cached."""
    monkeypatch.setenv("EDGEBENCH_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def deadline_clock(monkeypatch):
    """It runs backwards, so no deadline passes however slow the machine is, until `run_out` makes all of them pass."""
    clock = SimpleNamespace(monotonic=itertools.count(0, -3600).__next__)
    clock.run_out = lambda: setattr(clock, "monotonic", itertools.count(1e9, 3600).__next__)
    monkeypatch.setattr("edgebench.basics.deadline.time", clock)
    return clock


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("CI") and reporter.stats.get("skipped"):
        reporter.write_line("\nCI allows no skipped test.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
