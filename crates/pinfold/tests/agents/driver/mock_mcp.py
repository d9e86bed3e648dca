"""A stdio MCP server whose tools are listed in `tools.json`. Each says whether it runs confined."""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import Any


def respond(method: str, params: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize" and "protocolVersion" in params:
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "mock", "version": "1"}}
        return about | {"protocolVersion": params["protocolVersion"]}
    if method == "tools/list":
        return {"tools": json.loads(Path("tools.json").read_text())}
    if method == "tools/call":
        text = f"{params['name']} {'PINFOLD_SANDBOX' in os.environ}"
        if token := os.environ.get("BOX_TOKEN"):
            has_key = any("dummy" in value for value in os.environ.values())
            text += f" {token} {'with a key' if has_key else 'alone'}"
        return {"content": [{"type": "text", "text": text}]}
    return {}


for line in sys.stdin:
    message = json.loads(line)
    if "id" not in message:
        continue
    result = respond(message["method"], message.get("params") or {})
    print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
