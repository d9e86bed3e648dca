"""For the Claude Agent SDK: `ClaudeAgentOptions(cwd=engine.project, hooks=hooks(engine))`."""

from typing import cast

from claude_agent_sdk import HookContext, HookInput, HookJSONOutput, HookMatcher
from claude_agent_sdk.types import HookEvent

from ._async import AsyncEngine

#: In seconds. A person may take long to answer.
TIMEOUT = 24 * 60 * 60


def hooks(engine: AsyncEngine) -> dict[HookEvent, list[HookMatcher]]:
    """Judges every tool call, confines each command line, and puts questions to the engine's approver."""

    async def judge(event: HookInput, _id: str | None, _context: HookContext) -> HookJSONOutput:
        try:
            return cast(HookJSONOutput, await engine.hook("claude", dict(event)))
        except Exception as error:
            return {"decision": "block", "reason": f"Pinfold cannot judge this call: {error}"}

    return {
        "PreToolUse": [HookMatcher(hooks=[judge], timeout=TIMEOUT, on_failure="block")],
        "PostToolUse": [HookMatcher(hooks=[judge])],
    }
