// The ledger: a list, a chart and an export, all under the same filters.

import { ask, send } from "./api.js";
import { bullets, byId, clock, el, fields, fill, handler } from "./dom.js";

const VERDICTS = ["allow", "ask", "deny"];
const BARS = 60;
const MAX_ROWS = 200;
const MINUTE_MS = 60_000;
const TYPING_MS = 200;

/** What has been read under one choice of filters. */
function begin() {
  const { grep, via, verdict, event, since, here } = fields("filters");
  const span = Number(since) * 1000;
  const filter = {
    grep: grep || null,
    via: via || null,
    verdict: verdict || null,
    event: event || null,
    since: span ? { secs: span / 1000, nanos: 0 } : null,
  };
  /** @type {Map<number, number[]>} */
  const minutes = new Map();
  return { query: { filter, here: Boolean(here) }, span, minutes, position: /** @type {unknown} */ (null), busy: false };
}

let reading = begin();
/** The clients that the filter offers. @type {Set<string>} */
const clients = new Set();

/** @param {import("./api.js").LedgerRecord} record */
function row(record) {
  const { event, verdict, subject, rule, code, run } = record;
  const label = { block: "blocked", request: `sent: ${record.status ?? "failed"}`, answer: `${record.decider === "person" ? "you" : record.decider}: ${record.answer}` }[event] ?? verdict;
  const what = { block: `${record.access} ${record.target}`, request: `${record.method} ${record.host} ${record.path}` }[event] ?? subject;
  const why = rule ?? record.note ?? record.credential ?? (code === "ALLOW" ? run : code) ?? (event === "block" ? subject : "");
  const facts = Object.entries({ Command: what !== subject && subject, Rule: rule, Source: record.source, Runs: run, Project: record.project, Session: record.session });
  return el(
    "details",
    "row",
    el("summary", "", el("span", "quiet", clock(record.time, true)), el("b", `tag ${verdict}`, label), el("span", "code", what), el("span", "code quiet", why), el("span", "quiet", record.via)),
    el("div", "", bullets((record.reasons ?? []).map((reason) => reason.text)), ...facts.map(([name, text]) => text && el("p", "quiet", `${name}: ${text}`))),
  );
}

function chart() {
  const now = Date.now();
  const oldest = [...reading.minutes.keys()].reduce((one, other) => Math.min(one, other), now - BARS * MINUTE_MS);
  const start = reading.span ? now - reading.span : oldest;
  const step = (now - start) / BARS;
  const bars = Array.from({ length: BARS }, () => [0, 0, 0]);
  for (const [minute, counts] of reading.minutes) {
    const bar = bars[Math.min(BARS - 1, Math.max(0, Math.floor((minute - start) / step)))];
    if (minute + MINUTE_MS > start) counts.forEach((count, index) => (bar[index] += count));
  }
  const tallest = Math.max(1, ...bars.map(([allowed, asked, denied]) => allowed + asked + denied));
  fill(byId("chart"), bars.map((counts, index) => {
    const parts = counts.map((count, verdict) => {
      const part = el("i", VERDICTS[verdict]);
      part.style.height = count ? `max(2px, ${(100 * count) / tallest}%)` : "0";
      return part;
    });
    const title = `${clock(start + index * step)}: ${counts.map((count, verdict) => `${count} ${VERDICTS[verdict]}`).join(", ")}`;
    return Object.assign(el("div", "", ...parts), { title });
  }));
  fill(byId("axis"), [clock(start), clock((start + now) / 2), "now"].map((text) => el("span", "", text)));
  const total = (/** @type {number} */ verdict) => bars.reduce((sum, counts) => sum + counts[verdict], 0).toLocaleString();
  fill(byId("totals"), ["allowed", "asked", "denied"].map((name, verdict) => el("div", VERDICTS[verdict], el("b", "", total(verdict)), name)));
}

/** Adds the records that are new. */
export async function refreshActivity() {
  const mine = reading;
  if (mine.busy) return;
  mine.busy = true;
  const feed = await ask("records", { ...mine.query, position: mine.position }).finally(() => (mine.busy = false));
  if (mine !== reading) return;
  const rows = byId("rows");
  if (!mine.position) rows.replaceChildren();
  mine.position = feed.position;
  for (const value of feed.clients.filter((client) => !clients.has(client))) {
    clients.add(value);
    byId("via").append(Object.assign(el("option", "", value), { value }));
  }
  for (const [minute, counts] of Object.entries(feed.minutes)) {
    const time = Date.parse(`${minute}Z`);
    if (time) mine.minutes.set(time, counts.map((count, verdict) => count + (mine.minutes.get(time)?.[verdict] ?? 0)));
  }
  rows.prepend(...feed.rows.map(row));
  [...rows.children].slice(MAX_ROWS).forEach((old) => old.remove());
  const count = rows.childElementCount;
  fill(byId("rows-note"), [count === 0 && "No record matches. New ones appear here as they are made.", count === MAX_ROWS && `These are the newest ${MAX_ROWS}. An export has all.`]);
  chart();
}

for (const format of ["csv", "jsonl"]) {
  byId(`export-${format}`).onclick = handler(async () => {
    const response = await send("export", { ...begin().query, csv: format === "csv" });
    const href = URL.createObjectURL(await response.blob());
    Object.assign(el("a", ""), { href, download: `pinfold-ledger.${format}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), MINUTE_MS);
  });
}

let typing = 0;
const refilter = handler(() => {
  reading = begin();
  return refreshActivity();
});
byId("filters").onsubmit = refilter;
byId("filters").oninput = (event) => {
  clearTimeout(typing);
  typing = setTimeout(() => refilter(event), TYPING_MS);
};
