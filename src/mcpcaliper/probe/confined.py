"""Packages and confined commands: install, run in the sandbox, and say what the sandbox had to do with a failure."""

import asyncio
import contextlib
import functools
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

from mcpcaliper.model.attempt import Attempt
from mcpcaliper.model.confinement import Grants, LaunchRecord, Limits
from mcpcaliper.model.errors import InputError
from mcpcaliper.model.secrets import Redactor
from mcpcaliper.model.target import PackageTarget, StdioTarget
from mcpcaliper.probe.attempts import as_failed
from mcpcaliper.probe.conversation import converse
from mcpcaliper.probe.failure import Failure
from mcpcaliper.probe.options import ProbeOptions
from mcpcaliper.probe.placeholders import dummies
from mcpcaliper.probe.stay import Stay
from mcpcaliper.sandbox.base import Confined, Job, Sandbox
from mcpcaliper.sandbox.choose import choose_sandbox
from mcpcaliper.sandbox.installed import Installed, InstallError
from mcpcaliper.sandbox.typed import typed_job
from mcpcaliper.wire.stdio import StdioChannel

_INSTALLERS = {"npm": "npm", "pypi": "pypi", "oci": "container"}
_MAX_STARTS = 8  # many servers name one missing variable at a time


async def probe_confined(
    target: PackageTarget | StdioTarget, options: ProbeOptions, redactor: Redactor, blank: Attempt, stay: Stay | None
) -> Attempt:
    grants = target.grants or Grants()
    try:
        if grants.placeholders and (options.unconfined or grants.network):
            raise InputError("placeholder credentials are used only in a sandbox with no network")
        sandbox = _sandbox_for(target, options)
    except InputError as refusal:
        return as_failed(blank, Failure("skipped", str(refusal), transport="unknown"), redactor)
    trial = _Trial(
        target, sandbox, options, redactor, replace(blank, launch=LaunchRecord(sandbox=sandbox.profile(grants))), stay
    )
    if isinstance(target, PackageTarget):
        return await trial.install_and_run(target)
    try:
        job = typed_job(target.command, target.env, target.cwd, grants)
    except InstallError as error:
        return as_failed(trial.blank, _explain_install(error), redactor)
    trial.record(sandbox=sandbox.profile(job.grants))
    return await trial.run(job, {})


def _sandbox_for(target: PackageTarget | StdioTarget, options: ProbeOptions) -> Sandbox:
    if isinstance(target, StdioTarget):
        return choose_sandbox(options.limits, unconfined=options.unconfined)
    if target.ecosystem != "oci":
        return verified_sandbox(options.limits, options.unconfined)
    from mcpcaliper.sandbox.container import find_engine

    if engine := find_engine(options.limits):
        return engine
    raise InputError("an oci: image needs Docker or Podman, and no engine is running")


@functools.cache
def verified_sandbox(limits: Limits, unconfined: bool) -> Sandbox:
    """Tried once before anything is installed. Raises `InputError`, which says how to get one."""
    sandbox = choose_sandbox(limits, unconfined=unconfined)
    sandbox.verify()
    return sandbox


@dataclass
class _Trial:
    target: PackageTarget | StdioTarget
    sandbox: Sandbox
    options: ProbeOptions
    redactor: Redactor
    blank: Attempt
    stay: Stay | None

    async def install_and_run(self, target: PackageTarget) -> Attempt:
        from mcpcaliper.sandbox.workspace import workspace

        self.record(package=f"{target.ecosystem}:{target.package}")
        start = time.monotonic()
        async with contextlib.AsyncExitStack() as folders:
            if self.stay and self.stay.installed:
                folder, installed = self.stay.installed
            else:
                folder = await folders.enter_async_context(workspace())
                with self.options.installing(target.package):
                    outcome = await self._install(target, folder)
                if isinstance(outcome, Failure):
                    blank = replace(self.blank, timings={"install": time.monotonic() - start})
                    return as_failed(blank, self._for_packages(outcome), self.redactor)
                installed = outcome
                if self.stay:
                    self.stay.installed = folder, installed
                    self.stay.folders.push_async_exit(folders.pop_all())
            timings = {"install": time.monotonic() - start}
            self.record(version=installed.version, dependencies_sha256=installed.dependencies_sha256)
            job = Job(
                command=(*installed.command, *target.arguments),
                runtimes=installed.runtimes,
                env={**target.defaults, **installed.env, **target.env},
                folder=folder,
                grants=target.grants,
            )
            declared = [variable.name for variable in target.declared if variable.required or variable.secret]
            attempt = await self.run(job, dummies(declared, job.env) if target.grants.placeholders else {})
        return replace(attempt, timings={**timings, **attempt.timings})

    async def run(self, job: Job, placeholders: Mapping[str, str]) -> Attempt:
        """With placeholders allowed, start again for as long as the server names further variables."""
        for _ in range(_MAX_STARTS):
            filled = replace(job, env={**placeholders, **job.env})
            self.record(command=tuple(map(self.redactor.text, job.command)), placeholders=tuple(sorted(placeholders)))
            attempt, wanted = await self._start(filled)
            more = dummies(wanted, filled.env) if job.grants.placeholders else {}
            if not more:
                break
            placeholders = {**placeholders, **more}
        return attempt

    def record(self, **facts: object) -> None:
        self.blank = replace(self.blank, launch=replace(self.blank.launch, **facts))  # type: ignore[type-var]

    async def _install(self, target: PackageTarget, folder: Path) -> Installed | Failure:
        installer = import_module(f"mcpcaliper.sandbox.{_INSTALLERS[target.ecosystem]}")
        seconds = self.options.limits.install_seconds
        try:
            async with asyncio.timeout(seconds):
                installed: Installed = await installer.install(target, folder, self.sandbox)
        except TimeoutError:
            evidence = f"installing had not finished after {seconds:g} s"
            return Failure("install-timeout", evidence, "Raise --install-timeout.", transport="unknown")
        except InstallError as error:
            return _explain_install(error)
        return installed

    async def _start(self, job: Job) -> tuple[Attempt, list[str]]:
        """The attempt, and the variables that the server asked for."""
        wanted: list[str] = []

        def reconsider(failure: Failure, channel: StdioChannel) -> Failure:
            wanted.extend(failure.variables)
            return self._blame(failure, channel, confined)

        try:
            async with self.sandbox.confine(job) as confined:
                host = StdioTarget(
                    name=self.target.name,
                    tool_filter=self.target.tool_filter,
                    command=confined.command,
                    env=confined.env,
                    cwd=confined.cwd,
                    whole_env=True,
                )
                attempt = await converse(
                    host, self.options, self.redactor, self.blank, reconsider=reconsider, stay=self.stay
                )
        except InstallError as error:
            attempt = as_failed(self.blank, _explain_install(error), self.redactor)
        return attempt, wanted

    def _blame(self, failure: Failure, channel: StdioChannel, confined: Confined) -> Failure:
        if breach := confined.breach():
            advice = "If it really needs more, raise --max-memory, --max-processes or --max-disk."
            return replace(failure, outcome="too-large", evidence=breach, advice=advice)
        if not channel.heard and (broken := self.sandbox.setup_failure(channel.stderr, channel.process.exit_code)):
            return Failure("skipped", broken, "Run `mcpcaliper doctor`.", transport="unknown", tail=failure.tail)
        if failure.variables and all(name in self.target.env for name in failure.variables):
            failure = replace(failure, advice="The server did not take the values that you passed.")
        return self._for_packages(failure)

    def _for_packages(self, failure: Failure) -> Failure:
        """The usual advice is for a command that runs with the user's rights."""
        grants = self.target.grants or Grants()
        if failure.outcome == "needs-network" and self.sandbox.confines and not grants.network:
            said = "sandbox" in failure.evidence
            return replace(
                failure,
                evidence=failure.evidence if said else f"{failure.evidence[:400]} (the sandbox has no network)",
                advice="Our sandbox caused this, and the server may be fine. If you trust it, add --network.",
            )
        if failure.outcome == "needs-credentials" and self.sandbox.confines and not grants.placeholders:
            return replace(failure, advice=f"--placeholder-credentials may show its tools. Or: {failure.advice}")
        if failure.outcome == "needs-arguments" and isinstance(self.target, PackageTarget):
            return replace(failure, advice="Add each argument with --arg, and lend it a folder with --mount.")
        return failure


def _explain_install(error: InstallError) -> Failure:
    from mcpcaliper.model.vocabulary import OUR_OUTCOMES
    from mcpcaliper.probe.local import last_lines
    from mcpcaliper.probe.startup import diagnose

    tail = last_lines(error.output)
    if error.outcome:
        ours = error.outcome in OUR_OUTCOMES
        return Failure(error.outcome, error.evidence, error.advice, transport="unknown" if ours else "no", tail=tail)
    found = diagnose(stdout="", stderr=error.output, exit_code=1)
    if found.outcome in ("needs-network", "needs-program", "runtime-version", "package-unavailable"):
        return Failure(found.outcome, f"{error.evidence}: {found.evidence}", found.advice, transport="no", tail=tail)
    advice = error.advice or "The package cannot be installed as published; -v shows the installer's output."
    return Failure("broken-package", f"{error.evidence}: {found.evidence}", advice, transport="no", tail=tail)
