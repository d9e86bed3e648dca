/** The Claude Agent SDK with Pinfold's hooks. Prints the subject of each question. */

import { query } from "@anthropic-ai/claude-agent-sdk";
import { Engine, type Question } from "pinfold";
import { hooks } from "pinfold/claude";

function approver({ subject }: Question): boolean {
  console.log(subject);
  return !subject.includes("asked-no");
}

const engine = await Engine.open({ approver });
const options = { cwd: engine.project, hooks: hooks(engine), model: "claude-sonnet-4-6" };
for await (const message of query({ prompt: "go", options })) console.error(message.type);
await engine.close();
