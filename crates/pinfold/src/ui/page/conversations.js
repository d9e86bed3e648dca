// Each conversation's calls in order, with their changes and blocks, and undoing them.

import { ask } from "./api.js";
import { bullets, byId, clock, el, fill, fromHome, handler, toast } from "./dom.js";

/** @typedef {import("./api.js").Conversation} Conversation */

/** @type {Record<string, string | undefined>} */
const TONES = { allowed: "allow", approved: "allow", asked: "ask", denied: "deny", declined: "deny" };

/** @type {Conversation | undefined} */
let chosen;
let listed = "";

/** @param {string} label @param {() => Promise<unknown>} action */
const button = (label, action, classes = "") => Object.assign(el("button", classes, label), { onclick: handler(action) });

/** @param {string[]} lines */
const code = (lines) => el("div", "lines", ...lines.map((line) => el("p", "code", line)));

/** @param {Element} panel @param {object} step */
async function showDiff(panel, step) {
  const { patch, remarks } = await ask("diff", step);
  const tone = (/** @type {string} */ line) => (/^(diff |index |--- |\+\+\+ |@@)/.test(line) ? "quiet" : { "+": "allow", "-": "deny" }[line[0]] ?? "");
  const lines = patch.split("\n").slice(0, -1).map((line) => el("p", `code ${tone(line)}`, line));
  fill(panel, [lines.length ? el("div", "lines patch", ...lines) : el("p", "quiet", "No file's content differs."), bullets(remarks)]);
}

/** Shows what an undo would do, and does it only once just that has been confirmed. @param {Element} panel @param {object} request */
async function offerUndo(panel, request) {
  const plan = await ask("undo", request);
  if (plan.done) {
    toast(plan.left.length ? `Undone, except: ${plan.left.join("; ")}.` : `Undone: ${plan.title}.`, plan.left.length ? "deny" : "allow");
    return showCalls();
  }
  const choices = [
    plan.actions.length > 0 && button("Undo now", () => offerUndo(panel, { ...request, seen: plan.digest }), "primary"),
    plan.can_force && button("Replace those too", () => offerUndo(panel, { ...request, force: true, seen: null })),
    button("Cancel", async () => fill(panel, [])),
  ];
  fill(panel, [
    el("h3", "", plan.actions.length ? `Undoing ${plan.title} will:` : `There is nothing to restore for ${plan.title}.`),
    code(plan.actions),
    ...plan.left.map((part) => el("p", "ask", `Not restored: ${part}.`)),
    el("div", "bar", ...choices),
  ]);
}

/** @param {import("./api.js").ConversationCall} call @param {string} project */
function card({ time, subject, outcome, step, changes, remark, blocks }, project) {
  const panel = el("div", "panel");
  const undo = (/** @type {boolean} */ back) => () => offerUndo(panel, { project, step, back, force: false });
  const heading = [el("span", "quiet", clock(time, true)), el("b", `tag ${TONES[outcome] ?? ""}`, outcome), el("span", "code", subject), el("span", "quiet", step !== null && `step ${step}`)];
  return el(
    "article",
    "call",
    el("div", "heading", ...heading),
    changes.length > 0 && code(changes),
    remark && el("p", "quiet", remark),
    ...blocks.map((block) => el("p", "code deny", `blocked: ${block}`)),
    changes.length > 0 && el("div", "bar", button("Show the diff", () => showDiff(panel, { project, step })), button("Undo this step", undo(false)), button("Go back to before it", undo(true))),
    panel,
  );
}

async function showCalls() {
  const wanted = chosen;
  if (!wanted) return fill(byId("calls"), [el("p", "quiet note", "Nothing has been changed yet. Each conversation appears here with its first change.")]);
  const calls = await ask("conversation", wanted);
  if (wanted === chosen) fill(byId("calls"), calls.map((call) => card(call, wanted.project)));
}

/** Draws only when there is a new step, and not over a diff or a plan that is being read. @param {string} home */
export async function refreshConversations(home) {
  if (byId("conversations").hidden) return;
  const all = await ask("conversations");
  const text = JSON.stringify(all);
  if (text === listed || document.querySelector("#calls .panel:not(:empty)")) return;
  listed = text;
  chosen = all.find((each) => each.project === chosen?.project && each.session === chosen.session) ?? all[0];
  const options = all.map((each) => {
    const label = `${clock(each.time)} · ${fromHome(each.project, home)} · ${each.session ?? "no session"} · ${each.steps} step${each.steps === 1 ? "" : "s"}`;
    return Object.assign(el("option", "", label), { selected: each === chosen });
  });
  const list = /** @type {HTMLSelectElement} */ (byId("conversation"));
  fill(list, options);
  list.disabled = all.length === 0;
  list.onchange = handler(() => {
    chosen = all[list.selectedIndex];
    return showCalls();
  });
  await showCalls();
}
