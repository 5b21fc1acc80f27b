"""Walking every page of the four lists."""

import asyncio
import re
from typing import Any

from mcpcaliper.model.jsontext import compact
from mcpcaliper.model.limits import MAX_ITEMS, MAX_PAGES, MAX_TOTAL_BYTES
from mcpcaliper.model.snapshot import Snapshot
from mcpcaliper.wire.failures import METHOD_NOT_FOUND, RpcError, TooLargeError, WireError, rpc_error_in
from mcpcaliper.wire.session import Session, check_cache_fields

_SIDE_LIST_SECONDS = 15.0
_UNDECLARED_SECONDS = 3.0
_MANY_PAGES = 50  # past this, running out of time is the list's length and not the server's silence
_NO_SUCH_LIST = re.compile(r"(?i)method|no tools|unknown|unsupported|not (?:supported|implemented)|invalid request")


async def take_snapshot(session: Session, deadline: float) -> Snapshot:
    """All that the server lists, by `deadline` on the loop's clock. Only a failure of the tools is raised."""
    requests_before = session.channel.requests_sent
    try:
        async with asyncio.timeout_at(deadline):
            tools = await _list_tools(session)
    except TimeoutError:
        if (pages := session.channel.requests_sent - requests_before - 1) < _MANY_PAGES:
            raise
        raise TooLargeError(f"tools/list had not ended after {pages:,} pages, when the time ran out") from None
    return Snapshot(
        tools=tools,
        prompts=await _side_list(session, "prompts", "prompts/list", "prompts", deadline),
        resources=await _side_list(session, "resources", "resources/list", "resources", deadline),
        resource_templates=await _side_list(
            session, "resources", "resources/templates/list", "resourceTemplates", deadline
        ),
        instructions=session.instructions,
        transport=session.channel.transport,
        protocol_version=session.version,
        server_info=session.server_info,
        capabilities=session.capabilities,
    )


async def _list_tools(session: Session) -> tuple[Any, ...]:
    if "tools" in session.capabilities:
        return await _walk(session, "tools/list", "tools")
    # Servers forget to declare their tools, so ask anyway. A refusal then only confirms the declaration.
    try:
        async with asyncio.timeout(_UNDECLARED_SECONDS if session.capabilities else None):
            first = await session.request("tools/list")
    except TimeoutError:
        return ()
    except WireError as failure:
        if _is_unknown_method(failure) or (isinstance(failure, RpcError) and _NO_SUCH_LIST.search(failure.text)):
            return ()
        if isinstance(failure, RpcError) and session.capabilities:
            return ()
        raise
    tools = await _walk(session, "tools/list", "tools", [first])  # from here on, a failure cuts a list off
    if tools:
        session.channel.log.add("undeclared-capability", "tools")
    return tools


async def _side_list(
    session: Session, capability: str, method: str, key: str, deadline: float
) -> tuple[Any, ...] | None:
    """A list whose failure must not cost the tools: `None` then."""
    if capability not in session.capabilities:
        return ()
    now = asyncio.get_running_loop().time()
    try:
        async with asyncio.timeout(min(_SIDE_LIST_SECONDS, (deadline - now) / 2)):
            return await _walk(session, method, key)
    except TimeoutError:
        session.channel.log.add("list-failed", f"{method} did not finish in time")
    except WireError as failure:
        # One capability covers resources and templates, and many servers have only one of the two.
        if key == "resourceTemplates" and _is_unknown_method(failure):
            return ()
        named = method in failure.evidence
        session.channel.log.add("list-failed", failure.evidence if named else f"{method}: {failure.evidence}")
    return None


async def _walk(session: Session, method: str, key: str, fetched: list[Any] | None = None) -> tuple[Any, ...]:
    """`fetched` holds the first page's result, if the caller already has it."""
    channel = session.channel
    start_bytes = channel.bytes_read
    items: list[Any] = []
    seen: set[tuple[str, frozenset[str]]] = set()
    params: dict[str, Any] = {}
    for _ in range(MAX_PAGES):
        try:
            result = fetched.pop() if fetched else await session.request(method, params)
            page, cursor = _read_page(session, method, key, result)
        except WireError as failure:
            if params.get("cursor") == "" and not session.modern and rpc_error_in(failure):
                channel.log.add("bad-cursor", f'{method} sent nextCursor "" and then refused it')
                return tuple(items)
            raise
        # A cursor is opaque, so only the same cursor with the same content proves a loop.
        signature = (compact(cursor), _identities(page if cursor is not None else []))
        # A server that means "done" by an empty cursor starts again when it gets one back.
        restarted = params.get("cursor") == "" and page and _identities(page) == _identities(items[: len(page)])
        if signature in seen or restarted:
            channel.log.add("repeated-page", f"{method} repeats a page under cursor {compact(params.get('cursor'))}")
            return tuple(items)
        seen.add(signature)
        items += page
        if len(items) > MAX_ITEMS:
            raise TooLargeError(f"{method} holds more than the limit of {MAX_ITEMS:,} entries")
        if channel.bytes_read - start_bytes > MAX_TOTAL_BYTES:
            raise TooLargeError.of_bytes(method, MAX_TOTAL_BYTES)
        if cursor is None:
            return tuple(items)
        params = {"cursor": cursor}
    raise TooLargeError(f"{method} had not ended at the limit of {MAX_PAGES:,} pages")


def _read_page(session: Session, method: str, key: str, result: Any) -> tuple[list[Any], Any]:
    page = result.get(key) if isinstance(result, dict) else None
    if not isinstance(page, list):
        raise WireError("protocol-error", f"{method} was answered without a `{key}` array: {compact(result)}")
    if session.modern:
        if result.get("resultType", "complete") != "complete":
            raise WireError("protocol-error", f"{method} has resultType {compact(result['resultType'])}")
        check_cache_fields(session.channel, method, result)
    cursor = result.get("nextCursor")
    if "nextCursor" in result and not isinstance(cursor, str):
        session.channel.log.add("bad-cursor", f"{method} sent nextCursor {compact(cursor)}")
    return page, None if cursor is False else cursor


def _identities(page: list[Any]) -> frozenset[str]:
    return frozenset(map(_identity, page))


def _identity(item: Any) -> str:
    """Not the whole entry, since descriptions can change by themselves."""
    return compact([item.get("name"), item.get("uri"), item.get("uriTemplate")] if isinstance(item, dict) else item)


def _is_unknown_method(failure: WireError) -> bool:
    error = rpc_error_in(failure)
    return error is not None and error.code == METHOD_NOT_FOUND
