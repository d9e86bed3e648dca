// Switching between the views, and keeping them current.

import { refreshActivity } from "./activity.js";
import { ask } from "./api.js";
import { refreshApprovals } from "./approvals.js";
import { refreshClients } from "./clients.js";
import { refreshConversations } from "./conversations.js";
import { banner, byId, cause, fill, fromHome } from "./dom.js";
import { showText } from "./editor.js";
import { showPolicy } from "./policy.js";
import { showSettings } from "./settings.js";

const POLL_MS = 1000;

let drawn = "";
let asked = 0;
let answered = 0;

/** Draws only what has changed, unless forced. Of two answers that cross, the later one counts. */
async function refreshPolicy(force = false) {
  const turn = ++asked;
  if (force) drawn = "";
  const state = await ask("policy");
  const text = JSON.stringify(state);
  answered = Math.max(answered, turn);
  if (turn === answered && text !== drawn) {
    drawn = text;
    fill(byId("project"), [fromHome(state.project, state.home)]);
    banner("broken", state.error && `Nothing runs until the policy is mended. ${state.error}`);
    showPolicy(state);
    showSettings(state, () => refreshPolicy(true));
    showText(state);
  }
  return state;
}

async function poll() {
  const approvals = refreshPolicy().then(({ home }) => Promise.all([refreshApprovals(home), refreshConversations(home)]));
  let tone = "deny";
  const trouble = await Promise.all([refreshClients(), approvals, refreshActivity()]).then(([isAnyProtected]) => {
    // Green would suggest that something is being guarded.
    tone = isAnyProtected ? "allow" : "";
    return undefined;
  }, cause);
  banner("trouble", trouble);
  Object.assign(byId("link"), { textContent: trouble ? "offline" : "live", className: `tag ${tone}` });
  setTimeout(poll, POLL_MS);
}

const tabs = [...document.querySelectorAll("nav button")];
for (const chosen of tabs) {
  chosen.addEventListener("click", () => {
    for (const tab of tabs) {
      tab.ariaCurrent = String(tab === chosen);
      byId(tab.getAttribute("data-view") ?? "").hidden = tab !== chosen;
    }
  });
}

poll();
