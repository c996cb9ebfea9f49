"""FastMCP as a proxy, with its connection to the upstream kept open."""

import asyncio
import sys

from fastmcp import Client
from fastmcp.server import create_proxy


async def serve(upstream, port):
    async with Client(upstream) as client:
        await create_proxy(client).run_async(
            "http", host="127.0.0.1", port=port, json_response=True, show_banner=False, log_level="error"
        )


asyncio.run(serve(sys.argv[1], int(sys.argv[2])))
