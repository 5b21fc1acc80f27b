"""Trying targets. Every target ends in one attempt, whatever the server or this code does."""

import asyncio
import errno
import shlex
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from mcpcaliper.model.attempt import Attempt, States
from mcpcaliper.model.deviation import Deviation
from mcpcaliper.model.secrets import Redactor
from mcpcaliper.model.snapshot import Snapshot, tool_name
from mcpcaliper.model.target import DisabledTarget, HttpTarget, SavedTarget, StdioTarget, Target, UnmeasuredTarget
from mcpcaliper.model.vocabulary import Liveness, State
from mcpcaliper.probe.failure import Failure
from mcpcaliper.probe.options import ProbeOptions
from mcpcaliper.wire.failures import StatusError, WireError
from mcpcaliper.wire.listing import take_snapshot
from mcpcaliper.wire.stdio import StdioConnection

if TYPE_CHECKING:
    from mcpcaliper.wire.remote import HttpConnection

_MAX_LINE = 500


def utc_now() -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())


async def probe_all(
    targets: Sequence[Target],
    options: ProbeOptions,
    concurrency: int,
    on_done: Callable[[Attempt], None] | None = None,
) -> list[Attempt]:
    """Attempts in the order of `targets`."""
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


async def probe(target: Target, options: ProbeOptions) -> Attempt:
    """List what one target offers. No tool is called, and no process is left."""
    if isinstance(target, SavedTarget | UnmeasuredTarget):
        return known_attempt(target)
    if not isinstance(target, StdioTarget | HttpTarget):
        raise TypeError(f"cannot probe a {type(target).__name__}")
    redactor = Redactor.for_target(target)
    blank = Attempt(
        name=redactor.data(target.name),
        measured_at=utc_now(),
        outcome="instrument-error",
        evidence="",
        address=redactor.text(shlex.join(target.command) if isinstance(target, StdioTarget) else target.url),
    )
    try:
        if isinstance(target, HttpTarget) and options.login:
            return await _converse_with_oauth(target, options, redactor, blank)
        return await _converse(target, options, redactor, blank)
    except Exception as error:  # noqa: BLE001 - our own bug is this target's outcome, and spares the others
        advice = "This is a fault of mcpcaliper or of this machine, and says nothing about the server."
        if isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE):
            advice = "This machine allows too few open files. Raise `ulimit -n`, or scan fewer servers at once."
        return replace(
            blank,
            evidence=_line(f"{type(error).__name__}: {error}", redactor),
            advice=advice,
        )


def known_attempt(target: SavedTarget | UnmeasuredTarget) -> Attempt:
    """The attempt for a target that needs no trying."""
    if target.recorded:
        return replace(target.recorded, name=target.name)
    when = target.measured_at or utc_now()
    if isinstance(target, UnmeasuredTarget):
        return Attempt(
            name=target.name,
            measured_at=when,
            outcome=target.outcome,
            evidence=target.evidence,
            advice=target.advice,
            disabled=isinstance(target, DisabledTarget),
        )
    return Attempt(
        name=target.name,
        measured_at=when,
        outcome="listed",
        evidence=f"the saved list holds {_count_tools(target.snapshot)}",
        address=target.path,
        snapshot=target.snapshot,
        deviations=target.deviations,
    )


def _connect(target: StdioTarget | HttpTarget, options: ProbeOptions) -> "StdioConnection | HttpConnection":
    if isinstance(target, StdioTarget):
        return StdioConnection(target)
    from mcpcaliper.wire.addresses import AddressPolicy
    from mcpcaliper.wire.remote import HttpConnection

    return HttpConnection(target, AddressPolicy.for_url(target.url, allow_private=options.allow_private))


async def _converse_with_oauth(
    target: HttpTarget, options: ProbeOptions, redactor: Redactor, blank: Attempt
) -> Attempt:
    """Start over after each new token. The attempt is that of the last conversation."""
    from mcpcaliper.probe import remote
    from mcpcaliper.wire.addresses import AddressPolicy
    from mcpcaliper.wire.oauth import Authorizer, asks_for_token

    assert options.login
    policy = AddressPolicy.for_url(target.url, allow_private=options.allow_private)
    oauth = Authorizer(target.url, options.login, policy, options.timeout)
    others = {name: value for name, value in target.headers.items() if name.lower() != "authorization"}
    own_credential = len(others) < len(target.headers) or "@" in target.url.split("/")[2]
    if not own_credential:
        await oauth.resume()
    while True:
        sent = replace(target, headers=others | {"Authorization": f"Bearer {oauth.token}"}) if oauth.token else target
        refusals: list[StatusError] = []
        attempt = await _converse(sent, options, redactor.plus(oauth.secrets), blank, refusals.append)
        if not (refusals and asks_for_token(refusals[0])) or (own_credential and not options.login.grant):
            return attempt
        if not await oauth.renew(refusals[0]):
            break
    if not (oauth.token or oauth.problem):
        return attempt
    evidence, advice = remote.explain_oauth(attempt.evidence, oauth.problem, options.login)
    redactor = redactor.plus(oauth.secrets)
    return replace(attempt, evidence=_line(evidence, redactor), advice=_line(advice, redactor))


async def _converse(
    target: StdioTarget | HttpTarget,
    options: ProbeOptions,
    redactor: Redactor,
    blank: Attempt,
    on_refusal: Callable[[StatusError], None] | None = None,
) -> Attempt:
    """`on_refusal` hears of an HTTP error from the target's own origin that ended the conversation."""
    connection = _connect(target, options)
    clock = asyncio.get_running_loop().time
    start = clock()
    timings: dict[str, float] = {}
    result: Snapshot | Failure | None = None
    try:
        async with asyncio.timeout_at(start + options.timeout):
            session = await connection.open(options.timeout)
        opened = clock()
        head_start = connection.channel.process.head_start if isinstance(connection, StdioConnection) else 0.0
        timings["connect"] = opened - start + head_start
        result = await take_snapshot(session, start + options.timeout)
        timings["list"] = clock() - opened
    except (WireError, TimeoutError) as error:
        if on_refusal and isinstance(error, StatusError):
            assert not isinstance(connection, StdioConnection)
            if not connection.client.left_home:
                on_refusal(error)
        result = _explain(error, connection, target, redactor, options.timeout)
    finally:
        await connection.close(politely=isinstance(result, Snapshot))
    channel = connection.channel
    deviations = tuple(
        Deviation(seen.kind, _line(seen.sample, redactor), seen.count)
        for seen in connection.log.freeze()
        # What a program prints while it fails to start is no breach of a protocol that it never spoke.
        if channel.heard or seen.kind != "stdout-noise"
    )
    attempt = replace(blank, deviations=deviations, timings=timings)
    if isinstance(result, Snapshot):
        if chosen := target.tool_filter:
            result = replace(result, tools=tuple(tool for tool in result.tools if chosen.keeps(tool_name(tool))))
        return _listed(attempt, result, redactor)
    return _failed(attempt, result, redactor, heard=channel.heard, negotiated=channel.version is not None)


def _explain(
    error: WireError | TimeoutError,
    connection: "StdioConnection | HttpConnection",
    target: StdioTarget | HttpTarget,
    redactor: Redactor,
    timeout: float,
) -> Failure:
    # Imported here because a scan that succeeds should not pay for the patterns of diagnosis.
    if isinstance(connection, StdioConnection):
        from mcpcaliper.probe import local

        assert isinstance(target, StdioTarget)
        return local.explain(error, connection.channel, target, redactor, timeout)
    from mcpcaliper.probe import remote

    assert isinstance(target, HttpTarget)
    return remote.explain(error, connection, target, timeout)


def _listed(attempt: Attempt, snapshot: Snapshot, redactor: Redactor) -> Attempt:
    def scrub(entries: tuple[object, ...] | None) -> tuple[object, ...] | None:
        return None if entries is None else tuple(redactor.data(list(entries)))

    return replace(
        attempt,
        outcome="listed",
        evidence=f"tools/list gave {_count_tools(snapshot)}",
        liveness="live",
        states=States("yes", "yes", "yes"),
        snapshot=replace(
            snapshot,
            tools=scrub(snapshot.tools) or (),
            prompts=scrub(snapshot.prompts),
            resources=scrub(snapshot.resources),
            resource_templates=scrub(snapshot.resource_templates),
            instructions=redactor.data(snapshot.instructions),
            protocol_version=redactor.data(snapshot.protocol_version),
            server_info=redactor.data(snapshot.server_info),
            capabilities=redactor.data(snapshot.capabilities),
        ),
    )


def _failed(attempt: Attempt, failure: Failure, redactor: Redactor, *, heard: bool, negotiated: bool) -> Attempt:
    alive = heard or failure.outcome == "needs-credentials" or failure.liveness == "live"
    liveness: Liveness = "live" if alive else failure.liveness or "unverified"
    refused = failure.outcome in ("protocol-error", "not-mcp")
    protocol: State = "yes" if negotiated else "no" if refused else "unknown"
    return replace(
        attempt,
        outcome=failure.outcome,
        evidence=_line(failure.evidence, redactor),
        advice=failure.advice and _line(failure.advice, redactor),
        liveness=liveness,
        states=States(failure.transport, protocol, failure.auth),
        output_tail=tuple(_line(line, redactor) for line in failure.tail),
    )


def _line(text: str, redactor: Redactor) -> str:
    """Redacted before it is cut, or the cut could leave half a secret."""
    text = redactor.text(text[: 16 * _MAX_LINE])
    return text if len(text) <= _MAX_LINE else text[: _MAX_LINE - 1] + "…"


def _count_tools(snapshot: Snapshot) -> str:
    return f"{len(snapshot.tools):,} tool{'s' * (len(snapshot.tools) != 1)}"
