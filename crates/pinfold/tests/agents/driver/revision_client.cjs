// Usage: revision_client.cjs REVISION CALLS SERVER...  Makes each [tool, arguments, action] in CALLS, and answers its
// forms with that action. Prints for each whether it failed, how many forms came, and its text.
const { Client } = require("@modelcontextprotocol/client")
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio")

/** @param {string} revision @param {string} calls @param {string} command @param {string[]} args */
async function main(revision, calls, command, ...args) {
  const versionNegotiation = { mode: revision === "legacy" ? "legacy" : { pin: revision } }
  const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: {} }, versionNegotiation })
  let [action, forms] = ["decline", 0]
  client.setRequestHandler("elicitation/create", () => {
    forms += 1
    return action === "accept" ? { action, content: { allow: "once" } } : { action }
  })
  await client.connect(new StdioClientTransport({ command, args, env: process.env }))
  const results = []
  for (const [name, input, answer] of JSON.parse(calls)) {
    ;[action, forms] = [answer, 0]
    const result = await client.callTool({ name, arguments: input })
    results.push([result.isError === true, forms, result.content[0].text])
  }
  // Last, so that a wrapper has to list the tools by itself.
  const { tools } = await client.listTools()
  await client.close()
  console.log(JSON.stringify({ results, tools: tools.length }))
}

main(...process.argv.slice(2))
