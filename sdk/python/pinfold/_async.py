"""The engine for asyncio."""

from __future__ import annotations

import asyncio
import contextlib
import inspect
import weakref
from base64 import b64decode, b64encode
from collections.abc import AsyncIterable, Awaitable, Callable, Sequence
from os import fspath
from typing import Any

from ._connection import Connection, Options, StrPath, answer_of, as_bytes, pieces, result_of
from ._types import Answer, Decision, Diff, Json, Question, Result, Step, Stream, Undo, parse

AsyncApprover = Callable[[Question], bool | Answer | Awaitable[bool | Answer]]
Input = bytes | str | AsyncIterable[bytes | str]
OnOutput = Callable[[Stream, bytes], object]


async def _awaited(value: object) -> object:
    return await value if inspect.isawaitable(value) else value


class AsyncEngine:
    """As `Engine`. The approver and `on_output` may be coroutine functions."""

    def __init__(
        self,
        project: StrPath = ".",
        approver: AsyncApprover | None = None,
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

    async def __aenter__(self) -> AsyncEngine:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Kills its commands, and ends the session unless something else has it too."""
        await asyncio.to_thread(self._connection.close)

    async def _call(
        self, method: str, params: Json, input: Input | None = None, on_output: OnOutput | None = None
    ) -> Any:
        connection, loop = self._connection, asyncio.get_running_loop()
        inbox: asyncio.Queue[Json] = asyncio.Queue()

        def deliver(message: Json) -> None:
            # The answer to a cancelled call can outlast its loop.
            with contextlib.suppress(RuntimeError):
                loop.call_soon_threadsafe(inbox.put_nowait, message)

        call = connection.request(method, params, deliver)
        feeder = None if input is None else asyncio.create_task(self._feed(call, input, inbox))
        try:
            while "method" in (message := await inbox.get()):
                details = message["params"]
                if message["method"] == "failure":
                    raise details
                elif message["method"] == "output" and on_output:
                    await _awaited(on_output(details["stream"], b64decode(details["data"])))
                    connection.notify("ack", call)
                elif message["method"] == "approve" and self._approver:
                    answer = await _awaited(self._approver(parse(Question, details["question"])))
                    connection.send({"id": message["id"], "result": answer_of(answer)})
        except BaseException:
            connection.notify("cancel", call)
            raise
        finally:
            if feeder:
                feeder.cancel()
        return result_of(message)

    async def _feed(self, call: int, input: Input, inbox: asyncio.Queue[Json]) -> None:
        async def send(data: bytes | str) -> bool:
            for piece in pieces(data):
                if not await self._call("input", {"call": call, "data": piece}):
                    return False
            return True

        try:
            if isinstance(input, bytes | bytearray | str):
                await send(input)
            else:
                async for data in input:
                    if not await send(data):
                        break
            await self._call("input", {"call": call})
        except Exception as error:
            inbox.put_nowait({"method": "failure", "params": error})

    async def check(self, tool: str, input: Json, *, server: str | None = None) -> Decision:
        """The verdict on any tool's call. Nothing is asked, recorded or run."""
        return Decision._parse(await self._call("decide", {"tool": tool, "input": input, "server": server}))

    async def check_shell(self, line: str) -> Decision:
        return await self.check("run_command", {"command": line})

    async def check_read(self, path: StrPath) -> Decision:
        return await self.check("read_file", {"path": fspath(path)})

    async def check_write(self, path: StrPath) -> Decision:
        return await self.check("write_file", {"path": fspath(path)})

    async def check_url(self, url: str) -> Decision:
        return await self.check("fetch_url", {"url": url})

    async def authorize(self, tool: str, input: Json, *, server: str | None = None) -> None:
        """Judges a call, asks if need be and records that. If this returns, the call is yours to make."""
        await self._call("authorize", {"tool": tool, "input": input, "server": server})

    async def hook(self, client: str, payload: Json) -> Json:
        """What `pinfold hook CLIENT` would print, with this engine's approver in place of the client's prompt."""
        return dict(await self._call("hook", {"client": client, "payload": payload}))

    async def shell(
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
        `on_output`, that gets all of it instead, and the command waits while it does. Cancelling
        the task kills it. With `confined`, no answer or rule can move it to the host.
        """
        params = {"line": line, "cwd": fspath(cwd), "timeout": timeout, "limit": limit, "merge_stderr": merge_stderr}
        streams = {"stdin": input is not None, "stream": on_output is not None, "confined": confined}
        return Result._parse(await self._call("run", params | streams, input, on_output))

    async def read(self, path: StrPath) -> bytes:
        return b64decode(await self._call("read", {"path": fspath(path)}))

    async def write(self, path: StrPath, content: bytes | str) -> None:
        """Creates or replaces a file, and the folders above it."""
        await self._call("write", {"path": fspath(path), "data": b64encode(as_bytes(content)).decode()})

    async def delete(self, path: StrPath) -> None:
        await self._call("delete", {"path": fspath(path)})

    async def changes(self, step: int | None = None) -> list[Step]:
        """The steps of the session, or without one those of the project."""
        return Step._parse_all(await self._call("changes", {"step": step}))

    async def diff(self, step: int | None = None) -> Diff:
        return parse(Diff, await self._call("diff", {"step": step}))

    async def undo(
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
        return parse(Undo, await self._call("undo", {**params, "paths": [fspath(path) for path in paths]}))

    async def grant(self, name: str) -> None:
        """Grants something until the session ends, as `pinfold session allow` does."""
        await self._call("grant", {"name": name, "held": True})

    async def revoke(self, name: str) -> None:
        await self._call("grant", {"name": name, "held": False})

    async def end_session(self) -> bool:
        """Ends the session's jobs, `/tmp` and grants. Tells whether it was running."""
        return bool(await self._call("end_session", {}))
