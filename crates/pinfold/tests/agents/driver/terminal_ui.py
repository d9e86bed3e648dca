"""Run a client's terminal interface on a pty, as a person would."""

from __future__ import annotations

import fcntl
import os
import pty
import re
import select
import signal
import struct
import termios
import time
import tty
from collections.abc import Callable
from pathlib import Path

from mock_model import Json

#: What a terminal answers when asked for the cursor's place and for its own kind.
ANSWERS = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62c"}
WIDE = 137


def run_on_terminal(
    argv: list[str], env: dict[str, str], cwd: Path, timeout: float, is_done: Callable[[], bool]
) -> Json:
    """Wait until `is_done`, widen the window, see the client redraw, and quit it with Ctrl-C."""
    child, terminal = pty.fork()
    if child == 0:
        os.chdir(cwd)
        fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 30, 90, 0, 0))
        os.execvpe(argv[0], argv, env | {"PWD": str(cwd), "TERM": "xterm-256color"})
    deadline, screen, status = time.monotonic() + timeout, b"", None

    def watch(until: Callable[[], bool], seconds: float = timeout) -> bool:
        nonlocal screen, status
        end = min(deadline, time.monotonic() + seconds)
        while status is None and not until() and time.monotonic() < end:
            try:
                more = os.read(terminal, 1 << 16) if select.select([terminal], [], [], 0.1)[0] else b""
            except OSError:
                status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
                break
            screen += more
            for question, answer in ANSWERS.items():
                os.write(terminal, answer * more.count(question))
        return until()

    def press_ctrl_c() -> None:
        # A client that has left raw mode is on its way out already.
        if status is None and not termios.tcgetattr(terminal)[tty.LFLAG] & termios.ISIG:
            os.write(terminal, b"\x03")

    watch(is_done)
    watch(lambda: False, 2)
    before = len(screen)
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 30, WIDE, 0, 0))
    has_redrawn = watch(lambda: len(screen) > before + WIDE, 30)
    while status is None and time.monotonic() < deadline:
        before = len(screen)
        press_ctrl_c()
        # Some clients quit at the first. A second one would kill them on their way out, so it waits to be asked for.
        if watch(lambda: b"again" in screen[before:], 10):
            press_ctrl_c()
            watch(lambda: False, 10)
    if status is None:
        os.killpg(child, signal.SIGKILL)
        os.waitpid(child, 0)
    text = re.sub(r"\x1b\[[0-9;?<>=$ ]*[a-zA-Z]|\s+", " ", screen.decode(errors="replace"))
    return {"exit_code": status, "has_redrawn": has_redrawn, "stdout": re.sub(" +", " ", text)[-3000:], "stderr": ""}
