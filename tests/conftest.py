"""Keeps each test away from the user's own cache and config, and skips GPU tests without a GPU."""

import os

import pytest

from support.toolkit import gpu_arch


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """The folder of this test's cache, which does not exist yet. WARPGUARD_CACHE names it."""
    for name in list(os.environ):
        if name.startswith("WARPGUARD_") and not name.startswith("WARPGUARD_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg-config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "xdg-state"))
    monkeypatch.setenv("WARPGUARD_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("gpu") and not gpu_arch():
            item.add_marker(pytest.mark.skip(reason="no NVIDIA GPU"))


def pytest_unconfigure(config):
    """End with one plain line of counts, after pytest's own summary."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter and hasattr(reporter, "stats") and not config.option.collectonly:
        passed, failed, errors, skipped = (
            len(reporter.stats.get(name, [])) for name in ("passed", "failed", "error", "skipped")
        )
        reporter.write_line(f"{passed} passed, {failed + errors} failed, {skipped} skipped")
