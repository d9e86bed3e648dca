// Building the page. A string only ever becomes text, with its invisible characters spelled out.

/** Controls, and characters that reorder, join or hide text. */
const INVISIBLE = /((?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}])/u;
const TOAST_MS = 6000;

/** @typedef {Node | string | false | null | undefined} Child */

/** @param {string} text @returns {(Node | string)[]} */
function visible(text) {
  return text.split(INVISIBLE).flatMap((part, index) => {
    if (index % 2 === 0) return [part];
    if (part === "\n") return [el("mark", "break", "↵"), part];
    if (part === "\t") return [el("mark", "break", "⇥"), part];
    return [el("mark", "", `U+${part.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`)];
  });
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, children) {
  parent.replaceChildren();
  for (const child of children) {
    if (child) (typeof child === "string" ? visible(child) : [child]).forEach((node) => parent.append(node));
  }
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} classes @param {Child[]} children
 */
export function el(tag, classes, ...children) {
  const element = Object.assign(document.createElement(tag), { className: classes });
  fill(element, children);
  return element;
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`The page has no ${id}.`);
  return element;
}

/** @param {string} id @returns {Record<string, FormDataEntryValue | undefined>} */
export const fields = (id) => Object.fromEntries(new FormData(/** @type {HTMLFormElement} */ (byId(id))));

/** @param {string[]} lines */
export const bullets = (lines) => el("ul", "", ...lines.map((line) => el("li", "", line)));

/** @param {string} path @param {string} home */
export const fromHome = (path, home) => (path.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path);

/** @param {number | string} time @param {boolean} exact */
export function clock(time, exact = false) {
  const date = new Date(time);
  const day = date.toDateString() === new Date().toDateString() ? "" : `${date.toLocaleDateString([], { month: "short", day: "numeric" })} `;
  return day + date.toLocaleTimeString([], { hourCycle: "h23", timeStyle: exact ? "medium" : "short" });
}

/** @param {unknown} error */
export const cause = (error) => (error instanceof Error ? error.message : String(error));

/** @param {string} id @param {string | undefined} text */
export function banner(id, text) {
  byId(id).hidden = !text;
  if (byId(id).textContent !== text) fill(byId(id), [text]);
}

let toastTimer = 0;

/** @param {string} text @param {"allow" | "deny"} tone */
export function toast(text, tone = "allow") {
  banner("toast", text);
  byId("toast").className = tone;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => banner("toast", undefined), TOAST_MS);
}

/** An event handler whose failure the person gets to see. @param {() => Promise<unknown>} action */
export const handler = (action) => (/** @type {Event} */ event) => {
  if (event.type === "submit") event.preventDefault();
  action().catch((error) => toast(cause(error), "deny"));
};
