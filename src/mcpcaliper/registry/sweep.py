"""Pages of the registry's list, asked for at a polite pace and again after a failure."""

import asyncio
import contextlib
import email.utils
import ipaddress
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, NamedTuple
from urllib.parse import quote

import httpx2

from mcpcaliper.model.limits import MIB
from mcpcaliper.registry.api import PassingError, RegistryError, api_root, client_for, get, parse_reply

PAUSE = 0.35  # the registry allows 180 requests a minute
_PAGE_SIZE = 100
_MAX_PAGE_BYTES = 64 * MIB
_TIMEOUT = 60.0  # replies have taken 25 s
_BACK_OFF = (1, 2, 4, 8, 16, 32, 60, 60)
_LOOPBACK_BACK_OFF_SHARE = 0.02
_MAX_WAIT = 900.0


class Page(NamedTuple):
    rows: list[Any]
    cursor: str | None
    """Of the next page."""
    served_at: datetime | None = None


def read_page(value: Any) -> Page | None:
    """None unless the value is a reply of the list, in any revision."""
    if not isinstance(value, dict) or "servers" not in value or "name" in value or "server" in value:
        return None
    metadata = value.get("metadata")
    rows = [] if value["servers"] is None and isinstance(metadata, dict) else value["servers"]
    cursor = metadata.get("nextCursor", metadata.get("next_cursor")) if isinstance(metadata, dict) else None
    return Page(rows, None if cursor in (None, "") else str(cursor)) if isinstance(rows, list) else None


class Pager:
    """Its requests raise `RegistryError` once the retries are spent. `warn` hears of each retry."""

    def __init__(self, registry: str, pause: float | None, warn: Callable[[str], None]) -> None:
        self._client = client_for(api_root(registry))
        self.root = str(self._client.url)
        """Without the credentials that may have been typed in it."""
        local = is_loopback(self._client.url.host)
        self._pause = (0.0 if local else PAUSE) if pause is None else pause
        self._back_off = [seconds * (_LOOPBACK_BACK_OFF_SHARE if local else 1) for seconds in _BACK_OFF]
        self._warn = warn
        self._has_asked = False

    async def close(self) -> None:
        await self._client.close()

    async def page(self, cursor: str | None, since: str | None) -> Page:
        """With `since`, only the rows updated later, deleted ones too."""
        query = {"limit": str(_PAGE_SIZE), "cursor": cursor, "updated_since": since}
        return await self._fetch("?" + "&".join(f"{key}={_quoted(value)}" for key, value in query.items() if value))

    async def versions(self, name: str) -> Page:
        return await self._fetch(f"/{_quoted(name)}/versions")

    async def _fetch(self, rest: str) -> Page:
        try:
            url = httpx2.URL(f"{self.root}/servers{rest}")
        except httpx2.InvalidURL as error:
            raise RegistryError(f"its cursor cannot be sent back: {error}") from None
        await asyncio.sleep(self._pause if self._has_asked else 0)
        self._has_asked = True
        for back_off in self._back_off:
            try:
                return await self._try(url)
            except PassingError as error:
                wait = max(back_off, self._pause, error.wait or 0)
                if wait > _MAX_WAIT:
                    raise PassingError(f"{error}, and it asks for a wait of {wait:,.0f} s") from None
                self._warn(f"registry: {error}; trying again in {wait:.3g} s")
            await asyncio.sleep(wait)
        return await self._try(url)

    async def _try(self, url: httpx2.URL) -> Page:
        try:
            async with asyncio.timeout(_TIMEOUT):
                reply = await get(self._client, "the list", url, _MAX_PAGE_BYTES)
        except TimeoutError:
            raise PassingError(f"no answer within {_TIMEOUT:g} s") from None
        # A gateway's error page may come with status 200, and must not pass for the end of the list.
        try:
            page = read_page(parse_reply(reply.body))
        except RegistryError as error:
            raise PassingError(str(error)) from None
        if page is None:
            raise PassingError("its reply is not a list of servers")
        with contextlib.suppress(ValueError, OverflowError):
            served_at = email.utils.parsedate_to_datetime(reply.date)
            page = page._replace(served_at=served_at.replace(tzinfo=served_at.tzinfo or UTC))
        return page


def _quoted(text: str) -> str:
    return quote(text, safe="", errors="surrogatepass")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
