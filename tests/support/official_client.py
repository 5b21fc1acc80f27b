"""official_client.py TRANSPORT CALLS ARGUMENTS...: print what each official client sees of `proxy ARGUMENTS`."""

import asyncio
import json
import os
import subprocess
import sys

from mcp import Client, StdioServerParameters

from scripts import installer
from tests.support.cli import executable
from tests.support.front import MODERN, address_of, proxy
from tests.support.paths import CACHE, ROOT


async def python_client(era, calls, peer):
    server = peer[0] if len(peer) == 1 else StdioServerParameters(command=peer[0], args=peer[1:], env=dict(os.environ))
    async with Client(server, mode="legacy" if era == "legacy" else "auto") as client:
        tools = [tool.name for tool in (await client.list_tools()).tools]
        prompts = [prompt.name for prompt in (await client.list_prompts()).prompts]
        await client.list_resources()
        results = [(await client.call_tool(*call)).model_dump(mode="json", by_alias=True) for call in json.loads(calls)]
        return {"version": client.protocol_version, "tools": tools, "prompts": prompts, "results": results}


def seen_by(client, era, calls, peer):
    if client == "python":
        return asyncio.run(python_client(era, calls, peer))
    folder = (
        CACHE / installer.SERVERS.name / {"typescript-1": "everything", "typescript-2": "typescript-client"}[client]
    )
    script = ROOT / "tests" / "support" / "official_client.mjs"
    return json.loads(subprocess.check_output(["node", script, folder, era, calls, *peer], timeout=90))


OVER_HTTP = [("python", "legacy"), ("python", MODERN), ("typescript-1", "legacy")]
OVER_HTTP += [("typescript-2", "legacy"), ("typescript-2", MODERN)]
# Each of these starts a proxy of its own. test_front.py has the other pairs of era and transport.
OVER_STDIO = [("python", MODERN), ("typescript-1", "legacy"), ("typescript-2", MODERN)]


def main(transport, calls, *arguments):
    if transport == "stdio":
        return [[*pair, seen_by(*pair, calls, [executable(), "proxy", *arguments])] for pair in OVER_STDIO]
    with proxy("--http", 0, *arguments) as process:
        url = address_of(process)
        return [[*pair, seen_by(*pair, calls, [url])] for pair in OVER_HTTP]


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
