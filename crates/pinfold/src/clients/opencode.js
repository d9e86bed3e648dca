// Written by `pinfold install`. Hands each tool call to Pinfold; an exception blocks the call.
// @ts-check
import { spawn } from "node:child_process"

const PROGRAM = "pinfold"
const ARGUMENTS = ["hook", "opencode"]

/**
 * @param {object} payload
 * @returns {Promise<{decision: string, reason: string | null, args: object | null}>}
 */
async function judge(payload) {
  const hook = spawn(PROGRAM, ARGUMENTS, { timeout: 60_000 })
  let [answer, complaint] = ["", ""]
  hook.stdout.setEncoding("utf8").on("data", (text) => (answer += text))
  hook.stderr.setEncoding("utf8").on("data", (text) => (complaint += text))
  hook.stdin.on("error", () => {}).end(JSON.stringify(payload))
  const status = await new Promise((resolve, reject) => hook.on("close", resolve).on("error", reject))
  if (status !== 0) throw new Error(complaint || "Pinfold's hook failed, so the call is blocked.")
  return JSON.parse(answer)
}

/** @param {{directory: string}} context */
export const Pinfold = async ({ directory }) => ({
  /**
   * @param {object} input
   * @param {{args: object}} output
   */
  "tool.execute.before": async (input, output) => {
    const { decision, reason, args } = await judge({ input, output, directory })
    if (decision !== "allow") throw new Error(reason ?? "Pinfold denies this.")
    Object.assign(output.args, args)
  },
})
