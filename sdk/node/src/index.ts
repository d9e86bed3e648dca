/** A client for `pinfold serve`, which makes every decision. */

import { type Approver, type CallOptions, Connection } from "./connection.js";
import type { Decision, Diff, Result, Step, Undo } from "./types.js";

export { findBinary } from "./binary.js";
export type { Approver } from "./connection.js";
export * from "./types.js";

const PROTOCOL = 1;
const FLAGS = ["project", "session", "policy", "managed", "profile", "mode"];

/** Those without a comment are `pinfold`'s flags. */
export interface EngineOptions {
  project?: string;
  /** Without one, each question is a no. */
  approver?: Approver;
  session?: string;
  policy?: string;
  managed?: string[];
  profile?: string;
  mode?: string;
  /** What the ledger calls this program. */
  name?: string;
}

export interface ShellOptions extends CallOptions {
  cwd?: string;
  /** In milliseconds. */
  timeout?: number;
  mergeStderr?: boolean;
  /** No answer or rule can move it to the host. */
  confined?: boolean;
  /** How many bytes of each stream the result keeps, from the start and the end. The default is 1 MiB. */
  limit?: number;
}

export interface UndoOptions {
  /** The default is the last of those that `changes` lists. */
  step?: number;
  wholeSession?: boolean;
  paths?: string[];
  force?: boolean;
  dryRun?: boolean;
}

/** Judges calls by the user's policy, and runs them confined. */
export class Engine implements AsyncDisposable {
  readonly #connection: Connection;
  readonly project: string;

  private constructor(connection: Connection, project: string) {
    this.#connection = connection;
    this.project = project;
  }

  static async open({ approver, name = "node", ...rest }: EngineOptions = {}): Promise<Engine> {
    const flags = Object.entries(rest).flatMap(([flag, values]) => [values ?? []].flat().map((one) => `--${flag}=${one}`));
    const unknown = Object.keys(rest).find((option) => !FLAGS.includes(option));
    if (unknown) throw new TypeError(`there is no option ${unknown}`);
    const connection = new Connection(flags, approver);
    try {
      const params = { protocol: PROTOCOL, name, approver: approver !== undefined };
      const hello = await connection.call<{ project: string; warnings: string[] }>("initialize", params);
      hello.warnings.forEach((warning) => process.emitWarning(warning));
      return new Engine(connection, hello.project);
    } catch (error) {
      await connection.close();
      throw error;
    }
  }

  /** Kills its commands, and ends the session unless something else has it too. */
  close(): Promise<void> {
    return this.#connection.close();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** The verdict on any tool's call. Nothing is asked, recorded or run. */
  check(tool: string, input: object, server?: string): Promise<Decision> {
    return this.#connection.call("decide", { tool, input, server });
  }

  checkShell(command: string): Promise<Decision> {
    return this.check("run_command", { command });
  }

  checkRead(path: string): Promise<Decision> {
    return this.check("read_file", { path });
  }

  checkWrite(path: string): Promise<Decision> {
    return this.check("write_file", { path });
  }

  checkUrl(url: string): Promise<Decision> {
    return this.check("fetch_url", { url });
  }

  /** Judges a call, asks if need be and records that. If this resolves, the call is yours to make. */
  async authorize(tool: string, input: object, server?: string): Promise<void> {
    await this.#connection.call("authorize", { tool, input, server });
  }

  /** What `pinfold hook CLIENT` would print, with this engine's approver in place of the client's prompt. */
  hook(client: string, payload: object, signal?: AbortSignal): Promise<object> {
    return this.#connection.call("hook", { client, payload }, { signal });
  }

  /** Judges a bash line, asks if need be, and runs it confined. Rejects with `Denied` if it is not run. */
  async shell(line: string, options: ShellOptions = {}): Promise<Result> {
    const { cwd, timeout, limit, mergeStderr = false, confined, input, onOutput } = options;
    if (Number.isNaN(timeout)) throw new TypeError("the timeout is not a number");
    const streams = { stdin: input !== undefined, stream: onOutput !== undefined, merge_stderr: mergeStderr, confined };
    return this.#connection.call("run", { line, cwd, limit, timeout: timeout && timeout / 1000, ...streams }, options);
  }

  async read(path: string): Promise<Buffer> {
    return Buffer.from(await this.#connection.call<string>("read", { path }), "base64");
  }

  /** Creates or replaces a file, and the folders above it. */
  async write(path: string, content: Uint8Array | string): Promise<void> {
    await this.#connection.call("write", { path, data: Buffer.from(content).toString("base64") });
  }

  async delete(path: string): Promise<void> {
    await this.#connection.call("delete", { path });
  }

  /** The steps of the session, or without one those of the project. */
  changes(step?: number): Promise<Step[]> {
    return this.#connection.call("changes", { step });
  }

  diff(step?: number): Promise<Diff> {
    return this.#connection.call("diff", { step });
  }

  undo({ step, wholeSession, paths, force, dryRun }: UndoOptions = {}): Promise<Undo> {
    return this.#connection.call("undo", { step, whole_session: wholeSession, paths, force, dry_run: dryRun });
  }

  /** Grants something until the session ends, as `pinfold session allow` does. */
  async grant(name: string): Promise<void> {
    await this.#connection.call("grant", { name, held: true });
  }

  async revoke(name: string): Promise<void> {
    await this.#connection.call("grant", { name, held: false });
  }

  /** Ends the session's jobs, `/tmp` and grants. Tells whether it was running. */
  endSession(): Promise<boolean> {
    return this.#connection.call("end_session", {});
  }
}
