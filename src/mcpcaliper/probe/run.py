"""Trying targets. Every target ends in one attempt, whatever the server or this code does."""

import asyncio
import errno
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from mcpcaliper.model.attempt import Attempt
from mcpcaliper.model.clock import utc_now
from mcpcaliper.model.secrets import Redactor
from mcpcaliper.model.target import (
    HttpTarget,
    PackageTarget,
    RegistryTarget,
    SavedTarget,
    StdioTarget,
    Target,
    UnmeasuredTarget,
)
from mcpcaliper.probe.attempts import known_attempt, safe_line
from mcpcaliper.probe.conversation import converse, converse_with_oauth
from mcpcaliper.probe.options import ProbeOptions

if TYPE_CHECKING:
    from mcpcaliper.probe.stay import Stay

_FIT_ANY_LIMIT = 16  # so many probes fit under any system's usual limit on open files


async def probe_all(
    targets: Sequence[Target],
    options: ProbeOptions,
    concurrency: int,
    on_done: Callable[[Attempt], None] | None = None,
) -> list[Attempt]:
    """Attempts in the order of `targets`."""
    if (concurrency := min(concurrency, len(targets))) > _FIT_ANY_LIMIT:
        from mcpcaliper.probe.descriptors import room_for

        concurrency = room_for(concurrency)
    slots = asyncio.Semaphore(concurrency)

    async def one(target: Target) -> Attempt:
        async with slots:
            attempt = await probe(target, options)
        if on_done:
            on_done(attempt)
        return attempt

    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(one(target)) for target in targets]
    return [task.result() for task in tasks]


async def probe(target: Target, options: ProbeOptions, stay: "Stay | None" = None) -> Attempt:
    """List what one target offers. No tool is called, and no process is left.

    With `stay`, the open session is handed over instead, and the attempt says how it ended.
    """
    if isinstance(target, SavedTarget | UnmeasuredTarget):
        return known_attempt(target)
    redactor = Redactor.for_target(target)
    blank = Attempt(
        name=redactor.data(target.name),
        measured_at=utc_now(),
        outcome="instrument-error",
        evidence="",
        address=redactor.text(target.address),
    )
    try:
        return await _dispatch(target, options, redactor, blank, stay)
    except Exception as error:  # noqa: BLE001 - our own bug is this target's outcome, and spares the others
        advice = "This is a fault of mcpcaliper or of this machine, and says nothing about the server."
        if isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE):
            advice = "This machine allows too few open files. Raise `ulimit -n`, or scan fewer servers at once."
        return replace(blank, evidence=safe_line(f"{type(error).__name__}: {error}", redactor), advice=advice)


async def _dispatch(
    target: Target, options: ProbeOptions, redactor: Redactor, blank: Attempt, stay: "Stay | None"
) -> Attempt:
    if isinstance(target, RegistryTarget):
        from mcpcaliper.registry.lookup import resolve

        found = (stay and stay.resolved) or await resolve(target, registry=options.registry, timeout=options.timeout)
        if stay and not isinstance(found, UnmeasuredTarget):
            stay.resolved = found
        attempt = await probe(found, options, stay)
        return replace(attempt, address=attempt.address or blank.address)
    if isinstance(target, PackageTarget) or (isinstance(target, StdioTarget) and target.grants):
        from mcpcaliper.probe.confined import probe_confined

        return await probe_confined(target, options, redactor, blank, stay)
    if isinstance(target, HttpTarget) and options.login:
        return await converse_with_oauth(target, options, redactor, blank, stay)
    if isinstance(target, StdioTarget | HttpTarget):
        return await converse(target, options, redactor, blank, stay=stay)
    raise TypeError(f"cannot probe a {type(target).__name__}")
