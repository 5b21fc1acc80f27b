"""Confining a command that the user typed or configured."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from mcpcaliper.model.confinement import Grants, Mount
from mcpcaliper.sandbox.base import Job
from mcpcaliper.sandbox.installed import InstallError
from mcpcaliper.sandbox.lending import Loan


def typed_job(command: tuple[str, ...], env: Mapping[str, str], cwd: str | None, grants: Grants) -> Job:
    """The job for a command of the user's. Its `grants` also list what the command needs in order to start."""
    loan = Loan(command, dict(env), cwd)
    if not loan.found:
        raise InstallError("needs-program", f"{command[0]} was not found", "Install it, or give its full path.")
    granted = [Path(mount.path).resolve() for mount in grants.mounts]

    def withheld(path: str) -> bool:
        return not any(Path(path).is_relative_to(folder) for folder in granted)

    needed = [Mount(path=path) for path in loan.paths if withheld(path) or Path(path).is_symlink()]
    return Job(
        command=loan.command,
        env=loan.env,
        cwd=loan.cwd,
        grants=replace(grants, mounts=(*grants.mounts, *needed)),
        hidden=tuple(filter(withheld, loan.hidden)),
    )
