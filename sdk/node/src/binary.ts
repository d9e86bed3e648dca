import { createRequire } from "node:module";

import { PinfoldError } from "./types.js";

/** The path of this package's `pinfold`. `PATH` is not searched, since an agent may be able to write there. */
export function findBinary(): string {
  const name = `pinfold-${process.platform}-${process.arch}`;
  try {
    return createRequire(import.meta.url).resolve(`${name}/bin/pinfold${process.platform === "win32" ? ".exe" : ""}`);
  } catch {
    throw new PinfoldError(`the package ${name} is missing: install pinfold with its optional dependencies`);
  }
}
