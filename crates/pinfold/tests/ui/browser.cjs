// Uses the page as a person would, while the hook judges calls. Run by browser.rs, in a throwaway project.

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const { chromium } = require("playwright-core");

const [binary, address] = process.argv.slice(2);
const home = process.env.HOME;
const policyFile = `${home}/.config/pinfold/policy.toml`;
const MARKUP = `<img src=x onerror="document.title='run'"><b id=planted>`;

function attempt(tool_name, tool_input) {
  const input = JSON.stringify({ hook_event_name: "PreToolUse", permission_mode: "default", cwd: process.cwd(), tool_name, tool_input });
  return JSON.parse(execFileSync(binary, ["hook", "claude"], { input })).hookSpecificOutput.permissionDecision;
}
const read = (name) => attempt("Read", { file_path: `${home}/${name}` });

const shows = (page, selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
const counts = (page, selector, count) =>
  page.waitForFunction(([selector, count]) => document.querySelectorAll(selector).length === count, [selector, count]);
const view = (page, name) => page.click(`[data-view=${name}]`);

/** Does something that changes the policy, and waits until the page has drawn the result. */
async function saving(page, action) {
  await page.evaluate(() => (document.getElementById("toast").hidden = true));
  await action();
  await shows(page, "#toast", "Saved");
}

const steps = {
  async "a new user learns that no client is protected, and how to start"(page) {
    await shows(page, "#clients", /No client is protected.*pinfold install/);
    await counts(page, "#link.allow", 0);
    execFileSync(binary, ["install", "claude"]);
    await shows(page, "#clients", "Claude Code: protected");
    await shows(page, "#link.allow", "live");
  },
  async "decisions appear as they are made, and filters narrow the list and the chart"(page) {
    await shows(page, "#rows-note", "No record matches");
    ["project/README.md", "project/src/main.rs", ".local/state/pinfold/ledger/head"].forEach(read);
    await counts(page, ".row", 3);
    assert.deepEqual(await page.locator("#totals b").allTextContents(), ["2", "0", "1"]);
    assert.ok((await page.locator("#chart > div").last().locator(".allow").boundingBox()).height > 10);
    await page.selectOption("[name=verdict]", "allow");
    await page.fill("[name=grep]", "readme");
    await counts(page, ".row", 1);
    assert.deepEqual(await page.locator("#totals b").allTextContents(), ["1", "0", "0"]);
  },
  async "an export follows the filters"(page) {
    const [download] = await Promise.all([page.waitForEvent("download"), page.click("#export-csv")]);
    assert.match(fs.readFileSync(await download.path(), "utf8"), /^seq,time,.*\r\n"1",.*README\.md.*\r\n$/);
    await page.selectOption("[name=verdict]", "");
    await page.fill("[name=grep]", "");
  },
  async "the client filter goes by who made the call"(page) {
    read("project/codex.md");
    const input = JSON.stringify({ hook_event_name: "PreToolUse", permission_mode: "default", cwd: process.cwd(), tool_name: "Bash", tool_input: { command: "ls" } });
    execFileSync(binary, ["hook", "codex"], { input });
    await counts(page, ".row", 5);
    await page.fill("[name=grep]", "Codex");
    await counts(page, ".row", 2);
    await page.fill("[name=grep]", "");
    await page.selectOption("[name=via]", "codex");
    await counts(page, ".row", 1);
    const [download] = await Promise.all([page.waitForEvent("download"), page.click("#export-jsonl")]);
    assert.equal(JSON.parse(fs.readFileSync(await download.path(), "utf8")).subject, "ls");
    await page.selectOption("[name=via]", "");
  },
  async "a secret can be allowed only once, and a double click answers once"(page) {
    let answers = 0;
    page.on("request", (request) => (answers += Number(request.url().endsWith("/answer"))));
    assert.equal(read(".ssh/id_rsa"), "ask");
    await counts(page, ".petition", 1);
    assert.deepEqual(await page.locator(".petition button").allTextContents(), ["Allow once", "Decline"]);
    await page.locator(".petition button", { hasText: "Allow once" }).dblclick();
    await counts(page, ".petition", 0);
    await shows(page, "#toast.allow", "Approved");
    assert.equal(answers, 1);
    assert.equal(read(".ssh/id_rsa"), "allow");
  },
  async "each answer does what its button says"(page) {
    for (const [button, verdicts] of [["Decline", []], ["Allow once", ["allow"]], ["Always", ["allow", "allow"]]]) {
      assert.equal(read("outside/notes.txt"), "ask");
      await counts(page, ".petition", 1);
      const wasDeclined = button === "Allow once";
      assert.equal(await page.locator(".petition .tag", { hasText: "declined before" }).count(), Number(wasDeclined));
      assert.equal(execFileSync(binary, ["approve", "--list"]).includes("declined before"), wasDeclined);
      await page.locator(".petition button", { hasText: button }).click();
      await counts(page, ".petition", 0);
      assert.deepEqual(verdicts.map(() => read("outside/notes.txt")), verdicts);
    }
    await shows(page, ".row", "you: always");
  },
  async "an agent's text stays text, and hidden characters show"(page) {
    read(`outside/${MARKUP}\u202e`);
    await shows(page, ".petition", `${MARKUP}U+202E`);
    await shows(page, ".row", `${MARKUP}U+202E`);
    execFileSync(binary, ["policy", "deny", `Read(./${MARKUP})`]);
    await view(page, "policy");
    await shows(page, ".statement", MARKUP);
    await counts(page, "#planted, main img", 0);
    assert.equal(await page.title(), "(1) Pinfold");
  },
  async "the policy is shown by source, and a call can be tried"(page) {
    await shows(page, "details:has(h2:has-text('Managed')) .statement", "sandbox.allow_bypass = false");
    await shows(page, "details:has(h2:has-text('Your policy')) .statement", "~/outside/notes.txt");
    await page.selectOption("[name=kind]", "read");
    await page.fill("[name=subject]", "site.pem");
    await page.keyboard.press("Enter");
    await shows(page, "#verdict", /deny.*RULE_DENIED.*managed\.toml/);
  },
  async "a setting applies to the next call, and managed ones are locked"(page) {
    await view(page, "settings");
    assert.ok(await page.isDisabled("[id='sandbox.allow_bypass']"));
    assert.equal(await page.locator(".entry.locked", { hasText: "*.pem" }).locator("button").count(), 0);
    await page.fill("[id='filesystem.deny']", "./src");
    await saving(page, () => page.keyboard.press("Enter"));
    assert.equal(read("project/src/main.rs"), "deny");
    await saving(page, () => page.getByLabel("Remove ./src").click());
    assert.equal(read("project/src/main.rs"), "allow");
    for (const control of await page.locator("#settings [role=switch]:enabled").evaluateAll((all) => all.map((each) => each.id))) {
      const before = await page.isChecked(`[id='${control}']`);
      for (const expected of [!before, before]) {
        await saving(page, () => page.click(`[id='${control}']`));
        assert.equal(await page.isChecked(`[id='${control}']`), expected, control);
      }
    }
    await saving(page, () => page.selectOption("[id='shell.mode']", "ask"));
    assert.equal(attempt("Bash", { command: "make" }), "ask");
  },
  async "the editor refuses a mistake, saves a policy, and suggests without saving"(page) {
    await view(page, "editor");
    const old = fs.readFileSync(policyFile, "utf8");
    assert.equal(await page.inputValue("#text"), old);
    await page.fill("#text", "version = 1\nrules = ['Raed(x)']\n");
    await page.click("#save");
    await shows(page, "#remarks", /policy\.toml:2:.*Raed/);
    assert.equal(fs.readFileSync(policyFile, "utf8"), old);
    await page.fill("#text", "version = 1\nrules = ['!Read(**/.env)']\n");
    await page.click("#save");
    await shows(page, "#remarks", "Saved");
    assert.equal(read("project/.env"), "deny");
    assert.equal(read("project-two/notes.txt"), "ask");
    await page.click("#learn");
    await shows(page, "#remarks", "Read(~/project-two/notes.txt)");
    assert.equal(read("project-two/notes.txt"), "ask");
    await page.click("#save");
    await shows(page, "#remarks", "Saved");
    assert.equal(read("project-two/notes.txt"), "allow");
  },
  async "a phone's width needs no sideways scrolling"(page) {
    await page.setViewportSize({ width: 380, height: 700 });
    for (const name of ["activity", "policy", "settings", "editor"]) {
      await view(page, name);
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), name);
    }
  },
  async "a conversation shows its steps, and a step is undone only as it was shown"(page) {
    const line = (text) => execFileSync(binary, ["shell", "--session", "talk", "-c", text], { stdio: "ignore" });
    fs.writeFileSync("stray.sh", "touch ~/no");
    try {
      line(`echo '<b id=planted>' > README.md; sh stray.sh || true`);
      line("mv build.sh moved.sh");
      line("echo x > third");
    } finally {
      execFileSync(binary, ["session", "end", "talk"]);
    }
    await page.setViewportSize({ width: 1200, height: 800 });
    await view(page, "conversations");
    await counts(page, ".call", 3);
    const [first, , third] = await page.locator(".call").all();
    await shows(first, ".deny", `blocked: write ${home}/no`);
    await first.getByText("Show the diff").click();
    await shows(first, ".patch .allow", "+<b id=planted>");
    await third.getByText("Undo this step").click();
    await shows(third, ".panel", "remove   third");
    fs.writeFileSync("third", "mine");
    await third.getByText("Undo now").click();
    await shows(third, ".panel", "third: it has changed since");
    await first.getByText("Go back to before it").click();
    await first.getByText("Undo now").click();
    await shows(page, ".call", "undo of 3 steps");
    assert.deepEqual(["README.md", "third"].map((name) => fs.readFileSync(name, "utf8")), ["hello\n", "mine"]);
    assert.ok(fs.existsSync("build.sh"));
    await counts(page, "#planted", 0);
  },
  async "without the token the page shows nothing"(page) {
    await page.goto(address.split("#")[0]);
    await shows(page, "#trouble", "Open the whole address");
    await counts(page, ".row, .petition, .statement", 0);
  },
};

(async () => {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath, args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"] });
  try {
    const page = await browser.newPage();
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => /Content Security|Trusted/.test(message.text()) && faults.push(message.text()));
    await page.goto(address);
    for (const [name, step] of Object.entries(steps)) {
      console.log(name);
      await step(page);
    }
    assert.deepEqual(faults, []);
    console.log("done");
  } finally {
    await browser.close();
  }
})();
