#!/usr/bin/env node
import { spawn } from "node:child_process";
import { constants } from "node:os";

import { findBinary } from "./binary.js";

const child = spawn(findBinary(), process.argv.slice(2), { stdio: "inherit" });
// The terminal sends these to the child itself.
for (const signal of ["SIGINT", "SIGQUIT"]) process.on(signal, () => {});
for (const signal of ["SIGTERM", "SIGHUP"] as const) process.on(signal, () => child.kill(signal));
child.on("exit", (status, signal) => process.exit(signal ? 128 + constants.signals[signal] : status));
