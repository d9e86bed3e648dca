// Usage: revision_server.cjs PACKAGES  A server of the official SDK, for either revision. `deploy` has a form of its own.
const load = require("node:module").createRequire(`${process.argv[2]}/`)
const { McpServer, inputRequired } = load("@modelcontextprotocol/server")
const { serveStdio } = load("@modelcontextprotocol/server/stdio")

/** @param {string} text */
const say = (text) => ({ content: [{ type: "text", text }] })

serveStdio(() => {
  const server = new McpServer({ name: "demo", version: "1" }, { capabilities: { tools: {} } })
  server.registerTool("get_note", { annotations: { readOnlyHint: true } }, () => say("a note"))
  server.registerTool("wipe", {}, () => say("wiped"))
  server.registerTool("send", {}, ({ mcpReq }) => say(`sent ${mcpReq.requestState()} ${mcpReq.inputResponses}`))
  server.registerTool("deploy", {}, ({ mcpReq }) => {
    if (mcpReq.inputResponses) return say(`${mcpReq.requestState()} ${mcpReq.inputResponses.sure.action}`)
    const requestedSchema = { type: "object", properties: { allow: { type: "string" } } }
    const sure = inputRequired.elicit({ message: "Sure?", requestedSchema })
    return inputRequired({ inputRequests: { sure }, requestState: "own" })
  })
  return server
})
