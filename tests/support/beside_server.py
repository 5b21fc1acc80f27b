"""beside_server.py PORT SERVER... -- CLIENT...: run the client while the server listens, and exit as the client did."""

import contextlib
import os
import socket
import subprocess
import sys
import time


def wait_for(server, port):
    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.05)
    sys.exit(f"the server never listened on port {port}")


def main(port, *words):
    cut = words.index("--")
    environment = {**os.environ, "PORT": port}
    with subprocess.Popen(words[:cut], env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL) as server:
        try:
            wait_for(server, int(port))
            return subprocess.call(words[cut + 1 :])
        finally:
            server.kill()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
