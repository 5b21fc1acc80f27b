"""The server that the client talks to. The SDK speaks the protocol; the answers are the gateway's, untouched by it."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Any, cast

import mcp_types as types
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.subscriptions import (
    InMemorySubscriptionBus,
    ListenHandler,
    PromptsListChanged,
    ResourcesListChanged,
    ServerEvent,
    ToolsListChanged,
)
from mcp.shared.exceptions import MCPError
from mcp.shared.subscriptions import event_to_notification
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from mcpcaliper.model.version import VERSION
from mcpcaliper.proxy.errors import INTERNAL_ERROR, ProxyError
from mcpcaliper.proxy.front_eras import error_code, for_client, for_upstream, sendable
from mcpcaliper.proxy.front_lists import LISTS, readable_entries
from mcpcaliper.proxy.gateway import Gateway
from mcpcaliper.proxy.tools import Json
from mcpcaliper.proxy.upstream import Progress

Context = ServerRequestContext[Any, Any]

_FORWARDED = (*LISTS, "tools/call", "prompts/get", "resources/read", "completion/complete")
_EVENTS: dict[str, ServerEvent] = {
    "tools/list": ToolsListChanged(),
    "prompts/list": PromptsListChanged(),
    "resources/list": ResourcesListChanged(),
    "resources/templates/list": ResourcesListChanged(),
}
_LOCK_POLL_SECONDS = 5.0  # a client does not ask for a withheld tool, so its approval has to be looked for


class _AdmittedError(Exception):
    """The SDK has found a request well formed and in order."""


class Front:
    def __init__(self, gateway: Gateway, say: Callable[[str], None]) -> None:
        self._gateway, self._say = gateway, say
        self._bus = InMemorySubscriptionBus()
        self._announced: dict[str, Json] = {}
        self._schemas: dict[str, Json] = {}
        self.pending = 0
        """How many forwarded requests have no answer yet."""
        self.server: Server[Any] = Server(
            "mcpcaliper",
            version=VERSION,
            on_subscriptions_listen=ListenHandler(self._bus),
            get_tool_input_schema=lambda name: self._schemas.get(name),
        )
        self.server.middleware[:] = [self._answer]
        for method in _FORWARDED:
            self.server.add_request_handler(method, types.RequestParams, _admit)
        self.server.add_notification_handler("notifications/initialized", types.NotificationParams, self._relay_changes)

    async def announce_changes(self) -> None:
        """Runs until it is cancelled. Only a list that now reads differently is announced."""
        fleet, tools_change = self._gateway.fleet, self._gateway.tools.may_change
        changed = asyncio.Event()
        fleet.listeners.append(changed.set)
        while True:
            changed.clear()
            events = []
            for method, event in _EVENTS.items():
                now = await self._gateway.handle(method, {})
                if self._announced.get(method, now) != now and event not in events:
                    events.append(event)
                self._announced[method] = now
                self._note(method, now)
            for event in events:
                await self._bus.publish(event)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_LOCK_POLL_SECONDS if fleet.locked and tools_change else None):
                    await changed.wait()

    async def _answer(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        """The SDK rebuilds what a handler returns through its models, but sends a middleware's result as it is."""
        try:
            result = await call_next(ctx)
        except _AdmittedError:
            pass
        else:
            if ctx.method in ("initialize", "server/discover") and isinstance(result, dict):
                return await self._introduce(result)
            return result
        modern = ctx.protocol_version in MODERN_PROTOCOL_VERSIONS
        self.pending += 1
        try:
            return for_client(ctx.method, await self._forward(ctx), self.server.server_info_stamp if modern else None)
        except ProxyError as error:
            code = error_code(ctx.method, error.code, modern=modern)
            raise MCPError(code, sendable(error.message), sendable(error.data)) from None
        except Exception as error:  # noqa: BLE001 - our own fault in one request must not end the conversation
            self._say(f"Internal error in {ctx.method}: {error!r}")
            raise MCPError(INTERNAL_ERROR, "Internal error in the proxy") from None
        finally:
            self.pending -= 1

    async def _forward(self, ctx: Context) -> Json:
        result = await self._gateway.handle(ctx.method, for_upstream(ctx.params or {}), _progress_sink(ctx))
        if key := LISTS.get(ctx.method):
            self._note(ctx.method, result)
            return {key: readable_entries(ctx.method, sendable(result[key]), ctx.protocol_version)}
        return result

    def _note(self, method: str, listing: Json) -> None:
        self._announced.setdefault(method, listing)
        if method == "tools/list":  # for the SDK's check of Mcp-Param headers, which would list again on every call
            self._schemas = {tool["name"]: tool["inputSchema"] for tool in listing["tools"]}

    async def _introduce(self, result: Json) -> Json:
        """Everything is declared, since waiting to see what the servers have would hold up the client's start."""
        capabilities = {
            "tools": {"listChanged": self._gateway.tools.may_change},
            "prompts": {"listChanged": True},
            "resources": {"listChanged": True},
            "completions": {},
        }
        notes = await self._gateway.instructions()
        return {**result, "capabilities": capabilities, **({"instructions": sendable(notes)} if notes else {})}

    async def _relay_changes(self, ctx: Context, _params: types.NotificationParams) -> None:
        """A legacy client hears of changes unasked. The SDK cancels this when the session ends."""
        if ctx.protocol_version in MODERN_PROTOCOL_VERSIONS:
            return
        events: asyncio.Queue[ServerEvent] = asyncio.Queue()
        unsubscribe = self._bus.subscribe(events.put_nowait)
        try:
            while True:
                await ctx.session.send_notification(event_to_notification(await events.get(), {}))
        finally:
            unsubscribe()


async def _admit(_ctx: Context, _params: types.RequestParams) -> HandlerResult:
    raise _AdmittedError


def _progress_sink(ctx: Context) -> Progress | None:
    token = ((ctx.params or {}).get("_meta") or {}).get("progressToken")
    if token is None:
        return None

    async def send(params: Json) -> None:
        notification = types.Notification[Json, str](
            method="notifications/progress", params={**sendable(params), "progressToken": token}
        )
        await ctx.session.send_notification(cast(types.ServerNotification, notification), ctx.request_id)

    return send
