"""The functions behind the package's public names."""

import asyncio
import json
import math
import os
from collections.abc import Mapping, Sequence
from typing import Any

from mcpcaliper.checks.assess import assess
from mcpcaliper.checks.result import CheckOptions, ServerReport
from mcpcaliper.contract.result import DiffResult
from mcpcaliper.model.attempt import Attempt
from mcpcaliper.model.errors import InputError
from mcpcaliper.model.jsontext import Parser, TooDeepError
from mcpcaliper.model.limits import DEFAULT_TIMEOUT
from mcpcaliper.model.snapshot import Snapshot
from mcpcaliper.model.target import PackageTarget, RegistryTarget, SavedTarget, Target
from mcpcaliper.model.vocabulary import PROVIDERS, TOKENIZERS, Tokenizer
from mcpcaliper.probe.attempts import known_attempt
from mcpcaliper.probe.options import ProbeOptions
from mcpcaliper.probe.run import probe
from mcpcaliper.targets.packages import equip
from mcpcaliper.targets.typed import parse_target, stdio_target

TargetLike = str | os.PathLike[str] | Sequence[str] | Target
"""A URL, a package or the path of a saved list, a command as a list of words, or a `Target`."""
Comparable = TargetLike | ServerReport | Snapshot | Sequence[Mapping[str, Any]]


def scan(
    target: TargetLike,
    *,
    env: Mapping[str, str] | None = None,
    headers: Mapping[str, str] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    tokenizer: Tokenizer = "cl100k_base",
    max_tokens: int | None = None,
    providers: Sequence[str] = (),
) -> ServerReport:
    """Measure one server. A server that fails is a report with that outcome; bad input raises `InputError`."""
    work = scan_async(
        target,
        env=env,
        headers=headers,
        timeout=timeout,
        tokenizer=tokenizer,
        max_tokens=max_tokens,
        providers=providers,
    )
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return asyncio.run(work)
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:  # a notebook already runs a loop in this thread
        return pool.submit(asyncio.run, work).result()


async def scan_async(
    target: TargetLike,
    *,
    env: Mapping[str, str] | None = None,
    headers: Mapping[str, str] | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    tokenizer: Tokenizer = "cl100k_base",
    max_tokens: int | None = None,
    providers: Sequence[str] = (),
) -> ServerReport:
    """`scan`, for use inside an event loop. Cancelling it ends the server's processes."""
    if not (math.isfinite(timeout) and timeout > 0):
        raise InputError(f"timeout must be a positive number of seconds, not {timeout}")
    options = _check_options(tokenizer, max_tokens, providers)
    attempt = await probe(_one_target(target, env or {}, headers or {}), ProbeOptions(timeout=timeout))
    return await asyncio.to_thread(assess, attempt, options)


def inspect_tools(
    tools: Sequence[Any],
    *,
    name: str = "tools",
    instructions: str | None = None,
    tokenizer: Tokenizer = "cl100k_base",
    max_tokens: int | None = None,
    providers: Sequence[str] = (),
) -> ServerReport:
    """Judge a tool list that you already hold, as plain JSON values. Nothing is started or contacted."""
    if isinstance(tools, str | bytes) or not isinstance(tools, Sequence):
        raise InputError(f"tools must be a list of tool objects, not a {type(tools).__name__}")
    try:
        copied = Parser().parse(json.dumps(list(tools)))
    except (TypeError, ValueError, RecursionError, TooDeepError) as error:
        raise InputError(f"the tools are not plain JSON: {error}") from None
    target = SavedTarget(name=name, snapshot=Snapshot(tools=tuple(copied), instructions=instructions))
    return assess(known_attempt(target), _check_options(tokenizer, max_tokens, providers))


def diff(
    old: Comparable,
    new: Comparable,
    *,
    timeout: float = DEFAULT_TIMEOUT,
    tokenizer: Tokenizer = "cl100k_base",
) -> DiffResult:
    """Compare two servers: targets as for `scan`, reports, snapshots, or lists of tools.

    A side that could not be measured gives no changes, so look at `measured` before you trust an empty `changes`.
    """
    from mcpcaliper.contract.compare import compare

    before, after = (_attempt_of(side, timeout, tokenizer) for side in (old, new))
    return compare([before], [after], (before.name, after.name), tokenizer=tokenizer)


def _attempt_of(side: Any, timeout: float, tokenizer: Tokenizer) -> Attempt:
    if isinstance(side, ServerReport):
        return side.attempt
    if isinstance(side, Snapshot):
        return known_attempt(SavedTarget(name="tools", snapshot=side))
    if isinstance(side, list | tuple) and not (side and isinstance(side[0], str | os.PathLike)):
        return inspect_tools(side, tokenizer=tokenizer).attempt
    return scan(side, timeout=timeout, tokenizer=tokenizer).attempt


def _check_options(tokenizer: Tokenizer, max_tokens: int | None, providers: Sequence[str]) -> CheckOptions:
    if tokenizer not in TOKENIZERS:
        raise InputError(f"unknown tokenizer {tokenizer!r}; choose {' or '.join(TOKENIZERS)}")
    if unknown := [name for name in providers if name not in PROVIDERS]:
        raise InputError(f"unknown provider {unknown[0]!r}; give a list out of {', '.join(PROVIDERS)}")
    return CheckOptions(tokenizer=tokenizer, max_tokens=max_tokens, providers=tuple(providers))


def _one_target(target: TargetLike, env: Mapping[str, str], headers: Mapping[str, str]) -> Target:
    if isinstance(target, Target):
        return target
    if not isinstance(target, str | os.PathLike):
        return stdio_target([os.fspath(word) for word in target], env)
    found = parse_target(os.fspath(target), headers)
    if len(found) != 1:
        raise InputError(f"{target} holds {len(found)} servers, and this function takes one")
    if isinstance(found[0], PackageTarget | RegistryTarget):
        return equip(found[0], env=env, headers=headers)
    return found[0]
