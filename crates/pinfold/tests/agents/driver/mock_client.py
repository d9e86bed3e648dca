#!/usr/bin/python3
"""Stands in for Claude Code: runs its last argument as Python, with these functions at hand."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

FOLDER = Path(os.environ["CLAUDE_CONFIG_DIR"])


def hook(payload: dict[str, Any]) -> dict[str, Any]:
    hooks = json.loads((FOLDER / "settings.json").read_text())["hooks"]["PreToolUse"]
    command = hooks[-1]["hooks"][0]["command"]
    reply = subprocess.check_output(command, shell=True, input=json.dumps(payload), text=True)
    answer: dict[str, Any] = json.loads(reply or "{}").get("hookSpecificOutput", {})
    return answer


def propose(tool: str, **fields: str) -> dict[str, Any]:
    call = {"tool_name": tool, "tool_input": fields, "cwd": os.getcwd(), "tool_use_id": "1"}
    return hook(call | {"session_id": "s", "permission_mode": "default"})


def shell(line: str) -> str:
    """The line's output, or why it was not run."""
    answer = propose("Bash", command=line)
    if answer["permissionDecision"] != "allow":
        return f"{answer['permissionDecision']}: {answer['permissionDecisionReason']}"
    words = ["bash", "-c", answer["updatedInput"]["command"]]
    return subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout


def can(mode: str, path: str) -> bool:
    """Whether this process can open the file by itself."""
    try:
        open(os.path.expanduser(path), mode).close()
    except OSError:
        return False
    return True


exec(sys.argv[-1])
