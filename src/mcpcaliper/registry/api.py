"""Requests to the registry's v0.1 API, which is slow at times and fails now and then."""

import asyncio
import contextlib
import json
import re
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx2

from mcpcaliper.model.clock import retry_after
from mcpcaliper.model.deviation import DeviationLog
from mcpcaliper.model.errors import InputError
from mcpcaliper.model.jsontext import Parser, TooDeepError
from mcpcaliper.model.limits import MIB
from mcpcaliper.registry.rows import Row, read_row
from mcpcaliper.targets.typed import http_target
from mcpcaliper.wire.addresses import AddressPolicy
from mcpcaliper.wire.failures import BrokenReplyError, WireError
from mcpcaliper.wire.http_body import chunks, read_all
from mcpcaliper.wire.http_client import HttpClient

_MAX_REPLY_BYTES = 8 * MIB
_PAUSES = (0.25, 0.5, 1.0)


class RegistryError(Exception):
    """The registry gave no usable answer."""


class PassingError(RegistryError):
    """A failure that may be gone at the next try."""

    def __init__(self, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.wait = wait


class RefusedError(RegistryError):
    """The registry will not answer this request, however often it is sent."""

    def __init__(self, status: int) -> None:
        super().__init__(f"HTTP {status}")
        self.status = status


class Reply(NamedTuple):
    body: bytes
    date: str
    """The registry's own clock, as its Date header has it."""


def client_for(url: str) -> HttpClient:
    return HttpClient(url, {}, DeviationLog(), AddressPolicy.for_url(url, allow_private=False))


async def fetch_row(registry: str, name: str, version: str, timeout: float) -> Row | None:
    """None if the registry does not know it. `timeout` covers every try. Raises `RegistryError`."""
    url = f"{api_root(registry)}/servers/{quote(name, safe='')}/versions/{quote(version, safe='')}"
    client = client_for(url)
    try:
        async with asyncio.timeout(timeout):
            body = await _get_with_retries(client, asyncio.get_running_loop().time() + timeout)
    except TimeoutError:
        raise RegistryError(f"no answer within {timeout:g} s") from None
    finally:
        await client.close()
    if body is None:
        return None
    row = read_row(parse_reply(body))
    if row.name.lower() != name.lower():
        raise RegistryError("its reply is not the entry that was asked for")
    return row


def api_root(registry: str) -> str:
    """The URL that the routes follow, from one typed with or without its prefix. Raises `InputError`."""
    if not re.fullmatch(r"(?i)https?://[^?#]+", registry):
        raise InputError("the registry's URL must start with https:// or http://, and have no query")
    http_target(registry, {}, name="registry")
    return re.sub(r"(?:/v0(?:\.1)?(?:/servers)?)?/*$", "", registry) + "/v0.1"


async def _get_with_retries(client: HttpClient, deadline: float) -> bytes | None:
    for pause in _PAUSES:
        try:
            return await _get(client)
        except PassingError as error:
            wait = max(pause, error.wait or 0)
            if asyncio.get_running_loop().time() + wait >= deadline:
                raise
        await asyncio.sleep(wait)
    return await _get(client)


async def _get(client: HttpClient) -> bytes | None:
    try:
        return (await get(client, "the look-up")).body
    except RefusedError as error:
        if error.status == 404:
            return None
        raise


async def get(client: HttpClient, label: str, url: httpx2.URL | None = None, limit: int = _MAX_REPLY_BYTES) -> Reply:
    """One try, with no time limit of its own. Raises `RegistryError`."""
    try:
        async with client.exchange(label, "GET", {"Accept": "application/json"}, url=url, retry=False) as response:
            status = response.status_code
            if status in (408, 429) or status >= 500:
                raise PassingError(f"HTTP {status}", retry_after(response.headers))
            if status != 200:
                raise RefusedError(status)
            async with contextlib.aclosing(chunks(response, client.log)) as source:
                return Reply(await read_all(source, limit=limit), response.headers.get("date", ""))
    except WireError as error:
        passing = error.outcome == "unreachable" or isinstance(error, BrokenReplyError)
        raise (PassingError if passing else RegistryError)(error.evidence) from error


def parse_reply(body: bytes) -> Any:
    try:
        return Parser().parse(body.decode("utf-8-sig", errors="replace"))
    except (json.JSONDecodeError, TooDeepError):
        raise RegistryError("its reply is not usable JSON") from None
