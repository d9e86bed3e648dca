/** The Node client, run in the project of `conftest.py`. It never closes its engine, and still has to end. */

import assert from "node:assert/strict";
import { existsSync } from "node:fs";

import { Denied, Engine, NotFound } from "pinfold";

const engine = await Engine.open({ approver: async ({ subject }) => subject === "touch asked-yes" });
assert.equal((await engine.checkShell("git push")).verdict, "ask");
await assert.rejects(engine.read("~/.ssh/id_ed25519"), Denied);
await assert.rejects(engine.read("missing"), NotFound);
await assert.rejects(engine.shell("touch asked-no"), Denied);

await engine.write("Makefile", "all:\n\ttouch ~/outside");
assert.equal((await engine.shell("make")).blocks[0].access, "write");
await engine.shell("touch asked-yes");
assert.ok(existsSync("asked-yes"));
await engine.undo();
assert.ok(!existsSync("asked-yes"));

let size = 0;
await engine.shell("cat", { input: Buffer.alloc(3 << 20), onOutput: (_, data) => (size += data.length) });
assert.equal(size, 3 << 20);
assert.equal((await engine.shell("cat", { input: "a\u2028b" })).stdout, "a\u2028b");
assert.ok((await engine.shell("sleep 60", { timeout: 200 })).timed_out);
await assert.rejects(engine.shell("sleep 60", { signal: AbortSignal.timeout(200) }), { name: "TimeoutError" });
console.log("passed");
