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
ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False)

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


def encode(message: Json) -> bytes:
    line = ENCODER.encode({"jsonrpc": "2.0", **message}).encode()
    # The server could not tell which call such a message is.
    if len(line) > MAX_MESSAGE:
        raise PinfoldError("the call is larger than 16 MiB")
    return line + b"\n"


def ignore(_: Json) -> None:
    pass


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
        # The reader's thread leaves the pipe alone while no call waits in an inbox.
        self._reading, self._has_calls = threading.Lock(), SimpleQueue[None]()
        threading.Thread(target=self._read, name="pinfold", daemon=True).start()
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
        self._write(encode(message))

    def _write(self, line: bytes) -> None:
        # The reader tells each call if the server is gone.
        with self._writing, contextlib.suppress(OSError, ValueError):
            self._input.write(line)
            self._input.flush()

    def _new_call(self, method: str, params: Json) -> tuple[int, bytes]:
        if os.getpid() != self._owner:
            raise PinfoldError("a forked process needs an engine of its own")
        call = next(self._ids)
        return call, encode({"id": call, "method": method, "params": params})

    def _expect(self, call: int, inbox: Inbox) -> None:
        self._inboxes[call] = inbox
        self._has_calls.put(None)

    def request(self, method: str, params: Json, inbox: Inbox) -> int:
        """The call's output, questions and answer go to `inbox`, from another thread."""
        call, line = self._new_call(method, params)
        self._expect(call, inbox)
        if self._is_open:
            self._write(line)
        else:
            inbox({"id": call, **CLOSED})
        return call

    def exchange(self, method: str, params: Json) -> Json | None:
        """The answer to a quick call, without the cost of waking a thread. `None` if other calls are under way."""
        call, line = self._new_call(method, params)
        if self._inboxes or not self._reading.acquire(blocking=False):
            return None
        answers: list[Json] = []
        try:
            if self._is_open:
                self._inboxes[call] = answers.append
                self._write(line)
                while not answers and self._deliver_next():
                    pass
        finally:
            self._reading.release()
            # After a Ctrl-C, or the server's end, the reader takes over.
            if not answers:
                self._has_calls.put(None)
        return answers[0] if answers else CLOSED

    def notify(self, method: str, call: int) -> None:
        self.send({"method": method, "params": {"call": call}})

    def _deliver_next(self) -> bool:
        """Returns `False` once the server is gone."""
        line = self._output.readline()
        if not line:
            return False
        message = json.loads(line.decode())
        if "error" in message and message["id"] is None:
            # No call can be sure that it was not meant.
            for call, waiting in list(self._inboxes.items()):
                self.notify("cancel", call)
                waiting(message)
        elif "method" in message:
            self._inboxes.get(message["params"]["call"], ignore)(message)
        else:
            self._inboxes.pop(message["id"], ignore)(message)
        return True

    def _read(self) -> None:
        try:
            while True:
                self._has_calls.get()
                with self._reading:
                    while self._inboxes:
                        if not self._deliver_next():
                            return
        finally:
            with self._reading:
                self._is_open = False
                self._output.close()
            for call, inbox in list(self._inboxes.items()):
                inbox({"id": call, **CLOSED})

    def _say_goodbye(self) -> None:
        # It is never answered, so the reader goes on to the end of the pipe.
        self._expect(next(self._ids), ignore)
        self.send({"method": "shutdown"})

    def shut_down(self) -> None:
        # Closing the pipe is not enough, since a forked child may have it too. The collector may call
        # this in the middle of a write, and so it takes a thread of its own.
        if os.getpid() == self._owner and self._is_open:
            threading.Thread(target=self._say_goodbye, daemon=True).start()

    def close(self) -> None:
        if os.getpid() != self._owner:
            return
        self._say_goodbye()
        with self._writing, contextlib.suppress(OSError):
            self._input.close()
        self._process.wait()
