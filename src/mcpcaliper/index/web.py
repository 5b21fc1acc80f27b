"""Blocking GET requests to an address that the config names."""

import asyncio
import contextlib
import time
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import httpx2

from mcpcaliper.model.deviation import DeviationLog
from mcpcaliper.model.limits import MIB
from mcpcaliper.registry.api import RegistryError, parse_reply
from mcpcaliper.registry.sweep import is_loopback
from mcpcaliper.targets.typed import http_target
from mcpcaliper.wire.addresses import AddressPolicy
from mcpcaliper.wire.failures import BrokenReplyError, WireError
from mcpcaliper.wire.http_body import chunks, read_all, read_start
from mcpcaliper.wire.http_client import HttpClient

MAX_BYTES = 16 * MIB
_TIMEOUT = 60.0
_BACK_OFF = (2, 8)
_LOOPBACK_SHARE = 0.005


class WebError(Exception):
    """No usable answer came."""


class NoAnswerError(WebError):
    """The host is out of reach or out of order, which may pass."""


class Answer(NamedTuple):
    status: int
    headers: httpx2.Headers
    body: bytes

    def json(self) -> Any:
        try:
            return parse_reply(self.body)
        except RegistryError as error:
            raise WebError(str(error)) from None


class Web:
    def __init__(self, client: HttpClient, runner: asyncio.Runner) -> None:
        self._client, self._runner = client, runner
        self.url = client.url
        self.patience = _LOOPBACK_SHARE if is_loopback(self.url.host) else 1.0
        """What a pause of our own choosing is multiplied by."""

    def get(self, url: httpx2.URL, accept: str = "application/json") -> Answer:
        """An answer with a status below 500. Raises `WebError`."""
        for seconds in _BACK_OFF:
            with contextlib.suppress(NoAnswerError):
                return self._runner.run(self._try(url, accept))
            time.sleep(seconds * self.patience)
        return self._runner.run(self._try(url, accept))

    async def _try(self, url: httpx2.URL, accept: str) -> Answer:
        exchange = self._client.exchange("the request", "GET", {"Accept": accept}, url=url, retry=False)
        try:
            async with asyncio.timeout(_TIMEOUT), exchange as response:
                if response.status_code >= 500:
                    raise NoAnswerError(f"HTTP {response.status_code}")
                if response.status_code != 200:
                    return Answer(response.status_code, response.headers, await read_start(response))
                async with contextlib.aclosing(chunks(response, DeviationLog())) as source:
                    return Answer(200, response.headers, await read_all(source, limit=MAX_BYTES))
        except TimeoutError:
            raise NoAnswerError(f"no answer within {_TIMEOUT:g} s") from None
        except WireError as error:
            passing = error.outcome == "unreachable" or isinstance(error, BrokenReplyError)
            raise (NoAnswerError if passing else WebError)(error.evidence) from None


@contextlib.contextmanager
def open_web(url: str, credentials: Mapping[str, str], *, allow_private: bool) -> Iterator[Web]:
    """`credentials` are headers that go to the origin of `url` alone. Raises `InputError`."""
    http_target(url, {}, name="source")
    client = HttpClient(url, credentials, DeviationLog(), AddressPolicy.for_url(url, allow_private=allow_private))
    # With a factory, the runner leaves the thread's own event loop alone.
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        try:
            yield Web(client, runner)
        finally:
            runner.run(client.close())


def shown(url: str) -> str:
    """An address without the parts that may hold a key."""
    scheme, _, rest = url.partition("#")[0].partition("?")[0].partition("://")
    place, slash, path = rest.partition("/")
    return f"{scheme}://{place.rpartition('@')[2]}{slash}{path}"
