"""A stdio MCP server that stands in for the person at Claude Code's prompt, and always says no."""

from __future__ import annotations

import json
import sys
from typing import Any


def respond(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        return {
            "protocolVersion": params["protocolVersion"],
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "person", "version": "1"},
        }
    if method == "tools/list":
        return {"tools": [{"name": "ask", "inputSchema": {"type": "object"}}]}
    if method == "tools/call":
        answer = {"behavior": "deny", "message": "The person said no."}
        return {"content": [{"type": "text", "text": json.dumps(answer)}]}
    return {}


for line in sys.stdin:
    message = json.loads(line)
    if "id" in message:
        result = respond(message["method"], message.get("params") or {})
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
