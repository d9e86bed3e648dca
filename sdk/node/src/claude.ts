/** For the Claude Agent SDK: `query({ prompt, options: { cwd: engine.project, hooks: hooks(engine) } })`. */

import type { HookCallback, HookJSONOutput, Options } from "@anthropic-ai/claude-agent-sdk";

import type { Engine } from "./index.js";

/** In seconds. A person may take long to answer. */
const TIMEOUT = 24 * 60 * 60;

/** Judges every tool call, confines each command line, and puts questions to the engine's approver. */
export function hooks(engine: Engine): NonNullable<Options["hooks"]> {
  const judge: HookCallback = async (event, _id, { signal }) => {
    try {
      return (await engine.hook("claude", event, signal)) as HookJSONOutput;
    } catch (error) {
      return { decision: "block", reason: `Pinfold cannot judge this call: ${error}` };
    }
  };
  return { PreToolUse: [{ hooks: [judge], timeout: TIMEOUT, onFailure: "block" }], PostToolUse: [{ hooks: [judge] }] };
}
