// The effective policy by source, and trying a call against it.

import { ask } from "./api.js";
import { bullets, byId, el, fields, fill, fromHome, handler } from "./dom.js";

/** @param {string} level */
function tone(level) {
  if (/^(deny|never)/.test(level)) return "deny";
  if (/^(ask|protected)/.test(level)) return "ask";
  return level.endsWith("ceiling") ? "locked" : "allow";
}

/** @param {import("./api.js").PolicyState} state */
export function showPolicy({ effective, home }) {
  if (!effective) return fill(byId("sources"), []);
  const { report, headings } = effective;
  /** @param {string} level @param {string} classes @param {string} what @param {(string | undefined)[]} remarks */
  const line = (level, classes, what, remarks) =>
    el("div", "statement", el("b", `tag ${classes}`, level.replaceAll("_", " ")), el("span", "code", what), el("span", "quiet", remarks.filter(Boolean).join(" · ")));
  const cards = headings.map(([source, heading]) => {
    const lines = [...report.paths, ...report.rules, ...report.network]
      .filter((each) => each.source === source)
      .map(({ level, path, text, file, line: at }) =>
        line(level, tone(level), fromHome(path ?? text, home), [path && text, file && fromHome(file, home) + (at ? `:${at}` : "")]));
    for (const { name, value, file } of report.settings.filter((each) => each.locked && source === "managed")) {
      lines.push(line("locked", "locked", `${name} = ${value}`, [file && fromHome(file, home)]));
    }
    const card = el("details", "card", el("summary", "", el("h2", "", heading, el("small", "", String(lines.length)))), ...lines);
    return lines.length > 0 && Object.assign(card, { open: !["built_in", "dev_tools"].includes(source) });
  });
  const notes = report.notes.map((note) => note.text);
  const profile = el("h2", "", `Profile: ${report.profile}`, report.profile_locked && el("small", "", "locked by a managed source"));
  fill(byId("sources"), [el("section", "card", profile, bullets(report.sandbox), notes.length > 0 && el("div", "note", bullets(notes))), ...cards]);
}

byId("trial").onsubmit = handler(async () => {
  fill(byId("verdict"), []);
  const { verdict, code, run, reasons = [] } = await ask("try", fields("trial"));
  const place = verdict !== "deny" && run && ` · runs: ${run}`;
  fill(byId("verdict"), [
    el("p", "", el("b", `tag ${verdict}`, verdict), " ", el("span", "code quiet", code, place)),
    bullets(reasons.map((reason) => reason.text)),
  ]);
});
