// Which agent clients go through Pinfold, and how to start.

import { ask } from "./api.js";
import { byId, el, fill } from "./dom.js";

/** Clients' settings change seldom, and are many files to read. */
const REFRESH_MS = 3000;

let shown = "";
let readAt = -Infinity;
let isAnyProtected = false;

/** Sets what stands in backticks as code. @param {string} text */
const sentence = (text) => el("p", "", ...text.split("`").map((part, index) => (index % 2 ? el("span", "code", part) : part)));

/** Tells whether any client is protected. */
export async function refreshClients() {
  if (performance.now() - readAt < REFRESH_MS) return isAnyProtected;
  const all = await ask("clients");
  readAt = performance.now();
  isAnyProtected = all.some((client) => client.protected);
  const text = JSON.stringify(all);
  if (text === shown) return isAnyProtected;
  shown = text;
  const found = all.filter((client) => client.present || client.protected);
  const tags = found.map((client) => el("span", `tag ${client.protected ? "allow" : "ask"}`, `${client.title}: ${client.protected ? "protected" : "not protected"}`));
  const problems = found.flatMap((client) => client.problems.map((problem) => sentence(`${client.title}: ${problem}`)));
  const start = `No client was found here. For the one that you use, run \`pinfold install NAME\` in a terminal, where NAME is one of ${all.map(({ client }) => client).join(", ")}.`;
  byId("clients").className = isAnyProtected ? "card" : "card notice";
  fill(byId("clients"), [
    el("div", "bar", el("h2", "", isAnyProtected ? "Clients" : "No client is protected yet"), ...tags),
    ...problems,
    found.length === 0 && sentence(start),
    !isAnyProtected && sentence("Then start the client anew, and its calls appear below. To confine one command, use `pinfold run -- COMMAND`."),
  ]);
  return isAnyProtected;
}
