"""An HTTP server that listens on every interface, kept in a namespace with no route and reached through one socket.

As a program, this file is the part inside: its stdin is that socket, whose connections it passes on to the server.
"""

import asyncio
import contextlib
import socket
import subprocess
import sys

PORT = 3001


@contextlib.contextmanager
def relayed(server):
    """Yield the loopback port of `server`, a command that listens on $PORT."""
    from tests.support.isolation import without_network
    from tests.support.servers import serving

    with socket.create_server(("127.0.0.1", 0)) as door:
        command = without_network([*serving(server, PORT), sys.executable, __file__])
        command.insert(1, "--unshare-pid")
        with subprocess.Popen(command, stdin=door, stdout=subprocess.PIPE) as inside:
            try:
                assert inside.stdout.readline(), "the server did not start"
                yield door.getsockname()[1]
            finally:
                inside.kill()


async def _copy(reader, writer):
    with contextlib.closing(writer), contextlib.suppress(ConnectionError):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()


async def _connect(from_client, to_client):
    from_server, to_server = await asyncio.open_connection("127.0.0.1", PORT)
    await asyncio.gather(_copy(from_client, to_server), _copy(from_server, to_client))


async def _relay():
    server = await asyncio.start_server(_connect, sock=socket.socket(fileno=0))
    print("ready", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(_relay())
