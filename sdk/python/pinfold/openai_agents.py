"""For the OpenAI Agents SDK: `Agent(..., tools=[shell_tool(engine), apply_patch_tool(engine)])`."""

import os
import shlex
from pathlib import Path

from agents import (
    ApplyPatchOperation,
    ApplyPatchTool,
    ShellCallOutcome,
    ShellCommandOutput,
    ShellCommandRequest,
    ShellResult,
    ShellTool,
    apply_diff,
)

from ._async import AsyncEngine
from ._types import Denied, PinfoldError

#: The status of `pinfold shell` for a line that it refuses.
DENIED = 77


def shell_tool(engine: AsyncEngine, *, timeout: float = 120) -> ShellTool:
    """The SDK's shell tool, judged and confined. `timeout` applies where the model sets none."""

    async def run(line: str, seconds: float) -> ShellCommandOutput:
        try:
            result = await engine.shell(line, timeout=seconds)
        except Denied as refusal:
            return ShellCommandOutput("", str(refusal), ShellCallOutcome("exit", DENIED), line)
        outcome = ShellCallOutcome("timeout") if result.timed_out else ShellCallOutcome("exit", result.status)
        notes = "".join(f"pinfold: {note}\n" for note in result.notes)
        return ShellCommandOutput(result.stdout, result.stderr + notes, outcome, line)

    async def execute(request: ShellCommandRequest) -> ShellResult:
        action = request.data.action
        seconds = action.timeout_ms / 1000 if action.timeout_ms else timeout
        return ShellResult([await run(line, seconds) for line in action.commands], action.max_output_length)

    return ShellTool(executor=execute)


class _Editor:
    """The SDK tells the model of any exception."""

    def __init__(self, engine: AsyncEngine) -> None:
        self._engine = engine

    def _whole(self, path: str) -> Path:
        return Path(os.path.normpath(self._engine.project / Path(path).expanduser()))

    async def _move(self, old: Path, new: Path) -> None:
        """A new file would lose the old one's mode."""
        if old != new:
            line = f"{shlex.join(['mkdir', '-p', str(new.parent)])} && {shlex.join(['mv', str(old), str(new)])}"
            moved = await self._engine.shell(line, confined=True)
            if moved.status:
                raise PinfoldError(" ".join([moved.stderr, *moved.notes]))

    async def create_file(self, operation: ApplyPatchOperation) -> str:
        await self._engine.write(operation.path, apply_diff("", operation.diff or "", mode="create"))
        return f"Created {operation.path}"

    async def update_file(self, operation: ApplyPatchOperation) -> str:
        new = apply_diff((await self._engine.read(operation.path)).decode(), operation.diff or "")
        if operation.move_to:
            await self._move(self._whole(operation.path), self._whole(operation.move_to))
        await self._engine.write(operation.move_to or operation.path, new)
        return f"Updated {operation.move_to or operation.path}"

    async def delete_file(self, operation: ApplyPatchOperation) -> str:
        await self._engine.delete(operation.path)
        return f"Deleted {operation.path}"


def apply_patch_tool(engine: AsyncEngine) -> ApplyPatchTool:
    """The SDK's patch tool. Each file is judged, and each change can be undone."""
    return ApplyPatchTool(editor=_Editor(engine))
