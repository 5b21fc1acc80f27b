"""Requests to a model: each is held to the round's caps, and its reply is stored so that it is paid for once."""

import asyncio
import hashlib
import json
import threading
from collections.abc import Iterator
from concurrent.futures import Future, as_completed
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field, is_dataclass, replace
from typing import Any

from mcpcaliper.index import budget
from mcpcaliper.index.budget import CapReachedError, Usage
from mcpcaliper.index.config import ModelSetting
from mcpcaliper.index.journal import Kind
from mcpcaliper.index.stage import Work
from mcpcaliper.llm.chats import open_chat
from mcpcaliper.llm.conversation import Chat, Prompt, Reply
from mcpcaliper.llm.interface import AccessError, NotTakenError, RejectedError
from mcpcaliper.model.answer import Answer

__all__ = ["CapReachedError", "PaidModel", "open_model", "plan_line"]

_BYTES_PER_TOKEN = 3


@dataclass(frozen=True, kw_only=True)
class Outcome:
    reply: Reply = field(default_factory=Reply)
    rejection: Answer | None = None


OUTCOMES = Kind("model-reply", Outcome)


@dataclass(frozen=True, kw_only=True)
class _Flight:
    read: int
    written: int
    """Like `read`, the tokens that were set aside for it."""
    arrival: Future[Reply] = field(default_factory=Future)
    landed: asyncio.Event = field(default_factory=asyncio.Event)


class PaidModel:
    """For the tasks of one thread. Other threads only wait for the provider, and never touch the store."""

    def __init__(self, work: Work, setting: ModelSetting, resources: ExitStack) -> None:
        self.name = str(setting.choice)
        self.provider = setting.choice.provider
        self._work, self._setting, self._resources = work, setting, resources
        self._chat: Chat | None = None
        self._flights: dict[str, _Flight] = {}

    async def send(self, key: str, prompt: Prompt) -> Reply:
        """Raises what `Chat.send` does, or `CapReachedError`. A request goes on if its task is cancelled."""
        prompt = replace(prompt, max_output_tokens=self._setting.max_output_tokens or prompt.max_output_tokens)
        asked = _bytes([self._setting.choice.reasoning, prompt])
        key = f"{key} {self.name} {hashlib.sha256(asked).hexdigest()}"
        while (outcome := OUTCOMES.get(self._work.store, self._work.round.id, key)) is None:
            if flight := self._flights.get(key) or self._start(key, prompt, len(asked) // _BYTES_PER_TOKEN):
                await flight.landed.wait()
                self._land(key, flight)  # if that failed in the loop's callback, it fails here for the caller to see
                return flight.arrival.result()
            await next(iter(self._flights.values())).landed.wait()
            self._land_arrived()
        if outcome.rejection:
            raise RejectedError(outcome.rejection)
        return outcome.reply

    def finish(self) -> None:
        """Wait for the requests that nobody awaits any more. A further Ctrl-C gives them up."""
        if self._chat:
            self._chat.stop()
        self._land_arrived()
        if self._flights:
            self._work.say(f"Waiting for {self.name} to finish what it was sent. Ctrl-C gives that up.")
        for _ in as_completed([flight.arrival for flight in self._flights.values()]):
            self._land_arrived()

    def _start(self, key: str, prompt: Prompt, read: int) -> _Flight | None:
        """`None` if there may be room for it once the requests under way have shown their real cost."""
        estimate = budget.cost(self._setting, read, prompt.max_output_tokens)
        if objection := budget.objection(self._work, estimate):
            if self._flights:
                return None
            raise objection
        chat = self._chat = self._chat or self._resources.enter_context(_open(self._work, self._setting))
        budget.charge(self._work, estimate)  # first, so that a request counts even if we are killed
        flight = self._flights[key] = _Flight(read=read, written=prompt.max_output_tokens)
        loop = asyncio.get_running_loop()

        def arrive() -> None:
            flight.landed.set()
            self._land(key, flight)

        def fly() -> None:
            try:
                flight.arrival.set_result(chat.send(prompt))
            except Exception as error:  # noqa: BLE001 (raised again in the task that asked)
                flight.arrival.set_exception(error)
            with suppress(RuntimeError):  # the loop is closed, and `finish` takes over
                loop.call_soon_threadsafe(arrive)

        threading.Thread(target=fly, daemon=True).start()
        return flight

    def _land_arrived(self) -> None:
        for key, flight in list(self._flights.items()):
            if flight.arrival.done():
                self._land(key, flight)

    def _land(self, key: str, flight: _Flight) -> None:
        """Store the outcome, and put the real cost in the place of the estimate."""
        if self._flights.get(key) is not flight:
            return
        estimate = budget.cost(self._setting, flight.read, flight.written)
        error = flight.arrival.exception()
        outcome, real = None, estimate
        if error is None:
            reply = flight.arrival.result()
            written = reply.output_tokens or len(_bytes([reply.text, reply.calls])) // _BYTES_PER_TOKEN
            outcome, real = Outcome(reply=reply), budget.cost(self._setting, reply.input_tokens or flight.read, written)
        elif isinstance(error, RejectedError):
            outcome, real = Outcome(rejection=error.answer), Usage(calls=1)
        elif isinstance(error, AccessError | NotTakenError):
            real = Usage()
        with self._work.store.transaction():
            if outcome:
                OUTCOMES.put(self._work.store, self._work.round.id, key, outcome)
            budget.charge(self._work, real.plus(estimate, -1))
        del self._flights[key]


@contextmanager
def open_model(work: Work, setting: ModelSetting) -> Iterator[PaidModel]:
    """No key is needed until a request must really be sent."""
    with ExitStack() as resources:
        model = PaidModel(work, setting, resources)
        try:
            yield model
        finally:
            model.finish()


def plan_line(work: Work, setting: ModelSetting, requests: int) -> str:
    """What the user consents to. Contacts nothing, and raises `InputError` if the model could not be asked."""
    with _open(work, setting) as chat:
        host = chat.host
    caps, used = work.config.caps, budget.used(work)
    left = [f"{max(0, caps.model_calls - used.calls):,} requests", f"{max(0, caps.tokens - used.tokens):,} tokens"]
    if caps.spend is not None:
        left.append(f"{budget.amount(max(0, caps.spend - used.spend))} to spend")
    count = "1 request" if requests == 1 else f"{requests:,} requests"
    return f"Send up to {count} to {setting.choice} at {host}. This round's caps leave {', '.join(left)}."


def _open(work: Work, setting: ModelSetting) -> AbstractContextManager[Chat]:
    budget.check_prices(work.config.caps, setting)
    is_grader = setting is work.config.models.grade
    return open_chat(setting.choice, setting.base_url, setting.key_variable, thorough=is_grader)


def _bytes(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False, default=_plain).encode(errors="backslashreplace")


def _plain(value: Any) -> Any:
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else dict(value)
