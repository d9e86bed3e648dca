"""The engine for plain Python."""

from __future__ import annotations

import threading
import weakref
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Sequence
from os import fspath
from queue import SimpleQueue
from typing import Any

from ._connection import Connection, Options, StrPath, answer_of, as_bytes, pieces, result_of
from ._types import Answer, Decision, Diff, Json, Question, Result, Step, Stream, Undo, parse

Approver = Callable[[Question], bool | Answer]
Input = bytes | str | Iterable[bytes | str]
OnOutput = Callable[[Stream, bytes], object]


class Engine:
    """Judges calls by the user's policy, and runs them confined. Threads can share one.

    The approver is called in the thread whose call needs it.
    """

    def __init__(
        self,
        project: StrPath = ".",
        approver: Approver | None = None,
        *,
        session: str | None = None,
        policy: StrPath | None = None,
        managed: Sequence[StrPath] = (),
        profile: str | None = None,
        mode: str | None = None,
        name: str = "python",
    ) -> None:
        """Without an `approver`, each question is a no. The ledger shows `name`. The rest are `pinfold`'s flags."""
        options = Options(project, policy, managed, profile, mode, session)
        self._connection, self._approver = Connection(options, name, approver is not None), approver
        self.project, self.session = self._connection.project, session
        weakref.finalize(self, self._connection.shut_down).atexit = False

    def __enter__(self) -> Engine:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Kills its commands, and ends the session unless something else has it too."""
        self._connection.close()

    def _call(self, method: str, params: Json, input: Input | None = None, on_output: OnOutput | None = None) -> Any:
        connection = self._connection
        inbox: SimpleQueue[Json] = SimpleQueue()
        call = connection.request(method, params, inbox.put)
        if input is not None:
            threading.Thread(target=self._feed, args=(call, input, inbox), daemon=True).start()
        try:
            while "method" in (message := inbox.get()):
                details = message["params"]
                if message["method"] == "failure":
                    raise details
                elif message["method"] == "output" and on_output:
                    on_output(details["stream"], b64decode(details["data"]))
                    connection.notify("ack", call)
                elif message["method"] == "approve" and self._approver:
                    answer = self._approver(parse(Question, details["question"]))
                    connection.send({"id": message["id"], "result": answer_of(answer)})
        except BaseException:
            connection.notify("cancel", call)
            raise
        return result_of(message)

    def _feed(self, call: int, input: Input, inbox: SimpleQueue[Json]) -> None:
        try:
            for data in [input] if isinstance(input, bytes | bytearray | str) else input:
                if not all(self._call("input", {"call": call, "data": piece}) for piece in pieces(data)):
                    return
            self._call("input", {"call": call})
        except Exception as error:
            inbox.put({"method": "failure", "params": error})

    def check(self, tool: str, input: Json, *, server: str | None = None) -> Decision:
        """The verdict on any tool's call. Nothing is asked, recorded or run."""
        params = {"tool": tool, "input": input, "server": server}
        answer = self._connection.exchange("decide", params)
        return Decision._parse(result_of(answer) if answer else self._call("decide", params))

    def check_shell(self, line: str) -> Decision:
        return self.check("run_command", {"command": line})

    def check_read(self, path: StrPath) -> Decision:
        return self.check("read_file", {"path": fspath(path)})

    def check_write(self, path: StrPath) -> Decision:
        return self.check("write_file", {"path": fspath(path)})

    def check_url(self, url: str) -> Decision:
        return self.check("fetch_url", {"url": url})

    def authorize(self, tool: str, input: Json, *, server: str | None = None) -> None:
        """Judges a call, asks if need be and records that. If this returns, the call is yours to make."""
        self._call("authorize", {"tool": tool, "input": input, "server": server})

    def hook(self, client: str, payload: Json) -> Json:
        """What `pinfold hook CLIENT` would print, with this engine's approver in place of the client's prompt."""
        return dict(self._call("hook", {"client": client, "payload": payload}))

    def shell(
        self,
        line: str,
        *,
        cwd: StrPath = ".",
        timeout: float | None = None,
        input: Input | None = None,
        on_output: OnOutput | None = None,
        merge_stderr: bool = False,
        limit: int | None = None,
        confined: bool = False,
    ) -> Result:
        """Judges a bash line, asks if need be, and runs it confined. Raises `Denied` if it is not run.

        The result keeps `limit` bytes of each stream (1 MiB by default), from the start and the end. With
        `on_output`, that gets all of it instead, and the command waits while it does. An exception
        in there, or Ctrl-C, kills it. With `confined`, no answer or rule can move it to the host.
        """
        params = {"line": line, "cwd": fspath(cwd), "timeout": timeout, "limit": limit, "merge_stderr": merge_stderr}
        streams = {"stdin": input is not None, "stream": on_output is not None, "confined": confined}
        return Result._parse(self._call("run", params | streams, input, on_output))

    def read(self, path: StrPath) -> bytes:
        return b64decode(self._call("read", {"path": fspath(path)}))

    def write(self, path: StrPath, content: bytes | str) -> None:
        """Creates or replaces a file, and the folders above it."""
        self._call("write", {"path": fspath(path), "data": b64encode(as_bytes(content)).decode()})

    def delete(self, path: StrPath) -> None:
        self._call("delete", {"path": fspath(path)})

    def changes(self, step: int | None = None) -> list[Step]:
        """The steps of the session, or without one those of the project."""
        return Step._parse_all(self._call("changes", {"step": step}))

    def diff(self, step: int | None = None) -> Diff:
        return parse(Diff, self._call("diff", {"step": step}))

    def undo(
        self,
        step: int | None = None,
        *,
        whole_session: bool = False,
        paths: Sequence[StrPath] = (),
        force: bool = False,
        dry_run: bool = False,
    ) -> Undo:
        """Takes back a step, by default the last of those that `changes` lists."""
        params = {"step": step, "whole_session": whole_session, "force": force, "dry_run": dry_run}
        return parse(Undo, self._call("undo", {**params, "paths": [fspath(path) for path in paths]}))

    def grant(self, name: str) -> None:
        """Grants something until the session ends, as `pinfold session allow` does."""
        self._call("grant", {"name": name, "held": True})

    def revoke(self, name: str) -> None:
        self._call("grant", {"name": name, "held": False})

    def end_session(self) -> bool:
        """Ends the session's jobs, `/tmp` and grants. Tells whether it was running."""
        return bool(self._call("end_session", {}))
