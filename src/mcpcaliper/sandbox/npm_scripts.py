"""Running the install scripts and native builds of a downloaded npm package, inside the sandbox."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mcpcaliper.model.confinement import Grants
from mcpcaliper.sandbox.base import Job, Runtime, Sandbox
from mcpcaliper.sandbox.installed import InstallError
from mcpcaliper.sandbox.npm_download import CONTAINERS, QUIET, THIS_FOLDER
from mcpcaliper.sandbox.runtimes import node
from mcpcaliper.sandbox.steps import Finished, run_inside

_REMOVE = "fs.rmSync(process.argv[1], {recursive: true, force: true})"
_NO_NETWORK = re.compile(
    r"\b(?:ENOTFOUND|EAI_AGAIN|ENETUNREACH|EHOSTUNREACH|ECONNREFUSED|ENOTCACHED)\b|fetch failed|Network is unreachable"
    r"|Could not resolve host|unable to resolve host|failure in name resolution|Failed to connect to"
)


@dataclass(frozen=True, kw_only=True)
class Build:
    """A package that has something to run. `place` is relative to the folder."""

    place: str
    optional: bool
    native: bool


async def run_scripts(builds: Sequence[Build], folder: Path, sandbox: Sandbox, *, network: bool) -> None:
    """From the first script on, the folder is the package's: the host neither reads nor changes it."""
    runtimes: tuple[Runtime, ...] = ("node", "python") if any(build.native for build in builds) else ("node",)
    # Newer versions of npm run only the scripts that were approved. Here the sandbox is the approval.
    env = {"npm_config_dangerously_allow_all_scripts": "true", **_local_headers(sandbox)}
    offline = sandbox.confines and not network
    options = ("--ignore-scripts=false", "--foreground-scripts", f"--offline={str(offline).lower()}", "--logs-max=0")

    async def run(*command: str) -> Finished:
        job = Job(
            command=command,
            runtimes=runtimes,
            env=env,
            folder=folder,
            writable=True,
            cwd=sandbox.inside(folder),
            grants=Grants(network=network),
        )
        return await run_inside(sandbox, job)

    async def rebuild(*places: str) -> Finished:
        return await run("npm", "rebuild", *options, *QUIET, *THIS_FOLDER, *(f"./{place}/" for place in places))

    # `npm rebuild` stops at any failure, where `npm install` drops an optional package and goes on.
    for build in builds:
        if build.optional and (await rebuild(build.place)).code:
            await run("node", "-e", _REMOVE, f"./{build.place}")
    required = [build.place for build in builds if not build.optional]
    if required and (finished := await rebuild(*required)).code:
        raise _failure(finished, offline=offline)


def _local_headers(sandbox: Sandbox) -> dict[str, str]:
    """Without these, node-gyp downloads the headers that are already beside Node."""
    if sandbox.backend in CONTAINERS:
        return {"npm_config_nodedir": "/usr/local"}
    prefix = Path(node()).parent.parent
    return {"npm_config_nodedir": str(prefix)} if (prefix / "include/node/node.h").is_file() else {}


def _failure(finished: Finished, *, offline: bool) -> InstallError:
    paths = re.findall(r"^npm (?:error|ERR!) path .*node_modules[/\\](.{1,214})$", finished.output, re.MULTILINE)
    script = f"the install script of {paths[-1]}" if paths else "an install script"
    lines = finished.output.splitlines()
    if offline and (line := next(filter(_NO_NETWORK.search, lines), None)):
        evidence = f"{script} needs the network, and the sandbox has none: {line.strip()[:300]}"
        return InstallError("needs-network", evidence, "If you trust it, add --network.", output=finished.output)
    return InstallError(None, f"{script} failed with exit code {finished.code}", output=finished.output)
