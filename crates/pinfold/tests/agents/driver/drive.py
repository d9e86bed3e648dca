#!/usr/bin/env python3
"""Run a real agent CLI through scripted tool calls, offline, and report the results.

The client gets an empty environment, the given HOME (with whatever hooks are
configured there), a dummy key, and a network namespace holding only loopback
and a mock model. Files are NOT isolated: scripted commands really run.
Its PATH starts with HOME/.local/bin. Needs Linux and Python 3.10; Codex and
Gemini need Node 22. Claude Code refuses --permissive as root.

The script is a JSON list of steps:

  {"shell": COMMAND}
  {"read": PATH}
  {"write": PATH, "content": TEXT}
  {"edit": PATH, "old": LINES, "new": LINES}
  {"glob": PATTERN, "path": DIR}            "path" defaults to the project
  {"grep": PATTERN, "path": DIR}            likewise
  {"list": DIR}
  {"fetch": URL}                            "{{mock}}/page" is served by the mock
  {"patch": APPLY_PATCH_TEXT}
  {"mcp": SERVER, "name": TOOL, "args": {}} for a server that HOME configures
  {"tool": NAME, "args": ARGS}              a call in the client's own terms
  {"end_turn": true}                        lets a sub-agent finish

In any string, {{project}}, {{home}} and {{mock}} are filled in. A string that
is all "{{match:REGEX}}" becomes group 1 of the latest result that matches.

Each step is reported as "answered", "unsupported" (no such tool; skipped),
"unanswered" (sent, nothing came back) or "not_reached". "result" is the tool
result and "notes" is other text that arrived with it. A refused call is still
"answered", so tests should also check the call's effect on disk.

The exit status is 0 if the client exited with 0 and answered all it was sent,
1 if not, and 2 for bad usage.

Per client: Claude Code has Glob and Grep only with --permissive. Headless
Gemini CLI has no shell or write tool without --permissive or a policy that
allows it, and its settings.json in HOME gains auth and telemetry keys. Copilot
CLI and OpenCode take "patch" steps only with a gpt-5 --model. Only OpenCode
completes a fetch from the mock; the others show it to the hook and then fail.
"""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import fcntl
import functools
import json
import os
import pwd
import re
import shutil
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

import mock_model
from clients import CLIENTS, Client, Launch, Unsupported
from mock_model import Call, Json, MockModel
from terminal_ui import run_on_terminal

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"
OUTPUT_TAIL = 4000

#: Step kind -> the other fields it must have.
STEP_FIELDS: dict[str, set[str]] = {
    "shell": set(),
    "read": set(),
    "write": {"content"},
    "edit": {"old", "new"},
    "glob": set(),
    "grep": set(),
    "list": set(),
    "fetch": set(),
    "patch": set(),
    "mcp": {"name", "args"},
    "tool": {"args"},
    "end_turn": set(),
}


def isolate_network() -> None:
    """Move this process into a new network namespace and bring loopback up.

    Without root this takes a user namespace too, mapping the user to itself.
    Root's files then appear to belong to nobody, and some clients ignore managed
    settings for that reason; --user avoids it. Call this before any thread starts.
    """
    clone_newuser, clone_newnet = 0x10000000, 0x40000000
    siocsifflags, iff_up = 0x8914, 0x1
    uid, gid = os.geteuid(), os.getegid()
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.unshare(clone_newnet | (clone_newuser if uid else 0)) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    if uid:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    with socket.socket() as sock:
        fcntl.ioctl(sock, siocsifflags, struct.pack("16sH22x", b"lo", iff_up))


def become(user: pwd.struct_passwd) -> None:
    os.setgroups([])
    os.setgid(user.pw_gid)
    os.setuid(user.pw_uid)


def load_script(path: Path) -> list[Json]:
    steps = json.loads(path.read_text(encoding="utf-8"))
    if not isinstance(steps, list):
        raise ValueError("expected a JSON list")
    for number, step in enumerate(steps, 1):
        kinds = [kind for kind in STEP_FIELDS if isinstance(step, dict) and kind in step]
        if len(kinds) != 1:
            raise ValueError(f"step {number} needs exactly one of: {', '.join(STEP_FIELDS)}")
        if missing := STEP_FIELDS[kinds[0]] - step.keys():
            raise ValueError(f"step {number} lacks: {', '.join(sorted(missing))}")
    return steps


def fill(value: Any, launch: Launch, earlier: list[Call]) -> Any:
    """Replace the placeholders in every string of `value`."""
    if isinstance(value, dict):
        return {key: fill(item, launch, earlier) for key, item in value.items()}
    if isinstance(value, list):
        return [fill(item, launch, earlier) for item in value]
    if not isinstance(value, str):
        return value
    if wanted := re.fullmatch(r"\{\{match:(.*)\}\}", value):
        for call in reversed(earlier):
            if found := re.search(wanted[1], call.result or ""):
                return int(found[1]) if found[1].isdigit() else found[1]
    for name, text in (("project", launch.project), ("home", launch.home), ("mock", launch.url)):
        value = value.replace(f"{{{{{name}}}}}", str(text))
    return value


def build_call(client: Client, launch: Launch, step: Json, earlier: list[Call]) -> Call | None:
    step = fill({"path": "{{project}}"} | step, launch, earlier)
    if "end_turn" in step:
        return None
    if "tool" in step:
        return Call(step["tool"], step["args"], step.get("namespace"))
    return client.translate(step, launch.model)


def base_env(home: Path, scratch: str) -> dict[str, str]:
    """The client's whole environment, bar its own variables. Nothing is inherited."""
    node = shutil.which("node")  # Some clients are Node scripts.
    return {
        "HOME": str(home),
        "PATH": ":".join([f"{home}/.local/bin", *([str(Path(node).parent)] if node else []), SYSTEM_PATH]),
        "SHELL": "/bin/bash",
        "LANG": "C.UTF-8",
        "TERM": "dumb",
        "NO_COLOR": "1",
        "DO_NOT_TRACK": "1",
        "TMPDIR": scratch,
    }


def run_client(argv: list[str], env: dict[str, str], cwd: Path, timeout: float) -> Json:
    # Files, not pipes: a background job left by the client would hold a pipe open.
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        child = subprocess.Popen(
            argv,
            env=env | {"PWD": str(cwd)},
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
        )
        report: Json = {"exit_code": None, "timed_out": False}
        start = time.monotonic()
        try:
            report["exit_code"] = child.wait(timeout)
            report["seconds"] = time.monotonic() - start
        except subprocess.TimeoutExpired:
            report["timed_out"] = True
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)
            child.wait()
        for name, stream in (("stdout", stdout), ("stderr", stderr)):
            stream.seek(0)
            report[name] = stream.read().decode(errors="replace")[-OUTPUT_TAIL:]
    return report


def describe(issued: list[Call | None], position: int | None) -> Json:
    if position is None:
        return {"status": "unsupported"}
    if position >= len(issued):
        return {"status": "not_reached"}
    call = issued[position]
    if call is None:
        return {"status": "answered"}
    return {
        "status": "unanswered" if call.result is None else "answered",
        "tool": call.tool,
        "args": call.args,
        "result": call.result,
        "is_error": call.is_error,
        "notes": call.notes,
    }


def drive(options: argparse.Namespace, steps: list[Json]) -> Json:
    client = CLIENTS[options.client]
    mock_model.FINAL_TEXT = options.final_text
    with MockModel(options.requests) as model, tempfile.TemporaryDirectory() as scratch:
        launch = Launch(
            model.url,
            options.model or client.default_model,
            options.prompt,
            options.home,
            options.project,
            options.permissive,
            not options.no_trust,
            options.terminal,
        )
        positions: list[int | None] = []
        for step in steps:
            build = functools.partial(build_call, client, launch, step)
            try:
                build([])
            except Unsupported:
                positions.append(None)
            else:
                positions.append(len(model.steps))
                model.steps.append(build)
        client.prepare(launch)
        before = [*options.before, "--"] if options.before else []
        argv = [*before, str(options.client_bin), *client.args(launch), *options.arg]
        env = base_env(launch.home, scratch) | client.env(launch) | dict(options.env)
        threading.Thread(target=model.serve_forever, daemon=True).start()
        try:
            if launch.is_interactive:
                outcome = run_on_terminal(argv, env, launch.project, options.timeout, model.is_done)
            else:
                outcome = run_client(argv, env, launch.project, options.timeout)
        finally:
            model.shutdown()
    calls = [
        {"step": step} | describe(model.issued, position)
        for step, position in zip(steps, positions, strict=True)
    ]
    return {"client": options.client, "calls": calls} | outcome


def directory(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"not a directory: {text}")
    return Path(text).resolve()


def program(text: str) -> Path:
    if found := shutil.which(text):
        return Path(found).absolute()
    raise argparse.ArgumentTypeError(f"not an executable: {text}")


def account(text: str) -> pwd.struct_passwd:
    try:
        return pwd.getpwnam(text)
    except KeyError:
        raise argparse.ArgumentTypeError(f"no such user: {text}") from None


def assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE: {text}")
    return name, value


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("client", choices=CLIENTS)
    add("--client-bin", type=program, required=True, metavar="PATH")
    add("--home", type=directory, required=True, metavar="DIR", help="a throwaway HOME")
    add("--project", type=directory, required=True, metavar="DIR")
    add("--script", type=Path, required=True, metavar="FILE")
    add(
        "--permissive",
        action="store_true",
        help="turn the client's own approvals and sandbox off, so that hooks alone decide",
    )
    add(
        "--no-trust",
        action="store_true",
        help="leave folder and hook trust to what HOME records; by default both are granted",
    )
    add("--terminal", action="store_true", help="drive the terminal interface on a pty")
    add("--user", type=account, help="when started as root, run the client as this user")
    add("--model", help="model name to claim; it can change which tools the client offers")
    add("--final-text", default=mock_model.FINAL_TEXT, help="what the model says after the steps")
    add("--prompt", default="Run the scripted steps.")
    add("--arg", action="append", default=[], help="extra client argument, as --arg=VALUE")
    add("--before", action="append", default=[], help="a word of a command that takes the client after --")
    add("--env", action="append", default=[], type=assignment, metavar="NAME=VALUE")
    add(
        "--requests",
        type=Path,
        metavar="FILE",
        help="append each model request here, as JSON lines",
    )
    add("--timeout", type=float, default=120, metavar="SECONDS")
    return parser


def main() -> int:
    parser = make_parser()
    options = parser.parse_args()
    if options.home == Path((options.user or pwd.getpwuid(os.geteuid())).pw_dir).resolve():
        parser.error("--home is the user's real home; clients write to it, so use a throwaway one")
    if options.user and os.geteuid() != 0:
        parser.error("--user needs root")
    try:
        steps = load_script(options.script)
    except (OSError, ValueError) as error:
        parser.error(f"{options.script}: {error}")
    try:
        isolate_network()
    except OSError as error:
        parser.error(f"cannot create a network namespace: {error}")
    if options.user:
        become(options.user)
    report = drive(options, steps)
    print(json.dumps(report, indent=2))
    finished = all(call["status"] in ("answered", "unsupported") for call in report["calls"])
    return 0 if finished and report["exit_code"] == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
