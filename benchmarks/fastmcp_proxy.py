"""FastMCP's search proxy, for the peer's own Python: `fastmcp_proxy.py SETUP COMMAND...`.

`default` is the documented recipe. `tuned` takes the two documented savings: one upstream session for all
requests, and search results in Markdown.
"""

import asyncio
import sys

from fastmcp import Client
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy
from fastmcp.server.transforms.search import BM25SearchTransform, serialize_tools_for_output_markdown


async def serve(upstream, serializer=None):
    proxy = create_proxy(upstream)
    proxy.add_transform(BM25SearchTransform(search_result_serializer=serializer))
    await proxy.run_async(transport="stdio", show_banner=False)


async def main(setup, program, *arguments):
    transport = StdioTransport(program, list(arguments))
    if setup == "default":
        await serve(transport)
    else:
        async with Client(transport) as client:
            await serve(client, serialize_tools_for_output_markdown)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
