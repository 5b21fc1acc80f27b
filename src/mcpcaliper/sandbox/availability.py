"""Whether bubblewrap is here, and what to tell a user who has no sandbox."""

import os
import sys

from mcpcaliper.sandbox.paths import start_of, which

_RESTRICTIONS = {
    "/proc/sys/kernel/apparmor_restrict_unprivileged_userns": (
        "1",
        "AppArmor restricts user namespaces here, as on Ubuntu 24.04 and later. Give bwrap a profile that allows "
        "`userns`, or lift the restriction: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0",
    ),
    "/proc/sys/kernel/unprivileged_userns_clone": (
        "0",
        "User namespaces are turned off. Turn them on: sudo sysctl kernel.unprivileged_userns_clone=1",
    ),
    "/proc/sys/user/max_user_namespaces": (
        "0",
        "User namespaces are turned off. Turn them on: sudo sysctl user.max_user_namespaces=15000",
    ),
}


def find_bwrap() -> str | None:
    found = which("bwrap") if sys.platform == "linux" else None
    return found and os.path.realpath(found)


def restriction() -> str | None:
    """Advice on a setting of the kernel that may stop bubblewrap."""
    return next((advice for path, (bad, advice) in _RESTRICTIONS.items() if start_of(path).strip() == bad), None)


def refusal(cause: str) -> str:
    if sys.platform == "darwin":
        advice = "On macOS, install and start Docker or Podman."
    elif sys.platform == "win32":
        advice = "On Windows, install and start Docker or Podman, or use bubblewrap in WSL 2."
    elif not find_bwrap():
        advice = "Install bubblewrap (apt-get install bubblewrap, or dnf install bubblewrap), or Docker or Podman."
    else:
        advice = restriction() or "It needs version 0.7 or later, and user namespaces, which containers often forbid."
    return (
        f"there is no usable sandbox: {cause}.\n{advice}\n"
        "`mcpcaliper doctor` checks the result. --no-sandbox runs a package without one, with your files and network."
    )
