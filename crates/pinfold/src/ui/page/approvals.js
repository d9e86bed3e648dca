// The calls that wait for the person.

import { ask } from "./api.js";
import { bullets, byId, el, fill, fromHome, handler, toast } from "./dom.js";

/** After the list changes, a click that was meant for another button must not land. */
const SETTLE_MS = 700;

let shown = "";

/** The second half of a double click must not land on what has moved into the card's place. */
function ignoreRepeatedClick() {
  const ignore = (/** @type {MouseEvent} */ event) => {
    if (event.detail < 2) return;
    event.preventDefault();
    event.stopPropagation();
  };
  document.addEventListener("click", ignore, { capture: true, signal: AbortSignal.timeout(SETTLE_MS) });
}

/** @param {import("./api.js").PendingApproval} waiting @param {string} home */
function card(waiting, home) {
  const { seal, always, grant, consequence, content } = waiting;
  const choices = {
    once: "Allow once",
    session: grant && `Allow ${grant === "outside-read" ? "every plain outside read" : "this line"} for the session`,
    always: always && `Always: save ${always}`,
    no: "Decline",
  };
  const buttons = Object.entries(choices).map(([answer, label]) => {
    const onclick = handler(async () => {
      enable(false);
      ignoreRepeatedClick();
      const { note } = await ask("answer", { seal, answer }).catch((error) => {
        enable(true);
        throw error;
      });
      toast(answer === "no" ? "Declined." : `Approved${note ? `, and ${note}` : "."} Have the agent make the same call again.`);
      await refreshApprovals(home);
    });
    return label && Object.assign(el("button", answer === (waiting.declined ? "no" : "once") ? "primary" : "", label), { onclick, disabled: true });
  });
  /** @param {boolean} on @returns {void} */
  const enable = (on) => buttons.forEach((button) => button && (button.disabled = !on));
  setTimeout(() => enable(true), SETTLE_MS);
  return el(
    "article",
    "card petition",
    el(
      "div",
      "bar",
      el("h2", "", waiting.title, el("small", "", `${waiting.via} in ${fromHome(waiting.project, home)}`)),
      waiting.declined && el("b", "tag deny", "declined before"),
    ),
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
