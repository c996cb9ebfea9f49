"""Lists and calls through the official Python client, and prints what it saw as JSON."""

import asyncio
import json
import os
import sys

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def main():
    headers = {"authorization": f"Bearer {os.environ['TOOLBAY_KEY']}"}
    async with httpx2.AsyncClient(headers=headers, trust_env=False) as http:
        transport = streamable_http_client(f"{os.environ['TOOLBAY_URL']}/v1/mcp", http_client=http)
        async with Client(transport, mode=sys.argv[1]) as client:
            progress = []

            async def on_progress(step, _total, _message):
                progress.append(int(step))

            sums = [await client.call_tool(name, {"a": 2, "b": 3}) for name in ["old_get-sum", "new_get-sum"]]
            slow = {"duration": 0.3, "steps": 3}
            await client.call_tool("old_trigger-long-running-operation", slow, progress_callback=on_progress)
            seen = {
                "version": client.protocol_version,
                "tools": len((await client.list_tools()).tools),
                "texts": [result.content[0].text for result in sums],
                "skill": (await client.call_tool("skill_triage", {})).structured_content["content"],
                "firstProgress": progress[0],
            }
            print(json.dumps(seen))


asyncio.run(main())
