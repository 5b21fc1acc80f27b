"""Virtual environments for the sandbox's Python. The host fills them, and never starts their interpreter."""

import asyncio
import contextlib
import json
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import packaging

from mcpcaliper.sandbox.base import Job, Sandbox
from mcpcaliper.sandbox.installed import InstallError
from mcpcaliper.sandbox.steps import run_inside

_BASE_PYTHON = ("python3", "-I", "-S", "-B")
_COMPILE_SECONDS = 15

# The sandbox's Python need not be ours, so it says for itself which wheels and markers fit it.
_CREATE = """
import json, os, sys, sysconfig, venv
sys.path.insert(0, os.path.abspath("probe"))
from packaging import markers, tags
root = os.path.abspath("venv")
sys._base_executable = os.path.realpath(sys._base_executable)  # the link on PATH lasts only as long as this job
venv.EnvBuilder(symlinks=os.name != "nt").create(root)
paths = sysconfig.get_paths("venv", dict.fromkeys(("base", "platbase", "installed_base"), root))
paths["headers"] = os.path.join(root, "include")
kinds = ("purelib", "platlib", "scripts", "data", "headers")
print(json.dumps({
    "scheme": {kind: os.path.relpath(paths[kind]) for kind in kinds},
    "python": os.path.join(paths["scripts"], "python.exe" if os.name == "nt" else "python"),
    "scripts": os.path.join(paths["scripts"], ""),
    "env": {"VIRTUAL_ENV": root, "PATH": paths["scripts"] + os.pathsep + os.environ.get("PATH", os.defpath)},
    "markers": markers.default_environment(),
    "tags": [str(tag) for tag in tags.sys_tags()],
}))
"""


@dataclass(frozen=True, kw_only=True)
class Environment:
    """`scheme` is on the host. `python`, `scripts` (which ends in a separator) and `env` are as seen inside."""

    scheme: Mapping[str, Path]
    python: str
    scripts: str
    env: Mapping[str, str]
    markers: Mapping[str, str]
    tags: list[str]
    """Best first."""


def _own_job(sandbox: Sandbox, folder: Path, *arguments: str) -> Job:
    command = (*_BASE_PYTHON, *arguments)
    return Job(command=command, runtimes=("python",), folder=folder, writable=True, cwd=sandbox.inside(folder))


async def create_environment(folder: Path, sandbox: Sandbox) -> Environment:
    probe = folder / "probe"
    shutil.copytree(Path(packaging.__file__).parent, probe / "packaging")
    finished = await run_inside(sandbox, _own_job(sandbox, folder, "-c", _CREATE))
    shutil.rmtree(probe)
    if finished.code:
        reason = finished.output.strip().rpartition("\n")[2]
        raise InstallError(
            "instrument-error", f"cannot create a Python environment: {reason}", "Run `mcpcaliper doctor`."
        )
    facts = json.loads(finished.stdout)
    return Environment(**{**facts, "scheme": {kind: folder / path for kind, path in facts["scheme"].items()}})


async def compile_bytecode(environment: Environment, folder: Path, sandbox: Sandbox) -> None:
    """The server's folder is read-only, so each start would compile again. What is left out only costs time."""
    library = environment.scheme["purelib"].relative_to(folder).as_posix()
    workers = str(min(os.cpu_count() or 1, 4))
    arguments = ("-m", "compileall", "-qq", "-j", workers, "-x", r"[/\\]tests[/\\]")
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(_COMPILE_SECONDS):
            await run_inside(sandbox, _own_job(sandbox, folder, *arguments, f"{sandbox.inside(folder)}/{library}"))
