"""The commands that the packages bring."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

NODE_PROJECT = Path(os.environ["NODE_PROJECT"])


def test_the_node_client(project):
    assert subprocess.check_output(["node", NODE_PROJECT / "engine.js"], text=True, timeout=120) == "passed\n"


@pytest.mark.parametrize(
    ("installed", "program"), [(sys.prefix, "bin/pinfold"), (NODE_PROJECT, "node_modules/.bin/pinfold")]
)
def test_the_command_confines_and_its_hook_outlasts_the_package(project, tmp_path, installed, program):
    copy = shutil.copytree(installed, tmp_path / "package", symlinks=True)
    assert subprocess.call([copy / program, "run", "--", "sh", "-c", "touch inside ~/outside; exit 7"]) == 7
    assert Path("inside").exists() and not (project.parent / "outside").exists()

    subprocess.run([copy / program, "install", "claude"], check=True)
    shutil.rmtree(copy)
    hook = json.loads((project.parent / ".claude/settings.json").read_text())["hooks"]["PreToolUse"][0]["hooks"][0]
    call = {"tool_name": "Read", "tool_input": {"file_path": "~/.ssh/id_ed25519"}, "cwd": str(project)}
    reply = subprocess.check_output(hook["command"], shell=True, input=json.dumps(call), text=True)
    assert json.loads(reply)["hookSpecificOutput"]["permissionDecision"] == "deny"
