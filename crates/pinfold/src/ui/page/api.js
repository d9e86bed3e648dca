// Talking to the server, and the shapes of its answers.

/**
 * @typedef {{verdict: string, code?: string, run?: string, rule?: string, source?: string,
 *   reasons?: {text: string}[]}} Decision
 * @typedef {Decision & {seq: number, time: string, event: string, subject: string, project: string, via?: string,
 *   session?: string, answer?: string, decider?: string, note?: string, access?: string, target?: string,
 *   credential?: string, method?: string, host?: string, path?: string, status?: number}} LedgerRecord
 * @typedef {{rows: LedgerRecord[], minutes: Record<string, number[]>, position: unknown, clients: string[]}} Feed
 * @typedef {{client: string, title: string, present: boolean, protected: boolean, problems: string[]}} Client
 * @typedef {{seal: string, via: string, project: string, title: string, subject: string, content: string,
 *   concerns: string[], consequence?: string, rules: string[], always?: string, grant?: string,
 *   declined: boolean}} PendingApproval
 * @typedef {{level: string, path?: string, text: string, source: string, file?: string, line?: number,
 *   locked: boolean}} Statement
 * @typedef {{name: string, value: string | boolean, locked: boolean, file?: string}} Switch
 * @typedef {{profile: string, profile_locked: boolean, sandbox: string[], paths: Statement[], rules: Statement[], network: Statement[],
 *   settings: Switch[], notes: {text: string}[]}} Report
 * @typedef {{key: string, text: string, source: string, file: string}} Entry
 * @typedef {{report: Report, headings: [string, string][], entries: Entry[]}} Effective
 * @typedef {{type: string, description?: string, enum?: string[], properties?: Record<string, Schema>}} Schema
 * @typedef {{home: string, project: string, file: string, revision: string, text?: string, schema?: Schema,
 *   effective?: Effective, error?: string}} PolicyState
 * @typedef {{project: string, session: string | null, time: string, steps: number}} Conversation
 * @typedef {{time: string, subject: string, outcome: string, step: number | null, changes: string[], remark?: string,
 *   blocks: string[]}} ConversationCall
 * @typedef {{title: string, actions: string[], left: string[], can_force: boolean, digest: string, done: boolean}} UndoPlan
 * @typedef {{records: Feed, approvals: PendingApproval[], answer: {note?: string}, policy: PolicyState, try: Decision,
 *   change: {revision: string}, validate: string[], clients: Client[], conversations: Conversation[],
 *   conversation: ConversationCall[], diff: {patch: string, remarks: string[]}, undo: UndoPlan,
 *   learn: {revision: string, text?: string, explanation: string[]}}} Answers
 */

export class Refusal extends Error {
  /** @param {{error: string, line?: number}} cause */
  constructor({ error, line }) {
    super(error);
    this.line = line;
  }
}

/** @param {string} action @param {object} body */
export async function send(action, body) {
  const headers = { "x-pinfold-token": location.hash.slice(1), "content-type": "application/json" };
  const response = await fetch(`/api/${action}`, { method: "POST", headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error("Pinfold does not answer. Start `pinfold ui` again, and open its new address.");
  });
  if (!response.ok) throw new Refusal(await response.json());
  return response;
}

/**
 * @template {keyof Answers} Action
 * @param {Action} action @param {object} body @returns {Promise<Answers[Action]>}
 */
export async function ask(action, body = {}) {
  return (await send(action, body)).json();
}
