/** The process of `pinfold serve`, and which call each of its messages belongs to. */

import { spawn } from "node:child_process";
import type { Socket } from "node:net";

import { findBinary } from "./binary.js";
import { type Answer, Denied, NotFound, PinfoldError, type Question } from "./types.js";

const MAX_MESSAGE = 16 << 20;
const INPUT_PIECE = 256 << 10;

export type Approver = (question: Question) => boolean | Answer | Promise<boolean | Answer>;
type Data = Uint8Array | string;

export interface CallOptions {
  /** The command's standard input. */
  input?: Data | Iterable<Data> | AsyncIterable<Data>;
  /** Gets all output in place of the result. The command waits while this does. */
  onOutput?: (stream: "stdout" | "stderr", data: Buffer) => unknown;
  /** Kills the command. */
  signal?: AbortSignal;
}

interface Message {
  id?: number | string | null;
  method?: string;
  params?: { call: number; stream: "stdout" | "stderr"; data: string; question: Question };
  result?: unknown;
  error?: { code: number; message: string; data?: object };
}

const CLOSED = { error: { code: 6, message: "the engine is closed" } };

function errorOf({ code, message, data }: NonNullable<Message["error"]>): PinfoldError {
  if (code === 1 || code === 2) return Object.assign(new Denied(message), data);
  return code === 5 ? new NotFound(message) : new PinfoldError(message);
}

export class Connection {
  readonly #process;
  readonly #approver;
  readonly #inboxes = new Map<number, (message: Message) => void>();
  readonly #ended: Promise<void>;
  #lastId = 0;
  #isOpen = true;

  constructor(flags: string[], approver?: Approver) {
    this.#approver = approver;
    // Detached, so that Ctrl-C does not end it before it has ended its commands.
    this.#process = spawn(findBinary(), ["serve", ...flags], { stdio: ["pipe", "pipe", "inherit"], detached: true });
    // Each call is told below if the server is gone.
    this.#process.stdin.on("error", () => {});
    // `readline` would also split at separators that JSON allows within a string.
    let start = "";
    this.#process.stdout.setEncoding("utf8").on("data", (text: string) => {
      const lines = text.split("\n");
      lines[0] = start + lines[0];
      start = lines.pop() ?? "";
      for (const line of lines) {
        const message: Message = JSON.parse(line);
        // No call can be sure that an error without an id was not meant for it.
        if (message.id === null) this.#inboxes.forEach((inbox) => inbox(message));
        this.#inboxes.get(message.params?.call ?? Number(message.id))?.(message);
      }
    });
    this.#ended = new Promise<void>((resolve) => this.#process.on("close", resolve).on("error", resolve)).then(() => {
      this.#isOpen = false;
      this.#inboxes.forEach((inbox) => inbox(CLOSED));
    });
  }

  #send(message: object): void {
    const line = JSON.stringify({ jsonrpc: "2.0", ...message }, (_, value) =>
      typeof value === "string" ? Buffer.from(value).toString() : value,
    );
    // The server could not tell which call such a message is.
    if (Buffer.byteLength(line) > MAX_MESSAGE) throw new PinfoldError("the call is larger than 16 MiB");
    this.#process.stdin.write(`${line}\n`);
  }

  /** An engine with nothing to do must not keep the program from ending. */
  #keepAlive(isBusy: boolean): void {
    for (const handle of [this.#process, this.#process.stdout as Socket]) {
      if (isBusy) handle.ref();
      else handle.unref();
    }
  }

  async call<T>(method: string, params: object, { input, onOutput, signal }: CallOptions = {}): Promise<T> {
    signal?.throwIfAborted();
    if (!this.#isOpen) throw errorOf(CLOSED.error);
    const call = ++this.#lastId;
    const done = new AbortController();
    try {
      return await new Promise<T>((resolve, reject) => {
        const fail = (error: unknown): void => {
          this.#send({ method: "cancel", params: { call } });
          reject(error);
        };
        const handle = async ({ id, method, params, result, error }: Message): Promise<void> => {
          if (error && id === null) {
            fail(errorOf(error));
          } else if (error) {
            reject(errorOf(error));
          } else if (!params) {
            resolve(result as T);
          } else if (method === "output") {
            await onOutput?.(params.stream, Buffer.from(params.data, "base64"));
            this.#send({ method: "ack", params: { call } });
          } else if (method === "approve") {
            const answer = await this.#approver?.(params.question);
            this.#send({ id, result: answer === true ? "once" : answer || "no" });
          }
        };
        let handled = Promise.resolve();
        this.#inboxes.set(call, (message) => {
          handled = handled.then(() => (done.signal.aborted ? undefined : handle(message))).catch(fail);
        });
        signal?.addEventListener("abort", () => fail(signal.reason), { signal: done.signal });
        this.#keepAlive(true);
        this.#send({ id: call, method, params });
        if (input !== undefined) this.#feed(call, input).catch(fail);
      });
    } finally {
      done.abort();
      this.#inboxes.delete(call);
      this.#keepAlive(this.#inboxes.size > 0 || this.#process.stdin.writableEnded);
    }
  }

  async #feed(call: number, input: NonNullable<CallOptions["input"]>): Promise<void> {
    for await (const data of typeof input === "string" || input instanceof Uint8Array ? [input] : input) {
      const bytes = Buffer.from(data);
      for (let start = 0; start < bytes.length; start += INPUT_PIECE) {
        if (!(await this.call("input", { call, data: bytes.toString("base64", start, start + INPUT_PIECE) }))) return;
      }
    }
    await this.call("input", { call });
  }

  close(): Promise<void> {
    this.#keepAlive(true);
    this.#process.stdin.end();
    return this.#ended;
  }
}
