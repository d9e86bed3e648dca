"""For the OpenAI Agents SDK: `Agent(..., tools=[shell_tool(engine), apply_patch_tool(engine)])`."""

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
from ._types import Denied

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

    def _real(self, path: str) -> Path:
        return (self._engine.project / Path(path).expanduser()).resolve()

    async def create_file(self, operation: ApplyPatchOperation) -> str:
        await self._engine.write(operation.path, apply_diff("", operation.diff or "", mode="create"))
        return f"Created {operation.path}"

    async def update_file(self, operation: ApplyPatchOperation) -> str:
        new = apply_diff((await self._engine.read(operation.path)).decode(), operation.diff or "")
        await self._engine.write(operation.move_to or operation.path, new)
        if operation.move_to and self._real(operation.move_to) != self._real(operation.path):
            await self._engine.delete(operation.path)
        return f"Updated {operation.move_to or operation.path}"

    async def delete_file(self, operation: ApplyPatchOperation) -> str:
        await self._engine.delete(operation.path)
        return f"Deleted {operation.path}"


def apply_patch_tool(engine: AsyncEngine) -> ApplyPatchTool:
    """The SDK's patch tool. Each file is judged, and each change can be undone."""
    return ApplyPatchTool(editor=_Editor(engine))
