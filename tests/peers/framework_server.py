"""A server on the official Python SDK, or on FastMCP.

Arguments: its port, `stateful` or `stateless`, and `mcp` or `fastmcp`.
"""

import sys

import uvicorn

port, mode, framework = sys.argv[1:]
is_stateless = mode == "stateless"


def work(id: int) -> str:
    return f"did {id}"


if framework == "fastmcp":
    from fastmcp import FastMCP

    server = FastMCP("peer")
    server.tool(work)
    app = server.http_app(stateless_http=is_stateless)
else:
    from mcp.server import MCPServer

    server = MCPServer("peer")
    server.tool()(work)
    app = server.streamable_http_app(stateless_http=is_stateless)


async def without_discovery(scope, receive, send):
    """Sessions exist only in the older revisions, so a stateful server is made to speak those."""
    if not is_stateless and (b"mcp-method", b"server/discover") in scope.get("headers", []):
        await send({"type": "http.response.start", "status": 400})
        await send({"type": "http.response.body"})
    else:
        await app(scope, receive, send)


uvicorn.run(without_discovery, host="127.0.0.1", port=int(port), interface="asgi3")
