/** What the engine answers with. The names are those of the protocol. */

export type Answer = "once" | "session" | "always" | "no";

export interface Decision {
  verdict: "allow" | "ask" | "deny";
  code: string;
  /** The rule that decided, and the file that holds it. */
  rule: string | null;
  source: string | null;
  reasons: { id: string; text: string }[];
  /** For a command line: where it would run. */
  run?: "sandbox" | "widened" | "host" | null;
}

/** Something that needs a yes. Its texts can hold an agent's: escape them for wherever they are shown. */
export interface Question {
  kind: string;
  title: string;
  /** The command line, or what the call does. */
  subject: string;
  /** What the call would write or send. */
  content: string;
  explanation: string;
  answers: Answer[];
  /** What "always" would save. */
  saves: string;
}

export interface Result {
  status: number;
  stdout: string;
  stderr: string;
  /** What the sandbox has refused. */
  blocks: { access: string; target: string }[];
  /** Sentences for the person or the model: what was blocked, and by which rule. */
  notes: string[];
  timed_out: boolean;
  /** The one of the policy's `[limits]` that it has hit. */
  limit: string | null;
  /** What has held the command; "none" if it ran on the host. */
  enforcement: string;
}

/** What one command or file tool has changed. */
export interface Step {
  step: number;
  time: string;
  subject: string;
  /** Whether all of its changes are on record. */
  journalled: boolean;
  changes: { path: string; change: string; kept: boolean }[];
}

export interface Diff {
  patch: string;
  left_out: string[];
}

export interface Undo {
  undone: number[];
  actions: string[];
  /** What is left as it is, and why. Check that this is empty. */
  not_restored: string[];
  /** The step that takes this undo back. */
  step: number | null;
}

/** A call has failed, or was refused. */
export class PinfoldError extends Error {}

/** There is no such file. */
export class NotFound extends PinfoldError {}

/** The call was not made. `decision` is set if the policy denies it, and `question` if it got no yes. */
export class Denied extends PinfoldError {
  decision?: Decision;
  question?: Question;
}
