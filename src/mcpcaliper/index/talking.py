"""A model's conversation with tools, which replays from the store, and the running of several servers at once."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from mcpcaliper.index.calling import Caller, not_sent
from mcpcaliper.index.config import Caps, ModelSetting
from mcpcaliper.index.evidence import Call, Entrant
from mcpcaliper.index.journal import Kind
from mcpcaliper.index.paid import PaidModel
from mcpcaliper.index.stage import Work
from mcpcaliper.llm.conversation import Prompt, Reply, ToolResult, Turn
from mcpcaliper.llm.interface import RejectedError
from mcpcaliper.model.answer import ToolCall
from mcpcaliper.model.text import sendable

_SERVERS_AT_ONCE = 4
_CALLS = Kind("tool-call", Call)


@dataclass(frozen=True)
class Spoilt:
    """The model spoilt the conversation under this key. To replay it would end the same way."""


SPOILT = Kind("spoilt", Spoilt)


class ModelFailedError(Exception):
    """The model gave nothing usable, or its provider refused the request."""


def conversation_key(setting: ModelSetting, *parts: object) -> str:
    """With other settings it is another conversation, so a spoilt one gets a new chance."""
    return "/".join(map(str, (*parts, setting.choice, setting.choice.reasoning, setting.max_output_tokens)))


def dialect(setting: ModelSetting) -> str:
    """Whose rules for tool lists apply."""
    return "openai" if setting.choice.provider == "compatible" else setting.choice.provider


def host_of(entrant: Entrant) -> str:
    return urlsplit(entrant.endpoint.url).hostname or ""


@dataclass(kw_only=True)
class Conversation:
    work: Work
    model: PaidModel
    key: str
    system: str
    turns: list[Turn]
    max_output_tokens: int
    tools: Sequence[Mapping[str, Any]]
    most_calls: int
    call: Callable[[ToolCall], Awaitable[Call]]
    show: Callable[[Call], str] = lambda call: call.result
    reply_schema: Mapping[str, Any] | None = None
    calls: list[Call] = field(default_factory=list)

    async def until_words(self) -> Reply:
        """Calls that are not sent count too, so every model comes to an end. Raises `ModelFailedError`."""
        while len(self.calls) < self.most_calls:
            reply = await self._send(may_call=True)
            if not reply.calls:
                return reply
            made = [await self._make(asked) for asked in reply.calls]
            self.turns.append([ToolResult(text=sendable(self.show(c)), is_error=c.outcome != "reply") for c in made])
        return await self.words("No tool calls are left. Give your reply now." if self.calls else None)

    async def words(self, request: str | None) -> Reply:
        """Raises `ModelFailedError`."""
        if request:
            self.turns.append(request)
        reply = await self._send(may_call=False)
        if reply.calls:
            raise ModelFailedError("The model went on calling tools when it was asked for words.")
        return reply

    async def _send(self, *, may_call: bool) -> Reply:
        prompt = Prompt(
            system=self.system,
            turns=tuple(self.turns),
            max_output_tokens=self.max_output_tokens,
            tools=self.tools if self.most_calls else (),
            may_call=may_call,
            reply_schema=None if may_call else self.reply_schema,  # an enforced shape leaves no room for a call
        )
        try:
            reply = await self.model.send(f"{self.key}/{len(self.turns)}", prompt)
        except RejectedError as error:
            raise ModelFailedError(f"The provider refused the request: {error}") from None
        if reply.calls or reply.text.strip():  # providers refuse an empty turn
            self.turns.append(reply)
        return reply

    async def _make(self, asked: ToolCall) -> Call:
        store, round_, key = self.work.store, self.work.round.id, f"{self.key}/{len(self.calls)}"
        if (call := _CALLS.get(store, round_, key)) is None:
            if len(self.calls) < self.most_calls:
                call = await self.call(asked)
            else:
                call = not_sent(asked.name, asked.arguments, f"the limit is {self.most_calls} calls.")
            _CALLS.put(store, round_, key, call)
        self.calls.append(call)
        return call


async def for_each_server(
    work: Work, entrants: Sequence[Entrant], caps: Caps, do: Callable[[Entrant, Caller], Awaitable[None]]
) -> None:
    """An error starts no further server and cancels none, since a request under way is already paid for."""
    hosts: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
    waiting, errors, done = iter(entrants), list[Exception](), 0

    async def worker() -> None:
        nonlocal done
        while not errors and (entrant := next(waiting, None)):
            caller = Caller(work, entrant, caps, hosts[host_of(entrant)])
            try:
                await do(entrant, caller)
                done += 1
                work.progress(done, len(entrants))
            except Exception as error:  # noqa: BLE001 (raised below)
                errors.append(error)
            finally:
                await caller.close()

    work.progress(0, len(entrants))
    await asyncio.gather(*(worker() for _ in range(_SERVERS_AT_ONCE)))
    if errors:
        raise errors[0]
