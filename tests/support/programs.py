"""System programs that some tests need."""

import functools
import shutil
import subprocess

import pytest

from tests.support.isolation import without_network

DEBIAN_PACKAGES = {"bwrap": "bubblewrap", "node": "nodejs", "prlimit": "util-linux", "ps": "procps"}


def require(name):
    """Return the program's path, or skip the test and say how to install it."""
    path = shutil.which(name)
    if path is None:
        package = DEBIAN_PACKAGES.get(name, name)
        pytest.skip(f"{name} is not installed; on Debian or Ubuntu: apt-get install {package}")
    if name == "bwrap" and (refusal := _namespace_refusal()):
        pytest.skip(f"bwrap cannot make a namespace here; allow unprivileged user namespaces: {refusal}")
    return path


@functools.cache
def _namespace_refusal():
    trial = subprocess.run(without_network(["true"]), capture_output=True, text=True, timeout=30)
    return (trial.stderr.strip() or f"exit {trial.returncode}") if trial.returncode else None
