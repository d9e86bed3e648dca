// The calls that wait for the person.

import { ask } from "./api.js";
import { bullets, byId, el, fill, fromHome, handler, toast } from "./dom.js";

/** After the list changes, a click that was meant for another button must not land. */
const SETTLE_MS = 700;

let shown = "";

/** @param {import("./api.js").PendingApproval} waiting @param {string} home */
function card(waiting, home) {
  const { seal, rules, grant, consequence, content } = waiting;
  const choices = {
    once: "Allow once",
    session: grant && `Allow ${grant === "outside-read" ? "every plain outside read" : "this line"} for the session`,
    always: rules.length > 0 && `Always: save ${rules.join(" and ")}`,
    no: "Decline",
  };
  const buttons = Object.entries(choices).map(([answer, label]) => {
    const onclick = handler(async () => {
      const { note } = await ask("answer", { seal, answer });
      toast(answer === "no" ? "Declined." : `Approved${note ? `, and ${note}` : "."} Have the agent make the same call again.`);
      await refreshApprovals(home);
    });
    return label && Object.assign(el("button", answer === "once" ? "primary" : "", label), { onclick, disabled: true });
  });
  setTimeout(() => buttons.forEach((button) => button && (button.disabled = false)), SETTLE_MS);
  return el(
    "article",
    "card petition",
    el("h2", "", waiting.title, el("small", "", `${waiting.via} in ${fromHome(waiting.project, home)}`)),
    el("p", "code", waiting.subject),
    content && el("p", "code", content),
    bullets([...waiting.concerns, ...(consequence ? [consequence] : [])]),
    el("div", "bar", ...buttons),
  );
}

/** @param {string} home */
export async function refreshApprovals(home) {
  const waiting = await ask("approvals");
  const seals = waiting.map((waiting) => waiting.seal).join();
  if (seals === shown) return;
  shown = seals;
  fill(byId("approvals"), waiting.map((waiting) => card(waiting, home)));
  const count = waiting.length ? `(${waiting.length}) ` : "";
  document.title = `${count}Pinfold`;
  document.querySelectorAll("[data-view=activity]").forEach((tab) => fill(tab, [`Activity ${count}`.trim()]));
}
