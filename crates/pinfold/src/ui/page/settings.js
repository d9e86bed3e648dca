// The policy's switches and lists as a form, which is made from the format's schema.

import { ask } from "./api.js";
import { byId, el, fill, fromHome, handler, toast } from "./dom.js";

/**
 * @typedef {import("./api.js").Schema} Schema
 * @typedef {import("./api.js").Effective} Effective
 * @typedef {(edit: string, key: string, value: string) => Promise<void>} Save
 */

/** Keys that only the editor changes. */
const TEXT_ONLY = ["version", "test", "classifier"];

/** @param {string} key */
const title = (key) => (key === "mcp" ? "MCP" : key.replaceAll("_", " ").replace(/^(mcp|lsp)|^./, (start) => start.toUpperCase()));

/** @param {string} key @param {Effective} effective @returns {Omit<import("./api.js").Switch, "name">} */
function current(key, { report }) {
  if (key === "profile") return { value: report.profile, locked: report.profile_locked };
  const denials = report.rules.filter((rule) => rule.text === `${key} = true`);
  const managed = denials.find((rule) => rule.locked);
  return report.settings.find((each) => each.name === key) ?? { value: denials.length > 0, locked: Boolean(managed), file: managed?.file };
}

/** @param {string} key @param {Schema} schema @param {Effective} effective @param {string} home @param {Save} save */
function switchFor(key, schema, effective, home, save) {
  const { value, locked, file } = current(key, effective);
  const names = schema.enum && [...new Set([...schema.enum, String(value)])];
  const control = names
    ? Object.assign(el("select", "", ...names.map((name) => el("option", "", name))), { value })
    : Object.assign(el("input", ""), schema.type !== "boolean" ? { value, size: 8 } : { type: "checkbox", role: "switch", checked: value === true });
  const onchange = handler(() => save("set", key, "checked" in control && schema.type === "boolean" ? String(control.checked) : control.value));
  return [locked && el("b", "tag locked", `locked by ${file ? fromHome(file, home) : "a managed source"}`), Object.assign(control, { id: key, ariaLabel: key, disabled: locked, onchange })];
}

/** @param {string} key @param {Effective} effective @param {Save} save */
function listFor(key, effective, save) {
  const entries = effective.entries.filter((entry) => entry.key === key).map(({ text, source, file }) => {
    const remove = Object.assign(el("button", "", "×"), { ariaLabel: `Remove ${text}`, onclick: handler(() => save("remove", key, text)) });
    const isOwn = source === "user";
    return Object.assign(el("span", isOwn ? "entry" : "entry locked", el("span", "code", text), isOwn ? remove : el("small", "", `${source}, locked`)), { title: file });
  });
  const input = Object.assign(el("input", "code"), { id: key, ariaLabel: `New entry for ${key}`, required: true, autocomplete: "off" });
  const onsubmit = handler(() => save("add", key, input.value));
  return [...entries, Object.assign(el("form", "", input, el("button", "", "Add")), { onsubmit })];
}

/** @param {import("./api.js").PolicyState} state @param {() => Promise<unknown>} redraw */
export function showSettings({ schema, effective, home, revision }, redraw) {
  const form = byId("settings");
  if (!schema || !effective) {
    return fill(form, [el("p", "card note", "The form needs a valid policy in TOML. Use the editor.")]);
  }
  /** @type {Save} */
  const save = async (edit, key, value) => {
    try {
      await ask("change", { revision, edit, key, value });
      if (edit === "add") Object.assign(byId(key), { value: "" });
    } finally {
      await redraw();
    }
    toast("Saved. It applies to the next call.");
  };
  /** @param {string} key @param {Schema} each */
  const setting = (key, each) => {
    const control = each.type === "array" ? listFor(key, effective, save) : switchFor(key, each, effective, home, save);
    const help = (each.description ?? "").split("`").map((part, index) => (index % 2 ? el("span", "code", part) : part));
    return el("div", "setting", el("div", "", el("h3", "", title(key.split(".").at(-1) ?? key)), el("p", "quiet", ...help)), el("div", "control", ...control));
  };
  const top = Object.entries(schema.properties ?? {}).filter(([key]) => !TEXT_ONLY.includes(key));
  const general = top.filter(([, each]) => each.type !== "object").map(([key, each]) => setting(key, each));
  const tables = top.map(([table, { properties, description }]) => {
    const settings = Object.entries(properties ?? {}).map(([key, each]) => setting(`${table}.${key}`, each));
    return properties && el("section", "card", el("h2", "", title(table), el("small", "", description?.replaceAll("`", ""))), ...settings);
  });
  const typed = [...form.querySelectorAll("input")].filter((input) => input.form);
  const focused = document.activeElement?.id;
  fill(form, [el("section", "card", el("h2", "", "General"), ...general), ...tables]);
  typed.forEach(({ id, value }) => Object.assign(byId(id), { value }));
  if (focused) document.getElementById(focused)?.focus();
}
