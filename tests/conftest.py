"""What holds for every test: a temporary home, no credentials, and no skipping in CI."""

import os
import signal
from pathlib import Path

import pytest

from tests.support import environment
from tests.support.paths import ROOT

pytest_plugins = ["tests.support.guarding"]

# Read before any fixture changes the environment.
IN_CI = os.environ.get("CI", "").lower() in ("true", "1")
REFERENCE_DATA = Path(os.environ.get("MCPCALIPER_REFERENCE_DATA") or ROOT.parent / "shared" / "data").resolve()

# A suite started in the background inherits an ignored SIGINT, and would pass that on to what it means to interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def reference_data():
    """The folder of captured tool lists and reference counts, which is not part of the repository."""
    if not REFERENCE_DATA.is_dir():
        pytest.skip("the reference data is absent; set MCPCALIPER_REFERENCE_DATA to its folder")
    return REFERENCE_DATA


@pytest.fixture(scope="session", autouse=True)
def _clean_environment(tmp_path_factory):
    """Session-wide, so that fixtures of every scope are covered. Tests share the cache folder, for speed."""
    settings = environment.download_settings(os.environ)
    home = environment.home_variables(tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("cache"))
    with pytest.MonkeyPatch.context() as patch:
        for name in list(filter(environment.is_unwanted, os.environ)):
            patch.delenv(name)
        for name, value in {**settings, **home}.items():
            patch.setenv(name, value)
        yield


@pytest.fixture(autouse=True)
def home(_clean_environment, tmp_path_factory, monkeypatch):
    """This test's own empty home folder."""
    folder = tmp_path_factory.mktemp("home")
    for name, value in environment.home_variables(folder, os.environ["XDG_CACHE_HOME"]).items():
        monkeypatch.setenv(name, value)
    return folder


def _forbid_skip_in_ci(report):
    if IN_CI and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped in CI. {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return _forbid_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return _forbid_skip_in_ci((yield))
