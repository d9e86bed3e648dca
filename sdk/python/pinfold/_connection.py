"""The process of `pinfold serve`, and which call each of its messages belongs to."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import subprocess
import threading
import warnings
from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from ._binary import find_binary
from ._types import Json, PinfoldError, error_of

PROTOCOL = 1
MAX_MESSAGE = 16 << 20
INPUT_PIECE = 256 << 10
CLOSED = {"error": {"code": 6, "message": "the engine is closed"}}

StrPath = str | os.PathLike[str]
Inbox = Callable[[Json], object]


@dataclass
class Options:
    project: StrPath
    policy: StrPath | None
    managed: Sequence[StrPath]
    profile: str | None
    mode: str | None
    session: str | None

    def flags(self) -> list[str]:
        single = [(name, value) for name, value in vars(self).items() if name != "managed" and value is not None]
        managed = [self.managed] if isinstance(self.managed, str | os.PathLike) else self.managed
        return [f"--{name}={os.fspath(value)}" for name, value in single + [("managed", file) for file in managed]]


def result_of(message: Json) -> Any:
    if "error" in message:
        raise error_of(message["error"])
    return message["result"]


def as_bytes(data: bytes | str) -> bytes:
    return data.encode() if isinstance(data, str) else data


def pieces(data: bytes | str) -> Iterator[str]:
    whole = as_bytes(data)
    for start in range(0, len(whole), INPUT_PIECE):
        yield b64encode(whole[start : start + INPUT_PIECE]).decode()


def answer_of(answer: object) -> str:
    """Only `True` and the names of answers are a yes, so that a mistake such as an unawaited coroutine is none."""
    if answer is True:
        return "once"
    return answer if isinstance(answer, str) and answer in ("once", "session", "always") else "no"


class Connection:
    def __init__(self, options: Options, name: str, has_approver: bool) -> None:
        # In a session of its own, Ctrl-C does not end it before it has ended its commands.
        self._process = subprocess.Popen(
            [find_binary(), "serve", *options.flags()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        assert self._process.stdin and self._process.stdout
        self._input, self._output = self._process.stdin, self._process.stdout
        self._ids, self._writing = itertools.count(1), threading.Lock()
        self._inboxes: dict[int, Inbox] = {}
        self._is_open, self._owner = True, os.getpid()
        self._reader = threading.Thread(target=self._read, name="pinfold", daemon=True)
        self._reader.start()
        replies: SimpleQueue[Json] = SimpleQueue()
        try:
            self.request("initialize", {"protocol": PROTOCOL, "name": name, "approver": has_approver}, replies.put)
            hello = result_of(replies.get())
        except BaseException:
            self.close()
            raise
        self.project = Path(hello["project"])
        for warning in hello["warnings"]:
            warnings.warn(warning, stacklevel=4)

    def send(self, message: Json) -> None:
        line = json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False, allow_nan=False).encode()
        # The server could not tell which call such a message is.
        if len(line) > MAX_MESSAGE:
            raise PinfoldError("the call is larger than 16 MiB")
        # The reader tells each call if the server is gone.
        with self._writing, contextlib.suppress(OSError, ValueError):
            self._input.write(line + b"\n")
            self._input.flush()

    def request(self, method: str, params: Json, inbox: Inbox) -> int:
        """The call's output, questions and answer go to `inbox`, from the reader's thread."""
        if os.getpid() != self._owner:
            raise PinfoldError("a forked process needs an engine of its own")
        call = next(self._ids)
        self._inboxes[call] = inbox
        if self._is_open:
            self.send({"id": call, "method": method, "params": params})
        else:
            inbox({"id": call, **CLOSED})
        return call

    def notify(self, method: str, call: int) -> None:
        self.send({"method": method, "params": {"call": call}})

    def _read(self) -> None:
        try:
            for line in self._output:
                message = json.loads(line)
                if "error" in message and message["id"] is None:
                    # No call can be sure that it was not meant.
                    for call, waiting in list(self._inboxes.items()):
                        self.notify("cancel", call)
                        waiting(message)
                    continue
                if "method" in message:
                    inbox = self._inboxes.get(message["params"]["call"])
                else:
                    inbox = self._inboxes.pop(message["id"], None)
                if inbox:
                    inbox(message)
        finally:
            self._is_open = False
            self._output.close()
            for call, inbox in list(self._inboxes.items()):
                inbox({"id": call, **CLOSED})

    def shut_down(self) -> None:
        # Closing the pipe is not enough, since a forked child may have it too. The collector may call
        # this in the middle of a write, and so it takes a thread of its own.
        if os.getpid() == self._owner and self._is_open:
            threading.Thread(target=self.send, args=({"method": "shutdown"},), daemon=True).start()

    def close(self) -> None:
        if os.getpid() != self._owner:
            return
        self.send({"method": "shutdown"})
        with self._writing, contextlib.suppress(OSError):
            self._input.close()
        self._process.wait()
