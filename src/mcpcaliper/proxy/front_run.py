"""The life of a proxy process: start the servers, serve the client, and end with everything it started."""

import asyncio
import contextlib
import logging
import os
import signal
from collections.abc import Callable
from importlib import import_module

from mcpcaliper.proxy.front_address import Listener
from mcpcaliper.proxy.gateway import Gateway

Descriptors = tuple[int, int]


def claim_stdio() -> Descriptors:
    """Private copies of stdin and stdout. Whatever else reads or prints from now on misses the protocol."""
    claimed = os.dup(0), os.dup(1)
    with open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return claimed


async def run(gateway: Gateway, client: Listener | Descriptors, say: Callable[[str], None]) -> int:
    """Returns the exit code: 130 after Ctrl-C, and otherwise 0."""
    logging.getLogger().addHandler(_Saying(say))
    received: list[int] = []
    async with gateway.fleet.running():
        serving = asyncio.create_task(_serve(gateway, client, say))
        loop = asyncio.get_running_loop()

        def stop(number: int) -> None:
            received.append(number)
            serving.cancel()

        for number in (getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)):
            if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                with contextlib.suppress(NotImplementedError):  # on Windows, Ctrl-C cancels this task instead
                    loop.add_signal_handler(number, stop, number)
        try:
            await serving
        except asyncio.CancelledError:
            if not received:
                raise
    return 130 if signal.SIGINT in received else 0


async def _serve(gateway: Gateway, client: Listener | Descriptors, say: Callable[[str], None]) -> None:
    # The SDK takes about as long to load as a server takes to boot, so the two are overlapped.
    transport = "front_http" if isinstance(client, Listener) else "front_stdio"
    await asyncio.to_thread(import_module, f"mcpcaliper.proxy.{transport}")
    from mcpcaliper.proxy.front import Front

    front = Front(gateway, say)
    announcing = asyncio.create_task(front.announce_changes())
    try:
        if isinstance(client, Listener):
            from mcpcaliper.proxy.front_http import serve_http

            say(f"Listening on {client.url}")
            await serve_http(front, client)
        else:
            from mcpcaliper.proxy.front_stdio import serve_stdio

            await serve_stdio(front, *client)
    finally:
        announcing.cancel()


class _Saying(logging.Handler):
    """The libraries' warnings may quote a client, so they take the same way out as our own messages."""

    def __init__(self, say: Callable[[str], None]) -> None:
        super().__init__(logging.WARNING)
        self._say = say

    def emit(self, record: logging.LogRecord) -> None:
        cause = f": {record.exc_info[1]!r}" if record.exc_info else ""
        self._say(f"{record.getMessage()}{cause}"[:1000])
