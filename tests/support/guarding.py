"""The pytest plugin that arms the guard, here and in Python children, and fails the test that set it off."""

import os
import sys
import tempfile
from pathlib import Path

import pytest

GUARD_FOLDER = str(Path(__file__).with_name("guard"))
sys.path.insert(0, GUARD_FOLDER)

import suite_guard  # noqa: E402 (children import it by this name, from PYTHONPATH)

LOG = pytest.StashKey[Path]()


def download_environment():
    """The environment for a child whose whole job is to download something pinned, such as a model."""
    return {name: value for name, value in os.environ.items() if name != suite_guard.LOG}


def pytest_configure(config):
    folder = tempfile.TemporaryDirectory(prefix="suite-guard-")
    config.add_cleanup(folder.cleanup)
    log = config.stash[LOG] = Path(folder.name) / "refusals"
    log.touch()
    os.environ[suite_guard.LOG] = str(log)
    os.environ[suite_guard.NETWORK] = suite_guard.network_namespace()
    others = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry not in ("", GUARD_FOLDER)]
    os.environ["PYTHONPATH"] = os.pathsep.join([GUARD_FOLDER, *others])
    suite_guard.arm()


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    report = yield
    log = item.config.stash[LOG]
    if refusals := log.read_text():
        log.write_text("")
        report.outcome = "failed"
        report.longrepr = f"The guard refused what this test tried:\n{refusals}\n{report.longreprtext}"
        vars(report).pop("wasxfail", None)
    return report
